"""The objective, its two solvers, the search for the penalties, and pruning."""
