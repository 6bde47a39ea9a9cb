"""Opens a table of any supported kind. Libraries do the decoding and find the separator."""

import csv
import datetime
import gzip
import io
import sys
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from shoal._checks import Array
from shoal._text import listed
from shoal._warnings import warn
from shoal.tables.files import layout
from shoal.tables.files.cells import is_numeral
from shoal.tables.files.idx import parse_idx
from shoal.tables.files.sheet import MOST_BYTES, TEXT, Hints, Sheet, check_size, numbered

_SEPARATORS = ",;\t| "
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]


def read_sheet(path: str, hints: Hints) -> Sheet:
    """`path` may be "-", for standard input. The kind of file is told by its content."""
    try:
        sheet = _parse(_unpacked(path), hints)
        if not (sheet.columns and len(sheet.rows)):
            raise ValueError("it has no rows of data")
        twice, count = Counter(sheet.names).most_common(1)[0]
        if count > 1:
            raise ValueError(
                f"two columns are named {twice!r}. If that row is data, pass --no-header."
            )
    except ValueError as error:
        raise ValueError(f"{'standard input' if path == '-' else path}: {error}") from None
    return replace(sheet, day_first=hints.day_first)


@contextmanager
def _as(kind: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file."""
    try:
        yield
    except (ValueError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"it is not a valid {kind} file ({error})") from None


def _unpacked(path: str) -> bytes:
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
    with _as("gzip"):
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
        with _as("xlsx or npz"), zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            if not (arrays := [name for name in archive.namelist() if name.endswith(".npy")]):
                return _workbook(data, hints)
            data = archive.read(_chosen([name[:-4] for name in arrays], hints, "arrays") + ".npy")
    if data.startswith(b"\x93NUMPY"):
        with _as("NumPy"):
            return _array(np.load(io.BytesIO(data), allow_pickle=False), hints)
    if data.startswith(b"\0\0\x08"):  # MNIST's images become rows of pixels.
        images = parse_idx(io.BytesIO(data))
        return _array(images.reshape(len(images), -1), hints)
    if data.startswith(b"PAR1"):
        with _as("Parquet"):
            return _typed(*_parquet(data), hints)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("it is an old or encrypted Excel file. Save it as xlsx or CSV.")
    check_size(n_rows=max(data.count(b"\n"), data.count(b"\r")) - 1)
    text = _decoded(data, hints.encoding)
    lines = [line for line in text[: 2**22].splitlines()[:2000] if line.strip()]
    if (
        next((line for line in lines if line[0] != "%"), "")
        .lstrip()
        .lower()
        .startswith("@relation")
    ):
        with _as("ARFF"):
            return _typed(*_arff(text), hints)
    with _as("CSV"):
        return _delimited(text, lines, hints)


def _chosen(names: list[str], hints: Hints, kind: str) -> str:
    if hints.sheet is None and len(names) == 1:
        return names[0]
    if hints.sheet not in names:
        raise ValueError(f"it has the {kind} {listed(names)}. Choose one with --sheet.")
    return str(hints.sheet)


def _decoded(data: bytes, encoding: str | None) -> str:
    """Left to choose among all code pages, the library misreads short Western text."""
    from charset_normalizer import from_bytes

    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding") from None
    if (
        match := from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    ) is None:
        raise ValueError(
            "it is not UTF-8, UTF-16 or Western text. If it is text, name its --encoding."
        )
    if match.encoding == "cp1252":
        warn(
            "The file is read as Windows-1252. If its letters are wrong, pass --encoding.",
            UserWarning,
        )
    return str(match)


def _delimited(text: str, lines: list[str], hints: Hints) -> Sheet:
    from clevercsv import Detector

    if "\0" in text:
        raise ValueError(
            "it holds NUL bytes. If it is text, name its --encoding, such as utf-16-le."
        )
    check_size(
        n_columns=max((line.count(c) for line in lines[:3] for c in _SEPARATORS[:-1]), default=0)
    )
    if (separator := hints.separator) is None:
        # Titles would mislead the library, so it sees the later of the first lines.
        sample = "\n".join(line[:2000] for line in lines[:40][-max(3, len(lines[:40]) // 2) :])
        marks = [c for c in _SEPARATORS[:-1] if c in sample]
        # Spaces separate a matrix, but not the words or the time of day in a single column.
        words = sample.split()
        is_matrix = (
            sum(map(is_numeral, words)) * 2 > len(words)
            or len({len(line.split()) for line in lines[:40]}) == 1
        )
        candidates = [marks, [" "]] if is_matrix else [marks]
        found = [Detector().detect(sample, delimiters=each) for each in candidates if each]
        separator = next(
            (each.delimiter for each in found if each and each.delimiter),
            marks[0] if marks else "\t",
        )
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    source = (
        (line.replace("\t", " ").strip().lstrip("# ") for line in stream)
        if separator == " "
        else stream
    )
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    return layout.arrange(((reader.line_num, row) for row in reader), hints, separator)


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


def _texts(values: list[Any]) -> Array:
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


def _parquet(data: bytes) -> tuple[list[str], list[Array], set[str]]:
    from pyarrow import BufferReader, parquet, types

    file = parquet.ParquetFile(BufferReader(data))
    facts = file.metadata
    n_bytes = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
    check_size(n_bytes, facts.num_rows, facts.num_columns)
    table = file.read(use_threads=False)
    fields = [field for field in table.schema if not field.name.startswith("__index_level_")]
    columns = []
    for field in fields:
        is_number, values = (
            types.is_floating(field.type) or types.is_integer(field.type),
            table[field.name],
        )
        if types.is_nested(field.type):
            raise ValueError(
                f"column {field.name!r} holds {field.type}, which is not one value a row"
            )
        columns.append(values.to_numpy() if is_number else _texts(values.to_pylist()))
    return (
        [f.name for f in fields],
        columns,
        {f.name for f in fields if types.is_dictionary(f.type)},
    )


def _arff(text: str) -> tuple[list[str], list[Array], set[str]]:
    import arff

    content = arff.load(io.StringIO(text, newline=None), return_type=arff.DENSE_GEN)
    attributes = content["attributes"]
    check_size(0, text.count("\n"), len(attributes))
    blocks = []
    while rows := list(islice(content["data"], 2**18 // len(attributes) + 1)):
        blocks.append(np.array([_texts(row) for row in rows]))
    columns = list(np.concatenate(blocks).T) if blocks else []
    nominal = {name for name, kind in attributes if isinstance(kind, list) and len(kind) > 2}
    return [name for name, _ in attributes], columns, nominal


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
