"""Tests whether two groups have the same couplings, whatever their levels and their sizes.

The null model gives both groups one set of couplings, and each its own thresholds. New groups are
drawn from it, and fitted as the real ones were. Each difference is divided by a sandwich estimate
of its error, which keeps the test right where the answers vary more than the model says.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from shoal._checks import Array
from shoal.mrf.analysis.refitting import Refit, Refitter, Repeater
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.observations import Observations
from shoal.mrf.fit import pseudolikelihood
from shoal.mrf.fit.solution import Penalty
from shoal.mrf.parameters.base import Parameters, new_seed, upper

# A new group starts as the real one. So many Gibbs sweeps give it the null model's couplings, and
# leave it no time to find a far mode that the pseudo-likelihood did not see.
_SWEEPS = 6
# The model's own variance of a product counts as this many rows beside the observed one.
_PRIOR_ROWS = 50
_PRIOR_DRAWS = 20  # The same, for the mean spread of all statistics beside that of one.


@dataclass(frozen=True)
class _Estimate:
    """One group's couplings of nodes. A continuous node's unit is its conditional deviation."""

    refit: Refit
    units: Array  # what each coupling has been multiplied by
    couplings: Array
    information: Array
    variances: Array
    residuals: Array

    @classmethod
    def of(cls, refit: Refit, l2: float) -> Self:
        layout, weights = refit.model.layout, refit.counts
        nodes, (statistics, means, spreads) = layout.of_nodes, refit.model.moments(refit.completed)
        is_known = refit.rows[:, layout.owners[nodes]] != 0
        units = np.where(layout.n_levels[layout.owners[nodes]] == 0, np.sqrt(spreads[0]), 1)
        residuals, spreads = is_known * (statistics - means) / units, is_known * spreads / units**2

        def products(values: Array, power: int) -> Array:
            return (values.T * weights**power) @ values

        # A coupling's influence function is nearly the product of its two nodes' residuals.
        information, n_rows = products(spreads, 1) + l2, weights.sum()
        observed = products(residuals**2, 2) - products(residuals, 1) ** 2 / n_rows
        noise = (n_rows * observed.clip(0) + _PRIOR_ROWS * products(spreads, 2)) / (
            n_rows + _PRIOR_ROWS
        )
        both = np.outer(units, units)
        couplings = refit.model.couplings[nodes, nodes] * both
        return cls(refit, both, couplings, information, (noise + l2) / information**2, residuals)

    def variance_of_sum(self, factors: Array) -> float:
        """That of the couplings' sum with these factors, over all pairs."""
        weights, residuals = self.refit.counts, self.residuals
        each = np.einsum("ij,ij->i", residuals @ (factors / self.information), residuals) / 2
        return float(np.square(weights * (each - np.average(each, weights=weights))).sum())


class Evidence(NamedTuple):
    """Each statistic has a row for the real groups, and then one for each pair of new ones."""

    fits: Sequence[Refit]
    shared: Array  # the sign of the shared coupling of each pair of nodes
    edges: Array  # for each pair of nodes, larger for a clearer difference
    strength: Array  # the same, for the difference in total strength


def weigh(
    refitters: Sequence[Refitter], weights: Sequence[Array], repeater: Repeater, n_draws: int
) -> Evidence:
    """The refitters must choose no edges. Each of their rows is one case, with its weight."""
    rng, l2 = np.random.default_rng(repeater.seed), refitters[0].settings.l2 or 0.0
    groups = list(zip(refitters, weights, strict=True))
    first, second = (_Estimate.of(own.fit(own.rows, counts, rng), l2) for own, counts in groups)
    layout, known = first.refit.model.layout, refitters[0].known & refitters[1].known
    nodes, owners = layout.of_nodes, layout.owners[layout.of_nodes]
    is_tested = layout.by_statistics(known)[nodes, nodes] & (owners[:, None] != owners)
    shared = _pooled(first, second)
    nulls = [_null_model(own, shared, is_tested, refitters[0]) for own in (first, second)]
    scales = sum(
        np.sqrt(own.information.diagonal() / own.refit.counts.sum()) for own in (first, second)
    )
    scales = np.sqrt(np.outer(scales, scales))  # They turn couplings into about edge weights.

    def statistics(first: _Estimate, second: _Estimate) -> Array:
        differences, pooled = first.couplings - second.couplings, _pooled(first, second)
        # A coupling's size is biased by its noise, and so by the group's size. Its part along the
        # shared sign is not. A sign that is in doubt counts for less.
        noise = 1 / (first.information + second.information)
        factors = is_tested * scales * pooled / np.sqrt(pooled**2 + noise)
        variance = first.variance_of_sum(factors) + second.variance_of_sum(factors)
        total = (factors * differences).sum() / 2 / np.sqrt(variance + 1e-300)
        each = differences / np.sqrt(first.variances + second.variances)
        return np.append(each[np.triu(is_tested)], total)

    def draw(_: int, rng: np.random.Generator) -> Array:
        found = []
        for (refitter, counts), null, real in zip(groups, nulls, (first, second), strict=True):
            states, redrawn = real.refit.completed.copy(), np.zeros_like(refitter.rows)
            null.advance(redrawn, states, _SWEEPS, new_seed(rng), 1)
            rows = states * (refitter.rows != 0)
            found.append(_Estimate.of(refitter.fit(rows, counts, rng, null), l2))
        return statistics(*found)

    table = np.array([statistics(first, second), *repeater.repeat(draw, n_draws, "comparison")])
    squares = (table - table.mean(axis=0)) ** 2
    rows, columns = np.nonzero(np.triu(is_tested))
    edges = _by_pair(squares[:, :-1], owners[rows], owners[columns], layout.n_nodes)
    signs = np.where(
        np.outer(layout.is_signed, layout.is_signed), np.sign(layout.by_pairs(shared)), 1
    )
    return Evidence((first.refit, second.refit), signs * known, edges, squares[:, -1])


def _pooled(first: _Estimate, second: _Estimate) -> Array:
    sums = first.information * first.couplings + second.information * second.couplings
    return sums / (first.information + second.information)


def _null_model(own: _Estimate, shared: Array, is_tested: Array, refitter: Refitter) -> Parameters:
    """With the shared couplings, and the thresholds and covariates' effects that then fit best."""
    model, settings = own.refit.model, refitter.settings
    couplings, nodes = model.couplings.copy(), model.layout.of_nodes
    couplings[nodes, nodes] = np.where(is_tested, shared, own.couplings) / own.units
    data = Dataset.of(Observations(own.refit.completed, own.refit.counts), 1)
    held = Penalty(settings.l2 or 0.0, support=np.zeros((model.n_units,) * 2, bool))
    stopping = replace(settings.stopping, max_iter=200)
    return pseudolikelihood.solve(data, held, model.with_couplings(couplings), stopping).parameters


def _by_pair(squares: Array, firsts: Array, seconds: Array, n_nodes: int) -> Array:
    """Sums each pair's standardised squares, as a normal score. An untested pair has -infinity."""
    usual = squares.mean() if squares.size else 1
    squares = (
        squares
        * (len(squares) + _PRIOR_DRAWS)
        / (squares.sum(axis=0) + _PRIOR_DRAWS * usual + 1e-300)
    )
    numbers = np.zeros((n_nodes, n_nodes), int)
    numbers[upper(n_nodes)] = np.arange(n_pairs := n_nodes * (n_nodes - 1) // 2)
    pairs = numbers[firsts, seconds]
    sizes = np.bincount(pairs, minlength=n_pairs)
    means = np.array([np.bincount(pairs, own, n_pairs) for own in squares]) / sizes.clip(1)
    # Wilson and Hilferty's approximation of the chi-squared distribution.
    variances = 2 / 9 / sizes.clip(1)
    return np.where(sizes, (np.cbrt(means) - 1 + variances) / np.sqrt(variances), -np.inf)
