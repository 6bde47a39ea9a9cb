"""From rows to parameters. `fitting.py` puts the steps in order."""
