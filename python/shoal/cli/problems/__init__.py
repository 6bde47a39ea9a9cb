"""What `shoal fit` learns from a file or from a folder: its task, its rows and its score."""
