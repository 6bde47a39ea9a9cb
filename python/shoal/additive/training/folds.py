"""Predicts each training row from a fit that has not seen it."""

import numpy as np

from shoal._checks import Array
from shoal.additive.layout import as_terms, sum_of_terms
from shoal.additive.training.design import Design, Estimate, Run
from shoal.additive.training.newton import Newton
from shoal.additive.training.objective import Objective
from shoal.losses import Loss
from shoal.rows.base import Block
from shoal.rows.memory import MemoryRows

_N_FOLDS, _MOST_STEPS = 5, 6
_TOLERANCE = 0.003  # in nats for each effective parameter
_LEAST_OVERFIT = 0.01  # With fewer parameters than this for each row, the rows are as good as new.


def held_out_shifts(block: Block, loss: Loss, estimate: Estimate, run: Run) -> Array:
    """How each row's outputs change when its fold is left out. The priors stay as they are."""
    shifts = np.zeros((len(block), len(estimate.intercept)))
    if estimate.freedom < _LEAST_OVERFIT * block.total_weight or len(block) < _N_FOLDS:
        return shifts
    folds = run.rng.permutation(len(block)) % _N_FOLDS
    tolerance = _TOLERANCE * estimate.noise * estimate.freedom
    for fold in range(_N_FOLDS):
        kept, held = (np.flatnonzero((folds == fold) == wanted) for wanted in (False, True))
        objective = Objective.of(MemoryRows(block.take(kept)), loss, len(estimate.intercept))
        objective = objective.placed_on(estimate.axes)
        design = Design(estimate.drafts, objective.axes)
        newton = Newton(objective, design, estimate.intercept, run.n_threads)
        penalties = estimate.noise / design.variances(design.sizes(), design.jumps())
        for _ in range(_MOST_STEPS):
            newton.set_penalties(penalties)
            step, fall = newton.direction(tolerance)
            newton.advance(step)
            if fall < 10 * tolerance:
                break
        change = design.kernel.to_nodes(newton.variables - design.variables())
        shifts[held] = sum_of_terms(as_terms(change, estimate.axes), block.X[held], run.n_threads)
        shifts[held] += newton.intercept - estimate.intercept
    return shifts
