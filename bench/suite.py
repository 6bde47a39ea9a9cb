"""The default Fourier estimators on a folder of tables, beside LightGBM and a constant.

Usage: python bench/suite.py FOLDER [--rows N] [--seeds 0 1 ...] [--tables NAME ...]

The folder holds NAME.csv.gz, each with a column `target`, and index.csv, with each `name` and
`task`. A loss is the log loss or the RMSE on a quarter of the rows. A seed draws the split and
seeds the fit.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from shoal import FourierClassifier, FourierRegressor
from timing import geometric_mean


def measure(
    table: pd.DataFrame, has_classes: bool, n_rows: int | None, seed: int
) -> dict[str, Any]:
    """`n_rows` limits the training rows. The test rows are the same for any limit."""
    X, y = table.drop(columns="target"), table["target"]
    X = X.astype({name: "category" for name in X if X[name].dtype.kind not in "biuf"})
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.25, random_state=seed, stratify=y if has_classes else None
    )
    if n_rows and n_rows < len(y):
        X, _, y, _ = train_test_split(
            X, y, train_size=n_rows, random_state=seed, stratify=y if has_classes else None
        )

    def loss_of(model: Any) -> float:
        model.fit(X, y)
        if has_classes:
            return log_loss(y_test, model.predict_proba(X_test), labels=model.classes_)
        return root_mean_squared_error(y_test, model.predict(X_test))

    ours, peer, constant = FourierRegressor, LGBMRegressor, DummyRegressor
    if has_classes:
        ours, peer, constant = FourierClassifier, LGBMClassifier, DummyClassifier
    start = time.process_time()
    loss = loss_of(ours(random_state=seed, n_threads=1))
    seconds = time.process_time() - start
    return {
        "seconds": seconds,
        "to LightGBM": loss / loss_of(peer(n_jobs=1, verbose=-1)),
        "to a constant": loss / loss_of(constant()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--tables", nargs="+")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    tasks = pd.read_csv(options.folder / "index.csv", index_col="name")["task"]
    results = []
    for name in options.tables or tasks.index:
        table = pd.read_csv(options.folder / f"{name}.csv.gz")
        for seed in options.seeds:
            found = measure(table, tasks[name] == "classification", options.rows, seed)
            results.append({"table": name, **found})
    summary = pd.DataFrame(results).groupby("table", sort=False)
    summary = summary.agg(
        {"seconds": "mean", "to LightGBM": geometric_mean, "to a constant": "max"}
    )
    print(summary.round(3).to_string())
    print(
        f"{summary['seconds'].sum():.1f} s; {geometric_mean(summary['to LightGBM']):.3f} of "
        f"LightGBM's loss; at worst {summary['to a constant'].max():.3f} of a constant's"
    )


if __name__ == "__main__":
    main()
