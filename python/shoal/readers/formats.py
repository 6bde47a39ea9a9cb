"""Opens a table of any supported kind. The kind is told by the content."""

import datetime
import gzip
import io
import re
import sys
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np

from shoal._checks import Array
from shoal._text import listed
from shoal._warnings import warn
from shoal.readers import layout, statistical
from shoal.readers.delimited import decoded, read_delimited
from shoal.readers.grid import TEXT
from shoal.readers.idx import is_idx, parse_idx
from shoal.tables.meaning import Meaning
from shoal.tables.text.numerals import is_numeral
from shoal.tables.text.sheet import (
    MOST_BYTES,
    UNNAMED,
    Hints,
    Sheet,
    check_size,
    numbered,
    text_column,
)

_ARFF_TYPE = re.compile(r"""(?i)@attribute\s+('.*?'|".*?"|\S+)\s+(?:integer|date)\b.*""")
_INDEX = re.compile(r"__index_level_(\d+)__")  # pandas' name in Parquet for one that has none
_ARFF_COMMENT = re.compile(r"""('(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")|(?<!\S)%.*""")


def read_sheet(path: str, hints: Hints) -> Sheet:
    """The cells of a file in any supported format. `path` may be "-", for standard input."""
    with unpacked(path) as data:
        sheet = _parse(data, hints)
        if not (sheet.columns and len(sheet.rows)):
            raise ValueError("it has no rows of data")
    has_labels = _has_row_labels(sheet) if hints.row_labels is None else hints.row_labels
    names = _distinct_names(sheet.names)
    return replace(sheet, names=names, has_row_labels=has_labels).as_told(hints)


def _has_row_labels(sheet: Sheet) -> bool:
    """pandas and R write them first, without a name. Dates, years and measurements are data."""
    cells = list(map(_text, sheet.columns[0][:1000].tolist()))
    if sheet.names[0] != UNNAMED.format(0) or len(set(cells)) < len(cells):
        return False
    if all(map(str.isdecimal, cells)):
        return not all(1800 <= int(cell) < 2200 for cell in cells)
    return not any(map(is_numeral, cells))


def _distinct_names(names: list[str]) -> list[str]:
    """A repeated name gets a number, as in pandas."""
    taken, endings, distinct = (
        set(names),
        defaultdict[str, Iterator[int]](lambda: count(1)),
        dict[str, str](),
    )
    for name in names:
        free = (own for k in endings[name] if (own := f"{name}.{k}") not in taken)
        distinct[next(free) if name in distinct else name] = name
    if renamed := [own for own, name in distinct.items() if own != name]:
        warn(f"Repeated names become {listed(renamed)}. If that row is data, pass --no-header.")
    return list(distinct)


@contextmanager
def _reading_as(kind: str) -> Iterator[None]:
    """Turns a library's own exception for a damaged file into a ValueError."""
    try:
        yield
    except (ValueError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise ValueError(f"it is not a valid {kind} file ({error})") from None


@contextmanager
def unpacked(path: str) -> Iterator[bytes]:
    """The bytes of a file, or of standard input for "-", after any gzip. Errors get its name."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            check_size(0 if path == "-" else Path(path).stat().st_size)
            data = file.read(MOST_BYTES + 1)
        if data[:2] == b"\x1f\x8b":
            # The last four bytes give the size, and deflate packs at most 1,032 to 1.
            if MOST_BYTES < int.from_bytes(data[-4:], "little") < 1032 * len(data):
                raise ValueError(f"it is truncated, or unpacks to over {MOST_BYTES:,} bytes")
            with _reading_as("gzip"), gzip.open(io.BytesIO(data)) as stream:
                data = stream.read(MOST_BYTES + 1)
        check_size(len(data))
        yield data
    except ValueError as error:
        raise ValueError(f"{'standard input' if path == '-' else path}: {error}") from None


def _parse(data: bytes, hints: Hints) -> Sheet:
    if data.startswith(b"PK\x03\x04"):
        with _reading_as("xlsx or npz"), zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            if not (arrays := [name for name in archive.namelist() if name.endswith(".npy")]):
                return _workbook(data, hints)
            data = archive.read(_chosen([name[:-4] for name in arrays], hints, "arrays") + ".npy")
    if data.startswith(b"\x93NUMPY"):
        with _reading_as("NumPy"):
            return _array(np.load(io.BytesIO(data), allow_pickle=False), hints)
    if is_idx(data):  # MNIST's images become rows of pixels.
        images = parse_idx(io.BytesIO(data))
        return _array(images.reshape(len(images), -1), hints)
    if data.startswith(b"PAR1"):
        with _reading_as("Parquet"):
            return _parquet(data, hints)
    if kind := statistical.kind_of(data):
        with _reading_as(kind):
            frame, orders, meanings = statistical.read(data, kind, hints.encoding)
        sheet = _typed(list(frame), [_plain(frame[name].to_numpy()) for name in frame], hints)
        return replace(sheet, kinds=dict.fromkeys(orders, "text"), orders=orders, meanings=meanings)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("it is an old or encrypted Excel file. Save it as xlsx or CSV.")
    check_size(n_rows=max(data.count(b"\n"), data.count(b"\r")) - 1)
    text = decoded(data, hints.encoding)
    lines = [line for line in text[: 2**22].splitlines()[:2000] if line.strip()]
    opening = next((line for line in map(str.lstrip, lines) if line[0] != "%"), "")
    if opening.lower().startswith("@relation"):
        with _reading_as("ARFF"):
            return _arff(text, hints)
    with _reading_as("CSV"):
        return read_delimited(text, lines, hints)


def _chosen(names: list[str], hints: Hints, kind: str) -> str:
    if hints.sheet is None and len(names) == 1:
        return names[0]
    if hints.sheet not in names:
        raise ValueError(f"it has the {kind} {listed(names)}. Choose one with --sheet.")
    return str(hints.sheet)


def _workbook(data: bytes, hints: Hints) -> Sheet:
    from openpyxl import load_workbook

    def rows(name: str) -> Iterator[tuple[int, list[str]]]:
        book[name].reset_dimensions()
        for number, row in enumerate(book[name].values, 1):
            yield number, [_text(value) for value in row]

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it does not read
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        names = [sheet.title for sheet in book.worksheets]
        tables = [
            n for n in names if sum(sum(map(bool, row)) > 1 for _, row in islice(rows(n), 50)) > 1
        ]
        name = _chosen(names if hints.sheet else tables or names, hints, "sheets")
        return layout.arrange(rows(name), hints, None)


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _plain(values: Array) -> Array:
    """Numbers as they are, and anything else as text."""
    if values.dtype.kind in "biuf":
        return values
    values = values.astype({"S": "U", "M": "datetime64[us]"}.get(values.dtype.kind, "O"))
    return np.array([_text(value) for value in values.tolist()], TEXT)


def _array(array: Array, hints: Hints) -> Sheet:
    if array.ndim not in (1, 2) or (array.dtype.names and array.ndim == 2):
        raise ValueError(f"it must hold a matrix, but has shape {array.shape}")
    check_size(0, len(array), len(array.dtype.names or ()) or array[:1].size)
    names = list(array.dtype.names or ())
    columns = [array[name] for name in names] or list(array.reshape(len(array), -1).T)
    if any(column.ndim != 1 or column.dtype.kind not in "biufUSM" for column in columns):
        raise ValueError(f"it must hold numbers or text, not {array.dtype}")
    return _typed(names, list(map(_plain, columns)), hints)


def _parquet(data: bytes, hints: Hints) -> Sheet:
    from pyarrow import BufferReader, parquet, types

    file = parquet.ParquetFile(BufferReader(data))
    facts = file.metadata
    n_bytes = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
    check_size(n_bytes, facts.num_rows, facts.num_columns)
    table = file.read(use_threads=False)
    names, columns, kinds, orders, meanings = [], [], {}, {}, {}
    fields = zip(table.schema, table.columns, strict=True)
    for field, values in sorted(fields, key=lambda each: not _INDEX.fullmatch(each[0].name)):
        names.append(name := _INDEX.sub(UNNAMED.format(r"\1"), field.name))
        if types.is_dictionary(field.type):
            kinds[name] = "text"
            if field.type.ordered:
                orders[name] = list(map(_text, values.combine_chunks().dictionary.to_pylist()))
        elif types.is_timestamp(field.type) and (field.type.tz or "+")[0] not in "+-":
            meanings[name] = Meaning(zone=field.type.tz)
        elif types.is_duration(field.type) or types.is_time(field.type):
            kinds[name] = "number"
        elif types.is_nested(field.type):
            kinds[name] = "nested"
        # A float would round a long whole number beside a null.
        is_whole = types.is_integer(field.type) and not values.null_count
        is_exact = is_whole or types.is_floating(field.type)
        columns.append(
            _plain(values.to_numpy() if is_exact else np.fromiter(values.to_pylist(), "O"))
        )
    return replace(_typed(names, columns, hints), kinds=kinds, orders=orders, meanings=meanings)


def _arff(text: str, hints: Hints) -> Sheet:
    import arff

    # The library would round an integer and refuse a date. The cells are typed later anyway.
    text = _ARFF_TYPE.sub(r"@attribute \1 string", _ARFF_COMMENT.sub(r"\1", text))
    content = arff.load(io.StringIO(text, newline=None), return_type=arff.DENSE_GEN)
    attributes = content["attributes"]
    check_size(0, text.count("\n"), len(attributes))
    cells = (_text(value) for row in content["data"] for value in row)
    columns = list(np.fromiter(cells, TEXT).reshape(-1, len(attributes)).T)
    kinds = {name: "text" for name, kind in attributes if isinstance(kind, list) and len(kind) > 2}
    return replace(_typed([name for name, _ in attributes], columns, hints), kinds=kinds)


def _typed(names: list[str], columns: list[Array], hints: Hints) -> Sheet:
    if hints.transpose and columns:
        is_text = any(column.dtype.kind == "T" for column in columns)
        names, columns = [], list(np.array([c.astype(TEXT) if is_text else c for c in columns]).T)
        check_size(n_columns=len(columns))
    rows = np.arange(1, len(columns[0]) + 1 if columns else 0)
    typed = [text_column(own.astype(object)) if own.dtype.kind == "T" else own for own in columns]
    return Sheet(names or numbered(len(columns)), typed, rows, bool(names))
