"""Narrows the variables' bounds by the constraints, and takes out those that are then fixed."""

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.annealing.constrained.model import ConstrainedModel, Substitution

_MOST_ROUNDS = 10
_SLACK = 1e-6  # in steps, so that rounding never cuts off a value


def presolved(model: ConstrainedModel) -> tuple[ConstrainedModel, Substitution]:
    """Its variables have steps of 1, and one with two values is 0 or 1."""
    lower, upper = _narrowed(model)
    is_free, is_binary = upper > lower, upper - lower == model.steps
    shifts = np.where(is_binary | ~is_free, lower, 0)
    places = np.where(is_free, is_free.cumsum() - 1, -1)
    change = Substitution(places, model.steps * is_free, shifts, is_binary, int(is_free.sum()))
    return model.substituted(change, change.new(lower), change.new(upper)), change


def _narrowed(model: ConstrainedModel) -> tuple[Array, Array]:
    """If the bounds would cross, nothing is feasible. They then stay as they were."""
    is_used = model.is_hard.copy()
    is_used[model.constraints.products.rows] = False
    linear, constants = model.constraints.linear, model.constraints.constants
    above, below = (np.flatnonzero(is_used & np.isfinite(own)) for own in (model.highs, model.lows))
    entries = sparse.coo_array(sparse.vstack([linear[above], -linear[below]]))
    limits = np.r_[(model.highs - constants)[above], (constants - model.lows)[below]]
    rows, columns, values = entries.row, entries.col, entries.data
    lower, upper, steps = model.lower, model.upper, model.steps[columns]
    for _ in range(_MOST_ROUNDS):
        ends = np.where(values > 0, lower[columns], upper[columns])
        room = limits - np.bincount(rows, values * ends, len(limits))
        room += 1e-12 * np.bincount(rows, abs(values * ends), len(limits))
        reach = ends + np.sign(values) * steps * np.floor(room[rows] / abs(values) / steps + _SLACK)
        new_lower, new_upper = lower.copy(), upper.copy()
        np.minimum.at(new_upper, columns[values > 0], reach[values > 0])
        np.maximum.at(new_lower, columns[values < 0], reach[values < 0])
        if (new_lower > new_upper).any():
            return model.lower, model.upper
        if (new_lower == lower).all() and (new_upper == upper).all():
            break
        lower, upper = new_lower, new_upper
    return lower, upper
