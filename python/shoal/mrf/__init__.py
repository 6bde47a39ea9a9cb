"""Pairwise Markov random fields: networks with a unit for each column of a table.

`columns.py` gives each column a kind, and so picks the network's `Parameters`. Everything in
`data/`, `fit/`, `sample/` and `analysis/` is written once against those, but for `fit/spins/` and
the analyses of energy, which take binary columns alone. The estimators only name the arguments.
"""
