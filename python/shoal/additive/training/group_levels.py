"""Each known group's own level, or random intercept, where the groups are a column of X.

The other terms are fitted first and without it, so that they are the best model of a new group.
"""

from dataclasses import replace

import numpy as np

from shoal.additive.fitted import FittedTerms
from shoal.additive.purity import masses_of_axes
from shoal.additive.training.bands import standard_errors
from shoal.additive.training.design import Estimate, SmoothTerm
from shoal.additive.training.evidence import maximise_evidence
from shoal.additive.training.objective import Objective
from shoal.additive.training.priors import curve_prior
from shoal.additive.training.search import FINE
from shoal.losses import Link
from shoal.rows.base import Block
from shoal.supervised.decoding import with_offsets
from shoal.supervised.examples import Examples
from shoal.supervised.knots import Scale
from shoal.supervised.members import Run
from shoal.supervised.target_coding import balancing_change
from shoal.tables.axes import Term
from shoal.tables.terms import sum_of_terms


def with_group_levels(
    fitted: FittedTerms, examples: Examples, objective: Objective, scale: Scale, run: Run
) -> FittedTerms:
    """`fitted` has a constant term for the scale's column, and predicts new groups as before."""
    run.report("finding each group's level")
    target_scale, shift, n_outputs = (
        examples.target_scale,
        examples.target_shift,
        objective.n_outputs,
    )

    def with_the_rest_known(block: Block) -> Block:
        outputs = (fitted.unit_links(block.X, block.n_threads) - shift) / (target_scale or 1)
        return block.having(offset=with_offsets(block, outputs), groups=None)

    rows = objective.rows.map(with_the_rest_known)
    start = Estimate(
        [SmoothTerm.start((scale.axis,), curve_prior(scale), n_outputs)], np.zeros(n_outputs)
    )
    objective = Objective.of(rows, objective.loss, n_outputs).placed_on(start.axes)
    estimate = maximise_evidence(objective, start, run, tolerance=FINE, counts_overlap=False)
    (term,), (masses,) = estimate.terms(), objective.masses(start.axes)
    (errors,) = standard_errors(objective, objective, estimate, masses_of_axes([masses]), run)

    change = estimate.intercept
    if examples.targets.loss.link is Link.LOG:
        change = balancing_change(
            rows, examples.targets, lambda b: b.offset + sum_of_terms([term], b.X, b.n_threads)
        )
    table = target_scale * (term.table + change[:, None]) * (masses.table > 0)
    table[:, -1] = 0  # A new group shares this node with the smallest ones.
    mean = table @ masses.table[0]
    place = [own.axes[0].column for own in fitted.terms].index(scale.axis.column)

    def having(terms: list[Term], own: Term) -> list[Term]:
        return [*terms[:place], own, *terms[place + 1 :]]

    return replace(
        fitted,
        intercept=fitted.intercept + mean,
        terms=having(fitted.terms, Term(term.axes, table - mean[:, None])),
        masses=having(fitted.masses, masses),
        errors=having(fitted.errors, Term(term.axes, target_scale * errors.table)),
        edfs=np.where(np.arange(len(fitted.terms)) == place, estimate.edf, fitted.edfs),
    )
