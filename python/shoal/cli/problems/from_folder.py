"""Reads the problem of `shoal fit` from Parquet files on a cluster. A column's type is its kind."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shoal._warnings import warn
from shoal.cli.problems.problem import Problem
from shoal.cli.problems.request import MOST_NUMBERED_CLASSES, Request
from shoal.rows.base import Block, all_parts
from shoal.rows.opening import open_rows
from shoal.tables.files.cells import Cells
from shoal.tables.files.sheet import Sheet
from shoal.tables.frames import plain_column
from shoal.tables.source import Source
from shoal.tables.targets import as_array
from shoal.tables.values import Kind, kind_of, read_days


def read_problem(frame: Any, sheet: Sheet, request: Request) -> Problem:
    """`frame` is a Dask DataFrame, and `sheet` has its columns' names."""
    inputs = [sheet.names[place] for place in request.inputs]
    targets = [sheet.names[place] for place in request.targets]
    as_text = [sheet.names[place] for place in request.inputs if place in request.as_text]
    exposure = None if request.exposure is None else sheet.names[request.exposure]
    frame = frame[inputs + targets + ([exposure] if exposure else [])]
    everything = open_rows(frame)
    complete = everything.map(lambda block: block.having(X=block.X.dropna(subset=targets)))
    n_rows, n_in_files = complete.count()[0], everything.count()[0]
    if not n_rows:
        raise ValueError("no row has a value for every target")
    if n_rows < n_in_files:
        warn(f"{n_in_files - n_rows:,} rows without a target are left out.", UserWarning)

    distinct = complete.sum(_distinct_targets, targets, join=_join_distinct)
    cells = [_as_cells(values) for values in distinct]
    task, family = request.settle(cells, n_rows)
    labels, bits = None, None
    if task == "labels" and not all(map(_holds_bits, distinct)):
        read = [each.bits() for each in cells]
        labels = [two_cells for _, two_cells in read]
        bits = [
            dict(zip(values, own, strict=True))
            for values, (own, _) in zip(distinct, read, strict=True)
        ]
    return Problem(
        task=task,
        family=family,
        request=request,
        rows=complete.map(_take_exposures, exposure).map(_separate, targets, as_text, bits),
        source=Source(targets, n_columns=len(sheet.names), labels=labels, exposure=exposure),
        data_forms=partial(_data_forms, frame, targets, as_text),
    )


def _distinct_targets(block: Block, targets: list[str]) -> list[pd.Series]:
    return [_first_distinct(plain_column(block.X[name])) for name in targets]


def _join_distinct(first: list[pd.Series], second: list[pd.Series]) -> list[pd.Series]:
    return [_first_distinct(pd.concat(pair)) for pair in zip(first, second, strict=True)]


def _first_distinct(column: pd.Series) -> pd.Series:
    """Enough values to tell that there are too many for numbered classes."""
    return column.drop_duplicates().iloc[: 5 * MOST_NUMBERED_CLASSES]


def _as_cells(values: pd.Series) -> Cells:
    is_text = kind_of(values) is Kind.CATEGORY
    return Source([], decimal=".").cells(values.astype("category") if is_text else values)


def _holds_bits(values: pd.Series) -> bool:
    """Whether the estimator can take the column as it is."""
    return kind_of(values) in (Kind.NUMBER, Kind.TRUTH) and set(values) <= {0, 1, -1}


def _take_exposures(block: Block, name: str | None) -> Block:
    if name is None:
        return block
    return block.having(X=block.X.drop(columns=name), extra=as_array(block.X[name]))


def _separate(
    block: Block, targets: list[str], as_text: list[str], bits: list[dict[object, float]] | None
) -> Block:
    """From the whole table to X and y. `bits` has the 0 or the 1 for each value of each target."""
    X, y = block.X.drop(columns=targets), block.X[targets]
    for name in as_text:
        X[name] = X[name].astype("string").astype("category")
    if bits:
        columns = [y[name].astype(object).map(own) for name, own in zip(targets, bits, strict=True)]
        return block.having(X=X, y=np.column_stack(columns).astype(int))
    return block.having(X=X, y=as_array(y if len(targets) > 1 else y[targets[0]]))


def _data_forms(frame: Any, targets: list[str], as_text: list[str]) -> Iterator[object]:
    """What tells these rows from others, for a checkpoint."""

    def in_plain_types(table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy(deep=False)
        for name, column in table.drop(columns=targets).items():
            if name in as_text or column.dtype.kind not in "biufM":
                table[name] = column.astype("string")
            elif column.dtype.kind == "M":
                table[name] = read_days(plain_column(column))
        return table

    # Dask may join small files into one block, depending on the steps. These must stay the same.
    yield open_rows(frame.dropna(subset=targets).map_partitions(in_plain_types)).contents(all_parts)
