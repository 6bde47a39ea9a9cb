"""Kubosawa et al.'s 10 x 15 network on MNIST."""

import os
from typing import Any

from shoal import FourierClassifier
from shoal.data import read_mnist
from shoal.reproduce.scoring import Trained, train_and_test

PAPER_ERROR = 0.0184
# Both penalties, for each training row. The paper has only the one on the frequencies.
PENALTY = 1e-3


def run(directory: str | os.PathLike[str], **settings: Any) -> Trained:
    """Trains on all the training images. `settings` are further `FourierClassifier` arguments."""
    X, y, X_test, y_test = read_mnist(directory)
    penalty = PENALTY * len(X)
    model = FourierClassifier(
        10, 15, frequency_penalty=penalty, amplitude_penalty=penalty, scale=None, **settings
    )
    return train_and_test(model, X, y, X_test, y_test)
