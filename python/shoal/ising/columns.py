"""From the user's two-valued columns to int8 spins, with 0 for a missing value."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.boltzmann.states import row_blocks

_OFF = ("n", "no", "nay", "f", "false", "off", "-", "disagree", "against", "absent", "incorrect")
_ON = ("y", "yes", "yea", "aye", "t", "true", "on", "+", "agree", "for", "present", "correct")
_MISSING = ("", "?", "nan", "na", "n/a")
_WORDS = dict.fromkeys(_OFF, -1) | dict.fromkeys(_ON, 1)


@dataclass(frozen=True)
class Columns:
    """Numbers and yes/no words say their own sign. Other text is read as in the fit."""

    names: tuple[Any, ...]
    words: tuple[dict[str, int], ...]  # for each column; empty unless it holds such other text

    @classmethod
    def numbered(cls, n_columns: int) -> Self:
        return cls(tuple(range(n_columns)), ({},) * n_columns)

    @classmethod
    def fit(cls, table: Any) -> Self:
        """`table` comes from `as_table`. Of two other words, the later in the alphabet is +1."""
        names = tuple(getattr(table, "columns", range(table.shape[1])))
        if _is_numeric(table):
            return cls(names, ({},) * len(names))
        levels = [set(_factorise(column)[1]) - {None} for column in _each_column(table)]
        return cls(names, tuple(_signs(found, levels) for found in levels))

    def read(self, S: Any, *, complete: bool = False) -> Array:
        """New rows. A DataFrame's columns are matched by name, if the model has names."""
        table, n = as_table(S), len(self.names)
        given = tuple(getattr(table, "columns", self.names))
        if (
            given != self.names
            and len(set(given)) == len(given) == n
            and set(given) == set(self.names)
        ):
            table = table.iloc[:, [given.index(name) for name in self.names]]
        elif table.shape[1] != n:
            raise ValueError(f"S has {table.shape[1]:,} columns, but the model has {n:,} units")
        elif given != self.names and tuple(range(n)) not in (given, self.names):
            lacking = [k for k, name in enumerate(self.names) if name not in given]
            raise ValueError(f"S lacks the model's {self.describe(lacking or range(n))}")
        spins = self.spins(table)
        if complete and not spins.all():
            row, column = np.argwhere(spins == 0)[0]
            raise ValueError(
                f"a state needs every unit, but row {row} has no value in {self.describe([column])}"
            )
        return spins

    def spins(self, table: Any) -> Array:
        spins = np.empty(table.shape, np.int8)
        if _is_numeric(table):
            numbers, seen = np.asarray(table), np.zeros((3, table.shape[1]), bool)
            if numbers.dtype.kind in "biu" and _is_plain(numbers):
                return 2 * (numbers > 0).view(np.int8) - np.int8(1)
            for rows in row_blocks(*table.shape):
                part = numbers[rows]
                on, zero, minus = part == 1, part == 0, part == -1
                seen |= [zero.any(0), minus.any(0), ((part == part) ^ (on | zero | minus)).any(0)]
                spins[rows] = on.view(np.int8) - (zero | minus).view(np.int8)
            for k in np.flatnonzero(seen[0] & seen[1] | seen[2]).tolist():
                raise self._refusal(k, set(_factorise(numbers[:, k])[1]) - {None})
            return spins
        for k, column in enumerate(_each_column(table)):
            codes, levels = _factorise(column)
            signs = (self.words[k] or _WORDS) | {0: -1, -1: -1, 1: 1}
            found = set(levels) - {None}
            if not found <= signs.keys() or len({signs[level] for level in found}) < len(found):
                raise self._refusal(k, found)
            spins[:, k] = np.array([*(signs.get(level, 0) for level in levels), 0])[codes]
        return spins

    def describe(self, units: Iterable[int]) -> str:
        names = [repr(self.names[unit]) for unit in units]
        return f"column{'s' * (len(names) > 1)} {_listed(names)}"

    def _refusal(self, column: int, levels: set[Any]) -> ValueError:
        found = [f"{level:.15g}" for level in sorted(x for x in levels if not isinstance(x, str))]
        found += [repr(level) for level in sorted(x for x in levels if isinstance(x, str))]
        rule = "0/1, -1/+1, booleans, yes/no, or two other words"
        if words := self.words[column]:
            rule = " or ".join(map(repr, words)) + ", as in the fit"
        return ValueError(
            f"{self.describe([column])} holds {_listed(found)}, but must hold {rule}. "
            "Mark a missing value as NaN."
        )


def as_table(S: Any) -> Any:
    """A DataFrame or a NumPy matrix, with some rows and columns."""
    if hasattr(S, "toarray"):
        S = S.toarray()
    elif np.ma.is_masked(S):
        S = S.astype(float if _is_numeric(S) else object).filled(np.nan)
    elif not isinstance(S, pd.DataFrame):
        S = (
            pd.DataFrame(S.to_numpy(), columns=S.columns)
            if hasattr(S, "columns")
            else np.asarray(S)
        )
    if S.ndim != 2 or S.size == 0:
        raise ValueError(f"S must be a non-empty table of rows by units, but has shape {S.shape}")
    return S


def _is_numeric(table: Any) -> bool:
    dtypes = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes}
    return kinds <= set("iuf") or kinds == {"b"}


def _is_plain(integers: Array) -> bool:
    """Whether the whole table is 0/1 or -1/+1."""
    least = integers.min()
    return bool(integers.max() <= 1 and (least >= 0 or (least == -1 and integers.all())))


def _each_column(table: Any) -> Iterable[Any]:
    return (
        table.iloc[:, k] if hasattr(table, "iloc") else table[:, k] for k in range(table.shape[1])
    )


def _factorise(column: Any) -> tuple[Array, list[Any]]:
    """Each entry's place among the levels, or -1. A level is a number, a word, or None."""
    codes, values = pd.factorize(column)
    return codes, [_level(value) for value in values]


def _level(value: Any) -> float | str | None:
    if isinstance(value, Real | np.bool_):
        return float(value)
    text = (value.decode() if isinstance(value, bytes) else str(value)).strip().casefold()
    if text in _MISSING:
        return None
    try:
        return float(text)
    except ValueError:
        return text


def _signs(found: set[Any], levels: list[set[Any]]) -> dict[str, int]:
    """For a column that needs its own. One with a single word takes another column's pair."""
    if len(found) == 1:
        pairs = {frozenset(other) for other in levels if len(other) == 2 and found < other}
        found = set(pairs.pop()) if len(pairs) == 1 else found
    if not found or len(found) > 2 or not all(isinstance(word, str) for word in found):
        return {}
    # Beside a yes or a no, a strange word may well mean "missing". F and M are an exception.
    if found & _WORDS.keys() and found != {"f", "m"}:
        return {}
    return dict(zip(sorted(found), (-1, 1)[-len(found) :], strict=True))


def _listed(texts: list[str], most: int = 8) -> str:
    return ", ".join(texts[:most]) + f" and {len(texts) - most:,} more" * (len(texts) > most)
