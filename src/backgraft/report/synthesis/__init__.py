"""The result of a synthesis, as a page with charts."""
