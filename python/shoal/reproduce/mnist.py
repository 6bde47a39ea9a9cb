"""Kubosawa et al.'s networks on MNIST (their table 1), and shoal's own recipes."""

import sys
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from shoal import FourierClassifier, recipes
from shoal._checks import Array
from shoal._progress import status
from shoal.data import load_mnist
from shoal.reproduce.printing import (
    describe_kernels,
    print_facts,
    print_table,
    save_figure,
)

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
class Trained:
    model: FourierClassifier
    seconds: float  # for the whole fit, from arrays in memory
    test_error: float


def report(
    data: Path | None,
    recipe: str | None,
    max_iter: int | None,
    quick: bool,
    seed: int,
    n_threads: int | None,
) -> None:
    images = _, y, _, y_test = load(data, quick)
    length = {"max_iter": max_iter or 20} if max_iter or quick else {}
    trained = run(
        images,
        recipe or "penalties",
        random_state=seed,
        n_threads=n_threads,
        verbose=True,
        **length,
    )
    model, error = trained.model, trained.test_error
    size = f"{model.network_.shape.n_units} units x {model.network_.shape.n_elements} cosines"
    print(f"MNIST, with {describe_kernels(n_threads)}")
    print_facts(
        {
            "test error": f"{error:.2%} ({error * len(y_test):,.0f} of {len(y_test):,})",
            "parameters": f"{model.n_parameters_:,} ({size})",
            "iterations": f"{model.n_iter_:,} on {len(y):,} rows",
            "time": f"{trained.seconds:.2f} s",
            "paper's error": f"{PAPER_ERROR:.2%}",
        }
    )


def report_networks(
    data: Path | None, quick: bool, figures: Path, seed: int, n_threads: int | None
) -> None:
    images, results, rows = load(data, quick), [], []
    settings = {"random_state": seed, "n_threads": n_threads} | ({"max_iter": 20} if quick else {})
    print(
        f"Test error after {len(images[1]):,} training images, with {describe_kernels(n_threads)}"
    )
    for n_units, n_elements, paper_error, paper_size in _NETWORKS:
        own = settings | {"n_units": n_units, "n_elements": n_elements}
        with status("MNIST", sys.stderr.isatty()) as show:
            show(f"training {n_units} x {n_elements}")
            as_printed, with_both = run(images, "paper", **own), run(images, "penalties", **own)
        results.append((as_printed, with_both))
        rows.append(
            {
                "network": f"{n_units} x {n_elements}",
                "paper's size": f"{paper_size // 1000}K",
                "our size": f"{as_printed.model.n_parameters_:,}",
                "paper": f"{paper_error:.2%}",
                "as printed": f"{as_printed.test_error:.2%}",
                "both penalties": f"{with_both.test_error:.2%}",
                "seconds": f"{as_printed.seconds + with_both.seconds:.0f}",
            }
        )
    print_table(rows)
    print("The paper calls its third network 30 x 10, but gives the size of 30 x 20.")
    save_figure(plot(results), figures / "networks.png")


def load(folder: Path | None, quick: bool) -> Images:
    with status("MNIST", folder is None) as show:
        show("fetching from OpenML, or from scikit-learn's copy")
        images = X, y, X_test, y_test = load_mnist(folder)
    return (X[:3000], y[:3000], X_test[:1000], y_test[:1000]) if quick else images


def classifier(recipe: str, n_rows: int, **settings: object) -> FourierClassifier:
    """The recipe's penalties are scaled to this many rows. `settings` replace its arguments."""
    arguments = RECIPES[recipe].copy()
    for name in ("frequency_penalty", "amplitude_penalty"):
        arguments[name] *= n_rows / 60_000
    return FourierClassifier(**arguments).set_params(**settings)


def run(images: Images, recipe: str, **settings: object) -> Trained:
    X, y, X_test, y_test = images
    model, start = classifier(recipe, len(y), **settings), time.perf_counter()
    with warnings.catch_warnings():
        # With no amplitude penalty there is no optimum, and the count of iterations is the method.
        if recipe == "paper" or "max_iter" in settings:
            warnings.filterwarnings("ignore", "L-BFGS reached max_iter")
        model.fit(X, y)
    return Trained(model, time.perf_counter() - start, 1 - model.score(X_test, y_test))


def plot(results: list[tuple[Trained, Trained]]) -> Figure:
    """Each of `_NETWORKS` was trained as printed, and with both penalties."""
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    *_, paper_errors, paper_sizes = zip(*_NETWORKS, strict=True)
    axes.plot(paper_sizes, paper_errors, "ks--", label="the paper")
    for place, label in enumerate(("shoal, as printed", "both penalties")):
        sizes = [pair[place].model.n_parameters_ for pair in results]
        axes.plot(sizes, [pair[place].test_error for pair in results], "o-", label=label)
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
