"""Checks the files that a command will write. One may replace only a file of its own kind."""

import csv
import os
import re
from collections.abc import Iterable
from pathlib import Path

# How each kind of file that the commands write begins.
_STARTS = {
    "model": rb'PK.{28}shoal\.json\{"format": "shoal model"',
    "checkpoint": rb'PK.{28}shoal\.json\{"format": "shoal checkpoint"',
    "png": rb"\x89PNG",
    "jpg": rb"\xff\xd8\xff",
    "pdf": rb"%PDF",
    "svg": rb"(<\?xml[^>]*>\s*)?(<!DOCTYPE svg|<svg)",
    "html": rb"(?i)<!doctype html|<html",
    "json": rb'\{\s*"',
    "onnx": rb"\x08.\x12\x05shoal",
    "c": rb"/\* A model written by shoal",
    "sql": rb"(/\* This is .*?\*/ )?(CASE WHEN|\(SELECT|\(1 / |(EXP)?[(-]+[\d.]+e[-+\d]+\)?\n)",
    "formula": rb"[^\n]*(Piecewise|Matrix|cos)\([^\n]*\n?\Z",
}
_SUFFIXES = ("csv", "json", "html", "c", "sql")  # They tell the kind of text by someone else.


def check_outputs(outputs: Iterable[tuple[Path | None, str]], inputs: Iterable[str | Path]) -> None:
    """Checks, before any long work, that each output can be written and that nothing is lost.

    Each output comes with its kind: "csv", "plot" for the one that its suffix names, or a key of
    `_STARTS`.
    """
    taken = [Path(path).resolve() for path in inputs]
    for path, kind in outputs:
        if path is None:
            continue
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name a file.")
        if path.exists() and not path.is_file():
            continue
        if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
            raise ValueError(f"{path} cannot be written: its folder is missing or read-only")
        if path.resolve() in taken:
            raise ValueError(f"{path} is named twice, and would be overwritten")
        taken.append(path.resolve())
        kind = path.suffix[1:].lower() if kind == "plot" else kind
        if path.exists() and path.stat().st_size and _kind_of(path) != kind:
            raise ValueError(
                f"{path} exists, and is no {kind} file, so it is not overwritten. Name another "
                "file, or delete that one."
            )


def _kind_of(path: Path) -> str | None:
    with open(path, "rb") as file:
        start = file.read(2**16)
    for kind, pattern in _STARTS.items():
        if re.match(pattern, start, re.DOTALL):
            return kind
    if b"\0" in start:
        return None
    if (suffix := path.suffix[1:].lower()) in _SUFFIXES:
        return suffix
    # Under any other name, CSV has rows of one length, and is told from prose by that length.
    lines = start.decode(errors="replace").splitlines()
    rows = list(csv.reader(lines[:20] if len(start) < 2**16 else lines[:-1][:20]))
    lengths = set(map(len, rows))
    is_prose = len(rows) < 2 or (lengths == {1} and any(" " in row[0] for row in rows[1:]))
    return "csv" if len(lengths) == 1 and not is_prose else None
