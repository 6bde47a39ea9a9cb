"""The frequencies at which one periodic shape could explain a series, and their probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._native import core
from shoal.signals.periodogram import Transform
from shoal.signals.times import FrequencyBand

MOST_HARMONICS = 200
MOST_GROUPS = 30

_LEAST_UNAMBIGUOUS = 0.95  # the probability of the likeliest frequency
_DENSITY = 4  # frequencies for each peak's width
_MOST_DIRECT_POINTS, _MOST_SCORED_POINTS = 500, 20_000
_MOST_VISIT_CYCLES = 0.2  # of the highest frequency, within one visit
_FEWEST_CYCLES = 6  # in the record, for a detailed shape in a densely sampled series
_ERROR_FLOOR = 0.1  # of the values' spread. No real cycle repeats more exactly than this.
# No shape or noise is exactly as modelled, so differences in log evidence count for only this much.
_TEMPERING = 0.8


@dataclass(frozen=True)
class Candidates:
    """A cycle's possible frequencies, likeliest first. The probabilities assume that it exists."""

    frequencies: Array
    errors: Array  # each one's standard error, if it is the right one
    probabilities: Array
    amplitude: float = np.nan  # half the range of the likeliest one's shape
    false_alarm: float = np.nan  # the posterior probability of no cycle, at even prior odds

    @classmethod
    def of(cls, frequencies: Array, errors: Array, log_masses: Array, **more: float) -> Self:
        """`log_masses` are the logarithms of the posterior probabilities, up to a constant."""
        order = np.argsort(-log_masses, kind="stable")
        masses = np.exp(log_masses[order] - log_masses.max(initial=-np.inf))
        return cls(frequencies[order], errors[order], masses / masses.sum(), **more)

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.probabilities[0] < _LEAST_UNAMBIGUOUS)

    def rms_error(self, frequency: float) -> float:
        """The root-mean-square distance of the true frequency from this one."""
        squares = (self.frequencies - frequency) ** 2 + self.errors**2
        return float(np.sqrt(self.probabilities @ squares))


def winsorised_std(values: Array) -> float:
    """The standard deviation, with about 3% of the values at each end clipped."""
    ordered, n_outer = np.sort(values), max(round(0.03 * len(values)), min(len(values) // 8, 2))
    low, high = ordered[n_outer], ordered[-1 - n_outer]
    inner = ordered.clip(low, high) if high > low else ordered
    unit = float(abs(inner).max()) or 1.0  # Its square might overflow, or underflow.
    return unit * float((inner / unit).std())


def find_candidates(
    times: Array,
    values: Array,
    variances: Array,
    groups: Array,
    band: FrequencyBand,
    most_harmonics: int = MOST_HARMONICS,
) -> Candidates:
    """Scores the periodogram's peaks by the Bayesian evidence for a repeating shape at each.

    `times` are sorted, and span 1. `variances` are the points' own, or are all 0.
    """
    times, values, variances, groups = _by_visit(times, values, variances, groups, band.highest)
    order = np.argsort(groups, kind="stable")
    times, values, variances, groups = times[order], values[order], variances[order], groups[order]
    ends = np.append(np.flatnonzero(np.diff(groups)) + 1, len(groups))
    values = np.concatenate([own - np.median(own) for own in np.split(values, ends[:-1])])
    spread = winsorised_std(values) or 1.0
    values = values.clip(-30 * spread, 30 * spread) / spread
    variances = (variances / spread / spread).clip(max=1e6) + _ERROR_FLOOR**2
    relative = (variances / np.median(variances)).clip(0.01)

    # A sinusoid fits most shapes only roughly, so for the scan the weights are more even.
    weighted = values.clip(-4, 4) / (variances + 0.3)
    if len(times) <= _MOST_DIRECT_POINTS:
        density = _DENSITY
        power = core.direct_power(times, weighted, 1 / density, int(band.highest * density) + 1)
    else:
        transform = Transform(times, band.highest)
        density, power = transform.density, transform.power(weighted).astype(np.float32)
    if len(times) > _MOST_SCORED_POINTS:
        kept = np.sort(np.random.default_rng(0).permutation(len(times))[:_MOST_SCORED_POINTS])
        times, values, relative = times[kept], values[kept], relative[kept]
        ends = np.unique(np.append(0, np.searchsorted(kept, ends)))[1:]

    series = core.GroupedSeries(times, values, relative, ends)
    table, log_null = core.find_candidates(
        series, power, 1 / density, band.lowest, band.highest, most_harmonics
    )
    is_smooth = np.mean(np.diff(values) ** 2) < 0.5 * np.var(values)
    if is_smooth and table[0, 0] < _FEWEST_CYCLES and most_harmonics > 2:
        # A few repeats of a detailed shape can follow any smooth series, periodic or not.
        table, _ = core.find_candidates(series, power, 1 / density, band.lowest, band.highest, 2)
    frequencies, errors, log_masses, amplitudes = table.T
    prior = band.log_prior(frequencies)
    log_odds = np.logaddexp.reduce(log_masses + prior) - log_null
    tempered = _TEMPERING * log_masses + prior
    return Candidates.of(
        frequencies,
        errors,
        tempered,
        amplitude=spread * amplitudes[tempered.argmax()],
        false_alarm=float(np.exp(-np.logaddexp(0, log_odds))),
    )


def _by_visit(
    times: Array, values: Array, variances: Array, groups: Array, highest: float
) -> tuple[Array, Array, Array, Array]:
    """If the groups are observed together, each visit becomes one point, of their mean signal.

    Whatever the shape misses, it misses in all of them at once. As separate points they would count
    that several times over, and seem surer than they are.
    """
    firsts = np.flatnonzero(np.diff(times, prepend=-np.inf) * highest > _MOST_VISIT_CYCLES / 4)
    if groups.min() == groups.max() or not 8 <= len(firsts) < 0.6 * len(times):
        return times, values, variances, groups
    if (np.maximum.reduceat(times, firsts) - times[firsts]).max() * highest > _MOST_VISIT_CYCLES:
        return times, values, variances, groups

    visits = np.searchsorted(firsts, np.arange(len(times)), "right") - 1
    scores, weights, total, spreads = *np.zeros((2, len(times))), np.zeros(len(firsts)), []
    for group in np.unique(groups):
        own = np.flatnonzero(groups == group)
        spreads.append(spread := winsorised_std(values[own]))
        if spread:
            score = ((values[own] - np.median(values[own])) / spread).clip(-30, 30)
            # A group may fall where the others rise.
            scores[own] = score if score.clip(-3, 3) @ total[visits[own]] >= 0 else -score
            weights[own] = 1 / ((variances[own] / spread / spread).clip(max=1e6) + _ERROR_FLOOR**2)
            total += np.bincount(visits[own], scores[own].clip(-3, 3), len(firsts))
    # Within a visit, a value that is far from the others counts for little.
    typical = pd.Series(scores).groupby(visits).transform("median").to_numpy()
    weights = weights / (1 + weights * (scores - typical) ** 2 / 9) + 1e-12
    sums, unit = np.bincount(visits, weights), np.mean(spreads)
    means = [np.bincount(visits, weights * each) / sums for each in (times, unit * scores)]
    return means[0], means[1], unit**2 / sums, np.zeros(len(firsts), int)
