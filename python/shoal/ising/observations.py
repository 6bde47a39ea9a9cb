"""Distinct rows of -1, +1 and 0 for a gap, with their counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.states import row_blocks
from shoal.ising.parameters import Parameters


@dataclass(frozen=True)
class Observations:
    spins: Array  # int8
    counts: Array  # positive

    @classmethod
    def collapse(cls, spins: Array, counts: Array | None = None) -> Self:
        """Joins equal rows, and leaves out those of no weight."""
        firsts, row_of = distinct(spins)
        totals = np.bincount(row_of, counts).astype(float)
        return cls(spins[firsts[totals > 0]], totals[totals > 0])

    @property
    def n_units(self) -> int:
        return self.spins.shape[1]

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def n_gaps(self) -> Array:
        """For each row."""
        return count_gaps(self.spins)

    @cached_property
    def _native(self) -> Any:
        """The rows as the pseudo-likelihood kernel holds them. They must have no gaps."""
        return core.Pseudolikelihood(self.spins)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means, and the matrix of mean products. A gap counts as 0."""
        means, pairs = np.zeros(self.n_units), np.zeros((self.n_units, self.n_units))
        # Sums of whole counts are exact in float32, up to 2^24.
        is_whole = self.total < 2**24 and not (self.counts % 1).any()
        counts = self.counts.astype(np.float32 if is_whole else float)
        for rows in row_blocks(*self.spins.shape):
            part = self.spins[rows].astype(counts.dtype)
            means += counts[rows] @ part
            pairs += (part if (counts[rows] == 1).all() else part * counts[rows, None]).T @ part
        return means / self.total, (pairs + pairs.T) / (2 * self.total)

    @property
    def covariance(self) -> Array:
        means, pairs = self.moments
        return pairs - np.outer(means, means)

    def independent_fields(self) -> Array:
        """The fit with no couplings. A constant unit gets half a row of its other value."""
        means, pairs = self.moments
        on, off = (pairs.diagonal() + means) / 2, (pairs.diagonal() - means) / 2
        least = min(0.5 / self.total, self.counts.min() / self.total / 2)
        return np.log(np.maximum(on, least) / np.maximum(off, least)) / 2

    def lacking_pair(self, among: Array | None) -> tuple[int, ...]:
        """Two units that never show one of their four states, if there are any."""
        n = self.n_units
        seen = np.zeros((2 * n, 2 * n), bool) if among is None else np.tile(~among, (2, 2))
        for rows in row_blocks(len(self.spins), 4 * n):
            part = np.hstack([self.spins[rows] > 0, self.spins[rows] < 0]).astype(np.float32)
            seen |= part.T @ part > 0
            if not (lacking := np.triu(~seen.reshape(2, n, 2, n).all(axis=(0, 2)), 1)).any():
                return ()
        return tuple(np.argwhere(lacking)[0])

    def pseudolikelihood(self, at: Parameters, n_threads: int) -> tuple[float, Parameters]:
        """The loss for one row, and its gradient. The rows have no gaps."""
        loss, fields, couplings = self._native.evaluate(
            at.native(), self.counts / self.total, n_threads
        )
        return loss, Parameters(fields, couplings)

    def only(self, units: Array) -> "Observations":
        return Observations.collapse(self.spins[:, units], self.counts)

    def select(self, rows: Array) -> "Observations":
        return Observations(self.spins[rows], self.counts[rows])


def count_gaps(spins: Array) -> Array:
    if np.count_nonzero(spins) == spins.size:
        return np.zeros(len(spins), int)
    return np.concatenate([(spins[rows] == 0).sum(axis=1) for rows in row_blocks(*spins.shape)])


def distinct(spins: Array) -> tuple[Array, Array]:
    """Where each distinct row first stands, and which of those each row is."""
    n_rows, n_units = spins.shape
    n_planes = 1 if np.count_nonzero(spins) == spins.size else 2
    keys = np.zeros((n_rows, -(-n_planes * n_units // 64) * 8), np.uint8)
    for rows in row_blocks(n_rows, n_units):
        part = spins[rows]
        bits = np.packbits(part > 0 if n_planes == 1 else np.hstack([part > 0, part < 0]), axis=1)
        keys[rows, : bits.shape[1]] = bits
    # Whole numbers sort far faster than bytes, and the first of them often tells all rows apart.
    words = keys.view("<u8")
    order = np.argsort(words[:, 0])
    is_new = np.r_[True, np.diff(words[order, 0]) != 0]
    if words.shape[1] > 1 and not is_new.all():
        order = np.lexsort(words.T)
        is_new = np.r_[True, np.diff(words[order], axis=0).any(axis=1)]
    row_of = np.empty(n_rows, np.intp)
    row_of[order] = is_new.cumsum() - 1
    return np.minimum.reduceat(order, np.flatnonzero(is_new)), row_of
