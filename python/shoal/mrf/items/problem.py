"""Fits ordinal answers, exactly or by pseudo-likelihood, with or without missing ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.mrf.distinct_rows import DistinctRows, collapsed
from shoal.mrf.estimation.alternating import alternate
from shoal.mrf.estimation.newton import drifting_units
from shoal.mrf.items import exact
from shoal.mrf.items.answers import Answers, conditionals_of
from shoal.mrf.items.chains import ItemSampler
from shoal.mrf.items.parameters import ItemParameters, Scores
from shoal.mrf.parameters import Penalty, Solved
from shoal.optimize.history import Result, Step, Stopping
from shoal.rows.base import Block

METHODS = ("exact", "pseudolikelihood")
# Each item keeps a Hessian, so memory grows with the cube of the items.
MOST_ITEMS = 300
_NO_VECTOR, _ALL_PAIRS = np.empty(0), np.empty((0, 0), bool)
# A row with missing answers is filled in this many times over, if that adds few enough rows.
_MOST_COPIES, _MOST_ADDED_ROWS = 16, 4096


@dataclass(frozen=True)
class ItemProblem:
    """A `Problem` of ordinal answers."""

    data: Answers
    rng: np.random.Generator
    n_threads: int

    def uncoupled(self) -> ItemParameters:
        return self.data.margins.uncoupled

    def lacking_pair(self, among: Array | None) -> tuple[int, ...]:
        """None is looked for, since Newton's method soon shows an estimate that is not finite."""
        return ()

    def solve(
        self,
        method: str,
        penalty: Penalty,
        start: ItemParameters,
        stopping: Stopping,
        *,
        check: bool = False,
    ) -> Solved[ItemParameters]:
        if method == "exact":
            return exact.solve(self.data, penalty, start, stopping, self.n_threads)
        if self.data.has_missing:
            return self._fill(penalty, start, stopping)[0]
        return _pseudolikelihood(self.data, penalty, start, stopping)

    @property
    def edge_gains(self) -> Callable[[ItemParameters], Array] | None:
        """Items of two levels get the edges of an Ising model."""
        is_binary = self.data.margins.counts.shape[1] <= 2
        return None if is_binary or self.data.has_missing else self._edge_gains

    def _edge_gains(self, at: ItemParameters) -> Array:
        """From each pair's own slope and curvature."""
        n, m = at.thresholds.shape
        _, gradient, curvature = self.data.rows.sum(expand_pseudolikelihood, at, True)
        own = curvature.reshape(n, m + n, m + n)
        # The thresholds follow a change in a coupling, which takes from its curvature.
        followed = np.linalg.solve(own[:, :m, :m] + 1e-8 * np.eye(m), own[:, :m, m:])
        halves = own.diagonal(axis1=1, axis2=2)[:, m:] - (followed * own[:, :m, m:]).sum(axis=1)
        curvatures, slopes = (
            np.maximum(halves + halves.T, 1e-9),
            gradient[:, m:] + gradient[:, m:].T,
        )
        return (at.couplings * curvatures - slopes) ** 2 / curvatures / 2

    def filled(self, penalty: Penalty, start: ItemParameters, stopping: Stopping) -> "ItemProblem":
        return replace(self, data=self._fill(penalty, start, stopping)[1])

    def _fill(
        self, penalty: Penalty, start: ItemParameters, stopping: Stopping
    ) -> tuple[Solved[ItemParameters], Answers]:
        def refit(rows: Answers, model: ItemParameters, inner: Stopping) -> Solved[ItemParameters]:
            solved = _pseudolikelihood(rows, penalty, model, inner)
            # Completions drawn from an estimate that has run away would never settle.
            return replace(solved, parameters=start) if solved.unbounded else solved

        return alternate(Completer(self.data, self.rng), refit, start, stopping)


class Completer:
    """Fills in missing answers with fresh Gibbs draws."""

    is_exact = False

    def __init__(self, data: Answers, rng: np.random.Generator) -> None:
        self._data = data
        self._rng = rng
        n_partial = max(data.distinct.rows_by_missing[1:].sum(), 1)
        self._n_copies = int(np.clip(_MOST_ADDED_ROWS // n_partial, 1, _MOST_COPIES))

    def complete(self, model: ItemParameters) -> Answers:
        rows = self._data.rows.map(_complete, model, self._n_copies, self._rng.integers(2**62))
        return Answers(DistinctRows(rows), self._data.margins)

    def pool(self, completions: list[Answers]) -> Answers:
        pooled = DistinctRows.pooled([each.distinct for each in completions])
        return Answers(pooled, self._data.margins)


def _complete(block: Block, model: ItemParameters, n_copies: int, seed: int) -> Block:
    # A row that stands for many gets more copies, so that its draws are no noisier than theirs.
    wanted = n_copies * np.ceil(block.counts / block.counts.min()).clip(max=_MOST_COPIES)
    copies = np.where(block.X.all(axis=1), 1, wanted).astype(int)
    rng = np.random.default_rng([seed, block.number])
    rows = ItemSampler(model, block.n_threads).complete(block.X.repeat(copies, axis=0), rng)
    return collapsed(block.having(X=rows, weights=(block.counts / copies).repeat(copies)))


def expand_pseudolikelihood(
    block: Block, model: ItemParameters, with_curvature: bool
) -> tuple[float, Array, Array]:
    """The block's part of the kernel's `Expansion`. No answer may be missing."""
    kernel = conditionals_of(block, model.scores)
    return kernel.expand(model.native(), with_curvature, block.n_threads)


def _pseudolikelihood(
    data: Answers, penalty: Penalty, start: ItemParameters, stopping: Stopping
) -> Solved[ItemParameters]:
    scores = start.scores
    support = _ALL_PAIRS if penalty.support is None else penalty.support
    plan = core.ordinal.NewtonPlan(penalty.l2, penalty.l1, support, stopping.max_iter, stopping.tol)

    def expand(thresholds: Array, couplings: Array, with_curvature: bool) -> object:
        model = ItemParameters(thresholds, couplings, scores)
        return data.rows.sum(expand_pseudolikelihood, model, with_curvature)

    if data.rows.is_local:  # The whole run is then one call, which resampling depends on.
        found = data.rows.sum(_minimise_block, scores, start.native(), data.total, plan)
    else:
        found = core.ordinal.minimise(expand, start.native(), data.total, plan)
    thresholds, couplings, loss, reason, n_iter, n_evaluations, drifts = found
    loss /= data.total
    last = Step(n_iter, loss, np.nan, n_evaluations, np.nan)
    result = Result(_NO_VECTOR, loss, _NO_VECTOR, reason, n_evaluations, [last])
    model = ItemParameters(thresholds, couplings, scores)
    return Solved(model, loss, result, drifting_units(reason, drifts))


def _minimise_block(block: Block, scores: Scores, start: object, total: float, plan: object) -> Any:
    return conditionals_of(block, scores).minimise(start, total, plan, block.n_threads)
