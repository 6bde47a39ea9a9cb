"""Boltzmann learning: moves the model's moments to the data's, with persistent Gibbs chains.

Updates are averaged over an epoch. Fresh chains from dispersed starts then test that average.
"""

from collections.abc import Callable

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.boltzmann.mixing import MOST_R_HAT, r_hat
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.fit.solution import Solved
from shoal.mrf.fit.spins.natural_step import NaturalStep
from shoal.mrf.fit.spins.synchrony import Potentials
from shoal.mrf.parameters.base import upper
from shoal.mrf.parameters.spins import SpinParameters, as_thresholds
from shoal.optimize.history import Result, Stopping, recording

_N_CHAINS, _BURN_IN, _MOST_THIN = 128, 200, 16
# The updates before the first epoch, those in an epoch, and the runs in each half of a test.
_N_SETTLING, _EPOCH, _N_TESTS = 30, 30, 10
# Small tables are still fitted as closely as one of this many rows would need.
_LEAST_DRAWS, _MOST_DRAWS = 2**13, 2**17
# Noisy steps bias the average's firing rates, so each epoch halves the rate, down to the least.
_FIRST_RATE, _LEAST_RATE = 0.25, 0.03
# What is left of the gradient, in standard errors: its root mean square, and its largest entry.
_TYPICAL_MISS, _LARGEST_MISS = 0.4, 2.5
_LEAST_TESTED_ROWS = 20  # A rarer number of active units has no error worth the name.


class _Layout:
    """The vector that is learned: the packed fields and couplings, then any potential's weights.

    Moments are laid out alike, but end with the chance of each number of active units.
    """

    def __init__(self, data: Dataset, has_potential: bool) -> None:
        self.potentials = Potentials(data) if has_potential else None
        self.n_packed = data.n_units * (data.n_units + 1) // 2

    def model(self, x: Array) -> SpinParameters:
        potential = self.potentials.of(x[self.n_packed :]) if self.potentials else None
        return SpinParameters.unpack(x[: self.n_packed], potential)

    def moments(self, means: Array, pairs: Array, active: Array) -> Array:
        packed = SpinParameters(means, pairs).pack()
        return np.r_[packed, active] if self.potentials else packed

    def moments_of(self, data: Dataset) -> Array:
        return self.moments(*data.moments, data.rows_by_active / data.total)

    def gradient(self, misses: Array) -> Array:
        if not self.potentials:
            return misses
        return np.r_[misses[: self.n_packed], misses[self.n_packed :] @ self.potentials.basis]


class _Chains:
    def __init__(
        self, layout: _Layout, n_draws: int, n_kept: int, rng: np.random.Generator, n_threads: int
    ) -> None:
        self.n_draws = n_draws
        self.thin = 1
        self._n_kept = n_kept
        self._layout = layout
        self._rng = rng
        self._n_threads = n_threads

    def restart(self, x: Array, base: Array) -> None:
        self.states = self._layout.model(x).dispersed_states(base, _N_CHAINS, self._rng)
        self._run(x, self._n_kept, _BURN_IN * self.thin)

    def moments(self, x: Array) -> Array:
        both_on, active = (counts / self.n_draws for counts in self._run(x, self.n_draws, 0))
        on = both_on.diagonal()
        return self._layout.moments(2 * on - 1, 1 + 4 * both_on - 2 * (on + on[:, None]), active)

    def _run(self, x: Array, n_draws: int, burn_in: int) -> tuple[Array, Array]:
        self.draws = np.empty((self._n_kept, self.states.shape[1]), np.int8)
        plan = core.ChainPlan(burn_in, n_draws // _N_CHAINS, self.thin, self._rng.integers(2**62))
        model = self._layout.model(x).native()
        return core.run_chains(model, plan, self.states, self.draws, self._n_threads)


def solve(
    complete: Callable[[SpinParameters], Dataset],
    l2: float,
    start: SpinParameters,
    stopping: Stopping,
    *,
    has_potential: bool,
    known: Array | None,
    rng: np.random.Generator,
    n_threads: int,
) -> Solved:
    """`complete(model)` gives the data, with any missing values filled in under that model.

    Only the `known` pairs' couplings move, or with None, all.
    """
    data = complete(start)
    layout, base = _Layout(data, has_potential), as_thresholds(data.independent_fields())
    newton, total = NaturalStep(data, l2, layout.potentials), data.total
    n_draws = int(np.clip(total, _LEAST_DRAWS, _MOST_DRAWS)) // _N_CHAINS * _N_CHAINS
    n_kept = min(newton.n_draws, n_draws) // _N_CHAINS * _N_CHAINS
    chains = _Chains(layout, n_draws, n_kept, rng, n_threads)
    couplings = slice(data.n_units, layout.n_packed)
    held = data.n_units + np.flatnonzero([] if known is None else ~known[upper(data.n_units)])

    products, chances = np.split(layout.moments_of(data), [layout.n_packed])
    errors = np.sqrt((np.r_[1 - products**2, chances] + 4 / total) / n_draws)
    errors[layout.n_packed :][chances * total < _LEAST_TESTED_ROWS] = np.inf

    def measure(x: Array) -> Array:
        """How far each of the model's moments is above the one that it should have."""
        misses = chains.moments(x) - layout.moments_of(complete(layout.model(x)))
        misses[couplings] += l2 / total * x[couplings]
        misses[held] = 0
        return misses

    def test(x: Array) -> str | None:
        chains.restart(x, base)
        halves, states = np.zeros((2, len(errors))), []
        for half in halves:
            for _ in range(_N_TESTS):
                half += measure(x) / _N_TESTS
                states.append(chains.states.copy())
        if r_hat(np.array(states)).max() > MOST_R_HAT:
            return "not_mixed"
        # The halves' noise is independent, so it drops out of their products.
        first, second = map(layout.gradient, halves)
        typical = -first @ newton.direction(second, chains.draws) * n_draws / len(first)
        largest = (halves.prod(axis=0) / errors**2).max()
        return "moments" if typical < _TYPICAL_MISS**2 and largest < _LARGEST_MISS**2 else None

    mean = x = np.r_[
        start.pack(), np.zeros(layout.potentials.n_weights if layout.potentials else 0)
    ]
    n_evaluations, reason, verdict = 0, None, None
    chains.restart(x, base)
    with recording(stopping) as recorder:
        while reason is None:
            earlier, gradient = chains.draws, layout.gradient(measure(x))
            n_evaluations, n_settled = n_evaluations + 1, len(recorder.history) - _N_SETTLING
            place = max(n_settled, 0) % _EPOCH + 1
            if recorder.add(np.nan, gradient, n_evaluations):
                reason = "callback"
            elif len(recorder.history) > stopping.max_iter:
                reason = verdict or "max_iter"
            else:
                rate = max(_FIRST_RATE / 2 ** max(n_settled // _EPOCH + 1, 0), _LEAST_RATE)
                step = newton.step(gradient, rate, earlier, chains.draws)
                step[held] = 0
                x = x + step
                mean = mean + (x - mean) / place
                if place == _EPOCH:
                    verdict, n_evaluations = test(mean), n_evaluations + 2 * _N_TESTS
                    # Chains that fail to mix in the longest runs will not mix later.
                    is_final = verdict == "moments" or chains.thin == _MOST_THIN
                    reason = verdict if is_final else None
                    chains.thin = min(2 * chains.thin, _MOST_THIN)
    result = Result(mean, np.nan, gradient, reason, n_evaluations, recorder.history)
    return Solved(layout.model(mean), np.nan, result)
