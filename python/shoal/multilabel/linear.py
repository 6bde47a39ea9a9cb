"""The linear part: one machine without hidden units for each fold, which is fitted without it.

The rows' weights have a mean of 1.
"""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.learning.examples import Examples
from shoal.boltzmann.learning.losses import Inference
from shoal.boltzmann.learning.preconditioner import Axes
from shoal.boltzmann.learning.solvers import initial_weights, learn_optimum
from shoal.boltzmann.learning.task import Penalties, Task, row_losses
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.optimize.history import Stopping
from shoal.rows.base import Block, stack_blocks
from shoal.supervised.members import Run
from shoal.supervised.splits import Folds, without_folds

_MOST_EXACT_LABELS = 8
# The penalty on the input weights is searched from the first, in steps of this factor.
_FIRST_PENALTY, _STEP, _MOST_STEPS = 64.0, 4.0, 5
_COUPLING_PENALTY, _SMALL_TABLE_PENALTY = 8.0, 4.0
_STOPPING = Stopping(30, 0.3)


@dataclass(frozen=True)
class LinearFit:
    weights: Weights  # the mean of the folds'
    held_fields: Array  # each held row's, from the machine that has not seen it


def fit_linear(examples: Examples, folds: Folds, run: Run) -> LinearFit:
    """The last fold chooses the penalty."""
    inference, axes = _inference(folds.held, run), Axes.of(examples)

    def task_without(fold: int) -> Task:
        kept = folds.rows.map(without_folds, [fold])
        return Task(Examples(kept), inference, run.rng)

    run.report("choosing the linear part's penalty")
    held = folds.held.where(folds.is_held_in(folds.count - 1))
    penalties, last = _search(task_without(folds.count - 1), axes, held)
    fits = []
    for fold in range(folds.count - 1):
        run.report(f"fitting the linear part, fold {fold + 1} of {folds.count}")
        task = replace(task_without(fold), penalties=penalties)
        fits.append(learn_optimum(task, axes, initial_weights(task, run.rng), _STOPPING).weights)

    total = sum(fits, last)
    fits.append(last)
    mean = Weights(
        *(part / len(fits) for part in (total.input_weights, total.biases, total.couplings))
    )
    held_fields = np.empty(folds.held.y.shape)
    for fold, weights in enumerate(fits):
        own = np.flatnonzero(folds.is_held_in(fold))
        # A fold's biases balance its own couplings, so they are moved to balance the mean ones.
        shift = (weights.couplings - mean.couplings) @ examples.target_means
        held_fields[own] = weights.fields(folds.held.X[own]) + shift
    return LinearFit(mean, held_fields)


def _search(task: Task, axes: Axes, held: Block) -> tuple[Penalties, Weights]:
    """Lowers the penalty while that helps the held rows, or else raises it."""

    def attempt(penalty: float, start: Weights) -> tuple[float, Penalties, Weights]:
        penalties = Penalties(penalty, _COUPLING_PENALTY)
        weights = learn_optimum(replace(task, penalties=penalties), axes, start, _STOPPING).weights
        return float(held.counts @ row_losses(held, weights, task.inference)), penalties, weights

    best = first = attempt(_FIRST_PENALTY, initial_weights(task, task.rng))
    for factor in (1 / _STEP, _STEP):
        for n_steps in range(1, _MOST_STEPS):
            trial = attempt(_FIRST_PENALTY * factor**n_steps, best[2])
            if not trial[0] < best[0]:
                break
            best = trial
        if best is not first:
            break
    return best[1], best[2]


def fit_alone(examples: Examples, run: Run) -> Weights:
    """For rows that are too few to hold any out."""
    block = examples.rows.sum(lambda block: block, join=lambda *both: stack_blocks(both))
    penalties = Penalties(_SMALL_TABLE_PENALTY, _COUPLING_PENALTY)
    task = Task(examples, _inference(block, run), run.rng, penalties)
    return learn_optimum(task, Axes.of(examples), initial_weights(task, run.rng), _STOPPING).weights


def _inference(block: Block, run: Run) -> Inference:
    n_inputs, n_labels = block.X.shape[1], block.y.shape[1]
    layout = Layout(n_inputs, 0, n_labels, coupled=False, one_of_k=False)
    method = "exact" if n_labels <= _MOST_EXACT_LABELS else "composite"
    return Inference.plan(method, "lbfgs", layout, block, run.rng)
