"""Reads a database's raw columns as the schema would read a frame's."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Real

import numpy as np

from shoal.exporting.sql.text import SharedValues, case, identifier, number, string
from shoal.tables.schema import Schema
from shoal.tables.text.cells import MISSING, TRUTHS
from shoal.tables.values import Kind


@dataclass(frozen=True)
class Column:
    value: str  # a number, a date's days, or what a category's levels are compared with
    is_missing: str
    spellings: Sequence[list[str]] = ()  # for each level, the literals that stand for it

    def of_level(self, results: Sequence[str], missing: str, unseen: str) -> str:
        """A category's result, given one for each level."""
        listed = "".join(
            f"WHEN {literal} THEN {result} "
            for literals, result in zip(self.spellings, results, strict=True)
            for literal in literals
            if result != unseen
        )
        known = f"CASE {self.value} {listed}ELSE {unseen} END" if listed else unseen
        return case([(self.is_missing, missing)], known) if missing != unseen else known


class Columns:
    """Calling it gives a column, by its position. It remembers which have been used."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._names = [f"x{column}" for column in range(schema.n_columns)]
        if schema.names is not None:
            self._names = list(map(str, schema.names))
        check_distinct(self._names, "columns")
        # Written out, the reading of a date would nest too deeply for SQLite's parser.
        self.shared = SharedValues(self._names, prefers_plain=Kind.DATE not in schema.kinds)
        self._faults: list[str] = []
        self._cached = cache(self._read)

    def __call__(self, column: int) -> Column:
        return self._cached(column)

    def required(self, column: int) -> str:
        """The value of a number that may not be missing."""
        read = self(column)
        return case([(read.is_missing, "NULL")], read.value)

    def guarded(self, expression: str) -> str:
        """The expression, but NULL for a row that `predict` would refuse."""
        return case([(f"{fault}\n", "NULL") for fault in self._faults], expression)

    def _read(self, column: int) -> Column:
        name, kind = self._names[column], self._schema.kinds[column]
        raw, levels = identifier(name), self._schema.categories.get(column, [])
        text = f"CAST({raw} AS VARCHAR)"
        if name not in map(str, levels):
            # SQLite takes the name of a column that is not there for a piece of text.
            self._faults.append(f"{text} = {string(name)}")

        are_truths = bool(levels) and all(isinstance(level, bool | np.bool_) for level in levels)
        if kind is Kind.CATEGORY and not are_truths and not _are_numbers(levels):
            is_missing = f"{raw} IS NULL"
            if self._schema.source:  # In the training file, an empty cell was a missing value.
                is_missing = f"COALESCE({text}, '') = ''"
            return Column(text, is_missing, _spellings(levels))

        if kind is Kind.DATE or kind is Kind.TRUTH or are_truths:
            value = self.shared.share(_days(text) if kind is Kind.DATE else _truth(text))
            is_missing = f"{value} IS NULL"
        else:
            # DuckDB's NaN is above every number, and so is text in SQLite that spells none.
            value = f"CAST({raw} AS DOUBLE)"
            is_missing = f"({raw} IS NULL OR {raw} > CAST(1.79e308 AS DOUBLE))"
        blanks = _listed([*MISSING, "-nan"])
        self._faults.append(f"{is_missing} AND LOWER(TRIM({text})) NOT IN {blanks}")
        return Column(value, is_missing, [[number(level)] for level in np.array(levels, float)])


def check_distinct(names: Iterable[str], what: str) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        folded = name.encode(errors="replace").lower()  # Both databases fold only ASCII letters.
        if folded in seen:
            raise ValueError(
                f"SQL cannot tell the {what} {seen[folded]!r} and {name!r} apart. Rename one, and "
                "fit again."
            )
        seen[folded] = name


def _are_numbers(levels: Sequence[Hashable]) -> bool:
    """Whether they are all numbers that a float64 holds exactly."""
    return bool(levels) and all(isinstance(each, Real) and abs(each) < 2**53 for each in levels)


def _spellings(levels: Sequence[Hashable]) -> list[list[str]]:
    """Each level's literals. A code such as 7 reads 7.0 if it is kept in a column of floats."""
    texts = list(map(str, levels))
    taken = set(texts)
    found = []
    for text in texts:
        found.append([string(text)])
        if re.fullmatch(r"-?\d+", text) and f"{text}.0" not in taken:
            found[-1].append(string(f"{text}.0"))
    return found


def _listed(words: Iterable[str]) -> str:
    return f"({', '.join(map(string, sorted(words)))})"


def _truth(text: str) -> str:
    branches = []
    for value in (1.0, 0.0):
        words = [word for word, meaning in TRUTHS.items() if meaning == value] + [str(value)]
        branches.append((f"LOWER({text}) IN {_listed(words)}", number(value)))
    return case(branches, "NULL")


def _days(text: str) -> str:
    """Days since 1970 in UTC, from ISO 8601 text or from a number of days, and else NULL.

    The two databases share no function for this, but each can turn its dates into such text.
    """

    def digits(source: str, start: int, length: int | str = 2) -> str:
        return f"CAST('0' || SUBSTR({source}, {start}, {length}) AS DOUBLE)"

    # The year is counted from March, so that a leap day comes last.
    month = digits(text, 6)
    is_early = case([(f"{month} < 3", "1")], "0")
    year = f"({digits(text, 1, 4)} - {is_early})"
    days = (
        f"FLOOR(365.25e0 * {year}) - FLOOR({year} / 100) + FLOOR({year} / 400)"
        f" + FLOOR((153 * ({month} + 12 * {is_early} - 3) + 2) / 5) + {digits(text, 9)} - 719469"
    )
    after_seconds = f"LTRIM(SUBSTR({text}, 17), ':.0123456789')"
    seconds = digits(text, 18, f"LENGTH({text}) - LENGTH({after_seconds}) - 17")
    seconds = case([(f"SUBSTR({text}, 17, 1) = ':'", seconds)], "0")
    zone = f"REPLACE(TRIM({after_seconds}), ':', '')"
    lead = f"3600 * {digits(zone, 2)} + 60 * {digits(zone, 4)}"
    # Anything else after the time, such as PM, would change its meaning.
    shift = case(
        [
            (f"{zone} IN ('', 'Z')", "0"),
            (f"{zone} LIKE '+%'", f"-({lead})"),
            (f"{zone} LIKE '-%'", lead),
        ],
        "NULL",
    )
    time = f"3600 * {digits(text, 12)} + 60 * {digits(text, 15)} + {seconds} + {shift}"
    is_iso = f"{text} LIKE '____-__-__' OR {text} LIKE '____-__-_____:__%'"
    is_number = f"{text} NOT IN ('', '-') AND LTRIM({text}, '-.0123456789') = ''"
    return case(
        [
            (is_iso, f"(86400 * ({days}) + {time}) / 86400"),
            (f"{is_number} AND {text} NOT LIKE '_%-%'", f"CAST({text} AS DOUBLE)"),
        ],
        "NULL",
    )
