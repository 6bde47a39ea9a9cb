"""Boltzmann machines (Torii 2006)."""
