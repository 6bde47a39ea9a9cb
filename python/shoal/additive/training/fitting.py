"""The whole fit: the held-out predictions, the terms, the constraints, the bands, the intervals.

The pairs and the smoothness are first chosen without the held rows, so that those can judge them.
A large table's are chosen on a sample. Only the last few rounds see all the rows, which may be on
a cluster.
"""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal.additive.fitted import FittedTerms, importances
from shoal.additive.purity import centred, filled, masses_of_axes, purified
from shoal.additive.settings import Structure
from shoal.additive.training import monotone
from shoal.additive.training.bands import standard_errors
from shoal.additive.training.design import Estimate
from shoal.additive.training.evidence import LATER_ROUNDS, maximise_evidence
from shoal.additive.training.group_levels import with_group_levels
from shoal.additive.training.held_out import held_out_outputs
from shoal.additive.training.objective import Objective
from shoal.additive.training.priors import Role
from shoal.additive.training.search import FINE, ROUGH, Search
from shoal.additive.training.widths import intervals_from
from shoal.losses import Link
from shoal.rows.base import Block, Rows, present
from shoal.rows.memory import MemoryRows
from shoal.supervised.decoding import with_offsets
from shoal.supervised.examples import Examples
from shoal.supervised.knots import Scale, choose_scales, rows_an_output, with_intraclass
from shoal.supervised.members import CrossFit, Relevance, Run, Unfinished
from shoal.supervised.splits import Folds, sample_of, without_folds
from shoal.supervised.target_coding import ClassCoding, balancing_change
from shoal.tables.axes import CYCLES, Axis, Term
from shoal.tables.terms import sum_of_terms

_FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS = 10_000, 100_000
_MOST_SAMPLED_CELLS = 10**7
_SMALL_SHARE = 1 / 16  # what one fold of a smaller table holds


def fit_terms(examples: Examples, structure: Structure, run: Run) -> FittedTerms:
    """A classifier has no intervals, and so holds out no rows."""
    if isinstance(examples.targets, ClassCoding):
        fit = _Fit(examples, examples.rows, structure, run)
        return fit.finish(fit.search([], run), run)[0]
    return hold_out(examples, Folds.of(examples.rows, run.rng), structure, run).finish(run).member


def hold_out(
    examples: Examples, folds: Folds, structure: Structure, run: Run
) -> Unfinished[FittedTerms]:
    fit, held = _Fit(examples, folds.rows, structure, run), folds.held
    outputs = np.empty((len(held), fit.n_outputs))
    by_fold = np.empty((folds.count, len(fit.scales)))
    for left_out in folds.rounds:
        search = fit.search(left_out, run)
        by_fold[left_out] = _importances_of_scales(search, fit.scales)
        objective, estimate = fit.on_all_rows(search)
        # Folds that are a small part of a large table are left out together.
        is_small = len(held) <= _SMALL_SHARE * objective.n_rows
        for some in [left_out] if is_small else [[fold] for fold in left_out]:
            run.report(f"predicting held-out rows, fold {some[0] + 1} of {folds.count}")
            is_own = np.isin(present(held.folds), some)
            kept = objective.without(some) if objective.n_rows > 1 else objective
            outputs[is_own] = held_out_outputs(
                kept, estimate, structure.signs, held.where(is_own), run
            )

    def finish(own: Run) -> CrossFit[FittedTerms]:
        # With one round, the search goes on from there. With several, a new one has every row.
        whole = search if len(folds.rounds) == 1 else fit.search([], own)
        fitted, change = fit.finish(whole, own, held.having(offset=with_offsets(held, outputs)))
        changed = outputs + change
        if fitted.classes is None:
            fitted = replace(fitted, intervals=intervals_from(examples, held, changed, own))
        return CrossFit(fitted, changed[None])

    return Unfinished(outputs, Relevance(fit.scales, by_fold), finish)


class _Fit:
    """The sample and the scales, which every search of one fit shares."""

    def __init__(self, examples: Examples, rows: Rows, structure: Structure, run: Run) -> None:
        schema, n_outputs = examples.schema, examples.targets.n_outputs
        self.n_outputs = 1 if n_outputs == 2 else n_outputs
        if structure.signs and self.n_outputs > 1:
            raise ValueError(f"monotonic_cst needs two classes, but y has {n_outputs}")
        self._examples, self._structure = examples, structure
        self._n_rows, _ = rows.count()
        n_sampled = np.clip(
            _MOST_SAMPLED_CELLS // schema.n_columns, _FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS
        )
        sample = sample_of(rows, int(n_sampled), run.rng).block
        self._sample = sample = sample.having(
            X=np.asfortranarray(sample.X), n_threads=run.n_threads
        )
        self._is_sampled = len(sample) < self._n_rows
        self._rows = rows if self._is_sampled else MemoryRows(sample)
        coded, counts = sample.X, sample.counts
        if self._is_sampled:
            coded, counts = _with_extremes(sample, rows)
        n_behind = rows_an_output(self._n_rows, self.n_outputs)
        scales = choose_scales(coded, counts, schema, n_behind, steady=set(structure.signs))
        self._groups = next((own for own in scales if own.axis.column == schema.group_column), None)
        # Until `finish`, the groups' own column is a constant, which no pair or network reads.
        scales = [
            Scale(own.coarse(1), np.ones(1), None) if own is self._groups else own for own in scales
        ]
        self.scales = with_intraclass(scales, sample)

    def search(self, left_out: list[int], run: Run) -> Search:
        """The terms, as the sample gives them without these folds."""
        block, loss = self._sample, self._examples.targets.training_loss
        if left_out and len(kept := without_folds(block, left_out)):  # One row cannot be spared.
            block = kept
        search = Search(block, loss, self.scales, self.n_outputs, run)
        search.find_terms(self._structure, self._n_rows)
        return search

    def on_all_rows(self, search: Search) -> tuple[Objective, Estimate]:
        """Roughness that was too slight to matter on a sample must earn its place on all rows."""
        estimate, share = search.estimate, search.objective.n_rows / self._n_rows
        if share == 1:
            return search.objective, estimate
        factors = np.ones(len(Role))
        factors[[Role.STEP, Role.SPIKE]] = share if self._is_sampled else 1
        smooths = [replace(smooth, sizes=smooth.sizes * factors) for smooth in estimate.smooths]
        objective = Objective.of(self._rows, search.objective.loss, self.n_outputs)
        return objective.placed_on(estimate.axes), replace(estimate, smooths=smooths)

    def finish(
        self, search: Search, run: Run, held: Block | None = None
    ) -> tuple[FittedTerms, Array]:
        """The model of all the rows, and the change that was made to its intercept.

        The held rows' offsets include their held-out outputs.
        """
        signs = self._structure.signs
        objective, estimate = self.on_all_rows(search)
        if self._is_sampled:
            estimate = maximise_evidence(
                objective, estimate, run, tolerance=ROUGH, counts_overlap=False
            )
        elif objective is not search.objective:
            estimate = maximise_evidence(
                objective, estimate, run, tolerance=FINE, rounds=LATER_ROUNDS
            )
        masses = objective.masses(estimate.axes)
        on_sample = search.objective if self._is_sampled else objective
        errors = standard_errors(objective, on_sample, estimate, masses_of_axes(masses), run)
        if signs:
            estimate = monotone.constrain(objective, estimate, signs, run)
        change = self._change_of_intercept(estimate, held)
        estimate = replace(estimate, intercept=estimate.intercept + change)
        fitted = _as_fitted(self._examples, estimate, signs, masses, errors)
        fitted = _in_the_order_of_columns(fitted, turns_pairs=not self._structure.named_pairs)
        if self._groups:
            fitted = with_group_levels(fitted, self._examples, objective, self._groups, run)
        return fitted, change

    def _change_of_intercept(self, estimate: Estimate, held: Block | None) -> Array:
        targets, intercept = self._examples.targets, estimate.intercept
        terms = [monotone.exactly(term, self._structure.signs) for term in estimate.terms()]
        if targets.loss.link is Link.LOG:
            return balancing_change(
                self._rows,
                targets,
                lambda block: with_offsets(
                    block, sum_of_terms(terms, block.X, block.n_threads) + intercept
                ),
            )
        if held is not None and getattr(targets.loss, "statistic", "mean") != "mean":
            # The blur pushes a quantile outwards, and overfitting pulls it inwards.
            return targets.training_loss.best_constant(held.y - held.offset, held.weights)
        return np.zeros(1)


def _importances_of_scales(search: Search, scales: list[Scale]) -> Array:
    """A pair's importance is shared between its two."""
    estimate = search.estimate
    masses = search.objective.masses(estimate.axes)
    of_terms = importances(purified(estimate.terms(), masses_of_axes(masses))[0], masses)
    places = {(scale.axis.column, scale.axis.cycle): k for k, scale in enumerate(scales)}
    found = np.zeros(len(places))
    for axes, importance in zip(estimate.axes, of_terms, strict=True):
        for axis in axes:
            found[places[axis.column, axis.cycle]] += importance / len(axes)
    return found


def _with_extremes(sample: Block, rows: Rows) -> tuple[Array, Array]:
    """The sample's coded rows and their weights, and two more with each column's true ends."""
    ends = rows.sum(lambda block: _ends(block.X), join=lambda *both: _ends(np.vstack(both)))
    return np.vstack([sample.X, ends]), np.append(sample.counts, [sample.counts.min()] * 2)


def _ends(coded: Array) -> Array:
    return np.array([np.fmin.reduce(coded), np.fmax.reduce(coded)])


def _in_the_order_of_columns(fitted: FittedTerms, *, turns_pairs: bool) -> FittedTerms:
    """The curves, and with `turns_pairs` the two axes of each pair. Pairs keep their own order."""

    def place_of(axis: Axis) -> tuple[int, int]:
        return axis.column, [None, *CYCLES].index(axis.cycle)

    def turned(term: Term) -> Term:
        if not (turns_pairs and place_of(term.axes[0]) > place_of(term.axes[-1])):
            return term
        return Term(term.axes[::-1], np.ascontiguousarray(term.table.swapaxes(1, 2)))

    keys = [place_of(term.axes[0]) if len(term.axes) == 1 else (np.inf, 0) for term in fitted.terms]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    terms, masses, errors = (
        [turned(own[place]) for place in order]
        for own in (fitted.terms, fitted.masses, fitted.errors)
    )
    return replace(fitted, terms=terms, masses=masses, errors=errors, edfs=fitted.edfs[order])


def _as_fitted(
    examples: Examples,
    estimate: Estimate,
    signs: monotone.Signs,
    masses: list[Term],
    errors: list[Term],
) -> FittedTerms:
    target_scale, by_axis = examples.target_scale, masses_of_axes(masses)
    terms = [monotone.exactly(term, signs) for term in estimate.terms()]
    terms = [filled(Term(term.axes, term.table * target_scale), by_axis) for term in terms]
    # A purified pair is no longer monotone on its own, so rounding could undo a constraint.
    terms, means = centred(terms, by_axis) if signs else purified(terms, by_axis)
    return FittedTerms(
        schema=examples.schema,
        targets=examples.targets,
        intercept=estimate.intercept * target_scale + examples.target_shift + means,
        terms=[monotone.exactly(term, signs) for term in terms],  # again, against rounding
        masses=masses,
        errors=[Term(term.axes, term.table * target_scale) for term in errors],
        edfs=np.array([smooth.edf for smooth in estimate.smooths]),
        has_exposure=examples.mean_exposure is not None,
        has_offset=examples.usual_offset is not None,
    )
