"""The rows that a machine learns from, and their means.

In a block of such rows, X holds the inputs and may be a SciPy CSR array. y holds the hidden units'
values, if they are fixed, and then the outputs, all as -1 or +1. The weights are counts above 0.
"""

from functools import cached_property

import numpy as np

from shoal._checks import Array
from shoal.rows.base import Block, Rows
from shoal.rows.memory import MemoryRows
from shoal.rows.statistics import column_ends, join_ends


class Examples:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.n_rows, self.total, n_fractions, widths = rows.sum(_measure)
        self.n_inputs, self.n_targets = widths[0]
        # The count that stands for one observation.
        self.unit = self.total / self.n_rows if n_fractions else 1.0

    @classmethod
    def of(cls, block: Block) -> "Examples":
        return cls(MemoryRows(block))

    @cached_property
    def input_means(self) -> Array:
        return self.rows.sum(lambda block: block.counts @ block.X) / self.total

    @cached_property
    def input_mean_squares(self) -> Array:
        return self.rows.sum(lambda block: block.counts @ (block.X * block.X)) / self.total

    @cached_property
    def target_means(self) -> Array:
        return self.rows.sum(lambda block: block.counts @ block.y) / self.total

    @cached_property
    def is_target_constant(self) -> Array:
        low, high = self.rows.sum(lambda block: column_ends(block.y), join=join_ends)
        return low == high


def _measure(block: Block) -> tuple[int, float, int, list[tuple[int, int]]]:
    n_fractions = int(np.count_nonzero(block.counts % 1))
    return len(block), block.total_weight, n_fractions, [(block.X.shape[1], block.y.shape[1])]


def outputs_only(block: Block, n_outputs: int) -> Block:
    """The same rows without any fixed hidden values."""
    return block.having(y=block.y[:, -n_outputs:])


def collapsed(block: Block) -> Block:
    """The distinct rows with their total counts. `extra` numbers each one's distinct input."""
    return block.cached("collapsed", lambda: _collapse(block))


def _collapse(block: Block) -> Block:
    groups = _input_groups(block.X)
    packed = np.packbits(block.y > 0, axis=1)
    order = np.lexsort([*packed.T, groups])
    differs = np.diff(packed[order], axis=0).any(axis=1) | (np.diff(groups[order]) > 0)
    starts = np.flatnonzero(np.append(True, differs))
    firsts = order[starts]
    counts = np.add.reduceat(block.counts[order], starts)
    return block.having(X=block.X[firsts], y=block.y[firsts], weights=counts, extra=groups[firsts])


def _input_groups(inputs: Array) -> Array:
    """A number for each row, shared by equal rows, which does not depend on their order."""
    salts = np.random.default_rng(0).normal(size=(2, inputs.shape[1]))
    # Unlike BLAS, these sums round a row in the same way wherever it stands.
    real, imaginary = ((inputs * salt).sum(axis=1) for salt in salts)
    return np.unique(real + 1j * imaginary, return_inverse=True)[1]
