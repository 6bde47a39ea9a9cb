"""The output that the experiments share."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table

from shoal import _native
from shoal._text import plural
from shoal._threads import resolve_threads


def save_figure(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=120)
    print(f"Figure: {path}", flush=True)


def print_paragraph(text: str) -> None:
    print(textwrap.fill(text, width=88), flush=True)


def print_facts(facts: Mapping[str, object]) -> None:
    for name, value in facts.items():
        print(f"  {name:<16}{value}", flush=True)


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """The rows' keys are the header. Words are aligned left, and no cell is cut short."""
    table = Table(box=None, padding=(0, 0, 0, 2))
    for title, cell in rows[0].items():
        table.add_column(title, justify="left" if str(cell)[0].isalpha() else "right")
    for row in rows:
        table.add_row(*map(str, row.values()))
    Console(width=1000, markup=False).print(table)


def describe_kernels(n_threads: int | None) -> str:
    count = resolve_threads(n_threads)
    return f"{_native.ISA} kernels, {count} {plural('thread', count)}"
