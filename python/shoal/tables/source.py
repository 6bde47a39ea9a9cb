"""Reads later tables in the way that a command read the training file.

`shoal predict` and a frame from `pandas.read_csv` both come through here, and so they agree.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from shoal._checks import State
from shoal._text import listed
from shoal._warnings import warn
from shoal.tables import values
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import TEXT, Sheet, numbered
from shoal.tables.values import Kind

# The texts that pandas.read_csv turns into NaN by default, but for the empty one.
_MISSING_TO_PANDAS = frozenset(
    [
        "#N/A",
        "#N/A N/A",
        "#NA",
        "-1.#IND",
        "-1.#QNAN",
        "-NaN",
        "-nan",
        "1.#IND",
        "1.#QNAN",
        "<NA>",
        "N/A",
        "NA",
        "NULL",
        "NaN",
        "None",
        "n/a",
        "nan",
        "null",
    ]
)

Model = TypeVar("Model", bound=BaseEstimator)


@dataclass(frozen=True)
class Source:
    """What a command learned about its training file."""

    targets: list[str]
    has_header: bool = True
    n_columns: int = 0  # in the file, with the targets and the dropped columns
    decimal: str | None = None  # None if the file left it open, and likewise `day_first`
    day_first: bool | None = None
    labels: list[list[str]] | None = None  # for a label set: each target's cells for off and on
    group: str | None = None  # for a series, the name of the column with its bands
    held_out: State | None = None  # for an additive model: kind, n_rows, metrics and calibration

    def attach_to(self, model: Model) -> Model:
        """Makes a fitted model read later tables as its training file was read."""
        fitted = model._fitted
        return model._adopt(replace(fitted, schema=replace(fitted.schema, source=self)))

    def find_columns(self, names: Sequence[Hashable], frame: pd.DataFrame) -> list[int] | None:
        """Where the frame has these columns, or None if it has no names that could tell."""
        given = list(frame.columns)
        if all(isinstance(name, str) for name in given):
            return Sheet.of_names(given).find_all(names)
        if not self.has_header and given == list(range(self.n_columns)):
            return Sheet.of_names(numbered(len(given))).find_all(names)
        return None

    def retype(self, column: pd.Series, kind: Kind, levels: Sequence[Hashable]) -> pd.Series:
        """The column as the command would have read it, whatever pandas has made of it."""
        if kind is Kind.CATEGORY:
            if column.dropna().isin(levels).all():
                return column
            column = _with_leading_zeros(column, levels)
        elif values.content_of(column) != "string":
            return column
        return pd.Series(read_cells(self.cells(column), kind, levels), name=column.name)

    def cells(self, column: pd.Series) -> Cells:
        """The column's values as the cells of a file. Messages count its rows from 0."""
        name, is_declared = str(column.name), isinstance(column.dtype, pd.CategoricalDtype)
        texts = column.astype(object).map(_as_cell, na_action="ignore")
        texts = texts.where(column.notna().to_numpy(), "").to_numpy(object)
        sheet = Sheet(
            names=[name],
            columns=[np.strings.strip(texts.astype(TEXT))],
            rows=np.arange(len(column)),
            has_header=True,
            decimal=self.decimal,
            usual_day_first=self.day_first,
            categorical=frozenset([name] if is_declared else []),
        )
        return Cells(sheet, 0)


def read_cells(cells: Cells, kind: Kind, levels: Sequence[Hashable] | None = None) -> object:
    """A column of a file, in the pandas type that stands for this kind.

    With `levels`, another spelling of one of them becomes that level.
    """
    if kind is Kind.CATEGORY:
        return pd.Categorical(cells.texts(levels))
    if kind is Kind.DATE:
        return cells.dates()
    if kind is Kind.TRUTH:
        return pd.array(cells.truths(), "boolean")
    return cells.numbers()


def read_spin_cells(sheet: Sheet, places: Sequence[int]) -> pd.DataFrame:
    """Columns of a file, for a model that tells two-valued columns apart by their values."""
    if not places:
        raise ValueError("no column is left")
    columns = {}
    for place in places:
        cells = Cells(sheet, place)
        kind = cells.kind()
        if cells.name in sheet.orders:
            texts = cells.texts()
            levels = dict.fromkeys([*sheet.orders[cells.name], *filter(None, texts)])
            columns[cells.name] = pd.Categorical(texts, list(levels), ordered=True)
        elif kind == "truth":
            columns[cells.name] = cells.truths()
        elif kind == "number":
            columns[cells.name] = cells.numbers()
        else:
            columns[cells.name] = cells.texts()
    return pd.DataFrame(columns)


def restore_missing_level(
    column: pd.Series, levels: Sequence[Hashable], had_missing: bool
) -> pd.Series:
    """Puts back a level such as "NA" or "None", which pandas reads as a missing value.

    A column that is declared a category has been typed with care, and is left alone.
    """
    lost = [level for level in levels if level in _MISSING_TO_PANDAS]
    if not lost or not column.hasnans or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if len(lost) == 1 and not had_missing:
        return column.astype(object).fillna(lost[0])
    warn(
        f"Column {column.name!r} has missing values, which may have been {listed(lost)} in the "
        "file. To tell them apart, give keep_default_na=False to pandas.read_csv.",
        UserWarning,
    )
    return column


def _with_leading_zeros(column: pd.Series, levels: Sequence[Hashable]) -> pd.Series:
    """pandas reads a code such as 007 or 1.50 as a number. This finds its level again."""
    if values.kind_of(column) is not Kind.NUMBER:
        return column
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    spellings: dict[float, list[Hashable]] = {}
    for number, level in zip(numbers, levels, strict=True):
        spellings.setdefault(number, []).append(level)
    for number in column.dropna().unique():
        if len(spellings.get(number, [])) > 1:
            raise ValueError(
                f"column {column.name!r} holds the number {number}, which could be any of the "
                f"categories {listed(spellings[number])}. Read the column as text."
            )
    return column.astype(object).map(lambda number: spellings.get(number, [number])[0])


def _as_cell(value: object) -> str:
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)
