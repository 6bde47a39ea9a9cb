"""Two-valued columns as int8 spins: -1, +1, and 0 for a missing value.

Numbers and the usual words for yes and no say their own sign. For a column of two other words, the
training table decides.
"""

from collections.abc import Hashable, Iterator, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from shoal._checks import Array
from shoal._slices import row_slices
from shoal._text import joined, listed, plural
from shoal.tables import frames
from shoal.tables.files.cells import MISSING
from shoal.tables.frames import Table, TableLike

# A value without its spelling: a number, or a word in lower case.
Level: TypeAlias = float | str
# Each level of one column, with its first spelling.
Spellings: TypeAlias = dict[Level, object]
Words: TypeAlias = dict[str, int]

_OFF = ("n", "no", "nay", "f", "false", "off", "-", "disagree", "against", "absent", "incorrect")
_ON = ("y", "yes", "yea", "aye", "t", "true", "on", "+", "agree", "for", "present", "correct")
_USUAL_WORDS = dict.fromkeys(_OFF, -1) | dict.fromkeys(_ON, 1)
_NUMBERS = {0.0: -1, -1.0: -1, 1.0: 1}
_MOST_LEVELS = 12  # A column with more than two is refused anyway.


def as_spin_table(S: TableLike) -> Table:
    """A DataFrame or a NumPy matrix, with some rows and columns."""
    table = frames.as_container(S)
    if sparse.issparse(table):
        table = table.toarray()
    if table.ndim != 2 or table.size == 0:
        raise ValueError(
            f"S must be a non-empty table of rows by units, but has shape {table.shape}"
        )
    return table


def match_columns(table: Table, names: tuple[Hashable, ...]) -> Table:
    """The columns in the order of `names`. Columns that are only numbered match by position."""
    n_units = len(names)
    given = tuple(getattr(table, "columns", names))
    if given != names and len(set(given)) == len(given) == n_units and set(given) == set(names):
        return table.iloc[:, [given.index(name) for name in names]]
    if table.shape[1] != n_units:
        raise ValueError(f"S has {table.shape[1]:,} columns, but the model has {n_units:,} units")
    if given != names and tuple(range(n_units)) not in (given, names):
        lacking = [name for name in names if name not in given] or list(names)
        raise ValueError(f"S lacks the model's {plural('column', len(lacking))} {listed(lacking)}")
    return table


def find_spellings(table: Table) -> list[Spellings]:
    """The first few levels of each column. A table of plain numbers needs none."""
    if _is_numeric(table):
        return [{} for _ in range(table.shape[1])]
    found = []
    for column in _each_column(table):
        spellings: Spellings = {}
        for value in pd.factorize(column)[1]:
            level = level_of(value)
            if level is not None and len(spellings) < _MOST_LEVELS:
                spellings.setdefault(level, value)
        found.append(spellings)
    return found


def join_spellings(first: list[Spellings], second: list[Spellings]) -> list[Spellings]:
    """Those of two blocks of rows."""
    return [later | earlier for earlier, later in zip(first, second, strict=True)]


def learn_words(spellings: list[Spellings]) -> dict[int, Words]:
    """The signs of the columns that need their own. The later word in the alphabet is +1."""
    pairs = {frozenset(levels) for levels in spellings if len(levels) == 2}
    learned = {}
    for place, levels in enumerate(map(set, spellings)):
        if len(levels) == 1:  # A column with a single word takes another column's pair.
            matching = [pair for pair in pairs if levels < pair]
            levels = set(matching[0]) if len(matching) == 1 else levels
        words = sorted(level for level in levels if isinstance(level, str))
        # Beside a yes or a no, a strange word may well mean "missing". F and M are an exception.
        has_usual_word = bool(levels & _USUAL_WORDS.keys()) and levels != {"f", "m"}
        if 1 <= len(words) == len(levels) <= 2 and not has_usual_word:
            signs = (-1, 1) if len(words) == 2 else (1,)
            learned[place] = dict(zip(words, signs, strict=True))
    return learned


def words_for(off: object, on: object) -> Words:
    """The words of a column with these two values. It needs none if they say their own sign."""
    levels = level_of(off), level_of(on)
    if [signs_of(None).get(level) for level in levels] == [-1, 1]:
        return {}
    return {
        level: sign for level, sign in zip(levels, (-1, 1), strict=True) if isinstance(level, str)
    }


def signs_of(words: Words | None) -> dict[Any, int]:
    """The sign of each level that a column with these words, or with none, may hold."""
    return {**(words or _USUAL_WORDS), **_NUMBERS}


def read_spins(table: Table, words: dict[int, Words], names: Sequence[Hashable]) -> Array:
    """`table` comes from `as_spin_table`. A column that is not two-valued is an error."""
    if _is_numeric(table):
        return _read_numbers(np.asarray(table), names)
    spins = np.empty(table.shape, np.int8)
    for place, column in enumerate(_each_column(table)):
        signs = signs_of(words.get(place))
        codes, distinct = pd.factorize(column)
        levels = [level_of(value, words.get(place)) for value in distinct]
        found = {level for level in levels if level is not None}
        if not found <= signs.keys() or len({signs[level] for level in found}) < len(found):
            raise _refusal(names[place], found, words.get(place))
        # The code of a missing value is -1, which picks the final 0.
        spins[:, place] = np.array([*(signs.get(level, 0) for level in levels), 0])[codes]
    return spins


def level_of(value: object, words: Words | None = None) -> Level | None:
    """None for a text that marks a missing value, unless it is one of the column's own words."""
    if isinstance(value, Real | np.bool_):
        return float(value)
    text = (value.decode() if isinstance(value, bytes) else str(value)).strip().casefold()
    if text in MISSING and text not in (words or {}):
        return None
    try:
        return float(text)
    except ValueError:
        return text


def _read_numbers(numbers: Array, names: Sequence[Hashable]) -> Array:
    if numbers.dtype.kind in "biu" and _has_one_coding(numbers):
        return 2 * (numbers > 0).view(np.int8) - np.int8(1)
    spins = np.empty(numbers.shape, np.int8)
    has_zero, has_minus, has_other = np.zeros((3, numbers.shape[1]), bool)
    for rows in row_slices(*numbers.shape):
        part = numbers[rows]
        is_on, is_zero, is_minus = part == 1, part == 0, part == -1
        is_number = part == part
        has_zero |= is_zero.any(axis=0)
        has_minus |= is_minus.any(axis=0)
        has_other |= (is_number ^ (is_on | is_zero | is_minus)).any(axis=0)
        spins[rows] = is_on.view(np.int8) - (is_zero | is_minus).view(np.int8)
    is_wrong = (has_zero & has_minus) | has_other
    if is_wrong.any():
        place = int(is_wrong.argmax())
        found = pd.factorize(numbers[:, place].astype(float))[1]
        raise _refusal(names[place], set(found.tolist()), None)
    return spins


def _has_one_coding(integers: Array) -> bool:
    """Whether the whole table is 0/1, or the whole table is -1/+1."""
    least = integers.min()
    return bool(integers.max() <= 1 and (least >= 0 or (least == -1 and integers.all())))


def _is_numeric(table: Table) -> bool:
    """Whether NumPy can hold the table as one matrix of numbers, or as one of booleans."""
    dtypes = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in dtypes}
    return kinds <= set("iuf") or kinds == {"b"}


def _each_column(table: Table) -> Iterator[Any]:
    for place in range(table.shape[1]):
        if isinstance(table, pd.DataFrame):
            yield frames.plain_column(table.iloc[:, place])
        else:
            yield table[:, place]


def _refusal(name: Hashable, levels: set[Level], words: Words | None) -> ValueError:
    numbers = sorted(level for level in levels if not isinstance(level, str))
    texts = sorted(level for level in levels if isinstance(level, str))
    shown = [f"{number:.15g}" for number in numbers[:8]] + [repr(text) for text in texts[:8]]
    rule = "0/1, -1/+1, booleans, yes/no, or two other words"
    if words:
        rule = " or ".join(map(repr, words)) + ", as in the fit"
    return ValueError(
        f"column {name!r} holds {joined(shown[:8], len(levels))}, but must hold {rule}. "
        "Mark a missing value as NaN."
    )
