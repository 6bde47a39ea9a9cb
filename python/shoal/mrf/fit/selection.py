"""Chooses the L1 penalty by the extended BIC, along a falling path."""

from collections.abc import Callable

import numpy as np

from shoal._progress import status
from shoal.mrf.fit import pseudolikelihood
from shoal.mrf.fit.problem import Problem
from shoal.mrf.fit.settings import LEAST_L2, Settings
from shoal.mrf.fit.solution import Penalty, Solved
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.ordinal import OrdinalParameters

_FACTOR, _LOWEST = 0.85, 1e-4
# The path ends when this many networks in a row are worse than the best.
_PATIENCE = 4
# At most this many single edges are then tried in or out: those that promise, within this factor,
# to lower the criterion.
_MOST_TRIALS, _MARGIN = 30, 1.5


def choose_l1(method: str, problem: Problem, settings: Settings) -> tuple[float, Parameters]:
    """The penalty whose network scores best, and a fit that has its edges."""

    def along_path(criterion: _Criterion) -> tuple[float, Parameters]:
        with status("extended BIC", settings.stopping.verbose) as report:
            l1, model = _follow_path(criterion, report)
            return l1, criterion.polish(model)

    criterion = _Criterion(method, problem, settings)
    if method == "exact":
        # Where all units go together, the likelihood's own path takes in indirect edges long before
        # some direct ones. Pseudo-likelihood's path does not, so its network competes.
        own, other = along_path(criterion), choose_l1("pseudolikelihood", problem, settings)
        has_same_edges = np.array_equal(own[1].couplings != 0, other[1].couplings != 0)
        if has_same_edges or criterion.score(own[1]) <= criterion.score(other[1]):
            return own
        return other
    if not problem.data.has_missing:
        return along_path(criterion)
    # A sparse model fills in the missing values. A dense one would write its noise into them.
    l1, model = 6 * np.sqrt(problem.data.total), problem.uncoupled
    for _ in range(2):
        _, completed = problem.imputed(Penalty(criterion.l2, l1), model, criterion.rough)
        l1, model = along_path(_Criterion(method, completed, settings))
    return l1, model


class _Criterion:
    """Scores a network by its own best fit, without the L1 penalty.

    Scoring the shrunken fit would favour weak penalties, and their false edges.
    """

    def __init__(self, method: str, problem: Problem, settings: Settings) -> None:
        data = problem.data
        self.problem = problem
        self.l2 = settings.l2 or 0.0
        self.rough = settings.stopping.inner(100, 0.05 / max(data.total, 100) ** 0.5)
        self.n_uses = 1 if method == "exact" else 2  # how often the loss holds each coupling
        self._method = method
        self._price = np.log(max(data.total, 1))
        self._price += 2 * settings.gamma * np.log(max(data.n_units - 1, 1))
        self._refit = problem.uncoupled

    def solve(self, penalty: Penalty, start: Parameters) -> Solved:
        return self.problem.solve(self._method, penalty, start, self.rough)

    def score(self, model: Parameters) -> float:
        """The extended BIC of this model's edges. Each refit starts from the one before."""
        support = model.couplings != 0
        start = self._refit.with_couplings(self._refit.couplings * support)
        solved = self.solve(Penalty(max(self.l2, LEAST_L2), support=support), start)
        self._refit, n_edges = solved.parameters, np.count_nonzero(support) // 2
        deviance = 2 / self.n_uses * self.problem.data.total * solved.loss
        return float(deviance + n_edges * self._price)

    def polish(self, model: Parameters) -> Parameters:
        """Adds or drops single edges where that lowers the score, which no one penalty may do.

        Units of two levels keep the edges of one penalty, so that `l1_` reproduces them.
        """
        data = self.problem.data
        if len(model.codes) <= 2 or data.has_missing:
            return model
        best, refit = self.score(model), self._refit
        assert isinstance(refit, OrdinalParameters)
        ratios, is_edge = (
            pseudolikelihood.edge_gains(data, refit) / self._price,
            refit.couplings != 0,
        )
        promise = np.triu(np.where(is_edge, 1 / np.maximum(ratios, 1e-9), ratios), 1)
        for place in np.argsort(-promise, axis=None)[:_MOST_TRIALS]:
            i, j = divmod(place, len(promise))
            if promise[i, j] < 1 / _MARGIN:
                break
            marks = refit.couplings != 0
            marks[i, j] = marks[j, i] = not marks[i, j]
            if (score := self.score(refit.with_couplings(marks))) < best:
                best, refit = score, self._refit
        return refit


def _follow_path(
    criterion: _Criterion, report: Callable[[str], object]
) -> tuple[float, Parameters]:
    data, model = criterion.problem.data, criterion.problem.uncoupled
    # With missing values, the gradient at no couplings may exceed this estimate of it.
    largest = model.spacing**2 * abs(np.triu(data.covariance, 1)).max()
    top = data.total * (criterion.n_uses * largest + 1e-9)
    top *= 4 if data.has_missing else 1.01
    best_score, best_l1, best_model = np.inf, top, model
    support, score, n_worse = None, np.inf, 0
    for l1 in (top * _FACTOR ** np.arange(np.log(_LOWEST) / np.log(_FACTOR))).tolist():
        model = criterion.solve(Penalty(criterion.l2, l1), model).parameters
        last_support, support = support, model.couplings != 0
        if last_support is None or support.tobytes() != last_support.tobytes():
            score = criterion.score(model)
            n_worse = n_worse + 1 if score > best_score else 0
            report(f"l1 = {l1:.3g}, {np.count_nonzero(support) // 2:,} edges")
        if score < best_score:
            best_score, best_l1, best_model = score, l1, model
        if n_worse == _PATIENCE:
            break
    return float(best_l1), best_model
