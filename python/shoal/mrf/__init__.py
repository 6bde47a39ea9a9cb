"""Inverse Ising: fields and couplings from binary observations. Every unit is -1 or +1."""
