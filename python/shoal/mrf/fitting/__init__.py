"""The ways of fitting fields and couplings. `whole_fit` chooses among them."""
