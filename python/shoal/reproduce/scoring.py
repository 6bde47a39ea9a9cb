"""Fitting a Fourier classifier, and measuring it on rows that it has not seen."""

import time
from dataclasses import dataclass

from shoal import FourierClassifier
from shoal._checks import Array


@dataclass(frozen=True)
class Trained:
    model: FourierClassifier
    seconds: float  # for the whole fit, from arrays in memory
    n_train: int
    n_test: int
    n_wrong: int

    @property
    def test_error(self) -> float:
        return self.n_wrong / self.n_test


def train_and_test(
    model: FourierClassifier, X: Array, y: Array, X_test: Array, y_test: Array
) -> Trained:
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    return Trained(
        model, seconds, len(y), len(y_test), int((model.predict(X_test) != y_test).sum())
    )
