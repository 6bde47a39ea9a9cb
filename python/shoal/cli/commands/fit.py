"""shoal fit"""

import re
from contextlib import nullcontext
from dataclasses import fields, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shoal.cli.commands.info import blend_facts, column_kinds
from shoal.cli.options import (
    CheckpointOption,
    DataArgument,
    Device,
    DeviceOption,
    DropOption,
    JsonOption,
    ReadingOptions,
    SchedulerOption,
    SeedOption,
    ThreadsOption,
    WorkersOption,
    open_table,
    reads_table,
)
from shoal.cli.output import is_verbose, report
from shoal.cli.overwriting import check_outputs

if TYPE_CHECKING:
    from shoal.losses import RegressionLoss
    from shoal.tables.text.sheet import Sheet

Family = StrEnum("Family", ["shoal", "additive", "fourier", "boltzmann"])
Task = StrEnum("Task", ["classification", "regression", "labels"])

_SIGNS = dict.fromkeys(["up", "increasing", "+", "+1", "1"], 1)
_SIGNS |= dict.fromkeys(["down", "decreasing", "-", "-1"], -1)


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
            case_sensitive=False,
            help="shoal, the default, is the most accurate, and additive the plainest. Several "
            "numbers as targets get fourier.",
        ),
    ] = None,
    task: Annotated[
        Task | None,
        typer.Option(case_sensitive=False, help="Inferred, but for 3 to 20 whole numbers."),
    ] = None,
    loss: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="For regression: squared, poisson, gamma, tweedie or quantile."
        ),
    ] = None,
    quantile: Annotated[
        float | None, typer.Option(help="For the quantile loss; 0.5 is the median.")
    ] = None,
    power: Annotated[
        float | None, typer.Option(help="For the Tweedie loss, from 1 to 2; 1.5 by default.")
    ] = None,
    exposure: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="What the target grows in step with, such as years."),
    ] = None,
    offset: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A known part of the prediction, or of its link."),
    ] = None,
    weight: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How much each row matters, or its count.")
    ] = None,
    groups: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Whose row it is. The score is that of new groups."),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="When it was. The score is that of the latest rows."),
    ] = None,
    monotone: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=up|down", help="For additive or shoal; repeat it for more."),
    ] = None,
    interactions: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="For additive: how many pairs.")
    ] = None,
    drop: DropOption = None,
    prune: Annotated[
        float | None, typer.Option(min=0, metavar="TOLERANCE", help="Shrinks a Fourier network.")
    ] = None,
    checkpoint: CheckpointOption = None,
    scheduler: SchedulerOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    device: DeviceOption = Device.cpu,
    *,
    hints: ReadingOptions,
) -> None:
    """Learn to predict columns of a table, and save the model.

    The saved model has seen all the rows. Another is scored on a held-out fifth of them.

    Example: shoal fit houses.csv --target price -o houses.shoal
    """
    check_outputs([(output, "model"), (checkpoint, "checkpoint")], [data])
    family = model.value if model else None
    if exposure is not None or monotone or interactions is not None:
        family = family or "additive"
    if prune is not None:
        family = family or "fourier"
    if device == "gpu" and family != "fourier":
        raise ValueError("--device gpu needs --model fourier")
    if interactions is not None and family != "additive":
        raise ValueError("--interactions needs --model additive")
    if monotone and family not in ("additive", "shoal"):
        raise ValueError("--monotone needs --model additive or --model shoal")
    if checkpoint and family == "additive":
        raise ValueError("an additive model is fitted in one go, and takes no --checkpoint")
    with open_table(data, hints, scheduler, workers, threads) as (frame, sheet):
        # The names are looked up before the slow imports, so that a slip is reported at once.
        named = {"weight": weight, "exposure": exposure, "offset": offset}
        inputs = sheet.others([*target, *(drop or []), *filter(None, named.values())])
        named |= {"groups": groups, "times": time}
        roles = {role: sheet.find(name) for role, name in named.items() if name is not None}
        if not inputs:
            raise ValueError("no column is left to learn from")
        additive_arguments: dict[str, object] = {}
        if monotone:
            additive_arguments["monotonic_cst"] = _chosen_signs(monotone, sheet, inputs)
        if interactions is not None:
            additive_arguments["interactions"] = interactions

        from shoal import save
        from shoal.cli.checkpoints import command_journal
        from shoal.cli.problems import from_file, from_folder
        from shoal.cli.problems.held_out import held_out_scores
        from shoal.cli.problems.request import Request

        request = Request(
            inputs=inputs,
            targets=list(dict.fromkeys(map(sheet.find, target))),
            as_text=set(map(sheet.find, [*(hints["text"] or []), *filter(None, [groups])])),
            task=task.value if task else None,
            family=family,
            loss=_chosen_loss(loss, {"quantile": quantile, "power": power}),
            roles=roles,
            additive_arguments=additive_arguments,
            pruning_tolerance=prune,
            seed=seed,
            n_threads=threads,
            device=device.value,
            verbose=is_verbose(),
        )
        if frame is None:
            problem = from_file.read_problem(sheet, request)
        else:
            problem = from_folder.read_problem(frame, sheet, request)
        if prune is not None and problem.family != "fourier":
            raise ValueError("--prune is for Fourier networks")
        choices: dict[str, object] = {
            "seed": seed,
            "task": problem.task,
            "model": problem.family,
            "prune": prune,
            "loss": repr(request.loss),
        }
        choices |= additive_arguments
        choices |= {role: name for role, name in named.items() if name is not None}
        progress = command_journal(checkpoint, output, choices, problem.rows.digest)
        with nullcontext() if family == "additive" else progress as journal:
            fitted = problem.fit(problem.rows, journal)
            scores = held_out_scores(problem, fitted, journal)
        if problem.family in ("additive", "shoal") and problem.task != "labels":
            replace(problem.source, held_out=scores.to_state()).attach_to(fitted)
        measured = scores.facts()
        n_rows, _ = problem.rows.count()
    save(fitted, output)
    facts = {
        "task": problem.task,
        "model": type(fitted).__name__,
        "targets": problem.source.targets,
        "rows": n_rows,
        "columns": column_kinds(fitted.schema_),
        **{role: sheet.names[place] for role, place in roles.items()},
        **{role: name for role, name in vars(fitted.schema_.roles).items() if name is not None},
        **measured,
        **blend_facts(fitted),
        "parameters": getattr(fitted, "n_parameters_", None),
        "saved": str(output),
    }
    report(facts, as_json)


def _chosen_signs(options: list[str], sheet: "Sheet", inputs: list[int]) -> dict[str, int]:
    """Each option is a column's name, then an equals sign or a colon, and then a direction."""
    signs: dict[str, int] = {}
    for option in options:
        found = re.fullmatch(r"(.+)[=:]\s*([^=:]+)", option, re.DOTALL)
        sign = _SIGNS.get(found[2].strip().lower()) if found else None
        if not found or sign is None:
            raise ValueError(f"--monotone takes COLUMN=up or COLUMN=down, not {option!r}")
        place = sheet.find(found[1])
        name = sheet.names[place]
        if place not in inputs:
            raise ValueError(f"--monotone names {name!r}, which the model does not learn from")
        if signs.setdefault(name, sign) != sign:
            raise ValueError(f"--monotone gives {name!r} both directions")
    return signs


def _chosen_loss(name: str | None, options: dict[str, float | None]) -> "RegressionLoss | None":
    """`options` has the parameter of each loss, or None if the user did not give it."""
    from shoal.losses import REGRESSION_LOSSES, make_loss

    given = {option: value for option, value in options.items() if value is not None}
    loss = None if name is None else make_loss(name.lower(), REGRESSION_LOSSES, given)
    for owner, kind in REGRESSION_LOSSES.items():
        for field in fields(kind):
            if field.name in given and (loss is None or field.name not in loss.parameters):
                raise ValueError(f"--{field.name} needs --loss {owner}")
    return loss
