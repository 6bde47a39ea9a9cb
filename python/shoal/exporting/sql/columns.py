"""Reads a database's raw columns as the schema would read a frame's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Real

import numpy as np

from shoal.exporting.sql import dates, derived, numbers
from shoal.exporting.sql.shared import SharedValues
from shoal.exporting.sql.text import among, case, holds_text, identifier, number, string
from shoal.tables.derived import Cross, Derived, WordScore
from shoal.tables.meaning import DAYS, MISSING, Meaning
from shoal.tables.schema import Schema
from shoal.tables.text.spellings import TRUTHS, are_truths
from shoal.tables.values import Kind

_MOST_LEVELS = 20_000  # SQLite prepares a CASE in quadratic time.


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

    def __init__(self, schema: Schema, dialect: str | None) -> None:
        self._schema = schema
        self._names = [f"x{column}" for column in range(schema.n_columns)]
        if schema.names is not None:
            self._names = list(map(str, schema.names))
        check_distinct(self._names, "columns")
        # Written out, the reading of dates and marks would nest too deeply for SQLite's parser.
        is_deep = any(own.has_marks or own.unit for own in schema.meanings.values())
        self.shared = SharedValues(
            self._names, dialect, prefers_plain=not (is_deep or schema.cycles or schema.derived)
        )
        self._absences: list[str] = []
        self._faults: list[str] = []
        self._cached, self._derived = cache(self._read), cache(self._derive)

    def __call__(self, column: int) -> Column:
        if column not in self._schema.origins:
            return self._cached(column)
        own, output = self._schema.origins[column]
        value = self._derived(own)[output]
        return Column(value, f"{value} IS NULL")

    def required(self, column: int) -> str:
        """The value of a number that may not be missing."""
        read = self(column)
        return case([(read.is_missing, "NULL")], read.value)

    def guarded(self, expression: str) -> str:
        """The expression, but NULL for a row that `predict` would refuse."""
        return case([(f"{test}\n", "NULL") for test in self._absences + self._faults], expression)

    def _derive(self, own: Derived) -> list[str]:
        if isinstance(own, Cross):
            digits = [
                self(column).of_level(list(map(str, range(2, radix))), "0", "1")
                for column, radix in zip(own.sources, own.radices, strict=True)
            ]
            return derived.cross_score(digits, own, self.shared)
        text = f"CAST({identifier(self._names[own.column])} AS VARCHAR)"
        text = self.shared.share(case([(self(own.column).is_missing, "''")], text))
        if isinstance(own, WordScore):
            return derived.word_score(text, own, self.shared)
        return [derived.first_number(text, self.shared)]

    def _read(self, column: int) -> Column:
        schema, name = self._schema, self._names[column]
        kind, meaning, levels = (
            schema.kinds[column],
            schema.meaning(column),
            schema.categories.get(column, []),
        )
        raw = identifier(name)
        text = f"CAST({raw} AS VARCHAR)"
        if self.shared.dialect in (None, "sqlite"):
            self._absences += _absence(name, levels)
        if len(levels) > _MOST_LEVELS:
            raise ValueError(
                f"{schema.describe([column])} has {len(levels):,} levels, and SQL takes "
                f"{_MOST_LEVELS:,}. Export C or ONNX."
            )
        are_bools = bool(levels) and all(isinstance(level, bool | np.bool_) for level in levels)
        if kind is Kind.CATEGORY and schema.source:
            return _cell_category(text, list(map(str, levels)), meaning)
        if kind is Kind.CATEGORY and not are_bools and not _are_numbers(levels):
            return Column(text, f"{raw} IS NULL", _literals([[str(level)] for level in levels]))

        text = f"LOWER(TRIM({text}))"
        is_blank = among(text, [*MISSING, "-nan", *map(str.lower, meaning.missing_texts)])
        if value := self._parsed(raw, text, Kind.TRUTH if are_bools else kind, meaning):
            value = self.shared.seal(case([(is_blank, "NULL")], value))
            is_missing = f"{value} IS NULL"
        else:
            value, is_text = f"CAST({raw} AS DOUBLE)", holds_text(raw)
            is_word = f"CAST({raw} AS VARCHAR) NOT GLOB '*[0-9]*'"
            is_word += f" OR {is_blank}" * bool(meaning.missing)
            # DuckDB's NaN is above every number.
            is_missing = case([(is_text, is_word)], f"COALESCE(ABS({value}) > 1.79e308, TRUE)")
            is_odd = f"NOT ({is_blank} OR {numbers.is_plain_number(text)})"
            self._faults.append(case([(is_text, is_odd)], "FALSE"))
        self._faults.append(f"{is_missing} AND NOT {is_blank}")
        if codes := ", ".join(map(number, meaning.missing_numbers)):
            is_missing = case([(is_missing, "TRUE")], f"{value} IN ({codes})")
        return Column(value, is_missing, [[number(level)] for level in np.array(levels, float)])

    def _parsed(self, raw: str, text: str, kind: Kind, meaning: Meaning) -> str | None:
        """The value, or NULL, if the database may hold it as something other than a number."""
        source, shared = self._schema.source, self.shared
        if kind is Kind.DATE:
            if re.search("%Y.*%d.*%m", meaning.date_format or ""):
                raise ValueError(f"SQL would misread dates written as {meaning.date_format}")
            return dates.days(text, meaning, shared)
        if kind is Kind.TRUTH:
            spelt = [(among(text, _words_for(value)), number(value)) for value in (1.0, 0.0)]
            return case(spelt, "NULL")
        if meaning.unit == DAYS:
            return numbers.duration(text, meaning, shared)
        if meaning.has_marks:
            return numbers.marked_number(
                raw, text, meaning, (source and source.decimal) or ".", shared
            )
        return None


def _absence(name: str, levels: Sequence[Hashable]) -> list[str]:
    """A test that stops the query if SQLite takes an absent column's name for a piece of text.

    The name in another letter case is then another text. A path that is no JSON path gives an
    error with any words. A name without letters can only be compared with itself.
    """
    raw, other = identifier(name), identifier(name.encode().swapcase().decode())
    if raw != other:
        words = re.sub(r"\W", " ", f"there is no column {name}")
        stop = f"JSON_EXTRACT('{{}}', {string(words)}) IS NULL"
        return [case([(f"{raw} <> {other}", stop)], "FALSE")]
    return (
        []
        if name in map(str, levels)
        else [f"TYPEOF({raw}) = 'text' AND CAST({raw} AS VARCHAR) = {string(name)}"]
    )


def _tidied(text: str) -> str:
    for spaces in ("\t", "\r", "\n", "\u00a0", "  ", "  ", "  "):
        text = f"REPLACE({text}, '{spaces}', ' ')"
    return f"TRIM({text})"


def _cell_category(text: str, levels: list[str], meaning: Meaning) -> Column:
    """As `spellings.find_levels` reads a file's cell."""
    text = _tidied(text)
    texts = {level: [level, unicodedata.normalize("NFD", level)] for level in levels}
    for cell, level in meaning.spellings.items():
        texts[level].append(cell)
    if are_truths(levels):  # DuckDB makes booleans of them.
        for level, own in texts.items():
            own += _words_for(TRUTHS.get(level.lower()))
    is_missing = among(f"COALESCE({text}, '')", meaning.gaps(levels))
    if not meaning.folds(levels):
        return Column(text, is_missing, _literals(list(texts.values())))
    # SQLite lowers only ASCII letters.
    lowered = [
        [
            form.rstrip(".")
            for cell in own
            for form in (cell.lower(), *(c.encode().lower().decode() for c in (cell, cell.upper())))
        ]
        for own in texts.values()
    ]
    return Column(f"RTRIM(LOWER({text}), '.')", is_missing, _literals(lowered))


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


def _literals(texts: list[list[str]]) -> list[list[str]]:
    """From each level's texts. A database may hold a code such as 007 as 7, or as 7.0."""
    taken = {text for own in texts for text in own}
    as_numbers = [{form for text in own for form in _as_number(text)} - taken for own in texts]
    counts = Counter(form for own in as_numbers for form in own)
    return [
        list(
            map(string, dict.fromkeys([*own, *sorted(form for form in forms if counts[form] == 1)]))
        )
        for own, forms in zip(texts, as_numbers, strict=True)
    ]


def _as_number(text: str) -> list[str]:
    if not re.fullmatch(r"-?\d{1,15}(\.\d+)?", text):
        return []
    return [repr(float(text)), repr(float(text)).removesuffix(".0")]


def _words_for(truth: float | None) -> list[str]:
    return [word for word, value in TRUTHS.items() if value == truth] + [str(truth)] * (
        truth is not None
    )
