"""Chooses the L1 penalty by the extended BIC, along a falling path."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, chdtri

from shoal._checks import Array
from shoal._progress import status
from shoal.mrf.fit import pseudolikelihood
from shoal.mrf.fit.problem import Problem
from shoal.mrf.fit.settings import LEAST_L2, Settings
from shoal.mrf.fit.solution import Penalty, Solved
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.joint import JointParameters

_FACTOR, _LOWEST = 0.85, 1e-4
# The path ends when this many networks in a row are worse than the best.
_PATIENCE = 4
# Single edges are then tried in or out: those that promise, within this factor, to
# lower the criterion.
_TRIALS_FOR_EACH_NODE, _MARGIN = 4, 1.5
_WORTH = 4  # prices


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
        has_same_edges = np.array_equal(own[1].edges, other[1].edges)
        if has_same_edges or criterion.score(own[1].edges) <= criterion.score(other[1].edges):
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
        model = problem.uncoupled
        self.price = float(np.log(max(data.total, 1)))  # of an edge that has one coupling
        self.price += 2 * settings.gamma * np.log(max(model.n_units - 1, 1))
        self._prices: Array | float = self.price
        if not model.layout.is_signed.all():
            # A block of couplings must be as significant as a single one. The plain price for each
            # would hide all but the strongest edges of a nominal node.
            widths = model.layout.widths[: model.n_units]
            self._prices = chdtri(np.outer(widths, widths), max(chdtrc(1, self.price), 1e-300))
        self._refit = problem.uncoupled

    def solve(self, penalty: Penalty, start: Parameters) -> Solved:
        return self.problem.solve(self._method, penalty, start, self.rough)

    def score(self, support: Array, near: Parameters | None = None) -> float:
        """The extended BIC of these edges. Its refit starts from `near`, or from the last one."""
        penalty = Penalty(max(self.l2, LEAST_L2), support=support)
        solved = self.solve(penalty, (near or self._refit).within(support))
        self._refit = solved.parameters
        deviance = 2 / self.n_uses * self.problem.data.total * solved.loss
        return float(deviance + np.sum(support * self._prices) / 2)

    def polish(self, model: Parameters) -> Parameters:
        """Adds or drops single edges where that lowers the score, which no one penalty may do.

        Units of two levels keep the edges of one penalty, so that `l1_` reproduces them.
        """
        data = self.problem.data
        if (isinstance(model, JointParameters) and len(model.codes) <= 2) or data.has_missing:
            return model
        best, refit = self.score(model.edges), self._refit
        ratios = pseudolikelihood.edge_gains(data, refit) / self._prices
        promise = np.triu(np.where(refit.edges, 1 / np.maximum(ratios, 1e-9), ratios), 1)
        promise *= True if self.problem.known is None else self.problem.known
        n_failed = 0
        for place in np.argsort(-promise, axis=None)[: _TRIALS_FOR_EACH_NODE * len(promise)]:
            i, j = divmod(place, len(promise))
            if promise[i, j] < 1 / _MARGIN or n_failed == 2 * _PATIENCE:
                break
            support = refit.edges
            support[i, j] = support[j, i] = not support[i, j]
            n_failed += 1
            if (score := self.score(support, refit)) < best:
                best, refit, n_failed = score, self._refit, 0
        return refit


def _follow_path(
    criterion: _Criterion, report: Callable[[str], object]
) -> tuple[float, Parameters]:
    data, model = criterion.problem.data, criterion.problem.uncoupled
    if isinstance(model, JointParameters):
        # With missing values, the gradient at no couplings may exceed this estimate of it.
        largest = model.spacing**2 * abs(np.triu(data.covariance, 1)).max()
        top = data.total * (criterion.n_uses * largest + 1e-9) * (4 if data.has_missing else 1.01)
    else:
        # Its statistics are standardised, so any edge that enters above this is well worth its
        # price, or is one that `polish` drops.
        top = 2 * np.sqrt(_WORTH * max(criterion.price, 1) * data.total)
    best_score, best_l1, best_model = np.inf, top, model
    support, score, n_worse = None, np.inf, 0
    for l1 in (top * _FACTOR ** np.arange(np.log(_LOWEST) / np.log(_FACTOR))).tolist():
        model = criterion.solve(Penalty(criterion.l2, l1), model).parameters
        last_support, support = support, model.edges
        if last_support is None or support.tobytes() != last_support.tobytes():
            score = criterion.score(support, model if last_support is None else None)
            n_worse = n_worse + 1 if score > best_score else 0
            report(f"l1 = {l1:.3g}, {np.count_nonzero(support) // 2:,} edges")
        if score < best_score:
            best_score, best_l1, best_model = score, l1, model
        if n_worse == _PATIENCE:
            break
    return float(best_l1), best_model
