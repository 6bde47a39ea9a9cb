"""The standard errors of the terms, as users are shown them.

A term's variance, were the other terms known, is exact. What their uncertainty adds is estimated
from a few draws of the whole posterior, each of which solves Newton's equations for a random
gradient.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from shoal._checks import Array
from shoal.additive.purity import Masses, centred, purified
from shoal.additive.training.design import Design, Estimate, SmoothTerm
from shoal.additive.training.newton import Newton
from shoal.additive.training.objective import Objective
from shoal.additive.training.priors import Role
from shoal.supervised.members import Run
from shoal.tables.axes import Term
from shoal.tables.terms import as_terms, side_by_side

_N_DRAWS = 5
# A variance from so few draws is itself uncertain, as in Student's t.
_FEW_DRAWS = (stdtrit(_N_DRAWS, 0.975) / ndtri(0.975)) ** 2
# The evidence switches off a part that the data does not show. That does not prove it absent, so
# the errors allow for sizes that the data could just have missed. They are multiples of the
# variance of the intercept's estimate.
_LEAST_SIZES = {
    Role.SLOPE: 50,
    Role.BEND: 500,
    Role.MISSING: 20,
    Role.LEVEL: 5,
    Role.PAIR: 2,
}
# The prior expects a curve to wiggle at every scale, and few do. With its whole roughness, the 95%
# bands of smooth curves would hold them 99% of the time.
_ROUGHNESS = 0.6
_ROWS_FOR_LOCAL_NOISE = 20  # With this many behind a node, its own noise counts for half.


def standard_errors(
    objective: Objective, sample: Objective, estimate: Estimate, masses: Masses, run: Run
) -> list[Term]:
    """Of the `purified` terms. The draws use only the `sample`, which may be all the rows."""
    run.report("finding the confidence bands")
    newton = _posterior(objective, estimate, run)
    on_sample = newton if sample is objective else _posterior(sample, estimate, run)
    variances = _variances_alone(newton, estimate)
    variances *= _inflation(on_sample, estimate, masses, run)
    if not objective.has_known_noise:
        variances *= _local_noise(newton, variances / estimate.noise)
    terms = as_terms(np.sqrt(variances), estimate.axes)
    inflations = estimate.dispersion.inflation(newton.design.intraclass)
    return [Term(t.axes, t.table * own**0.5) for t, own in zip(terms, inflations, strict=True)]


def _posterior(objective: Objective, estimate: Estimate, run: Run) -> Newton:
    design = Design(estimate.smooths, objective.axes)
    newton = Newton(objective, design, estimate.intercept, run.n_threads)
    unit = estimate.noise / max(newton.expansion.intercept_curvature.mean(), 1.0)
    units = unit * estimate.dispersion.inflation(design.intraclass)
    least = np.outer(units, [_LEAST_SIZES.get(role, 0) for role in Role])
    sizes = np.maximum(design.sizes(), least)
    sizes[:, [Role.BEND, Role.STEP, Role.SPIKE]] *= _ROUGHNESS
    newton.set_penalties(design.penalties(estimate.dispersion, sizes))
    return newton


def _variances_alone(newton: Newton, estimate: Estimate) -> Array:
    _, at_nodes = newton.posterior.variances(newton.n_threads)
    return estimate.noise * np.maximum(at_nodes, 1e-30)


def _inflation(newton: Newton, estimate: Estimate, masses: Masses, run: Run) -> Array:
    """The variance of each purified node, as a multiple of its variance alone."""
    design, n_outputs = newton.design, len(estimate.intercept)
    is_curve = side_by_side([_marked(smooth) for smooth in estimate.smooths])
    # The classes' effects sum to 0, which takes away a part of each one's own variance.
    own_share = is_curve * (1 if n_outputs == 1 else 1 - 1 / n_outputs)

    def terms_of(variables: Array) -> list[Term]:
        return as_terms(design.kernel.to_nodes(variables), estimate.axes)

    added = np.zeros_like(own_share, float)
    for _ in range(_N_DRAWS):
        at_nodes, at_intercept = newton.expansion.random_gradient(design.layout, run.rng)
        of_prior = run.rng.choice([-1.0, 1.0], newton.penalties.shape) * np.sqrt(newton.penalties)
        of_variables = design.kernel.from_nodes(at_nodes) + design.kernel.from_contrasts(of_prior)
        gradient = np.column_stack([of_variables, at_intercept])
        solved, _ = newton.solve(gradient, 0.02 * estimate.edf, max_iter=25)
        together, _ = purified(terms_of(solved[:, :-1]), masses)
        alone, _ = centred(terms_of(newton.solve_alone(gradient)), masses)
        added += (side_by_side(together) - own_share * side_by_side(alone)) ** 2
    added *= _FEW_DRAWS * estimate.noise / _N_DRAWS
    return own_share**2 + added / _variances_alone(newton, estimate)


def _marked(smooth: SmoothTerm) -> Term:
    """A pair's exact variance includes what purifying removes, so only a curve's is of use."""
    return Term(smooth.axes, np.full(smooth.term().table.shape, not smooth.is_pair))


def _local_noise(newton: Newton, leverages: Array) -> Array:
    """The noise near each node, as a multiple of the mean, smoothed as the term itself is."""
    kernel, expansion = newton.design.kernel, newton.expansion
    uneven = kernel.from_nodes(expansion.uneven_noise(newton.design.layout))
    excess = kernel.to_nodes(newton.solve_alone(np.column_stack([uneven, [0.0]])))
    terms = as_terms(excess, [smooth.axes for smooth in newton.design.smooths])
    masses = as_terms(newton.posterior.masses(), [term.axes for term in terms])
    for term, mass in zip(terms, masses, strict=True):
        term.table[...] -= np.vdot(term.table, mass.table) / max(mass.table.sum(), 1e-100)
    row_curvature = expansion.intercept_curvature.sum() / newton.objective.n_rows
    credibility = 1 / (1 + _ROWS_FOR_LOCAL_NOISE * leverages * row_curvature)
    return np.maximum(1 + credibility * side_by_side(terms), 0.25)
