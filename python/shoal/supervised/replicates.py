"""Scores the mean of all an ensemble's networks, although most have seen any one held row.

Each fold is left out by two networks, its replicates. The loss of a mean of m such networks is
about a + b / m, where b measures how much they disagree (Krogh and Vedelsby's ambiguity). One
replicate gives that loss at m = 1, and the two together at m = 2, which settles it for any m.
"""

from collections.abc import Callable

import numpy as np

from shoal._checks import Array

N_REPLICATES = 2


def loss_of_mean(
    loss: Callable[[Array], Array | float], replicates: Array, n_networks: int
) -> Array:
    """`replicates` holds two arrays of outputs, and `loss` sums one's loss over some rows."""
    together, apart = loss(replicates.mean(axis=0)), (loss(replicates[0]) + loss(replicates[1])) / 2
    share = N_REPLICATES / n_networks
    # The second is the least that it can be, with a = 0.
    return np.maximum(together - (1 - share) * (apart - together), share * together)
