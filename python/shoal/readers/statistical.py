"""Reads SPSS, Stata and SAS files, with their labels and their codes for a missing value."""

import io
import re
from functools import partial

import pandas as pd

from shoal.tables.meaning import Meaning
from shoal.tables.text.sheet import check_size
from shoal.tables.text.spellings import tidied

# For each kind of file: how it starts, and pyreadstat's function.
_KINDS = {
    "SPSS": (rb"\$FL[23]", "read_sav"),
    "Stata": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "read_dta"),
    "SAS": (rb"\0{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    "SAS transport": (rb"HEADER RECORD\*{7}LIB", "read_xport"),
}


def kind_of(data: bytes) -> str | None:
    return next((kind for kind, (start, _) in _KINDS.items() if re.match(start, data)), None)


def read(
    data: bytes, kind: str, encoding: str | None
) -> tuple[pd.DataFrame, dict[str, list[str]], dict[str, Meaning]]:
    """The codes, the labels in order of each column whose values all have one, and the meanings."""
    try:
        import pyreadstat
    except ImportError:
        raise ImportError(f"{kind} files need pyreadstat: pip install 'shoal[readstat]'") from None
    load = partial(getattr(pyreadstat, _KINDS[kind][1]), encoding=encoding)
    with_codes = {"user_missing": True} if kind == "SPSS" else {}
    _, facts = load(io.BytesIO(data), metadataonly=True, **with_codes)
    check_size(0, facts.number_rows or 0, facts.number_columns)
    frame = load(io.BytesIO(data))[0].infer_objects()
    orders, meanings = {}, {}
    for name, column in frame.items():
        labels = facts.variable_value_labels.get(name, {})
        ranges = [(each["lo"], each["hi"]) for each in facts.missing_ranges.get(name, [])]
        codes = {low for low, high in ranges if low == high}
        codes |= {code for code in labels if any(low <= code <= high for low, high in ranges)}
        codes |= {code for code in labels if isinstance(code, str) and kind == "Stata"}
        missing = [*map(_text, codes), *(labels[code] for code in codes & labels.keys())]
        known = {_text(code): tidied(labels[code]) for code in sorted(labels.keys() - codes)}
        if known and set(map(_text, column.dropna().unique())) <= {"", *known}:
            orders[name] = list(known.values())
        meanings[name] = Meaning(missing=sorted(missing), spellings=known if name in orders else {})
    return frame, orders, meanings


def _text(code: object) -> str:
    return str(code).removesuffix(".0")
