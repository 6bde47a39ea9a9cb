"""The problems that the Python benchmarks share."""

import numpy as np

from shoal.fourier.network import Shape
from shoal.fourier.settings import Penalties
from shoal.fourier.training.objective import Objective
from shoal.fourier.training.training_set import TrainingSet
from shoal.losses import CrossEntropy
from shoal.rows.opening import open_rows


def random_couplings(n: int) -> np.ndarray:
    """Dense and symmetric, with J ~ N(0, 1/n)."""
    upper = np.triu(np.random.default_rng(0).normal(0, n**-0.5, (n, n)), 1)
    return upper + upper.T


def make_objective(
    X: np.ndarray, y: np.ndarray, n_elements: int, n_threads: int | None
) -> Objective:
    """What `FourierClassifier(10, n_elements).fit` minimises, for ten classes."""
    rows, rng = open_rows(X, y, n_threads=n_threads), np.random.default_rng(0)
    data = TrainingSet.of(rows, CrossEntropy(), scale=None, dtype="float32", rng=rng)
    return Objective(data, Shape(X.shape[1], 10, n_elements, 10), Penalties(60.0, 60.0))
