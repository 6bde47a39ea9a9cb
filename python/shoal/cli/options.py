"""The options that several commands share, such as those for reading a table."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from shoal._warnings import warn

if TYPE_CHECKING:
    import dask.dataframe as dd

    from shoal.tables.text.sheet import Sheet

DataArgument = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="CSV, text, xlsx, Parquet, ARFF or NumPy; - is standard input."
    ),
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
]
PlotOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Draws a PNG, SVG or PDF.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Seed for the random numbers.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="Threads; all cores by default.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Report as JSON.")]
DropOption = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Leaves one out; repeat it for more.")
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

_HINTS = {
    "header": Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether the first row names the columns."),
    ],
    "separator": Annotated[
        str | None, typer.Option(metavar="MARK", help="One character, or 'tab'.")
    ],
    "decimal": Annotated[str | None, typer.Option(metavar="MARK", help="A point or a comma.")],
    "encoding": Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1251.")],
    "sheet": Annotated[
        str | None, typer.Option(metavar="NAME", help="Of a workbook, or an array of an npz file.")
    ],
    "day_first": Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ],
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
    return read_sheet(path, Hints(**given))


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
        from shoal.cli.cluster import open_on_cluster

        with open_on_cluster(path, scheduler, workers, threads) as opened:
            yield opened
    else:
        yield None, read(path, hints, **more)


def warn_of_empty_rows(sheet: "Sheet") -> None:
    """For a command that answers each row, since its output will then be shorter than the file."""
    if sheet.blank_row:
        warn(f"Empty rows, from row {sheet.blank_row:,}, get no prediction.", UserWarning)
