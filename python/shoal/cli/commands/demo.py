"""shoal demo"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from shoal.cli.options import SeedOption, ThreadsOption


def demo(
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    figures: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            file_okay=False,
            help="Folder to draw the figures in; a temporary one by default.",
        ),
    ] = None,
) -> None:
    """Explain a table, find a period and draw a network. Nothing is downloaded.

    Example: shoal demo --figures figures
    """
    from shoal.reproduce.demo import report

    folder = figures or Path(tempfile.mkdtemp(prefix="shoal-demo-"))
    folder.mkdir(parents=True, exist_ok=True)
    report(folder, seed, threads)
    print(
        "\nFor your own files, see shoal fit --help, shoal spectrum --help and shoal ising --help."
    )
