"""The Python face, estimators and functions alike: validate, call a search, keep the result."""
