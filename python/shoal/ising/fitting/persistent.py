"""Boltzmann learning: moves the model's moments to the data's, with persistent Gibbs chains.

Updates are averaged over an epoch. Fresh chains from scattered starts then test that average.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from shoal._checks import Array
from shoal.ising.dataset import Dataset
from shoal.ising.fitting.coordinates import Rotated
from shoal.ising.observations import Observations
from shoal.ising.parameters import Parameters, Penalty, Solved
from shoal.ising.sampling.draws import scattered_starts
from shoal.ising.sampling.mixing import MOST_R_HAT, r_hat
from shoal.optimize.history import Result, Stopping, recording

_N_CHAINS, _BURN_IN, _MOST_THIN = 128, 200, 16
_EPOCH, _N_AVERAGED, _N_TESTS = 40, 30, 30
# Small tables are still fitted as closely as one of this many rows would need.
_LEAST_DRAWS, _MOST_DRAWS = 2**13, 2**17
_RATE, _LONGEST_STEP = 0.5, 0.2
# The draws miss some directions, so this share of pseudo-likelihood's curvature is added to theirs.
_N_CURVATURE_DRAWS, _DAMPING = 4096, 0.3
# What is left of the gradient, in standard errors: its root mean square, and its largest entry.
_TYPICAL_MISS, _LARGEST_MISS = 0.4, 2.5


class _Chains:
    def __init__(self, n_draws: int, rng: np.random.Generator, n_threads: int) -> None:
        self.n_draws = n_draws
        self.thin = 1
        self._rng = rng
        self._n_threads = n_threads

    def restart(self, model: Parameters, base: Array) -> None:
        self.draws = scattered_starts(base, _N_CHAINS, self._rng)
        self._run(model, _N_CURVATURE_DRAWS, _BURN_IN * self.thin)

    def draw(self, model: Parameters) -> Observations:
        return Observations(self._run(model, self.n_draws, 0), np.ones(self.n_draws))

    def _run(self, model: Parameters, n_draws: int, burn_in: int) -> Array:
        self.draws = model.machine().sample(
            n_draws,
            burn_in=burn_in,
            thin=self.thin,
            initial=self.draws[-_N_CHAINS:],
            random_state=self._rng,
            n_threads=self._n_threads,
        )
        return self.draws


class _Newton:
    """Conjugate gradients on the draws' own Fisher information, in pseudo-likelihood's frame."""

    def __init__(self, data: Dataset, l2: float) -> None:
        self._frame, self._ridge = Rotated(data, Penalty(l2)), l2 / data.total
        self._zero = Parameters.uncoupled(np.zeros(data.n_units))

    def step(self, gradient: Array, draws: Array) -> Array:
        frame, spins = self._frame, draws[-_N_CURVATURE_DRAWS:].astype(np.float32)

        def curve(direction: Array) -> Array:
            change = frame.parameters(self._zero, direction)
            halves = (change.couplings / 2).astype(np.float32)
            local = spins @ halves + change.fields.astype(np.float32)
            logs = np.einsum("ij,ij->i", local, spins)
            weighted = spins * ((logs - logs.mean()) / len(logs))[:, None]
            pairs = weighted.T @ spins + self._ridge * change.couplings
            return frame.gradient(Parameters(weighted.sum(axis=0), pairs)) + _DAMPING * direction

        downhill = -frame.gradient(Parameters.unpack(gradient))
        operator = LinearOperator((len(downhill),) * 2, curve, dtype=float)
        return frame.parameters(self._zero, cg(operator, downhill, rtol=0.2, maxiter=8)[0]).pack()


def solve(
    complete: Callable[[Parameters], Dataset],
    l2: float,
    start: Parameters,
    stopping: Stopping,
    *,
    rng: np.random.Generator,
    n_threads: int,
) -> Solved:
    """`complete(model)` gives the data, with any missing values filled in under that model."""
    data = complete(start)
    newton, base = _Newton(data, l2), data.independent_fields()
    n, total = data.n_units, data.total
    n_draws = int(np.clip(total, _LEAST_DRAWS, _MOST_DRAWS)) // _N_CHAINS * _N_CHAINS
    chains = _Chains(n_draws, rng, n_threads)
    is_coupling = np.arange(n * (n + 1) // 2) >= n
    ridge = l2 / total * is_coupling

    moments = Parameters(*data.moments).pack()
    errors = np.sqrt((1 - moments**2 + 4 / total) / n_draws)

    def measure(model: Parameters) -> Array:
        found, wanted = chains.draw(model).moments, complete(model).moments
        return Parameters(*found).pack() - Parameters(*wanted).pack() + ridge * model.pack()

    def test(model: Parameters) -> str | None:
        chains.restart(model, base)
        gradient, states = 0 * ridge, []
        for _ in range(_N_TESTS):
            gradient += measure(model) / _N_TESTS
            states.append(chains.draws[-_N_CHAINS:].copy())
        if r_hat(np.array(states)).max() > MOST_R_HAT:
            return "not_mixed"
        square = -gradient @ newton.step(gradient, chains.draws) * n_draws / len(gradient)
        is_close = square < _TYPICAL_MISS**2 and abs(gradient / errors).max() < _LARGEST_MISS
        return "moments" if is_close else None

    mean = x = start.pack()
    n_evaluations, reason, verdict = 0, None, None
    chains.restart(start, base)
    with recording(stopping) as recorder:
        while reason is None:
            # The curvature comes from the draws before, or its noise would bias the step.
            earlier, gradient = chains.draws, measure(Parameters.unpack(x))
            n_evaluations, place = n_evaluations + 1, len(recorder.history) % _EPOCH + 1
            if recorder.add(np.nan, gradient, n_evaluations):
                reason = "callback"
            elif len(recorder.history) > stopping.max_iter:
                reason = verdict or "max_iter"
            else:
                step = _RATE * newton.step(gradient, earlier)
                x = x + step * _LONGEST_STEP / max(abs(step).max(), _LONGEST_STEP)
                mean = mean + (x - mean) / max(place - (_EPOCH - _N_AVERAGED), 1)
                if place == _EPOCH:
                    verdict, n_evaluations = test(Parameters.unpack(mean)), n_evaluations + _N_TESTS
                    # Chains that fail to mix in the longest runs will not mix later.
                    is_final = verdict == "moments" or chains.thin == _MOST_THIN
                    reason = verdict if is_final else None
                    chains.thin = min(2 * chains.thin, _MOST_THIN)
    result = Result(mean, np.nan, gradient, reason, n_evaluations, recorder.history)
    return Solved(Parameters.unpack(mean), np.nan, result)
