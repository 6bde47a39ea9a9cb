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

# Fits with this penalty, from this start.
Solve = Callable[[Penalty, Parameters], Solved]


class Criterion:
    """Scores a network by its own best fit, without the L1 penalty.

    Scoring the shrunken fit would favour weak penalties, and their false edges. The loss of `solve`
    holds each coupling `n_uses` times: twice for pseudo-likelihood, else once.
    """

    def __init__(
        self, solve: Solve, data: Dataset, *, l2: float, gamma: float, n_uses: int
    ) -> None:
        self.solve = solve
        self.data = data
        self.l2 = l2
        self.n_uses = n_uses
        self._price = np.log(max(data.total, 1)) + 2 * gamma * np.log(max(data.n_units - 1, 1))
        self._refit = Parameters.uncoupled(data.independent_fields())

    def score(self, model: Parameters) -> float:
        """The extended BIC of this model's edges. Each refit starts from the one before."""
        support = model.couplings != 0
        start = Parameters(self._refit.fields, self._refit.couplings * support)
        solved = self.solve(Penalty(max(self.l2, _LEAST_L2), support=support), start)
        self._refit, n_edges = solved.parameters, support.sum() // 2
        return float(2 / self.n_uses * self.data.total * solved.loss + n_edges * self._price)


def choose_l1(criterion: Criterion, report: Callable[[str], object]) -> tuple[float, Parameters]:
    """The penalty whose network scores best, and the fit with that penalty."""
    data = criterion.data
    # With missing values, the gradient at no couplings may exceed this estimate of it.
    top = data.total * (criterion.n_uses * abs(np.triu(data.covariance, 1)).max() + 1e-9)
    top *= 4 if data.has_missing else 1.01
    model = Parameters.uncoupled(data.independent_fields())
    best_score, best_l1, best_model = np.inf, top, model
    support, score, n_worse = None, np.inf, 0
    for l1 in top * _FACTOR ** np.arange(np.log(_LOWEST) / np.log(_FACTOR)):
        model = criterion.solve(Penalty(criterion.l2, l1), model).parameters
        if support is None or (support != (model.couplings != 0)).any():
            support, score = model.couplings != 0, criterion.score(model)
            n_worse = n_worse + 1 if score > best_score else 0
            report(f"l1 = {l1:.3g}, {support.sum() // 2:,} edges")
        if score < best_score:
            best_score, best_l1, best_model = score, l1, model
        if n_worse == _PATIENCE:
            break
    return float(best_l1), best_model
