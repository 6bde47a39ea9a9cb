"""From frames and sheets of cells to numbers. `schema.py` is the place to start."""
