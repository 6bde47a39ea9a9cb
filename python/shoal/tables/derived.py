"""Columns of numbers that an additive model or a blend derives from a table's categories.

`Schema.code` puts them after the table's own. Each has `width` columns, and comes from the table's
`sources`. A score has one for each of the model's outputs. `supervised/deriving.py` learns them.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.tables import words

MOST_DIGITS = 12, 6  # of a number in a text, before its point and after it
_FIRST_NUMBER = re.compile(r"([0-9][0-9,]*)(?:\.([0-9]+))?")


@dataclass(frozen=True, eq=False)
class FirstNumber:
    """The first number in a text, as in "74 bhp". It has no sign, and its commas are dropped."""

    column: int
    width, title = 1, "number"

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.column,)

    def of_texts(self, texts: list[str]) -> Array:
        found = np.full((len(texts), 1), np.nan)
        for row, match in enumerate(map(_FIRST_NUMBER.search, texts)):
            if match and len(whole := match[1].replace(",", "")) <= MOST_DIGITS[0]:
                found[row] = float(f"{whole}.{(match[2] or '')[: MOST_DIGITS[1]]}")
        return found


@dataclass(frozen=True, eq=False)
class WordScore:
    """The sum of the weights of a text's tokens, over the root of their number."""

    column: int
    tokens: list[str]  # as `words.py` cuts them
    weights: Array  # tokens by outputs
    shares: Array  # of the training rows, that have each token
    errors: Array  # the standard error of each token's weights, were the others known
    title = "words"

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return int(self.weights.shape[1])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {token: place for place, token in enumerate(self.tokens)}

    def design(self, texts: list[str]) -> sparse.csr_array:
        return words.shares(words.presence(texts, self._places))

    def of_texts(self, texts: list[str]) -> Array:
        return self.design(texts) @ self.weights


@dataclass(frozen=True, eq=False)
class Cross:
    """A weight for each combination of some categories' levels that training saw, or else 0.

    A combination's key has a digit for each column: 0 if it is missing, and else its code plus 2.
    """

    sources: tuple[int, ...]
    radices: tuple[int, ...]
    keys: Array  # ascending
    weights: Array  # keys by outputs
    shares: Array
    errors: Array
    title = "cross"

    @property
    def width(self) -> int:
        return int(self.weights.shape[1])

    @property
    def strides(self) -> Array:
        return np.cumprod([1, *self.radices[:0:-1]])[::-1]

    def keys_of(self, coded: Array) -> Array:
        return np.nan_to_num(coded[:, self.sources] + 2).astype(np.int64) @ self.strides

    def places_of(self, coded: Array) -> Array:
        """Each row's place among the keys, or else their number."""
        keys = self.keys_of(coded)
        places = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, -1)[places] == keys, places, len(self.keys))

    def of_codes(self, coded: Array) -> Array:
        return np.pad(self.weights, [(0, 1), (0, 0)])[self.places_of(coded)]


Score: TypeAlias = WordScore | Cross
Derived: TypeAlias = FirstNumber | WordScore | Cross
