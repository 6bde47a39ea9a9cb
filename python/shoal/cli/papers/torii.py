"""shoal reproduce parity, letters, approximations and torii"""

import math
from statistics import median
from typing import TYPE_CHECKING, Annotated

import typer

from shoal.cli.options import SeedOption, ThreadsOption
from shoal.cli.papers.common import (
    FIGURES,
    FiguresOption,
    QuickOption,
    Table,
    describe_kernels,
    print_paragraph,
    save_figure,
)

if TYPE_CHECKING:
    from shoal.reproduce.parity import Cell

_ABOUT_HIDDEN_UNITS = (
    "Parity asks whether an odd number of the input bits are on, and no machine can learn it "
    "without hidden units. The table counts those that the paper chose by hand, those that its "
    "automatic XOR rule asks for, and those that shoal's cascade search finds. Fewer is better. "
    "What to conclude: the XOR rule's count grows very fast, and the cascade needs no more units "
    "than the choice by hand."
)
_ABOUT_UPDATES = (
    "Each row trains a machine on parity, and counts the weight updates until its error is small "
    "enough by the paper's rule. Fewer is better. The conventional variant must find out what its "
    "hidden units stand for. The separated one is told, and so are those marked +, which also "
    "replace sampling with a faster approximation. Counts, errors and seconds are medians over "
    "the seeds."
)
_UPDATES_KEY = """\
  T, rate       the temperature and the learning rate
  paper, ours   the updates needed, in the paper and here; - if the paper did not try
  converged     the runs whose own estimate of the error met the rule
  exactly       the runs whose true error met it too
  all right     the runs whose likeliest output is right for every input
  own error     the variant's estimate of its final error in nats, beside the exact error"""
_CONCLUSION_ON_UPDATES = (
    "What to conclude, from the full table: fixing the hidden values saves most of the updates, as "
    "the paper says. Linear response does no better than mean field, which goes against the "
    "paper. An approximation can report a far smaller error than it really has."
)
_ABOUT_LETTERS = (
    "A machine learns one clean 5 x 5 picture of each letter, and then reads copies in which some "
    "pixels are flipped. Each numbered column is the share read right with that many flips, and "
    "'letters at 2' gives the worst and the best letter with two. What to conclude: the paper's "
    "5-bit code for the letters is its weak point. With one output for each letter, shoal reads "
    "almost as well as picking the nearest clean letter, which is the best possible."
)
_ABOUT_APPROXIMATIONS = (
    "A pair moment is the mean of the product of two units, which learning needs at every update. "
    "Each method estimates all of them without sampling, and is checked against an exact sum. The "
    "couplings grow stronger down the table. In brackets is the share of the machines on which "
    "the method itself reports a fault. What to conclude: linear response and TAP are far better "
    "than mean field for weak couplings, and none of the three can be trusted for strong ones."
)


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
    from shoal.reproduce import parity as experiment

    sizes = sorted(set(bits or experiment.SIZES[: 3 if quick else None]))
    if not set(sizes) <= set(experiment.SIZES):
        raise ValueError(f"--bits must be among the paper's sizes, {experiment.SIZES}")
    figures.mkdir(parents=True, exist_ok=True)
    print("Hidden units for parity")
    print_paragraph(_ABOUT_HIDDEN_UNITS)
    table = Table({"bits": 4, "paper, by hand": 0, "XOR rule": 0, "cascade": 0})
    for n_bits in sizes:
        table.add(n_bits, *experiment.count_hidden_units(n_bits))

    max_iter, n_seeds = 1000 if quick else 10_000, seeds or (3 if quick else 10)
    print(f"\nUpdates to converge, of at most {max_iter:,}, with {describe_kernels(threads)}")
    print_paragraph(_ABOUT_UPDATES)
    print(_UPDATES_KEY)
    print_paragraph(_CONCLUSION_ON_UPDATES)
    table = Table(
        {"bits": 4, "variant": -24, "T": 4, "rate": 6, "paper": 5, "ours": 5, "converged": 0}
        | {"exactly": 0, "all right": 0, "own error": 0, "exact error": 0, "seconds": 0}
    )
    cells = []
    for cell in experiment.run(
        sizes, range(seed, seed + n_seeds), max_iter=max_iter, n_threads=threads
    ):
        table.add(*_describe(cell, experiment.threshold(cell.n_bits)))
        cells.append(cell)
    print(f"The paper's 8 bits took {experiment.PAPER_SECONDS} s at 1 GHz.")
    save_figure(experiment.plot(cells), figures / "parity.png")


def _describe(cell: "Cell", threshold: float) -> list[object]:
    def count(updates: float | None) -> str:
        return "-" if updates is None else "fails" if math.isinf(updates) else f"{updates:,.0f}"

    runs = cell.runs
    tests = [(run.converged, run.exact_error <= threshold, run.all_right) for run in runs]
    return [
        cell.n_bits,
        cell.variant,
        cell.temperature or "-",
        cell.rate or "-",
        count(cell.paper_updates),
        count(median(cell.updates)),
        *(f"{sum(passed)}/{len(runs)}" for passed in zip(*tests, strict=True)),
        f"{median(run.errors[-1] for run in runs):.4f}",
        f"{median(run.exact_error for run in runs):.4f}",
        f"{median(run.seconds for run in runs):.3f}",
    ]


def letters(
    quick: QuickOption = False,
    figures: FiguresOption = FIGURES,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
) -> None:
    """Learn A to Z on a 5 x 5 grid, and read them with flipped pixels.

    Example: shoal reproduce letters --figures out
    """
    from shoal.reproduce import letters as experiment

    figures.mkdir(parents=True, exist_ok=True)
    n_trials = 100 if quick else 1000
    readings = experiment.run(n_trials, seed, threads)
    print(f"Letters read right in {n_trials:,} trials of each, by the number of flipped pixels")
    print_paragraph(_ABOUT_LETTERS)
    levels = {str(n_flips): 6 for n_flips in experiment.FLIPS}
    table = Table({"method": -29, **levels, "letters at 2": 14, "fit": 7})
    for reading in readings:
        table.add(
            reading.method,
            *(f"{share:.1%}" for share in reading.shares.mean(axis=1)),
            f"{reading.shares[2].min():.1%} to {reading.shares[2].max():.0%}",
            "-" if reading.seconds is None else f"{reading.seconds:.3f} s",
        )
    print(
        f"The paper read {experiment.PAPER_MEAN:.1%}, with letters from "
        f"{experiment.PAPER_WORST:.1%} to {experiment.PAPER_BEST:.1%}. "
        "It gives no font, code or noise."
    )
    save_figure(experiment.plot(readings), figures / "letters.png")


def approximations(
    quick: QuickOption = False, figures: FiguresOption = FIGURES, seed: SeedOption = 0
) -> None:
    """Measure mean field, linear response and TAP against coupling strength.

    Example: shoal reproduce approximations --seed 1
    """
    from shoal.reproduce import approximations as experiment

    figures.mkdir(parents=True, exist_ok=True)
    n_machines = 30 if quick else 500
    results = experiment.run(n_machines, seed)
    print(
        f"The largest error in a pair moment: the median of {n_machines} machines of "
        f"{experiment.N_UNITS} units"
    )
    print_paragraph(_ABOUT_APPROXIMATIONS)
    table = Table({"couplings' sd": 0} | {result.method: 15 for result in results})
    for k, strength in enumerate(experiment.STRENGTHS):
        cells = (f"{median(r.errors[k]):.1e} ({r.flagged[k].mean():4.0%})" for r in results)
        table.add(strength, *cells)
    save_figure(experiment.plot(results), figures / "approximations.png")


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
