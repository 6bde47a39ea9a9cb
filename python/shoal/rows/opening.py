"""From the arguments of an estimator's method to `Rows`. Only here is Dask told from the rest."""

from collections.abc import Callable

import numpy as np

from shoal._checks import Array, check_sample_weight
from shoal._threads import resolve_threads
from shoal.rows.base import Block, Rows
from shoal.rows.memory import MemoryRows
from shoal.tables.frames import TableLike, as_container, is_lazy
from shoal.tables.targets import as_array


def open_rows(
    X: TableLike,
    y: TableLike = None,
    sample_weight: TableLike = None,
    *,
    extra: TableLike = None,
    n_threads: int | None = None,
) -> Rows:
    """The rows as they were given. Only the weights have been checked.

    X may be `Rows` already, which then carry their own y and weights.
    """
    if isinstance(X, Rows):
        return X
    if is_lazy(X):
        from shoal.rows.cluster import DaskRows

        return DaskRows.of(X, y, sample_weight, extra)
    table = as_container(X)
    if sample_weight is not None and table.ndim:
        sample_weight = check_sample_weight(as_array(sample_weight), table.shape[0])
    y, extra = (None if part is None else as_container(part) for part in (y, extra))
    return MemoryRows(Block(table, y, sample_weight, extra, n_threads=resolve_threads(n_threads)))


def answer(
    function: Callable[[Block], Array],
    X: TableLike,
    y: TableLike = None,
    *,
    empty: Array,
    n_threads: int | None,
) -> Array:
    """Applies a function that gives one row for each row. For a Dask collection, it does so lazily.

    `empty` is the function's answer to no rows, which tells Dask its shape and its type.
    """
    if is_lazy(X):
        from shoal.rows.collections import answer_lazily

        return answer_lazily(function, X, y, empty)
    return function(Block(X, y, n_threads=resolve_threads(n_threads)))


def scored_rows(
    function: Callable[[Block], tuple[Array, Array]],
    X: TableLike,
    y: TableLike,
    sample_weight: TableLike,
    n_threads: int | None,
) -> tuple[Array, Array, Array | None]:
    """The targets and the predictions that the function gives, and the weights, for a metric."""
    if y is None and not isinstance(X, Rows):
        raise ValueError("a score needs y")
    rows = open_rows(X, y, sample_weight, n_threads=n_threads)
    parts = rows.sum(lambda block: [(*function(block), block.counts)])
    targets, predictions, weights = (np.concatenate(each) for each in zip(*parts, strict=True))
    return targets, predictions, None if (weights == 1).all() else weights
