"""How often the additive models' 95% bands hold planted curves, and their intervals new targets.

Usage: python bench/additive_coverage.py [--trials N]

A band's coverage is a mean over the training rows' values, the columns and the trials. The
intervals are checked on the quietest third of the new rows, and on the noisiest.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from shoal import AdditiveClassifier, AdditiveRegressor
from shoal._checks import Array

CURVES = {
    "wave": lambda x: np.sin(2 * np.pi * x),
    "line": lambda x: 1.5 * x,
    "step": lambda x: 1.0 * (x > 0.4),
    "bump": lambda x: 1.5 * np.exp(-(((x - 0.6) / 0.1) ** 2)),
    "kink": lambda x: 3 * abs(x - 0.3),
    "flat": lambda x: 0 * x,
}
# The rows, the columns' correlation, and the kind of target.
CASES = [
    (300, 0.0, "normal"),
    (3000, 0.0, "normal"),
    (3000, 0.7, "normal"),
    (3000, 0.0, "uneven"),
    (3000, 0.0, "classes"),
    (3000, 0.0, "poisson"),
    (3000, 0.0, "gamma"),
]


def draw(
    n_rows: int, correlation: float, kind: str, rng: np.random.Generator
) -> tuple[pd.DataFrame, Array]:
    own, shared = rng.normal(size=(n_rows, len(CURVES))), rng.normal(size=(n_rows, 1))
    X = pd.DataFrame(ndtr((1 - correlation) ** 0.5 * own + correlation**0.5 * shared), None, CURVES)
    links = sum(curve(X[name].to_numpy()) for name, curve in CURVES.items()) - 2.4
    match kind:
        case "classes":
            return X, rng.random(n_rows) < expit(links)
        case "poisson":
            return X, rng.poisson(np.exp(links))
        case "gamma":
            return X, rng.gamma(3, np.exp(links) / 3)
    noise = 0.2 + 2 * X["line"].to_numpy() if kind == "uneven" else 1
    return X, links + noise * rng.normal(size=n_rows)


def trial(n_rows: int, correlation: float, kind: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    X, y = draw(n_rows, correlation, kind, rng)
    regressor = AdditiveRegressor(loss=kind if kind in ("poisson", "gamma") else "squared")
    model = (AdditiveClassifier() if kind == "classes" else regressor).fit(X, y)
    effects, found = model.effects(), {}
    for name, curve in CURVES.items():
        own = effects[effects["term"] == name]
        truth = curve(own["value"].to_numpy(float)) - curve(X[name].to_numpy()).mean()
        found[name] = own["share"] @ ((own["lower"] <= truth) & (truth <= own["upper"]))
    found["bands"] = np.mean(list(found.values()))
    if kind != "classes":
        X, y = draw(3000, correlation, kind, rng)
        lower, upper = regressor.predict_interval(X)
        is_inside = (lower <= y) & (y <= upper)
        found["intervals"] = is_inside.mean()
        found["quiet"] = is_inside[X["line"] < 1 / 3].mean()
        found["noisy"] = is_inside[X["line"] > 2 / 3].mean()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    seeds = range(parser.parse_args().trials)
    results = {case: pd.DataFrame(trial(*case, seed) for seed in seeds).mean() for case in CASES}
    print(pd.DataFrame(results).T.round(3).to_string())


if __name__ == "__main__":
    main()
