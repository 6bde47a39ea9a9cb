"""Torii's letters: learn A to Z from one clean picture each, then read noisy ones."""

import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.exceptions import ConvergenceWarning

from shoal import BoltzmannClassifier
from shoal._checks import Array
from shoal.data import letters
from shoal.reproduce.printing import (
    print_paragraph,
    print_table,
    save_figure,
)

PAPER_MEAN = 0.513
FLIPS = range(6)
_ABOUT = (
    "A machine learns one clean 5 x 5 picture of each letter, and then reads copies in which some "
    "pixels are flipped. Each numbered column is the share read right with that many flips, and "
    "'letters at 2' gives the worst and the best letter with two. What to conclude: the paper's "
    "5-bit code for the letters is its weak point. With one output for each letter, shoal reads "
    "almost as well as picking the nearest clean letter, which is the best possible."
)


@dataclass(frozen=True)
class Reading:
    method: str
    shares: Array  # of the trials that were read right: FLIPS by letters
    seconds: float | None  # to fit


def report(quick: bool, figures: Path, seed: int, n_threads: int | None) -> None:
    n_trials = 100 if quick else 1000
    readings = run(n_trials, seed, n_threads)
    print(f"Letters read right in {n_trials:,} trials of each, by the number of flipped pixels")
    print_paragraph(_ABOUT)
    rows = [
        {
            "method": each.method,
            **{str(n_flips): f"{each.shares[n_flips].mean():.1%}" for n_flips in FLIPS},
            "letters at 2": f"{each.shares[2].min():.1%} to {each.shares[2].max():.0%}",
            "fit": "-" if each.seconds is None else f"{each.seconds:.3f} s",
        }
        for each in readings
    ]
    print_table(rows)
    print(
        f"The paper read {PAPER_MEAN:.1%}, with letters from 3.7% to 84.1%. "
        "It gives no font, code or noise."
    )
    save_figure(plot(readings), figures / "letters.png")


def add_noise(X: Array, n_flips: int, rng: np.random.Generator) -> Array:
    """Flips exactly this many pixels in each row."""
    return X ^ rng.permuted(np.tile(np.arange(X.shape[1]) < n_flips, (len(X), 1)), axis=1)


def run(n_trials: int, seed: int, n_threads: int | None = None) -> list[Reading]:
    """Every method reads the same `n_trials` pictures of each letter, at each noise level."""
    (X, names), rng = letters(), np.random.default_rng(seed)
    truth = np.arange(len(X)).repeat(n_trials)
    pictures = [add_noise(X[truth], n_flips, rng) for n_flips in FLIPS]

    def by_letter(right: list[Array]) -> Array:
        return np.reshape(right, (len(FLIPS), len(X), n_trials)).mean(axis=2)

    def read(method: str, y: Array, model: BoltzmannClassifier) -> Reading:
        model.set_params(random_state=seed, n_threads=n_threads)
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # scikit-learn suspects that classes of one row each are a regression target.
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.fit(X, y)
        seconds = time.perf_counter() - start
        right = [(model.predict(p) == y[truth]).reshape(len(p), -1).all(axis=1) for p in pictures]
        return Reading(method, by_letter(right), seconds)

    def nearest(picture: Array) -> Array:
        """The chance of being right, when ties are settled by lot."""
        likeness = (2.0 * picture - 1) @ (2.0 * X.T - 1)
        best = likeness == likeness.max(axis=1, keepdims=True)
        return best[np.arange(len(best)), truth] / best.sum(axis=1)

    code = np.arange(len(X))[:, None] >> np.arange(5) & 1
    as_published = BoltzmannClassifier("xor", inference="linear_response", solver="gradient")
    return [
        read("the paper's route, 5-bit code", code, as_published),
        read("shoal's defaults, one-of-26", names, BoltzmannClassifier()),
        Reading("the nearest clean letter", by_letter([nearest(p) for p in pictures]), None),
    ]


def plot(readings: list[Reading]) -> Figure:
    figure = Figure(figsize=(8, 6), layout="constrained")
    font, axes = figure.subplots(2, height_ratios=(1, 3))
    glyphs = np.pad(letters()[0].reshape(2, 13, 5, 5), [(0, 0), (0, 0), (1, 1), (1, 1)])
    font.imshow(glyphs.swapaxes(1, 2).reshape(14, -1), cmap="binary")
    font.set_axis_off()
    for reading, style in zip(readings, ("o-", "o-", "k:"), strict=True):
        axes.plot(FLIPS, reading.shares.mean(axis=1), style, label=reading.method)
    axes.axhline(PAPER_MEAN, color="gray", linestyle="--", label="the paper, at an unstated noise")
    axes.set(xlabel="flipped pixels, of 25", ylabel="letters read right", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower left")
    figure.suptitle("Reading noisy letters, after one clean picture of each")
    return figure
