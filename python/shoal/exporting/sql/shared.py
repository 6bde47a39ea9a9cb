"""Values that an expression uses more than once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from shoal._checks import Array
from shoal.exporting.sql.text import number

_MOST_NAMED = 1600  # PostgreSQL's limit on the columns of a SELECT is 1,664, and SQLite's 2,000.
_MOST_REPEATED = 1_000_000  # characters
# Stands for a shared value until the end. No text of the user's can look like it.
_PLACEHOLDER = re.compile("\0(\\d+)\0")


@dataclass(frozen=True)
class _Query:
    """What stands before and after the list of a SELECT that gives one row."""

    before: str = "SELECT "
    after: str = ""


_PLAIN = _Query()


@dataclass(frozen=True)
class _Value:
    text: str
    query: _Query
    uses: frozenset[int]
    depth: int  # 0 if it uses no other
    length: int  # once it is written out


class SharedValues:
    """Values that are written out wherever they are used, or if that is too long, named once.

    A plain expression serves in more places than one with subqueries, so it is usually preferred.
    """

    def __init__(
        self, column_names: Sequence[str], dialect: str | None, *, prefers_plain: bool
    ) -> None:
        self.dialect, self._prefers_plain = dialect, prefers_plain
        self._values: list[_Value] = []
        self.prefix = "v"  # With a number after it, it is no column's name.
        while any(re.fullmatch(f"{self.prefix}.?\\d+", name.lower()) for name in column_names):
            self.prefix += "v"
        # SQLite keeps a subquery without a FROM as it is. PostgreSQL would write it out again.
        self.fence = " OFFSET 0" if dialect == "postgresql" else ""

    def share(self, text: str, query: _Query = _PLAIN) -> str:
        """A placeholder for this value, which may itself use earlier ones."""
        uses = frozenset(_uses(text + query.after))
        depth = max((self._values[used].depth + 1 for used in uses), default=0)
        self._values.append(_Value(text, query, uses, depth, self._written_length(text)))
        return f"\0{len(self._values) - 1}\0"

    def seal(self, text: str) -> str:
        """Like `share`, but the values that it uses are named within it.

        SQLite's parser allows about ten levels of values, and these then count as one.
        """
        return self.share(self._with_subqueries(text))

    def columns_of_table(self, width: int) -> list[str]:
        """The names that `aggregate` gives to the columns of its table."""
        return [f"{self.prefix}w{place}" for place in range(width)]

    def aggregate(
        self, results: Sequence[str], labels: Sequence[str], numbers: Array, source: str
    ) -> list[str]:
        """Placeholders for the results of one query of a table of constants, which is named w.

        Each row has its label, and then its numbers. `source` is what follows FROM.
        """
        rows = ",\n".join(
            f"({label},{','.join(map(number, own))})"
            for label, own in zip(labels, numbers.tolist(), strict=True)
        )
        names = ",".join(self.columns_of_table(1 + numbers.shape[1]))
        query = _Query(f"WITH w({names}) AS (VALUES\n{rows})\nSELECT ", f"\nFROM {source}")
        self._prefers_plain = False
        return [self.share(result, query) for result in results]

    def resolve(self, expressions: Sequence[str]) -> list[str]:
        """The expressions with their placeholders replaced, by the values or by their names."""
        repeated = sum(self._written_length(text) - len(text) for text in expressions)
        if self._prefers_plain and repeated <= _MOST_REPEATED:
            return [self._written_out(text) for text in expressions]
        return [self._with_subqueries(text) for text in expressions]

    def _written_length(self, text: str) -> int:
        return len(text) + sum(self._values[used].length for used in _uses(text))

    def _written_out(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda own: self._written_out(self._values[int(own[1])].text), text)

    def _with_subqueries(self, text: str) -> str:
        needed, values = set(_uses(text)), self._values
        for depth in range(max((value.depth for value in values), default=-1), -1, -1):
            own = sorted(place for place in needed if values[place].depth == depth)
            needed.update(used for place in own for used in values[place].uses)
            own.sort(key=lambda place: values[place].query is not _PLAIN)
            sources = []
            for query, group in groupby(own, lambda place: values[place].query):
                places = list(group)
                for first in range(0, len(places), _MOST_NAMED):
                    part = places[first : first + _MOST_NAMED]
                    named = ",\n".join(f"{values[k].text} AS {self.prefix}{k}" for k in part)
                    select = f"{query.before}{named}{query.after}{self.fence}"
                    sources.append(f"({select}) AS {self.prefix}s{part[0]}")
            if sources:
                text = f"(SELECT {text}\nFROM {', '.join(sources)})"
        return _PLACEHOLDER.sub(f"{self.prefix}\\1", text)


def _uses(text: str) -> list[int]:
    return list(map(int, _PLACEHOLDER.findall(text)))
