"""Boolean and finite-valued programs: specifications, representation, evaluation, backpropagation and text."""
