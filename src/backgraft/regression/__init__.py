"""Searches for real-valued formulas. The door is `fit`."""
