"""The `shoal` program."""

import sys
import warnings

import typer

from shoal.cli.commands.anneal import anneal
from shoal.cli.commands.demo import demo
from shoal.cli.commands.explain import explain
from shoal.cli.commands.export import export
from shoal.cli.commands.fit import fit
from shoal.cli.commands.info import info
from shoal.cli.commands.ising import ising
from shoal.cli.commands.network import network
from shoal.cli.commands.periods import periods
from shoal.cli.commands.predict import predict
from shoal.cli.commands.reproduce import reproduce
from shoal.cli.commands.separate import separate
from shoal.cli.commands.spectrum import spectrum

app = typer.Typer(
    help="Small, readable models that train fast: additive models, "
    "Fourier networks and Boltzmann machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS = fit, predict, explain, network, ising, anneal, separate, spectrum, periods, export
for command in (*_COMMANDS, info, demo, reproduce):
    app.command()(command)


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        sys.exit(app(prog_name="shoal", standalone_mode=False))
    except typer.TyperException as error:
        message = error.format_message()
        print(message if message.startswith("Usage:") else _line(message), file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        sys.exit(_line("there is not enough memory for this table and model"))
    except OSError as error:
        sys.exit(_line(f"{error.filename}: {error.strerror}" if error.filename else error))
    except (ImportError, ValueError) as error:
        sys.exit(_line(error))


def _line(message: object) -> str:
    return "Error: " + " ".join(str(message).split())
