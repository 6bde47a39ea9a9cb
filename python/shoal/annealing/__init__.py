"""Simulated annealing of quadratic energies, on plain arrays. `search.anneal` is the way in."""
