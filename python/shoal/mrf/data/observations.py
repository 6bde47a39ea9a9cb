"""One block of distinct rows, with their counts.

A row holds spins of -1 and +1, or levels counted from 1, as int8. In a mixed network it holds
floats, which are levels or values. In all of them, 0 is a missing value.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._slices import row_slices


@dataclass(frozen=True)
class Observations:
    codes: Array
    counts: Array  # positive

    @classmethod
    def collapse(cls, codes: Array, counts: Array | None = None) -> Self:
        """Joins equal rows, and leaves out those of no weight."""
        firsts, row_of = distinct(codes)
        totals = np.bincount(row_of, counts).astype(float)
        return cls(codes[firsts[totals > 0]], totals[totals > 0])

    @property
    def n_units(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def n_missing(self) -> Array:
        """For each row."""
        return count_missing(self.codes)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means, and the matrix of mean products. A missing value counts as 0."""
        means, pairs = np.zeros(self.n_units), np.zeros((self.n_units, self.n_units))
        # Sums of whole counts are exact in float32, up to 2^24.
        is_whole = (
            self.total < 2**24 and not (self.counts % 1).any() and self.codes.max(initial=0) <= 1
        )
        counts = self.counts.astype(np.float32 if is_whole else float)
        for rows in row_slices(*self.codes.shape):
            part = self.codes[rows].astype(counts.dtype)
            means += counts[rows] @ part
            pairs += (part if (counts[rows] == 1).all() else part * counts[rows, None]).T @ part
        return means / self.total, (pairs + pairs.T) / (2 * self.total)

    def states_seen(self, among: Array | None) -> Array:
        """Entry (a, i, b, j) says whether spins i and j have been seen in states a and b together.

        The pairs outside `among` count as seen. The search ends once every pair has been.
        """
        n = self.n_units
        is_seen = np.zeros((2 * n, 2 * n), bool) if among is None else np.tile(~among, (2, 2))
        for rows in row_slices(len(self.codes), 4 * n):
            sides = np.hstack([self.codes[rows] > 0, self.codes[rows] < 0]).astype(np.float32)
            is_seen |= sides.T @ sides > 0
            if not np.triu(~is_seen.reshape(2, n, 2, n).all(axis=(0, 2)), 1).any():
                break
        return is_seen.reshape(2, n, 2, n)

    def select(self, rows: Array) -> "Observations":
        return Observations(self.codes[rows], self.counts[rows])


def n_active(spins: Array) -> Array:
    """How many units are +1 in each row."""
    return np.count_nonzero(spins > 0, axis=1)


def count_missing(codes: Array) -> Array:
    if np.count_nonzero(codes) == codes.size:
        return np.zeros(len(codes), int)
    return np.concatenate([(codes[rows] == 0).sum(axis=1) for rows in row_slices(*codes.shape)])


def distinct(codes: Array) -> tuple[Array, Array]:
    """Where each distinct row first stands, and which of those each row is."""
    # Whole numbers sort far faster than bytes, and the first of them often tells all rows apart.
    words = _keys(codes).view("<u8")
    order = np.argsort(words[:, 0])
    is_new = np.r_[True, np.diff(words[order, 0]) != 0]
    if words.shape[1] > 1 and not is_new.all():
        order = np.lexsort(words.T)
        is_new = np.r_[True, np.diff(words[order], axis=0).any(axis=1)]
    row_of = np.empty(len(codes), np.intp)
    row_of[order] = is_new.cumsum() - 1
    return np.minimum.reduceat(order, np.flatnonzero(is_new)), row_of


def _keys(codes: Array) -> Array:
    """Each row in few bytes, padded to a multiple of eight."""
    n_rows, n_units = codes.shape
    if codes.itemsize > 1:
        return np.ascontiguousarray(codes).view(np.uint8)
    if codes.max(initial=0) > 1:
        return np.pad(np.ascontiguousarray(codes).view(np.uint8), ((0, 0), (0, -n_units % 8)))
    n_planes = 1 if np.count_nonzero(codes) == codes.size else 2
    keys = np.zeros((n_rows, -(-n_planes * n_units // 64) * 8), np.uint8)
    for rows in row_slices(n_rows, n_units):
        part = codes[rows]
        bits = np.packbits(part > 0 if n_planes == 1 else np.hstack([part > 0, part < 0]), axis=1)
        keys[rows, : bits.shape[1]] = bits
    return keys
