"""Reads words and numbers from a column of strings.

ONNX can neither replace nor cut out a part of a string. So each token, and each binary digit of a
number's decimal digits, is found by a regular expression of its own.
"""

from string import punctuation

import numpy as np
from onnx import TensorProto

from shoal.exporting.onnx.graph import Graph
from shoal.tables import words
from shoal.tables.derived import MOST_DIGITS, WordScore

_DIGITS_BY_BIT = {1: "[13579]", 2: "[2367]", 4: "[4-7]", 8: "[89]"}
_AFTER_WHOLE = ",*(?:[^0-9,].*)?"


def word_score(add: Graph, text: str, score: WordScore) -> str:
    """`text` is a matrix of one column."""
    has_each = _matches(add, text, list(map(_pattern_of, score.tokens)))
    count = add("Max", add("ReduceSum", has_each, [1]), 1.0)
    return add("Div", add("MatMul", has_each, score.weights), add("Sqrt", count))


def first_number(add: Graph, text: str) -> str:
    n_whole, n_decimals = MOST_DIGITS
    worths = {}
    for bit, digits in _DIGITS_BY_BIT.items():
        for k in range(n_whole):
            worths[f"(?:[0-9][0-9,]*)?{digits}(?:,*[0-9]){{{k}}}{_AFTER_WHOLE}"] = bit * 10.0**k
        for k in range(n_decimals):
            worths[rf"[0-9][0-9,]*\.[0-9]{{{k}}}{digits}.*"] = bit / 10.0 ** (k + 1)
    bits = _matches(add, text, [f"[^0-9]*{pattern}" for pattern in worths])
    number = add("MatMul", bits, np.array([*worths.values()])[:, None])
    whole = f"(?s)[^0-9]*[0-9](?:,*[0-9]){{0,{n_whole - 1}}}{_AFTER_WHOLE}"
    return add("Where", add("RegexFullMatch", text, pattern=whole), number, np.nan)


def _matches(add: Graph, text: str, patterns: list[str]) -> str:
    """Rows by patterns, as 0 and 1."""
    found = (add("RegexFullMatch", text, pattern=f"(?s){pattern}") for pattern in patterns)
    return add("Cast", add("Concat", *found, axis=1), to=TensorProto.DOUBLE)


def _pattern_of(token: str) -> str:
    space, border = _any_of(" " + words.SEPARATORS), _any_of(" " + words.SEPARATORS + words.MARKS)
    inner = token.strip(" \n")
    letters = "".join(
        f"{space}+" if each == " " else _any_of(each + words.originals().get(each, ""))
        for each in inner
    )
    is_delimited = token.endswith(" ") and inner not in words.MARKS
    start = f"{space}*" if token[0] == "\n" else f"(?:.*{border})?" if is_delimited else ".*"
    return start + letters + (f"(?:{border}.*)?" if is_delimited else ".*")


def _any_of(characters: str) -> str:
    return "[" + "".join("\\" * (each in punctuation) + each for each in characters) + "]"
