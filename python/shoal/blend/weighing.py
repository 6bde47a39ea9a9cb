"""Weighs the additive model against the networks, by their predictions of held-out rows."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from shoal._checks import Array
from shoal.losses import Link, RegressionLoss
from shoal.rows.base import Block
from shoal.supervised.clusters import cluster_numbers
from shoal.supervised.decoding import summed_loss, with_offsets
from shoal.supervised.examples import Examples
from shoal.supervised.replicates import loss_of_mean

# What is expected of the additive model's share, and of a classifier's 1 / T, and how firmly.
# They were chosen on the benchmark's tables, where the loss is nearly flat round them.
_USUAL_SHARE, _SHARE_PRECISION = 0.5, 10
_USUAL_INVERSE_TEMPERATURE, _TEMPERATURE_PRECISION = 0.97, 50
_SEARCH = {"method": "bounded", "options": {"xatol": 0.003}}


class Mixture(NamedTuple):
    share: float  # the additive model's
    inverse_temperature: float = 1.0
    constant: float = 0.0

    def outputs(self, of_terms: Array, of_networks: Array) -> Array:
        mean = self.share * of_terms + (1 - self.share) * of_networks
        return self.inverse_temperature * mean + self.constant


@dataclass(frozen=True)
class HeldParts:
    """Held rows, and each part's outputs for them."""

    examples: Examples
    block: Block
    of_terms: Array
    of_replicates: Array
    n_networks: int

    def where(self, is_wanted: Array) -> "HeldParts":
        parts = (
            self.block.where(is_wanted),
            self.of_terms[is_wanted],
            self.of_replicates[:, is_wanted],
        )
        return HeldParts(self.examples, *parts, self.n_networks)

    def outputs(self, mixture: Mixture) -> Array:
        return mixture.outputs(self.of_terms, self.of_replicates.mean(axis=0))

    def loss(self, mixture: Mixture) -> float:
        """The summed training loss, were all the networks' mean in this mixture."""
        loss = partial(summed_loss, self.examples, self.block)
        replicates = mixture.outputs(self.of_terms, self.of_replicates)
        return float(loss_of_mean(loss, replicates, self.n_networks))

    def best_mixture(self) -> Mixture:
        """The most probable one. Classes have a temperature, and a quantile has a constant."""
        block, loss = self.block, self.examples.targets.training_loss
        has_classes = loss.link is Link.SOFTMAX
        weights = np.bincount(cluster_numbers(block), block.counts)
        n_effective = weights.sum() ** 2 / (weights @ weights)  # Kish's, of the clusters

        def cost(share: float, inverse_temperature: float) -> float:
            prior = _SHARE_PRECISION * (share - _USUAL_SHARE) ** 2
            prior += (
                _TEMPERATURE_PRECISION * (inverse_temperature - _USUAL_INVERSE_TEMPERATURE) ** 2
            )
            mean = self.loss(Mixture(share, inverse_temperature)) / weights.sum()
            # A regression's noise is unknown, and is at its likeliest value for each share.
            return float(n_effective * (mean if has_classes else np.log(mean + 1e-100) / 2) + prior)

        usual = _USUAL_INVERSE_TEMPERATURE if has_classes else 1.0
        share = minimize_scalar(cost, bounds=(0, 1), args=(usual,), **_SEARCH).x
        if not isinstance(loss, RegressionLoss):
            inverse_temperature = minimize_scalar(
                partial(cost, share), bounds=(0.2, 3), **_SEARCH
            ).x
            return Mixture(float(share), float(inverse_temperature))
        if loss.statistic == "mean" or loss.link is Link.LOG:
            return Mixture(float(share))
        residuals = block.y - with_offsets(block, self.outputs(Mixture(share)))
        return Mixture(float(share), 1.0, float(loss.best_constant(residuals, block.weights)[0]))
