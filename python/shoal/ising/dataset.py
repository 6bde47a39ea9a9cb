"""An Ising model's rows, wherever they live, and the sums over them that the fits need."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shoal._checks import Array
from shoal.ising.observations import Observations
from shoal.ising.parameters import Parameters
from shoal.rows.base import Block, Rows, Streams, stack_blocks
from shoal.rows.memory import MemoryRows
from shoal.rows.statistics import column_ends, join_ends
from shoal.tables.schema import Schema


class Dataset:
    """In each block, X holds distinct rows of int8 spins, and the weights are their counts."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.n_units, self.n_rows, self.total, self._least_count = rows.sum(
            _sizes, join=_join_sizes
        )

    @classmethod
    def read(cls, rows: Rows, schema: Schema) -> "Dataset":
        """From the rows as the user gave them."""
        return cls(rows.map(lambda block: collapsed(block.having(X=schema.spins(block.X)))))

    @classmethod
    def of(cls, observations: Observations, n_threads: int) -> "Dataset":
        block = Block(observations.spins, weights=observations.counts, n_threads=n_threads)
        return cls(MemoryRows(block))

    @classmethod
    def pooled(cls, parts: Sequence["Dataset"]) -> "Dataset":
        """The mean of several completions of the same rows."""
        first, *others = (part.rows for part in parts)
        return cls(first.map_with(others, _pool))

    @property
    def n_distinct(self) -> int | None:
        """None on a cluster, where equal rows in different blocks never meet."""
        return self.n_rows if self.rows.is_local else None

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """Each unit's lowest and highest spin. A missing value counts as 0."""
        return self.rows.sum(lambda block: column_ends(block.X), join=join_ends)

    @cached_property
    def rows_by_missing(self) -> Array:
        """How many of the distinct rows lack no value, one value, and so on, up to all of them."""
        return self.rows.sum(_rows_by_missing)

    @property
    def has_missing(self) -> bool:
        return bool(self.rows_by_missing[1:].any())

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means, and the matrix of mean products. A missing value counts as 0."""
        return self.rows.sum(_share_of_moments, self.total)

    @property
    def covariance(self) -> Array:
        means, pairs = self.moments
        return pairs - np.outer(means, means)

    def independent_fields(self) -> Array:
        """The fit with no couplings. A constant unit gets half a row of its other value."""
        means, pairs = self.moments
        on, off = (pairs.diagonal() + means) / 2, (pairs.diagonal() - means) / 2
        least = min(0.5 / self.total, self._least_count / self.total / 2)
        return np.log(np.maximum(on, least) / np.maximum(off, least)) / 2

    def lacking_pair(self, among: Array | None) -> tuple[int, ...]:
        """Two units that never show one of their four states, if there are any.

        `among` is a boolean matrix of the pairs that matter, or None for all.
        """
        is_seen = self.rows.sum(
            lambda block: observations_of(block).states_seen(among), join=np.logical_or
        )
        is_lacking = np.triu(~is_seen.all(axis=(0, 2)), 1)
        return tuple(np.argwhere(is_lacking)[0]) if is_lacking.any() else ()

    def pseudolikelihood(self, at: Parameters) -> tuple[float, Parameters]:
        """The loss for one row, and its gradient. No value may be missing."""
        return self.rows.sum(_pseudolikelihood, at, self.total)

    def informative(self, units: Array) -> "Dataset":
        """These units alone, without the rows that say nothing of them."""
        data = self
        if len(units) < self.n_units:
            data = Dataset(
                self.rows.map(lambda block: collapsed(block.having(X=block.X[:, units])))
            )
        if data.rows_by_missing[-1]:
            data = Dataset(data.rows.map(lambda block: block.take(block.X.any(axis=1))))
        return data

    def resampled(self, rng: np.random.Generator) -> "Dataset":
        """Rubin's Bayesian bootstrap, in which no row ever drops out."""
        return Dataset(self.rows.map(_resample, self.rows.streams(rng)))

    def collect(self) -> Observations:
        """All the distinct rows, in this process."""
        whole = self.rows.sum(lambda block: block, join=lambda *both: collapsed(stack_blocks(both)))
        return observations_of(whole)

    def digest(self) -> bytes:
        """The same for the same rows, in any order within a block."""
        return self.rows.sum(_digest)


def observations_of(block: Block) -> Observations:
    return block.cached("observations", lambda: Observations(block.X, block.counts))


def collapsed(block: Block) -> Block:
    """Joins equal rows, and leaves out those of no weight."""
    distinct = Observations.collapse(block.X, block.weights)
    return block.having(X=distinct.spins, weights=distinct.counts)


_Sizes = tuple[int, int, float, float]  # units, rows, the total count and the least count


def _sizes(block: Block) -> _Sizes:
    return block.X.shape[1], len(block), block.total_weight, float(block.counts.min())


def _join_sizes(first: _Sizes, second: _Sizes) -> _Sizes:
    return first[0], first[1] + second[1], first[2] + second[2], min(first[3], second[3])


def _rows_by_missing(block: Block) -> Array:
    return np.bincount(observations_of(block).n_missing, minlength=block.X.shape[1] + 1)


def _share_of_moments(block: Block, total: float) -> tuple[Array, Array]:
    observations = observations_of(block)
    means, pairs = observations.moments
    share = observations.total / total
    return (means, pairs) if share == 1 else (share * means, share * pairs)


def _pseudolikelihood(block: Block, at: Parameters, total: float) -> tuple[float, Parameters]:
    kernel = observations_of(block).pseudolikelihood_kernel
    loss, fields, couplings = kernel.evaluate(at.native(), block.counts / total, block.n_threads)
    return loss, Parameters(fields, couplings)


def _resample(block: Block, streams: Streams) -> Block:
    counts = block.counts
    return block.having(weights=np.maximum(streams(block).gamma(counts), 1e-9 * counts))


def _pool(*blocks: Block) -> Block:
    whole = stack_blocks(blocks)
    return collapsed(whole.having(weights=whole.counts / len(blocks)))


def _digest(block: Block) -> bytes:
    n_missing = observations_of(block).n_missing
    parts = np.packbits(block.X > 0), n_missing, block.counts.astype(np.float32)
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
