"""Reads later tables in the way that a command read the training file.

`shoal predict` and a frame from `pandas.read_csv` both come through here, and so they agree.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from shoal._checks import State
from shoal._text import listed
from shoal._warnings import warn
from shoal.tables import values
from shoal.tables.meaning import MISSING_TO_PANDAS, PLAIN, Meaning
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Sheet, numbered, text_column
from shoal.tables.values import Kind

Model = TypeVar("Model", bound=BaseEstimator)


@dataclass(frozen=True)
class Source:
    """What a command learned about its training file."""

    targets: list[str]
    has_header: bool = True
    n_columns: int = 0  # in the file, with the targets and the dropped columns
    decimal: str | None = None  # None if the file left it open
    labels: list[list[str]] | None = None  # for a label set: each target's cells for off and on
    group: str | None = None  # for a series, the name of the column with its bands
    held_out: State | None = None  # for explain's page: kind, n_rows, metrics and calibration

    def attach_to(self, model: Model, meanings: Mapping[str, Meaning] | None = None) -> Model:
        """Makes a fitted model read later tables as its training file was read.

        `meanings` have what the file and the options said of each column, by its name.
        """
        schema = model._fitted.schema
        joined = dict(schema.meanings)
        for place, name in enumerate(schema.labels):
            said, levels = (meanings or {}).get(name, PLAIN), set(schema.categories.get(place, []))
            kept = {cell: level for cell, level in said.spellings.items() if level in levels}
            joined[place] = schema.meaning(place) | replace(said, spellings=kept)
        joined = {place: joined[place] for place in sorted(joined) if joined[place] != PLAIN}
        schema = replace(schema, source=self, meanings=joined)
        return model._adopt(replace(model._fitted, schema=schema))

    def find_columns(self, names: Sequence[Hashable], frame: pd.DataFrame) -> list[int] | None:
        """Where the frame has these columns, or None if it has no names that could tell."""
        given = list(frame.columns)
        are_names = self.has_header and given != list(range(len(given)))
        if are_names or all(isinstance(name, str) for name in given):
            return Sheet.of_names(list(map(str, given))).find_all(names)
        if not self.has_header and given == list(range(self.n_columns)):
            return Sheet.of_names(numbered(len(given))).find_all(names)
        return None

    def retype(
        self, column: pd.Series, kind: Kind, levels: Sequence[Hashable], meaning: Meaning
    ) -> pd.Series:
        """The column as the command would have read it, whatever pandas has made of it."""
        own = values.kind_of(column)
        if kind is Kind.CATEGORY:
            if column.dropna().isin(levels).all():
                return column
            column = _with_leading_zeros(column, levels)
        elif own is not Kind.CATEGORY:
            is_spelt = kind is Kind.TRUTH or (kind is Kind.DATE and meaning.date_format)
            if not (is_spelt and own is Kind.NUMBER):
                return column
        cells = self.cells(column, meaning)
        return pd.Series(read_cells(cells, kind, levels), name=column.name)

    def cells(self, column: pd.Series, meaning: Meaning | None = None) -> Cells:
        """The column's values as the cells of a file. Messages count its rows from 0."""
        name, is_declared = str(column.name), isinstance(column.dtype, pd.CategoricalDtype)
        texts = column.astype(object).map(_as_cell, na_action="ignore")
        texts = texts.where(column.notna().to_numpy(), "").to_numpy(object)
        sheet = Sheet(
            names=[name],
            columns=[text_column([*map(str.strip, texts)])],
            rows=np.arange(len(column)),
            has_header=True,
            decimal=self.decimal,
            kinds={name: "text"} if is_declared else {},
        )
        return Cells(sheet, 0, meaning)


def read_cells(cells: Cells, kind: Kind, levels: Sequence[Hashable] | None = None) -> object:
    """A column of a file, in the pandas type that stands for this kind.

    With `levels`, another spelling of one of them becomes that level.
    """
    if kind is Kind.CATEGORY:
        texts = cells.texts(levels)
        if levels is None and cells.order:
            order = dict.fromkeys([*cells.order, *filter(None, texts)])
            return pd.Categorical(texts, list(order), ordered=True)
        return pd.Categorical(texts)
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
        if cells.order and kind == "text":
            columns[cells.name] = read_cells(cells, Kind.CATEGORY)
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
    lost = [level for level in levels if level in MISSING_TO_PANDAS]
    if not lost or not column.hasnans or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if len(lost) == 1 and not had_missing:
        return column.astype(object).fillna(lost[0])
    warn(
        f"Column {column.name!r} has missing values, which may have been {listed(lost)} in the "
        "file. To tell them apart, give keep_default_na=False to pandas.read_csv."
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
