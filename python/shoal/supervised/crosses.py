"""Finds the combinations of large categories that explain what their own effects leave.

A pair's table has room for a dozen levels of each column. A cross keeps every combination,
as the shrunken mean of its rows' residuals. Crosses are chosen greedily, and each may grow by one
more column.
"""

from dataclasses import replace
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.supervised.ridge import FoldedTargets
from shoal.tables.derived import Cross
from shoal.tables.schema import Schema

_LARGE = 32  # A cross needs a category with more levels than this.
_MOST_CATEGORIES, _MOST_COLUMNS, _MOST_SOURCES = 10, 8, 3
_PRIOR_ROWS = 4  # A mean is shrunk as if by so many more rows with no residual.
# Of the gain on rows that were left out, in standard errors. Most tables should get no cross.
_FIRST_SIGNIFICANCE, _LATER_SIGNIFICANCE = 5, 1


class _Candidate(NamedTuple):
    cross: Cross  # without its weights
    places: Array  # of the rows among its keys


def crossable(schema: Schema) -> list[int]:
    """The largest categories, if they are worth crossing."""
    sizes = {
        column: len(levels)
        for column, levels in schema.categories.items()
        if len(levels) > 1
        and column != schema.group_column
        and not schema.meaning(column).is_ordered
    }
    largest = sorted(sizes, key=lambda column: -sizes[column])[:_MOST_CATEGORIES]
    return largest if len(largest) > 1 and sizes[largest[0]] > _LARGE else []


def find_crosses(
    coded: Array, schema: Schema, folded: FoldedTargets, residuals: Array
) -> list[tuple[Cross, Array]]:
    """Each comes with its weights without each fold, as keys by folds by outputs.

    `residuals` are rows by folds by outputs: those of each fit, on its own rows and on the others.
    """
    columns, found = crossable(schema), list[tuple[Cross, Array]]()
    candidates: dict[frozenset[int], _Candidate | None] = {}

    def offer(sources: tuple[int, ...]) -> None:
        radices = tuple(len(schema.categories[column]) + 2 for column in sources)
        if (
            frozenset(sources) not in candidates
            and max(radices) > _LARGE + 2
            and prod(radices) < 2**53
        ):
            candidates[frozenset(sources)] = _candidate(coded, sources, radices)

    for pair in combinations(columns, 2):
        offer(pair)
    while len(found) < max(_MOST_COLUMNS // residuals.shape[2], 1):
        gains = {}
        for key, own in candidates.items():
            if own:
                means = _means(own, folded, residuals)[own.places, folded.folds]
                gains[key] = _significance(means, folded.own(residuals), folded)
        best = max(gains, key=gains.__getitem__, default=None)
        if best is None or gains[best] < (_LATER_SIGNIFICANCE if found else _FIRST_SIGNIFICANCE):
            break
        chosen, candidates[best] = candidates[best], None
        assert chosen
        by_fold = _means(chosen, folded, residuals)
        found.append((_completed(chosen, by_fold, folded, residuals), by_fold))
        residuals = residuals - by_fold[chosen.places]
        for column in columns if len(best) < _MOST_SOURCES else ():
            if column not in best:
                offer((*chosen.cross.sources, column))
    return found


def _candidate(
    coded: Array, sources: tuple[int, ...], radices: tuple[int, ...]
) -> _Candidate | None:
    """None if one column fixes the others, so that its own effects say it all."""
    empty = np.zeros(0)
    keys = Cross(sources, radices, empty, empty, empty, empty).keys_of(coded)
    distinct, places, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    if len(distinct) == max(len(np.unique(coded[:, column])) for column in sources):
        return None
    return _Candidate(Cross(sources, radices, distinct, empty, sizes / len(coded), empty), places)


def _means(own: _Candidate, folded: FoldedTargets, residuals: Array) -> Array:
    """Keys by folds by outputs. The total less a fold's own sum would leak its rounding error."""
    n_rows, kept = len(residuals), folded.kept_weights
    members = sparse.csc_array((np.ones(n_rows), own.places, np.arange(n_rows + 1)))
    sums = members @ (kept[..., None] * residuals).reshape(n_rows, -1)
    return sums.reshape(-1, *residuals.shape[1:]) / ((members @ kept)[..., None] + _PRIOR_ROWS)


def _significance(means: Array, residuals: Array, folded: FoldedTargets) -> float:
    """Each pair of rows is counted from both sides, which doubles the variance."""
    products = folded.weights * (means * residuals).sum(axis=1)
    return float(products.sum() / np.sqrt(2 * products @ products + 1e-300))


def _completed(own: _Candidate, by_fold: Array, folded: FoldedTargets, residuals: Array) -> Cross:
    sizes = np.bincount(own.places, folded.weights) + _PRIOR_ROWS
    errors = np.sqrt(folded.squares(folded.own(residuals)).mean() / residuals.shape[2] / sizes)
    return replace(own.cross, weights=by_fold.mean(axis=1), errors=errors)
