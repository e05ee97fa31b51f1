"""The result of a formula search: for a terminal, as JSON, in a notebook and as a page with charts."""
