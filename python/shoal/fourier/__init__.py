"""Fourier networks (Kubosawa et al. 2015)."""
