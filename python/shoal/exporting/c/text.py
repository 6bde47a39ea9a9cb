"""The pieces of C's syntax."""

import textwrap
from collections.abc import Iterable
from string import ascii_letters, digits

import numpy as np

from shoal._checks import Array

# No quote, backslash, star or question mark: these are safe in a string and in a comment.
_PLAIN = frozenset((ascii_letters + digits + " _-+.,:;()[]{}<>=!#%&'/|^~").encode())


def quoted(text: object) -> str:
    codes = str(text).encode(errors="backslashreplace")
    return '"' + "".join(chr(code) if code in _PLAIN else f"\\{code:03o}" for code in codes) + '"'


def literal(value: float, kind: str) -> str:
    if kind in ("short", "long"):
        return str(value)
    return str(np.float32(value)) + "f" if kind == "float" else repr(float(value))


def constant_array(label: str, values: Array, kind: str) -> str:
    texts = (literal(value, kind) for value in np.ravel(values))
    return array(f"static const {kind} {label}[{np.size(values)}]", texts)


def array(declaration: str, items: Iterable[str]) -> str:
    rows = [""]
    for item in items:
        if len(rows[-1]) + len(item) > 96:
            rows.append("")
        rows[-1] += f" {item},"
    return f"{declaration} = {{\n" + textwrap.indent("\n".join(rows), " ") + "\n};"
