"""Fills in missing values and refits, by turns. They must be missing at random."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shoal.mrf.data.dataset import Dataset
from shoal.mrf.fit.imputation import Completer
from shoal.mrf.fit.solution import Solved
from shoal.mrf.parameters.base import Parameters
from shoal.optimize.history import Result, Stopping, recording

_N_POOLED = 8  # completions in the final fit


def alternate(
    completer: Completer,
    solve: Callable[[Dataset, Parameters, Stopping], Solved],
    start: Parameters,
    stopping: Stopping,
) -> tuple[Solved, Dataset]:
    """Returns the fit, and the complete rows that it fits. An iteration is one refill."""
    model, change = start, np.zeros_like(start.pack())
    inner_tol, n_evaluations, reason = 1e-2, 0, None
    pool = _Pool()
    with recording(stopping) as recorder:
        recorder.add(np.nan, change, 0)
        while reason is None:
            completed = completer.complete(model)
            solved = solve(completed, model, stopping.inner(100, inner_tol))
            last_change, change = change, solved.parameters.pack() - model.pack()
            model = solved.parameters
            n_evaluations += solved.result.n_evaluations
            n_rounds, size = len(recorder.history), abs(change).max()
            if completer.is_exact:
                is_done = size <= stopping.tol and inner_tol <= stopping.tol
                inner_tol = max(min(size, inner_tol * 10) / 100, stopping.tol / 100)
            else:
                inner_tol = 0.1 / np.sqrt(completed.total)
                has_reversed = bool(change @ last_change <= 0)
                is_done = pool.offer(completed, n_rounds, has_reversed=has_reversed)
            if recorder.add(solved.result.loss, change, n_evaluations):
                reason = "callback"
            elif is_done:
                reason = "step"
            elif n_rounds >= stopping.max_iter:
                reason = "max_iter"
    if pool.completions:
        completed = Dataset.pooled(pool.completions)
        solved = solve(completed, model, stopping.inner(stopping.max_iter, inner_tol / 10))
    result = Result(
        x=model.pack(),
        loss=solved.result.loss,
        gradient=change,
        stop_reason=reason,
        n_evaluations=n_evaluations,
        history=recorder.history,
    )
    return replace(solved, result=result), completed


class _Pool:
    """Drift makes successive changes agree, and chance makes them oppose.

    Once it is chance that rules, as many rounds again are run, and some of them are pooled.
    """

    def __init__(self) -> None:
        self.completions: list[Dataset] = []
        self._n_reversals = 0
        self._n_warm_up = 0  # the rounds that passed before chance ruled; 0 until then

    def offer(self, completed: Dataset, n_rounds: int, *, has_reversed: bool) -> bool:
        """Returns whether the pool is full."""
        self._n_reversals += has_reversed
        if self._n_warm_up:
            spacing = math.ceil(self._n_warm_up / _N_POOLED)
            if (n_rounds - self._n_warm_up) % spacing == 0:
                self.completions.append(completed)
        elif self._n_reversals >= 3:
            self._n_warm_up = n_rounds
        return len(self.completions) == _N_POOLED
