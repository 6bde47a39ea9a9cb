"""The whole fit: the additive model, the networks beside its last steps, and their weights."""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal.additive import member as additive
from shoal.blend.fitted import FittedBlend
from shoal.blend.weighing import HeldParts, Mixture
from shoal.losses import Link
from shoal.neural import member as neural
from shoal.optimize.journal import Journal
from shoal.rows.base import Block
from shoal.supervised.decoding import reported_loss, summed_loss, with_offsets
from shoal.supervised.examples import Examples
from shoal.supervised.members import CrossFit, Relevance, Run
from shoal.supervised.splits import Folds
from shoal.supervised.target_coding import ClassCoding, balancing_change
from shoal.tables.terms import sum_of_terms


def fit_blend(
    examples: Examples, signs: dict[int, int], run: Run, journal: Journal | None
) -> FittedBlend:
    targets, folds = examples.targets, Folds.of(examples.rows.mixed(run.rng), run.rng)
    begun = additive.cross_fit(examples, folds, signs, run)
    with begun.finishing(run, is_beside=run.n_threads > 1 or not folds.rows.is_local) as finished:
        if signs:
            networks = _beside_monotone(
                examples, folds, finished(), begun.relevance, signs, run, journal
            )
        else:
            networks = neural.cross_fit(
                examples, folds, begun.relevance, begun.outputs, run, journal
            )
        terms = finished()
    (of_terms,) = terms.outputs
    if networks is None:
        scored = folds.held.where(folds.is_scored)
        summed = summed_loss(examples, scored, of_terms[folds.is_scored])
        return FittedBlend.of_terms_alone(
            terms.member, reported_loss(examples, scored, summed), signs
        )

    run.report("weighing the blend")
    parts = HeldParts(examples, folds.held, of_terms, networks.outputs, networks.n_averaged)
    share, inverse_temperature, constant = parts.best_mixture()
    target_scale, shift = examples.target_scale, examples.target_shift
    fitted = FittedBlend(
        schema=examples.schema,
        terms=terms.member,
        networks=networks.member,
        share=share,
        inverse_temperature=inverse_temperature,
        target_scale=target_scale,
        constant=(1 - inverse_temperature * share) * shift + target_scale * constant,
        losses={},
        signs=signs,
    )

    def training_outputs(block: Block) -> Array:
        return with_offsets(
            block, (fitted.unit_links(block.X, block.n_threads) - shift) / target_scale
        )

    change = 0.0
    if targets.loss.link is Link.LOG:  # A mean of logarithms would predict too little.
        change = float(balancing_change(folds.rows, targets, training_outputs)[0])
    losses, outputs = _cross_fitted(parts, folds, change)
    intervals = None
    if not isinstance(targets, ClassCoding):
        intervals = additive.intervals_from(examples, folds.held, outputs, run)
    return replace(
        fitted, constant=fitted.constant + target_scale * change, losses=losses, intervals=intervals
    )


def _beside_monotone(
    examples: Examples,
    folds: Folds,
    terms: CrossFit[additive.FittedTerms],
    relevance: Relevance,
    signs: dict[int, int],
    run: Run,
    journal: Journal | None,
) -> CrossFit[neural.Ensemble] | None:
    """Networks cannot be kept monotone, so they get such columns' terms as an offset, no more."""
    monotone = [t for t in terms.member.terms if any(axis.column in signs for axis in t.axes)]

    def known(block: Block) -> Array:
        return sum_of_terms(monotone, block.X, block.n_threads) / (examples.target_scale or 1)

    def with_known(block: Block) -> Block:
        return block.having(offset=with_offsets(block, known(block))[:, 0])

    free = [k for k, scale in enumerate(relevance.scales) if scale.axis.column not in signs]
    relevance = Relevance([relevance.scales[k] for k in free], relevance.importances[:, free])
    of_held = known(folds.held)
    folds = replace(folds, rows=folds.rows.map(with_known), held=with_known(folds.held))
    found = neural.cross_fit(examples, folds, relevance, terms.outputs[0] - of_held, run, journal)
    return found and replace(found, outputs=found.outputs + of_held)


def _cross_fitted(parts: HeldParts, folds: Folds, change: float) -> tuple[dict[str, float], Array]:
    """The reported losses, and the blend's held outputs. The other folds choose a fold's mix."""
    outputs, summed = (
        np.empty_like(parts.of_terms),
        dict.fromkeys(["additive", "networks", "blend"], 0.0),
    )
    for fold in range(folds.count):
        is_own = folds.is_held_in(fold)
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
