"""Cells of text to numbers, dates and categories, by the conventions of their file."""
