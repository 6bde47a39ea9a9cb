"""The commands that rerun the two papers' experiments."""
