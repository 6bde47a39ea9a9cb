"""Predicts a fold's rows from a fit that has not seen them."""

import numpy as np

from shoal._checks import Array
from shoal.additive.purity import Masses, masses_of_axes
from shoal.additive.training import monotone
from shoal.additive.training.design import Design, Estimate
from shoal.additive.training.newton import Newton
from shoal.additive.training.objective import Objective
from shoal.rows.base import Block
from shoal.supervised.members import Run
from shoal.tables.axes import NumberAxis, Term
from shoal.tables.terms import sum_of_terms

_MOST_STEPS = 6
_TOLERANCE = 0.01  # in log-likelihood for each effective parameter


def refitted(objective: Objective, estimate: Estimate, run: Run) -> Estimate:
    """The best terms for the objective's rows. The priors stay as they are."""
    design = Design(estimate.smooths, objective.axes)
    penalties = design.penalties(estimate.dispersion, design.sizes())
    tolerance = _TOLERANCE * estimate.noise * estimate.edf
    newton = Newton(objective, design, estimate.intercept, run.n_threads)
    newton.descend(lambda _: penalties, tolerance, 10 * tolerance, _MOST_STEPS)
    return newton.moved(estimate)


def held_out_outputs(
    kept: Objective, estimate: Estimate, signs: monotone.Signs, held: Block, run: Run
) -> Array:
    """Rows by outputs, without any offset. The held rows have no weight in `kept`."""
    estimate = refitted(kept, estimate, run)
    if signs:
        estimate = monotone.constrain(kept, estimate, signs, run)
    by_axis = masses_of_axes(kept.masses(estimate.axes))
    terms = [_flat_beyond(term, by_axis) for term in estimate.terms()]
    return sum_of_terms(terms, held.X, run.n_threads) + estimate.intercept


def _flat_beyond(term: Term, masses: Masses) -> Term:
    """As in any model, a number beyond those of the training rows counts as the nearest."""
    table = term.table
    for place, axis in enumerate(term.axes, start=1):
        reached = np.flatnonzero(masses[axis][: axis.n_values])
        if isinstance(axis, NumberAxis) and reached.size:
            nodes = np.append(np.arange(axis.n_values).clip(*reached[[0, -1]]), axis.n_values)
            table = table.take(nodes, axis=place)
    return Term(term.axes, table)
