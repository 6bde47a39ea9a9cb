"""Looks for the states of lowest energy."""
