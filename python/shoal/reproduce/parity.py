"""Torii's table: the updates that each of his variants needs to learn parity."""

import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning

from shoal import BoltzmannClassifier, separate
from shoal._checks import Arguments, Array
from shoal._progress import status
from shoal.data import parity
from shoal.reproduce.printing import (
    describe_kernels,
    print_paragraph,
    print_table,
    save_figure,
)

SIZES = (2, 3, 4, 6, 8)
DEFAULTS = "shoal's defaults"
_INFERENCE = {
    "conventional": "gibbs",
    "separated": "gibbs",
    "+ mean field": "mean_field",
    "+ response, hidden pairs": "hidden_response",
    "+ response, all pairs": "linear_response",
}
# Bits: the paper's updates, T and epsilon.
_RESPONSE = {
    2: (4, 0.5, 1.0),
    3: (5, 0.5, 0.2),
    4: (55, 0.5, 0.2),
    6: (217, 0.5, 0.05),
    8: (583, 0.5, 0.01),
}
_PAPER = {
    "conventional": {2: (783, 0.5, 0.2), 3: (1200, 0.5, 0.05)},
    "separated": {2: (30, 0.25, 0.2), 3: (76, 0.5, 0.2), 4: (574, 0.25, 0.2)},
    "+ mean field": {
        2: (51, 0.25, 0.2),
        3: (101, 0.5, 0.2),
        4: (159, 0.25, 0.2),
        6: (758, 0.5, 0.05),
    },
    "+ response, hidden pairs": _RESPONSE,
    "+ response, all pairs": _RESPONSE,
}
_PAPER_FAILS = {("conventional", 4), ("separated", 6), ("+ mean field", 8)}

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
  own error     the variant's estimate of its final KL divergence, beside the exact error"""
_CONCLUSION_ON_UPDATES = (
    "What to conclude, from the full table: fixing the hidden values saves most of the updates, as "
    "the paper says. Linear response does no better than mean field, which goes against the "
    "paper. An approximation can report a far smaller error than it really has."
)


@dataclass(frozen=True)
class Run:
    errors: Array  # the method's own, before the first update and after each
    converged: bool
    exact_error: float
    all_right: bool
    seconds: float


@dataclass(frozen=True)
class Cell:
    """The runs of one variant at one size. A count of updates is infinite for a failure."""

    n_bits: int
    variant: str
    temperature: float | None
    rate: float | None
    paper_updates: float | None  # None if the paper did not try
    runs: list[Run]

    @property
    def updates(self) -> Array:
        return np.array([len(run.errors) - 1 if run.converged else np.inf for run in self.runs])

    @property
    def median_run(self) -> Run:
        return self.runs[np.argsort(self.updates, kind="stable")[len(self.runs) // 2]]


def report(
    bits: Sequence[int] | None,
    seeds: int | None,
    quick: bool,
    figures: Path,
    seed: int,
    n_threads: int | None,
) -> None:
    sizes = sorted(set(bits or SIZES[: 3 if quick else None]))
    if not set(sizes) <= set(SIZES):
        raise ValueError(f"--bits must be among the paper's sizes, {SIZES}")
    print("Hidden units for parity")
    print_paragraph(_ABOUT_HIDDEN_UNITS)
    print_table([_count_hidden_units(n_bits) for n_bits in sizes])

    max_iter, n_seeds = 1000 if quick else 10_000, seeds or (3 if quick else 10)
    print(f"\nUpdates to converge, of at most {max_iter:,}, with {describe_kernels(n_threads)}")
    print_paragraph(_ABOUT_UPDATES)
    print(_UPDATES_KEY)
    print_paragraph(_CONCLUSION_ON_UPDATES)
    cells = []
    with status("Parity", sys.stderr.isatty()) as show:
        for cell in run(sizes, range(seed, seed + n_seeds), max_iter, n_threads):
            cells.append(cell)
            show(f"finished {cell.n_bits} bits, {cell.variant}")
    print_table([_describe(cell) for cell in cells])
    print("The paper's 8 bits took 358 s at 1 GHz.")
    save_figure(plot(cells), figures / "parity.png")


def _describe(cell: Cell) -> dict[str, object]:
    def count(updates: float | None) -> str:
        return "-" if updates is None else "fails" if np.isinf(updates) else f"{updates:,.0f}"

    runs, limit = cell.runs, threshold(cell.n_bits)
    return {
        "bits": cell.n_bits,
        "variant": cell.variant,
        "T": cell.temperature or "-",
        "rate": cell.rate or "-",
        "paper": count(cell.paper_updates),
        "ours": count(median(cell.updates)),
        "converged": f"{sum(each.converged for each in runs)}/{len(runs)}",
        "exactly": f"{sum(each.exact_error <= limit for each in runs)}/{len(runs)}",
        "all right": f"{sum(each.all_right for each in runs)}/{len(runs)}",
        "own error": f"{median(each.errors[-1] for each in runs):.4f}",
        "exact error": f"{median(each.exact_error for each in runs):.4f}",
        "seconds": f"{median(each.seconds for each in runs):.3f}",
    }


def threshold(n_bits: int) -> float:
    """The paper's stop rule, as a mean error. For 6 and 8 bits it gives a total."""
    return {6: 0.08 / 2**6, 8: 0.1 / 2**8}.get(n_bits, 0.003)


def _count_hidden_units(n_bits: int) -> dict[str, int]:
    return {
        "bits": n_bits,
        "paper, by hand": n_bits // 2,
        "XOR rule": separate(*parity(n_bits), "xor").hidden.shape[1],
        "cascade": separate(*parity(n_bits), "cascade").hidden.shape[1],
    }


def run(
    sizes: Sequence[int], seeds: Sequence[int], max_iter: int, n_threads: int | None = None
) -> Iterator[Cell]:
    for n_bits in sizes:
        X, y = parity(n_bits)
        common: Arguments = {"tol": threshold(n_bits), "max_iter": max_iter, "n_threads": n_threads}
        by_hand = X.sum(axis=1)[:, None] >= np.arange(2, n_bits + 1, 2)
        for variant, inference in _INFERENCE.items():
            is_free = variant == "conventional"
            # Where the paper gives no rate, it is linear response's, or as at 3 bits, a quarter.
            _, T, rate = _RESPONSE[n_bits]
            updates = np.inf if (variant, n_bits) in _PAPER_FAILS else None
            default = updates, T, rate / 4 if is_free else rate
            updates, T, rate = _PAPER[variant].get(n_bits, default)
            model = BoltzmannClassifier(
                n_bits // 2 if is_free else by_hand,
                inference=inference,
                solver="gradient",
                temperature=T,
                learning_rate=rate,
                **common,
            )
            # These use all their updates, and would take longer than the rest of the table.
            used = seeds[: -(-len(seeds) // 5)] if is_free and n_bits > 4 else seeds
            yield Cell(n_bits, variant, T, rate, updates, [_learn(model, X, y, s) for s in used])
        # The defaults draw no random numbers on a table.
        best = _learn(BoltzmannClassifier(**common), X, y, seeds[0])
        yield Cell(n_bits, DEFAULTS, None, None, None, [best])


def _learn(model: BoltzmannClassifier, X: Array, y: Array, seed: int) -> Run:
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.set_params(random_state=seed).fit(X, y)
    seconds = time.perf_counter() - start
    assert model.exact_error_ is not None
    errors = np.array([step.loss for step in model.history_])
    converged = model.stop_reason_ == "error"
    return Run(errors, converged, model.exact_error_, model.score(X, y) == 1, seconds)


def plot(cells: Sequence[Cell]) -> Figure:
    """The learning curve of each cell's median run."""
    sizes = sorted({cell.n_bits for cell in cells})
    figure = Figure(figsize=(max(3 * len(sizes), 9), 4.4), layout="constrained")
    panels = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
    for axes, n_bits in zip(panels, sizes, strict=True):
        for cell in (cell for cell in cells if cell.n_bits == n_bits):
            chosen, color = cell.median_run, "black" if cell.variant == DEFAULTS else None
            errors = np.minimum.accumulate(chosen.errors).clip(1e-4)
            (line,) = axes.plot(errors, label=cell.variant, color=color, linewidth=1.3)
            exact = max(chosen.exact_error, 1e-4)
            axes.plot(len(errors) - 1, exact, "o", color=line.get_color(), fillstyle="none")
        axes.plot([], "o", color="gray", fillstyle="none", label="exact error at the end")
        axes.axhline(threshold(n_bits), color="gray", linestyle=":", label="the paper's stop rule")
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        right = 1.5 * axes.dataLim.xmax
        axes.set(title=f"{n_bits} bits", xlabel="updates", yscale="log", xlim=(0, right))
    panels[0].set_ylabel("lowest own error so far (KL divergence a row)")
    figure.suptitle("Learning parity: the median run of each variant")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
