"""One small model of each class. `pinned.py` writes them, with many more."""

import numpy as np
import pandas as pd

import shoal

STEPS = np.arange(60)
TABLE = pd.DataFrame(
    {"tail": 1.2 ** (STEPS * 7 % 31), "wave": np.sin(STEPS), "kind": ["a", "=b", "é"] * 20}
)
TABLE.loc[3, "wave"] = np.nan
NUMBERS = pd.DataFrame({"x": np.sin(STEPS), "y": np.cos(3 * STEPS)})
BITS = pd.DataFrame({name: np.sin(k * STEPS**2) > 0 for k, name in enumerate("abc", 1)})
DAYS = pd.date_range("2024-01-01", periods=60, tz="Europe/Oslo")
NAMES = ["classifier", "regressor", "spectral", "labels", "ising", "machine"]


def fit(name, **options):
    small = {"n_units": 2, "n_elements": 2, "random_state": 0, "tol": 0.05}
    match name:
        case "classifier":
            labels = np.where(NUMBERS["x"] > 0, "007", "NA")
            return shoal.FourierClassifier(**small, n_components=3).fit(TABLE, labels, **options)
        case "regressor":
            return shoal.FourierRegressor(**small).fit(TABLE, np.log(TABLE["tail"]), **options)
        case "spectral":
            return shoal.SpectralRegressor().fit(DAYS, np.sin(STEPS) + 0.1 * np.sin(STEPS**2))
        case "labels":
            return shoal.BoltzmannClassifier(2, random_state=0).fit(NUMBERS, BITS, **options)
        case "ising":
            return shoal.IsingModel("pseudolikelihood", l2=1, random_state=0).fit(BITS, **options)
    return shoal.BoltzmannMachine([[0, 1], [1, 0]], [0.5, 0], coding="binary", temperature=2)


def answer(name, model):
    match name:
        case "classifier":
            return np.c_[model.predict_proba(TABLE), model.predict(TABLE) == "007"]
        case "regressor":
            return model.predict(TABLE)
        case "spectral":
            return np.array(model.predict_interval(DAYS + pd.Timedelta(days=30)))
        case "labels":
            return model.predict_proba(NUMBERS)
        case "ising":
            return np.r_[
                model.score_samples(BITS), model.standard_errors(BITS, n_resamples=3).fields > 0
            ]
    return model.moments().pairs


def pin(folder):
    models = {name: fit(name) for name in NAMES}
    for name, model in models.items():
        shoal.save(model, folder / f"{name}.shoal")
    np.savez(folder / "answers.npz", **{name: answer(name, models[name]) for name in NAMES})
    fit("ising", checkpoint=folder / "ising.checkpoint")
