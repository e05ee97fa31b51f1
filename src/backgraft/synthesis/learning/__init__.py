"""Circuits that generalise from a sample of rows: families of structured functions, mended by decision trees."""
