"""Chooses the L1 penalty by the extended BIC, along a falling path."""

from collections.abc import Callable
from typing import Generic

import numpy as np

from shoal._progress import status
from shoal.mrf.estimation.problem import Problem, Settings
from shoal.mrf.parameters import Model, Penalty, Solved

_FACTOR, _LOWEST = 0.85, 1e-4
# The path ends when this many networks in a row are worse than the best.
_PATIENCE = 4
# At most this many single edges are then tried in or out: those that promise, within this factor,
# to lower the criterion.
_MOST_TRIALS, _DOUBT = 30, 1.5
# Keeps each network's refit finite.
LEAST_L2 = 0.01


def choose_l1(method: str, problem: Problem[Model], settings: Settings) -> tuple[float, Model]:
    """The penalty whose network scores best, and a fit that has its edges."""

    def along_path(criterion: _Criterion[Model]) -> tuple[float, Model]:
        with status("extended BIC", settings.stopping.verbose) as report:
            l1, model = _follow_path(criterion, report)
            return l1, criterion.polish(model)

    criterion = _Criterion(method, problem, settings)
    if method == "exact":
        # Where all units go together, the likelihood's own path takes in indirect edges long before
        # some direct ones. Pseudo-likelihood's path does not, so its network competes.
        own, rival = along_path(criterion), choose_l1("pseudolikelihood", problem, settings)
        has_same_edges = np.array_equal(own[1].couplings != 0, rival[1].couplings != 0)
        if has_same_edges or criterion.score(own[1]) <= criterion.score(rival[1]):
            return own
        return rival
    if not problem.data.has_missing:
        return along_path(criterion)
    # A sparse model fills in the missing values. A dense one would write its noise into them.
    l1, model = 6 * np.sqrt(problem.data.total), problem.uncoupled()
    for _ in range(2):
        completed = problem.filled(Penalty(criterion.l2, l1), model, criterion.rough)
        l1, model = along_path(_Criterion(method, completed, settings))
    return l1, model


class _Criterion(Generic[Model]):
    """Scores a network by its own best fit, without the L1 penalty.

    Scoring the shrunken fit would favour weak penalties, and their false edges.
    """

    def __init__(self, method: str, problem: Problem[Model], settings: Settings) -> None:
        data = problem.data
        self.problem = problem
        self.l2 = settings.l2 or 0.0
        self.rough = settings.stopping.inner(100, 0.05 / max(data.total, 100) ** 0.5)
        self.n_uses = 1 if method == "exact" else 2  # how often the loss holds each coupling
        self._method = method
        self._price = np.log(max(data.total, 1))
        self._price += 2 * settings.gamma * np.log(max(data.n_units - 1, 1))
        self._refit = problem.uncoupled()

    def solve(self, penalty: Penalty, start: Model) -> Solved[Model]:
        return self.problem.solve(self._method, penalty, start, self.rough)

    def score(self, model: Model) -> float:
        """The extended BIC of this model's edges. Each refit starts from the one before."""
        support = model.couplings != 0
        start = self._refit.with_couplings(self._refit.couplings * support)
        solved = self.solve(Penalty(max(self.l2, LEAST_L2), support=support), start)
        self._refit, n_edges = solved.parameters, np.count_nonzero(support) // 2
        deviance = 2 / self.n_uses * self.problem.data.total * solved.loss
        return float(deviance + n_edges * self._price)

    def polish(self, model: Model) -> Model:
        """Adds or drops single edges where that lowers the score, which no one penalty may do."""
        if (edge_gains := self.problem.edge_gains) is None:
            return model
        best, refit = self.score(model), self._refit
        ratios, is_edge = edge_gains(refit) / self._price, refit.couplings != 0
        promise = np.triu(np.where(is_edge, 1 / np.maximum(ratios, 1e-9), ratios), 1)
        for place in np.argsort(-promise, axis=None)[:_MOST_TRIALS]:
            i, j = divmod(place, len(promise))
            if promise[i, j] < 1 / _DOUBT:
                break
            marks = refit.couplings != 0
            marks[i, j] = marks[j, i] = not marks[i, j]
            if (score := self.score(refit.with_couplings(marks))) < best:
                best, refit = score, self._refit
        return refit


def _follow_path(
    criterion: _Criterion[Model], report: Callable[[str], object]
) -> tuple[float, Model]:
    data = criterion.problem.data
    # With missing values, the gradient at no couplings may exceed this estimate of it.
    top = data.total * (criterion.n_uses * abs(np.triu(data.covariance, 1)).max() + 1e-9)
    top *= 4 if data.has_missing else 1.01
    model = criterion.problem.uncoupled()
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
