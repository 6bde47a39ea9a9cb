"""Samples, log Z and probabilities under a given model."""
