"""One small experiment for each paper, for `shoal demo --papers`. Neither needs a download."""

import time
from dataclasses import dataclass
from typing import Any

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from shoal import BoltzmannClassifier, FourierClassifier
from shoal.data import parity
from shoal.reproduce.scoring import Trained, train_and_test


@dataclass(frozen=True)
class Learned:
    model: BoltzmannClassifier
    seconds: float
    n_rows: int
    n_right: int


def learn_digits(**settings: Any) -> Trained:
    """scikit-learn's 8 x 8 digits, with a fixed quarter of them held out."""
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    return train_and_test(FourierClassifier(**settings), X, y, X_test, y_test)


def learn_parity(n_bits: int, **settings: Any) -> Learned:
    """The defaults: a cascade chooses the hidden units, and L-BFGS fits the exact error."""
    X, y = parity(n_bits)
    model = BoltzmannClassifier(**settings)
    start = time.perf_counter()
    model.fit(X, y)
    return Learned(model, time.perf_counter() - start, len(y), int((model.predict(X) == y).sum()))
