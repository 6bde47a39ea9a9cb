"""Reads the problem of `shoal fit` from Parquet files on a cluster. A column's type is its kind."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shoal._checks import check_finite, refuse_entries
from shoal._warnings import warn
from shoal.cli.problems.problem import Problem
from shoal.cli.problems.request import Request
from shoal.rows.base import Block, RawBlock
from shoal.rows.opening import open_rows
from shoal.supervised.arguments import open_training_rows, read_numbers
from shoal.supervised.examples import MOST_CLASSES
from shoal.tables.frames import plain_column
from shoal.tables.source import Source
from shoal.tables.targets import as_array
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Sheet
from shoal.tables.values import Kind, kind_of

if TYPE_CHECKING:
    import dask.dataframe as dd


def read_problem(frame: "dd.DataFrame", sheet: Sheet, request: Request) -> Problem:
    """`sheet` has the names of the frame's columns, and no cells."""
    inputs = [sheet.names[place] for place in request.inputs]
    targets = [sheet.names[place] for place in request.targets]
    as_text = [sheet.names[place] for place in request.inputs if place in request.as_text]
    parts = {role: sheet.names[place] for role, place in request.roles.items()}
    frame = frame[list(dict.fromkeys([*inputs, *targets, *parts.values()]))]
    everything = open_rows(frame)
    complete = everything.map(lambda block: block.having(X=block.X.dropna(subset=targets)))
    n_rows, n_in_files = complete.count()[0], everything.count()[0]
    if not n_rows:
        raise ValueError("no row has a value for every target")
    if n_rows < n_in_files:
        warn(f"{n_in_files - n_rows:,} rows without a target are left out.")

    distinct = complete.sum(_distinct_targets, targets, join=_join_distinct)
    cells = [_as_cells(values) for values in distinct]
    task, family = request.task_and_family(cells, n_rows)
    labels, bits = None, None
    if task == "labels" and not all(map(_holds_bits, distinct)):
        read = [each.bits() for each in cells]
        labels = [two_cells for _, two_cells in read]
        bits = [
            dict(zip(values, own, strict=True))
            for values, (own, _) in zip(distinct, read, strict=True)
        ]
    if (weight := parts.pop("weight", None)) is not None:
        complete = complete.map(_with_weights, weight)
    rows, _ = open_training_rows(complete, None, None, n_threads=None, **parts)
    rows = rows.map(_separate, inputs, targets, as_text, bits)
    if task == "regression":
        rows = rows.map(lambda block: block.having(y=check_finite("y", block.y)))
    roles = request.named_roles(sheet.names, request.inputs)
    source = Source(targets, n_columns=len(sheet.names), labels=labels)
    return Problem(task, family, request, rows, roles, source)


def _distinct_targets(block: Block, targets: list[str]) -> list[pd.Series]:
    return [_first_distinct(plain_column(block.X[name])) for name in targets]


def _join_distinct(first: list[pd.Series], second: list[pd.Series]) -> list[pd.Series]:
    return [_first_distinct(pd.concat(pair)) for pair in zip(first, second, strict=True)]


def _first_distinct(column: pd.Series) -> pd.Series:
    """Enough values to tell that there are too many classes for the blend."""
    return column.drop_duplicates().iloc[: MOST_CLASSES + 1]


def _as_cells(values: pd.Series) -> Cells:
    is_text = kind_of(values) is Kind.CATEGORY
    return Source([], decimal=".").cells(values.astype("category") if is_text else values)


def _holds_bits(values: pd.Series) -> bool:
    """Whether the estimator can take the column as it is."""
    return kind_of(values) in (Kind.NUMBER, Kind.TRUTH) and set(values) <= {0, 1, -1}


def _with_weights(block: RawBlock, name: str) -> RawBlock:
    weights = read_numbers("--weight", block.X[name], len(block))
    refuse_entries("--weight", weights, weights < 0, "not be negative")
    return block.having(weights=weights)


def _separate(
    block: RawBlock,
    inputs: list[str],
    targets: list[str],
    as_text: list[str],
    bits: list[dict[object, float]] | None,
) -> RawBlock:
    """From the whole table to X and y. `bits` has the 0 or the 1 for each value of each target."""
    X, y = block.X[inputs].copy(deep=False), block.X[targets]
    for name in as_text:
        X[name] = X[name].astype("string").astype("category")
    if bits:
        columns = [y[name].astype(object).map(own) for name, own in zip(targets, bits, strict=True)]
        return block.having(X=X, y=np.column_stack(columns).astype(int))
    return block.having(X=X, y=as_array(y if len(targets) > 1 else y[targets[0]]))
