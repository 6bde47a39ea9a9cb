"""Errors during training, with the frequency penalty and without (Kubosawa et al., figure 7)."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from shoal._checks import Arguments, Array
from shoal.optimize import Step
from shoal.reproduce.mnist import classifier, load
from shoal.reproduce.printing import (
    print_table,
    save_figure,
)

PARTS = ("training", "validation", "test")
_EVERY = 5  # iterations between measurements


@dataclass(frozen=True)
class Curves:
    name: str
    iterations: Array
    errors: Array  # iterations by PARTS
    norms: Array  # of the amplitudes and output weights together

    @property
    def best(self) -> int:
        return int(self.errors[:, 1].argmin())


def report(data: Path | None, quick: bool, figures: Path, seed: int, n_threads: int | None) -> None:
    """The last sixth of the training rows is for validation."""
    X, y, X_test, y_test = load(data, quick)
    n = len(y) * 5 // 6
    parts = [(X[:n], y[:n]), (X[n:], y[n:]), (X_test, y_test)]
    settings = {"max_iter": 30 if quick else 800, "random_state": seed, "n_threads": n_threads}
    results = [
        _follow("frequency penalty", parts, "paper", settings),
        _follow("no penalty", parts, "paper", settings | {"frequency_penalty": 0}),
        _follow("both penalties", parts, "penalties", settings),
    ]
    print("Errors at the iteration with the least validation error")
    rows = [
        {
            "fit": each.name,
            "paper's iteration": claim,
            "ours": each.iterations[each.best],
            **{part: f"{each.errors[each.best, k]:.2%}" for k, part in enumerate(PARTS)},
            "last test": f"{each.errors[-1, 2]:.2%}",
        }
        for each, claim in zip(results, ("about 400", "-", "-"), strict=True)
    ]
    print_table(rows)
    save_figure(plot(results), figures / "curves.png")


def _follow(
    name: str, parts: list[tuple[Array, Array]], recipe: str, settings: Arguments
) -> Curves:
    records: list[list[float]] = []

    def record(step: Step) -> None:
        if step.iteration == 1 or step.iteration % _EVERY == 0:
            weights = np.append(model.network_.amplitudes, model.network_.output_weights)
            errors = [1 - model.score(*part) for part in parts]
            records.append([step.iteration, *errors, float(np.linalg.norm(weights))])

    model = classifier(recipe, len(parts[0][1]), tol=0, callback=record, **settings)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "L-BFGS reached max_iter")
        model.fit(*parts[0])
    table = np.array(records)
    return Curves(name, table[:, 0].astype(int), table[:, 1:4], table[:, 4])


def plot(results: list[Curves]) -> Figure:
    figure = Figure(figsize=(13, 4), layout="constrained")
    *panels, last = figure.subplots(1, len(results) + 1)
    for axes, curves, style in zip(panels, results, ("-", ":", "--"), strict=True):
        axes.semilogy(curves.iterations, curves.errors, label=PARTS, nonpositive="mask")
        axes.set(title=curves.name, xlabel="iteration", ylim=(1e-4, 1))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
        axes.grid(axis="y", alpha=0.3)
        last.semilogy(curves.iterations, curves.norms, "k" + style, label=curves.name)
    panels[0].set_ylabel("error")
    panels[0].legend()
    last.set(title="norm of a and V", xlabel="iteration")
    last.legend()
    return figure
