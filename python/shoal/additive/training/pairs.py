"""Finds the pairs of columns that act together, and starts their terms."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import isqrt

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.additive.training.design import Design, Estimate, SmoothTerm
from shoal.additive.training.objective import Objective
from shoal.additive.training.priors import Role, pair_prior
from shoal.supervised.knots import Scale, rows_an_output
from shoal.supervised.members import Run
from shoal.tables.terms import Layout, side_by_side

Pair = tuple[Scale, Scale]

_COLUMNS_SCREENED = 24  # those with the strongest curves
_LEAST_PARAMETERS = 2  # of a pair that is kept
_SCREENING_NODES, _SCREENING_REACH = 6, 0.5
_REACH = 0.3
_FEWEST_KNOTS, _MOST_KNOTS = 4, 32
_MOST_LEVELS = 12  # In a pair, a category's rarer levels form one group.
# Each pair is tried with these variances, as multiples of the variance of the intercept's estimate.
_TRIAL_SIZES = np.array([10.0, 100.0, 1000.0])


def best_pairs(
    objective: Objective,
    curves: Estimate,
    scales: Sequence[Scale],
    count: int,
    run: Run,
    n_rows: float,
) -> list[SmoothTerm]:
    """Up to `count`. `curves` has a term for each scale, and `n_rows` is the whole table's."""
    usable = [
        place
        for place, scale in enumerate(scales)
        if scale.axis.n_values > 1 and not scale.is_score
    ]
    strengths = _strengths(objective, curves, curves.smooths)
    usable.sort(key=lambda place: -strengths[place])
    screened = sorted(usable[: max(_COLUMNS_SCREENED, isqrt(2 * count) + 2)])
    candidates = list(combinations([scales[place] for place in screened], 2))
    if not candidates or not count:
        return []
    run.report(f"screening {len(candidates):,} pairs")
    gains, sizes = _screen(objective, curves, candidates, run)
    chosen = np.argsort(-gains, kind="stable")[:count]
    smooths = _started(
        [candidates[place] for place in chosen], sizes[chosen], n_rows, objective.n_outputs
    )
    selection_cost = float(np.log(len(candidates) / len(chosen)))
    return [replace(smooth, selection_cost=selection_cost) for smooth in smooths]


def named_pairs(
    objective: Objective, curves: Estimate, pairs: Sequence[Pair], run: Run, n_rows: float
) -> list[SmoothTerm]:
    if not pairs:
        return []
    _, sizes = _screen(objective, curves, pairs, run)
    return _started(pairs, sizes, n_rows, objective.n_outputs)


def without_weak_pairs(
    objective: Objective, estimate: Estimate, least_strength: float
) -> list[SmoothTerm]:
    """The curves, and the pairs that have some parameters and pass this in `_strengths`."""
    pairs = [smooth for smooth in estimate.smooths if smooth.is_pair]
    strong = [
        pair
        for pair, strength in zip(pairs, _strengths(objective, estimate, pairs), strict=True)
        if strength > least_strength and pair.edf > _LEAST_PARAMETERS
    ]
    return [smooth for smooth in estimate.smooths if not smooth.is_pair] + strong


def _strengths(
    objective: Objective, estimate: Estimate, smooths: Sequence[SmoothTerm]
) -> list[float]:
    """By about how many standard deviations each term fits the rows better than noise would.

    Twice the fall in the penalised loss that a term brings has, for noise, a mean and a variance
    that are both near the term's effective number of parameters.
    """
    layout = Layout.of(estimate.axes, objective.axes)
    expansion = objective.expand(layout, side_by_side(estimate.terms()), estimate.intercept)
    terms = [smooth.term() for smooth in smooths]
    along_each = expansion.along_each(
        Layout.of([term.axes for term in terms], objective.axes), terms
    )
    found = []
    for smooth, slope, curvature, at_intercept in zip(smooths, *along_each, strict=True):
        mean_part = (at_intercept**2 / (expansion.intercept_curvature + 1e-6)).sum()
        # At the optimum, the penalty's gradient is the opposite of the loss's.
        fall = curvature - slope - mean_part
        noise = estimate.noise * estimate.dispersion.inflation(smooth.intraclass)
        found.append(float(fall / noise - smooth.edf) / (smooth.edf + 1) ** 0.5)
    return found


def _screen(
    objective: Objective, curves: Estimate, pairs: Sequence[Pair], run: Run
) -> tuple[Array, Array]:
    """How much a coarse table for each pair would add to the curves, and its best size."""
    involved = dict.fromkeys(scale for pair in pairs for scale in pair)
    coarse = {scale: scale.coarse(_SCREENING_NODES) for scale in involved}
    axes = [(coarse[first], coarse[second]) for first, second in pairs]
    smooths = [
        SmoothTerm.start(own, pair_prior(*own, _SCREENING_REACH), objective.n_outputs)
        for own in axes
    ]
    objective = objective.placed_on([*curves.axes, *axes])
    layout = Layout.of(curves.axes, objective.axes)
    expansion = objective.expand(layout, side_by_side(curves.terms()), curves.intercept)
    design = Design(smooths, objective.axes)
    gradient, grams = expansion.gradient(design.layout), expansion.grams(design.layout)
    firsts = design.n_variables.cumsum() - design.n_variables
    sizes = _TRIAL_SIZES * curves.noise / max(expansion.intercept_curvature.mean(), 1e-6)
    inflations = curves.dispersion.inflation(np.array(list(map(_intraclass, pairs))))

    def gains_at(size: float) -> Array:
        penalties = np.full(gradient.shape, curves.noise / size)
        posterior = core.TermPosterior(design.kernel, grams, penalties, run.n_threads)
        prior = core.TermPosterior(design.kernel, 0 * grams, penalties, run.n_threads)
        step = posterior.solve(gradient, run.n_threads)
        fall = np.add.reduceat((gradient * step).sum(axis=0), firsts) / 2
        price = (posterior.log_determinants() - prior.log_determinants()).sum(axis=0) / 2
        # The curves have taken their part of the fall already, so only half of the price is due.
        return fall / (curves.noise * inflations) - price / 2

    gains = np.array([gains_at(size) for size in sizes])
    return gains.max(axis=0), sizes[gains.argmax(axis=0)] * inflations


def _intraclass(pair: Pair) -> float:
    """A pair varies with both of its columns, and can stand in for the curve of either."""
    return (pair[0].intraclass + pair[1].intraclass) / 2


def _started(
    pairs: Sequence[Pair], sizes: Array, n_rows: float, n_outputs: int
) -> list[SmoothTerm]:
    n_knots = int(
        np.clip(1.4 * rows_an_output(n_rows, n_outputs) ** (1 / 3), _FEWEST_KNOTS, _MOST_KNOTS)
    )
    axes = {
        scale: scale.coarse(_MOST_LEVELS if scale.places is None else n_knots)
        for scale in dict.fromkeys(scale for pair in pairs for scale in pair)
    }
    smooths = []
    for (first, second), size in zip(pairs, sizes, strict=True):
        own = axes[first], axes[second]
        smooth = SmoothTerm.start(
            own, pair_prior(*own, _REACH), n_outputs, _intraclass((first, second))
        )
        smooth.sizes[Role.PAIR] = size
        smooths.append(smooth)
    return smooths
