"""Makes terms rise, or fall, along the columns that the user names.

Each term is monotone on its own, so their sum is too. The smoothness stays as the free fit chose
it. A penalty on every step in the wrong direction grows until almost none is left, and `exactly`
removes the remainder.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal.additive.training.design import Design, Estimate, SmoothTerm
from shoal.additive.training.newton import Newton
from shoal.additive.training.objective import Objective
from shoal.additive.training.priors import Prior, Role
from shoal.supervised.members import Run
from shoal.tables.axes import Term

Signs = Mapping[int, int]  # for each constrained column, 1 to rise or -1 to fall

_STIFFNESSES = 10.0 ** np.arange(-3, 3)  # as multiples of the rows' summed curvature
_MOST_STEPS = 8  # at each stiffness


def constrain(objective: Objective, estimate: Estimate, signs: Signs, run: Run) -> Estimate:
    """The best terms that keep to the signs, but for a very small remainder."""
    run.report("making the terms monotone")
    design = Design([_with_order(smooth, signs) for smooth in estimate.smooths], objective.axes)
    newton = Newton(objective, design, estimate.intercept, run.n_threads)
    penalties = design.penalties(estimate.dispersion, design.sizes())
    is_order = design.roles == Role.ORDER
    curvature = newton.expansion.intercept_curvature.sum()
    tolerance = 1e-3 * estimate.noise * estimate.edf

    def charged(variables: Array) -> Array:
        return np.where(is_order & (design.kernel.contrasts(variables) >= 0), 0, penalties)

    for stiffness in _STIFFNESSES:
        penalties[is_order] = stiffness * curvature
        newton.descend(charged, tolerance, tolerance, _MOST_STEPS)
    return newton.moved(estimate)


def exactly(term: Term, signs: Signs) -> Term:
    """The term, with no step at all in a wrong direction."""
    table = term.table.copy()
    for place, axis in enumerate(term.axes, start=1):
        if sign := signs.get(axis.column):
            known = np.moveaxis(table, place, 0)[: axis.n_values]
            known[:] = sign * np.maximum.accumulate(sign * known, axis=0)
    return Term(term.axes, table)


def _with_order(smooth: SmoothTerm, signs: Signs) -> SmoothTerm:
    """Adds a contrast for each step along a constrained axis, which must not be negative."""
    prior = smooth.prior
    shape = [axis.n_nodes for axis in smooth.axes]
    variables = np.arange(smooth.variables.shape[1]).reshape(*shape, prior.n_parts)
    columns, coefficients = [prior.columns], [prior.coefficients]
    for place, axis in enumerate(smooth.axes):
        if sign := signs.get(axis.column):
            known = np.moveaxis(variables, place, 0)[: axis.n_values]
            steps = np.concatenate([known[:-1], known[1:]], axis=-1).reshape(-1, 2 * prior.n_parts)
            columns.append(steps)
            coefficients.append(np.tile(np.repeat([-sign, sign], prior.n_parts), (len(steps), 1)))
    n_added = sum(map(len, columns[1:]))
    ordered = Prior(
        n_parts=prior.n_parts,
        columns=_stacked(columns),
        coefficients=_stacked(coefficients),
        roles=np.append(prior.roles, np.full(n_added, Role.ORDER)),
        spans=np.append(prior.spans, np.ones(n_added)),
    )
    return replace(smooth, prior=ordered, jumps=np.append(smooth.jumps, np.zeros(n_added)))


def _stacked(matrices: list[Array]) -> Array:
    width = max(matrix.shape[1] for matrix in matrices)
    return np.vstack([np.pad(each, [(0, 0), (0, width - each.shape[1])]) for each in matrices])
