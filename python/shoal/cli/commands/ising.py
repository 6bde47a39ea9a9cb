"""shoal ising"""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shoal.cli.options import (
    CheckpointOption,
    DataArgument,
    DropOption,
    JsonOption,
    OutputOption,
    PlotOption,
    ReadingOptions,
    SchedulerOption,
    SeedOption,
    ThreadsOption,
    WorkersOption,
    read,
    reads_table,
)
from shoal.cli.output import (
    check_outputs,
    check_plot,
    is_verbose,
    report,
    write_plot,
)

if TYPE_CHECKING:
    from shoal import IsingModel
    from shoal.optimize.journal import DataForms
    from shoal.tables.files.sheet import Sheet

Method = StrEnum("Method", ["auto", "exact", "pseudolikelihood", "linear_response", "tap", "gibbs"])
_MOST_SHOWN = 15


@reads_table
def ising(
    data: DataArgument,
    method: Annotated[
        Method, typer.Option(case_sensitive=False, help="auto is exact up to 24 units.")
    ] = Method.auto,
    l1: Annotated[
        str, typer.Option(metavar="PENALTY", help="A number, or auto, for exact zeros.")
    ] = "0",
    l2: Annotated[str, typer.Option(metavar="PENALTY", help="A number, or auto.")] = "auto",
    transpose: Annotated[bool, typer.Option("--transpose", help="The units are in rows.")] = False,
    drop: DropOption = None,
    plot: PlotOption = None,
    output: OutputOption = None,
    checkpoint: CheckpointOption = None,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    *,
    hints: ReadingOptions,
) -> None:
    """Fit an Ising model to two-valued columns. Fields and couplings are for -1/+1 units.

    Example: shoal ising votes.csv --drop party --plot couplings.png
    """
    check_plot(plot)
    check_outputs([output, plot, checkpoint], [data])
    choices: dict[str, Any] = {
        "method": str(method),
        "l1": _penalty("--l1", l1),
        "l2": _penalty("--l2", l2),
    }
    with ExitStack() as stack:
        if scheduler or workers:
            if transpose:
                raise ValueError("--transpose cannot be distributed")
            from shoal.cli.cluster import opened

            frame, sheet = stack.enter_context(opened(data, scheduler, workers, threads))
            table, data_forms = _from_folder(frame, sheet, drop or [])
        else:
            sheet = read(data, hints, transpose=transpose, wants_one_column=lambda: False)
            table, data_forms = _from_file(sheet, drop or [], transpose)

        from shoal import IsingModel, save
        from shoal.cli.progress import keeping_progress

        model = IsingModel(**choices, verbose=is_verbose(), random_state=seed, n_threads=threads)
        with keeping_progress(checkpoint, output, choices | {"seed": seed}, data_forms) as journal:
            model.fit(table, checkpoint=journal)
        n_rows = len(table)
    if output:
        save(model.set_params(verbose=False, n_threads=None), output)
    if plot:
        _draw(model, plot)
    facts = {
        "rows": n_rows,
        "method": model.method_,
        "l1": model.l1_,
        "l2": model.l2_,
        "stop_reason": model.stop_reason_,
    }
    report(facts | _weights(model, list(table.columns), as_json), as_json)


def _from_file(sheet: "Sheet", drop: list[str], transpose: bool) -> tuple[Any, "DataForms"]:
    """The table, and what tells it from another for a checkpoint."""
    places = sheet.others(drop)
    if len(places) > max(100, 10 * len(sheet.rows)):
        raise ValueError(
            f"the table has {len(places):,} columns and only {len(sheet.rows):,} rows. Each unit "
            f"must be a column: {'leave out' if transpose else 'pass'} --transpose."
        )
    from pandas.util import hash_pandas_object

    from shoal.tables.source import read_spin_cells

    table = read_spin_cells(sheet, places)
    return table, lambda: [hash_pandas_object(table).to_numpy()]


def _from_folder(frame: Any, sheet: "Sheet", drop: list[str]) -> tuple[Any, "DataForms"]:
    from shoal.rows.base import all_parts
    from shoal.rows.opening import open_rows

    table = frame[[sheet.names[place] for place in sheet.others(drop)]]
    return table, lambda: [open_rows(table).contents(all_parts)]


def _penalty(option: str, text: str) -> float | str:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise ValueError(f"{option} must be a number or auto, not {text!r}") from None


def _weights(model: "IsingModel", names: list[str], is_whole: bool) -> dict[str, Any]:
    import numpy as np

    if is_whole:
        return {
            "units": names,
            "levels": model.levels_,
            "fields": model.fields_,
            "couplings": model.couplings_,
        }
    first, second = np.triu_indices(len(names), 1)
    sizes = abs(model.couplings_[first, second]).round(6)
    strongest = np.argsort(-sizes, kind="stable")[:_MOST_SHOWN]
    counted_as_on = {name: max(words, key=words.get) for name, words in model.levels_.items()}
    return {
        "units": len(names),
        "counted_as_+1": counted_as_on or None,
        "fields": [
            {"unit": name, "field": field} for name, field in zip(names, model.fields_, strict=True)
        ],
        "strongest_couplings": [
            {"unit": names[i], "with": names[j], "coupling": model.couplings_[i, j]}
            for i, j in zip(first[strongest], second[strongest], strict=True)
        ],
    }


def _draw(model: "IsingModel", path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.6, 5.6), layout="constrained")
    model.plot_couplings(figure.subplots())
    write_plot(figure, path)
