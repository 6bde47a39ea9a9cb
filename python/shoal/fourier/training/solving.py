"""Runs the solver that the settings name, and warns if it has not reached a useful minimum."""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn_unconverged
from shoal.fourier.network import Network
from shoal.fourier.settings import Settings
from shoal.fourier.training import adam, full_batch
from shoal.fourier.training.monitor import Monitor
from shoal.fourier.training.objective import Objective
from shoal.fourier.training.training_set import TrainingSet
from shoal.optimize.history import Result

_LEAST_DEVIATION = 0.05  # of a class's score, or of a standardised target
_SMALL_FALL = 2e-3  # of the loss, over the last hundred iterations


def solve(
    data: TrainingSet,
    start: Network,
    settings: Settings,
    rng: np.random.Generator,
    *,
    monitor: Monitor | None = None,
    is_active: Array | None = None,
) -> tuple[Network, Result]:
    """`is_active` is as in `Objective`. With early stopping, the network is the monitor's best."""
    monitor, stopping = monitor or Monitor(), settings.stopping
    perturbation = settings.perturbation.redrawn(rng)
    objective = Objective(data, start.shape, settings.penalties, perturbation, is_active)
    if settings.schedule:
        network, result = adam.train(
            objective, start, settings.schedule, stopping=stopping, monitor=monitor, rng=rng
        )
    else:
        network, result = full_batch.train(objective, start, stopping, monitor, rng)
    if monitor.best is None:
        return network, result
    loss = result.history[monitor.best_iteration].loss
    reason = "validation" if monitor.is_out_of_patience else result.stop_reason
    return monitor.best, replace(result, loss=loss, stop_reason=reason)


def warn_if_unconverged(
    data: TrainingSet, network: Network, result: Result, settings: Settings
) -> None:
    stopping, noise = settings.stopping, settings.perturbation.noise
    margin = settings.perturbation.margin
    # Where the targets have no noise, the loss falls for ever by amounts that no score can show.
    recent_fall = result.history[-100:][0].loss - result.loss
    is_good_enough = settings.is_max_iter_auto and recent_fall < _SMALL_FALL
    if result.stop_reason == "max_iter" and not is_good_enough:
        warn_unconverged(
            f"L-BFGS reached max_iter={stopping.max_iter} before the loss levelled off to "
            f"tol={stopping.tol}."
        )
    elif result.stop_reason == "non_finite":
        warn_unconverged(
            f"L-BFGS met non-finite values and stopped after {result.n_iter} iterations."
        )
    elif network.deviation_bound(data.variances) < _LEAST_DEVIATION and data.targets_vary():
        to_lower = "frequency_penalty and amplitude_penalty"
        if noise:
            to_lower += ", noise"
        if margin:
            to_lower += ", margin"
        warn_unconverged(
            "The network has shrunk to a constant. Either X says little about y, or the "
            f"penalties are too large for these rows and their weights: lower {to_lower}."
        )
    if not (margin and result.n_iter):
        return
    before_step, after_step = data.margin_losses(network, margin)
    if before_step > after_step:
        warn_unconverged(
            f"The fit has collapsed: margin={margin:g} is too large. The network has learned "
            f"to mislead the margin's step: its loss is {before_step:.3g} on the rows themselves, "
            f"and {after_step:.3g} after the step. Lower the margin, or raise frequency_penalty."
        )
