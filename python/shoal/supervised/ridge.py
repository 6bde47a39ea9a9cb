"""Sparse ridge regressions, one without each fold, for the scores of `deriving.py`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.rows.base import Block, present
from shoal.supervised.scores import loss_weights
from shoal.tables.axes import Axis

N_FOLDS = 5
_USUAL_SHARE = 0.5
_MOST_STEPS, _TOLERANCE = 100, 1e-6  # of conjugate gradients, on the squared residual


@dataclass(frozen=True)
class FoldedTargets:
    targets: Array  # rows by outputs, centred, with a variance of 1 in all
    weights: Array  # with a mean of 1
    folds: Array

    @classmethod
    def of(cls, block: Block, n_classes: int) -> Self:
        """Classes become indicators, of which two classes need one."""
        weights = loss_weights(block) / loss_weights(block).mean()
        if block.y.ndim == 1:
            targets = 1.0 * (block.y[:, None] == np.arange(n_classes))
            targets = targets[:, 1:] if targets.shape[1] == 2 else targets
        else:
            targets = block.y.clip(*np.quantile(block.y, [0.001, 0.999]))
        if block.offset is not None and (offsets := block.offset - block.offset.mean()).any():
            targets = targets - np.outer(offsets, offsets @ targets) / (offsets @ offsets)
        targets = targets - weights @ targets / len(block)
        spread = np.sqrt(weights @ (targets**2).sum(axis=1) / len(block))
        return cls(targets / (spread or 1), weights, present(block.folds))

    @cached_property
    def kept_weights(self) -> Array:
        """Rows by folds. A row has no weight in its own fold's fit."""
        return self.weights[:, None] * (self.folds[:, None] != np.arange(N_FOLDS))

    def solve(
        self, design: sparse.csr_array, penalties: Array, start: Array | None = None
    ) -> Array:
        """The weights, as the design's columns by folds by outputs."""
        n_outputs, transposed = self.targets.shape[1], design.T.tocsr()
        kept = self.kept_weights.repeat(n_outputs, axis=1)

        def times(vectors: Array) -> Array:
            return transposed @ (kept * (design @ vectors)) + penalties[:, None] * vectors

        diagonal = transposed.power(2) @ kept + penalties[:, None]
        right = transposed @ (kept * np.tile(self.targets, N_FOLDS))
        found = np.zeros_like(right) if start is None else start.reshape(right.shape).copy()
        residual = right - times(found)
        direction = residual / diagonal
        size, enough = (residual * direction).sum(axis=0), _TOLERANCE * (right**2 / diagonal).sum()
        for _ in range(_MOST_STEPS):
            if size.sum() <= enough:
                break
            product = times(direction)
            step = size / np.maximum((direction * product).sum(axis=0), 1e-300)
            found += step * direction
            residual -= step * product
            size, last = (residual**2 / diagonal).sum(axis=0), size
            direction = residual / diagonal + size / np.maximum(last, 1e-300) * direction
        return found.reshape(len(found), N_FOLDS, n_outputs)

    def own(self, by_fold: Array) -> Array:
        """From rows by folds by outputs, each row's in the fit that has not seen it."""
        return by_fold[np.arange(len(by_fold)), self.folds]

    def squares(self, residuals: Array) -> Array:
        """Each row's weighted squared error."""
        return self.weights * (residuals**2).sum(axis=1)


def out_of_fold(design: sparse.csr_array, weights: Array, folds: Array) -> Array:
    """Each row's outputs from the fit without its fold."""
    found = np.empty((design.shape[0], weights.shape[2]))
    for fold in range(N_FOLDS):
        rows = np.flatnonzero(folds == fold)
        found[rows] = design[rows] @ weights[:, fold]
    return found


def design_of(axes: Sequence[Axis], coded: Array) -> sparse.csr_array:
    """Rows by the axes' nodes, with each row's weights on the nodes between which it lies.

    A node that has most of the rows is left to the intercept, so that flags stay sparse.
    """
    n_rows = len(coded)
    rows: list[Array] = [np.arange(n_rows)]
    columns: list[Array] = [np.zeros(n_rows, np.intp)]
    values: list[Array] = [np.ones(n_rows)]
    first = 1
    for axis in axes:
        positions = axis.locate(coded)
        below = positions.astype(np.intp)
        sizes, fractions = np.bincount(below), positions - below
        usual = sizes.argmax() if sizes.max() > _USUAL_SHARE * n_rows else -1
        for nodes, weights in ((below, 1 - fractions), (below + 1, fractions)):
            rows.append(own := np.flatnonzero((weights != 0) & (nodes != usual)))
            columns.append(first + nodes[own])
            values.append(weights[own])
        first += axis.n_nodes
    places = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.concatenate(values), places), (n_rows, first))
