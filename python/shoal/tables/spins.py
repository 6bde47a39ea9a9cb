"""Two-valued columns as int8 spins: -1, +1, and 0 for a missing value.

0/1, -1/+1 and the usual words for yes and no say their own sign. For a column of two other numbers
or words, the training table decides.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from shoal._checks import Array
from shoal._slices import row_slices
from shoal._text import joined, listed, plural
from shoal.tables import frames, usual_scales
from shoal.tables.frames import Table, TableLike
from shoal.tables.meaning import MISSING

# A value without its spelling: a number, or a word in lower case.
Level: TypeAlias = float | str
# The sign of each level of a column whose levels do not say their own.
Words: TypeAlias = dict[Level, int]

_OFF = ("n", "no", "nay", "f", "false", "off", "-", "disagree", "against", "absent", "incorrect")
_ON = ("y", "yes", "yea", "aye", "t", "true", "on", "+", "agree", "for", "present", "correct")
_USUAL_WORDS: Words = {word: 1 if word in _ON else -1 for word in _OFF + _ON}
_NUMBERS: Words = {0.0: -1, -1.0: -1, 1.0: 1}
_MOST_LEVELS = 24  # A column with more is refused anyway, even as an ordinal scale.


@dataclass(frozen=True)
class Spellings:
    """What one column holds."""

    first: dict[Level, object]  # each level, with its first spelling
    order: tuple[Level | None, ...] = ()  # all the levels of an ordered category, lowest first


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
    """The first few levels of each column, or in a table of plain numbers, the two extremes."""
    if _is_numeric(table):
        numbers = np.asarray(table)
        ends = np.column_stack([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
        return [
            Spellings({float(end): end for end in pair if end == end}) for pair in ends.tolist()
        ]
    return all_spellings(table)


def all_spellings(table: Table) -> list[Spellings]:
    """The first few levels of each column."""
    found = []
    for column in each_column(table):
        first: dict[Level, object] = {}
        for value in pd.factorize(column)[1][: 50 * _MOST_LEVELS]:
            level = level_of(value)
            if level is not None and len(first) < _MOST_LEVELS:
                first.setdefault(level, value)
        is_ordered = getattr(column.dtype, "ordered", False)
        order = tuple(map(level_of, column.dtype.categories)) if is_ordered else ()
        found.append(Spellings(first, order))
    return found


def join_spellings(first: list[Spellings], second: list[Spellings]) -> list[Spellings]:
    """The spellings of two blocks of rows together. The earlier block's spelling is kept."""
    return [
        Spellings(later.first | earlier.first, max(earlier.order, later.order, key=len))
        for earlier, later in zip(first, second, strict=True)
    ]


def learn_words(spellings: list[Spellings]) -> dict[int, Words]:
    """For each column whose values do not say their own sign, which is -1 and which is +1."""
    pairs = {frozenset(column.first) for column in spellings if len(column.first) == 2}
    usual_pairs = [pair for pair in pairs if _say_their_signs(pair)]
    learned = {}
    for place, column in enumerate(spellings):
        levels = frozenset(column.first)
        if len(levels) == 1:  # Its other level is the one that it declares, or another column's.
            if len(column.order) == 2:
                matching = [frozenset(level for level in column.order if level is not None)]
            else:
                matching = [pair for pair in pairs if levels < pair]
            levels = matching[0] if len(matching) == 1 else levels
        if len(levels) <= 2 and not _say_their_signs(levels):
            ascending = _ascending(levels, column.order, usual_pairs)
            if ascending:
                learned[place] = dict(zip(ascending, (-1, 1)[-len(levels) :], strict=True))
    return learned


def _say_their_signs(levels: frozenset[Level]) -> bool:
    usual = signs_of(None)
    return levels <= usual.keys() and len({usual[level] for level in levels}) == len(levels)


def _ascending(
    levels: frozenset[Level], order: tuple[Level | None, ...], usual_pairs: list[frozenset[Level]]
) -> list[Level]:
    """One or two levels, of which the last is +1. There are none if the column must be refused."""
    if levels <= set(order):
        return sorted(levels, key=order.index)
    if len(levels) == 2 and (ordered := usual_scales.in_order(levels)):
        return ordered
    if levels == {1.0, 2.0} or levels == {"f", "m"}:
        return sorted(levels, key=str)
    words = [level for level in levels if isinstance(level, str)]
    usual = levels & signs_of(None).keys()
    # Beside a yes or a no, a strange value may well mean "missing", as in y/u or 1/9. That is
    # assumed if other columns give the same yes or no its usual partner.
    if usual == levels or any(usual & pair for pair in usual_pairs):
        return []
    if not words:
        return sorted(levels, key=float) if len(levels) == 2 else []
    if len(words) < len(levels) or (usual and max(map(len, words)) > 1):
        return []
    # A single letter may be a mere code, as in C/T or N/S. A usual one keeps its usual sign.
    return sorted(levels, key=lambda word: (signs_of(None).get(word, 0), word))


def words_for(off: object, on: object) -> Words:
    """The words of a column with these two values. It needs none if they say their own sign."""
    levels = level_of(off), level_of(on)
    if [signs_of(None).get(level) for level in levels if level is not None] == [-1, 1]:
        return {}
    return {level: sign for level, sign in zip(levels, (-1, 1), strict=True) if level is not None}


def signs_of(words: Words | None) -> Words:
    """The sign of each level that a column with these words, or with none, may hold."""
    if words and not any(isinstance(level, str) for level in words):
        return dict(words)
    return {**_NUMBERS, **(words or _USUAL_WORDS)}


def read_spins(table: Table, words: dict[int, Words], names: Sequence[Hashable]) -> Array:
    """The spins of a table from `as_spin_table`. A column that is not two-valued is an error."""
    if _is_numeric(table) and not _is_in_own_numbers(table, words):
        return _read_numbers(np.asarray(table), names)
    spins = np.empty(table.shape, np.int8)
    for place, column in enumerate(each_column(table)):
        signs = signs_of(words.get(place))
        codes, distinct = pd.factorize(column)
        levels = [level_of(value, words.get(place)) for value in distinct]
        found = {level for level in levels if level is not None}
        if not found <= signs.keys() or len({signs[level] for level in found}) < len(found):
            raise _refusal(names[place], found, words.get(place))
        # The code of a missing value is -1, which picks the final 0.
        spins[:, place] = np.array(
            [0 if level is None else signs[level] for level in [*levels, None]]
        )[codes]
    return spins


def _is_in_own_numbers(table: Table, words: dict[int, Words]) -> bool:
    """A model of columns such as 1/2 also takes a table of -1/+1, as its own samples are."""
    numbered = [place for place, own in words.items() if own and _NUMBERS.keys() - signs_of(own)]
    if not numbered:
        return False
    numbers = np.asarray(table)[:, numbered]
    return not ((numbers == -1).any() and ((abs(numbers) == 1) | (numbers != numbers)).all())


def level_of(value: object, words: Words | None = None) -> Level | None:
    """The value as a `Level`. A mark of a missing value is None, unless it is among the `words`."""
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


def each_column(table: Table) -> Iterator[Table]:
    for place in range(table.shape[1]):
        if isinstance(table, pd.DataFrame):
            yield frames.plain_column(table.iloc[:, place])
        else:
            yield table[:, place]


def listed_levels(levels: Sequence[Level]) -> str:
    """The first few, for a message."""
    texts = [repr(level) if isinstance(level, str) else f"{level:.15g}" for level in levels[:8]]
    return joined(texts, len(levels))


def _refusal(name: Hashable, levels: set[Level], words: Words | None) -> ValueError:
    found = listed_levels(sorted(levels, key=lambda level: (isinstance(level, str), level)))
    rule = "0/1, -1/+1, booleans, yes/no, or two other words or numbers"
    if words:
        rule = " or ".join(listed_levels([level]) for level in words) + ", as in the fit"
    return ValueError(
        f"column {name!r} holds {found}, but must hold {rule}. Mark a missing value as NaN."
    )
