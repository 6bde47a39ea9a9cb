"""shoal demo"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from shoal.cli.options import SeedOption, ThreadsOption
from shoal.cli.papers.common import (
    Table,
    describe_kernels,
    print_facts,
    print_paragraph,
    save_figure,
)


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
    print(f"shoal, with {describe_kernels(threads)}\n", flush=True)
    folder = figures or Path(tempfile.mkdtemp(prefix="shoal-demo-"))
    folder.mkdir(parents=True, exist_ok=True)
    _show_table(seed, threads, folder)
    _show_period(seed, folder)
    _show_network(seed, threads, folder)
    print(
        "\nFor your own files, see shoal fit --help, shoal spectrum --help and shoal ising --help."
    )


def _show_table(seed: int, threads: int | None, folder: Path) -> None:
    from shoal.reproduce.tour import explain_table

    result = explain_table(seed, threads)
    print_paragraph(
        "1. A table, explained. The data is real, and comes with scikit-learn: how far diabetes "
        f"progressed in a year. An additive model learned from {result.n_train} patients in "
        f"{result.seconds:.2f} s, and its R squared on {result.n_test} others is "
        f"{result.test_score:.2f}. These columns move its predictions most:"
    )
    table = Table({"column": -18, "typical effect": 0, "lowest": 0, "highest": 0})
    for name, term in result.model.summary().head(4).iterrows():
        table.add(name, f"{term.importance:.1f}", f"{term.lowest:+.1f}", f"{term.highest:+.1f}")
    save_figure(result.plot(), folder / "table.png")


def _show_period(seed: int, folder: Path) -> None:
    from shoal.reproduce.tour import N_NIGHTS, TRUE_PERIOD, find_period

    result = find_period(seed)
    best = result.model.candidates().iloc[0]
    print()
    print_paragraph(
        f"2. A period, found. The data is simulated: a star that was seen on {N_NIGHTS} nights "
        "in four years, and that pulsates faster than once a night."
    )
    print_facts(
        {
            "period found": f"{best.period:.6f} +/- {best.period_error:.6f} days",
            "true period": f"{TRUE_PERIOD:.6f} days",
            "probability": f"{best.probability:.3f}, against every rival period",
            "time": f"{result.seconds:.2f} s",
        }
    )
    save_figure(result.plot(), folder / "period.png")


def _show_network(seed: int, threads: int | None, folder: Path) -> None:
    from shoal.reproduce.tour import N_PEOPLE, fit_network

    result = fit_network(seed, threads)
    print()
    print_paragraph(
        f"3. A network, drawn. The data is simulated: {N_PEOPLE:,} people say which symptoms they "
        f"have. In {result.seconds:.2f} s, an Ising model chose the pairs that are linked "
        "directly, and not just through other symptoms:"
    )
    table = Table({"pair": -26, "fitted coupling": 0, "true coupling": 0})
    for first, second, fitted, true in result.edges:
        table.add(f"{first}, {second}", f"{fitted:+.2f}", f"{true:+.2f}")
    save_figure(result.plot(), folder / "network.png")
