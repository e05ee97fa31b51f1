"""The report of `reproduce psxo`: errors, rank tests, box plots and the paper's claims."""
