"""What a table cannot tell: pairs that never vary together, and columns that are sums of others."""

from collections.abc import Callable, Iterable

import numpy as np

from shoal._checks import Array
from shoal._slices import row_slices
from shoal.mrf.data.dataset import Dataset
from shoal.rows.base import Block, Rows

# The least share of a column's variance that the others must leave. A mean of items that has been
# rounded leaves less than the first. Two columns may be far closer than that, and still differ.
_LEAST_OF_SUM, _LEAST_OF_COPY = 1e-4, 1e-12
_USUAL_SHARE = 0.9
_ROWS_FOR_EACH_COLUMN = 5  # With fewer, a column may be a sum of others by chance.


def known_pairs(data: Dataset) -> Array:
    """For each pair of columns, whether both vary in the rows that have both."""
    is_partial = data.rows.sum(lambda block: ~block.X.all(axis=0), join=np.logical_or)
    counts, sums, squares = data.rows.sum(_sums_beside, is_partial)
    varies = counts * squares - sums**2 > 1e-12 * counts * squares
    beside = np.repeat(varies[:, -1:], len(varies), axis=1)
    beside[:, is_partial] = varies[:, :-1]
    return beside & beside.T


def _sums_beside(block: Block, is_partial: Array) -> Array:
    """Each column's count, sum and squares, where each partial one is known, and then anywhere."""
    sums = np.zeros((3, len(is_partial), is_partial.sum() + 1))
    for rows in row_slices(*block.X.shape):
        part = block.X[rows].astype(float)
        is_known = (part != 0).astype(float)
        beside = np.column_stack([is_known[:, is_partial], np.ones(len(part))])
        sums += [is_known.T @ beside, part.T @ beside, (part * part).T @ beside]
    return sums


def refuse_sums(rows: Rows, describe: Callable[[Iterable[int]], str], fewest: int) -> None:
    """Raises if at least so many columns are linearly dependent, in the rows that have no 0."""
    n_known = rows.sum(lambda block: np.count_nonzero(block.X, axis=0))
    _refuse_sums_among(np.arange(len(n_known)), rows, describe, fewest)
    # Columns that are often missing may leave too few rows to tell of the others.
    if not (is_usual := n_known >= _USUAL_SHARE * n_known.max()).all():
        _refuse_sums_among(np.flatnonzero(is_usual), rows, describe, fewest)


def _refuse_sums_among(
    columns: Array, rows: Rows, describe: Callable[[Iterable[int]], str], fewest: int
) -> None:
    n_rows, sums, products = rows.sum(_products_of_complete_rows, columns)
    if n_rows < _ROWS_FOR_EACH_COLUMN * len(sums):
        return
    covariance = products / n_rows - np.outer(sums, sums) / n_rows**2
    kept = np.flatnonzero(covariance.diagonal() > 1e-12 * products.diagonal() / n_rows)
    spreads = np.sqrt(covariance.diagonal()[kept])
    correlations = covariance[np.ix_(kept, kept)] / np.outer(spreads, spreads)
    for value, vector in _determined(correlations):
        is_involved = abs(vector) > 0.02 * abs(vector).max()
        least = _LEAST_OF_SUM if is_involved.sum() > 2 else _LEAST_OF_COPY
        if value < least and is_involved.sum() >= fewest:
            total = kept[abs(vector).argmax()]
            raise ValueError(
                f"{describe([columns[total]])} follows from "
                f"{describe(columns[kept[is_involved & (kept != total)]])}, as a total or a "
                "copy does. Leave it out: beside it, the edges between those would mean nothing."
            )


def _determined(correlations: Array) -> Iterable[tuple[float, Array]]:
    """Each column that the ones before it all but determine: what they leave, and the weights."""
    size = len(correlations)
    rest, weights = correlations.copy(), np.eye(size)
    for place in range(size):
        if (left := rest[place, place]) < _LEAST_OF_SUM:
            yield left / (weights[place] ** 2).max(), weights[place]
            continue
        slopes = rest[place + 1 :, place, None] / left
        rest[place + 1 :] -= slopes * rest[place]
        weights[place + 1 :] -= slopes * weights[place]


def _products_of_complete_rows(block: Block, columns: Array) -> tuple[int, Array, Array]:
    n_columns = len(columns)
    n_rows, sums, products = 0, np.zeros(n_columns), np.zeros((n_columns, n_columns))
    for rows in row_slices(*block.X.shape):
        part = block.X[rows][:, columns]
        part = part[part.all(axis=1)].astype(float)
        n_rows, sums, products = (
            n_rows + len(part),
            sums + part.sum(axis=0),
            products + part.T @ part,
        )
    return n_rows, sums, products
