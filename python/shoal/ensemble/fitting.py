"""The whole fit: the additive model, then the members, and then the weights of their blend."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar

from shoal._checks import Array
from shoal.additive.examples import Examples
from shoal.additive.settings import Structure
from shoal.additive.training import fitting as additive
from shoal.additive.training.design import Run
from shoal.additive.training.folds import Folds
from shoal.additive.training.objective import row_losses, row_weights
from shoal.additive.training.scatter import learn_scatter
from shoal.additive.training.units import in_users_units, link_scale
from shoal.ensemble.fitted import FittedBlend
from shoal.ensemble.recipe import CLASSES, NUMBERS, Recipe, columns_to_read
from shoal.ensemble.training import train_members
from shoal.losses import Link, Loss, Quantile, Squared
from shoal.optimize.journal import Journal
from shoal.rows.base import Block
from shoal.rows.targets import ClassCoding

_N_FOLDS = 10
_USUAL_MEMBERS, _SMALL_TABLE = 5, 500  # A small table gets a member for every fold.
_FEWEST_ROWS = 40  # With fewer, the additive model stands alone.
# What is expected of the additive model's share, and of the blend's sharpness, and how firmly.
_USUAL_SHARE, _SHARE_FIRMNESS, _SHARPNESS_FIRMNESS = 0.4, 12, 50
_USUAL_SHARPNESS = 0.95
# The additive model chose its pairs and its smoothness on the held rows too, which flatters it.
_LARGEST_SHARE = 0.85
# A held row is predicted by one member, and a new row by their mean, which is better. So the odds
# of the members' share are raised by this factor.
_ENSEMBLE_BONUS = 2.5


def fit_blend(examples: Examples, run: Run, journal: Journal | None) -> FittedBlend:
    examples = replace(examples, rows=examples.rows.mixed(run.rng).with_weight())
    targets, (n_rows, total_weight) = examples.targets, examples.rows.count()
    has_classes, loss = isinstance(targets, ClassCoding), targets.training_loss
    solution = additive.solve(examples, Structure.of("auto", None, examples.schema), run)
    examples = replace(examples, rows=solution.rows)
    n_members = _N_FOLDS if n_rows < _SMALL_TABLE else _USUAL_MEMBERS
    folds = Folds.of(examples.rows, n_members, _N_FOLDS, run.rng)
    terms, of_terms = additive.finish(examples, solution, folds, run)

    intercept = additive.first_intercept(folds.held, loss, len(terms.intercept))
    importances = _importances_of_scales(solution, terms.importances())
    read = sorted(columns_to_read(solution.scales, importances, n_rows))
    scales = [solution.scales[place] for place in read]
    del solution
    if not read or total_weight < _FEWEST_ROWS or len(set(folds.of_held)) < n_members:
        alone = _held_out_loss(examples, folds.held, of_terms)
        return FittedBlend.of_terms_alone(terms, alone)

    style = CLASSES if has_classes else NUMBERS
    recipe = Recipe.of(scales, importances[read], intercept, style, n_rows)
    members, of_members = train_members(
        recipe, examples.rows, folds, loss, run=run, journal=journal
    )
    run.report("weighing the blend")
    share, sharpness = _weigh(folds.held, loss, of_terms, of_members)
    blended = sharpness * (share * of_terms + (1 - share) * of_members)
    offset = np.zeros(1)
    if isinstance(loss, Quantile):
        offset = loss.best_constant(folds.held.y - blended, folds.held.weights)
    blended += offset
    held_out = {"additive": of_terms, "networks": of_members, "blend": blended}

    share /= share + _ENSEMBLE_BONUS * (1 - share)
    stretch, shift = link_scale(examples)
    fitted = FittedBlend(
        schema=examples.schema,
        terms=terms,
        members=members,
        additive_share=share,
        sharpness=sharpness,
        stretch=stretch,
        offset=float((1 - share) * shift + stretch * offset[0]),
        losses={name: _held_out_loss(examples, folds.held, own) for name, own in held_out.items()},
    )
    if has_classes:
        return fitted
    if targets.loss.link is Link.LOG:
        found, expected = examples.rows.sum(_totals, fitted, shift)
        fitted = replace(fitted, offset=fitted.offset + float(np.log(found / expected)))
    block, links = in_users_units(examples, folds.held, blended)
    return replace(fitted, scatter=learn_scatter(examples.schema, targets.loss, block, links, run))


def _importances_of_scales(solution: additive.Solution, of_terms: Array) -> Array:
    places = {(scale.axis.column, scale.axis.cycle): k for k, scale in enumerate(solution.scales)}
    found = np.zeros(len(places))
    for axes, importance in zip(solution.estimate.axes, of_terms, strict=True):
        for axis in axes:
            found[places[axis.column, axis.cycle]] += importance / len(axes)
    return found


def _weigh(held: Block, loss: Loss, of_terms: Array, of_members: Array) -> tuple[float, float]:
    """The additive model's share, and for classes, the factor that calibrates the blend."""
    weights, has_classes = row_weights(held), loss.link is Link.SOFTMAX

    def summed_loss(share: float, sharpness: float) -> float:
        outputs = sharpness * (share * of_terms + (1 - share) * of_members)
        return float(weights @ row_losses(loss, held.y, outputs))

    nat = 1.0 if has_classes else max(2 * summed_loss(0.5, 1) / weights.sum(), 1e-100)

    usual = _USUAL_SHARPNESS if has_classes else 1.0

    def surprise(share: float, sharpness: float) -> float:
        prior = _SHARE_FIRMNESS * (share - _USUAL_SHARE) ** 2
        return (
            summed_loss(share, sharpness) / nat
            + prior
            + _SHARPNESS_FIRMNESS * (sharpness - usual) ** 2
        )

    search = {"method": "bounded", "options": {"xatol": 0.002}}
    share, sharpness = _USUAL_SHARE, usual
    for _ in range(2 if has_classes else 1):
        share = minimize_scalar(surprise, bounds=(0, _LARGEST_SHARE), args=(sharpness,), **search).x
        if has_classes:
            sharpness = minimize_scalar(partial(surprise, share), bounds=(0.2, 3), **search).x
    return float(share), float(sharpness)


def _held_out_loss(examples: Examples, held: Block, outputs: Array) -> float:
    """The log loss, the RMSE, the mean pinball loss or the mean deviance, in the user's units."""
    loss = examples.targets.loss
    if loss.link is Link.SOFTMAX:
        return float(np.average(row_losses(loss, held.y, outputs), weights=held.weights))
    if loss.link is not Link.LOG:
        mean = np.average(row_losses(loss, held.y, outputs), weights=held.weights)
        return float(
            link_scale(examples)[0] * (np.sqrt(2 * mean) if isinstance(loss, Squared) else mean)
        )
    block, links = in_users_units(examples, held, outputs)
    exposures = np.ones(len(block)) if block.extra is None else block.extra
    rates, log_rates = block.y / exposures, links - np.log(exposures)
    deviances = 2 * exposures * row_losses(loss, rates[:, None], log_rates[:, None])
    return float(np.average(deviances, weights=held.weights))


def _totals(block: Block, fitted: FittedBlend, shift: float) -> tuple[float, float]:
    """Of the targets and of the predictions. A mean of logarithms would predict too little."""
    weights, links = row_weights(block), fitted.links(block.X, None, block.n_threads)
    return float(weights @ block.y[:, 0]), float(weights @ np.exp(links[:, 0] - shift))
