"""Additive models: a curve for each column, and tables for a few pairs of columns."""
