"""Short Boolean rules over the columns of a table, which may be wrong on some rows."""
