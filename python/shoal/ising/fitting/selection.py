"""Chooses the L1 penalty by the extended BIC, along a falling path."""

from collections.abc import Callable

import numpy as np

from shoal.ising.dataset import Dataset
from shoal.ising.parameters import Parameters, Penalty, Solved

_FACTOR, _LOWEST = 0.85, 1e-4
# The path ends when this many networks in a row are worse than the best.
_PATIENCE = 4
# Keeps each network's refit finite.
_LEAST_L2 = 0.01


def choose_l1(
    solve: Callable[[Penalty, Parameters], Solved],
    data: Dataset,
    *,
    l2: float,
    gamma: float,
    n_uses: int,
    report: Callable[[str], object],
) -> tuple[float, Parameters]:
    """The loss holds each coupling `n_uses` times: twice for pseudo-likelihood, else once.

    A network is scored by its own best fit, without the L1 penalty. Scoring the shrunken fit would
    favour weak penalties, and their false edges.
    """
    price = np.log(max(data.total, 1)) + 2 * gamma * np.log(max(data.n_units - 1, 1))
    # With missing values, the gradient at no couplings may exceed this estimate of it.
    top = n_uses * data.total * abs(np.triu(data.covariance, 1)).max() + 1e-9 * data.total
    top *= 4 if data.has_missing else 1.01
    model = refit = Parameters.uncoupled(data.independent_fields())
    best_score, best_l1, best_model = np.inf, top, model
    support, score, n_worse = None, np.inf, 0
    for l1 in top * _FACTOR ** np.arange(np.log(_LOWEST) / np.log(_FACTOR)):
        model = solve(Penalty(l2, l1), model).parameters
        if support is None or (support != (model.couplings != 0)).any():
            support = model.couplings != 0
            start = Parameters(refit.fields, refit.couplings * support)
            solved = solve(Penalty(max(l2, _LEAST_L2), support=support), start)
            refit, n_edges = solved.parameters, support.sum() // 2
            score = 2 / n_uses * data.total * solved.loss + n_edges * price
            n_worse = n_worse + 1 if score > best_score else 0
            report(f"l1 = {l1:.3g}, {n_edges:,} edges")
        if score < best_score:
            best_score, best_l1, best_model = score, l1, model
        if n_worse == _PATIENCE:
            break
    return float(best_l1), best_model
