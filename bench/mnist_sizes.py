"""Test error against parameters, for Fourier and rectifier networks on the same projection.

Usage: mnist_sizes.py FIGURE NAME=FOLDER... Each folder runs in its own process, on one thread.

Both kinds get the same search: one setting at a time, by short runs that are scored on the last
10,000 training rows. The largest size keeps the settings of the one before.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

import rectifier
from shoal import FourierClassifier
from shoal.data import read_mnist

# The most parameters, and the components that take part of them.
SIZES = {5_000: 5, 12_000: 12, 25_000: 24, 50_000: 40, 118_010: 56, 500_000: 80}
SEARCH_EPOCHS, FINAL_EPOCHS = 10, 40
START = {"noise": 0.0, "margin": 0.0, "rate": 0.01, "penalty": 1e-5, "variant": False}
CHOICES = (
    [{"noise": 0.2}, {"margin": 0.25}, {"noise": 0.15, "margin": 0.6}],
    [{"rate": 0.003}, {"rate": 0.025}],
    [{"penalty": 1e-4}],
    [{"variant": True}],  # 32 units in place of 10, or two hidden layers in place of one
)


def fourier(
    parts: tuple, size: int, epochs: int, rate: float, penalty: float, variant: bool, **moves: float
) -> float:
    X, y, X_test, y_test = parts
    n_units = 32 if variant else 10
    n_elements = (size - 10 * (n_units + 1)) // (n_units * (X.shape[1] + 2))
    model = FourierClassifier(
        n_units,
        n_elements,
        frequency_penalty=3 * penalty * len(y),
        amplitude_penalty=penalty * len(y),
        scale=None,
        solver="adam",
        max_iter=epochs,
        learning_rate=rate,
        random_state=0,
        **moves,
    )
    return 1 - model.fit(X, y).score(X_test, y_test)


def rectified(parts: tuple, size: int, epochs: int, variant: bool, **settings: float) -> float:
    X, y, X_test, y_test = parts
    d = X.shape[1]
    widths = (
        [int(np.roots([1, d + 12, 10 - size]).max())] * 2 if variant else [(size - 10) // (d + 11)]
    )
    model = rectifier.train(X, y, widths, epochs=epochs, seed=0, **settings)
    return rectifier.error(model, X_test, y_test)


def search(kind: Callable[..., float], X: np.ndarray, y: np.ndarray, size: int) -> dict[str, Any]:
    parts = X[:-10_000], y[:-10_000], X[-10_000:], y[-10_000:]
    best, least = START, kind(parts, size, SEARCH_EPOCHS, **START)
    for choices in CHOICES:
        for settings in [best | choice for choice in choices]:
            if (error := kind(parts, size, SEARCH_EPOCHS, **settings)) < least:
                best, least = settings, error
    return best


def measure(folder: str) -> np.ndarray:
    X, y, X_test, y_test = read_mnist(folder)
    errors, chosen = [], {}
    for size, n_components in SIZES.items():
        model = FourierClassifier(
            n_components=n_components, scale=None, max_iter=0, solver="adam", random_state=0
        )
        directions, mean = model.fit(X, y).components_.T, X.mean(axis=0)
        Z, Z_test, rest = (
            (X - mean) @ directions,
            (X_test - mean) @ directions,
            size - directions.size,
        )
        for kind in (fourier, rectified):
            if size < max(SIZES):
                chosen[kind] = search(kind, Z, y, rest)
            errors.append(kind((Z, y, Z_test, y_test), rest, FINAL_EPOCHS, **chosen[kind]))
            print(f"{folder} {size:,} {kind.__name__}: {errors[-1]:.2%} {chosen[kind]}", flush=True)
    return np.reshape(errors, (-1, 2))


def plot(results: dict[str, np.ndarray]) -> Figure:
    figure = Figure(figsize=(5 * len(results), 4), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (name, errors) in zip(panels, results.items(), strict=True):
        axes.loglog(list(SIZES), errors, "o-", label=["Fourier network", "rectifier network"])
        axes.set(title=name, xlabel="parameters, with the projection", ylabel="test error")
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        ticks = [p / 100 for p in (1, 2, 3, 5, 10, 12, 15, 20, 25) if p > 90 * errors.min()]
        axes.yaxis.set(
            ticks=ticks, major_formatter=PercentFormatter(1, 0), minor_formatter=NullFormatter()
        )
        axes.grid(which="both", alpha=0.2)
        axes.legend()
    return figure


if __name__ == "__main__":
    folders = dict(argument.split("=", 1) for argument in sys.argv[2:])
    with ProcessPoolExecutor() as pool:
        results = dict(zip(folders, pool.map(measure, folders.values()), strict=True))
    plot(results).savefig(sys.argv[1], dpi=100)
