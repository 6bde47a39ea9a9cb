"""Maximum likelihood by Newton's method, with every missing value summed out."""

from typing import Protocol

import numpy as np

from shoal._checks import Array
from shoal.mrf.data.dataset import Dataset, observations_of
from shoal.mrf.fit import newton
from shoal.mrf.fit.solution import Penalty, Solved
from shoal.mrf.parameters.base import symmetric
from shoal.mrf.parameters.joint import JointParameters
from shoal.optimize.history import Stopping
from shoal.rows.base import Block


class Likelihood(Protocol):
    """A function of a vector that ends with the couplings."""

    origin: Array

    def unpack(self, x: Array) -> JointParameters: ...

    def expand(self, x: Array) -> newton.Expansion: ...


class PairwiseLikelihood:
    """Its vector holds the free entries of `JointParameters.pack`. Every unit must vary."""

    def __init__(self, data: Dataset, start: JointParameters, n_threads: int) -> None:
        self._start, self._total, self._n_threads = start, data.total, n_threads
        self._is_free, self._packed_start = start.is_free(), start.pack()
        self.origin = self._packed_start[self._is_free]
        self._seen = data.rows.sum(_features_of_complete_rows, start) / data.total
        self._partial = data.rows.map(_partial_rows) if data.has_missing else None

    def unpack(self, x: Array) -> JointParameters:
        return self._start.with_packed(self._packed(x))

    def _packed(self, x: Array) -> Array:
        packed = self._packed_start.copy()
        packed[self._is_free] = x
        return packed

    def expand(self, x: Array) -> newton.Expansion:
        packed, free = self._packed(x), self._is_free
        model = self._start.with_packed(packed)
        logs, moments, hessian, _ = model.sum_missing(model.blank(), np.ones(1), self._n_threads)
        loss, gradient, lost = logs[0] - self._seen @ packed, moments - self._seen, 0 * hessian
        if self._partial:
            summed, filled, lost = self._partial.sum(_sum_out, model, self._total)
            loss, gradient = loss - summed, gradient - filled
        if not free.all():
            gradient, hessian, lost = gradient[free], hessian[free][:, free], lost[free][:, free]
        return newton.Expansion(loss, gradient, hessian, lost)


def solve(likelihood: Likelihood, data: Dataset, penalty: Penalty, stopping: Stopping) -> Solved:
    x, n = likelihood.origin, data.n_units
    n_plain = len(x) - n * (n - 1) // 2
    found = newton.minimise(
        likelihood.expand, x, penalty, stopping, n_plain=n_plain, total=data.total
    )
    drifts = abs(symmetric(found.last_step[n_plain:], n)).max(axis=1)
    unbounded = newton.drifting_units(found.result.stop_reason, drifts)
    return Solved(likelihood.unpack(found.result.x), found.loss, found.result, unbounded)


def n_states(data: Dataset, model: JointParameters) -> float:
    """How many one Newton step visits."""
    whole = float(model.n_completions(model.blank())[0])
    if not data.has_missing:
        return whole
    return whole + data.rows.sum(lambda block: model.n_completions(_partial_rows(block).X).sum())


def _partial_rows(block: Block) -> Block:
    return block.where(observations_of(block).n_missing > 0)


def _features_of_complete_rows(block: Block, model: JointParameters) -> Array:
    complete = block.where(observations_of(block).n_missing == 0)
    if not len(complete):
        return np.zeros_like(model.pack())
    return model.feature_sums(observations_of(complete), block.n_threads)


def _sum_out(block: Block, model: JointParameters, total: float) -> tuple[float, Array, Array]:
    """The block's share of its rows' log weights, and of their first two derivatives."""
    if not len(block):
        size = len(model.pack())
        return 0.0, np.zeros(size), np.zeros((size, size))
    shares = block.counts / total
    logs, features, covariance, _ = model.sum_missing(block.X, shares, block.n_threads)
    return float(shares @ logs), features, covariance
