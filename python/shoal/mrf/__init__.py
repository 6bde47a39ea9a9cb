"""Pairwise Markov random fields: networks with a unit for each column of a table.

A table's columns pick the network's `Parameters`: spins, ordinal items, or mixed kinds. The fit by
pseudo-likelihood, and the analyses of the graph, are written once for all three. Exact fits, scores
and samples need `JointParameters`, which the first two are. `fit/spins/` and the analyses of energy
take spins alone. The estimators only name the arguments.
"""
