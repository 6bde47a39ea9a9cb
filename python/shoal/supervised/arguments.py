"""Reads the `groups`, `times`, `exposure` and `offset` of a fit: arrays, or columns of X."""

from collections.abc import Hashable
from typing import ClassVar, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shoal._checks import Array, check_finite, refuse_entries
from shoal._text import listed
from shoal.rows.base import Block, RawBlock, Rows
from shoal.rows.opening import open_rows
from shoal.supervised.keys import keys_of
from shoal.tables import frames, values
from shoal.tables.dates import to_days
from shoal.tables.frames import TableLike
from shoal.tables.schema import Roles, Schema
from shoal.tables.targets import as_array
from shoal.tables.values import Kind

# A value for each row, or the label of the column of X that holds them, or None.
Given: TypeAlias = ArrayLike | Hashable


class TakesGroups:
    """With scikit-learn's metadata routing, the groups of a splitter reach `fit` as well."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}


def open_training_rows(
    X: TableLike,
    y: TableLike,
    sample_weight: TableLike,
    *,
    n_threads: int | None,
    hidden: TableLike = None,
    **given: TableLike,
) -> tuple[Rows[RawBlock], Roles]:
    """The rows with their parts read and checked, and the labels of the columns that were named.

    `given` has any of the four. A block's `groups` become 64-bit keys, and the others float64. A
    named exposure or offset is taken out of X, and named groups or times stay in it. Giving the
    values of a column as the groups or the times is the same as naming it.
    """
    labels = {role: value for role, value in given.items() if _is_label(role, value)}
    arrays = {role: value for role, value in given.items() if role not in labels}
    rows = open_rows(X, y, sample_weight, hidden=hidden, n_threads=n_threads, **arrays)
    for role in ("groups", "times"):
        if arrays.get(role) is not None:
            equal = rows.sum(_equal_columns, role, join=lambda a, b: [k for k in a if k in b])
            if equal:
                labels[role] = equal[0]
    return rows.map(_read_parts, labels), Roles(**labels)


def read_numbers(role: str, given: TableLike, n_rows: int) -> Array:
    """An exposure or an offset: one number for each row, or one for them all."""
    numbers = check_finite(role, as_array(given))
    numbers = _vector(role, np.full(n_rows, numbers) if numbers.ndim == 0 else numbers, n_rows)
    if role == "exposure":
        refuse_entries(role, numbers, numbers < 0, "not be negative")
    return numbers


def read_link_part(
    role: str, block: Block, schema: Schema, n_rows: int, *, is_needed: bool
) -> Array | None:
    """The "exposure" or the "offset" of rows to predict: as given, or else from its column.

    It `is_needed` if the model was fitted with one.
    """
    given, label = getattr(block, role), getattr(schema.roles, role)
    if given is None and label is not None:
        given = schema.other_column(block.X, label)
    if given is not None:
        return read_numbers(role, given, n_rows)
    if not is_needed:
        return None
    needs = f"{role}=" if label is None else f"a column {label!r}, or {role}="
    neutral = "exposure=1 gives the rate" if role == "exposure" else "offset=0 leaves it out"
    advice = f" To read it from X, as cross-validation must, fit with {role}= a column's name."
    raise ValueError(
        f"the model was fitted with an {role}, so it needs {needs}, where {neutral}."
        + (advice if label is None else "")
    )


def read_groups(given: TableLike, n_rows: int) -> Array:
    """A key for each row. Equal values get equal keys, in any block."""
    column = _column("groups", given, n_rows)
    if column.hasnans:
        raise ValueError(f"groups has no value in row {column.isna().argmax()}")
    return keys_of(column)


def read_times(given: TableLike, n_rows: int) -> Array:
    """Numbers as they are, and dates as days."""
    column = _column("times", given, n_rows)
    if column.hasnans:
        raise ValueError(f"times has no value in row {column.isna().argmax()}")
    if values.kind_of_times(column) is Kind.DATE:
        return to_days(values.read_dates(column))
    return check_finite("times", values.read_numbers(column))


def _is_label(role: str, value: object) -> bool:
    """A single number is every row's exposure or offset, but can only name the groups or times."""
    return isinstance(value, str) or (role in ("groups", "times") and np.isscalar(value))


def _equal_columns(block: Block, role: str) -> list[Hashable]:
    if not (isinstance(block.X, pd.DataFrame) and block.X.columns.is_unique):
        return []
    given = _column(role, getattr(block, role), len(block)).reset_index(drop=True)

    def is_equal(column: pd.Series, rows: slice) -> bool:
        own = frames.plain_column(column.iloc[rows]).reset_index(drop=True)
        return own.astype(object).equals(given.iloc[rows].astype(object))

    return [
        label
        for label, column in block.X.items()
        if is_equal(column, slice(20)) and is_equal(column, slice(None))
    ]


def _read_parts(block: RawBlock, labels: dict[str, Hashable]) -> RawBlock:
    X = block.X
    parts = {role: getattr(block, role) for role in ("groups", "times", "exposure", "offset")}
    parts |= {role: _named_column(role, label, X) for role, label in labels.items()}
    if taken := Roles(**labels).of_link:
        if shared := set(taken.values()) & {labels.get("groups"), labels.get("times")}:
            raise ValueError(f"column {shared.pop()!r} is named for two different things")
        X = X.drop(columns=list(taken.values()))
    for role, given in parts.items():
        if given is None:
            continue
        if role == "groups":
            parts[role] = read_groups(given, len(block))
        elif role == "times":
            parts[role] = read_times(given, len(block))
        else:
            parts[role] = read_numbers(role, given, len(block))
    return block.having(X=X, **parts)


def _named_column(role: str, label: Hashable, X: TableLike) -> pd.Series:
    if not isinstance(X, pd.DataFrame):
        raise ValueError(f"{role} names {label!r}, but X is not a frame. Give the values instead.")
    if list(X.columns).count(label) != 1:
        raise ValueError(f"{role} names {label!r}, which is not one of {listed(list(X.columns))}")
    return X[label]


def _column(role: str, given: TableLike, n_rows: int) -> pd.Series:
    column = _vector(role, frames.as_container(given), n_rows)
    return frames.plain_column(pd.Series(column)).rename(role)


def _vector(role: str, given: TableLike, n_rows: int) -> TableLike:
    if given.shape != (n_rows,):
        raise ValueError(f"{role} must have shape ({n_rows},), not {given.shape}")
    return given
