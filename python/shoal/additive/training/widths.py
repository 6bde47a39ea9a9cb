"""Fits the curves along which a prediction interval's width varies."""

from dataclasses import replace
from functools import partial

import numpy as np

from shoal._checks import Array
from shoal.additive.purity import centred, filled, masses_of_axes
from shoal.additive.training.design import Estimate, SmoothTerm
from shoal.additive.training.evidence import maximise_evidence
from shoal.additive.training.objective import Objective
from shoal.additive.training.priors import Role, curve_prior
from shoal.losses import Gamma
from shoal.rows.base import Block, stack_blocks
from shoal.rows.memory import MemoryRows
from shoal.supervised.decoding import in_users_units
from shoal.supervised.examples import Examples
from shoal.supervised.intervals import Intervals, learn_intervals
from shoal.supervised.knots import Scale, choose_scales, with_intraclass
from shoal.supervised.members import Run
from shoal.supervised.splits import sample_of
from shoal.tables.axes import Term
from shoal.tables.schema import Schema

_MOST_ROWS = 10_000  # in each block
_LEAST_SIZE = 0.01  # of a residual, as a share of the mean size, so that no width falls to 0


def intervals_from(examples: Examples, held: Block, outputs: Array, run: Run) -> Intervals:
    """`outputs` are those of the held rows, from fits that had not seen them."""
    run.report("finding the prediction intervals")
    quiet = replace(run, report=lambda text: None)
    block, links = in_users_units(examples, held, outputs)
    fit_widths = partial(_fit_widths, schema=examples.schema, run=quiet)
    return learn_intervals(examples.targets.loss, block, links, fit_widths, run.rng)


def _fit_widths(blocks: list[Block], schema: Schema, run: Run) -> list[list[Term]]:
    """A `WidthFit`. X has the columns of `width_columns`, and y the residuals' sizes."""
    blocks = [sample_of(MemoryRows(block), _MOST_ROWS, run.rng).block for block in blocks]
    whole = stack_blocks(blocks)
    scales = choose_scales(whole.X, whole.counts, schema, n_rows=400, steady=set())
    # The held rows are a few of the groups or times, and new rows will have others.
    dependent = {
        schema.labels.index(own)
        for own in (schema.roles.groups, schema.roles.times)
        if own is not None
    }
    scales = [each for each in scales if each.axis.cycle or each.axis.column not in dependent]
    scales, mean = with_intraclass(scales, whole), np.average(whole.y, weights=whole.counts) or 1
    return [
        _curves(block.having(y=block.y[:, None] / mean + _LEAST_SIZE), scales, run)
        for block in blocks
    ]


def _curves(block: Block, scales: list[Scale], run: Run) -> list[Term]:
    """They leave out the constant, which the residuals' quantiles carry."""
    smooths = [
        SmoothTerm.start((scale.axis,), curve_prior(scale), 1, scale.intraclass) for scale in scales
    ]
    for smooth in smooths:  # The widths need only be smooth, and start nearly even if rows are few.
        smooth.sizes[[Role.STEP, Role.SPIKE]] *= 1e-3
        smooth.sizes[Role.SLOPE :] *= min(len(block) / len(smooths) / 200, 1)
    estimate = Estimate(smooths, np.zeros(1))
    objective = Objective.of(MemoryRows(block), Gamma(), 1).placed_on(estimate.axes)
    estimate = maximise_evidence(objective, estimate, run, tolerance=0.05, counts_overlap=False)
    by_axis = masses_of_axes(objective.masses(estimate.axes))
    return centred([filled(term, by_axis) for term in estimate.terms()], by_axis)[0]
