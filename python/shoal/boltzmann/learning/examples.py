"""The rows that a machine learns from, and their means.

In a block of such rows, X holds the inputs and may be a SciPy CSR array. y holds the hidden units'
values, if they are fixed, and then the outputs, all as -1 or +1. The weights are counts above 0.
"""

from dataclasses import dataclass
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
        sums = rows.sum(_Sums.of)
        self.n_rows, self.total, self.is_sparse = sums.n_rows, sums.total, sums.is_sparse
        self.n_inputs, self.n_targets = len(sums.inputs), len(sums.targets)
        self.input_means, self.target_means = sums.inputs / sums.total, sums.targets / sums.total
        self.is_target_constant = (sums.n_on == 0) | (sums.n_on == sums.n_rows)
        # The count that stands for one observation.
        self.unit = self.total / self.n_rows if sums.has_fractions else 1.0

    @classmethod
    def of(cls, block: Block) -> "Examples":
        return cls(MemoryRows(block))

    @cached_property
    def input_mean_squares(self) -> Array:
        return self.rows.sum(lambda block: block.counts @ (block.X * block.X)) / self.total


@dataclass(frozen=True)
class _Sums:
    n_rows: int
    total: float  # of the counts, which also weigh the next two
    inputs: Array
    targets: Array
    n_on: Array  # for each target, the number of rows in which it is +1
    has_fractions: bool  # among the counts
    is_sparse: bool

    @classmethod
    def of(cls, block: Block) -> "_Sums":
        return cls(
            n_rows=len(block),
            total=block.total_weight,
            inputs=block.counts @ block.X,
            targets=block.counts @ block.y,
            n_on=np.count_nonzero(block.y > 0, axis=0),
            has_fractions=bool((block.counts % 1).any()),
            is_sparse=sparse.issparse(block.X),
        )

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(
            n_rows=self.n_rows + other.n_rows,
            total=self.total + other.total,
            inputs=self.inputs + other.inputs,
            targets=self.targets + other.targets,
            n_on=self.n_on + other.n_on,
            has_fractions=self.has_fractions or other.has_fractions,
            is_sparse=self.is_sparse or other.is_sparse,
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
