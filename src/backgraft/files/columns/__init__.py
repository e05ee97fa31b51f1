"""From the columns of a table or a data frame to the variables that formulas read."""
