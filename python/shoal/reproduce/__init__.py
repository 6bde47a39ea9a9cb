"""The papers' experiments, written on the public API."""
