"""What every HTML report is made of."""
