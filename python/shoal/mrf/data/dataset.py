"""A network's rows, wherever they live, and the sums over them that the fits need."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._slices import row_slices
from shoal.mrf.data.observations import Observations, n_active
from shoal.rows.base import Block, Rows, Streams, stack_blocks
from shoal.rows.memory import MemoryRows


class Dataset:
    """In each block, X holds distinct rows of codes, and the weights are their counts."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.n_units, self.n_rows, self.total, self._least_count = rows.sum(
            _sizes, join=_join_sizes
        )

    @classmethod
    def read(cls, coded: Rows) -> Self:
        """From rows that may repeat, or have no weight."""
        return cls(coded.map(collapsed))

    @classmethod
    def of(cls, observations: Observations, n_threads: int) -> Self:
        block = Block(observations.codes, weights=observations.counts, n_threads=n_threads)
        return cls(MemoryRows(block))

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """The mean of several completions of the same rows."""
        first, *others = (part.rows for part in parts)
        return cls(first.map_with(others, _pool))

    @cached_property
    def has_missing(self) -> bool:
        return self.rows.sum(lambda block: bool(observations_of(block).n_missing.any()), join=max)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The codes' means, and their matrix of mean products. A missing value counts as 0."""
        return self.rows.sum(_share_of_moments, self.total)

    @property
    def covariance(self) -> Array:
        """Of the codes. A missing value counts as its unit's mean."""
        means, pairs = self.moments
        if not self.has_missing:
            return pairs - np.outer(means, means)
        seen = self.rows.sum(lambda block: block.counts @ (block.X != 0)) / self.total
        return self.rows.sum(_centred_products, means / np.maximum(seen, 1e-300)) / self.total

    def n_seen(self, codes: Array) -> Array:
        """How many of these codes each unit has taken."""
        return self.rows.sum(
            lambda block: np.array([(code == block.X).any(axis=0) for code in codes]),
            join=np.logical_or,
        ).sum(axis=0)

    def level_counts(self, n_levels: int) -> Array:
        """Units by levels, for codes that count the levels from 1."""
        return self.rows.sum(_level_counts, n_levels)

    def independent_fields(self) -> Array:
        """For spins, the fit with no couplings. A constant one's other sign gets half a row."""
        means, pairs = self.moments
        on, off = (pairs.diagonal() + means) / 2, (pairs.diagonal() - means) / 2
        least = min(0.5 / self.total, self._least_count / self.total / 2)
        return np.log(np.maximum(on, least) / np.maximum(off, least)) / 2

    @cached_property
    def rows_by_active(self) -> Array:
        """For spins, the weight of the rows with none at +1, with one, and so on."""
        return self.rows.sum(
            lambda block: np.bincount(n_active(block.X), block.counts, block.X.shape[1] + 1)
        )

    def lacking_pair(self, among: Array | None) -> tuple[int, ...]:
        """Two spins that never show one of their four states, if there are any.

        `among` is a boolean matrix of the pairs that matter, or None for all.
        """
        is_seen = self.rows.sum(
            lambda block: observations_of(block).states_seen(among), join=np.logical_or
        )
        is_lacking = np.triu(~is_seen.all(axis=(0, 2)), 1)
        return tuple(np.argwhere(is_lacking)[0]) if is_lacking.any() else ()

    def informative(self, units: Array) -> "Dataset":
        """These units alone, without the rows that say nothing of them."""
        data = self
        if len(units) < self.n_units:
            data = Dataset.read(self.rows.map(lambda block: block.having(X=block.X[:, units])))
        if data.has_missing:
            data = Dataset(data.rows.map(lambda block: block.where(block.X.any(axis=1))))
        return data

    def resampled(self, rng: np.random.Generator) -> "Dataset":
        """Rubin's Bayesian bootstrap, in which no row ever drops out."""
        return Dataset(self.rows.map(_resample, self.rows.streams(rng)))

    def sample(self, n_rows: int, rng: np.random.Generator) -> Array:
        """About this many rows, drawn by weight with replacement."""
        arguments = n_rows / self.total, self.rows.streams(rng)
        return self.rows.sum(_sample, *arguments, join=lambda *both: np.vstack(both))

    def collect(self) -> Observations:
        """All the distinct rows, in this process."""
        whole = self.rows.sum(lambda block: block, join=lambda *both: collapsed(stack_blocks(both)))
        return observations_of(whole)

    def digest(self) -> bytes:
        """The same for the same rows, in any order within a block. Saved models hold it."""
        return self.rows.sum(_digest)


def observations_of(block: Block) -> Observations:
    return block.cached("observations", lambda: Observations(block.X, block.counts))


def collapsed(block: Block) -> Block:
    """Joins equal rows, and leaves out those of no weight."""
    distinct = Observations.collapse(block.X, block.weights)
    return block.having(X=distinct.codes, weights=distinct.counts)


_Sizes = tuple[int, int, float, float]  # units, rows, the total count and the least count


def _sizes(block: Block) -> _Sizes:
    return block.X.shape[1], len(block), block.total_weight, float(block.counts.min(initial=np.inf))


def _join_sizes(first: _Sizes, second: _Sizes) -> _Sizes:
    return first[0], first[1] + second[1], first[2] + second[2], min(first[3], second[3])


def _share_of_moments(block: Block, total: float) -> tuple[Array, Array]:
    observations = observations_of(block)
    means, pairs = observations.moments
    share = observations.total / total
    return (means, pairs) if share == 1 else (share * means, share * pairs)


def _centred_products(block: Block, centres: Array) -> Array:
    products = np.zeros((block.X.shape[1],) * 2)
    for rows in row_slices(*block.X.shape):
        part = np.where(block.X[rows] == 0, 0, block.X[rows] - centres)
        products += (part.T * block.counts[rows]) @ part
    return products


def _level_counts(block: Block, n_levels: int) -> Array:
    n_units, width = block.X.shape[1], n_levels + 1
    counts = np.zeros(n_units * width)
    for rows in row_slices(*block.X.shape):
        cells = block.X[rows] + width * np.arange(n_units)
        counts += np.bincount(cells.ravel(), block.counts[rows].repeat(n_units), len(counts))
    return counts.reshape(n_units, width)[:, 1:]


def _resample(block: Block, streams: Streams) -> Block:
    counts = block.counts
    return block.having(weights=np.maximum(streams(block).gamma(counts), 1e-9 * counts))


def _sample(block: Block, share: float, streams: Streams) -> Array:
    n_rows, chances = round(share * block.total_weight), block.counts / block.total_weight
    return block.X[streams(block).choice(len(block), n_rows, p=chances)]


def _pool(*blocks: Block) -> Block:
    whole = stack_blocks(blocks)
    return collapsed(whole.having(weights=whole.counts / len(blocks)))


def _digest(block: Block) -> bytes:
    parts = (
        np.packbits(block.X > 0) if block.X.itemsize == 1 and block.X.max() <= 1 else block.X,
        observations_of(block).n_missing,
        block.counts.astype(np.float32),
    )
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
