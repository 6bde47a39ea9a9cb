"""How far each approximation's pair moments are from the exact ones, as the couplings grow."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.exceptions import ConvergenceWarning

from shoal import BoltzmannMachine
from shoal._checks import Array
from shoal.reproduce.printing import (
    print_paragraph,
    print_table,
    save_figure,
)

N_UNITS = 6
STRENGTHS = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0)
_METHODS = {"mean field": "mean_field", "linear response": "linear_response", "TAP": "tap"}
_ABOUT = (
    "A pair moment is the mean of the product of two units, which learning needs at every update. "
    "Each method estimates all of them without sampling, and is checked against an exact sum. The "
    "couplings grow stronger down the table. In brackets is the share of the machines on which "
    "the method itself reports a fault. What to conclude: linear response and TAP are far better "
    "than mean field for weak couplings, and none of the three can be trusted for strong ones."
)


@dataclass(frozen=True)
class Accuracy:
    """Each array is STRENGTHS by machines."""

    method: str
    errors: Array  # the largest in any <s_i s_j>, with i and j different
    flagged: Array  # whether the method itself reported a fault


def report(quick: bool, figures: Path, seed: int) -> None:
    n_machines = 30 if quick else 500
    results = run(n_machines, seed)
    print(
        f"The largest error in a pair moment: the median of {n_machines} machines of "
        f"{N_UNITS} units"
    )
    print_paragraph(_ABOUT)
    rows = [
        {"couplings' sd": strength}
        | {r.method: f"{np.median(r.errors[k]):.1e} ({r.flagged[k].mean():4.0%})" for r in results}
        for k, strength in enumerate(STRENGTHS)
    ]
    print_table(rows)
    save_figure(plot(results), figures / "approximations.png")


def run(n_machines: int, seed: int) -> list[Accuracy]:
    """0/1 units at T = 1, with biases from N(0, 1) and each strength as the couplings' spread."""
    rng, pairs = np.random.default_rng(seed), np.triu_indices(N_UNITS, 1)
    errors = np.empty((len(_METHODS), len(STRENGTHS), n_machines))
    flagged = np.empty(errors.shape, bool)
    for k in range(n_machines):
        upper, biases = np.triu(rng.normal(size=(N_UNITS, N_UNITS)), 1), rng.normal(size=N_UNITS)
        for j, strength in enumerate(STRENGTHS):
            machine = BoltzmannMachine(strength * (upper + upper.T), biases, coding="binary")
            exact = machine.moments("exact").pairs
            for i, method in enumerate(_METHODS.values()):
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    moments = machine.moments(method)
                errors[i, j, k] = abs(moments.pairs - exact)[pairs].max()
                flagged[i, j, k] = not moments.converged
    return [Accuracy(*parts) for parts in zip(_METHODS, errors, flagged, strict=True)]


def plot(results: list[Accuracy]) -> Figure:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    for result in results:
        low, middle, high = np.percentile(result.errors, [25, 50, 75], axis=1)
        left.loglog(STRENGTHS, middle, "o-", label=result.method)
        left.fill_between(STRENGTHS, low, high, alpha=0.2)
        right.semilogx(STRENGTHS, result.flagged.mean(axis=1), "o-")
    left.set(
        title="Error: median and quartiles", ylabel=r"largest error in $\langle s_is_j\rangle$"
    )
    right.set(title="Machines on which the method reports a fault", ylim=(-0.03, 1.03))
    right.yaxis.set_major_formatter(PercentFormatter(1))
    left.legend()
    figure.supxlabel("standard deviation of the couplings", fontsize="medium")
    figure.suptitle(f"Approximate moments of random machines with {N_UNITS} units, 0/1, at T = 1")
    return figure
