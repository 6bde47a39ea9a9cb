"""Scores the mean of all the members, although most of them have seen any one held row.

Each fold is left out by two members, its twins. The loss of a mean of m such networks is about
a + b / m, where b measures how much they disagree (Krogh and Vedelsby's ambiguity). One twin gives
that loss at m = 1, and the two together at m = 2, which settles it for the whole number.
"""

from collections.abc import Callable

import numpy as np

from shoal._checks import Array

N_TWINS = 2


def loss_of_mean(loss: Callable[[Array], Array | float], twins: Array, n_members: int) -> Array:
    """`twins` holds two arrays of outputs, and `loss` sums one's loss over some rows."""
    together, apart = loss(twins.mean(axis=0)), (loss(twins[0]) + loss(twins[1])) / 2
    share = N_TWINS / n_members
    # The second is the least that it can be, with a = 0.
    return np.maximum(together - (1 - share) * (apart - together), share * together)
