"""A network's rows: distinct, counted, and drawn again for resampling."""
