"""Fits the terms, and chooses how freely each may vary, by the evidence.

The evidence is the probability of the targets, with the terms integrated out. Each round fits the
terms by Newton's method, and then moves the priors' sizes to raise it. No rows are held out.
"""

import numpy as np

from shoal._checks import Array
from shoal.additive.training.design import Design, Estimate, Run
from shoal.additive.training.newton import Newton
from shoal.additive.training.objective import Expansion, Objective
from shoal.additive.training.overlap import Probe
from shoal.additive.training.priors import Role
from shoal.additive.training.quantiles import BlurredQuantile
from shoal.additive.training.sizes import new_jumps, new_sizes

_MOST_ROUNDS = 12
_MOST_STEPS = 9  # of Newton's, in one round
_LEAST_NOISE = 1e-9


def settle(
    objective: Objective,
    estimate: Estimate,
    run: Run,
    *,
    tolerance: float,
    least_rounds: int = 3,
    most_rounds: int = _MOST_ROUNDS,
    counts_overlap: bool = True,
) -> Estimate:
    """Goes on until a round gains less than `tolerance` nats for each effective parameter.

    The objective must be placed on the estimate's axes.
    """
    design = Design(estimate.drafts, objective.axes)
    newton = Newton(objective, design, estimate.intercept, run.n_threads)
    sizes, jumps, freedom = design.sizes(), design.jumps(), estimate.freedom
    probe = None
    for number in range(1, most_rounds + 1):
        noise = _noise(objective, newton.expansion, freedom)
        variances = design.variances(sizes, jumps)
        gain = descend(newton, noise / variances, noise * freedom)

        # How far the data determines each contrast, from 0 to 1 for each output.
        left, _ = newton.posterior.variances(run.n_threads)
        alone = np.clip(1 - noise * left / variances, 0, 1).sum(axis=0)
        alone[design.roles == Role.PINNED] = 0
        determined = alone
        if counts_overlap:
            probe = probe or Probe(newton, run.rng)
            determined = probe.shared_out(alone, noise)
        freedom = objective.n_outputs + determined.sum()
        run.report(f"{len(design.drafts)} terms, round {number}, {freedom:,.0f} parameters")
        if number == most_rounds or (number >= least_rounds and gain < tolerance):
            break

        squares = (design.kernel.contrasts(newton.variables) ** 2).sum(axis=0)
        sizes = new_sizes(design, sizes, jumps, squares, determined, objective.n_rows)
        if number > 1:
            jumps = new_jumps(
                design, variances, jumps, squares, alone, has_classes=objective.has_known_noise
            )
    drafts = design.updated(newton.variables, sizes, jumps, design.by_role(determined).sum(axis=1))
    return Estimate(drafts, newton.intercept, _noise(objective, newton.expansion, freedom))


def descend(newton: Newton, penalties: Array, unit: float) -> float:
    """Steps until the quadratic expansion can be trusted. Returns the first step's gain.

    `unit` is the loss that one nat for each effective parameter would make.
    """
    gains = []
    for _ in range(1 if newton.objective.has_constant_curvature else _MOST_STEPS):
        newton.set_penalties(penalties)
        step, fall = newton.direction(0.002 * unit)
        newton.advance(step)
        gains.append(fall / unit)
        if gains[-1] < 0.5:
            break
    return gains[0]


def _noise(objective: Objective, expansion: Expansion, freedom: float) -> float:
    """For the squared loss, this is the residuals' variance."""
    if objective.has_known_noise:
        return 1.0
    if isinstance(objective.loss, BlurredQuantile):
        return objective.loss.noise
    in_sample = expansion.squared_gradient / max(expansion.intercept_curvature.sum(), 1e-100)
    return max(in_sample / max(1 - freedom / objective.n_rows, 0.25), _LEAST_NOISE)
