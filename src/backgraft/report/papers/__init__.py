"""The tables and figures of `reproduce`."""
