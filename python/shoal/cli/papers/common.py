"""Options and output that the demo and the papers' commands share."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shoal._text import plural

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from shoal.reproduce.scoring import Trained

FiguresOption = Annotated[
    Path, typer.Option(metavar="DIR", file_okay=False, help="Folder to draw the figures in.")
]
QuickOption = Annotated[bool, typer.Option("--quick", help="A smaller run, of a few seconds.")]
FIGURES = Path("figures")


def save_figure(figure: "Figure", path: Path) -> None:
    figure.savefig(path, dpi=120)
    print(f"Figure: {path}", flush=True)


def print_paragraph(text: str) -> None:
    print(textwrap.fill(text, width=88), flush=True)


def print_facts(facts: dict[str, object]) -> None:
    for name, value in facts.items():
        print(f"  {name:<16}{value}", flush=True)


class Table:
    """Prints each row as it comes. A column has a least width, which is negative to align left."""

    def __init__(self, columns: dict[str, int]) -> None:
        self._formats = [
            f"{'<' if width < 0 else '>'}{max(abs(width), len(title))}"
            for title, width in columns.items()
        ]
        self.add(*columns)

    def add(self, *cells: object) -> None:
        texts = (format(str(cell), form) for cell, form in zip(cells, self._formats, strict=True))
        print("", *texts, sep="  ", flush=True)


def describe_kernels(n_threads: int | None) -> str:
    from shoal import _native, _threads

    count = _threads.resolve_threads(n_threads)
    return f"{_native.ISA} kernels, {count} {plural('thread', count)}"


def print_trained(trained: "Trained") -> None:
    model, shape = trained.model, trained.model.network_.shape
    size = f"{shape.n_units} units x {shape.n_elements} cosines"
    print_facts(
        {
            "test error": f"{trained.test_error:.2%} ({trained.n_wrong:,} of {trained.n_test:,})",
            "parameters": f"{model.n_parameters_:,} ({size})",
            "iterations": f"{model.n_iter_:,} on {trained.n_train:,} rows",
            "time": f"{trained.seconds:.2f} s",
        }
    )
