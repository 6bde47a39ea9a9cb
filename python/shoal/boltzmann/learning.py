"""Learning a truth table whose hidden values are fixed beforehand. All units are -1 or +1."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.inference import Chains, FreeMoments, FreeUnits
from shoal.optimize.history import Callback, Result, recording
from shoal.optimize.lbfgs import minimize

# Pair moments are computed for this many numbers' worth of patterns at a time.
_BATCH_ENTRIES = 2**22
# From one fixed start, mean field finds the wanted state long before that state is the likeliest,
# and learning stops with a wrong machine. Fresh random starts expose its rivals.
_N_RESTARTS = 16


def infer(
    free: FreeUnits,
    method: str,
    rng: np.random.Generator | None,
    n_threads: int,
    *,
    with_pairs: bool,
) -> FreeMoments:
    """Moments at the accuracy that learning needs. Every method but "exact" needs `rng`."""
    if rng is None or method == "exact":
        return free.moments(method, n_threads, with_pairs=with_pairs)
    return free.moments(
        method,
        n_threads,
        with_pairs=with_pairs,
        chains=Chains(n_samples=1024, n_chains=32, burn_in=20, thin=1, rng=rng),
        tol=1e-6,
        restarts=rng.integers(2, size=(_N_RESTARTS, len(free.weights))).astype(float),
    )


@dataclass(frozen=True)
class Weights:
    """A machine with clamped inputs. Its free units are the hidden ones, then the outputs."""

    input_weights: Array  # inputs by free units
    couplings: Array
    biases: Array
    temperature: float

    def given(self, inputs: Array) -> FreeUnits:
        biases = self.biases + inputs @ self.input_weights
        return FreeUnits(self.couplings, biases, "spin", self.temperature)


@dataclass(frozen=True)
class Task:
    """Patterns to learn. A parameter vector is the input weights, biases and upper couplings."""

    inputs: Array
    targets: Array  # patterns by free units
    counts: Array  # how much each pattern weighs
    n_hidden: int
    temperature: float
    n_threads: int

    @property
    def n_parameters(self) -> int:
        n_free = self.targets.shape[1]
        return (self.inputs.shape[1] + 1) * n_free + n_free * (n_free - 1) // 2

    def unpack(self, parameters: Array) -> Weights:
        n_inputs, n_free = self.inputs.shape[1], self.targets.shape[1]
        first, upper = np.split(parameters, [(n_inputs + 1) * n_free])
        first = first.reshape(-1, n_free)
        couplings = np.zeros((n_free, n_free))
        couplings[np.triu_indices(n_free, 1)] = upper
        return Weights(first[:-1], couplings + couplings.T, first[-1], self.temperature)

    def contrast(
        self, weights: Weights, method: str, rng: np.random.Generator | None
    ) -> tuple[Array, Array]:
        """Clamped less free moments, over T and summed over the patterns; and the free means."""
        free = weights.given(self.inputs)
        n_free = self.targets.shape[1]
        pairs = (self.counts * self.targets.T) @ self.targets
        means = np.empty(self.targets.shape)
        step = max(1, _BATCH_ENTRIES // n_free**2)
        for first in range(0, len(means), step):
            rows = slice(first, first + step)
            batch = replace(free, biases=free.biases[rows])
            moments = infer(batch, method, rng, self.n_threads, with_pairs=True)
            means[rows] = moments.means
            pairs -= np.tensordot(self.counts[rows], moments.pairs, 1)
        errors = self.counts[:, None] * (self.targets - means)
        parts = (
            (self.inputs.T @ errors).ravel(),
            errors.sum(axis=0),
            pairs[np.triu_indices(n_free, 1)],
        )
        return np.concatenate(parts) / self.temperature, means

    def exact_error(self, weights: Weights, n_summed: int) -> float:
        """The mean of -log P(targets | inputs), with the first `n_summed` free units summed out."""
        free = weights.given(self.inputs)
        summed, known = slice(n_summed), slice(n_summed, None)
        values = self.targets[:, known]
        fields = free.biases[:, known] + values @ free.weights[known, known] / 2
        clamped = replace(
            free,
            weights=free.weights[summed, summed],
            biases=free.biases[:, summed] + values @ free.weights[known, summed],
        )
        log_weight = (fields * values).sum(axis=1) / self.temperature
        log_weight += clamped.log_partition(self.n_threads)
        errors = free.log_partition(self.n_threads) - log_weight
        return float(np.average(np.maximum(errors, 0), weights=self.counts))

    def marginal_error(self, means: Array) -> float:
        """The outputs' error, if they were independent with these means."""
        right = (1 + means * self.targets)[:, self.n_hidden :] / 2
        errors = -np.log(np.maximum(right, np.finfo(float).eps)).sum(axis=1)
        return float(np.average(errors, weights=self.counts))


def learn_by_rule(
    task: Task,
    method: str,
    learning_rate: float,
    rng: np.random.Generator,
    *,
    max_iter: int,
    tol: float,
    callback: Callback | None,
    verbose: bool,
) -> Result:
    """The paper's rule: one update for each pass, until the method's own error is at most `tol`."""
    x = rng.uniform(-0.5, 0.5, task.n_parameters)
    with recording(max_iter, callback, verbose) as recorder:
        while True:
            weights = task.unpack(x)
            contrast, means = task.contrast(weights, method, rng)
            if method == "exact":
                error = task.exact_error(weights, task.n_hidden)
            else:
                error = task.marginal_error(means)
            n_passes = len(recorder.history) + 1
            asked_to_stop = recorder.add(error, contrast, n_passes)
            if asked_to_stop or error <= tol or n_passes > max_iter:
                reason = "callback" if asked_to_stop else "error" if error <= tol else "max_iter"
                return Result(x, error, -contrast, reason, n_passes, recorder.history)
            x = x + learning_rate * contrast


def learn_by_lbfgs(
    task: Task, *, max_iter: int, tol: float, callback: Callback | None, verbose: bool
) -> Result:
    """Minimises the exact error of the hidden units and outputs together, which is convex."""

    def objective(x: Array) -> tuple[float, Array]:
        weights = task.unpack(x)
        contrast, _ = task.contrast(weights, "exact", None)
        return task.exact_error(weights, 0), -contrast / task.counts.sum()

    result = minimize(
        objective,
        np.zeros(task.n_parameters),
        max_iter=max_iter,
        tol=1e-9,
        callback=lambda step: (callback and callback(step)) or step.loss <= tol,
        verbose=verbose,
    )
    return replace(result, stop_reason="error") if result.loss <= tol else result
