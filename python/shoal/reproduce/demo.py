"""The three jobs that `shoal demo` shows. The data is scikit-learn's own, or is simulated."""

import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from shoal import AdditiveRegressor, BoltzmannMachine, IsingModel, SpectralRegressor
from shoal.reproduce.printing import (
    describe_kernels,
    print_facts,
    print_paragraph,
    print_table,
    save_figure,
)

TRUE_PERIOD = 0.6137  # in days
N_NIGHTS = 60
N_PEOPLE = 1000
TRUE_COUPLINGS = {
    ("worry", "tension"): 0.5,
    ("worry", "poor sleep"): 0.4,
    ("tension", "headache"): 0.4,
    ("poor sleep", "fatigue"): 0.6,
    ("fatigue", "low mood"): 0.4,
    ("worry", "low mood"): 0.3,
    ("low mood", "good appetite"): -0.5,
}
# scikit-learn's description of the data gives these meanings for its short names.
_DIABETES_COLUMNS = {
    "bmi": "body mass index",
    "bp": "blood pressure",
    "s1": "total cholesterol",
    "s2": "LDL",
    "s3": "HDL",
    "s4": "cholesterol / HDL",
    "s5": "log triglycerides",
    "s6": "blood sugar",
}


def report(figures: Path, seed: int, n_threads: int | None) -> None:
    print(f"shoal, with {describe_kernels(n_threads)}\n", flush=True)
    _explain_table(figures, seed, n_threads)
    print()
    _find_period(figures, seed)
    print()
    _fit_network(figures, seed, n_threads)


def _explain_table(figures: Path, seed: int, n_threads: int | None) -> None:
    """Fits the diabetes study of Efron et al. (2004), with a fixed quarter of it held out."""
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X, X_test, y, y_test = train_test_split(X.rename(columns=_DIABETES_COLUMNS), y, random_state=0)
    start = time.perf_counter()
    model = AdditiveRegressor(random_state=seed, n_threads=n_threads).fit(X, y)
    seconds = time.perf_counter() - start
    print_paragraph(
        "1. A table, explained. The data is real, and comes with scikit-learn: how far diabetes "
        f"progressed in a year. An additive model learned from {len(y)} patients in "
        f"{seconds:.2f} s, and its R squared on {len(y_test)} others is "
        f"{model.score(X_test, y_test):.2f}. These columns move its predictions most:"
    )
    terms = model.summary()
    rows = [
        {
            "column": name,
            "typical effect": f"{term.importance:.1f}",
            "lowest": f"{term.lowest:+.1f}",
            "highest": f"{term.highest:+.1f}",
        }
        for name, term in terms.head(4).iterrows()
    ]
    print_table(rows)
    save_figure(model.plot_effects(list(terms.index[:3])), figures / "table.png")


def _find_period(figures: Path, seed: int) -> None:
    """Simulates a pulsating star that is seen on scattered nights over four years."""
    rng = np.random.default_rng(seed)
    nights = rng.choice(1500, N_NIGHTS, replace=False) + rng.uniform(-0.1, 0.1, N_NIGHTS)
    angles = 2 * np.pi * nights / TRUE_PERIOD
    brightness = np.sin(angles) + 0.5 * np.sin(2 * angles) + rng.normal(0, 0.15, N_NIGHTS)
    times, values = pd.Series(nights, name="day"), pd.Series(brightness, name="brightness")
    start = time.perf_counter()
    model = SpectralRegressor().fit(times, values)
    seconds, best = time.perf_counter() - start, model.candidates().iloc[0]
    print_paragraph(
        f"2. A period, found. The data is simulated: a star that was seen on {N_NIGHTS} nights "
        "in four years, and that pulsates faster than once a night."
    )
    print_facts(
        {
            "period found": f"{best.period:.6f} +/- {best.period_error:.6f} days",
            "true period": f"{TRUE_PERIOD:.6f} days",
            "probability": f"{best.probability:.3f}, among all the candidate periods",
            "time": f"{seconds:.2f} s",
        }
    )
    figure, (raw, folded) = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    raw.plot(times, values, ".")
    raw.set(xlabel="day", ylabel="brightness", title="A simulated star, as it was seen")
    model.plot_folded(times, values, ax=folded)
    save_figure(figure, figures / "period.png")


def _fit_network(figures: Path, seed: int, n_threads: int | None) -> None:
    """Simulates yes/no answers from a known network, and recovers that network from them."""
    names = list(dict.fromkeys(name for pair in TRUE_COUPLINGS for name in pair))
    true = pd.DataFrame(0.0, index=names, columns=names)
    for (first, second), coupling in TRUE_COUPLINGS.items():
        true.loc[first, second] = true.loc[second, first] = coupling
    machine = BoltzmannMachine(true.to_numpy(), coding="spin")
    spins = machine.sample(N_PEOPLE, thin=10, random_state=seed, n_threads=n_threads)
    start = time.perf_counter()
    model = IsingModel(l1="auto", random_state=seed, n_threads=n_threads)
    model.fit(pd.DataFrame(spins, columns=names))
    seconds, fitted = time.perf_counter() - start, model.to_frame()
    print_paragraph(
        f"3. A network, drawn. The data is simulated: {N_PEOPLE:,} people say which symptoms they "
        f"have. In {seconds:.2f} s, an Ising model chose the pairs that are linked "
        "directly, and not just through other symptoms:"
    )
    rows = [
        {
            "pair": ", ".join(pair),
            "fitted coupling": f"{fitted.loc[pair]:+.2f}",
            "true coupling": f"{true.loc[pair]:+.2f}",
        }
        for pair in combinations(names, 2)
        if fitted.loc[pair] or true.loc[pair]
    ]
    print_table(rows)
    figure, ax = pyplot.subplots(figsize=(6, 5), layout="constrained")
    model.plot_network(ax=ax)
    ax.set_title("Simulated symptoms")
    save_figure(figure, figures / "network.png")
