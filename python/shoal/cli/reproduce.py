"""shoal reproduce"""

from pathlib import Path
from typing import Annotated

import typer

from shoal.cli import torii
from shoal.cli.common import SeedOption, ThreadsOption, describe_kernels, print_facts, print_trained

reproduce = typer.Typer(help="Rerun an experiment from the papers.", no_args_is_help=True)
for command in (torii.torii, torii.parity, torii.letters, torii.approximations):
    reproduce.command()(command)


@reproduce.command()
def mnist(
    data: Annotated[
        Path,
        typer.Option(metavar="DIR", help="Folder of MNIST's four IDX files, plain or gzipped."),
    ],
    max_iter: Annotated[int, typer.Option(min=1, help="The most L-BFGS iterations.")] = 1000,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Train the 10 x 15 Fourier network on MNIST.

    Example: shoal reproduce mnist --data ~/mnist
    """
    from shoal.reproduce.mnist import PAPER_ERROR, run

    trained = run(data, max_iter=max_iter, random_state=seed, n_threads=threads, verbose=True)
    print(f"MNIST, with {describe_kernels(threads)}")
    print_trained(trained)
    print_facts({"paper's error": f"{PAPER_ERROR:.2%}"})
