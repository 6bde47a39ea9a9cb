"""A network's parameters, with the kernels that sum and sample under them."""
