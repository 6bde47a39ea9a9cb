"""L-BFGS with a penalty on absolute values, after Andrew and Gao's orthant-wise method.

Within an orthant the penalty is linear, so steps stop at its walls. That gives exact zeros.
"""

from collections.abc import Callable

import numpy as np

from shoal._checks import Array
from shoal.optimize.line_search import DECREASE, MOST_TRIALS, Trial


def steepest_gradient(x: Array, gradient: Array, l1: Array) -> Array:
    """The shortest subgradient of the penalised loss. It vanishes at the optimum."""
    return np.where(x == 0, gradient - gradient.clip(-l1, l1), gradient + np.copysign(l1, x))


def search(
    evaluate: Callable[[Array], Trial], start: Trial, direction: Array, l1: Array, noise: float
) -> Trial:
    """Halves the step until the loss falls enough. Returns `start` if it never does."""
    signs = np.sign(np.where(start.x == 0, -start.gradient, start.x))
    for n_halvings in range(MOST_TRIALS):
        x = start.x + direction / 2**n_halvings
        x[(x * signs <= 0) & (l1 > 0)] = 0
        if (slope := start.gradient @ (x - start.x)) < 0:
            trial = evaluate(x)
            if trial.loss <= start.loss + DECREASE * slope + noise:
                return trial
    return start
