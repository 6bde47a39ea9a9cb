"""Torii's table: the updates that each of his variants needs to learn parity."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning

from shoal import BoltzmannClassifier, separate
from shoal._checks import Array
from shoal.data import parity

SIZES = (2, 3, 4, 6, 8)
PAPER_SECONDS = 358  # for 8 bits with linear response, at 1 GHz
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


@dataclass(frozen=True)
class Run:
    errors: Array  # the method's own, before the first update and after each
    converged: bool
    exact_error: float
    all_right: bool
    seconds: float


@dataclass(frozen=True)
class Cell:
    """One variant at one size. An update count is infinite for a failure."""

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


def threshold(n_bits: int) -> float:
    """The paper's stop rule, as a mean error. For 6 and 8 bits it gives a total."""
    return {6: 0.08 / 2**6, 8: 0.1 / 2**8}.get(n_bits, 0.003)


def count_hidden_units(n_bits: int) -> tuple[int, int, int]:
    """The paper's by hand, its XOR rule's, and the cascade's."""
    by_rule, by_cascade = (separate(*parity(n_bits), method) for method in ("xor", "cascade"))
    return n_bits // 2, by_rule.hidden.shape[1], by_cascade.hidden.shape[1]


def run(sizes: Sequence[int], seeds: Sequence[int], **settings: Any) -> Iterator[Cell]:
    """`settings` are further `BoltzmannClassifier` arguments."""
    for n_bits in sizes:
        X, y = parity(n_bits)
        common = {"tol": threshold(n_bits), **settings}
        by_hand = X.sum(axis=1)[:, None] >= np.arange(2, n_bits + 1, 2)
        for variant, inference in _INFERENCE.items():
            is_free = variant == "conventional"
            # Where the paper gives no rate, it is linear response's, or as at 3 bits, a quarter.
            _, T, rate = _RESPONSE[n_bits]
            fate = np.inf if (variant, n_bits) in _PAPER_FAILS else None
            updates, T, rate = _PAPER[variant].get(n_bits, (fate, T, rate / 4 if is_free else rate))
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
    panels[0].set_ylabel("lowest own error so far (nats a row)")
    figure.suptitle("Learning parity: the median run of each variant")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
