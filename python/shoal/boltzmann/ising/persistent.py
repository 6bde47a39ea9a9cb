"""Boltzmann learning: moves the model's moments to the data's, with persistent Gibbs chains.

Updates are averaged over an epoch. Fresh chains from scattered starts then test that average.
"""

from collections.abc import Callable

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.ising.mixing import MOST_R_HAT, r_hat
from shoal.boltzmann.ising.observations import Observations
from shoal.boltzmann.ising.parameters import Parameters, Solved, upper
from shoal.boltzmann.ising.sampling import scattered_starts
from shoal.optimize.history import Result, Stopping, recording

_N_CHAINS, _BURN_IN, _MOST_THIN = 128, 200, 16
_EPOCH, _N_AVERAGED, _N_TESTS = 40, 30, 30
# Small tables are still fitted as closely as one of this many rows would need.
_LEAST_DRAWS, _MOST_DRAWS = 2**13, 2**17
_LONGEST_STEP = 0.2
# What is left of the gradient, in standard errors: its root mean square, and its largest entry.
_TYPICAL_MISS, _LARGEST_MISS = 0.4, 2.5


class _Chains:
    def __init__(self, n_draws: int, rng: np.random.Generator, n_threads: int) -> None:
        self.n_draws, self.thin, self._rng, self._n_threads = n_draws, 1, rng, n_threads

    def restart(self, model: Parameters, base: Array) -> None:
        self.states = scattered_starts(base, _N_CHAINS, self._rng)
        self._run(model, _N_CHAINS, _BURN_IN * self.thin)

    def draw(self, model: Parameters) -> Observations:
        return Observations(self._run(model, self.n_draws, 0), np.ones(self.n_draws))

    def _run(self, model: Parameters, n_draws: int, burn_in: int) -> Array:
        rows = model.machine().sample(
            n_draws,
            burn_in=burn_in,
            thin=self.thin,
            initial=self.states,
            random_state=self._rng,
            n_threads=self._n_threads,
        )
        self.states = rows[-_N_CHAINS:]
        return rows


class _Newton:
    """Newton's step for Gaussian units with the data's covariance, and no self-couplings."""

    def __init__(self, data: Observations, l2: float) -> None:
        self._means, covariance = data.moments[0], data.covariance
        floor = np.sqrt(covariance.diagonal() ** 2 + (l2 + 1) / data.total) - covariance.diagonal()
        self._inverse = np.linalg.inv(covariance + np.diag(floor + 0.02 * covariance.diagonal()))
        self._to_diagonal = np.linalg.inv(self._inverse**2)
        self.spreads = np.sqrt(self._inverse.diagonal())

    def step(self, gradient: Parameters) -> Parameters:
        inverse, shift = self._inverse, np.outer(gradient.fields, self._means)
        change = inverse @ (shift + shift.T - gradient.couplings) @ inverse
        change -= (inverse * (self._to_diagonal @ change.diagonal())) @ inverse
        change = (change + change.T) / 2
        np.fill_diagonal(change, 0)
        return Parameters(-inverse @ gradient.fields - change @ self._means, change)

    def in_errors(self, step: Parameters) -> Array:
        """The step, over the standard errors that one row would leave."""
        pairs = (step.couplings / np.outer(self.spreads, self.spreads))[upper(len(self._means))]
        return np.r_[(step.fields + step.couplings @ self._means) / self.spreads, pairs]


def solve(
    complete: Callable[[Parameters], Observations],
    l2: float,
    start: Parameters,
    stopping: Stopping,
    rng: np.random.Generator,
    n_threads: int,
) -> Solved:
    """`complete(model)` gives the data, with any gaps filled under that model."""
    data = complete(start)
    newton, base, n, total = _Newton(data, l2), data.independent_fields(), data.n_units, data.total
    n_draws = int(np.clip(total, _LEAST_DRAWS, _MOST_DRAWS)) // _N_CHAINS * _N_CHAINS
    chains, ridge = (
        _Chains(n_draws, rng, n_threads),
        l2 / total * (np.arange(n * (n + 1) // 2) >= n),
    )

    def measure(model: Parameters) -> tuple[Array, Observations]:
        draws, wanted = chains.draw(model), Parameters(*complete(model).moments)
        return Parameters(*draws.moments).pack() - wanted.pack() + ridge * model.pack(), draws

    def test(model: Parameters) -> str | None:
        chains.restart(model, base)
        gradient, states = 0 * ridge, []
        for _ in range(_N_TESTS):
            gradient += measure(model)[0] / _N_TESTS
            states.append(chains.states.copy())
        misses = newton.in_errors(newton.step(Parameters.unpack(gradient))) * np.sqrt(n_draws)
        if r_hat(np.array(states)).max() > MOST_R_HAT:
            return "not_mixed"
        is_close = np.sqrt(np.mean(misses**2)) < _TYPICAL_MISS and abs(misses).max() < _LARGEST_MISS
        return "moments" if is_close else None

    x, rate, n_evaluations, reason, verdict = start.pack(), 0.5, 0, None, None
    mean, n_averaged = x, 0
    chains.restart(start, base)
    with recording(stopping.max_iter, stopping.callback, stopping.verbose) as recorder:
        while reason is None:
            gradient, draws = measure(Parameters.unpack(x))
            n_evaluations, place = n_evaluations + 1, len(recorder.history) % _EPOCH + 1
            if recorder.add(np.nan, gradient, n_evaluations):
                reason = "callback"
            elif len(recorder.history) > stopping.max_iter:
                reason = verdict or "max_iter"
            else:
                step = newton.step(Parameters.unpack(gradient))
                change = step.pack()
                # The draws give the true curvature along the step.
                curvature = step.log_weights(draws.spins[-2048:]).var() + ridge @ change**2
                share = min(-(gradient @ change) / max(curvature, 1e-300), 2) * rate
                x = x + change * min(share, _LONGEST_STEP / max(abs(change).max(), 1e-300))
                n_averaged = max(place - (_EPOCH - _N_AVERAGED), 1)
                mean = mean + (x - mean) / n_averaged
                if place == _EPOCH:
                    verdict, n_evaluations = test(Parameters.unpack(mean)), n_evaluations + _N_TESTS
                    reason = verdict if verdict == "moments" else None
                    chains.thin = min(2 * chains.thin, _MOST_THIN)
    result = Result(mean, np.nan, gradient, reason, n_evaluations, recorder.history)
    return Solved(Parameters.unpack(mean), np.nan, result)
