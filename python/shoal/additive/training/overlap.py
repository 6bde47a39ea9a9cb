"""Measures how far the terms overlap, so that a parameter that several share is counted once.

A term's own posterior counts its effective parameters as if the other terms were known. Correlated
columns, and pairs that have a column in common, would then be smoothed too much. The true count is
a trace, which Hutchinson's method estimates: draw a model from the prior, fit its outputs, and see
how much of each contrast comes back.
"""

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.additive.training.newton import Newton

_TOLERANCE = 0.04  # in log-likelihood for each effective parameter
_POOLING = 10  # A group with this many parameters takes half of its estimate from its role's.


class Probe:
    """One draw from the prior. It keeps its signs and its fit from one round to the next."""

    def __init__(self, newton: Newton, rng: np.random.Generator) -> None:
        self._newton = newton
        self._signs = rng.choice([-1.0, 1.0], newton.penalties.shape)
        self._fit = np.zeros_like(newton.weights)
        # With no rows, solving the prior turns any contrasts back into their variables.
        self._penalties, no_rows = newton.penalties[:1], np.zeros_like(newton.grams[:1])
        self._prior = core.TermPosterior(newton.design.kernel, no_rows, self._penalties, 1)

    def own_shares(self, determined: Array, noise: float) -> Array:
        """The part of each contrast's count of parameters that no other term shares."""
        design = self._newton.design
        excess = design.by_role(self._excess(noise, _TOLERANCE * noise * determined.sum()))
        counts = design.by_role(determined)
        usual = excess.sum(axis=0) / (counts.sum(axis=0) + _POOLING)
        kept = np.clip(1 - (excess + _POOLING * usual) / (counts + _POOLING), 0.1, 1)
        return kept[design.term_of, design.roles]

    def _excess(self, noise: float, tolerance: float) -> Array:
        """For each contrast, a noisy estimate of how much its own term's count is too high."""
        newton, kernel = self._newton, self._newton.design.kernel
        deviations = np.sqrt(noise / newton.penalties)
        contrasts = self._signs * deviations
        pull = kernel.from_contrasts(newton.penalties * contrasts)
        drawn = np.zeros_like(self._fit)
        for own, of_output in zip(
            drawn, kernel.from_contrasts(self._penalties * contrasts), strict=True
        ):
            own[:-1] = self._prior.solve(of_output[None], 1)
        alone = contrasts - kernel.contrasts(newton.posterior.solve(pull, newton.n_threads))
        residual = newton.hessian_times(drawn - self._fit)
        residual[:, :-1] -= pull
        self._fit += newton.solve(residual, tolerance)[0]
        together = kernel.contrasts(self._fit[:, :-1])
        return ((alone - together) * self._signs / deviations).sum(axis=0)
