"""The distribution of a new row's target round its prediction, which gives the intervals.

It is learned from held-out predictions. Each `bounds` takes the rows as a `Query`, and two
probabilities. It returns the target's two quantiles for each row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import stats
from scipy.optimize import brentq, minimize_scalar
from scipy.special import ndtri

from shoal._checks import Array
from shoal.losses import Deviance, Link, Loss, Tweedie
from shoal.rows.base import Block
from shoal.supervised.clusters import cluster_numbers
from shoal.supervised.splits import choose_held
from shoal.tables.axes import Term
from shoal.tables.terms import sum_of_terms

_MOST_QUANTILES = 2000
_TAIL_LENGTHS = np.arange(1, 41) / 2  # Each tail is listed down to e^-20 of its probability.
_MOST_LOG_VARIANCE = 20  # Past this, a count's or an amount's bounds have no meaning left.


class Query(NamedTuple):
    coded: Array
    links: Array  # of the predictions, with the exposure and the offset
    exposures: Array
    added_variances: Array  # of the links, from `novelty.py`
    is_known_group: Array


@dataclass(frozen=True)
class Residuals:
    """For a continuous target. A residual has the same shape in every row, times the row's width.

    The logarithm of the width is an additive model of `width_columns`.
    """

    is_logarithmic: bool  # whether the residuals are those of the target's logarithm
    terms: list[Term]
    probabilities: Array
    quantiles: Array  # of the residuals, once each is divided by its width
    known_group_factor: float  # on the width, for a group whose own level the model has learned

    def bounds(self, rows: Query, shares: Array) -> Array:
        columns = width_columns(rows.coded, rows.links, rows.exposures)
        widths = np.exp(sum_of_terms(self.terms, columns, 1))
        widths[rows.is_known_group] *= self.known_group_factor
        *ends, median = np.interp([*shares, 0.5], self.probabilities, self.quantiles)
        added = np.sqrt(rows.added_variances)[:, None] * ndtri(shares)
        reaches = np.sign(shares - 0.5) * np.hypot(widths * (np.array(ends) - median), added)
        found = rows.links[:, None] + widths * median + reaches
        with np.errstate(over="ignore"):
            return np.exp(found) if self.is_logarithmic else found


@dataclass(frozen=True)
class Counts:
    """A negative binomial count, whose variance is mean + excess * mean^2."""

    excess: float

    def bounds(self, rows: Query, shares: Array) -> Array:
        means = np.exp(_extreme_links(rows, shares))
        if self.excess < 1e-9:
            return stats.poisson.ppf(shares, means)
        return stats.nbinom.ppf(shares, 1 / self.excess, 1 / (1 + self.excess * means))


@dataclass(frozen=True)
class Amounts:
    """An amount that is 0 if no event occurs, as in Tweedie's model, and otherwise is gamma."""

    power: float  # of the variance
    frequency: float  # the mean number of events, for an exposure and a predicted rate of 1
    shape: float  # of the gamma distribution

    def chances(self, links: Array, exposures: Array) -> Array:
        """Of an amount above 0."""
        events = np.exp((2 - self.power) * links) * exposures ** (self.power - 1)
        return np.maximum(-np.expm1(-self.frequency * events), 1e-300)

    def bounds(self, rows: Query, shares: Array) -> Array:
        links = _extreme_links(rows, shares)
        chances = self.chances(links, rows.exposures[:, None])
        above = np.minimum((1 - shares) / chances, 1)
        return stats.gamma.isf(above, self.shape) / self.shape * np.exp(links) / chances


Intervals: TypeAlias = Residuals | Counts | Amounts
# For each block, curves of its X for the logarithm of the mean of its y. All share their axes.
WidthFit: TypeAlias = Callable[[list[Block]], list[list[Term]]]


def width_columns(coded: Array, links: Array, exposures: Array) -> Array:
    """Noise often grows with the prediction, and falls with the exposure, so both are added."""
    return np.column_stack([coded, np.clip(links, -1e300, 1e300), exposures])


def learn_intervals(
    loss: Loss, held: Block, links: Array, fit_widths: WidthFit, rng: np.random.Generator
) -> Intervals:
    """`held` has coded rows, and as y a vector of their targets, in the user's units.

    `links` are those of their predictions, by fits that neither saw nor chose anything on them.
    """
    # No row's weight may be over sqrt(n) times the mean, as in truncated importance sampling.
    counts = np.minimum(held.counts, held.counts.mean() * len(held) ** 0.5)
    targets, exposures = held.y, np.ones(len(held)) if held.exposure is None else held.exposure
    if loss.link is Link.LOG:
        power = loss.variance_power if isinstance(loss, Deviance) else Tweedie.power
        if power == 1 and np.allclose(targets, targets.round(), 1e-12, 0):
            return _counts(targets, np.exp(links), counts)
        if not targets.all():
            return _amounts(targets, links, exposures, counts, power)
        targets = np.log(targets)

    residuals, columns = targets - links, width_columns(held.X, links, exposures)
    # A stretch of time was predicted as a whole, so its errors are alike in size throughout.
    groups = held.groups if held.times is None else held.folds
    sizes = Block(columns, abs(residuals), counts, groups=groups, n_threads=held.n_threads)
    terms, log_widths = _cross_fitted_widths(sizes, fit_widths, rng)
    standardised = residuals / np.exp(log_widths)
    return Residuals(
        loss.link is Link.LOG,
        terms,
        *_distribution(standardised, counts),
        _known_group_factor(standardised, cluster_numbers(held)),
    )


def _extreme_links(rows: Query, shares: Array) -> Array:
    """Rows by the two bounds. A novel row's link is moved to the same quantile as its target."""
    deviations = np.sqrt(np.minimum(rows.added_variances, _MOST_LOG_VARIANCE))
    return rows.links[:, None] + deviations[:, None] * ndtri(shares)


def _counts(targets: Array, means: Array, counts: Array) -> Counts:
    """By the method of moments, with each row weighted by the inverse of its variance's square."""
    surplus, excess = (targets - means) ** 2 - means, 0.0
    for _ in range(5):
        weights = counts / (1 + excess * means) ** 2
        excess = max(float(weights @ surplus / (weights @ means**2)), 0.0)
    return Counts(excess)


def _amounts(
    targets: Array, links: Array, exposures: Array, counts: Array, power: float
) -> Amounts:
    is_positive = targets > 0
    wanted = np.clip(np.average(is_positive, weights=counts), 1e-9, 1 - 1e-9)

    def chances(log_frequency: float) -> Array:
        return Amounts(power, np.exp(log_frequency), 1).chances(links, exposures)

    with np.errstate(over="ignore"):
        log_frequency = brentq(
            lambda at: np.average(chances(at), weights=counts) - wanted, -700, 700
        )
    # The shape comes from the gamma deviance, which one huge amount sways less than the variance.
    ratios = (targets * chances(log_frequency) / np.exp(links))[is_positive]
    deviance = 1.0
    if len(ratios) > 1:
        deviance = max(np.average(ratios - 1 - np.log(ratios), weights=counts[is_positive]), 1e-9)
    shape = (3 - deviance + np.sqrt((deviance - 3) ** 2 + 24 * deviance)) / (12 * deviance)
    return Amounts(power, float(np.exp(log_frequency)), float(shape))


def _cross_fitted_widths(
    sizes: Block, fit_widths: WidthFit, rng: np.random.Generator
) -> tuple[list[Term], Array]:
    """Curves for the logarithm of the width, and each row's value from curves that never saw it.

    Each half of the clusters gets curves of its own, and the result is their mean, shrunk as far as
    each half's curves fail to predict the other half.
    """
    is_held = choose_held(sizes, 0.5, rng)
    if not is_held.any():
        return fit_widths([sizes])[0], np.zeros(len(sizes))
    first, second = fit_widths([sizes.where(is_held), sizes.where(~is_held)])
    by_first, by_second = (sum_of_terms(own, sizes.X, sizes.n_threads) for own in (first, second))
    held_out = np.where(is_held, by_second[:, 0], by_first[:, 0])
    shares = sizes.counts / sizes.total_weight

    def cost(slope: float) -> float:
        """Of Laplace's distribution, with its scale at its best."""
        logs = slope * held_out
        return float(np.log(shares @ (sizes.y * np.exp(-logs)) + 1e-300) + shares @ logs)

    slope = minimize_scalar(cost, bounds=(0, 1)).x
    terms = [
        Term(a.axes, slope * (a.table + b.table) / 2) for a, b in zip(first, second, strict=True)
    ]
    return terms, slope * held_out


def _distribution(values: Array, counts: Array) -> tuple[Array, Array]:
    """The chance that a new value lies below each of some ascending ones, and those.

    The k-th of n values gets k / (n + 1), as in conformal prediction, with Kish's effective number
    for n. Beyond the outermost, each tail is an exponential one, fitted to the sqrt(n) nearest.
    """
    order = np.argsort(values)
    values, counts = values[order], counts[order] * counts.sum() / (counts @ counts)
    probabilities = (counts.cumsum() - counts / 2 + 0.5) / (counts.sum() + 1)
    n_outer = min(int(len(values) ** 0.5), len(values) - 1)
    low_scale = (values[n_outer] - values[:n_outer]).sum() / max(n_outer, 1)
    high_scale = (values[::-1][:n_outer] - values[-1 - n_outer]).sum() / max(n_outer, 1)
    kept = np.unique(np.linspace(0, len(values) - 1, _MOST_QUANTILES).round().astype(int))
    falls = np.exp(-_TAIL_LENGTHS)
    return (
        np.r_[
            probabilities[0] * falls[::-1], probabilities[kept], 1 - (1 - probabilities[-1]) * falls
        ],
        np.r_[
            values[0] - low_scale * _TAIL_LENGTHS[::-1],
            values[kept],
            values[-1] + high_scale * _TAIL_LENGTHS,
        ],
    )


def _known_group_factor(residuals: Array, clusters: Array) -> float:
    """The residuals are those of new groups. This is the part of their spread that is left once a
    group's own level has been estimated from the usual number of rows.
    """
    means = np.bincount(clusters, residuals) / np.bincount(clusters)
    n_within = len(residuals) - len(means)
    if not (n_within and residuals.var()):
        return 1.0
    within = min(((residuals - means[clusters]) ** 2).sum() / n_within / residuals.var(), 1)
    between, size = 1 - within, len(residuals) / len(means)
    return float(np.sqrt(within + between * within / (within + size * between)))
