"""Formulas to start from."""
