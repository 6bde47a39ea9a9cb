"""Recognises the penalties that write one-hot groups and permutations into a plain QUBO."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from shoal._checks import Array
from shoal.annealing.constrained.model import ConstrainedModel, Expressions, Products
from shoal.annealing.quadratic import QuadraticModel

_LEAST_GAP, _MOST_GAPS = 1.2, 3  # the ratio between a penalty and the next smaller coupling
_LEAST_COVERED = 0.5  # the share of the units that the groups must hold


def unpicked(model: QuadraticModel) -> ConstrainedModel | None:
    """The same objective for units of 0 and 1, under the constraints that its penalties suggest.

    The penalties are the couplings above a wide gap in size, if they form cliques, or the rows and
    columns of a table. Whether they are strong enough to bind is left for a search to show.
    """
    weights, is_spin = sparse.csr_array(model.weights), model.coding == "spin"
    sizes = np.sort(np.append(0, -weights.data[weights.data < 0]))
    with np.errstate(divide="ignore"):
        ratios = sizes[1:] / sizes[:-1]
    gaps = np.flatnonzero(
        ratios[: max(len(sizes) - int(_LEAST_COVERED * model.n_units), 0)] > _LEAST_GAP
    )
    for gap in gaps[np.argsort(-ratios[gaps])[:_MOST_GAPS]]:
        if found := _cliques(weights <= -sizes[gap + 1]):
            pairs = sparse.triu(weights, 1, format="coo")
            products = Products(
                0 * pairs.row, pairs.row, pairs.col, (-4 if is_spin else -1) * pairs.data
            )
            linear = 2 * (weights.sum(axis=1) - model.biases) if is_spin else -model.biases
            return _model(
                Expressions(np.zeros(1), sparse.csr_array(linear[None]), products), *found
            )
    return None


def _cliques(is_penalty: sparse.csr_array) -> tuple[list[Array], list[Array]] | None:
    """Those with one unit on, and those with at most one. None unless they cover every penalty."""
    degrees = np.diff(is_penalty.indptr)
    is_even = np.array_equal(degrees[is_penalty.indices], degrees.repeat(degrees))
    if not is_even or np.mean(degrees > 0) < _LEAST_COVERED:  # Joined units have equal degrees.
        return None
    _, owners = connected_components(is_penalty, directed=False)
    ones: list[Array] = []
    at_most_ones: list[Array] = []
    for units in np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum()[:-1]):
        if (degrees[units] == len(units) - 1).all():
            ones += [units] if len(units) > 1 else []
        elif (table := _as_table(is_penalty[units][:, units])) is None:
            return None
        else:
            ones += list(units[table])
            (ones if len(table) == table.shape[1] else at_most_ones).extend(units[table.T])
    return (ones, at_most_ones) if len(ones) > 1 else None  # One clique is any dense model.


def _as_table(is_penalty: sparse.csr_array) -> Array | None:
    """The units in rows and columns, with no more rows, if just those that share one are joined."""
    near, next_near = (is_penalty[[unit]].indices for unit in (0, is_penalty.indices[0]))
    row = np.union1d([0, is_penalty.indices[0]], np.intersect1d(near, next_near))
    column = np.append(0, np.setdiff1d(near, row))
    if len(row) * len(column) != is_penalty.shape[0]:
        return None
    places = []
    for line in (column, row):
        own = (is_penalty[:, line] @ np.arange(len(line))).astype(int)
        own[line] = np.arange(len(line))
        places.append(own)
    entries, keys = sparse.coo_array(is_penalty), places[0] * len(row) + places[1]
    is_in_line = [own[entries.row] == own[entries.col] for own in places]
    if not (np.sort(keys) == np.arange(len(keys))).all() or not np.any(is_in_line, axis=0).all():
        return None
    table = keys.argsort().reshape(len(column), len(row))
    return table if len(column) <= len(row) else table.T


def _model(
    objective: Expressions, ones: list[Array], at_most_ones: list[Array]
) -> ConstrainedModel:
    cliques, n = ones + at_most_ones, objective.linear.shape[1]
    starts, count = np.append(0, np.cumsum([*map(len, cliques)])), len(cliques)
    linear = sparse.csr_array((np.ones(starts[-1]), np.concatenate(cliques), starts), (count, n))
    no_products = objective.products.where(np.zeros(0, int))
    return ConstrainedModel(
        lower=np.zeros(n),
        upper=np.ones(n),
        steps=np.ones(n),
        objective=objective,
        constraints=Expressions(np.zeros(count), linear, no_products),
        lows=np.where(np.arange(count) < len(ones), 1, -np.inf),
        highs=np.ones(count),
        costs=np.full(count, np.inf),
        powers=np.ones(count),
    )
