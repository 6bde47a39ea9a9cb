"""Lays the terms' tables end to end, and calls the kernels that sum over rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal._slices import row_slices
from shoal.tables.axes import Axis, Term

# For each of a list of axes, the rows' positions on it.
Positions = tuple[Array, ...]


@dataclass(frozen=True)
class Layout:
    """Matrices have a row for each output, and a column for each node or for each row of data."""

    shapes: Array  # as cpp/shoal/additive/layout.h takes them

    @classmethod
    def of(cls, terms: Sequence[Sequence[Axis]], axes: Sequence[Axis]) -> Self:
        """Each term is given by its own axes, which are among the `axes` that have positions."""
        places = {axis: place for place, axis in enumerate(axes)}
        shapes = np.empty((len(terms), 4), np.int64)
        for shape, (first, *others) in zip(shapes, terms, strict=True):
            shape[:] = places[first], -1, first.n_nodes, 1
            for second in others:
                shape[1::2] = places[second], second.n_nodes
        return cls(shapes)

    def one_by_one(self, positions: Positions) -> Iterator[tuple["Layout", Positions]]:
        """Each term's own layout, with the positions on just its axes."""
        for first, second, *sizes in self.shapes.tolist():
            shape = [0, 1 if second >= 0 else -1, *sizes]
            yield Layout(np.array([shape])), (positions[first], positions[second])

    def kernel(self) -> "core.TermLayout":
        return core.TermLayout(self.shapes)

    def evaluate(self, tables: Array, positions: Positions, n_rows: int, n_threads: int) -> Array:
        """The sum of the terms. Training keeps positions in float32, and prediction in float64."""
        kernel = self.kernel()
        is_exact = bool(positions) and positions[0].dtype == np.float64
        evaluate = kernel.evaluate_exactly if is_exact else kernel.evaluate
        return evaluate(positions, n_rows, tables, n_threads)

    def spread(self, values: Array, positions: Positions, n_threads: int) -> Array:
        """The transpose of `evaluate`."""
        return self.kernel().spread(positions, values, n_threads)

    def gram(self, weights: Array, positions: Positions, n_threads: int) -> Array:
        """Each term's own Gram matrix, as five entries for each node."""
        return self.kernel().gram(positions, weights, n_threads)


def side_by_side(terms: Sequence[Term]) -> Array:
    """Each output's values at all the terms' nodes."""
    return np.hstack([term.table.reshape(len(term.table), -1) for term in terms])


def as_terms(tables: Array, axes: Sequence[tuple[Axis, ...]]) -> list[Term]:
    """The inverse of `side_by_side`, given each term's axes."""
    shapes = [[axis.n_nodes for axis in own] for own in axes]
    parts = cut(tables, [math.prod(shape) for shape in shapes])
    return [
        Term(own, part.reshape(len(tables), *shape))
        for own, part, shape in zip(axes, parts, shapes, strict=True)
    ]


class TermSum:
    """Terms laid end to end once, to be summed for any coded rows."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._axes = list(dict.fromkeys(axis for term in terms for axis in term.axes))
        self._layout = Layout.of([term.axes for term in terms], self._axes)
        self._tables = side_by_side(terms)

    def __call__(self, coded: Array, n_threads: int) -> Array:
        """Rows by outputs, in float64. The memory in use does not grow with the number of rows."""
        sums = np.empty((len(coded), len(self._tables)))
        for part in row_slices(len(coded), len(self._axes)):
            rows = coded[part]
            positions = tuple(axis.locate(rows) for axis in self._axes)
            sums[part] = self._layout.evaluate(self._tables, positions, len(rows), n_threads).T
        return sums


def sum_of_terms(terms: Sequence[Term], coded: Array, n_threads: int) -> Array:
    return TermSum(terms)(coded, n_threads)


def cut(joined: Array, sizes: Sequence[int] | Array) -> list[Array]:
    """Each term's own columns of a matrix, or its own entries of a vector."""
    ends = np.cumsum(sizes, dtype=int).tolist()
    return [joined[..., end - size : end] for size, end in zip(sizes, ends, strict=True)]
