"""The `shoal` program."""

import sys
import warnings

import typer

from shoal.cli.demo import demo
from shoal.cli.info import info
from shoal.cli.reproduce import reproduce

app = typer.Typer(
    help="Small, readable models that train fast: Fourier networks and Boltzmann machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(info)
app.add_typer(reproduce, name="reproduce")


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="shoal")
    except (ImportError, OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
