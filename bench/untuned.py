"""Default models on a folder of tables, or on a million generated rows, on one thread.

Usage: python bench/untuned.py FOLDER --models additive lightgbm ebm [--tables NAME ...] [--seeds N]
       python bench/untuned.py friedman1 --models additive lightgbm

The folder is as for suite.py. A loss is the log loss or the RMSE on a quarter of the rows, and a
time is the processor's, for fitting and predicting. The first model is compared with the others.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from timing import describe_machine, geometric_mean

# Each one's module, the start of its classes' names, and the arguments that keep it to one thread.
MODELS: dict[str, tuple[str, str, dict[str, object]]] = {
    "shoal": ("shoal", "Shoal", {"n_threads": 1}),
    "additive": ("shoal", "Additive", {"n_threads": 1}),
    "lightgbm": ("lightgbm", "LGBM", {"n_jobs": 1, "verbose": -1}),
    "catboost": (
        "catboost",
        "CatBoost",
        {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False},
    ),
    "skrub": ("lightgbm", "LGBM", {"n_jobs": 1, "verbose": -1}),  # after its TableVectorizer
    "ebm": ("interpret.glassbox", "ExplainableBoosting", {"n_jobs": 1}),
}
MODELS["catboost-text"] = MODELS["catboost"]  # with `text_features`


def problems(options: argparse.Namespace) -> Iterator[tuple[str, bool, list[Any]]]:
    """Each one's name, whether it has classes, and X, X_test, y and y_test."""
    if str(options.folder) == "friedman1":
        X, y = make_friedman1(1_250_000, 30, noise=1, random_state=0)
        yield "friedman1", False, train_test_split(X, y, train_size=10**6, random_state=0)
        return
    tasks = pd.read_csv(options.folder / "index.csv", index_col="name")["task"]
    for name in options.tables or tasks.index:
        X = pd.read_csv(options.folder / f"{name}.csv.gz")
        y, has_classes = X.pop("target"), tasks[name] == "classification"
        for seed in options.seeds:
            strata = y if has_classes else None
            parts = train_test_split(X, y, test_size=0.25, random_state=seed, stratify=strata)
            yield name, has_classes, parts


def is_text(column: pd.Series) -> bool:
    return column.nunique() > 100 and column.astype(str).str.contains(" ").mean() > 0.5


def measure(name: str, has_classes: bool, parts: list[Any]) -> dict[str, float]:
    module, stem, arguments = MODELS[name]
    kind = getattr(import_module(module), stem + ("Classifier" if has_classes else "Regressor"))
    X, X_test, y, y_test = parts
    if module != "shoal" and name != "skrub" and isinstance(X, pd.DataFrame):
        both = pd.concat([X, X_test])
        dates = [c for c in X if both[c].astype(str).str.fullmatch(r"\d{4}-\d\d-\d\d.*").all()]
        both = both.assign(**{c: pd.to_datetime(both[c]).astype("int64") for c in dates})
        X, X_test = both[: len(X)], both[len(X) :]
        kinds = {c: both[c].astype("category").dtype for c in X if X[c].dtype.kind not in "biuf"}
        X, X_test = X.astype(kinds), X_test.astype(kinds)
    if stem == "CatBoost" and isinstance(X, pd.DataFrame):  # It takes no missing category.
        every = list(X.select_dtypes("category"))
        texts = [c for c in every if name == "catboost-text" and is_text(X[c])]
        X, X_test = (
            part.assign(
                **{
                    c: part[c].astype(str).fillna("") if c in texts else part[c].cat.codes
                    for c in every
                }
            )
            for part in (X, X_test)
        )
        categories = [c for c in every if c not in texts]
        arguments = arguments | {"cat_features": categories, "text_features": texts or None}
    start = time.process_time()
    if name == "skrub":
        vectorizer = import_module("skrub").TableVectorizer()
        X = vectorizer.fit_transform(X).to_numpy(float)
        X_test = vectorizer.transform(X_test).to_numpy(float)
    model = kind(**arguments).fit(X, y)
    answers = model.predict_proba(X_test) if has_classes else model.predict(X_test)
    seconds = time.process_time() - start
    if has_classes:
        return {"loss": log_loss(y_test, answers, labels=model.classes_), "seconds": seconds}
    return {"loss": root_mean_squared_error(y_test, answers), "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--tables", nargs="+")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    describe_machine()
    results = [
        {"table": table, "model": model, **measure(model, has_classes, parts)}
        for table, has_classes, parts in problems(options)
        for model in options.models
    ]
    table = pd.DataFrame(results).pivot_table(
        index="table", columns="model", aggfunc=geometric_mean, sort=False
    )
    print(table.to_string(float_format="{:.4g}".format))
    ours, *peers = options.models
    for peer in peers:
        losses = table["loss", ours] / table["loss", peer]
        speeds = table["seconds", peer] / table["seconds", ours]
        print(
            f"{ours} against {peer}: {geometric_mean(losses):.3f} of the loss, a median of "
            f"{losses.median():.3f}, at worst "
            f"{losses.max():.2f} on {losses.idxmax()}; {geometric_mean(speeds):.3g} times as fast"
        )


if __name__ == "__main__":
    main()
