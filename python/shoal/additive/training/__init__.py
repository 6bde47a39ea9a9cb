"""How an additive model is fitted. `fitting.py` puts the steps together."""
