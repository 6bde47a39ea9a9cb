"""ShoalClassifier on label sets, beside a random forest on whole sets and a chain, on one thread.

Usage: label_blend.py FOLDER NAME... The folder holds NAME.npz with X, Y, X_test and Y_test, or
Mulan's NAME-train.arff and NAME-test.arff. All rows are pooled, and a quarter held out at random.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from multilabel_peers import read, tuned
from shoal import ShoalClassifier
from timing import describe_machine


class WholeSetForest:
    """Each distinct set of labels is one class."""

    def fit(self, X: Any, Y: np.ndarray) -> "WholeSetForest":
        self.sets, classes = np.unique(Y, axis=0, return_inverse=True)
        self.forest = RandomForestClassifier(random_state=0).fit(X, classes.ravel())
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.sets[self.forest.predict(X)]


def pooled(folder: Path, name: str) -> tuple[Any, np.ndarray]:
    """Columns that are not two-valued are standardised, which the chain needs."""
    if (path := folder / f"{name}.npz").exists():
        X, Y, X_test, Y_test = (np.load(path)[key] for key in ("X", "Y", "X_test", "Y_test"))
    else:
        X, Y, X_test, Y_test = read(folder, name)
    X = sparse.vstack([sparse.csr_array(X), sparse.csr_array(X_test)]).toarray().astype(float)
    if not (is_real := ~np.isin(X, (0, 1)).all(axis=0)).any():
        return sparse.csr_matrix(X), np.vstack([Y, Y_test]).astype(int)
    X[:, is_real] = StandardScaler().fit_transform(X[:, is_real])
    return X, np.vstack([Y, Y_test]).astype(int)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", metavar="NAME")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--no-chain", action="store_true", help="its search takes longest")
    arguments = parser.parse_args()
    describe_machine("scikit-learn")
    warnings.simplefilter("ignore")
    makers = {
        "shoal": lambda: ShoalClassifier(n_threads=1),
        "forest": WholeSetForest,
        "chain": lambda: tuned("ClassifierChain")(0),
    }
    if arguments.no_chain:
        del makers["chain"]
    for name in arguments.names:
        X, Y = pooled(arguments.folder, name)
        results: dict[str, list[tuple[float, ...]]] = {method: [] for method in makers}
        for split in range(arguments.splits):
            X_train, X_test, Y_train, Y_test = train_test_split(X, Y, random_state=split)
            for method, make in makers.items():
                start = time.perf_counter()
                model = make().fit(X_train, Y_train)
                seconds, wrong = time.perf_counter() - start, model.predict(X_test) != Y_test
                results[method].append((1 - wrong.any(axis=1).mean(), wrong.mean(), seconds))
        cells = (
            "{}: {:.3f}, {:.4f}, {:.2f} s".format(m, *np.mean(r, axis=0))
            for m, r in results.items()
        )
        print(f"{name} (subset accuracy, Hamming loss, time):", "; ".join(cells), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
