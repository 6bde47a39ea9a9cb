"""An Ising model's rows, wherever they live, and the sums over them that the fits need."""

from functools import cached_property

import numpy as np

from shoal._checks import Array
from shoal.mrf.distinct_rows import DistinctRows, collapsed, observations_of
from shoal.mrf.parameters import Parameters, n_active
from shoal.rows.base import Block, Rows, Streams
from shoal.rows.statistics import column_ends, join_ends
from shoal.tables.schema import Schema


class Dataset(DistinctRows):
    """Its rows hold spins."""

    @classmethod
    def read(cls, rows: Rows, schema: Schema) -> "Dataset":
        """From the rows as the user gave them."""
        return cls(rows.map(lambda block: collapsed(block.having(X=schema.spins(block.X)))))

    @property
    def n_distinct(self) -> int | None:
        """None on a cluster, where equal rows in different blocks never meet."""
        return self.n_rows if self.rows.is_local else None

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """Each unit's lowest and highest spin. A missing value counts as 0."""
        return self.rows.sum(lambda block: column_ends(block.X), join=join_ends)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means, and the matrix of mean products. A missing value counts as 0."""
        return self.rows.sum(_share_of_moments, self.total)

    @cached_property
    def rows_by_active(self) -> Array:
        """The weight of the rows with no unit at +1, with one, and so on, up to all of them."""
        return self.rows.sum(
            lambda block: np.bincount(n_active(block.X), block.counts, block.X.shape[1] + 1)
        )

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
