"""shoal ising"""

from collections.abc import Callable
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shoal._text import listed
from shoal._warnings import warn
from shoal.cli import networks
from shoal.cli.options import (
    CheckpointOption,
    DataArgument,
    DropOption,
    JsonOption,
    OutputOption,
    ReadingOptions,
    SchedulerOption,
    SeedOption,
    ThreadsOption,
    WorkersOption,
    read,
    reads_table,
)
from shoal.cli.output import check_csv, check_outputs, check_plot, is_verbose, report, write_columns

if TYPE_CHECKING:
    from shoal.tables.text.sheet import Sheet

Method = StrEnum("Method", ["auto", "exact", "pseudolikelihood", "linear_response", "tap", "gibbs"])


def _file(description: str) -> Any:
    return typer.Option(metavar="FILE", help=description)


@reads_table
def ising(
    data: DataArgument,
    method: Annotated[
        Method, typer.Option(case_sensitive=False, help="auto is exact for few columns.")
    ] = Method.auto,
    l1: Annotated[
        str, typer.Option(metavar="PENALTY", help="A number, or auto, for exact zeros.")
    ] = "0",
    l2: Annotated[str, typer.Option(metavar="PENALTY", help="A number, or auto.")] = "auto",
    synchrony: Annotated[
        bool, typer.Option("--synchrony", help="Also fits how many units are on together.")
    ] = False,
    bootstrap: Annotated[
        bool, typer.Option("--bootstrap", help="Adds the edges' intervals, and stability.")
    ] = False,
    compare: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Tests the two groups that it marks.")
    ] = None,
    resamples: Annotated[
        int, typer.Option(min=2, metavar="N", help="For --bootstrap and for --compare.")
    ] = 1000,
    transpose: Annotated[bool, typer.Option("--transpose", help="The units are in rows.")] = False,
    drop: DropOption = None,
    plot: Annotated[Path | None, _file("Draws the matrix of couplings: PNG, SVG or PDF.")] = None,
    network: Annotated[Path | None, _file("Draws the network, or each group's.")] = None,
    edges: Annotated[Path | None, _file("Writes a CSV row for every pair.")] = None,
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
    """Fit a network to two-valued columns, or to answers on scales such as 1 to 5.

    Two-valued columns get an Ising model, whose fields and couplings are for -1/+1 units. If any
    column has more values, all get an ordinal model.

    Example: shoal ising answers.csv --l1 auto --bootstrap --network network.png
    """
    check_plot(plot)
    check_plot(network, "--network")
    check_csv(edges)
    check_outputs([output, plot, network, edges, checkpoint], [data])
    choices: dict[str, Any] = {
        "method": str(method),
        "l1": _penalty("--l1", l1),
        "l2": _penalty("--l2", l2),
    }
    if synchrony:
        if bootstrap or compare:
            raise ValueError("--bootstrap and --compare are for models without --synchrony")
        choices["synchrony"] = True
    left_out = [*(drop or []), *([compare] if compare else [])]
    with ExitStack() as stack:
        if scheduler or workers:
            if transpose or compare:
                raise ValueError(
                    f"{'--transpose' if transpose else '--compare'} cannot be distributed"
                )
            from shoal.cli.cluster import opened

            frame, sheet = stack.enter_context(opened(data, scheduler, workers, threads))
            table, contents = _from_folder(frame, sheet, left_out)
        else:
            sheet = read(data, hints, transpose=transpose, wants_one_column=lambda: False)
            table, contents = _from_file(sheet, left_out, transpose)
        groups = networks.split(table, sheet, compare) if compare else None

        from shoal import IsingModel, OrdinalModel, save
        from shoal.cli.progress import keeping_progress

        usual: dict[str, Any] = {
            "verbose": is_verbose(),
            "random_state": seed,
            "n_threads": threads,
        }
        model: IsingModel | OrdinalModel
        if scales := _columns_of_scales(table):
            if synchrony or checkpoint:
                option = "--synchrony" if synchrony else "--checkpoint"
                raise ValueError(
                    f"{option} is for two-valued columns, and some here have more values"
                )
            model = OrdinalModel(**choices, **usual).fit(table)
            if len(scales) < len(table.columns) / 2:
                warn(
                    f"Most columns have two values, but there are more in {listed(scales)}. "
                    "All are therefore read as ordinal scales. For an Ising model, mend or --drop "
                    "those.",
                    UserWarning,
                )
        else:
            model = IsingModel(**choices, **usual)
            identity = choices | {"seed": seed}
            with keeping_progress(checkpoint, output, identity, contents) as journal:
                model.fit(table, checkpoint=journal)
        if output:  # This comes first, so that stopping a long bootstrap loses no model.
            save(model.set_params(verbose=False, n_threads=None), output)
            model.set_params(**usual)
        findings = networks.Findings(model, len(table))
        if bootstrap:
            findings.add_bootstrap(table, resamples)
        if groups:
            findings.add_comparison(groups, resamples)
    if plot:
        findings.draw_couplings(plot)
    if network:
        findings.draw_network(network)
    if edges:
        write_columns(edges, [(name, column) for name, column in findings.edges.items()], False)
    report(findings.facts(as_json), as_json)


def _columns_of_scales(table: Any) -> list[str]:
    """The names of the columns that have more than two values."""
    from shoal.rows.opening import open_rows
    from shoal.rows.reading import count_levels

    n_levels = count_levels(open_rows(table))
    return [name for name, count in zip(table.columns, n_levels, strict=True) if count > 2]


def _from_file(
    sheet: "Sheet", drop: list[str], transpose: bool
) -> tuple[Any, Callable[[], object]]:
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
    return table, lambda: hash_pandas_object(table).to_numpy()


def _from_folder(frame: Any, sheet: "Sheet", drop: list[str]) -> tuple[Any, Callable[[], object]]:
    from shoal.rows.base import all_parts
    from shoal.rows.opening import open_rows

    table = frame[[sheet.names[place] for place in sheet.others(drop)]]
    return table, lambda: open_rows(table).contents(all_parts)


def _penalty(option: str, text: str) -> float | str:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise ValueError(f"{option} must be a number or auto, not {text!r}") from None
