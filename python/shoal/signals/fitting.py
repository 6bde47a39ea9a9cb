"""The whole of `SpectralRegressor.fit`, from the user's series to a `FittedSpectrum`.

A first pass finds the outliers and each group's gain. If they change anything, there is a second.
"""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._text import joined
from shoal._warnings import warn
from shoal.signals.candidates import robust_spread
from shoal.signals.fitted import FittedSpectrum, Groups, Units
from shoal.signals.noise import Noise, Series
from shoal.signals.points import Points
from shoal.signals.search import FALSE_ALARM, Search, State
from shoal.signals.selection import Selection, rivals_by_shape, select
from shoal.signals.settings import Settings
from shoal.signals.terms import trend_drift, trend_wander
from shoal.signals.times import Band

_WILD, _OUTLYING = 5, 8  # robust standard deviations: of the values, and of the residuals
_FEWEST_POINTS_FOR_OUTLIERS, _MOST_OUTLYING = 15, 0.15
_MOST_PROBED_POINTS = 5000
_GAIN_SPREAD = 0.5  # how far a group's gain is expected to lie from 1
_MULTIPLICATIVE_EVIDENCE = 10  # in -2 log likelihood


@dataclass(frozen=True)
class _Pass:
    """One search. Its series is (value - mean) / scale / gain, for the points that are kept."""

    search: Search
    selection: Selection
    units: Units
    gains: Array
    kept: Array  # positions among the points

    def fitted_values(self, points: Points) -> Array:
        """At every point, on the scale of the link."""
        state = self.selection.state
        own = state.terms(points.times) + state.offsets[points.groups]
        return self.units.mean + self.units.scale * self.gains[points.groups] * own


def fit_spectrum(points: Points, settings: Settings) -> FittedSpectrum:
    least = 2 + 3 * (settings.n_terms or len(settings.periods)) + (settings.degree or 0)
    least += int(points.groups.max()) + 1
    if len(points.times) < least:
        raise ValueError(
            f"this model needs at least {least} points, but there are {len(points.times)}"
        )
    band = Band.of(
        points.times, points.groups, points.span, settings.min_frequency, settings.max_frequency
    )
    known = _known_frequencies(points, band, settings)

    power, found = None, None
    if not settings.is_multiplicative:
        found = _robustly(points, points.values, band, known, settings)
    can_multiply = points.values.min() >= 0 and points.values.max() > 0
    if settings.is_multiplicative and not can_multiply:
        raise ValueError("multiplicative seasons need values that are not negative, nor all 0")
    if settings.is_multiplicative is not False and can_multiply:
        # Zeros have no logarithm, so the terms are chosen for slightly raised values.
        floor = 0 if points.values.all() else points.values[points.values > 0].min() / 2
        of_logs = _robustly(points, np.log(points.values + floor), band, known, settings)
        of_means, own_power = _for_the_mean(of_logs, points)
        if not found or _is_better(of_means, own_power, found, points):
            found, power = of_means, own_power
    assert found
    fitted = _as_fitted(found, points, power)
    _warn(found, fitted, points)
    return fitted


def _known_frequencies(points: Points, band: Band, settings: Settings) -> Array:
    if settings.has_durations and not points.has_days:
        raise ValueError(
            "periods holds a duration, but the times are plain numbers. Give it in their unit."
        )
    frequencies = np.sort(points.span / np.array(settings.periods))
    for frequency, before in zip(frequencies, [0, *frequencies], strict=False):
        period = f"the period {points.span / frequency:.6g}"
        if frequency < 0.9:
            raise ValueError(f"{period} is longer than the record, which is {points.span:.6g}")
        if frequency > band.ceiling + 0.8:
            raise ValueError(f"{period} is under two time steps, so these times cannot show it")
        if frequency - before < 0.5:
            raise ValueError(f"{period} is too near another for this record to tell them apart")
    return frequencies


def _robustly(points: Points, values: Array, band: Band, known: Array, settings: Settings) -> _Pass:
    """`values` are the points' own, or their logarithms."""
    n_groups, everyone = int(points.groups.max()) + 1, np.arange(len(values))
    centres = np.array([np.median(values[points.groups == group]) for group in range(n_groups)])
    distances = values - centres[points.groups]
    is_guarded = len(values) >= _FEWEST_POINTS_FOR_OUTLIERS
    reach = _WILD * robust_spread(distances) if is_guarded else np.inf
    is_wild = abs(distances) > reach
    tamed = np.where(is_wild, centres[points.groups] + distances.clip(-reach, reach), values)
    first = _search(points, tamed, everyone, np.ones(n_groups), band, known, settings)

    # A wild value that the fit follows is a peak of the cycle, and no outlier.
    fitted = first.fitted_values(points)
    is_followed = (fitted - centres[points.groups]) * np.sign(distances) > reach / 2
    roots = np.sqrt(points.weights / points.weights.mean())
    is_far = _is_far(roots * (tamed - fitted), first.units.scale)
    if values is not points.values:  # The logarithm of a small count is noisy, but its root is not.
        of_roots = np.exp(tamed / 2) - np.exp(fitted / 2)
        is_far &= _is_far(roots * of_roots, 0)
        is_followed |= (distances < 0) & ~_is_far(roots * of_roots, 0)
    is_outlying = np.where(is_wild, ~is_followed, is_guarded & is_far)
    if is_outlying.mean() > _MOST_OUTLYING:  # So many are part of the signal, or of rounding.
        is_outlying[:] = False
    if not (is_wild | is_outlying).any() and n_groups == 1:
        return first
    kept = np.flatnonzero(~is_outlying)
    return _search(points, values, kept, _gains(first, n_groups), band, known, settings)


def _is_far(residuals: Array, scale: float) -> Array:
    """`scale` is that of the values. In a nearly exact fit, rounding makes no outliers."""
    return abs(residuals) > _OUTLYING * max(robust_spread(residuals), 1e-3 * scale)


def _search(
    points: Points,
    values: Array,
    kept: Array,
    gains: Array,
    band: Band,
    known: Array,
    settings: Settings,
) -> _Pass:
    values, weights, groups = values[kept], points.weights[kept], points.groups[kept]
    mean = float(weights / weights.sum() @ values)
    units = Units(points.origin, points.span, mean, float(np.ptp(values)) / 4)
    weights = weights * gains[groups] ** 2
    series = Series(
        points.times[kept],
        (values - mean) / (units.scale or np.inf) / gains[groups],
        weights / weights.mean(),
        groups if len(gains) > 1 else None,
        len(gains),
    )
    search = Search(series, band, settings.stopping.tol)
    return _Pass(search, select(search, settings, known), units, gains, kept)


def _gains(first: _Pass, n_groups: int) -> Array:
    """How strongly each group follows the fit. Their mean over the points is 1."""
    series, state = first.search.series, first.selection.state
    if series.groups is None or not len(state.terms.tones):
        return np.ones(n_groups)

    def sums(values: Array) -> Array:
        return np.bincount(series.groups, series.weights * values, n_groups)  # type: ignore[arg-type]

    shape = state.terms(series.times)
    shape -= (sums(shape) / sums(np.ones_like(shape)))[series.groups]
    doubt = first.search.variance(state) / _GAIN_SPREAD**2
    gains = 1 + sums(shape * state.residuals) / (sums(shape**2) + doubt)
    gains /= gains[series.groups].mean()
    return np.where(abs(gains) < 0.05, 0.05, gains)


def _is_better(multiplied: _Pass, power: float, added: _Pass, points: Points) -> bool:
    """By BIC, at the points that both fits kept. Each has its own model of the noise."""
    both = np.intersect1d(multiplied.kept, added.kept)
    times, values, weights = points.times[both], points.values[both], points.weights[both]

    def cost(found: _Pass, means: Array, spreads: Array) -> float:
        state, residuals = found.selection.state, (values - means) / spreads
        if not residuals.any():
            return -np.inf
        unit = abs(residuals).max()
        series = Series(times, values, weights / weights.mean())
        deviance = Noise(series, state.noise.strength, state.noise.memory).deviance(
            residuals / unit
        )
        return float(
            deviance + 2 * np.log(unit * spreads).sum() + state.terms.n_free * np.log(len(both))
        )

    means = np.exp(multiplied.fitted_values(points)[both])
    of_sums = cost(added, added.fitted_values(points)[both], np.ones(len(both)))
    return cost(multiplied, means, means ** (power / 2)) + _MULTIPLICATIVE_EVIDENCE < of_sums


def _for_the_mean(found: _Pass, points: Points) -> tuple[_Pass, float]:
    """Refits the terms to the logarithm of the mean, which exceeds the mean of the logarithms.

    This is a quasi-likelihood fit, whose variance is a power of the mean. It also gives that power:
    1 suits counts, and 2 suits noise that is a share of the value.
    """
    kept, units, power = found.kept, found.units, 2.0
    values, groups = points.values[kept], points.groups[kept]
    for _ in range(4 if units.scale else 0):
        links, state = found.fitted_values(points)[kept], found.selection.state
        errors = values / np.exp(links) - 1
        slope = np.cov(
            links, np.log(errors**2 * points.weights[kept] + 1e-3 * errors.var() + 1e-300)
        )
        power = float(np.clip(2 + slope[0, 1] / (slope[0, 0] + 1e-9), 1, 2))
        weights = points.weights[kept] * np.exp((2 - power) * (links - units.mean))
        weights *= found.gains[groups] ** 2
        series = replace(
            found.search.series,
            values=(links + errors.clip(max=20) - units.mean) / units.scale / found.gains[groups],
            weights=weights / weights.mean(),
        )
        search = found.search.on(series)
        state = search.settle(state.terms, Noise(series, state.noise.strength, state.noise.memory))
        selection = replace(found.selection, state=state, covariance=search.wary_covariance(state))
        found = replace(found, search=search, selection=selection)
    return found, power


def _as_fitted(found: _Pass, points: Points, power: float | None) -> FittedSpectrum:
    search, selection, units = found.search, found.selection, found.units
    series, state = search.series, selection.state
    noise, residuals, n_points = state.noise, state.residuals, len(series.times)
    mean_square = series.weights @ residuals**2 / n_points
    variance = max(search.variance(state) * (1 + noise.strength), mean_square)
    # The search's weights had a mean of 1. This is their mean before that, over that of the user's.
    factors = found.gains[points.groups] ** 2
    if power is not None:
        factors = factors * np.exp((2 - power) * (found.fitted_values(points) - units.mean))
    variance *= np.average(factors[found.kept], weights=points.weights[found.kept])
    drift = trend_drift(series, residuals, len(state.terms.trend) - 1) if noise.strength else 0
    groups = None if points.labels is None else Groups(points.labels, state.offsets, found.gains)
    return FittedSpectrum(
        schema=points.schema,
        units=units,
        terms=state.terms,
        covariance=selection.covariance,
        degrees_of_freedom=max(search.n_spare(state.terms), 1),
        max_frequency=search.band.highest / units.span,
        noise_std=units.scale * variance**0.5,
        noise_memory=noise.memory * units.span if noise.strength else 0.0,
        trend_drift=units.scale * drift / units.span,
        residual_spectrum=_residual_spectrum(search, residuals, units),
        course=selection.course,
        rivals=selection.rivals,
        alternatives=[(float(share), rival.terms) for share, rival in selection.alternatives],
        trend_wander=units.scale * trend_wander(series, residuals) if noise.strength else 0.0,
        groups=groups,
        variance_power=power,
    )


def _warn(found: _Pass, fitted: FittedSpectrum, points: Points) -> None:
    outliers = np.delete(points.values, found.kept)
    if outliers.size:
        worst = outliers[abs(outliers - np.median(points.values)).argmax()]
        subject = f"One value, {worst:.6g}, lies"
        if outliers.size > 1:
            subject = f"{outliers.size:,} values, such as {worst:.6g}, lie"
        warn(f"{subject} far from the fit, which leaves out such outliers.", UserWarning)
    if fitted.is_in_doubt:
        rows = fitted.candidates().head(3).itertuples()
        rivals = joined([f"{row.period:.7g} ({row.probability:.0%})" for row in rows], 3)
        warn(
            f"These times leave the period in doubt. It may be {rivals}. candidates() lists them "
            "all, and min_frequency or max_frequency can rule some out.",
            UserWarning,
        )
    _warn_of_a_faster_cycle(found.search, found.selection.state, points.span)


def _warn_of_a_faster_cycle(search: Search, state: State, span: float) -> None:
    """Nearly even times are searched only up to their Nyquist frequency, but may show more."""
    band = search.band
    if not band.further or len(search.series.times) > _MOST_PROBED_POINTS or search.is_exact(state):
        return
    if (
        state.noise.strength
        or len(state.terms.ranked_cycles()) > 1
        or (state.terms.cycles < 0).any()
    ):
        return
    cycle = replace(state.terms, trend=np.zeros(1))(search.series.times)
    wider = Search(search.series, replace(band, highest=band.further), 1)
    rivals = rivals_by_shape(wider, replace(state, residuals=state.residuals + cycle), 6)
    is_faster = rivals.frequencies > band.highest
    if rivals.false_alarm < FALSE_ALARM / 10 and rivals.probabilities[is_faster].sum() > 0.99:
        frequency = rivals.frequencies[0] / span
        warn(
            f"A cycle that is faster than the time steps fits better, with a period of about "
            f"{1 / frequency:.6g}. To include it, set max_frequency above {frequency:.3g}.",
            UserWarning,
        )


def _residual_spectrum(search: Search, residuals: Array, units: Units) -> Array:
    """Frequencies at even steps of their logarithm, and the largest amplitude in each step."""
    power = search.transform.power(search.series.weights * residuals)
    density = search.transform.density
    firsts = np.unique(np.geomspace(1, max(len(power) - 1, 1), 2000).astype(int))
    amplitudes = 2 * units.scale * np.sqrt(np.maximum.reduceat(power, firsts)) / len(residuals)
    frequencies = firsts / density / units.span
    return np.array([frequencies, amplitudes])[:, firsts >= density]
