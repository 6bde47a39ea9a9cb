"""How a network's columns become the statistics that its couplings join."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.mrf.data.dataset import Dataset
from shoal.rows.base import Block

# The threshold of a level that a unit never takes, or does not have.
NEVER: float = core.mixed.NEVER


@dataclass(frozen=True)
class Layout:
    """See cpp/shoal/mrf/mixed/model.h. Its rows hold levels from 1, or values, and 0 if missing."""

    widths: Array  # each column's number of statistics. Only a nominal one has several.
    n_levels: Array  # 0 for a continuous column
    n_nodes: int  # The other columns are covariates.
    scores: Array  # statistics by levels

    @classmethod
    def of_scores(cls, scores: Array) -> Self:
        """For nodes that each have one score."""
        n_nodes, n_levels = scores.shape
        return cls(np.ones(n_nodes, np.int64), np.full(n_nodes, n_levels), n_nodes, scores)

    @cached_property
    def owners(self) -> Array:
        """Each statistic's column."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    @cached_property
    def firsts(self) -> Array:
        """Where each node's statistics start, and then where the covariates' do."""
        return np.append(0, self.widths[: self.n_nodes].cumsum())

    @property
    def of_nodes(self) -> slice:
        """The nodes' statistics."""
        return slice(0, self.firsts[-1])

    @property
    def is_signed(self) -> Array:
        """For each node, whether its levels have a direction."""
        return self.widths[: self.n_nodes] == 1

    def statistics(self, rows: Array) -> Array:
        """Of complete rows."""
        codes, is_discrete = rows[:, self.owners], self.n_levels[self.owners] > 0
        places = np.where(is_discrete, codes - 1, 0).astype(np.intp)
        return np.where(is_discrete, self.scores[np.arange(len(self.owners)), places], codes)

    def by_pairs(self, matrices: Array) -> Array:
        """Sums the last two axes, which are statistics, over each pair of nodes."""
        matrices = matrices[..., self.of_nodes, self.of_nodes]
        for axis in (-1, -2):
            matrices = np.add.reduceat(matrices, self.firsts[:-1], axis, float)
        return matrices

    def by_statistics(self, is_marked: Array) -> Array:
        """From marks on pairs of nodes. A pair with a covariate is marked too."""
        padded = np.pad(is_marked, (0, len(self.widths) - self.n_nodes), constant_values=True)
        return padded[np.ix_(self.owners, self.owners)]

    def independent_thresholds(self, data: Dataset) -> Array:
        """The fit of some rows with no couplings."""
        sums = data.rows.sum(_sufficient_statistics, self.n_levels, self.scores.shape[1])
        sums[~sums.any(axis=1), 0] = 1  # A resample may lack all of a column's values.
        shares, is_continuous = sums[:, 1:] / sums[:, :1], self.n_levels == 0
        shares[~is_continuous & ~shares.any(axis=1), 0] = 1
        thresholds = np.log(shares, out=np.full(shares.shape, NEVER), where=shares > 0)
        if is_continuous.any():
            means, squares = shares[is_continuous, :2].T
            precisions = 1 / (squares - means**2).clip(1e-12)
            thresholds[is_continuous, :2] = np.column_stack([means * precisions, precisions])
        return thresholds

    def native(self) -> core.mixed.Layout:
        return core.mixed.Layout(self.widths, self.n_levels, self.n_nodes, self.scores)


def _sufficient_statistics(block: Block, n_levels: Array, most_levels: int) -> Array:
    """For each column, the count of its values, and then each level's, or the sum and squares."""
    sums, counts = np.zeros((len(n_levels), 1 + most_levels)), block.counts
    for own, column, size in zip(sums, block.X.T, n_levels.tolist(), strict=True):
        if size:
            own[:] = np.bincount(column.astype(np.intp), counts, len(own))
            own[0] = own[1:].sum()
        else:
            own[:3] = counts @ (column != 0), counts @ column, counts @ column**2
    return sums
