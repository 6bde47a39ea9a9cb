"""shoal reproduce"""

import typer

from shoal.cli.papers.kubosawa import curves, image, kubosawa, landscapes, mnist, networks, xor
from shoal.cli.papers.torii import approximations, letters, parity, torii

reproduce = typer.Typer(help="Rerun an experiment from the papers.", no_args_is_help=True)
for command in (
    mnist,
    kubosawa,
    networks,
    xor,
    landscapes,
    image,
    curves,
    torii,
    parity,
    letters,
    approximations,
):
    reproduce.command()(command)
