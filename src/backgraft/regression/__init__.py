"""Searches for real-valued formulas. The door is `fit`."""

from backgraft.regression.door import fit

__all__ = ["fit"]
