"""Looks through a training table to learn its `Schema`.

The table may come in blocks that never meet. Each block gets a `Survey`, the surveys are added up,
and only their sum decides anything.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np
import pandas as pd

from shoal._warnings import warn
from shoal.tables import values
from shoal.tables.dates import DateSpan, to_days
from shoal.tables.frames import Table, as_table, plain_column
from shoal.tables.meaning import DAYS, PLAIN, Meaning
from shoal.tables.schema import Schema
from shoal.tables.text import date_spellings, numerals
from shoal.tables.values import Kind

MOST_CATEGORIES = 2_000_000  # distinct values or texts, in one column


@dataclass(frozen=True)
class _Seen:
    """What has been seen of one column that does not hold plain numbers."""

    name: Hashable
    kind: Kind  # by the type of its values
    levels: frozenset[Hashable] = frozenset()  # of a category; it stops growing past the limit
    is_declared: bool = False  # whether its dtype says that it is a category
    is_numerical: bool = False  # whether a category could be read as numbers
    span: DateSpan | None = None  # of dates, or of a category that could be read as dates
    meaning: Meaning = PLAIN
    order: tuple[Hashable, ...] = ()  # all the levels of an ordered category

    @classmethod
    def of(cls, column: pd.Series) -> "_Seen | None":
        """None if the column has no values."""
        kind = values.kind_of(column)
        if kind is None:
            return None
        if kind is Kind.DATE:
            return cls(column.name, kind)._with_dates(column)
        if kind is not Kind.CATEGORY:
            return cls(column.name, kind, meaning=Meaning(unit=DAYS * values.is_duration(column)))
        distinct = pd.Series(_distinct(column), dtype=object, name=column.name)
        is_declared = isinstance(column.dtype, pd.CategoricalDtype)
        seen = cls(
            column.name,
            kind,
            levels=frozenset(distinct[: MOST_CATEGORIES + 1]),
            is_declared=is_declared,
            is_numerical=_is_numerical(distinct, is_declared),
            order=tuple(column.cat.categories.tolist())
            if is_declared and column.cat.ordered
            else (),
        )
        are_dates = values.content_of(column) == "string" and values.are_iso_dates(distinct)
        return seen._with_dates(column) if are_dates else seen

    def _with_dates(self, column: pd.Series) -> "_Seen":
        moments = values.read_moments(column)
        return replace(self, span=DateSpan.of(to_days(moments.clock)), meaning=moments.meaning())

    def __add__(self, other: "_Seen") -> "_Seen":
        if self.kind != other.kind:
            raise ValueError(
                f"column {self.name!r} is of kind {self.kind.value!r} in some blocks of rows, and "
                f"of kind {other.kind.value!r} in others. Give it one type."
            )
        meaning = self.meaning | other.meaning
        if ends := [*(self.meaning.offsets or ()), *(other.meaning.offsets or ())]:
            meaning = replace(meaning, offsets=(min(ends), max(ends)))
        is_full = len(self.levels) > MOST_CATEGORIES
        return _Seen(
            self.name,
            self.kind,
            levels=self.levels if is_full else self.levels | other.levels,
            is_declared=self.is_declared or other.is_declared,
            is_numerical=self.is_numerical and other.is_numerical,
            span=self.span + other.span if self.span and other.span else None,
            meaning=meaning,
            order=max(self.order, other.order, key=len),
        )


@dataclass(frozen=True)
class Survey:
    n_columns: int
    names: tuple[Hashable, ...] | None  # None for an array
    columns: dict[int, _Seen] = field(default_factory=dict)  # by position

    @classmethod
    def of(cls, X: Table) -> "Survey":
        table = as_table(X)
        names = tuple(X.columns) if isinstance(X, pd.DataFrame) else None
        columns = {}
        if isinstance(table, pd.DataFrame):
            for place, dtype in enumerate(table.dtypes):
                if dtype.kind in "iuf":
                    continue
                if seen := _Seen.of(plain_column(table.iloc[:, place])):
                    columns[place] = seen
        return cls(table.shape[1], names, columns)

    def __add__(self, other: "Survey") -> "Survey":
        columns = self.columns | other.columns
        for place in self.columns.keys() & other.columns.keys():
            columns[place] = self.columns[place] + other.columns[place]
        return Survey(self.n_columns, self.names, columns)

    def schema(self, *, prefer_numbers: bool = False) -> Schema:
        """The schema, without its rule for missing values, which needs the rows' weights.

        With `prefer_numbers`, a column that could be read as numbers is never a category. That is
        always so for an array, where one column of text turns all the numbers into text.
        """
        prefer_numbers = prefer_numbers or self.names is None
        kinds = [Kind.NUMBER] * self.n_columns
        categories, cycles, meanings = {}, {}, {}
        for place, seen in sorted(self.columns.items()):
            if seen.span:
                kinds[place], cycles[place] = Kind.DATE, seen.span.cycles()
                meanings[place] = seen.meaning | Meaning(
                    span=(float(seen.span.first), float(seen.span.last))
                )
            elif seen.kind is not Kind.CATEGORY:
                kinds[place], meanings[place] = seen.kind, seen.meaning
            elif seen.levels and not (prefer_numbers and seen.is_numerical):
                kinds[place], categories[place] = Kind.CATEGORY, _checked_levels(seen)
                meanings[place] = Meaning(is_ordered=bool(seen.order))
        meanings = {place: meaning for place, meaning in meanings.items() if meaning != PLAIN}
        return Schema(tuple(kinds), self.names, categories, cycles, meanings=meanings)


def _distinct(column: pd.Series) -> list[Hashable]:
    try:
        return column.dropna().unique().tolist()
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"column {column.name!r} holds more than one value in a cell ({error}). Each cell of "
            "the argument must be a string, a date or a number."
        ) from None


def _is_numerical(distinct: pd.Series, is_declared: bool) -> bool:
    """Numerals such as "007" stay text if the column's dtype says that it is a category."""
    if is_declared:
        return all(isinstance(value, Real) for value in distinct)
    try:
        distinct.to_numpy(float)
    except (TypeError, ValueError):
        return False
    return True


def _checked_levels(seen: _Seen) -> list[Hashable]:
    """The levels in their own order, or else sorted, with numbers before text."""
    if len(seen.levels) > MOST_CATEGORIES:
        raise ValueError(
            f"column {seen.name!r} has at least {len(seen.levels):,} categories, but the limit is "
            f"{MOST_CATEGORIES:,}"
        )
    if seen.order and seen.levels <= set(seen.order) and len(seen.order) <= MOST_CATEGORIES:
        return list(seen.order)
    try:
        levels = sorted(seen.levels, key=lambda level: (isinstance(level, str), level))
    except TypeError as error:
        raise ValueError(f"column {seen.name!r} mixes values of different types: {error}") from None
    if not seen.is_declared:
        _question_text(seen, levels)
    return levels


def _question_text(seen: _Seen, levels: list[Hashable]) -> None:
    """Text that nobody declared a category may be numbers, perhaps with a typing error."""
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    is_number = np.asarray(numbers.notna())
    advice = "or use .astype('category') if they are categories."
    if len(levels) > 10 and 0.8 < is_number.mean() < 1:
        stray = levels[is_number.argmin()]
        raise ValueError(
            f"column {seen.name!r} holds numbers, but also {stray!r}. Correct that, {advice}"
        )
    if len(levels) > 10 and is_number.all():
        warn(f"Column {seen.name!r} holds numbers as text. Convert them, {advice}")
    elif len(levels) > 10 and (content := _spelt_content(levels)):
        warn(
            f"Column {seen.name!r} holds {content} as text, such as {levels[0]!r}, so each counts "
            f"as a category. Convert them, {advice}"
        )


def _spelt_content(levels: list[Hashable]) -> str | None:
    """ "dates" or "numbers", if the commands would have read most of these texts as such."""
    texts = [str(level).strip() for level in levels[:: len(levels) // 100 + 1]]
    if sum(map(date_spellings.is_date, texts)) * 2 > len(texts):
        return "dates"
    if sum(map(numerals.is_number, texts)) * 2 > len(texts) or numerals.are_measurements(texts):
        return "numbers"
    return None
