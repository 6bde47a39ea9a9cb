"""Kubosawa et al.'s networks on MNIST (their table 1), and shoal's own recipes."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from shoal import FourierClassifier, recipes
from shoal._checks import Array
from shoal.reproduce.scoring import Trained, train_and_test

# Training images and labels, then test images and labels.
Images: TypeAlias = tuple[Array, Array, Array, Array]

PAPER_ERROR = 0.0184
BOTH_PENALTIES = {
    "frequency_penalty": 60.0,
    "amplitude_penalty": 60.0,
    "max_iter": 1000,
    "tol": 1e-3,
}
RECIPES = {
    "penalties": recipes.PAPER_MNIST | BOTH_PENALTIES,
    "paper": recipes.PAPER_MNIST,
    "margin": recipes.MARGIN_MNIST,
    "fast": recipes.FAST_MNIST,
    "best": recipes.BEST_MNIST,
}
# Units, elements, error and parameters. The third is printed as 30 x 10, at the size of 30 x 20.
_NETWORKS = (
    (10, 15, PAPER_ERROR, 118_000),
    (20, 10, 0.0181, 157_000),
    (30, 10, 0.0179, 472_000),
    (30, 20, 0.0179, 472_000),
)
QUOTED = {"maxout": (0.0094, 1_233_000), "rectifier": (0.0143, 3_798_000)}


@dataclass(frozen=True)
class Row:
    paper_error: float
    paper_parameters: int
    as_printed: Trained
    with_both: Trained  # penalties


def shortened(images: Images) -> Images:
    X, y, X_test, y_test = images
    return X[:3000], y[:3000], X_test[:1000], y_test[:1000]


def classifier(recipe: str, n_rows: int, **settings: Any) -> FourierClassifier:
    """The recipe's penalties are scaled to this many rows. `settings` replace its arguments."""
    arguments = RECIPES[recipe].copy()
    for name in ("frequency_penalty", "amplitude_penalty"):
        arguments[name] *= n_rows / 60_000
    return FourierClassifier(**(arguments | settings))


def run(images: Images, recipe: str, **settings: Any) -> Trained:
    with warnings.catch_warnings():
        # With no amplitude penalty there is no optimum, and the count of iterations is the method.
        if recipe == "paper" or "max_iter" in settings:
            warnings.filterwarnings("ignore", "L-BFGS reached max_iter")
        return train_and_test(classifier(recipe, len(images[0]), **settings), *images)


def run_networks(images: Images, **settings: Any) -> Iterator[Row]:
    for n_units, n_elements, error, size in _NETWORKS:
        own = settings | {"n_units": n_units, "n_elements": n_elements}
        yield Row(error, size, run(images, "paper", **own), run(images, "penalties", **own))


def plot(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    sizes = [row.as_printed.model.n_parameters_ for row in rows]
    paper = [(row.paper_parameters, row.paper_error) for row in rows]
    axes.plot(*zip(*paper, strict=True), "ks--", label="the paper")
    axes.plot(sizes, [row.as_printed.test_error for row in rows], "o-", label="shoal, as printed")
    axes.plot(sizes, [row.with_both.test_error for row in rows], "o-", label="both penalties")
    for name, (error, size) in QUOTED.items():
        axes.plot(size, error, "kx")
        axes.annotate(
            f"{name}, quoted",
            (size, error),
            (-6, 0),
            textcoords="offset points",
            ha="right",
            va="center",
        )
    axes.set(xscale="log", xlabel="parameters", ylabel="test error", ylim=(0, None))
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title("10 x 15, 20 x 10, 30 x 10 and 30 x 20 cosines on MNIST")
    axes.legend()
    return figure
