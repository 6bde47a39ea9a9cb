"""The whole fit: the additive model, then the members, and then the weights of their blend."""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal.additive.examples import Examples
from shoal.additive.settings import Structure
from shoal.additive.training.design import Run
from shoal.additive.training.fitting import fit_and_hold_out
from shoal.additive.training.search import first_intercept
from shoal.additive.training.units import reported_loss, summed_loss, with_offsets
from shoal.additive.training.widths import intervals_from
from shoal.blend.fitted import FittedBlend
from shoal.blend.recipe import CLASSES, NUMBERS, Recipe, columns_to_read
from shoal.blend.training import train_members
from shoal.blend.weighing import HeldParts, Mixture
from shoal.losses import Link
from shoal.optimize.journal import Journal
from shoal.rows.base import Block
from shoal.supervised.splits import Folds
from shoal.supervised.targets import ClassCoding, balancing_change

_FEWEST_ROWS = 40  # With fewer, the additive model stands alone.


def fit_blend(examples: Examples, run: Run, journal: Journal | None) -> FittedBlend:
    targets, (n_rows, _) = examples.targets, examples.rows.count()
    has_classes, loss = isinstance(targets, ClassCoding), targets.training_loss
    folds = Folds.of(examples.rows.mixed(run.rng), run.rng)
    structure = Structure.of("auto", None, examples.schema)
    terms, of_terms = fit_and_hold_out(examples, folds, structure, run)

    is_read = np.array(
        [columns_to_read(of_terms.scales, own, n_rows) for own in of_terms.importances]
    )
    if not is_read.any() or n_rows < _FEWEST_ROWS or folds.count < 2:
        scored = folds.held.where(folds.is_scored)
        summed = summed_loss(examples, scored, of_terms.outputs[folds.is_scored])
        return FittedBlend.of_terms_alone(terms, reported_loss(examples, scored, summed))

    intercept = first_intercept(folds.held, loss, len(terms.intercept))
    style = CLASSES if has_classes else NUMBERS
    recipe = Recipe.of(of_terms.scales, of_terms.importances, is_read, intercept, style, n_rows)
    members, of_twins = train_members(
        recipe, folds, loss, of_terms.outputs, run=run, journal=journal
    )

    run.report("weighing the blend")
    parts = HeldParts(examples, folds.held, of_terms.outputs, of_twins, len(members.weights))
    share, sharpness, constant = parts.best_mixture()
    stretch, shift = examples.stretch, examples.shift
    fitted = FittedBlend(
        schema=examples.schema,
        terms=terms,
        members=members,
        additive_share=share,
        sharpness=sharpness,
        stretch=stretch,
        offset=(1 - sharpness * share) * shift + stretch * constant,
        losses={},
    )

    def training_outputs(block: Block) -> Array:
        return with_offsets(block, (fitted.unit_links(block.X, block.n_threads) - shift) / stretch)

    change = 0.0
    if targets.loss.link is Link.LOG:  # A mean of logarithms would predict too little.
        change = float(balancing_change(folds.rows, targets, training_outputs)[0])
    losses, outputs = _cross_fitted(parts, folds, change)
    intervals = None if has_classes else intervals_from(examples, folds.held, outputs, run)
    return replace(
        fitted, offset=fitted.offset + stretch * change, losses=losses, intervals=intervals
    )


def _cross_fitted(parts: HeldParts, folds: Folds, change: float) -> tuple[dict[str, float], Array]:
    """The reported losses, and the blend's held outputs. The other folds choose a fold's mix."""
    outputs, summed = (
        np.empty_like(parts.of_terms),
        dict.fromkeys(["additive", "networks", "blend"], 0.0),
    )
    for fold in range(folds.count):
        is_own = folds.held.folds == fold
        own, mixture = parts.where(is_own), parts.where(~is_own).best_mixture()
        mixture = mixture._replace(constant=mixture.constant + change)
        outputs[is_own] = own.outputs(mixture)
        if folds.is_scored[is_own].all():
            for name, each in zip(summed, (Mixture(1), Mixture(0), mixture), strict=True):
                summed[name] += own.loss(each)
    scored = folds.held.where(folds.is_scored)
    return {
        name: reported_loss(parts.examples, scored, own) for name, own in summed.items()
    }, outputs
