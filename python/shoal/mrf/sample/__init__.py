"""Samples and probabilities under a fitted network."""
