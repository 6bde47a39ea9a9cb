"""The whole fit: curves, then pairs, then the constraints, the bands and the intervals.

A large table's knots, pairs and smoothness are found on a sample. Only the last few rounds see all
the rows, which may be on a cluster.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal._checks import Array
from shoal.additive.examples import Examples, sample_of
from shoal.additive.fitted import FittedTerms
from shoal.additive.layout import Layout, as_terms, sum_of_terms
from shoal.additive.purity import centred, filled, masses_of_axes, purified
from shoal.additive.settings import Structure
from shoal.additive.training import monotone
from shoal.additive.training.bands import standard_errors
from shoal.additive.training.design import Draft, Estimate, Run
from shoal.additive.training.evidence import settle
from shoal.additive.training.folds import Folds, held_out_shifts
from shoal.additive.training.objective import Objective
from shoal.additive.training.pairs import best_pairs, named_pairs, without_weak_pairs
from shoal.additive.training.priors import Role, curve_prior
from shoal.additive.training.quantiles import BlurredQuantile
from shoal.additive.training.scales import Scale, choose_scales
from shoal.additive.training.scatter import learn_scatter
from shoal.additive.training.units import in_users_units, link_scale
from shoal.losses import Loss, Quantile
from shoal.rows.base import Block, Rows
from shoal.rows.memory import MemoryRows
from shoal.rows.targets import ClassCoding
from shoal.tables.axes import Term

_FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS = 10_000, 100_000
_MOST_SAMPLED_CELLS = 10**7
_N_FOLDS = 5
_ROWS_A_FREE_CURVE = _ROWS_A_PAIR = 20
_ROUGH, _FINE = 0.1, 0.02  # tolerances, in nats for each effective parameter
# What a pair needs to survive each pruning. At the first, its size has not yet settled.
_PAIR_STRENGTHS = (-np.inf, 1.5, 1.5)


@dataclass(frozen=True)
class Solution:
    """The terms as training has left them, for the encoded targets."""

    scales: list[Scale]
    rows: Rows  # all of them, in this process unless they are many
    objective: Objective  # on those rows
    free: Estimate  # without the constraints
    estimate: Estimate
    signs: monotone.Signs
    masses: list[Term]
    errors: list[Term]


def fit_terms(examples: Examples, structure: Structure, run: Run) -> FittedTerms:
    solution = solve(examples, structure, run)
    if isinstance(examples.targets, ClassCoding):
        return _as_fitted(examples, solution)
    folds = Folds.of(solution.rows, _N_FOLDS, _N_FOLDS, run.rng)
    return finish(examples, solution, folds, run)[0]


def solve(examples: Examples, structure: Structure, run: Run) -> Solution:
    schema, targets = examples.schema, examples.targets
    n_outputs = 1 if targets.n_outputs == 2 else targets.n_outputs
    if structure.signs and n_outputs > 1:
        raise ValueError(f"monotonic_cst needs two classes, but y has {n_outputs}")
    n_rows, total_weight = examples.rows.count()
    n_sampled = np.clip(
        _MOST_SAMPLED_CELLS // schema.n_columns, _FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS
    )
    sample = sample_of(examples.rows, int(n_sampled), run.rng)
    is_whole = len(sample.block) == n_rows
    coded, counts = sample.block.X, sample.block.counts
    if not is_whole:
        coded, counts = _with_extremes(sample.block, examples.rows)
    scales = choose_scales(coded, counts, schema, total_weight, steady=set(structure.signs))

    search = _Search(sample, targets.training_loss, scales, n_outputs, run)
    search.find_terms(structure, total_weight)
    on_sample, estimate = search.objective, search.estimate
    objective = on_sample
    if not is_whole:
        objective = Objective.of(examples.rows, on_sample.loss, n_outputs).placed_on(estimate.axes)
        estimate = _smoother(estimate, len(sample.block) / n_rows)
        estimate = settle(objective, estimate, run, tolerance=_ROUGH, counts_overlap=False)

    masses = as_terms(objective.masses(Layout.of(estimate.axes, objective.axes)), estimate.axes)
    errors = standard_errors(objective, on_sample, estimate, masses_of_axes(masses), run)
    free = estimate
    if structure.signs:
        estimate = monotone.constrain(objective, estimate, structure.signs, run)
    rows = sample if is_whole else examples.rows
    return Solution(scales, rows, objective, free, estimate, structure.signs, masses, errors)


def finish(
    examples: Examples, solution: Solution, folds: Folds, run: Run
) -> tuple[FittedTerms, Array]:
    """The model, and the outputs that the held rows get from fits that have not seen them."""
    run.report("predicting held-out rows")
    estimate, held, loss = solution.estimate, folds.held, examples.targets.loss
    outputs = sum_of_terms(estimate.terms(), held.X, run.n_threads) + estimate.intercept
    outputs += held_out_shifts(solution.objective, solution.free, folds, run)
    if isinstance(loss, Quantile):
        # The blur pushes a quantile outwards, and overfitting pulls it inwards.
        offset = loss.best_constant(held.y - outputs, held.weights)
        solution = replace(
            solution, estimate=replace(estimate, intercept=estimate.intercept + offset)
        )
        outputs += offset
    fitted = _as_fitted(examples, solution)
    if fitted.classes is None:
        run.report("finding the prediction intervals")
        block, links = in_users_units(examples, held, outputs)
        fitted = replace(fitted, scatter=learn_scatter(examples.schema, loss, block, links, run))
    return fitted, outputs


class _Search:
    """Finds the terms, on rows that are in this process."""

    def __init__(
        self, sample: MemoryRows, loss: Loss, scales: list[Scale], n_outputs: int, run: Run
    ) -> None:
        self._block, self._loss, self._scales, self._run = sample.block, loss, scales, run
        self.objective = Objective.of(sample, loss, n_outputs)
        curves = [Draft.start((scale.axis,), curve_prior(scale), n_outputs) for scale in scales]
        for curve in curves:  # However many there are, they must not start free to fit every row.
            curve.sizes[Role.SLOPE :] *= min(
                self.objective.n_rows / len(curves) / _ROWS_A_FREE_CURVE, 1
            )
        self.estimate = Estimate(curves, first_intercept(sample.block, loss, n_outputs))

    def find_terms(self, structure: Structure, total_weight: float) -> None:
        self._settle(self.estimate.drafts, _ROUGH)
        curves, run = self.estimate, self._run
        by_column = {scale.axis.column: scale for scale in self._scales if not scale.axis.cycle}
        named = [(by_column[first], by_column[second]) for first, second in structure.named_pairs]
        pairs = named_pairs(self.objective, curves, named, run, total_weight)
        count = structure.n_found_pairs
        if structure.drops_weak_pairs:
            count = min(count, int(total_weight // _ROWS_A_PAIR))
        pairs += best_pairs(self.objective, curves, self._scales, count, run, total_weight)
        drafts = curves.drafts + pairs
        if not (pairs and structure.drops_weak_pairs):
            self._settle(drafts, _FINE)
            return
        self._settle(drafts, _FINE, most_rounds=5)
        for attempt, least_strength in enumerate(_PAIR_STRENGTHS):
            strong = without_weak_pairs(self.objective, self.estimate, least_strength)
            if attempt and len(strong) == len(self.estimate.drafts):
                break
            self._settle(strong, _FINE, least_rounds=2)

    def _settle(self, drafts: list[Draft], tolerance: float, **rounds: Any) -> None:
        self.estimate = replace(self.estimate, drafts=drafts)
        self.objective = self.objective.placed_on(self.estimate.axes)
        # The blur of a quantile's loss depends on the residuals, which the first pass changes.
        for _ in range(2 if isinstance(self._loss, Quantile) else 1):
            self._blur()
            self.estimate = settle(
                self.objective, self.estimate, self._run, tolerance=tolerance, **rounds
            )

    def _blur(self) -> None:
        if isinstance(self._loss, Quantile):
            block, estimate = self._block, self.estimate
            outputs = sum_of_terms(estimate.terms(), block.X, block.n_threads) + estimate.intercept
            loss = BlurredQuantile.suited_to(
                self._loss.quantile, (block.y - outputs)[:, 0], block.counts, estimate.freedom
            )
            self.objective = replace(self.objective, loss=loss)


def _smoother(estimate: Estimate, sampled_share: float) -> Estimate:
    """Roughness that was too slight to matter on the sample must earn its place on all the rows."""
    factors = np.ones(len(Role))
    factors[[Role.STEP, Role.SPIKE]] = sampled_share
    drafts = [replace(draft, sizes=draft.sizes * factors) for draft in estimate.drafts]
    return replace(estimate, drafts=drafts)


def first_intercept(block: Block, loss: Loss, n_outputs: int) -> Array:
    if block.y.ndim == 2:  # Numbers have been encoded so that 0 predicts their mean.
        is_quantile = isinstance(loss, Quantile)
        return loss.best_constant(block.y, block.weights) if is_quantile else np.zeros(1)
    logs = np.log(np.bincount(block.y, block.counts, max(n_outputs, 2)) + 0.5)
    return np.diff(logs) if n_outputs == 1 else logs - logs.mean()


def _with_extremes(sample: Block, rows: Rows) -> tuple[Array, Array]:
    """The sample's coded rows and their weights, and two more with each column's true ends."""
    ends = rows.sum(lambda block: _ends(block.X), join=lambda *both: _ends(np.vstack(both)))
    return np.vstack([sample.X, ends]), np.append(sample.counts, [sample.counts.min()] * 2)


def _ends(coded: Array) -> Array:
    return np.array([np.fmin.reduce(coded), np.fmax.reduce(coded)])


def _as_fitted(examples: Examples, solution: Solution) -> FittedTerms:
    estimate, signs, masses = solution.estimate, solution.signs, solution.masses
    stretch, shift = link_scale(examples)
    by_axis = masses_of_axes(masses)
    terms = [monotone.exactly(term, signs) for term in estimate.terms()]
    terms = [filled(Term(term.axes, term.table * stretch), by_axis) for term in terms]
    # A purified pair is no longer monotone on its own, so rounding could undo a constraint.
    terms, means = centred(terms, by_axis) if signs else purified(terms, by_axis)
    return FittedTerms(
        schema=examples.schema,
        targets=examples.targets,
        intercept=estimate.intercept * stretch + shift + means,
        terms=[monotone.exactly(term, signs) for term in terms],  # again, against rounding
        masses=masses,
        errors=[Term(term.axes, term.table * stretch) for term in solution.errors],
        freedoms=np.array([draft.freedom for draft in estimate.drafts]),
        has_exposure=examples.mean_exposure is not None,
    )
