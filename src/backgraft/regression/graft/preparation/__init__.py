"""From the options to the `Priors`. Guesses and first formulas must be judged, so this stands above the judge."""
