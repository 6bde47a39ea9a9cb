"""What is expected of each kind of term, before the data is seen.

A prior is a list of contrasts, as many as the term has variables. They are independent and normal,
with a mean of 0. A contrast's variance is its `span`, times a size that the data chooses for each
`Role` within the term.

A curve is the sum of three parts. The smooth one has small changes of slope, so that its k-th
cosine has an amplitude of about 1 / k^2. The rough one has small steps, which makes that 1 / k. The
third gives each knot a small effect of its own.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np

from shoal._checks import Array
from shoal.supervised.knots import Scale
from shoal.tables.axes import Axis, NumberAxis


class Role(IntEnum):
    PINNED = 0  # held at 0
    SLOPE = 1  # of the smooth part, at the median
    BEND = 2  # a change of that slope
    STEP = 3  # of the rough part, from one knot to the next
    SPIKE = 4  # a knot's own effect
    MISSING = 5
    LEVEL = 6  # of a category
    PAIR = 7  # what is new in a pair's cell, given the cells before it
    ORDER = 8  # a rise that must not be negative; `monotone.py` adds these


@dataclass(frozen=True, eq=False)
class Prior:
    """Contrast i is the sum of `coefficients[i]` times the variables at the ascending `columns[i]`.

    A node's `n_parts` variables are consecutive. A coefficient of 0 is padding.
    """

    n_parts: int
    columns: Array
    coefficients: Array
    roles: Array
    spans: Array


def curve_prior(scale: Scale) -> Prior:
    """For a term of one column."""
    if scale.is_score and scale.places is not None:
        return _line_prior(scale.places)
    if scale.places is None or len(scale.places) <= 2:
        return _levels_prior(scale.axis.n_nodes)
    n_knots = len(scale.places)
    # Knots that nearly coincide would make the Hessian too stiff for float64.
    gaps = np.maximum(np.diff(scale.places), 0.05 / n_knots)
    middle = min(int(np.searchsorted(scale.masses.cumsum(), 0.5 + 1e-9)), n_knots - 2)
    variables = np.arange(3 * (n_knots + 1)).reshape(-1, 3)
    columns = variables[..., None] + np.array([-3, 0, 3])  # the same part of three adjacent nodes
    coefficients = np.tile([0.0, 1, 0], (n_knots + 1, 3, 1))
    roles, spans = np.full(variables.shape, Role.PINNED), np.ones(variables.shape)
    smooth, rough, own = range(3)

    inner = slice(1, n_knots - 1)
    before, after = 1 / gaps[:-1], 1 / gaps[1:]
    coefficients[inner, smooth] = np.column_stack([before, -before - after, after])
    roles[inner, smooth], spans[inner, smooth] = Role.BEND, (gaps[:-1] + gaps[1:]) / 2
    # The two ends have no bend. Their contrasts pin the middle knot, and give its slope.
    columns[[0, n_knots - 1], smooth] = columns[middle, smooth]
    coefficients[0, smooth] = 0, -1 / gaps[middle], 1 / gaps[middle]
    roles[0, smooth], roles[n_knots, smooth] = Role.SLOPE, Role.MISSING

    coefficients[1:n_knots, rough] = -1, 1, 0
    roles[1:n_knots, rough], spans[1:n_knots, rough] = Role.STEP, (gaps + 1 / (n_knots - 1)) / 2
    columns[0, rough] = columns[middle, rough]
    roles[:n_knots, own] = Role.SPIKE
    return Prior(
        3, columns.reshape(-1, 3), coefficients.reshape(-1, 3), roles.ravel(), spans.ravel()
    )


def _line_prior(places: Array) -> Prior:
    """Each inner knot is pinned to the line through its neighbours, which leaves one slope."""
    n_knots, gaps = len(places), np.diff(places)
    columns = np.arange(n_knots + 1)[:, None] + np.array([-1, 0, 1])
    coefficients, roles = np.tile([0.0, 1, 0], (n_knots + 1, 1)), np.full(n_knots + 1, Role.PINNED)
    coefficients[1:-2, ::2] = (
        -np.column_stack([gaps[1:], gaps[:-1]]) / (gaps[1:] + gaps[:-1])[:, None]
    )
    # The two ends' contrasts give the slope, and pin the middle knot.
    coefficients[0], roles[0] = (0, -0.1 / gaps[0], 0.1 / gaps[0]), Role.SLOPE
    columns[n_knots - 1] = columns[n_knots // 2]
    return Prior(1, columns, coefficients, roles, np.ones(n_knots + 1))


@lru_cache(maxsize=64)
def _levels_prior(n_nodes: int) -> Prior:
    ones = np.ones(n_nodes)
    return Prior(1, np.arange(n_nodes)[:, None], ones[:, None], np.full(n_nodes, Role.LEVEL), ones)


def pair_prior(first: Axis, second: Axis, reach: float) -> Prior:
    """Two cells' covariance is the product of their nodes' correlations along the two axes.

    Along a number's axis, the correlation falls by a factor of e in this share of its length.
    """
    shapes = [
        (axis.n_nodes, axis.n_values if isinstance(axis, NumberAxis) else 0)
        for axis in (first, second)
    ]
    return _pair_prior(shapes[0], shapes[1], reach)


@lru_cache(maxsize=256)
def _pair_prior(first: tuple[int, int], second: tuple[int, int], reach: float) -> Prior:
    down, across = _innovations(*first, reach), _innovations(*second, reach)
    width, size = len(across), len(down) * len(across)
    columns = np.arange(size)[:, None] + np.array([-width - 1, -width, -1, 0])
    coefficients = np.einsum("ia,jb->ijab", down, across).reshape(size, -1)
    return Prior(1, columns, coefficients, np.full(size, Role.PAIR), np.ones(size))


def _innovations(n_nodes: int, n_ordered: int, reach: float) -> Array:
    """For each node, the weights on its predecessor and itself that leave what is new in it."""
    weights = np.tile([0.0, 1.0], (n_nodes, 1))
    if n_ordered > 2:
        correlation = np.exp(-1 / (reach * (n_ordered - 1)))
        weights[1:n_ordered] = np.array([-correlation, 1]) / np.sqrt(1 - correlation**2)
    return weights
