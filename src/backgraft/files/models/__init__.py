"""A fitted model, and the file that stores it."""
