"""shoal fit"""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from shoal.cli.common import SeedOption, ThreadsOption
from shoal.cli.options import (
    CheckpointOption,
    DataArgument,
    DropOption,
    JsonOption,
    SchedulerOption,
    WorkersOption,
    read,
    reads_table,
)
from shoal.cli.output import check_outputs, is_verbose, keeping_progress, report

Family = StrEnum("Family", ["fourier", "boltzmann"])
Task = StrEnum("Task", ["classification", "regression", "labels"])


@reads_table
def fit(
    data: DataArgument,
    target: Annotated[
        list[str], typer.Option(metavar="COLUMN", help="What to predict; repeat it for several.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
    ],
    model: Annotated[
        Family | None,
        typer.Option(
            case_sensitive=False, help="boltzmann for several yes/no targets, else fourier."
        ),
    ] = None,
    task: Annotated[
        Task | None, typer.Option(case_sensitive=False, help="Inferred by default.")
    ] = None,
    drop: DropOption = None,
    text: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Reads its numbers as categories.")
    ] = None,
    prune: Annotated[
        float | None, typer.Option(min=0, metavar="TOLERANCE", help="Shrinks a Fourier network.")
    ] = None,
    checkpoint: CheckpointOption = None,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    *,
    hints: dict[str, Any],
) -> None:
    """Learn to predict columns of a table, and save the model.

    A first fit is scored on a held-out fifth of the rows. The saved one has seen them all.

    Example: shoal fit houses.csv --target price -o houses.shoal
    """
    check_outputs([output, checkpoint], [data])
    with ExitStack() as stack:
        source: tuple[Any, ...]
        if scheduler or workers:
            if prune is not None:
                raise ValueError("--prune cannot be distributed")
            from shoal.cli import folder

            source = stack.enter_context(folder.opened(data, scheduler, workers, threads))
        else:
            source = (read(data, hints),)
        inputs = source[-1].others([*target, *(drop or [])])

        from shoal import save
        from shoal.cli.supervised import Problem

        kind: Any = folder.FolderProblem if scheduler or workers else Problem
        problem = kind.read(*source, inputs, target, text or [], task, model)
        if prune is not None and problem.family != "fourier":
            raise ValueError("--prune is for Fourier networks")
        settings = {"random_state": seed, "n_threads": threads, "verbose": is_verbose()}
        choices = {"seed": seed, "task": problem.task, "model": problem.family, "prune": prune}
        with keeping_progress(checkpoint, output, choices, problem.contents()):
            scores = problem.held_out_scores(settings, prune)
            fitted = problem.fit(None, settings, prune)
    save(fitted, output)
    facts = {
        "task": problem.task,
        "model": type(fitted).__name__,
        "targets": problem.table["targets"],
    }
    facts |= {"rows": problem.n_rows, "columns": problem.table["kinds"], **scores}
    report(
        facts | {"parameters": getattr(fitted, "n_parameters_", None), "saved": str(output)},
        as_json,
    )
