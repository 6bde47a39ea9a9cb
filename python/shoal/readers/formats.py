"""Opens a table of any supported kind. The kind is told by the content."""

import datetime
import gzip
import io
import re
import sys
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from shoal._checks import Array
from shoal._text import listed
from shoal._warnings import warn
from shoal.readers import layout
from shoal.readers.delimited import decoded, read_delimited
from shoal.readers.idx import is_idx, parse_idx
from shoal.tables.text.sheet import MOST_BYTES, TEXT, Hints, Sheet, check_size, numbered

# The library rounds an integer attribute, and refuses a date. The cells are typed later anyway.
_ARFF_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+('.*?'|".*?"|\S+)\s+(?:(integer)|(date)\b.*)?""", re.I | re.M
)
_ARFF_COMMENT = re.compile(r"""('(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")|(?<!\S)%.*""")


def read_sheet(path: str, hints: Hints) -> Sheet:
    """The cells of a file in any supported format. `path` may be "-", for standard input."""
    try:
        sheet = _parse(unpacked(path), hints)
        if not (sheet.columns and len(sheet.rows)):
            raise ValueError("it has no rows of data")
    except ValueError as error:
        raise ValueError(f"{'standard input' if path == '-' else path}: {error}") from None
    return replace(sheet, names=_distinct_names(sheet.names), day_first=hints.day_first)


def _distinct_names(names: list[str]) -> list[str]:
    """A repeated name gets a number, as in pandas."""
    taken, counts, distinct = set(names), Counter[str](), []
    for name in names:
        own = name
        while counts[name] and own in taken:
            own = f"{name}.{counts[name]}"
            counts[name] += own in taken
        counts[name] += 1
        taken.add(own)
        distinct.append(own)
    if renamed := [own for name, own in zip(names, distinct, strict=True) if own != name]:
        warn(
            f"Columns whose names are repeated are called {listed(renamed)}. If that row is data, "
            "pass --no-header.",
            UserWarning,
        )
    return distinct


@contextmanager
def _reading_as(kind: str) -> Iterator[None]:
    """Turns a library's own exception for a damaged file into a ValueError."""
    try:
        yield
    except (ValueError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"it is not a valid {kind} file ({error})") from None


def unpacked(path: str) -> bytes:
    """The bytes of a file or of standard input, after any gzip."""
    if path == "-":
        data = _bounded(sys.stdin.buffer)
    else:
        check_size(Path(path).stat().st_size)
        with open(path, "rb") as file:
            data = _bounded(file)
    if data[:2] != b"\x1f\x8b":
        return data
    # The last four bytes give the size, and deflate packs at most 1,032 to 1.
    if MOST_BYTES < int.from_bytes(data[-4:], "little") < 1032 * len(data):
        raise ValueError(f"it is truncated, or past the limit of {MOST_BYTES:,} bytes, unpacked")
    with _reading_as("gzip"):
        return _bounded(gzip.open(io.BytesIO(data)))


def _bounded(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    pieces, size = [], 0
    while size <= MOST_BYTES and (piece := stream.read(2**22)):
        pieces.append(piece)
        size += len(piece)
    check_size(size)
    return b"".join(pieces)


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
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("it is an old or encrypted Excel file. Save it as xlsx or CSV.")
    check_size(n_rows=max(data.count(b"\n"), data.count(b"\r")) - 1)
    text = decoded(data, hints.encoding)
    lines = [line for line in text[: 2**22].splitlines()[:2000] if line.strip()]
    opening = next((line for line in map(str.lstrip, lines) if line[0] != "%"), "")
    if opening.lower().startswith("@relation"):
        with _reading_as("ARFF"):
            return _typed(*_arff(text), hints)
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
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if value == value else ""
    return "" if value is None else str(value)


def _texts(values: list[object]) -> Array:
    return np.array([_text(value) for value in values], TEXT)


def _array(array: Array, hints: Hints) -> Sheet:
    if array.ndim not in (1, 2) or (array.dtype.names and array.ndim == 2):
        raise ValueError(f"it must hold a matrix, but has shape {array.shape}")
    check_size(0, len(array), len(array.dtype.names or ()) or array[:1].size)
    names = list(array.dtype.names or ())
    columns = [array[name] for name in names] or list(array.reshape(len(array), -1).T)
    if any(column.ndim != 1 or column.dtype.kind not in "biufUSM" for column in columns):
        raise ValueError(f"it must hold numbers or text, not {array.dtype}")
    return _typed(
        names,
        [c if c.dtype.kind in "biuf" else c.astype(str).astype(TEXT) for c in columns],
        set(),
        hints,
    )


def _parquet(data: bytes, hints: Hints) -> Sheet:
    from pyarrow import BufferReader, parquet, types

    file = parquet.ParquetFile(BufferReader(data))
    facts = file.metadata
    n_bytes = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
    check_size(n_bytes, facts.num_rows, facts.num_columns)
    table = file.read(use_threads=False)
    columns, categorical, orders, nested = {}, set(), {}, set()
    for place, (field, values) in enumerate(zip(table.schema, table.columns, strict=True)):
        if field.name.startswith("__index_level_"):
            continue
        if types.is_dictionary(field.type):
            categorical.add(field.name)
            if field.type.ordered:
                levels = values.combine_chunks().dictionary
                orders[field.name] = _texts(levels.to_pylist()).tolist()
        if types.is_nested(field.type):
            nested.add(field.name)
            columns[place] = np.full(len(values), np.nan)
        elif types.is_floating(field.type) or types.is_integer(field.type):
            columns[place] = values.to_numpy()
        else:
            columns[place] = _texts(values.to_pylist())
    if nested and hints.transpose:
        raise ValueError(f"column {min(nested)!r} holds several values in each row")
    names = [table.column_names[place] for place in columns]
    sheet = _typed(names, list(columns.values()), categorical, hints)
    return replace(sheet, orders=orders, nested=frozenset(nested))


def _arff(text: str) -> tuple[list[str], list[Array], set[str]]:
    import arff

    text = _ARFF_ATTRIBUTE.sub(_plain_attribute, _ARFF_COMMENT.sub(r"\1", text))
    content = arff.load(io.StringIO(text, newline=None), return_type=arff.DENSE_GEN)
    attributes = content["attributes"]
    check_size(0, text.count("\n"), len(attributes))
    blocks = []
    while rows := list(islice(content["data"], 2**18 // len(attributes) + 1)):
        blocks.append(np.array([_texts(row) for row in rows]))
    columns = list(np.concatenate(blocks).T) if blocks else []
    nominal = {name for name, kind in attributes if isinstance(kind, list) and len(kind) > 2}
    return [name for name, _ in attributes], columns, nominal


def _plain_attribute(match: re.Match[str]) -> str:
    kind = "real" if match[2] else "string" if match[3] else ""
    return f"@attribute {match[1]} {kind}"


def _typed(names: list[str], columns: list[Array], categorical: set[str], hints: Hints) -> Sheet:
    if hints.transpose and columns:
        is_text = any(column.dtype.kind == "T" for column in columns)
        names, columns = [], list(np.array([c.astype(TEXT) if is_text else c for c in columns]).T)
        check_size(n_columns=len(columns))
    rows = np.arange(1, len(columns[0]) + 1 if columns else 0)
    return Sheet(
        names or numbered(len(columns)),
        columns,
        rows,
        bool(names),
        categorical=frozenset(categorical),
    )
