"""BoltzmannClassifier's defaults beside scikit-learn's multi-label methods, on one thread.

Usage: multilabel_peers.py FOLDER [NAME ...]. The folder holds Mulan's NAME-train.arff and
NAME-test.arff. Each peer's C is chosen by five-fold validation on the training rows.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import arff
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from shoal import BoltzmannClassifier
from timing import describe_machine

N_LABELS = {
    "emotions": 6,
    "flags": 7,
    "scene": 6,
    "yeast": 14,
    "birds": 19,
    "genbase": 27,
    "medical": 45,
    "enron": 53,
}
# Powers of 4, as in shoal's own search.
GRID = {"C": 4.0 ** np.arange(-5, 4)}


class Logistic(ClassifierMixin, BaseEstimator):
    """Logistic regression that accepts a label which never changes, as a chain needs."""

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        peer = LogisticRegression(C=self.C, max_iter=1000)
        self.model_ = peer.fit(X, y) if len(self.classes_) > 1 else None
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(X) if self.model_ else self.classes_.repeat(X.shape[0])


class Peer(ClassifierMixin, BaseEstimator):
    def __init__(self, method: str, C: float = 1.0) -> None:
        self.method, self.C = method, C

    def fit(self, X: Any, Y: np.ndarray) -> Self:
        self.sets_, names = np.unique(Y, axis=0, return_inverse=True)
        self.classes_ = np.arange(Y.shape[1])
        if self.method == "label powerset":
            self.model_ = Logistic(self.C).fit(X, names.ravel())
        elif self.method == "ClassifierChain":
            self.model_ = ClassifierChain(Logistic(self.C)).fit(X, Y)
        else:
            self.model_ = OneVsRestClassifier(LogisticRegression(C=self.C, max_iter=1000)).fit(X, Y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        answer = self.model_.predict(X)
        return self.sets_[answer] if answer.ndim == 1 else answer


def read(folder: Path, name: str) -> list[Any]:
    """Training and test rows. As in shoal, columns that are not two-valued are standardised."""
    tables = [
        np.array(arff.loads(path.read_text("utf-8"), encode_nominal=True)["data"], float)
        for path in (folder / f"{name}-{part}.arff" for part in ("train", "test"))
    ]
    first, n = int(name == "genbase"), N_LABELS[name]  # genbase begins with an identifier
    X, X_test = (table[:, first:-n] for table in tables)
    if (real := ~np.isin(X, (0, 1)).all(axis=0)).any():
        scaler = StandardScaler().fit(X[:, real])
        X[:, real], X_test[:, real] = (
            scaler.transform(X[:, real]),
            scaler.transform(X_test[:, real]),
        )
    else:
        X, X_test = sparse.csr_array(X), sparse.csr_array(X_test)
    return [X, tables[0][:, -n:].astype(int), X_test, tables[1][:, -n:].astype(int)]


def tuned(method: str) -> Callable[[int], Any]:
    return lambda seed: GridSearchCV(
        Peer(method), GRID, cv=KFold(5, shuffle=True, random_state=seed)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["emotions"], metavar="NAME")
    parser.add_argument("--seeds", type=int, default=5, help="for the validation folds")
    arguments = parser.parse_args()
    describe_machine("scikit-learn")
    warnings.filterwarnings("ignore", module="sklearn")
    makers = {
        "shoal": lambda seed: BoltzmannClassifier(random_state=seed, n_threads=1),
        **{name: tuned(name) for name in ("ClassifierChain", "one against rest", "label powerset")},
    }
    for name in arguments.names:
        X, Y, X_test, Y_test = read(arguments.folder, name)
        results: dict[str, list[tuple[float, ...]]] = {method: [] for method in makers}
        for seed in range(arguments.seeds):
            for method, make in makers.items():
                start = time.perf_counter()
                model = make(seed).fit(X, Y)
                seconds, wrong = time.perf_counter() - start, model.predict(X_test) != Y_test
                results[method].append((1 - wrong.any(axis=1).mean(), wrong.mean(), seconds))
        print(f"\n{name}: {X.shape[0]:,} rows, {X.shape[1]:,} columns, {Y.shape[1]} labels")
        for method, rows in results.items():
            subset, hamming, seconds = np.transpose(rows)
            ratio = np.median(seconds / np.transpose(results["shoal"])[2])
            print(
                f"  {method:<17} subset accuracy {subset.mean():.3f} ({subset.min():.3f} to "
                f"{subset.max():.3f})  Hamming loss {hamming.mean():.4f}  "
                f"fit {np.median(seconds):6.2f} s, {ratio:4.1f}x shoal's",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
