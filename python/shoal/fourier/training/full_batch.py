"""L-BFGS on the objective. Any noise is redrawn as it goes, and the iterates are then averaged."""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal.fourier.network import Network
from shoal.fourier.training.monitor import Monitor
from shoal.fourier.training.objective import Objective
from shoal.optimize.history import Result, Step, Stopping
from shoal.optimize.journal import RunState
from shoal.optimize.lbfgs import minimize

_REDRAW_EVERY, _AVERAGE_DECAY = 5, 0.95
# Each draw moves the loss, so progress is judged on its means over this many iterations.
_NOISY_WINDOW = 50


def train(
    objective: Objective,
    start: Network,
    stopping: Stopping,
    monitor: Monitor,
    rng: np.random.Generator,
) -> tuple[Network, Result]:
    is_noisy = bool(objective.perturbation.noise)
    average = objective.variables(start)  # Without noise, it is just the latest iterate.
    losses: list[float] = []

    def observe(iteration: int, x: Array) -> bool:
        """Returns whether the noise has been redrawn."""
        nonlocal average, objective
        share = max(1 - _AVERAGE_DECAY, 4 / (iteration + 4))
        average = average + share * (x - average) if is_noisy else x
        monitor.observe(lambda: objective.network(average))
        is_due = is_noisy and iteration % _REDRAW_EVERY == 0
        if is_due:
            objective = replace(objective, perturbation=objective.perturbation.redrawn(rng))
        return is_due

    def is_level() -> bool:
        if not is_noisy or len(losses) < 2 * _NOISY_WINDOW:
            return False
        before, now = np.reshape(losses[-2 * _NOISY_WINDOW :], (2, -1)).mean(axis=1)
        return bool(before - now < stopping.tol * now * _NOISY_WINDOW / 10)

    def callback(step: Step) -> object:
        losses.append(step.loss)
        return stopping.callback and stopping.callback(step)

    def state() -> RunState:
        return [
            average,
            np.array(losses),
            objective.perturbation.seed,
            rng.bit_generator.state,
            monitor.state(),
        ]

    def restore(state: RunState) -> None:
        nonlocal average, objective
        average, losses[:], seed, rng.bit_generator.state, monitor_state = state
        objective = replace(objective, perturbation=replace(objective.perturbation, seed=seed))
        monitor.restore(monitor_state, objective.shape)

    result = minimize(
        lambda x: objective(x),  # Each redraw replaces the objective.
        average,
        max_iter=stopping.max_iter,
        tol=stopping.tol * 1e-3,
        loss_tol=0 if is_noisy else stopping.tol,
        observe=observe,
        companion=(state, restore),
        callback=callback,
        is_done=lambda _: monitor.is_out_of_patience or is_level(),
        verbose=stopping.verbose,
        journal=stopping.journal,
    )
    if is_level():
        result = replace(result, stop_reason="loss")
    if is_noisy:
        loss, gradient = objective(average)
        result = replace(result, x=average, loss=loss, gradient=gradient)
    return objective.network(result.x), result
