"""One file for each command that works on the user's data."""
