"""L-BFGS and the paper's rule. Either learns a function, or fits noisy rows to an optimum."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.learning.preconditioner import Axes, Preconditioner
from shoal.boltzmann.learning.task import Task
from shoal.boltzmann.learning.weights import Weights
from shoal.optimize.history import Result, Step, Stopping, recording
from shoal.optimize.lbfgs import minimize

# Keeps a constant label's bias finite, at odds of a few thousand times the rows to 1.
_CONSTANT_RIDGE = 1e-4
# No fit stops while ten iterations lower the loss by more than this share.
_LOOSEST = 0.003
# A row whose loss is under log 2 is likelier than all its rivals together.
_RIGHT = 0.6


@dataclass(frozen=True)
class Learned:
    weights: Weights
    error: float  # the mean loss as the method sees it, without the penalties
    result: Result


def initial_weights(task: Task, rng: np.random.Generator) -> Weights:
    """Zeros, but for the weights of free hidden units, which must differ from one another."""
    layout, rows = task.layout, task.rows
    n_free = layout.n_units - rows.targets.shape[1]
    weights = layout.unpack(np.zeros(layout.size))
    means = rows.mean(rows.inputs)
    spread = max(rows.mean(rows.inputs * rows.inputs).sum() - means @ means, 1e-9) ** -0.5
    weights.input_weights[:, :n_free] = rng.normal(0, spread, (layout.n_inputs, n_free))
    weights.biases[:n_free] = rng.normal(0, 0.5, n_free)
    weights.biases[:] -= means @ weights.input_weights
    links = rng.normal(0, 0.3 / np.sqrt(layout.n_outputs), (n_free, layout.n_units - n_free))
    weights.couplings[:n_free, n_free:], weights.couplings[n_free:, :n_free] = links, links.T
    n = rows.counts.sum() / rows.unit
    weights.biases[n_free:] = np.arctanh(rows.mean(rows.targets) * n / (n + 1))
    return weights


def learn_function(task: Task, start: Weights, stopping: Stopping) -> Learned:
    """L-BFGS, until the mean loss is at most `tol` and every row is right."""
    layout, total = task.layout, task.rows.counts.sum()
    right: set[float] = set()  # the losses of the points at which every row was

    def objective(x: Array) -> tuple[float, Array]:
        evaluation = task.evaluate(layout.unpack(x))
        if evaluation.losses.max() < _RIGHT:
            right.add(evaluation.loss / total)
        return evaluation.loss / total, layout.pack(evaluation.gradient) / total

    def done(loss: float) -> bool:
        return loss <= stopping.tol and loss in right

    def callback(step: Step) -> object:
        return (stopping.callback and stopping.callback(step)) or done(step.loss)

    result = minimize(
        objective,
        layout.pack(start),
        max_iter=stopping.max_iter,
        tol=1e-9,
        companion=(lambda: np.array(list(right)), right.update),
        callback=callback,
        verbose=stopping.verbose,
    )
    if done(result.loss):
        result = replace(result, stop_reason="error")
    return Learned(layout.unpack(result.x), result.loss, result)


def learn_optimum(task: Task, axes: Axes, start: Weights, stopping: Stopping) -> Learned:
    """L-BFGS, until no weight is more than about `tol` standard errors from the optimum."""
    frame, unit = Preconditioner(task, axes), task.rows.unit
    # The loss is reported for one row, so the coordinates are stretched to keep its curvature.
    total = task.rows.counts.sum()
    stretch = np.sqrt(total / unit)
    # Free hidden units make long, flat valleys, along which predictions hardly change.
    has_free_units = task.layout.n_units > task.rows.targets.shape[1]

    def objective(x: Array) -> tuple[float, Array]:
        x *= stretch
        evaluation, loose = task.evaluate(frame.weights(x)), x[frame.unbounded]
        gradient = frame.gradient(evaluation.gradient)
        gradient[frame.unbounded] += unit * _CONSTANT_RIDGE * loose
        loss = evaluation.loss + unit * _CONSTANT_RIDGE / 2 * loose @ loose
        return loss / total, gradient * (stretch / total)

    result = minimize(
        objective,
        frame.coordinates(start) / stretch,
        max_iter=stopping.max_iter,
        tol=stopping.tol / stretch,
        loss_tol=min(stopping.tol / (3 if has_free_units else 30), _LOOSEST),
        memory=8,
        callback=stopping.callback,
        verbose=stopping.verbose,
    )
    weights = frame.weights(result.x * stretch)
    return Learned(weights, float(task.rows.mean(task.evaluate(weights).losses)), result)


def learn_by_rule(
    task: Task, start: Weights, rate: float, stopping: Stopping, *, is_function: bool
) -> Learned:
    """One update for each pass, until the error of a function, or else the gradient, is `tol`."""
    layout, total = task.layout, task.rows.counts.sum()
    x = layout.pack(start)
    with recording(stopping.max_iter, stopping.callback, stopping.verbose) as recorder:
        while True:
            evaluation = task.evaluate(weights := layout.unpack(x))
            gradient, n_passes = layout.pack(evaluation.gradient), len(recorder.history) + 1
            error = float(task.rows.mean(evaluation.losses))
            if recorder.add(evaluation.loss / total, gradient / total, n_passes):
                reason = "callback"
            elif (error if is_function else abs(gradient).max() / total) <= stopping.tol:
                reason = "error" if is_function else "gradient"
            elif n_passes > stopping.max_iter:
                reason = "max_iter"
            elif abs(x := x - rate * gradient).max() < 1e30:
                continue
            else:
                raise ValueError("the weights grew without bound, so lower the learning_rate")
            loss = evaluation.loss / total
            return Learned(
                weights, error, Result(x, loss, gradient, reason, n_passes, recorder.history)
            )


def safe_rate(task: Task, axes: Axes) -> float:
    """About the inverse of the summed loss's largest curvature."""
    spread = axes.variances.sum() if axes.basis is None else axes.variances.max()
    curvature = task.rows.counts.sum() * (spread + axes.means @ axes.means + task.layout.n_units)
    return 1 / (curvature + max(task.penalties.inputs, task.penalties.couplings))
