"""Rows with gaps as weighted complete rows, for the methods that need those.

A row with few gaps becomes all of its completions, each weighted by its probability under the
current model. Any other becomes the states of some Gibbs chains. Refitting and refilling by turns
is consistent when values are missing at random.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.states import all_spins
from shoal.ising.observations import Observations
from shoal.ising.parameters import Parameters, Solved
from shoal.optimize.history import Result, Stopping, recording

# Completions may hold this many entries, or four times those of the table.
_MOST_ENTRIES = 2**21
_MOST_CHAINS, _N_SWEEPS, _N_POOLED = 32, 10, 8


class Completer:
    def __init__(self, data: Observations, rng: np.random.Generator, n_threads: int) -> None:
        self._rng, self._n_threads = rng, n_threads
        self._whole = data.select(data.n_gaps == 0)
        budget = max(_MOST_ENTRIES // data.n_units, 4 * len(data.counts))
        sizes = np.bincount(data.n_gaps, minlength=30)[:30] * 2.0 ** np.arange(30)
        is_listed = data.n_gaps < np.searchsorted(sizes.cumsum(), budget, side="right")
        if not is_listed.all():  # Chance is then in play anyway, and chains are cheaper.
            is_listed &= data.n_gaps <= 1
        self._listed = [
            _completions(data.select(data.n_gaps == n), n)
            for n in np.unique(data.n_gaps[is_listed & (data.n_gaps > 0)])
        ]
        rest = data.select(~is_listed)
        self.is_exact = not len(rest.counts)
        # Chains are shared out by weight, at least one to a row.
        shares = rest.counts / (rest.total or 1)
        n_chains = min(_MOST_ENTRIES // data.n_units // 4, _MOST_CHAINS * len(rest.counts))
        copies = np.ceil(shares * max(n_chains, len(rest.counts)) - 1e-9).astype(int).clip(1)
        self._rows, self._counts = (
            rest.spins.repeat(copies, 0),
            (rest.counts / copies).repeat(copies),
        )
        self._states = np.where(self._rows == 0, np.int8(-1), self._rows)

    def complete(self, model: Parameters, n_draws: int = 1) -> Observations:
        spins, counts = [self._whole.spins], [self._whole.counts]
        for rows, states in self._listed:
            logs = model.log_weights(states).reshape(len(rows.counts), -1)
            weights = np.exp(logs - logs.max(axis=1, keepdims=True))
            spins.append(states)
            counts.append((weights * (rows.counts / weights.sum(axis=1))[:, None]).ravel())
        for _ in range(0 if self.is_exact else n_draws):
            path = core.Path(model.fields, np.ones(_N_SWEEPS), self._rng.integers(2**62))
            core.anneal(model.native(), path, self._rows, self._states, False, self._n_threads)
            spins.append(self._states.copy())
            counts.append(self._counts / n_draws)
        return Observations.collapse(np.vstack(spins), np.concatenate(counts))


def alternate(
    completer: Completer,
    solve: Callable[[Observations, Parameters, Stopping], Solved],
    start: Parameters,
    stopping: Stopping,
) -> tuple[Solved, Observations]:
    """Returns the fit, and the complete rows that it fits. An iteration is one refill."""
    model, pool, n_evaluations, reason = start, [], 0, None
    change, n_reversals, n_warm = 0 * start.pack(), 0, 0
    inner = Stopping(100, 1e-2)
    with recording(stopping.max_iter, stopping.callback, stopping.verbose) as recorder:
        recorder.add(np.nan, change, 0)
        while reason is None:
            rows = completer.complete(model)
            solved = solve(rows, model, inner)
            previous, change = change, solved.parameters.pack() - model.pack()
            model, n_evaluations = solved.parameters, n_evaluations + solved.result.n_evaluations
            n_rounds, size = len(recorder.history), abs(change).max()
            if completer.is_exact:
                is_done = size <= stopping.tol and inner.tol <= stopping.tol
                inner = Stopping(100, max(min(size, inner.tol * 10) / 100, stopping.tol / 100))
            else:
                # Drift makes successive changes agree, and chance makes them oppose. Once it is
                # chance that rules, as many rounds again are run, and some of them pooled.
                inner = Stopping(100, 0.1 / np.sqrt(rows.total))
                n_reversals += change @ previous <= 0
                if n_warm and (n_rounds - n_warm) % -(-n_warm // _N_POOLED) == 0:
                    pool.append(rows)
                n_warm = n_warm or n_rounds * (n_reversals >= 3)
                is_done = len(pool) == _N_POOLED
            if recorder.add(solved.result.loss, change, n_evaluations):
                reason = "callback"
            elif is_done or n_rounds >= stopping.max_iter:
                reason = "step" if is_done else "max_iter"
    if pool:
        spins, counts = np.vstack([p.spins for p in pool]), np.hstack([p.counts for p in pool])
        rows = Observations.collapse(spins, counts / len(pool))
        solved = solve(rows, model, Stopping(stopping.max_iter, inner.tol / 10))
    result = Result(
        model.pack(), solved.result.loss, change, reason, n_evaluations, recorder.history
    )
    return replace(solved, result=result), rows


def _completions(rows: Observations, n_gaps: int) -> tuple[Observations, Array]:
    states = rows.spins.repeat(2**n_gaps, axis=0)
    states[states == 0] = np.tile(all_spins(n_gaps).astype(np.int8).ravel(), len(rows.counts))
    return rows, states
