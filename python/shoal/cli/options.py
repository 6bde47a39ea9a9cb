"""The options that several commands share, such as those for reading a table."""

import inspect
import zoneinfo
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from shoal._warnings import warn

if TYPE_CHECKING:
    import dask.dataframe as dd

    from shoal.cli.output import Columns
    from shoal.tables.text.sheet import Sheet

DataArgument = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="CSV, text, xlsx, Parquet, SPSS, Stata, SAS and more; - is standard input.",
    ),
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
]
PlotOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Draws a PNG, SVG or PDF.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Seed for the random numbers.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="Threads; all cores by default.")]
Device = StrEnum("Device", ["cpu", "gpu"])
DeviceOption = Annotated[
    Device, typer.Option(case_sensitive=False, help="gpu is experimental, and needs shoal[gpu].")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
DropOption = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Leaves one out; repeat it for more.")
]
KeepOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Copies it to the output; repeat it for more."),
]
MinFrequencyOption = Annotated[
    float | None, typer.Option(help="Starts the search. Cycles a day, or for each unit of time.")
]
MaxFrequencyOption = Annotated[float | None, typer.Option(help="Ends it, in the same unit.")]
CheckpointOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Keeps the fit's progress, and resumes it.")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask cluster. DATA is a folder of Parquet files."),
]
WorkersOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The same, on a new local cluster.")
]


def _hint(kind: object, *flags: str, **settings: Any) -> object:
    option = typer.Option(*flags, rich_help_panel="Reading the table", **settings)
    return Annotated[kind | None, option]  # type: ignore[operator]


_HINTS = {
    "header": _hint(bool, "--header/--no-header", help="Whether the first row names the columns."),
    "header_rows": _hint(int, min=1, metavar="N", help="How many rows the names take."),
    "skip_rows": _hint(int, min=0, metavar="N", help="How many rows stand above the table."),
    "skip_footer": _hint(
        int, min=0, metavar="N", help="How many stand below it, but for empty ones."
    ),
    "row_labels": _hint(
        bool, "--row-labels/--no-row-labels", help="Whether the first column only names the rows."
    ),
    "separator": _hint(str, metavar="MARK", help="One character, or 'tab'."),
    "decimal": _hint(str, metavar="MARK", help="A point or a comma."),
    "encoding": _hint(str, metavar="NAME", help="Such as cp1251."),
    "sheet": _hint(str, metavar="NAME", help="Of a workbook, or an array of an npz file."),
    "missing": _hint(list[str], metavar="[COLUMN=]CODE", help="Such as -999; repeat it for more."),
    "keep_question_marks": _hint(bool, "--keep-question-marks", help="? is a level, not a gap."),
    "text": _hint(list[str], metavar="COLUMN", help="Reads it as categories."),
    "number": _hint(list[str], metavar="COLUMN", help="Reads it as numbers."),
    "date": _hint(list[str], metavar="COLUMN", help="Reads it as dates, such as 20240131."),
    "day_first": _hint(bool, "--day-first/--month-first", help="How to read 01/02/2024."),
    "date_format": _hint(str, metavar="FORMAT", help="As for strftime, such as %y%m%d."),
    "zone": _hint(str, metavar="NAME", help="The local clock of dates, such as Europe/Paris."),
    "ignore_case": _hint(
        bool, "--ignore-case/--keep-case", help="Whether Paris and PARIS are one level."
    ),
}


# How to read a table, as the options that `reads_table` adds have given it.
ReadingOptions: TypeAlias = dict[str, Any]


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options for reading a file. It receives them as its argument `hints`."""

    @wraps(command)
    def wrapped(**arguments: object) -> None:
        hints = {name: arguments.pop(name) for name in _HINTS}
        command(**arguments, hints=hints)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "hints"]
    more = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _HINTS.items()
    ]
    wrapped.__signature__ = inspect.Signature(own + more)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {p.name: p.annotation for p in own + more}
    return wrapped


def read(path: str, hints: ReadingOptions, **more: object) -> "Sheet":
    """The file's cells. `more` are further fields of `Hints`, which the command itself decides."""
    from shoal.readers.formats import read_sheet
    from shoal.tables.meaning import Meaning
    from shoal.tables.text.sheet import Hints

    if Path(path).is_dir():
        raise ValueError(
            f"{path} is a folder. Name a file; only fit and ising with --workers take one."
        )
    separator = "\t" if hints["separator"] in ("tab", r"\t") else hints["separator"]
    if separator is not None and len(separator) != 1:
        raise ValueError(f"--separator must be one character or 'tab', not {separator!r}")
    if hints["decimal"] not in (None, ".", ","):
        raise ValueError(f"--decimal must be a point or a comma, not {hints['decimal']!r}")
    given: ReadingOptions = hints | {"separator": separator, **more}
    if given["header_rows"]:
        given["header"] = True
    if (zone := given.pop("zone")) and zone not in zoneinfo.available_timezones():
        raise ValueError(f"--zone must be a name such as Europe/Paris or UTC, not {zone!r}")
    codes = [code.rpartition("=") for code in given.pop("missing") or []]
    meaning = Meaning(
        zone=zone,
        day_first=given.pop("day_first"),
        date_format=given.pop("date_format"),
        missing=[code.strip() for name, _, code in codes if not name],
        spellings={"?": "?"} if given.pop("keep_question_marks") else {},
        ignores_case=given.pop("ignore_case"),
    )
    missing = [(name, code.strip()) for name, _, code in codes if name]
    kinds = [(name, kind) for kind in ("text", "number", "date") for name in given.pop(kind) or []]
    return read_sheet(path, Hints(meaning=meaning, missing=missing, kinds=kinds, **given))


@contextmanager
def open_table(
    path: str,
    hints: ReadingOptions,
    scheduler: str | None,
    workers: int | None,
    threads: int | None,
    **more: object,
) -> Iterator[tuple["dd.DataFrame | None", "Sheet"]]:
    """On a cluster, a Dask frame and a sheet of its names. Otherwise None, and the file's cells."""
    if scheduler or workers:
        if given := [name for name, value in hints.items() if value is not None and name != "text"]:
            raise ValueError(
                f"--{given[0].replace('_', '-')} is for a single file. On a cluster, the Parquet "
                "files are read as they are."
            )
        from shoal.cli.cluster import open_on_cluster

        with open_on_cluster(path, scheduler, workers, threads) as opened:
            yield opened
    else:
        yield None, read(path, hints, **more)


def kept_columns(sheet: "Sheet", names: list[str] | None) -> "Columns":
    places = dict.fromkeys(map(sheet.find, names or []))
    return [(sheet.names[place], sheet.as_typed(place)) for place in places]


def warn_of_empty_rows(sheet: "Sheet") -> None:
    """For a command that answers each row, since its output will then be shorter than the file."""
    if sheet.blank_row:
        warn(f"Empty rows, from row {sheet.blank_row:,}, get no prediction.")


def penalty(option: str, text: str) -> float | str:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise ValueError(f"{option} must be a number or auto, not {text!r}") from None
