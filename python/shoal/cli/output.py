"""Writes the commands' reports, CSV, JSON and plots, and checks the files that they go to."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING

from shoal._atomic import replacing
from shoal._text import joined

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from sklearn.base import BaseEstimator

    from shoal._checks import Array

Columns = list[tuple[str, "Array"]]  # each with its name
PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")

_HARMLESS = re.compile(r"[-+]|[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MOST_SHOWN = 20


class Exact(float):
    """A number that a report shows with all its digits."""


def is_verbose() -> bool:
    return sys.stderr.isatty()


def hint(text: str) -> None:
    """Prints advice, but only to a terminal."""
    if is_verbose():
        print(f"Hint: {text}", file=sys.stderr)


def check_csv(path: Path | None) -> None:
    if path and path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npy", ".npz", ".gz"):
        raise ValueError(f"the output is plain text, so name a .csv file and not {path.name!r}")


def check_plot(path: Path | None, option: str = "--plot") -> None:
    if path and path.suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"{option} must end in .png, .svg, .pdf or .jpg, not {path.name!r}")


def write_plot(figure: "Figure", path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)


@contextmanager
def destination(path: Path | None) -> Iterator[IO[bytes]]:
    """The file to write, or standard output if there is none."""
    if path:
        with replacing(path) as file:
            yield file
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


def write_columns(path: Path | None, columns: Columns, is_json: bool) -> None:
    """Writes CSV or JSON, to this file or else to standard output."""
    with destination(path) as file:
        if is_json:
            file.write(f"{as_json(dict(columns))}\n".encode())
        else:
            write_csv(file, columns)


def write_csv(file: IO[bytes], columns: Columns) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    import pyarrow

    def inert(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        is_live = cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        return "'" + cell if is_live and not _HARMLESS.fullmatch(cell) else cell

    def written(values: "Array") -> Iterable[object]:
        if values.dtype.kind == "f":  # Arrow finds the shortest digits far sooner than Python.
            return pyarrow.array(values, from_pandas=False).cast("string").to_numpy(False).tolist()
        return values.tolist() if values.dtype.kind in "biu" else map(inert, values.tolist())

    def write(rows: Iterable[Iterable[object]]) -> None:
        """The writer quotes a carriage return only if its own lines end in one, so they do."""
        lines: list[str] = []
        csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
        file.write("".join([f"{line[:-2]}\n" for line in lines]).encode())

    write([[inert(name) for name, _ in columns]])
    for first in range(0, len(columns[0][1]), 2**14):
        parts = (written(values[first : first + 2**14]) for _, values in columns)
        write(zip(*parts, strict=True))


def as_json(value: object) -> str:
    def plain(value: object) -> object:
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, dict):
            return {str(key): plain(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(value), default=str)


def importances(model: "BaseEstimator") -> list[dict[str, object]]:
    """Each column's share, with the largest first."""
    shares, names = model.feature_importances_, getattr(model, "feature_names_in_", None)
    return [
        {"column": int(k) + 1 if names is None else names[k], "share": shares[k]}
        for k in (-shares).argsort()
    ]


def report(facts: Mapping[str, object], is_json: bool) -> None:
    """Prints a line for each fact that is not None, and a table for a list of dictionaries."""
    if is_json:
        print(as_json(facts))
        return
    for name, value in facts.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            rows = [[key.replace("_", " ") for key in value[0]]]
            rows += [[*map(_shown, row.values())] for row in value[:_MOST_SHOWN]]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            print(name.replace("_", " "))
            for row in rows:
                print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
            if len(value) > _MOST_SHOWN:
                print(f"  and {len(value) - _MOST_SHOWN:,} more; --json has all")
        elif value is not None:
            print(f"{name.replace('_', ' '):<20}{_shown(value)}")


def _shown(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key}={_shown(each)}" for key, each in value.items()]
    if isinstance(value, list):
        return joined([_shown(each) for each in value[:_MOST_SHOWN]], len(value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Exact):
        return f"{value + 0.0:.15g}"
    text = f"{value:.5g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)
