"""shoal ising"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import shoal
from shoal._text import listed
from shoal._warnings import warn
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
    open_table,
    penalty,
    reads_table,
)
from shoal.cli.output import check_csv, check_plot, is_verbose, report, write_columns
from shoal.cli.overwriting import check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from shoal._checks import Arguments
    from shoal.tables.frames import TableLike
    from shoal.tables.text.sheet import Sheet

Method = StrEnum("Method", ["auto", "exact", "pseudolikelihood", "linear_response", "tap", "gibbs"])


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
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draws the matrix of couplings: PNG, SVG or PDF."),
    ] = None,
    network: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draws the network, or each group's.")
    ] = None,
    edges: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Writes a CSV row for every pair.")
    ] = None,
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
    column has more values, all get an ordinal model. For a survey, see shoal network.

    Example: shoal ising answers.csv --l1 auto --bootstrap --network network.png
    """
    check_plot(plot)
    check_plot(network, "--network")
    check_csv(edges)
    check_outputs(
        [
            (output, "model"),
            (plot, "plot"),
            (network, "plot"),
            (edges, "csv"),
            (checkpoint, "checkpoint"),
        ],
        [data],
    )
    choices: Arguments = {
        "method": str(method),
        "l1": penalty("--l1", l1),
        "l2": penalty("--l2", l2),
    }
    if synchrony:
        if bootstrap or compare:
            raise ValueError("--bootstrap and --compare are for models without --synchrony")
        choices["synchrony"] = True
    if (scheduler or workers) and (transpose or compare):
        raise ValueError(f"{'--transpose' if transpose else '--compare'} cannot be distributed")
    layout = {"transpose": transpose, "wants_one_column": lambda: False}
    with open_table(data, hints, scheduler, workers, threads, **layout) as (frame, sheet):
        places = sheet.others([*(drop or []), *([compare] if compare else [])])
        if frame is None:
            table = _from_file(sheet, places, transpose)
        else:
            table = frame[[sheet.names[place] for place in places]]

        from shoal.cli.checkpoints import command_journal
        from shoal.cli.networks import NetworkReport
        from shoal.cli.study import two_groups
        from shoal.rows.opening import open_rows

        marked = two_groups(sheet, compare) if compare else {}
        groups = {title: table[rows] for title, rows in marked.items()}
        usual: Arguments = {
            "verbose": is_verbose(),
            "random_state": seed,
            "n_threads": threads,
        }
        model: shoal.IsingModel | shoal.OrdinalModel
        if scales := _columns_of_scales(table):
            if synchrony or checkpoint:
                option = "--synchrony" if synchrony else "--checkpoint"
                raise ValueError(
                    f"{option} is for two-valued columns, and some here have more values"
                )
            model = shoal.OrdinalModel(**choices, **usual).fit(table)
            if len(scales) < len(table.columns) / 2:
                warn(
                    f"Most columns have two values, but there are more in {listed(scales)}. "
                    "All are therefore read as ordinal scales. For an Ising model, mend or --drop "
                    "those."
                )
        else:
            model = shoal.IsingModel(**choices, **usual)
            identity = choices | {"seed": seed}
            with command_journal(
                checkpoint, output, identity, lambda: open_rows(table).digest()
            ) as journal:
                model.fit(table, checkpoint=journal)
        if output:  # This comes first, so that stopping a long bootstrap loses no model.
            shoal.save(model.set_params(verbose=False, n_threads=None), output)
            model.set_params(**usual)
        resampled = model.bootstrap(table, resamples) if bootstrap else None
        comparison = None
        if groups:
            first, second = groups.values()
            comparison = shoal.compare(model, first, second, n_permutations=resamples)
        sizes = {title: len(rows) for title, rows in groups.items()}
        found = NetworkReport(model, len(table), resampled, comparison, sizes)
        facts = found.facts(as_json)  # The stability takes more refits, which may need the cluster.
    if plot:
        found.draw_couplings(plot)
    if network:
        found.draw_network(network)
    if edges:
        write_columns(edges, list(found.edges.items()), False)
    report(facts, as_json)


def _columns_of_scales(table: "TableLike") -> list[str]:
    """The names of the columns that have more than two values."""
    from shoal.rows.coding import count_levels
    from shoal.rows.opening import open_rows

    n_levels = count_levels(open_rows(table))
    return [name for name, count in zip(table.columns, n_levels, strict=True) if count > 2]


def _from_file(sheet: "Sheet", places: list[int], transpose: bool) -> "pd.DataFrame":
    if len(places) > max(100, 10 * len(sheet.rows)):
        raise ValueError(
            f"the table has {len(places):,} columns and only {len(sheet.rows):,} rows. Each unit "
            f"must be a column: {'leave out' if transpose else 'pass'} --transpose."
        )

    from shoal.tables.source import read_spin_cells

    return read_spin_cells(sheet, places)
