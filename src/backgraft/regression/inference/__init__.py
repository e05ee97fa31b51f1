"""Standard errors and prediction intervals of a finished formula."""
