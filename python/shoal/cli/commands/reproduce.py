"""shoal reproduce"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from shoal.cli.options import SeedOption, ThreadsOption

reproduce = typer.Typer(help="Rerun an experiment from the papers.", no_args_is_help=True)

Recipe = StrEnum("Recipe", ["penalties", "paper", "margin", "fast", "best"])
DataOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Folder of MNIST's four IDX files; else they come from OpenML."
    ),
]
FiguresOption = Annotated[
    Path, typer.Option(metavar="DIR", file_okay=False, help="Folder to draw the figures in.")
]
QuickOption = Annotated[bool, typer.Option("--quick", help="A smaller run, of a few seconds.")]
FIGURES = Path("figures")


@reproduce.command()
def mnist(
    data: DataOption = None,
    recipe: Annotated[
        Recipe,
        typer.Option(
            case_sensitive=False, help="penalties: the paper's, with the amplitudes penalised too."
        ),
    ] = Recipe.penalties,
    max_iter: Annotated[int | None, typer.Option(min=1, help="Replaces the recipe's.")] = None,
    quick: QuickOption = False,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Train one Fourier network on MNIST.

    Example: shoal reproduce mnist --recipe fast
    """
    from shoal.reproduce.mnist import report

    report(data, recipe, max_iter, quick, seed, threads)


@reproduce.command()
def kubosawa(
    data: DataOption = None,
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Rerun all of Kubosawa et al.: xor, landscapes, image, networks and curves.

    It takes about a quarter of an hour. Example: shoal reproduce kubosawa --quick
    """
    xor(quick, figures, seed)
    print()
    landscapes(quick, figures)
    print()
    image(None, quick, figures, seed, threads)
    for command in (networks, curves):
        print()
        command(data, quick, figures, seed, threads)


@reproduce.command()
def networks(
    data: DataOption = None,
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Train the paper's MNIST networks, with its penalty and with both.

    It takes several minutes. Example: shoal reproduce networks --data ~/mnist
    """
    from shoal.reproduce.mnist import report_networks

    report_networks(data, quick, _created(figures), seed, threads)


@reproduce.command()
def xor(quick: QuickOption = False, figures: FiguresOption = FIGURES, seed: SeedOption = 0) -> None:
    """Solve XOR with one flatabs unit.

    Example: shoal reproduce xor --figures out
    """
    from shoal.reproduce.xor import report

    report(quick, _created(figures), seed)


@reproduce.command()
def landscapes(quick: QuickOption = False, figures: FiguresOption = FIGURES) -> None:
    """Draw one unit's loss on XOR against its two weights.

    Example: shoal reproduce landscapes --figures out
    """
    from shoal.reproduce.xor import report_landscapes

    report_landscapes(quick, _created(figures))


@reproduce.command()
def image(
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A PNG or JPEG; a portrait by default.")
    ] = None,
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Fit a binarised picture from its coordinates, with the penalty and without.

    Example: shoal reproduce image --picture cat.png
    """
    from shoal.reproduce.image import report

    report(picture, quick, _created(figures), seed, threads)


@reproduce.command()
def curves(
    data: DataOption = None,
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Draw the training, validation and test errors of the 10 x 15 network as it learns.

    It takes several minutes. Example: shoal reproduce curves --data ~/mnist
    """
    from shoal.reproduce.curves import report

    report(data, quick, _created(figures), seed, threads)


@reproduce.command()
def torii(
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Rerun all of Torii's paper: parity, letters and approximations.

    It takes a few minutes. Example: shoal reproduce torii --quick
    """
    parity(None, None, quick, figures, seed, threads)
    print()
    letters(quick, figures, seed, threads)
    print()
    approximations(quick, figures, seed)


@reproduce.command()
def parity(
    bits: Annotated[
        list[int] | None, typer.Option(help="One size of 2, 3, 4, 6 and 8; repeat it for more.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Runs of each; 10 by default.")] = None,
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Count the updates that each of Torii's variants needs for parity.

    The whole table takes a few minutes. Example: shoal reproduce parity --bits 4 --bits 6
    """
    from shoal.reproduce.parity import report

    report(bits or [], seeds, quick, _created(figures), seed, threads)


@reproduce.command()
def letters(
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Learn A to Z on a 5 x 5 grid, and read them with flipped pixels.

    Example: shoal reproduce letters --figures out
    """
    from shoal.reproduce.letters import report

    report(quick, _created(figures), seed, threads)


@reproduce.command()
def approximations(
    quick: QuickOption = False, figures: FiguresOption = FIGURES, seed: SeedOption = 0
) -> None:
    """Measure mean field, linear response and TAP against coupling strength.

    Example: shoal reproduce approximations --seed 1
    """
    from shoal.reproduce.approximations import report

    report(quick, _created(figures), seed)


def _created(folder: Path) -> Path:
    """Before the run, so that a folder that cannot be made is reported at once."""
    folder.mkdir(parents=True, exist_ok=True)
    return folder
