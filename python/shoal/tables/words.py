"""Cuts a text into tokens, in a way that SQL and a regular expression can repeat exactly.

A text is put in lower case. Each of its `MARKS` becomes a word, and each run of spaces and
`SEPARATORS` one space. It then starts with a line break and a space, and ends with a space. It has
a token if that is a piece of the result.

A token is a word between two spaces, two such words in a row, the first word after the line break,
or in a script that writes no spaces, one or two characters.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import sparse

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))).replace(" ", "")
SEPARATORS = _SPACES + (
    "'()*,-./:;[]_|"
    "\u00ab\u00bb\u2013\u2014\u2018\u2019\u201c\u201d\u2026\u060c\u0964\u3001\u3002\uff0c"
)
MARKS = '!"#$%&?@'  # Each is a word of its own.
# Thai, Lao, Tibetan, Burmese, Khmer, kana, Chinese characters, and emoji.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0001faff]+"
)
_LAST_CASED = 0x1E943  # No later character has a lower case.


@cache
def _translation() -> dict[int, str]:
    """Each character becomes one, whatever stands beside it, unlike with `str.lower`."""
    lowered = {code: chr(code).lower()[0] for code in range(_LAST_CASED + 1)}
    found = {code: own for code, own in lowered.items() if own != chr(code)}
    found |= {ord(mark): f" {mark} " for mark in MARKS}
    return found | {ord("\u03c2"): "\u03c3"} | dict.fromkeys(map(ord, SEPARATORS), " ")


@cache
def originals() -> dict[str, str]:
    """For a character of a token, the others that a text may have in its place."""
    found = defaultdict[str, str](str)
    for code, own in _translation().items():
        found[own] += chr(code)
    return dict(found)


def tokens_of(text: str) -> set[str]:
    plain = text.translate(_translation())
    words = plain.split()
    found = {f" {word} " for word in words}
    found.update(f" {a} {b} " for a, b in pairwise(words) if a not in MARKS and b not in MARKS)
    found.update(f"\n {word} " for word in words[:1])
    for run in () if plain.isascii() else _UNSPACED.findall(plain):
        found.update(run, map("".join, pairwise(run)))
    return found


def presence(
    texts: Iterable[str], places: dict[str, int], *, grows: bool = False
) -> sparse.csr_array:
    """Texts by tokens, with a 1 where one has the other. If it `grows`, `places` gets new ones."""
    columns: list[int] = []
    starts = [0]
    for text in texts:
        tokens = tokens_of(text)
        if grows:
            columns += [places.setdefault(token, len(places)) for token in tokens]
        else:
            columns += [places[token] for token in tokens if token in places]
        starts.append(len(columns))
    shape = len(starts) - 1, len(places)
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape).sorted_indices()


def shares(present: sparse.csr_array) -> sparse.csr_array:
    """What each token counts for: 1 over the root of the number that its text has."""
    counts = np.diff(present.indptr)
    values = np.repeat(np.maximum(counts, 1) ** -0.5, counts)
    return sparse.csr_array((values, present.indices, present.indptr), present.shape)
