"""Compiled evaluation, for the searches. Predictions never load it."""
