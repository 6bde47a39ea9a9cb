"""Weighs the additive model against the networks, by their predictions of held-out rows."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from shoal._checks import Array
from shoal.additive.examples import Examples
from shoal.additive.training.units import summed_loss, with_offsets
from shoal.blend.twins import loss_of_mean
from shoal.losses import Link, Quantile
from shoal.rows.base import Block
from shoal.supervised.clusters import cluster_numbers

# What is expected of the additive model's share, and of a classifier's sharpness, and how firmly.
# They were chosen on the benchmark's tables, where the loss is nearly flat round them.
_USUAL_SHARE, _SHARE_FIRMNESS = 0.5, 10
_USUAL_SHARPNESS, _SHARPNESS_FIRMNESS = 0.97, 50
_SEARCH = {"method": "bounded", "options": {"xatol": 0.003}}


class Mixture(NamedTuple):
    share: float  # the additive model's
    sharpness: float = 1.0
    constant: float = 0.0

    def outputs(self, of_terms: Array, of_members: Array) -> Array:
        mean = self.share * of_terms + (1 - self.share) * of_members
        return self.sharpness * mean + self.constant


@dataclass(frozen=True)
class HeldParts:
    """Held rows, and each part's outputs for them."""

    examples: Examples
    block: Block
    of_terms: Array
    of_twins: Array
    n_members: int

    def where(self, is_wanted: Array) -> "HeldParts":
        parts = self.block.where(is_wanted), self.of_terms[is_wanted], self.of_twins[:, is_wanted]
        return HeldParts(self.examples, *parts, self.n_members)

    def outputs(self, mixture: Mixture) -> Array:
        return mixture.outputs(self.of_terms, self.of_twins.mean(axis=0))

    def loss(self, mixture: Mixture) -> float:
        """The summed training loss, were all the members' mean in this mixture."""
        loss = partial(summed_loss, self.examples, self.block)
        twins = mixture.outputs(self.of_terms, self.of_twins)
        return float(loss_of_mean(loss, twins, self.n_members))

    def best_mixture(self) -> Mixture:
        """The most probable one. Only a classifier has a sharpness, and a quantile a constant."""
        block, loss = self.block, self.examples.targets.loss
        has_classes = loss.link is Link.SOFTMAX
        weights = np.bincount(cluster_numbers(block), block.counts)
        n_effective = weights.sum() ** 2 / (weights @ weights)  # Kish's, of the clusters

        def cost(share: float, sharpness: float) -> float:
            prior = _SHARE_FIRMNESS * (share - _USUAL_SHARE) ** 2
            prior += _SHARPNESS_FIRMNESS * (sharpness - _USUAL_SHARPNESS) ** 2
            mean = self.loss(Mixture(share, sharpness)) / weights.sum()
            # A regression's noise is unknown, and is at its likeliest value for each share.
            return float(n_effective * (mean if has_classes else np.log(mean + 1e-100) / 2) + prior)

        usual = _USUAL_SHARPNESS if has_classes else 1.0
        share = minimize_scalar(cost, bounds=(0, 1), args=(usual,), **_SEARCH).x
        if has_classes:
            sharpness = minimize_scalar(partial(cost, share), bounds=(0.2, 3), **_SEARCH).x
            return Mixture(float(share), float(sharpness))
        if not isinstance(loss, Quantile):
            return Mixture(float(share))
        residuals = block.y - with_offsets(block, self.outputs(Mixture(share)))
        return Mixture(float(share), 1.0, float(loss.best_constant(residuals, block.weights)[0]))
