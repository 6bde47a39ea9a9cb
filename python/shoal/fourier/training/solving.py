"""A whole fit: holds out rows, prepares the inputs, runs a solver, and judges the result."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn
from shoal.fourier.inputs.scaling import Columns, Table
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.network import Network
from shoal.fourier.settings import Settings
from shoal.fourier.training import adam, full_batch
from shoal.fourier.training.monitor import Monitor
from shoal.fourier.training.objective import Objective, TrainingSet
from shoal.optimize.history import Result

_LEAST_REACH = 0.05  # of a class's score, or of a standardised target
_SMALL_FALL = 2e-3  # of the loss, over the last hundred iterations


@dataclass(frozen=True)
class Labelled:
    X: Table
    targets: Targets

    def take(self, rows: Array) -> "Labelled":
        values, weights = self.targets.values, self.targets.weights
        return Labelled(
            self.X[rows],
            Targets(self.targets.loss, values[rows], None if weights is None else weights[rows]),
        )


def choose_held(
    targets: Targets, share: float, rng: np.random.Generator, phase: float = 0.0
) -> Array:
    """Each class gives up its share, and keeps a row. Phases a share apart share no row."""
    values, weights = targets.values, targets.weights
    order = rng.permutation(len(values) if weights is None else np.flatnonzero(weights))
    groups = values[order] if values.ndim == 1 else np.zeros(len(order), int)
    order, groups = order[np.argsort(groups, kind="stable")], np.sort(groups)
    is_held = np.zeros(len(values), bool)
    is_held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + phase)) > 0
    is_held[order[np.r_[True, np.diff(groups) > 0]]] = False
    return is_held


def hold_out(data: Labelled, share: float, rng: np.random.Generator) -> tuple[Labelled, Labelled]:
    """Training rows, and at least two validation rows."""
    is_held = choose_held(data.targets, share, rng)
    if is_held.sum() < 2:
        raise ValueError(
            f"holding out {share:g} of {len(is_held)} samples leaves too few for validation. "
            "Pass X_val and y_val."
        )
    return data.take(np.flatnonzero(~is_held)), data.take(np.flatnonzero(is_held))


def subset(like: TrainingSet, rows: Labelled, rng: np.random.Generator) -> TrainingSet:
    """Rows taken from `like`, with its scaling and the weights that it was given."""
    weights = rows.targets.weights
    mean_weight = like.total_weight / like.n_rows
    targets = replace(rows.targets, weights=None if weights is None else weights * mean_weight)
    columns = Columns.of(rows.X, weights)
    return TrainingSet(rows.X, targets, columns, like.scaling, like.dtype, rng, like.n_threads)


def run(
    data: TrainingSet,
    start: Network,
    settings: Settings,
    monitor: Monitor,
    rng: np.random.Generator,
    alive: Array | None = None,
) -> tuple[Network, Result]:
    how = settings.perturbation.redrawn(rng)
    objective = Objective(data, start.shape, *settings.penalties, how, alive)
    if settings.schedule:
        verbose = settings.stopping.verbose
        network, result = adam.train(objective, start, settings.schedule, monitor, rng, verbose)
    else:
        network, result = full_batch.train(objective, start, settings.stopping, monitor, rng)
    if monitor.best:
        network, loss = monitor.best, result.history[monitor.best_iteration].loss
        reason = "validation" if monitor.is_out_of_patience else result.stop_reason
        result = replace(result, loss=loss, stop_reason=reason)
    return network, result


def report(data: TrainingSet, network: Network, result: Result, settings: Settings) -> None:
    stopping, how = settings.stopping, settings.perturbation
    # Where the targets have no noise, the loss falls for ever by amounts that no score can show.
    fall = result.history[-100:][0].loss - result.loss
    is_done = settings.is_length_auto and fall < _SMALL_FALL
    if result.stop_reason == "max_iter" and not is_done:
        warn(
            f"L-BFGS reached max_iter={stopping.max_iter} before the loss levelled off to "
            f"tol={stopping.tol}."
        )
    elif result.stop_reason == "non_finite":
        warn(f"L-BFGS met non-finite values and stopped after {result.n_iter} iterations.")
    elif network.reach(data.variances) < _LEAST_REACH and data.targets_vary():
        warn(
            "The network has shrunk to a constant. Either X says little about y, or the "
            "penalties are too large for these rows and their weights: lower "
            "frequency_penalty and amplitude_penalty"
            f"{', noise' * bool(how.noise)}{', margin' * bool(how.margin)}."
        )
    if (
        how.margin
        and result.n_iter
        and (losses := data.margin_losses(network, how.margin))[0] > losses[1]
    ):
        warn(
            f"The fit has collapsed: margin={how.margin:g} is too large. The network has learned "
            f"to mislead the margin's step: its loss is {losses[0]:.3g} on the rows themselves, "
            f"and {losses[1]:.3g} after the step. Lower the margin, or raise frequency_penalty."
        )
