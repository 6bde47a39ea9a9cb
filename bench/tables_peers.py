"""The estimators with no arguments on raw tables, beside scikit-learn's on standardised ones.

Usage: tables_peers.py FOLDER, which holds vehicle.csv, letter.csv and concrete.csv. One thread, and
the mean of five 75/25 splits. The peers' regression targets are standardised too.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import ShuffleSplit, cross_validate
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from shoal import ExtrapolationWarning, FourierClassifier, FourierRegressor
from timing import describe_machine


def contenders(has_classes: bool) -> dict[str, object]:
    def scaled(classifier: type, regressor: type, **settings: int) -> object:
        model = make_pipeline(
            StandardScaler(), (classifier if has_classes else regressor)(**settings)
        )
        return (
            model
            if has_classes
            else TransformedTargetRegressor(model, transformer=StandardScaler())
        )

    return {
        "shoal": (FourierClassifier if has_classes else FourierRegressor)(random_state=0),
        "MLP": scaled(MLPClassifier, MLPRegressor, max_iter=2000, random_state=0),
        "SVM": scaled(SVC, SVR),
        "boosting": scaled(
            HistGradientBoostingClassifier, HistGradientBoostingRegressor, random_state=0
        ),
    }


def main(folder: str) -> None:
    describe_machine("scikit-learn")
    warnings.simplefilter("ignore", ExtrapolationWarning)
    tables = {
        name: getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("wine", "breast_cancer", "digits", "diabetes")
    }
    tables["friedman1"] = datasets.make_friedman1(2000, noise=1, random_state=0)
    for name in ("vehicle", "letter", "concrete"):
        frame = pd.read_csv(Path(folder) / f"{name}.csv")
        tables[name] = frame.drop(columns="target"), frame["target"]
    results, splits = {}, ShuffleSplit(5, test_size=0.25, random_state=0)
    for name, (X, y) in tables.items():
        for kind, model in contenders(y.dtype.kind != "f").items():
            found = cross_validate(model, X, y, cv=splits)
            results[name, kind] = found["test_score"].mean(), found["fit_time"].mean()
    scores, seconds = (pd.Series(results).str[k].unstack(sort=False) for k in (0, 1))
    scores.loc["mean"], seconds.loc["total"] = scores.mean(), seconds.sum()
    print(scores.round(3), seconds.round(2), sep="\n\n")


if __name__ == "__main__":
    main(sys.argv[1])
