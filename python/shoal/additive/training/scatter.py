"""Learns how the targets scatter round a fitted model's predictions."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from shoal._checks import Array
from shoal.additive.examples import sample_of
from shoal.additive.layout import Layout, as_terms, sum_of_terms
from shoal.additive.purity import filled, masses_of_axes
from shoal.additive.scatter import Amounts, Counts, Residuals, Scatter, width_columns
from shoal.additive.training.design import Draft, Estimate, Run
from shoal.additive.training.evidence import settle
from shoal.additive.training.objective import Objective
from shoal.additive.training.priors import Role, curve_prior
from shoal.additive.training.scales import choose_scales
from shoal.losses import Deviance, Gamma, Loss
from shoal.rows.base import Block
from shoal.rows.memory import MemoryRows
from shoal.tables.axes import Term
from shoal.tables.schema import Schema
from shoal.tables.values import Kind

_MOST_ROWS_FOR_WIDTHS = 20_000
_MOST_QUANTILES = 2000
_LEAST_SIZE = 0.01  # of a residual, as a share of the mean size, so that no width falls to 0


def learn_scatter(schema: Schema, loss: Loss, block: Block, links: Array, run: Run) -> Scatter:
    """The block has coded rows, their targets, and as `extra` their exposures or None.

    `links` are those of their predictions, by fits that had not seen them.
    """
    targets, counts = block.y, block.counts
    exposures = np.ones(len(block)) if block.extra is None else block.extra
    is_logarithmic = isinstance(loss, Deviance)
    if isinstance(loss, Deviance):
        if loss.variance_power == 1 and np.allclose(targets, targets.round(), 1e-12, 0):
            return _counts(targets, np.exp(links), counts)
        if not targets.all():
            return _amounts(targets, links, exposures, counts, loss.variance_power)
        targets = np.log(targets)

    residuals = targets - links
    columns = width_columns(block.X, links, exposures)
    terms = _width_terms(block.having(X=columns, y=residuals, extra=None), schema, run)
    standardised = residuals / np.exp(sum_of_terms(terms, columns, run.n_threads)[:, 0])
    return Residuals(is_logarithmic, terms, *_distribution(standardised, counts))


def _counts(targets: Array, means: Array, counts: Array) -> Counts:
    """By the method of moments, with each row weighted by the inverse of its variance's square."""
    surplus, excess = (targets - means) ** 2 - means, 0.0
    for _ in range(5):
        weights = counts / (1 + excess * means) ** 2
        excess = max(float(weights @ surplus / (weights @ means**2)), 0.0)
    return Counts(excess)


def _amounts(
    targets: Array, links: Array, exposures: Array, counts: Array, power: float
) -> Amounts:
    is_positive = targets > 0
    wanted = np.clip(np.average(is_positive, weights=counts), 1e-9, 1 - 1e-9)

    def chances(log_frequency: float) -> Array:
        return Amounts(power, np.exp(log_frequency), 1).chances(links, exposures)

    with np.errstate(over="ignore"):
        log_frequency = brentq(
            lambda at: np.average(chances(at), weights=counts) - wanted, -700, 700
        )
    # The shape comes from the gamma deviance, which one huge amount sways less than the variance.
    ratios = (targets * chances(log_frequency) / np.exp(links))[is_positive]
    deviance = 1.0
    if len(ratios) > 1:
        deviance = max(np.average(ratios - 1 - np.log(ratios), weights=counts[is_positive]), 1e-9)
    shape = (3 - deviance + np.sqrt((deviance - 3) ** 2 + 24 * deviance)) / (12 * deviance)
    return Amounts(power, float(np.exp(log_frequency)), float(shape))


def _width_terms(block: Block, schema: Schema, run: Run) -> list[Term]:
    """Curves for the logarithm of the residuals' mean size, but for a constant."""
    sizes = abs(block.y)
    relative = sizes / (np.average(sizes, weights=block.counts) or 1) + _LEAST_SIZE
    rows = sample_of(MemoryRows(block.having(y=relative[:, None])), _MOST_ROWS_FOR_WIDTHS, run.rng)
    wider = replace(schema, kinds=(*schema.kinds, Kind.NUMBER, Kind.NUMBER))
    scales = choose_scales(rows.block.X, rows.block.counts, wider, n_rows=400, steady=set())
    drafts = [Draft.start((scale.axis,), curve_prior(scale), 1) for scale in scales]
    for draft in drafts:  # The widths need only be smooth.
        draft.sizes[[Role.STEP, Role.SPIKE]] *= 1e-3
    estimate = Estimate(drafts, np.zeros(1))
    objective = Objective.of(rows, Gamma(), 1).placed_on(estimate.axes)
    quiet = replace(run, report=lambda text: None)
    estimate = settle(objective, estimate, quiet, tolerance=0.05, counts_overlap=False)
    masses = as_terms(objective.masses(Layout.of(estimate.axes, objective.axes)), estimate.axes)
    by_axis = masses_of_axes(masses)
    return [filled(term, by_axis) for term in estimate.terms()]


def _distribution(values: Array, counts: Array) -> tuple[Array, Array]:
    """Some of the values in order, and the chance that a new one lies below each."""
    order = np.argsort(values)
    counts = counts[order] / min(counts.mean(), 1)
    probabilities = (counts.cumsum() - counts / 2 + 0.5) / (counts.sum() + 1)
    kept = np.unique(np.linspace(0, len(values) - 1, _MOST_QUANTILES).round().astype(int))
    return probabilities[kept], values[order[kept]]
