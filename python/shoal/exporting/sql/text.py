"""The pieces of SQL's syntax that SQLite and DuckDB share."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

MOST_CHARACTERS = 100_000_000
_TERMS_IN_BRACKETS = 16
_MOST_BRANCHES = 6  # in one CASE. More are split in halves, which are searched faster.
DIGITS = "'0123456789'"


def string(text: object) -> str:
    return _quoted(text, "'")


def identifier(name: object) -> str:
    if name == "":
        raise ValueError("SQL cannot name a column whose name is empty. Rename it, and fit again.")
    return _quoted(name, '"')


def _quoted(value: object, mark: str) -> str:
    text = str(value)
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError(f"SQL cannot hold the text {text!r}, which has a NUL or a lone surrogate")
    return mark + text.replace(mark, 2 * mark) + mark


def number(value: float) -> str:
    """A float literal. Without an exponent, DuckDB would read it as a decimal of fixed width."""
    text = repr(float(value))
    text = text if "e" in text else text.removesuffix(".0") + "e0"
    return f"({text})" if text.startswith("-") else text


def total(terms: Sequence[str]) -> str:
    """Their sum. SQLite nests at most 1,000 deep, and each + in a row would add a level."""
    while len(terms) > _TERMS_IN_BRACKETS:
        firsts = range(0, len(terms), _TERMS_IN_BRACKETS)
        terms = [total(terms[first : first + _TERMS_IN_BRACKETS]) for first in firsts]
    return "(" + "\n+ ".join(terms) + ")" if terms else "0e0"


def case(branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    """The result of the first test that holds."""
    listed = "".join(f"WHEN {test} THEN {result} " for test, result in branches)
    return f"CASE {listed}ELSE {otherwise} END" if listed else otherwise


def by_range(x: str, borders: Sequence[float], results: Sequence[str]) -> str:
    """The result for the range that holds x. There is one more of them than of the borders."""
    if len(borders) <= _MOST_BRANCHES:
        tests = [f"{x} < {number(border)}" for border in borders]
        return case(zip(tests, results, strict=False), results[-1])
    middle = len(borders) // 2
    below = by_range(x, borders[:middle], results[: middle + 1])
    above = by_range(x, borders[middle + 1 :], results[middle + 1 :])
    return case([(f"{x} < {number(borders[middle])}", below)], above)


def interpolated(x: str, knots: Sequence[float], values: Sequence[float]) -> str:
    """Linear between the knots, and constant beyond them."""
    lines = [
        f"{number(start)} + {number((end - start) / (high - low))} * ({x} - {number(low)})"
        for (low, high), (start, end) in zip(pairwise(knots), pairwise(values), strict=True)
    ]
    return by_range(x, knots, [number(values[0]), *lines, number(values[-1])])


def like_any(text: str, *patterns: str) -> str:
    """Whether it matches one of these patterns of GLOB's."""
    return "(" + " OR ".join(f"{text} GLOB '{pattern}'" for pattern in patterns) + ")"


def holds_text(raw: str) -> str:
    return f"TYPEOF({raw}) IN ('text', 'VARCHAR')"


def remainder(x: str, divisor: int) -> str:
    """PostgreSQL has no % for floats."""
    return f"({x} - {divisor} * FLOOR({x} / {number(divisor)}))"


def among(text: str, words: Iterable[str]) -> str:
    return f"{text} IN ({', '.join(map(string, sorted(set(words))))})"


def check_length(n_characters: float) -> None:
    if n_characters > MOST_CHARACTERS:
        raise ValueError(
            f"the SQL would have over {MOST_CHARACTERS:,} characters. Export a smaller model: one "
            "with fewer classes or interactions, or a pruned network."
        )
