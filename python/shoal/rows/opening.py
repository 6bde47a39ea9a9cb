"""From the arguments of an estimator's method to `Rows`. Only here is Dask told from the rest."""

from collections.abc import Callable

from shoal._checks import Array, check_sample_weight
from shoal._threads import resolve_threads
from shoal.rows.base import Block, RawBlock, Rows
from shoal.rows.memory import MemoryRows
from shoal.tables.frames import TableLike, as_container, is_lazy
from shoal.tables.targets import as_array


def open_rows(
    X: TableLike,
    y: TableLike = None,
    sample_weight: TableLike = None,
    *,
    n_threads: int | None = None,
    **parts: TableLike,
) -> Rows[RawBlock]:
    """The rows as they were given. `parts` are a `Block`'s others. Only the weights are checked.

    X may be `Rows` already, which then carry their own y and weights.
    """
    if isinstance(X, Rows):
        return X
    if is_lazy(X):
        from shoal.rows.cluster import DaskRows

        return DaskRows.of(X, y=y, weights=sample_weight, **parts)
    table = as_container(X)
    if sample_weight is not None and table.ndim:
        sample_weight = check_sample_weight(as_array(sample_weight), table.shape[0])
    given = {
        name: as_container(part) for name, part in (parts | {"y": y}).items() if part is not None
    }
    n_threads = resolve_threads(n_threads)
    return MemoryRows(RawBlock(table, weights=sample_weight, n_threads=n_threads, **given))


def answer(
    function: Callable[[Block], Array],
    X: TableLike,
    y: TableLike = None,
    *,
    empty: Array,
    n_threads: int | None,
    **parts: TableLike,
) -> Array:
    """Applies a function that gives one row for each row. For a Dask collection, it does so lazily.

    `empty` is the function's answer to no rows, which tells Dask its shape and its type.
    `parts` are a `Block`'s others.
    """
    if is_lazy(X):
        from shoal.rows.collections import answer_lazily

        return answer_lazily(function, X, {"y": y, **parts}, empty)
    return function(Block(X, y, n_threads=resolve_threads(n_threads), **parts))
