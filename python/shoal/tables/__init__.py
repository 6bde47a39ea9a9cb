"""From files and frames to numbers. `schema.py` is the place to start."""
