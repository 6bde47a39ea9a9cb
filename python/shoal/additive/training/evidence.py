"""Fits the terms, and chooses how freely each may vary, by the evidence.

The evidence is the probability of the targets, with the terms integrated out. Each round fits the
terms by Newton's method, and then moves the priors' sizes to raise it. No rows are held out.
"""

import numpy as np

from shoal._checks import Array
from shoal.additive.training.design import Design, Dispersion, Estimate
from shoal.additive.training.newton import Newton
from shoal.additive.training.objective import Expansion, Objective
from shoal.additive.training.overlap import Probe
from shoal.additive.training.priors import Role
from shoal.additive.training.quantiles import BlurredQuantile
from shoal.additive.training.sizes import new_jumps, new_sizes
from shoal.supervised.members import Run
from shoal.supervised.weights import design_effect

# How many rounds there may be: from a fresh start, and for terms that have settled once.
USUAL_ROUNDS, LATER_ROUNDS = range(3, 13), range(2, 13)
_MOST_STEPS = 9  # of Newton's, in one round
_LEAST_NOISE = 1e-9
_LEAST_LEFT = 0.25  # The residuals are taken to keep at least this share of the degrees of freedom.


def maximise_evidence(
    objective: Objective,
    estimate: Estimate,
    run: Run,
    *,
    tolerance: float,
    rounds: range = USUAL_ROUNDS,
    counts_overlap: bool = True,
) -> Estimate:
    """Goes on until a round gains under `tolerance` in log-likelihood for each parameter.

    The objective must be placed on the estimate's axes.
    """
    design = Design(estimate.smooths, objective.axes)
    newton = Newton(objective, design, estimate.intercept, run.n_threads)
    sizes, jumps, edf = design.sizes(), design.jumps(), estimate.edf
    by_term = np.array([smooth.edf for smooth in estimate.smooths])
    probe, own_shares = None, np.ones(len(design.roles))
    most_steps = 1 if objective.has_constant_curvature else _MOST_STEPS
    for number in range(1, rounds.stop):
        dispersion, n_effective = _dispersion(objective, newton.expansion, design, by_term)
        noise, penalties = dispersion.noise, design.penalties(dispersion, sizes, jumps)
        usual_inflation = float(dispersion.inflation(design.intraclass).mean())
        unit = noise * usual_inflation * edf  # the loss of a log-likelihood of 1 for each parameter
        gain = newton.descend(lambda _: penalties, 0.002 * unit, 0.5 * unit, most_steps) / unit  # noqa: B023

        # How far the data determines each contrast, from 0 to 1 for each output.
        left, _ = newton.posterior.variances(run.n_threads)
        alone = np.clip(1 - penalties * left, 0, 1).sum(axis=0)
        alone[design.roles == Role.PINNED] = 0
        if counts_overlap and number % 2:  # The overlap changes slowly, and is dear to measure.
            probe = probe or Probe(newton, run.rng)
            own_shares = probe.own_shares(alone, noise)
        determined = alone * own_shares
        by_term = design.by_role(determined).sum(axis=1)
        edf = objective.n_outputs + by_term.sum()
        run.report(f"{len(design.smooths)} terms, round {number}, {edf:,.0f} parameters")
        if number == rounds[-1] or (number in rounds and gain < tolerance):
            break

        squares = (design.kernel.contrasts(newton.variables) ** 2).sum(axis=0)
        variances = design.variances(sizes, jumps)
        sizes = new_sizes(design, sizes, jumps, squares, determined, n_effective)
        if number > 1:
            jumps = new_jumps(
                design, variances, jumps, squares, alone, has_classes=objective.has_known_noise
            )
    smooths = design.updated(newton.variables, sizes, jumps, by_term)
    dispersion, _ = _dispersion(objective, newton.expansion, design, by_term)
    return Estimate(smooths, newton.intercept, dispersion)


def _dispersion(
    objective: Objective, expansion: Expansion, design: Design, edfs: Array
) -> tuple[Dispersion, float]:
    """Also the effective number of rows. `edfs` has each term's effective parameters.

    For the squared loss and equal weights, the noise is the residuals' variance.
    """
    squares, n_outputs = expansion.squares, objective.n_outputs
    of_weights = design_effect(squares.by_weight)
    n_effective = min(objective.total_weight / of_weights, objective.n_rows)
    left_in_rows = max(1 - (1 + edfs.sum() / n_outputs) / n_effective, _LEAST_LEFT)
    if objective.has_known_noise:
        noise = 1.0
    elif isinstance(objective.loss, BlurredQuantile):
        noise = objective.loss.noise
    else:
        noise = squares.plain / max(expansion.intercept_curvature.sum(), 1e-100) / left_in_rows

    clustering = 1.0
    if objective.n_clusters < objective.n_rows and squares.weighted:
        # The fit has shrunk the clusters' sums, by the parameters that it spent between them.
        between = (
            design.intraclass + (1 - design.intraclass) * objective.n_clusters / objective.n_rows
        )
        n_clusters = objective.n_clusters * n_effective / objective.n_rows
        left = max(1 - (1 + edfs @ between / n_outputs) / n_clusters, _LEAST_LEFT)
        clustering = max(squares.of_clusters / squares.weighted * left_in_rows / left, 1)
    dispersion = Dispersion(max(noise * of_weights, _LEAST_NOISE), clustering)
    return dispersion, n_effective / float(dispersion.inflation(design.intraclass).mean())
