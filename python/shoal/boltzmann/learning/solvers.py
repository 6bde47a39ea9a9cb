"""L-BFGS and the paper's rule. Either learns a function, or fits noisy rows to an optimum."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.learning.preconditioner import Axes, Preconditioner
from shoal.boltzmann.learning.task import Task
from shoal.boltzmann.learning.weights import Weights
from shoal.optimize.history import Result, Stopping, recording
from shoal.optimize.lbfgs import minimize

# Keeps a constant label's bias finite, at odds of a few thousand times the rows to 1.
_CONSTANT_RIDGE = 1e-4
# No fit stops while ten iterations lower the loss by more than this share.
_LOOSEST = 0.003


@dataclass(frozen=True)
class Learned:
    weights: Weights
    error: float  # the mean loss as the method sees it, without the penalties
    result: Result


def initial_weights(task: Task, rng: np.random.Generator) -> Weights:
    """Zeros, but for the weights of free hidden units, which must differ from one another."""
    layout, examples, n_free = task.layout, task.examples, task.n_free
    weights = layout.unpack(np.zeros(layout.size))
    means = examples.input_means
    spread = max(examples.input_mean_squares.sum() - means @ means, 1e-9) ** -0.5
    weights.input_weights[:, :n_free] = rng.normal(0, spread, (layout.n_inputs, n_free))
    weights.biases[:n_free] = rng.normal(0, 0.5, n_free)
    weights.biases[:] -= means @ weights.input_weights
    links = rng.normal(0, 0.3 / np.sqrt(layout.n_outputs), (n_free, layout.n_units - n_free))
    weights.couplings[:n_free, n_free:], weights.couplings[n_free:, :n_free] = links, links.T
    # One more observation, of neither value, keeps a constant target's bias finite.
    n_seen = examples.total / examples.unit
    weights.biases[n_free:] = np.arctanh(examples.target_means * n_seen / (n_seen + 1))
    return weights


def learn_function(task: Task, start: Weights, stopping: Stopping) -> Learned:
    """L-BFGS, until the mean loss is at most `tol` and every row is right."""
    layout, total = task.layout, task.examples.total
    right: set[float] = set()  # the losses at the points where every row was right

    def objective(x: Array) -> tuple[float, Array]:
        evaluation = task.evaluate(layout.unpack(x))
        if not evaluation.n_wrong:
            right.add(evaluation.loss / total)
        return evaluation.loss / total, layout.pack(evaluation.gradient) / total

    def done(loss: float) -> bool:
        return loss <= stopping.tol and loss in right

    result = minimize(
        objective,
        layout.pack(start),
        max_iter=stopping.max_iter,
        tol=1e-9,
        companion=(lambda: np.array(list(right)), right.update),
        callback=stopping.callback,
        is_done=lambda step: done(step.loss),
        verbose=stopping.verbose,
        journal=stopping.journal,
    )
    if done(result.loss):
        result = replace(result, stop_reason="error")
    return Learned(layout.unpack(result.x), result.loss, result)


def learn_optimum(task: Task, axes: Axes, start: Weights, stopping: Stopping) -> Learned:
    """L-BFGS, until no weight is more than about `tol` standard errors from the optimum."""
    frame, unit = Preconditioner(task, axes), task.examples.unit
    # The loss is reported for one row, so the coordinates are stretched to keep its curvature.
    total = task.examples.total
    scale = np.sqrt(total / unit)
    # Free hidden units make long, flat valleys, along which predictions hardly change.
    has_free_units = task.n_free > 0

    def objective(x: Array) -> tuple[float, Array]:
        x *= scale
        evaluation, loose = task.evaluate(frame.weights(x)), x[frame.unbounded]
        gradient = frame.gradient(evaluation.gradient)
        gradient[frame.unbounded] += unit * _CONSTANT_RIDGE * loose
        loss = evaluation.loss + unit * _CONSTANT_RIDGE / 2 * loose @ loose
        return float(loss / total), gradient * (scale / total)

    result = minimize(
        objective,
        frame.coordinates(start) / scale,
        max_iter=stopping.max_iter,
        tol=stopping.tol / scale,
        loss_tol=min(stopping.tol / (3 if has_free_units else 30), _LOOSEST),
        memory=8,
        callback=stopping.callback,
        verbose=stopping.verbose,
        journal=stopping.journal,
    )
    weights = frame.weights(result.x * scale)
    return Learned(weights, task.mean_error(weights), result)


def learn_by_rule(
    task: Task, start: Weights, rate: float, stopping: Stopping, *, is_function: bool
) -> Learned:
    """One update for each pass, until the error of a function, or else the gradient, is `tol`."""
    layout, total = task.layout, task.examples.total
    x = layout.pack(start)
    reason = None
    with recording(stopping) as recorder:
        while reason is None:
            weights = layout.unpack(x)
            evaluation = task.evaluate(weights)
            gradient, n_passes = layout.pack(evaluation.gradient), len(recorder.history) + 1
            loss, error = evaluation.loss / total, evaluation.error / total
            if recorder.add(loss, gradient / total, n_passes):
                reason = "callback"
            elif is_function and error <= stopping.tol:
                reason = "error"
            elif not is_function and abs(gradient).max() / total <= stopping.tol:
                reason = "gradient"
            elif n_passes > stopping.max_iter:
                reason = "max_iter"
            else:
                x = x - rate * gradient
                if not abs(x).max() < 1e30:
                    raise ValueError("the weights grew without bound, so lower the learning_rate")
    return Learned(weights, error, Result(x, loss, gradient, reason, n_passes, recorder.history))


def safe_rate(task: Task, axes: Axes) -> float:
    """About the inverse of the summed loss's largest curvature."""
    spread = axes.variances.sum() if axes.basis is None else axes.variances.max()
    curvature = task.examples.total * (spread + axes.means @ axes.means + task.layout.n_units)
    return 1 / (curvature + max(task.penalties.inputs, task.penalties.couplings))
