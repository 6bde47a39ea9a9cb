"""Rows unlike those of training: a new level, a new gap, or a value beyond a column's range.

A model's residuals say nothing of its error there. What does is how much the column's effect
differs from one training value to another.
"""

from collections.abc import Sequence

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn
from shoal.tables.axes import CategoryAxis, NumberAxis, Term
from shoal.tables.schema import Schema

_N_LAGS = 64
# The residuals of held-out stretches of time already hold the change over this share of the range.
# Of five fifths, the outer two lie a mean of 0.1 away, and a bridge over the others costs 0.2 / 6.
_HELD_OUT_HORIZON = 0.06


class ExtrapolationWarning(UserWarning):
    """Some rows lie far outside the range of the training rows.

    An additive model or a blend stays flat there, and a Fourier network goes on oscillating, so the
    predictions for those rows mean little.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ExtrapolationWarning)  # refuse such rows here
    """


def warn_of_far_values(
    schema: Schema, columns: Array, ends: Array, trained: Array, limits: Array
) -> None:
    """The last three have a row of lower and a row of upper values, for these columns.

    `ends` are those of the new rows, and `trained` those of training.
    """
    is_low, is_high = ends[0] < limits[0], ends[1] > limits[1]
    far = [
        k
        for k in np.flatnonzero(is_low | is_high)
        if schema.labels[columns[k]] != schema.roles.groups
    ]
    if not far:
        return
    first, column = far[0], int(columns[far[0]])
    value, low, high = (
        schema.spell(column, each)
        for each in (ends[int(is_high[first]), first], *trained[:, first])
    )
    message = (
        "Some rows lie far outside the training range, where predictions cannot be trusted: "
        f"{schema.describe([column])} reaches {value}, and was trained from {low} to {high}."
    )
    if len(far) > 1:
        message += f" {len(far) - 1} more columns are outside too."
    warn(message, ExtrapolationWarning)


def novelty_variances(
    coded: Array,
    schema: Schema,
    terms: Sequence[Term],
    masses: Sequence[Term],
    errors: Sequence[Term],
) -> Array:
    """For each row, the variance that its novel values add to the link of a regression.

    `terms` have a mean of 0, `masses` hold each node's share of the training rows, and `errors`
    its standard error. New groups add nothing, since the residuals are those of new groups.
    """
    added = np.zeros(len(coded))
    for term, mass, error in zip(terms, masses, errors, strict=True):
        for place, axis in enumerate(term.axes):
            if axis.column == schema.group_column or axis.column in schema.origins:
                continue
            table, shares = (np.moveaxis(each.table[0], place, 0) for each in (term, mass))
            table, shares = (each.reshape(axis.n_nodes, -1) for each in (table, shares))
            values, is_seen = coded[:, axis.column], shares.sum(axis=1) > 0
            squares = table**2 @ shares.sum(axis=0)
            if not is_seen[axis.n_values]:
                added += np.isnan(values) * (squares @ shares.sum(axis=1))
            if isinstance(axis, CategoryAxis):
                if len(term.axes) == 1:  # A rare level's effect has been shrunk, by its error.
                    squares += error.table[0] ** 2
                # The spread of a few levels is itself uncertain, and is round their own mean.
                n_levels = is_seen.sum()
                added += (
                    (values < 0) * squares[is_seen].mean() * (n_levels + 1) / max(n_levels - 1, 1)
                )
            elif not axis.cycle:
                roles = schema.roles
                is_time = roles.groups is None and schema.labels[axis.column] == roles.times
                horizon = _HELD_OUT_HORIZON * is_time
                added += _beyond_range(values, axis, table, shares.sum(axis=0), horizon)
    return added


def _beyond_range(
    values: Array, axis: NumberAxis, table: Array, shares: Array, horizon: float
) -> Array:
    """The mean squared change of the term over each value's distance from the range.

    That is the term's variogram. Past the width of the range, the change grows in proportion. The
    change over the `horizon`, a share of the range, is taken off.
    """
    low, high = axis.knots[[0, -1]] / 2  # Differences of halves cannot overflow.
    distances = np.nan_to_num(np.maximum(low - values / 2, values / 2 - high)).clip(0)
    if high == low or not distances.any():
        return np.zeros(len(values))
    grid = np.linspace(low, high, _N_LAGS + 1)
    curves = np.array([np.interp(grid, axis.knots / 2, own[: axis.n_values]) for own in table.T])
    changes = [0.0] + [
        shares @ ((curves[:, lag:] - curves[:, :-lag]) ** 2).mean(axis=1)
        for lag in range(1, _N_LAGS + 1)
    ]
    with np.errstate(over="ignore"):
        widths = np.minimum(distances / (high - low), 1e100)
    variogram = np.linspace(0, 1, _N_LAGS + 1), np.maximum.accumulate(changes)
    within = np.interp(widths, *variogram) * np.maximum(widths, 1) ** 2
    return np.maximum(within - np.interp(horizon, *variogram), 0)
