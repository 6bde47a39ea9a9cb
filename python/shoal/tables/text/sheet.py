"""A table's cells before they are typed, and the limits on its size."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow

from shoal._checks import Array
from shoal._text import listed
from shoal._warnings import warn
from shoal.tables.meaning import PLAIN, Meaning

# Numbers, or the result of `text_column`, in which "" is an empty cell.
Column: TypeAlias = Array | pd.arrays.ArrowExtensionArray

UNNAMED = "Unnamed: {}"  # pandas' name for a column under an empty cell, counted from 0
MOST_BYTES, MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 2**29, 20_000_000, 100_000, 200_000_000


def text_column(cells: Sequence[str] | Array | pyarrow.Array) -> Column:
    return pd.arrays.ArrowExtensionArray(pyarrow.array(cells, pyarrow.large_string()))


def is_text(column: Column) -> bool:
    return not isinstance(column, np.ndarray)


def check_size(n_bytes: int = 0, n_rows: int = 0, n_columns: int = 0) -> None:
    for count, most, name in (
        (n_bytes, MOST_BYTES, "bytes, unpacked"),
        (n_rows, MOST_ROWS, "rows"),
        (n_columns, MOST_COLUMNS, "columns"),
        (n_rows * n_columns, MOST_CELLS, "cells"),
    ):
        if count > most:
            raise ValueError(f"it is past the limit of {most:,} {name}")


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. None leaves it to be found."""

    header: bool | None = None
    header_rows: int | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    row_labels: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    meaning: Meaning = PLAIN  # of every column
    missing: Sequence[tuple[str, str]] = ()  # a column's name, and a code of its own
    kinds: Sequence[tuple[str, str]] = ()  # a column's name, and "text", "number" or "date"
    transpose: bool = False
    # It is asked if rows such as 110000 could be one column or six. None leaves that to the file.
    wants_one_column: Callable[[], bool] | None = None


@dataclass(frozen=True)
class Sheet:
    names: list[str]  # counted from 1, if there is no header
    columns: list[Column]
    rows: Array  # each row's number in the file
    has_header: bool
    decimal: str | None = "."  # None if the file leaves it open
    is_decimal_sure: bool = True
    blank_row: int | None = None  # the first row of bare separators that was skipped
    has_row_labels: bool = False  # in its first column, which is then read only if it is named
    kinds: dict[str, str] = field(default_factory=dict)  # as declared; "nested" for lists
    meaning: Meaning = PLAIN  # of every column, as the user said
    meanings: dict[str, Meaning] = field(default_factory=dict)  # what else is declared of some
    orders: dict[str, list[str]] = field(default_factory=dict)  # of its ordered categories

    @classmethod
    def of_names(cls, names: Sequence[str]) -> "Sheet":
        """A sheet without cells, in which columns can be found by name."""
        return cls(list(names), columns=[], rows=np.zeros(0, int), has_header=True)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, name in enumerate(self.names):
            places[_bare(name)].append(place)
            if name == UNNAMED.format(place):
                places[str(place + 1)].append(place)
        return places

    def find(self, name: object) -> int:
        """A column's position. Letter case, spaces and punctuation count only to settle a tie."""
        name = str(name)
        if name in self._places:
            return self._places[name]
        if len(alike := self._alike.get(_bare(name), [])) == 1:
            return alike[0]
        if not self.has_header:
            advice = f"The columns are 1 to {len(self.names):,}, unless you pass --header."
        elif near := difflib.get_close_matches(_bare(name), self._alike, 1, 0.5):
            advice = f"Did you mean {self.names[self._alike[near[0]][0]]!r}?"
        else:
            advice = f"The columns are {listed(self.names)}."
        raise ValueError(f"there is no column {name!r}. {advice}")

    def has(self, name: str) -> bool:
        """Whether some column has this name, or one that is like it."""
        return name in self._places or _bare(name) in self._alike

    def find_all(self, names: Sequence[object]) -> list[int]:
        places = [self.find(name) for name in names]
        if len(set(places)) < len(set(names)):
            absent = [n for n in map(str, names) if n not in self._places]
            raise ValueError(f"there is no column {listed(absent)}")
        return places

    def as_told(self, hints: Hints) -> "Sheet":
        """With what the user has said of its columns, which overrules the file."""
        meanings = defaultdict(Meaning, self.meanings)
        for name, code in hints.missing:
            meanings[self.names[self.find(name)]] |= Meaning(missing=[code])
        kinds = self.kinds | {self.names[self.find(name)]: kind for name, kind in hints.kinds}
        return replace(self, kinds=kinds, meaning=hints.meaning, meanings=meanings)

    def as_typed(self, place: int) -> Array:
        """A column's cells, with None for a missing number."""
        column = np.asarray(self.columns[place])
        return np.where(column == column, column.astype(object), np.array(None))

    def others(self, names: Sequence[str]) -> list[int]:
        gone = {self.find(name) for name in names}
        if self.has_row_labels and 0 not in gone:
            gone.add(0)
            warn("The first column is left out as row labels. To keep it, pass --no-row-labels.")
        return [k for k in range(len(self.names)) if k not in gone]


def _bare(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", name).casefold() if c not in " _.-")


def numbered(n_columns: int) -> list[str]:
    """The names of columns that have no header."""
    return [str(number) for number in range(1, n_columns + 1)]
