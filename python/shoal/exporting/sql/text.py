"""The pieces of SQL's syntax, and values that an expression uses more than once."""

import re
from collections.abc import Iterable, Sequence

MOST_CHARACTERS = 100_000_000
_MOST_NAMED = 2000  # SQLite's limit on the columns of a SELECT
_MOST_REPEATED = 1_000_000  # characters
_TERMS_IN_BRACKETS = 16
_MOST_BRANCHES = 6  # in one CASE. More are split in halves, which are searched faster.
DIGITS = "'0123456789'"
# Stands for a shared value until the end. No text of the user's can look like it.
_PLACEHOLDER = re.compile("\0(\\d+)\0")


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


def like_any(text: str, *patterns: str) -> str:
    """Whether it matches one of these patterns of GLOB's."""
    return "(" + " OR ".join(f"{text} GLOB '{pattern}'" for pattern in patterns) + ")"


def among(text: str, words: Iterable[str]) -> str:
    return f"{text} IN ({', '.join(map(string, sorted(set(words))))})"


def check_length(n_characters: float) -> None:
    if n_characters > MOST_CHARACTERS:
        raise ValueError(
            f"the SQL would have over {MOST_CHARACTERS:,} characters. Export a smaller model: one "
            "with fewer classes or interactions, or a pruned network."
        )


class SharedValues:
    """Values that are written out wherever they are used, or if that is too long, named once.

    A plain expression serves in more places than one with subqueries, so it is usually preferred.
    """

    def __init__(self, column_names: Sequence[str], *, prefers_plain: bool) -> None:
        self._prefers_plain = prefers_plain
        self._texts: list[str] = []
        self._lengths: list[int] = []  # once each is written out
        self._depths: list[int] = []  # 0 for a value that uses no other
        self._prefix = "v"
        while any(re.fullmatch(f"{self._prefix}\\d+", name.lower()) for name in column_names):
            self._prefix += "v"

    def share(self, text: str) -> str:
        """A placeholder for this value, which may itself use earlier ones."""
        self._lengths.append(self._written_length(text))
        self._depths.append(max((self._depths[used] + 1 for used in _uses(text)), default=0))
        self._texts.append(text)
        return f"\0{len(self._texts) - 1}\0"

    def resolve(self, expressions: Sequence[str]) -> list[str]:
        """The expressions with their placeholders replaced, by the values or by their names."""
        repeated = sum(self._written_length(text) - len(text) for text in expressions)
        if self._prefers_plain and repeated <= _MOST_REPEATED:
            return [self._written_out(text) for text in expressions]
        return [self._with_subqueries(text) for text in expressions]

    def _written_length(self, text: str) -> int:
        return len(text) + sum(self._lengths[used] for used in _uses(text))

    def _written_out(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._written_out(self._texts[int(found[1])]), text)

    def _with_subqueries(self, text: str) -> str:
        """A subquery without a FROM of its own is one that SQLite does not write out again."""
        needed = set(_uses(text))
        for depth in range(max(self._depths), -1, -1):
            own = sorted(value for value in needed if self._depths[value] == depth)
            needed.update(used for value in own for used in _uses(self._texts[value]))
            for first in range(0, len(own), _MOST_NAMED):
                named = ",\n".join(
                    f"{self._texts[value]} AS {self._prefix}{value}"
                    for value in own[first : first + _MOST_NAMED]
                )
                text = f"(SELECT {text}\nFROM (SELECT {named}) AS {self._prefix}{own[first]}s)"
        return _PLACEHOLDER.sub(f"{self._prefix}\\1", text)


def _uses(text: str) -> list[int]:
    return list(map(int, _PLACEHOLDER.findall(text)))
