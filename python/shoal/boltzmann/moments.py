"""The result of BoltzmannMachine.moments."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.inference import FreeMoments
from shoal.boltzmann.states import Clamp

_FAULTS = {
    "not_converged": "the iteration did not converge within max_iter sweeps",
    "singular": "the response is singular or unstable, so the pairs are products of the means",
    "impossible": "the corrected pairs imply a probability outside [0, 1]",
    "not_mixed": "the chains disagree, so they have not mixed",
}


class Moments:
    """First and second moments of all units, the clamped ones included.

    With a batch of clamped patterns, every attribute gains a first axis of patterns.

    Attributes
    ----------
    means : ndarray of shape (n_units,)
        <s_i>.
    pairs : ndarray of shape (n_units, n_units)
        <s_i s_j>. A sparse machine of up to 4,096 units computes it on first use.
    status : str
        "converged", "not_converged", "singular", "impossible" or "not_mixed".
    converged : bool
        Whether the status is "converged".
    """

    def __init__(
        self, free: FreeMoments, clamp: Clamp, find_pairs: Callable[[], Array] | None = None
    ) -> None:
        """`find_pairs` gives the free units' pairs, if `free` lacks them."""
        self._free = free
        self._find_pairs = find_pairs
        self._clamp = clamp
        self._means = np.empty((len(free.means), len(clamp.free) + len(clamp.units)))
        self._means[:, clamp.free] = free.means
        self._means[:, clamp.units] = clamp.values
        self.means: Array = clamp.unbatch(self._means)
        self.status: str | Array = free.status if clamp.is_batch else str(free.status[0])
        self.converged: bool | Array = self.status == "converged"

    @cached_property
    def pairs(self) -> Array:
        # Built on first use: with many clamped units it is far larger than what was computed.
        free_pairs = self._find_pairs() if self._find_pairs else self._free.pairs
        if self._clamp.units.size == 0:
            return free_pairs[0]
        pairs = self._means[:, :, None] * self._means[:, None, :]
        pairs[:, self._clamp.free[:, None], self._clamp.free] = free_pairs
        return self._clamp.unbatch(pairs)

    def __repr__(self) -> str:
        return f"Moments(means={self.means!r}, status={self.status!r})"


def describe_faults(status: Array) -> str:
    """What went wrong, or an empty string."""
    return "; ".join(
        text + (f" (in {count} of {len(status)} patterns)" if len(status) > 1 else "")
        for name, text in _FAULTS.items()
        if (count := np.count_nonzero(status == name))
    )
