"""Annealing inside constraints: a model as arrays, the structure in them, and the search."""
