"""The rows that a machine learns from, and their means.

In a block of such rows, X holds the inputs and may be a SciPy CSR array. y holds the hidden units'
values, if they are fixed, and then the outputs, all as -1 or +1. The weights are counts above 0.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.rows.base import Block, Rows
from shoal.rows.memory import MemoryRows


class Examples:
    """Nearly all is measured in one pass, because on a cluster each pass has a fixed cost."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.n_rows, self.total, inputs, targets, n_on, n_fractions, n_sparse = rows.sum(_sums)
        self.n_inputs, self.n_targets, self.is_sparse = len(inputs), len(targets), n_sparse > 0
        self.input_means, self.target_means = inputs / self.total, targets / self.total
        self.is_target_constant = (n_on == 0) | (n_on == self.n_rows)
        # The count that stands for one observation.
        self.unit = self.total / self.n_rows if n_fractions else 1.0

    @classmethod
    def of(cls, block: Block) -> "Examples":
        return cls(MemoryRows(block))

    @cached_property
    def input_mean_squares(self) -> Array:
        return self.rows.sum(lambda block: block.counts @ (block.X * block.X)) / self.total


def _sums(block: Block) -> tuple[int, float, Array, Array, Array, int, int]:
    counts, n_on = block.counts, np.count_nonzero(block.y > 0, axis=0)
    n_fractions, n_sparse = int(np.count_nonzero(counts % 1)), int(sparse.issparse(block.X))
    return (
        len(block),
        block.total_weight,
        counts @ block.X,
        counts @ block.y,
        n_on,
        n_fractions,
        n_sparse,
    )


def outputs_only(block: Block, n_outputs: int) -> Block:
    """The same rows without any fixed hidden values."""
    return block.having(y=block.y[:, -n_outputs:])


def collapsed(block: Block) -> Block:
    """The distinct rows with their total counts."""
    return block.cached("collapsed", lambda: _collapse(block))


def in_standard_order(block: Block) -> Block:
    """The same rows, in an order that depends only on their values."""
    return block.take(np.lexsort([*np.packbits(block.y > 0, axis=1).T, input_numbers(block.X)]))


def _collapse(block: Block) -> Block:
    groups = input_numbers(block.X)
    packed = np.packbits(block.y > 0, axis=1)
    order = np.lexsort([*packed.T, groups])
    differs = np.diff(packed[order], axis=0).any(axis=1) | (np.diff(groups[order]) > 0)
    starts = np.flatnonzero(np.append(True, differs))
    firsts = order[starts]
    counts = np.add.reduceat(block.counts[order], starts)
    distinct = block.take(firsts)
    return distinct.having(weights=counts, groups=None, times=None, folds=None)


def input_numbers(inputs: Array) -> Array:
    """A number for each row, shared by equal rows, which does not depend on their order."""
    salts = np.random.default_rng(0).normal(size=(2, inputs.shape[1]))
    # Unlike BLAS, these sums round a row in the same way wherever it stands.
    real, imaginary = ((inputs * salt).sum(axis=1) for salt in salts)
    return np.unique(real + 1j * imaginary, return_inverse=True)[1]
