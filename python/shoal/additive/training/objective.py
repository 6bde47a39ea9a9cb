"""The loss as a function of the terms' tables, with its gradient and its Hessian, over `Rows`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from shoal._checks import Array
from shoal._slices import row_slices
from shoal.losses import Link, Loss, Squared
from shoal.rows.base import Block, Rows, Streams, present
from shoal.supervised.clusters import cluster_numbers, cluster_sums, count_clusters
from shoal.supervised.scores import loss_weights, row_losses
from shoal.supervised.weights import squares_by_weight
from shoal.tables.axes import Axis, Term
from shoal.tables.terms import Layout, Positions, as_terms, side_by_side


class Squares(NamedTuple):
    """Sums of squares of the loss's slopes r, for weights w."""

    plain: float = 0  # of w r^2
    weighted: float = 0  # of (w r)^2
    of_clusters: float = 0  # of the square of each cluster's sum of w r
    by_weight: Array = squares_by_weight(np.ones(1), np.ones(1))  # as equal weights give it


@dataclass(eq=False, kw_only=True)
class _Placed(Block):
    """Coded rows, with their positions on the objective's axes."""

    clusters: Array | None  # each row's number, or None if the rows are independent
    positions: Positions = ()


@dataclass(eq=False, kw_only=True)
class _Differentiated(_Placed):
    """Such rows, with the loss's derivatives at one model."""

    gradient: Array  # outputs by rows, with the weights
    curvature: Array
    probabilities: Array | None  # with more than two classes
    value: float
    squares: Squares


@dataclass(frozen=True)
class Objective:
    """The rows' X is coded, and their y is a matrix of one column, or a vector of class numbers.

    A row's loss is multiplied by its weight and by its exposure, and its offset is added to its
    output. Two classes have one output, which is the second's lead.
    """

    rows: Rows[_Placed]
    loss: Loss
    n_outputs: int
    n_rows: int
    total_weight: float
    n_clusters: int
    axes: tuple[Axis, ...] = ()  # on which the rows have been placed

    @classmethod
    def of(cls, rows: Rows, loss: Loss, n_outputs: int) -> Self:
        return cls(rows.map(_opened), loss, n_outputs, *rows.count(), count_clusters(rows))

    @property
    def has_known_noise(self) -> bool:
        return self.loss.link is Link.SOFTMAX

    def placed_on(self, terms: Sequence[Sequence[Axis]]) -> Self:
        """With positions on just these terms' axes. Those that it has already are kept."""
        axes = tuple(dict.fromkeys(axis for term in terms for axis in term))
        places = {axis: place for place, axis in enumerate(self.axes)}
        wanted = [places.get(axis, axis) for axis in axes]
        return replace(self, rows=self.rows.map(_place, wanted), axes=axes)

    def without(self, folds: list[int]) -> Self:
        """The rows of these folds lose their weight."""
        rows = self.rows.map(
            lambda b: b.having(weights=b.counts * ~np.isin(present(b.folds), folds))
        )
        return replace(self, rows=rows)

    def expand(self, layout: Layout, tables: Array, intercept: Array) -> "Expansion":
        rows = self.rows.map(_differentiate, self.loss, layout, tables, intercept)
        return Expansion(rows, *rows.sum(_totals))

    def masses(self, terms: Sequence[tuple[Axis, ...]]) -> list[Term]:
        """For terms on these axes, each node's share of the rows, weighted as their losses are."""
        at_nodes, total = self.rows.sum(_masses, Layout.of(terms, self.axes))
        return as_terms(at_nodes / total, terms)

    @property
    def has_constant_curvature(self) -> bool:
        return isinstance(self.loss, Squared)


@dataclass(frozen=True)
class Expansion:
    """The loss to second order, round one model. A layout may name any terms on the placed axes."""

    rows: Rows[_Differentiated]
    value: float
    squares: Squares  # summed over the rows, as is each of the rest
    intercept_gradient: Array
    intercept_curvature: Array

    def gradient(self, layout: Layout) -> Array:
        return self.rows.sum(_gradient, layout)

    def grams(self, layout: Layout) -> Array:
        """Each term's own block of the Hessian, for each output."""
        return self.rows.sum(_grams, layout)

    def times(self, layout: Layout, tables: Array, intercept: Array) -> tuple[Array, Array]:
        """The whole Hessian times a change of the tables and of the intercept."""
        return self.rows.sum(_hessian_product, layout, tables, intercept)

    def along_each(self, layout: Layout, terms: Sequence[Term]) -> tuple[Array, Array, Array]:
        """Each term's slope and curvature along itself, and its Hessian with the intercept."""
        return self.rows.sum(_along_each, layout, [side_by_side([term]) for term in terms])

    def random_gradient(self, layout: Layout, rng: np.random.Generator) -> tuple[Array, Array]:
        """For the tables and the intercept. Its mean is 0, and its covariance is the Hessian."""
        return self.rows.sum(_random_gradient, layout, self.rows.streams(rng))

    def uneven_noise(self, layout: Layout) -> Array:
        """At each node, how far the squared gradients exceed their usual multiple of the curvature.

        They are counted in units of that multiple.
        """
        usual = max(self.squares.weighted, 1e-100) / max(self.intercept_curvature.sum(), 1e-100)
        return self.rows.sum(_uneven_noise, layout, usual)


def _opened(block: Block) -> _Placed:
    return _Placed.of(block, clusters=None if block.groups is None else cluster_numbers(block))


def _place(block: _Placed, wanted: list[int | Axis]) -> _Placed:
    known = block.positions
    positions = tuple(
        known[each] if isinstance(each, int) else each.locate(block.X).astype(np.float32)
        for each in wanted
    )
    return block.having(positions=positions)


def _masses(block: _Placed, layout: Layout) -> tuple[Array, float]:
    weights = loss_weights(block)
    return layout.spread(weights[None], block.positions, block.n_threads), weights.sum()


def _outputs(block: _Placed, layout: Layout, tables: Array, intercept: Array) -> Array:
    outputs = layout.evaluate(tables, block.positions, len(block), block.n_threads)
    outputs += intercept[:, None]
    return outputs


def _differentiate(
    block: _Placed, loss: Loss, layout: Layout, tables: Array, intercept: Array
) -> _Differentiated:
    outputs = _outputs(block, layout, tables, intercept)
    if block.offset is not None:
        outputs += block.offset.T  # It is a vector, or has a column for each output.
    weights, clusters = loss_weights(block), block.clusters
    gradient, curvature = np.empty_like(outputs), np.empty_like(outputs)
    value = 0.0
    with np.errstate(over="ignore", invalid="ignore"):  # A step that overflows is shortened.
        for part in row_slices(len(block), 8 * len(outputs)):
            losses, slopes, bends = _derivatives(loss, block.y[part], outputs[:, part].T)
            value += float(weights[part] @ losses.sum(axis=1))
            gradient[:, part], curvature[:, part] = (
                slopes.T * weights[part],
                bends.T * weights[part],
            )
        by_row = np.einsum("kr,kr->r", gradient, gradient)
        weighted = float(by_row.sum())
        of_clusters = (
            weighted if clusters is None else (cluster_sums(gradient, clusters) ** 2).sum()
        )
        squares = Squares(weighted, weighted, float(of_clusters))
        if block.weights is not None:
            plain = by_row / np.maximum(block.weights, 1e-300)
            by_weight = squares_by_weight(block.weights, plain / np.maximum(block.weights, 1e-300))
            squares = squares._replace(plain=float(plain.sum()), by_weight=by_weight)
        probabilities = softmax(outputs, axis=0) if len(outputs) > 1 else None
    return _Differentiated.of(
        block,
        clusters=clusters,
        positions=block.positions,
        gradient=gradient,
        curvature=curvature,
        probabilities=probabilities,
        value=value,
        squares=squares,
    )


def _derivatives(loss: Loss, targets: Array, outputs: Array) -> tuple[Array, Array, Array]:
    if loss.link is Link.SOFTMAX and outputs.shape[1] == 1:
        chances = expit(outputs)
        losses = row_losses(loss, targets, outputs)[:, None]
        return losses, chances - targets[:, None], chances * (1 - chances)
    return (
        loss.value(targets, outputs),
        loss.gradient(targets, outputs),
        loss.curvature(targets, outputs),
    )


def _totals(block: _Differentiated) -> tuple[float, Squares, Array, Array]:
    return block.value, block.squares, block.gradient.sum(axis=1), block.curvature.sum(axis=1)


def _gradient(block: _Differentiated, layout: Layout) -> Array:
    return layout.spread(block.gradient, block.positions, block.n_threads)


def _grams(block: _Differentiated, layout: Layout) -> Array:
    return layout.gram(block.curvature, block.positions, block.n_threads)


def _hessian_product(
    block: _Differentiated, layout: Layout, tables: Array, intercept: Array
) -> tuple[Array, Array]:
    changes = _times_curvature(block, _outputs(block, layout, tables, intercept))
    return layout.spread(changes, block.positions, block.n_threads), changes.sum(axis=1)


def _times_curvature(block: _Differentiated, changes: Array) -> Array:
    """Replaces changes of the outputs by those of the loss's gradient."""
    if block.probabilities is None:
        changes *= block.curvature
    else:
        changes -= np.einsum("kr,kr->r", block.probabilities, changes)
        changes *= block.probabilities
        changes *= block.counts
    return changes


def _along_each(
    block: _Differentiated, layout: Layout, tables: list[Array]
) -> tuple[Array, Array, Array]:
    slopes, curvatures = np.empty((2, len(tables)))
    at_intercept = np.empty((len(tables), len(block.gradient)))
    for place, (own, positions) in enumerate(layout.one_by_one(block.positions)):
        values = own.evaluate(tables[place], positions, len(block), block.n_threads)
        changes = _times_curvature(block, values.copy())
        slopes[place], curvatures[place] = np.vdot(values, block.gradient), np.vdot(values, changes)
        at_intercept[place] = changes.sum(axis=1)
    return slopes, curvatures, at_intercept


def _random_gradient(
    block: _Differentiated, layout: Layout, streams: Streams
) -> tuple[Array, Array]:
    draws = streams(block).choice([-1.0, 1.0], block.curvature.shape)
    if block.probabilities is None:
        draws *= np.sqrt(block.curvature)
    else:
        draws *= np.sqrt(block.probabilities * block.counts)
        draws -= block.probabilities * draws.sum(axis=0)
    return layout.spread(draws, block.positions, block.n_threads), draws.sum(axis=1)


def _uneven_noise(block: _Differentiated, layout: Layout, usual: float) -> Array:
    excess = block.gradient**2 / usual - block.curvature
    return layout.spread(excess, block.positions, block.n_threads)
