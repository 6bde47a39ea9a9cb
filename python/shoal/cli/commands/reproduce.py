"""shoal reproduce"""

import inspect
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import typer

from shoal.cli.options import SeedOption, ThreadsOption

# Each experiment's function in `shoal.reproduce`, whose arguments are named as the options are.
_REPORTS = {
    "mnist": "mnist:report",
    "xor": "xor:report",
    "landscapes": "xor:report_landscapes",
    "image": "image:report",
    "networks": "mnist:report_networks",
    "curves": "curves:report",
    "parity": "parity:report",
    "letters": "letters:report",
    "approximations": "approximations:report",
}
_PAPERS = {
    "kubosawa": ["xor", "landscapes", "image", "networks", "curves"],
    "torii": ["parity", "letters", "approximations"],
}
Experiment = StrEnum("Experiment", [*_PAPERS, *_REPORTS])  # type: ignore[misc]
Recipe = StrEnum("Recipe", ["penalties", "paper", "margin", "fast", "best"])


def reproduce(
    experiment: Annotated[Experiment, typer.Argument(metavar="EXPERIMENT", case_sensitive=False)],
    quick: Annotated[
        bool, typer.Option("--quick", help="A smaller run, of a few seconds.")
    ] = False,
    figures: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="Folder to draw the figures in.")
    ] = Path("figures"),
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="MNIST's four IDX files; else they come from OpenML."),
    ] = None,
    recipe: Annotated[
        Recipe | None,
        typer.Option(case_sensitive=False, help="For mnist; by default, both penalties."),
    ] = None,
    max_iter: Annotated[int | None, typer.Option(min=1, help="Replaces the recipe's.")] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For image; a portrait by default.")
    ] = None,
    bits: Annotated[
        list[int] | None, typer.Option(help="For parity: 2, 3, 4, 6 or 8; repeat it for more.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="For parity; 10 by default.")] = None,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Rerun an experiment from the papers.

    \b
    mnist           Train one Fourier network on MNIST.
    kubosawa        The next five, in about a quarter of an hour.
    xor             Solve XOR with one flatabs unit.
    landscapes      Draw one unit's loss on XOR against its two weights.
    image           Fit a binarised picture from its coordinates.
    networks        Train the paper's MNIST networks, in several minutes.
    curves          Draw a network's errors as it learns, in several minutes.
    torii           The next three, in a few minutes.
    parity          Count the updates that each of Torii's variants needs.
    letters         Learn A to Z on a 5 x 5 grid, and read them with flipped pixels.
    approximations  Measure mean field, linear response and TAP against exact sums.

    Example: shoal reproduce mnist --recipe fast
    """
    names = _PAPERS.get(experiment, [experiment])
    reports = [resolve_name(f"shoal.reproduce.{_REPORTS[name]}") for name in names]
    taken = [inspect.signature(report).parameters for report in reports]
    options = {
        "data": data,
        "recipe": recipe,
        "max_iter": max_iter,
        "picture": picture,
        "bits": bits,
        "seeds": seeds,
    }
    for name, value in options.items():
        if value and not any(name in own for own in taken):
            raise ValueError(f"{experiment} takes no --{name.replace('_', '-')}")
    if "figures" in taken[0]:  # A folder that cannot be made is reported before the run.
        figures.mkdir(parents=True, exist_ok=True)
    options |= {"quick": quick, "figures": figures, "seed": seed, "n_threads": threads}
    for number, (report, own) in enumerate(zip(reports, taken, strict=True)):
        print(end="\n" if number else "")
        report(**{name: options[name] for name in own})
