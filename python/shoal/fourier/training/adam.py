"""Adam with a one-cycle schedule. Each epoch is one call to the kernel."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.fourier.inputs.scaling import Scaling
from shoal.fourier.kernels.perturbed import PerturbedRows
from shoal.fourier.network import Network
from shoal.fourier.training.monitor import Monitor
from shoal.fourier.training.objective import Objective
from shoal.optimize.history import Result, recording
from shoal.optimize.journal import claimed

_MOMENTUM, _DECAY = 0.9, 0.99
_WARM_UP = 0.15  # the share of the steps over which the rate rises. It then falls to zero.


@dataclass(frozen=True)
class Schedule:
    n_epochs: int
    batch_size: int
    rate: float

    def epoch(self, number: int, order: Array) -> object:
        n_steps = -(-len(order) // self.batch_size)
        steps = number * n_steps + np.arange(1, n_steps + 1)
        cycle = np.interp(steps / (self.n_epochs * n_steps + 1), [0, _WARM_UP, 1], [0, 1, 0])
        rates = self.rate * cycle * np.sqrt(1 - _DECAY**steps) / (1 - _MOMENTUM**steps)
        return core.Epoch(order, self.batch_size, rates, np.full(n_steps, _MOMENTUM), _DECAY)


def train(
    objective: Objective,
    start: Network,
    schedule: Schedule,
    monitor: Monitor,
    rng: np.random.Generator,
    verbose: bool,
) -> tuple[Network, Result]:
    """A step's loss is the mean over its epoch's batches, and its gradient is Adam's mean."""
    data, shape = objective.data, objective.shape
    # Adam sees centred inputs.
    centred = Scaling(data.columns.mean, data.scaling.factor)
    rows = PerturbedRows(data.X, centred, data.dtype, data.n_threads, data.targets)
    state = np.zeros((5, shape.n_parameters), data.dtype)
    current, means, _, gains, penalties = (Network(shape, row) for row in state)
    current.parameters[:] = start.parameters
    current.phases += start.frequencies @ data.centre
    gains.parameters[:], gains.frequencies[:] = 1, _gains(data.variances)
    if objective.alive is not None:
        gains.amplitudes[:] = objective.alive
    penalties.frequencies[:] = objective.frequency_penalty / data.total_weight
    penalties.amplitudes[:] = objective.amplitude_penalty / data.total_weight
    penalties.output_weights[:] = objective.amplitude_penalty / data.total_weight

    def uncentred() -> Network:
        network = Network(shape, current.parameters.copy())
        network.phases -= network.frequencies @ data.centre
        return network

    weights, reason, loss = data.targets.weights, "epochs", np.nan
    used = np.arange(data.n_rows) if weights is None else np.flatnonzero(weights)
    if len(used) < data.n_rows:  # The rows that are left out had a share in the mean weight.
        penalties.parameters *= data.n_rows / len(used)
    with claimed() as journal, recording(schedule.n_epochs, monitor.callback, verbose) as recorder:

        def progress() -> list[Any]:
            return [
                reason,
                loss,
                state[:3],
                recorder.state(),
                rng.bit_generator.state,
                monitor.state(),
            ]

        if journal and (saved := journal.begin(start.parameters)):
            reason, loss, state[:3], steps, rng.bit_generator.state, watched = saved
            recorder.restore(steps)
            monitor.restore(watched, shape)
        else:
            monitor.see(uncentred)
            recorder.add(loss, means.parameters, 0)
        while reason == "epochs" and (number := len(recorder.history) - 1) < schedule.n_epochs:
            # Given the gradient through the margin's step, Adam soon learns to mislead that step.
            how = replace(objective.perturbation.redrawn(rng), is_step_constant=True)
            total = rows.run_adam(shape, how, schedule.epoch(number, rng.permutation(used)), state)
            if not np.isfinite(total) or not np.isfinite(state[0]).all():
                raise ValueError("Adam met non-finite values. Lower the learning_rate.")
            ridge = penalties.parameters @ current.parameters.astype(float) ** 2 / 2
            loss = float(total + ridge * len(used)) / data.n_rows
            monitor.see(uncentred)
            if recorder.add(loss, means.parameters, number + 1):
                reason = "callback"
            if journal:
                journal.offer(progress, reason != "epochs" or number + 1 == schedule.n_epochs)
    n_passes = len(recorder.history) - 1
    return uncentred(), Result(state[0], loss, state[1], reason, n_passes, recorder.history)


def _gains(variances: Array) -> Array:
    """Each input's step size. A step moves a cosine's argument alike for any number of inputs."""
    total, n_varying = variances.sum() or 1.0, max(int(np.count_nonzero(variances)), 1)
    damping = (variances * n_varying / total + 0.1) ** -0.25
    return (
        (variances > 0)
        * damping
        * min(np.sqrt(n_varying), 8, 64 / np.sqrt(n_varying))
        / np.sqrt(total)
    )
