"""Periods in an unevenly sampled series."""
