"""Where sums over rows are computed. `base.py` has the contract, and `opening.py` the way in."""
