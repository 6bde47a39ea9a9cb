"""One unit on XOR: its fit and its loss landscape (Kubosawa et al., figures 2 and 5)."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import minimum_filter
from scipy.special import expit

from shoal._checks import Array
from shoal.optimize import minimize
from shoal.reproduce.printing import (
    print_table,
    save_figure,
)

# Gives the values and the slopes.
Activation: TypeAlias = Callable[[Array], tuple[Array, Array]]

INPUTS, TARGETS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
ACTIVATIONS: dict[str, Activation] = {
    "flatabs": lambda z: (1 - np.exp(-(z**2)), 2 * z * np.exp(-(z**2))),
    "cosine": lambda z: ((np.cos(z) + 1) / 2, -np.sin(z) / 2),
    "sigmoid": lambda z: (expit(z), expit(z) * expit(-z)),
}
# The paper fixes the bias without giving it. These values let each unit reach XOR.
_BIASES = {"flatabs": 0.0, "cosine": np.pi}
PENALTY, _REACH = 0.02, 12.0


@dataclass(frozen=True)
class Unit:
    activation: str
    weights: Array  # the bias is last
    loss: float

    def __call__(self, X: Array) -> Array:
        return ACTIVATIONS[self.activation](X @ self.weights[:2] + self.weights[2])[0]

    @property
    def n_right(self) -> int:
        return int(((self(INPUTS) > 0.5) == TARGETS).sum())


@dataclass(frozen=True)
class Landscape:
    activation: str
    penalty: float
    grid: Array
    losses: Array  # the second weight by the first

    @property
    def minima(self) -> Array:
        """The losses at the points that lie below all of their neighbours."""
        ring = np.arange(9).reshape(3, 3) != 4
        lowest = minimum_filter(self.losses, footprint=ring, mode="nearest")
        return self.losses[self.losses < lowest - 1e-12]

    @property
    def n_best(self) -> int:
        return int((self.minima < self.losses.min() + 1e-3).sum())


def report(quick: bool, figures: Path, seed: int) -> None:
    rng, n_starts, best, rows = np.random.default_rng(seed), 20 if quick else 200, {}, []
    print("One unit on XOR, from random starts")
    for name, claim in {"flatabs": "solves it", "cosine": "solves it", "sigmoid": "cannot"}.items():
        units = [fit_unit(name, rng) for _ in range(n_starts)]
        best[name] = min(units, key=lambda unit: unit.loss)
        rows.append(
            {
                "activation": name,
                "paper": claim,
                "rows right": f"{best[name].n_right} of 4",
                "least loss": f"{best[name].loss:.4f}",
                "starts that solve it": f"{sum(unit.n_right == 4 for unit in units)} of {n_starts}",
            }
        )
    print_table(rows)
    save_figure(plot_unit(best["flatabs"]), figures / "xor.png")


def report_landscapes(quick: bool, figures: Path) -> None:
    results = landscapes(201 if quick else 801)
    print("Minima of the loss, for weights within 12 of zero")
    claims = ("no repeats", "many, all equal", "not shown", "one bowl, overall")
    rows = [
        {
            "activation": each.activation,
            "penalty": each.penalty,
            "paper": claim,
            "minima": len(each.minima) or "at infinity",
            "of them lowest": each.n_best or "-",
        }
        for each, claim in zip(results, claims, strict=True)
    ]
    print_table(rows)
    save_figure(plot_landscapes(results), figures / "landscapes.png")


def fit_unit(activation: str, rng: np.random.Generator) -> Unit:
    rows = np.c_[INPUTS, np.ones(4)]

    def objective(weights: Array) -> tuple[float, Array]:
        values, slopes = ACTIVATIONS[activation](rows @ weights)
        return float(((values - TARGETS) ** 2).sum() / 2), ((values - TARGETS) * slopes) @ rows

    result = minimize(objective, rng.normal(size=3), max_iter=200)
    return Unit(activation, result.x, result.loss)


def landscapes(n_points: int) -> list[Landscape]:
    grid = np.linspace(-_REACH, _REACH, n_points)
    # The small shift keeps two neighbours from tying by symmetry.
    weights = np.stack(np.meshgrid(grid + 1e-4, grid + 3e-4), axis=-1)
    results = []
    for penalty in (0.0, PENALTY):
        for name, bias in _BIASES.items():
            errors = ACTIVATIONS[name](weights @ INPUTS.T + bias)[0] - TARGETS
            losses = (errors**2).sum(axis=-1) / 2 + penalty / 2 * (weights**2).sum(axis=-1)
            results.append(Landscape(name, penalty, grid, losses))
    return results


def plot_unit(unit: Unit) -> Figure:
    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    grid, z = np.linspace(-0.25, 1.25, 100), np.linspace(-4, 4, 200)
    outputs = unit(np.stack(np.meshgrid(grid, grid), axis=-1))
    figure.colorbar(left.pcolormesh(grid, grid, outputs, vmin=0, vmax=1, cmap="coolwarm"))
    left.scatter(*INPUTS.T, 150, TARGETS, cmap="coolwarm", edgecolors="white", linewidths=2)
    left.set(title="The unit's output, and the four targets", xlabel="$x_1$", ylabel="$x_2$")
    right.plot(z, ACTIVATIONS[unit.activation](z)[0])
    right.set(title=r"flatabs: $1 - \exp(-z^2)$", xlabel="$z$")
    return figure


def plot_landscapes(results: list[Landscape]) -> Figure:
    figure = Figure(figsize=(9, 7.5), layout="constrained")
    for axes, each in zip(figure.subplots(2, 2).flat, results, strict=True):
        figure.colorbar(axes.contourf(each.grid, each.grid, each.losses, 20), label="loss")
        title = f"{each.activation}, " + (
            f"penalty {each.penalty}" if each.penalty else "no penalty"
        )
        axes.set(title=title, xlabel="$w_1$", ylabel="$w_2$", aspect="equal")
    return figure
