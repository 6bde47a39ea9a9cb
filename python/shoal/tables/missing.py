"""Finds the missing values of a coded table, and the means that stand in for them."""

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.tables.frames import Matrix


def columns_with_missing(coded: Matrix) -> Array:
    """The positions of the columns that hold a NaN. An infinity is refused."""
    entries = coded.data if sparse.issparse(coded) else coded
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(entries.sum()):
            return np.zeros(0, int)
    if np.isinf(entries).any():
        raise ValueError("X contains infinity. Use NaN for a missing value.")
    if not sparse.issparse(coded):
        return np.flatnonzero(np.isnan(coded).any(axis=0))
    if np.isnan(entries).any():
        raise ValueError(
            "X contains NaN, which a sparse matrix may not. Fill it, or pass an array."
        )
    return np.zeros(0, int)


def known_sums(coded: Matrix, weights: Array | None, columns: Array) -> tuple[Array, Array]:
    """For each of these columns, the sum and the count of its values in the rows with weight."""
    rows = coded if weights is None else coded[weights > 0]
    values = rows[:, columns]
    if sparse.issparse(values):
        values = values.toarray()
    is_known = ~np.isnan(values)
    return np.where(is_known, values, 0).sum(axis=0), is_known.sum(axis=0)
