"""Takes Dask arrays and frames apart into blocks of rows, and puts answers together again."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import dask
import dask.array
import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.rows.base import Block
from shoal.tables.frames import TableLike, as_container, is_lazy, take_rows

# Dask reads several small Parquet files as one block, and more of them the fewer columns it needs.
_WITHOUT_JOINING_FILES = {"optimization.tune.active": False}


def matching_blocks(X: TableLike, others: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """For each block of rows, the delayed part of X and then that of each of the named `others`.

    Those may be local, or Dask collections with the same rows. None gives None for each block.
    """
    for config in ({}, _WITHOUT_JOINING_FILES):
        with dask.config.set(config):
            tables = _row_blocks(X)
            parts = {name: _cut_like(X, len(tables), name, each) for name, each in others.items()}
        unmatched = [name for name, blocks in parts.items() if len(blocks) != len(tables)]
        if not unmatched:
            return list(zip(tables, *parts.values(), strict=True))
    raise ValueError(f"{unmatched[0]} must be local, or have the same blocks of rows as X")


def answer_lazily(
    function: Callable[[Block], Array], X: TableLike, parts: Mapping[str, Any], empty: Array
) -> Any:
    """A Dask array of the function's answers, with X's blocks. `empty` is its answer to no rows."""
    with dask.config.set(_WITHOUT_JOINING_FILES):
        blocks = matching_blocks(X, parts)
    sizes = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(blocks)
    shared = dask.delayed(_Shared(function), traverse=False)  # It is sent once to each worker.
    answers = []
    for (table, *others), size in zip(blocks, sizes, strict=True):
        task = dask.delayed(_answer)(shared, table, dict(zip(parts, others, strict=True)), empty)
        answers.append(dask.array.from_delayed(task, (size, *empty.shape[1:]), empty.dtype))
    return dask.array.concatenate(answers)


def _row_blocks(values: TableLike) -> list[Any]:
    """One delayed table for each block of rows."""
    if not isinstance(values, dask.array.Array):
        return list(values.to_delayed())
    whole_rows = values.rechunk({1: -1}) if values.ndim == 2 else values
    return list(whole_rows.to_delayed().ravel())


def _cut_like(X: TableLike, n_blocks: int, name: str, values: TableLike) -> list[Any]:
    """`values` in X's blocks, or in their own if both are Dask's and X's sizes are unknown."""
    if values is None or np.isscalar(values):
        return [values] * n_blocks
    if not is_lazy(values):
        values = as_container(values)
        if isinstance(X, dask.array.Array):
            sizes = _block_sizes(X)
        else:
            indexes = dask.compute(*(block.index for block in _row_blocks(X)))
            sizes = tuple(map(len, indexes))
        _check_length(name, values.shape[0] if values.ndim else 0, sum(sizes))
        if not isinstance(X, dask.array.Array):
            values = _in_order_of(indexes[0].append(list(indexes[1:])), name, values)
        slices = (slice(*ends) for ends in pairwise(np.cumsum([0, *sizes])))
        return [dask.delayed(take_rows(values, rows), traverse=False) for rows in slices]
    if _has_known_sizes(X) and _block_sizes(values) != X.chunks[0]:
        if not isinstance(values, dask.array.Array):
            values = values.to_dask_array(lengths=True)
        elif not _has_known_sizes(values):
            values = values.copy().compute_chunk_sizes()
        _check_length(name, values.shape[0], X.shape[0])
        values = values.rechunk({0: X.chunks[0]})
    return _row_blocks(values)


def _in_order_of(index: pd.Index, name: str, values: TableLike) -> TableLike:
    """Dask sorts a frame by its index, so local values may be in another order than X's rows."""
    own, counted = getattr(values, "index", None), pd.RangeIndex(len(index))
    if own is not None and own.equals(index):
        return values
    is_permutation = own is not None and index.is_unique and own.is_unique and own.isin(index).all()
    if own is not None and not own.equals(counted):
        if is_permutation and not isinstance(index, pd.RangeIndex):  # That one may have been reset.
            return values.loc[index]
        is_unclear = is_permutation or not _is_counted(index)
    else:
        # The gaps in a sorted index are the trace of a split, which usually shuffles the rows.
        is_sorted = index.dtype.kind in "iu" and index.is_unique and index.is_monotonic_increasing
        is_unclear = is_permutation or (is_sorted and index[-1] - index[0] >= len(index))
    if is_unclear:
        raise ValueError(
            f"{name} lacks X's index, and Dask may have sorted X by that. Give {name} as a Series "
            "with the same index, or if the rows are in the same order, reset both indexes."
        )
    return values if own is None else values.set_axis(index)


def _is_counted(index: pd.Index) -> bool:
    """Whether it only counts the rows, from 0 in each block or in the whole."""
    return index.dtype.kind in "iu" and bool(
        ((index == 0) | (np.diff(index, prepend=-1) == 1)).all()
    )


def check_same_rows(X: TableLike, name: str, values: TableLike) -> None:
    """For the blocks of two Dask collections, which are paired by position."""
    if all(isinstance(each, pd.DataFrame | pd.Series) for each in (X, values)):
        differ = not X.index.equals(values.index)
        if differ and not (_is_run(X.index) or _is_run(values.index)):
            raise ValueError(f"X and {name} have different indexes, so their rows may not match")


def _is_run(index: pd.Index) -> bool:
    return index.dtype.kind in "iu" and bool((np.diff(index) == 1).all())


class _Shared:
    """Keeps Dask from taking the function for a task."""

    def __init__(self, function: Callable[[Block], Array]) -> None:
        self.function = function


def _answer(shared: _Shared, table: TableLike, parts: dict[str, Any], empty: Array) -> Array:
    for name, part in parts.items():
        check_same_rows(table, name, part)
    return shared.function(Block(table, **parts)) if table.shape[0] else empty


def _has_known_sizes(values: TableLike) -> bool:
    return isinstance(values, dask.array.Array) and not np.isnan(values.shape[0])


def _block_sizes(values: TableLike) -> tuple[int, ...]:
    """Sizes that Dask does not know take a pass over the rows."""
    if _has_known_sizes(values):
        return values.chunks[0]
    return tuple(dask.compute(*(block.shape[0] for block in _row_blocks(values))))


def _check_length(name: str, n_given: int, n_rows: int) -> None:
    if n_given != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but {name} has {n_given:,}")
