"""The three jobs that `shoal demo` shows. The data is scikit-learn's own, or is simulated."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from shoal import AdditiveRegressor, BoltzmannMachine, IsingModel, SpectralRegressor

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


@dataclass(frozen=True)
class ExplainedTable:
    model: AdditiveRegressor
    n_train: int
    n_test: int
    test_score: float
    seconds: float

    def plot(self) -> Figure:
        return self.model.plot_effects(list(self.model.summary().index[:3]))


@dataclass(frozen=True)
class FoundPeriod:
    model: SpectralRegressor
    nights: pd.Series
    brightness: pd.Series
    seconds: float

    def plot(self) -> Figure:
        figure, (raw, folded) = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
        raw.plot(self.nights, self.brightness, ".")
        raw.set(xlabel="day", ylabel="brightness", title="A simulated star, as it was seen")
        self.model.plot_folded(self.nights, self.brightness, ax=folded)
        return figure


@dataclass(frozen=True)
class FittedNetwork:
    model: IsingModel
    seconds: float

    @property
    def edges(self) -> list[tuple[str, str, float, float]]:
        """Each pair that was found or planted, with its fitted and its true coupling."""
        fitted, true = self.model.to_frame(), _true_couplings()
        names = list(true.columns)
        return [
            (first, second, fitted.loc[first, second], true.loc[first, second])
            for place, first in enumerate(names)
            for second in names[place + 1 :]
            if fitted.loc[first, second] or true.loc[first, second]
        ]

    def plot(self) -> Figure:
        figure, ax = pyplot.subplots(figsize=(6, 5), layout="constrained")
        self.model.plot_network(ax=ax)
        ax.set_title("Simulated symptoms")
        return figure


def explain_table(seed: int, n_threads: int | None) -> ExplainedTable:
    """Fits the diabetes study of Efron et al. (2004), with a fixed quarter of it held out."""
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X, X_test, y, y_test = train_test_split(X.rename(columns=_DIABETES_COLUMNS), y, random_state=0)
    start = time.perf_counter()
    model = AdditiveRegressor(random_state=seed, n_threads=n_threads).fit(X, y)
    seconds = time.perf_counter() - start
    return ExplainedTable(model, len(y), len(y_test), model.score(X_test, y_test), seconds)


def find_period(seed: int) -> FoundPeriod:
    """Simulates a pulsating star that is seen on scattered nights over four years."""
    rng = np.random.default_rng(seed)
    nights = rng.choice(1500, N_NIGHTS, replace=False) + rng.uniform(-0.1, 0.1, N_NIGHTS)
    angles = 2 * np.pi * nights / TRUE_PERIOD
    brightness = np.sin(angles) + 0.5 * np.sin(2 * angles) + rng.normal(0, 0.15, N_NIGHTS)
    times, values = pd.Series(nights, name="day"), pd.Series(brightness, name="brightness")
    start = time.perf_counter()
    model = SpectralRegressor().fit(times, values)
    return FoundPeriod(model, times, values, time.perf_counter() - start)


def fit_network(seed: int, n_threads: int | None) -> FittedNetwork:
    """Simulates yes/no answers from a known network, and recovers that network from them."""
    true = _true_couplings()
    machine = BoltzmannMachine(true.to_numpy(), coding="spin")
    spins = machine.sample(N_PEOPLE, thin=10, random_state=seed, n_threads=n_threads)
    answers = pd.DataFrame(spins, columns=true.columns)
    start = time.perf_counter()
    model = IsingModel(l1="auto", random_state=seed, n_threads=n_threads).fit(answers)
    return FittedNetwork(model, time.perf_counter() - start)


def _true_couplings() -> pd.DataFrame:
    names = list(dict.fromkeys(name for pair in TRUE_COUPLINGS for name in pair))
    couplings = pd.DataFrame(0.0, index=names, columns=names)
    for (first, second), coupling in TRUE_COUPLINGS.items():
        couplings.loc[first, second] = couplings.loc[second, first] = coupling
    return couplings
