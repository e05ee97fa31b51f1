"""The scikit-learn estimators: validate, call a search, keep the result."""
