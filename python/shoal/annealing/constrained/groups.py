"""Finds the constraints that moves can keep: one-hot groups, cardinalities and permutations."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from shoal._checks import Array
from shoal._native import core
from shoal.annealing.constrained.model import ConstrainedModel


class Counts(NamedTuple):
    """What the hard constraints that only count binary variables allow. Others have NaN."""

    least: Array
    most: Array
    sizes: Array

    @classmethod
    def of(cls, model: ConstrainedModel) -> Self:
        own, linear = model.constraints, model.constraints.linear
        sizes = np.diff(linear.indptr)
        rows = np.repeat(np.arange(len(sizes)), sizes)
        units = np.append(linear.data, 1)[linear.indptr[:-1]]
        is_binary = (model.lower == 0) & (model.upper == 1)
        is_count = model.is_hard & (sizes > 0)
        is_count[own.products.rows] = False
        is_count[rows[(linear.data != units[rows]) | ~is_binary[linear.indices]]] = False
        slack = model.tolerances(np.ones(model.n_variables))
        bounds = np.array([model.lows - slack, model.highs + slack])
        ends = np.sort((bounds - own.constants) / units, axis=0)
        least, most = np.ceil(ends[0]).clip(0), np.minimum(np.floor(ends[1]), sizes)
        return cls(np.where(is_count, least, np.nan), np.where(is_count, most, np.nan), sizes)

    @property
    def is_at_most_one(self) -> Array:
        return (self.least == 0) & (self.most == 1)


@dataclass(frozen=True)
class Groups:
    """See cpp/shoal/annealing/constrained/problem.h.

    A group of at most one gets a further variable, which is on when none of the others is.
    """

    places: Array  # each variable's place in the kernel's order
    n_variables: int  # with the further ones
    starts: Array
    counts: Array
    blocks: Array
    is_permutation: Array
    labels: Array
    is_kept: Array  # for each constraint, whether the moves keep it

    @classmethod
    def of(cls, model: ConstrainedModel, counts: Counts) -> Self:
        linear, n = model.constraints.linear, model.n_variables
        chosen, owners = _disjoint_rows(linear, counts)
        is_kept = np.zeros(len(counts.sizes), bool)
        is_kept[chosen] = True
        labels = _labels(linear, owners, is_kept, counts)
        has_none = np.flatnonzero(counts.least[chosen] == 0)
        owners, labels = np.r_[owners, has_none], np.r_[labels, np.full(len(has_none), -1)]

        is_labelled, n_groups = labels >= 0, len(chosen)
        links = owners[is_labelled], n_groups + labels[is_labelled]
        graph = sparse.coo_array(
            (np.ones(is_labelled.sum()), links), (n_groups + len(is_kept),) * 2
        )
        block_of = np.unique(
            connected_components(graph, directed=False)[1][:n_groups], return_inverse=True
        )[1]
        by_block = np.argsort(block_of, kind="stable")
        numbers = np.append(by_block.argsort(), n_groups)[owners]  # The others' is the last.
        order = np.lexsort([labels, numbers])
        starts = np.searchsorted(numbers[order], np.arange(n_groups + 1))
        blocks = np.append(0, np.bincount(block_of).cumsum())

        own_labels, is_permutation = np.zeros(starts[-1], int), np.zeros(len(blocks) - 1, bool)
        group_counts = counts.most[chosen[by_block]].astype(int)
        for block in np.flatnonzero(np.diff(blocks) > 1):
            first, end = blocks[block : block + 2]
            own, size = slice(starts[first], starts[end]), end - first
            rows, own_labels[own] = np.unique(labels[order[own]], return_inverse=True)
            is_square = len(rows) == size and rows[0] >= 0 and own.stop - own.start == size**2
            are_ones = (
                (counts.least[rows] == 1) & (counts.most[rows] == 1) & (counts.sizes[rows] == size)
            )
            if is_square and are_ones.all() and (group_counts[first:end] == 1).all():
                is_permutation[block] = is_kept[rows] = True
        return cls(
            order.argsort()[:n],
            len(order),
            starts,
            group_counts,
            blocks,
            is_permutation,
            own_labels,
            is_kept,
        )

    @property
    def owners(self) -> Array:
        """The group of each variable that has one."""
        return np.repeat(np.arange(len(self.counts)), np.diff(self.starts))

    def nearest(self, values: Array, rng: np.random.Generator) -> Array:
        """A state that keeps the groups, with these values as far as may be, and else at random."""
        state, owners = values.copy(), self.owners
        scores = values[: len(owners)] + rng.random(len(owners)) / (len(self.counts) + 2)
        ranks = np.lexsort([-scores, owners]).argsort() - self.starts[owners]
        state[: len(owners)] = ranks < self.counts[owners]
        for block in np.flatnonzero(self.is_permutation):
            first, end = self.blocks[block : block + 2]
            own = slice(self.starts[first], self.starts[end])
            chosen = linear_sum_assignment(scores[own].reshape(end - first, -1), maximize=True)[1]
            state[own] = np.eye(end - first)[chosen].ravel()
        return state

    def native(self) -> "core.constrained.Groups":
        parts = self.starts, self.counts, self.blocks, self.is_permutation, self.labels
        return core.constrained.Groups(*(part.astype(np.int32) for part in parts))


def _disjoint_rows(linear: sparse.csr_array, counts: Counts) -> tuple[Array, Array]:
    """Rows that share no variable, and each variable's place among them, or -1.

    One-hot rows come first, then other exact counts, and then rows of at most one.
    """
    least, most, sizes = counts
    is_exact = (least == most) & (most > 0)
    fitting = np.flatnonzero(is_exact | (counts.is_at_most_one & (sizes > 2)))
    owners, chosen = np.full(linear.shape[1], -1), list[int]()
    for row in fitting[np.lexsort([-sizes[fitting], most[fitting], ~is_exact[fitting]])].tolist():
        own = linear.indices[linear.indptr[row] : linear.indptr[row + 1]]
        if owners[own].max() < 0:
            owners[own] = len(chosen)
            chosen.append(row)
    return np.array(chosen, int), owners


def _labels(linear: sparse.csr_array, owners: Array, is_kept: Array, counts: Counts) -> Array:
    """Each variable's label, or -1.

    A label is a row that has one variable from each of several groups, as an agent's capacity has
    one for each job. Of several, a one-hot row is taken, or else the longest.
    """
    entries = sparse.coo_array(linear)
    is_used = (owners[entries.col] >= 0) & ~is_kept[entries.row]
    rows, columns = entries.row[is_used], entries.col[is_used]
    _, pair_of, n_shared = np.unique(
        rows.astype(np.int64) * len(owners) + owners[columns],
        return_inverse=True,
        return_counts=True,
    )
    is_label = np.bincount(rows, minlength=len(is_kept)) > 1
    is_label[rows[n_shared[pair_of] > 1]] = False
    is_one_hot = (counts.least == 1) & (counts.most == 1)
    is_label &= is_one_hot | (counts.sizes > 2) | np.isnan(counts.most)
    labels = np.full(len(owners), -1)
    order = np.lexsort([rows, counts.sizes[rows], is_one_hot[rows]])
    order = order[is_label[rows[order]]]
    labels[columns[order]] = rows[order]  # Of repeated places, the last assignment stands.
    # A group in which few variables have one has nothing to swap.
    n_lacking = np.bincount(owners + 1, np.where(labels < 0, 1, -1))
    return np.where(n_lacking[owners + 1] < 0, labels, -1)
