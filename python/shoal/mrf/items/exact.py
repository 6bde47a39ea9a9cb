"""Maximum likelihood for few ordinal items, with every missing answer summed out."""

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.mrf.estimation import newton
from shoal.mrf.items.answers import Answers
from shoal.mrf.items.parameters import ItemParameters
from shoal.mrf.parameters import Penalty, Solved, upper
from shoal.optimize.history import Stopping
from shoal.rows.base import Block

MOST_STATES = 2**24


def n_states(data: Answers) -> float:
    """How many one Newton step visits."""
    n_levels = np.count_nonzero(data.margins.counts, axis=1)
    return float(n_completions(np.zeros((1, data.n_units)), n_levels)[0]) + data.rows.sum(
        lambda block: n_completions(block.X, n_levels)[~block.X.all(axis=1)].sum()
    )


def n_completions(rows: Array, n_levels: Array) -> Array:
    """For each row. A vast number is cut down to one that a float holds."""
    return np.exp(np.minimum((rows == 0) @ np.log(n_levels), 600)).round()


class _Likelihood:
    """Its parameters are the thresholds that can move, and then the couplings that can."""

    def __init__(self, data: Answers, start: ItemParameters, n_threads: int) -> None:
        self._start, self._n_threads, self._total = start, n_threads, data.total
        is_free = start.is_taken
        self.is_varying = is_free.sum(axis=1) > 1
        is_free[np.arange(data.n_units), start.thresholds.argmax(axis=1)] = False
        self.n_thresholds = int(is_free.sum())
        is_pair_free = np.outer(self.is_varying, self.is_varying)[upper(data.n_units)]
        self.is_free = np.r_[is_free.ravel(), is_pair_free]
        self._blank = Block(np.zeros((1, data.n_units), np.int8), n_threads=n_threads)

        # The complete rows' features do not depend on the model, so they are summed once.
        whole = data.rows.map(lambda block: block.take(block.X.all(axis=1)))
        self._seen = whole.sum(_sum_out, start, data.total)[1]
        self._partial = None
        if data.has_missing:
            self._partial = data.rows.map(lambda block: block.take(~block.X.all(axis=1)))

    def unpack(self, x: Array) -> ItemParameters:
        start, packed = self._start, self._start.pack()
        packed[self.is_free] = x
        thresholds, pairs = np.split(packed, [start.thresholds.size])
        half = np.zeros_like(start.couplings)
        half[upper(len(half))] = pairs
        return ItemParameters(thresholds.reshape(len(half), -1), half + half.T, start.scores)

    def expand(self, x: Array) -> newton.Expansion:
        model = self.unpack(x)
        log_z, moments, hessian = _sum_out(self._blank, model, 1.0)
        loss, gradient, lost = log_z - self._seen @ model.pack(), moments - self._seen, 0 * hessian
        if self._partial:
            logs, filled, lost = self._partial.sum(_sum_out, model, self._total)
            loss, gradient = loss - logs, gradient - filled
        free = np.ix_(self.is_free, self.is_free)
        return newton.Expansion(loss, gradient[self.is_free], hessian[free], lost[free])


def _sum_out(block: Block, model: ItemParameters, total: float) -> tuple[float, Array, Array]:
    """The block's share of its rows' log weights, and of their first two derivatives."""
    if not len(block):
        size = len(model.pack())
        return 0.0, np.zeros(size), np.zeros((size, size))
    shares = block.counts / total
    logs, features, covariance = core.ordinal.sum_missing(
        model.native(), model.scores.native(), block.X - 1, shares, block.n_threads
    )
    return shares @ logs, features, covariance


def solve(
    data: Answers, penalty: Penalty, start: ItemParameters, stopping: Stopping, n_threads: int
) -> Solved[ItemParameters]:
    likelihood = _Likelihood(data, start, n_threads)
    if not likelihood.n_thresholds:
        return Solved.at_once(start)
    if penalty.support is not None:
        varying = np.ix_(likelihood.is_varying, likelihood.is_varying)
        penalty = Penalty(penalty.l2, penalty.l1, support=penalty.support[varying])
    found = newton.minimise(
        likelihood.expand,
        start.pack()[likelihood.is_free],
        penalty,
        stopping,
        n_plain=likelihood.n_thresholds,
        total=data.total,
    )
    drifts = abs(likelihood.unpack(found.last_step).couplings).max(axis=1)
    unbounded = newton.drifting_units(found.result.stop_reason, drifts)
    return Solved(likelihood.unpack(found.result.x), found.loss, found.result, unbounded)
