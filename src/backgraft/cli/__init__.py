"""The command line: parse, call a search, present the result."""
