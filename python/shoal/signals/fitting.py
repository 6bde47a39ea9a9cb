"""The whole of `SpectralRegressor.fit`, from the user's series to a `FittedSpectrum`.

A first pass finds the outliers and each group's gain. If they change anything, there is a second.
"""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._text import joined
from shoal._warnings import warn
from shoal.signals.candidates import winsorised_std
from shoal.signals.fitted import FittedSpectrum, Units
from shoal.signals.noise import Noise, Series, trend_drift, trend_wander
from shoal.signals.points import Points
from shoal.signals.search import FALSE_ALARM, Fit, Search
from shoal.signals.selection import MOST_POINTS_FOR_SHAPES, Selection, candidates_by_shape, select
from shoal.signals.settings import Settings
from shoal.signals.times import FrequencyBand

# In robust standard deviations. A value this far from its group's median is extreme, and is clipped
# for the first pass. One this far from that pass's fit is an outlier.
_EXTREME, _OUTLYING = 5, 8
_FEWEST_POINTS_FOR_OUTLIERS, _MOST_OUTLYING = 15, 0.15  # a count, and a share of the points
_GAIN_PRIOR_STD = 0.5  # how far a group's gain is expected to lie from 1
_MULTIPLICATIVE_PENALTY = 10  # the fall in deviance that multiplicative seasons must bring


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
        fit = self.selection.fit
        own = fit.terms(points.times) + fit.offsets[points.groups]
        return self.units.mean + self.units.scale * self.gains[points.groups] * own


def fit_spectrum(points: Points, settings: Settings) -> FittedSpectrum:
    n_terms = settings.n_terms or len(settings.periods)
    least = 2 + 3 * n_terms + (settings.degree or 0) + points.n_groups
    if len(points.times) < least:
        raise ValueError(
            f"this model needs at least {least} points, but there are {len(points.times)}"
        )
    band = FrequencyBand.of(
        points.times, points.groups, points.span, settings.min_frequency, settings.max_frequency
    )
    known = _known_frequencies(points, band, settings)

    power, found = None, None
    if not settings.is_multiplicative:
        found = _robust_search(points, points.values, band, known, settings)
    can_multiply = points.values.min() >= 0 and points.values.max() > 0
    if settings.is_multiplicative and not can_multiply:
        raise ValueError("multiplicative seasons need values that are not negative, nor all 0")
    if settings.is_multiplicative is not False and can_multiply:
        # Zeros have no logarithm, so the terms are chosen for slightly raised values.
        floor = 0 if points.values.all() else points.values[points.values > 0].min() / 2
        of_logs = _robust_search(points, np.log(points.values + floor), band, known, settings)
        of_means, own_power = _quasi_likelihood_fit(of_logs, points)
        if not found or _is_multiplicative(of_means, own_power, found, points):
            found, power = of_means, own_power
    assert found
    fitted = _as_fitted(found, points, power)
    _warn(found, fitted, points)
    return fitted


def _known_frequencies(points: Points, band: FrequencyBand, settings: Settings) -> Array:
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


def _robust_search(
    points: Points, values: Array, band: FrequencyBand, known: Array, settings: Settings
) -> _Pass:
    """Searches once or twice, to leave out outliers. `values` are the points', or their logs."""
    n_groups, everyone = points.n_groups, np.arange(len(values))
    centres = np.array([np.median(values[points.groups == group]) for group in range(n_groups)])
    distances = values - centres[points.groups]
    has_enough = len(values) >= _FEWEST_POINTS_FOR_OUTLIERS
    reach = _EXTREME * winsorised_std(distances) if has_enough else np.inf
    is_extreme = abs(distances) > reach
    clipped = np.where(is_extreme, centres[points.groups] + distances.clip(-reach, reach), values)
    first = _search(points, clipped, everyone, np.ones(n_groups), band, known, settings)

    # An extreme value that the fit follows is a peak of the cycle, and no outlier.
    fitted = first.fitted_values(points)
    is_followed = (fitted - centres[points.groups]) * np.sign(distances) > reach / 2
    roots = np.sqrt(points.weights / points.weights.mean())
    is_far = _is_far(roots * (clipped - fitted), first.units.scale)
    if values is not points.values:  # The logarithm of a small count is noisy, but its root is not.
        of_roots = np.exp(clipped / 2) - np.exp(fitted / 2)
        is_far &= _is_far(roots * of_roots, 0)
        is_followed |= (distances < 0) & ~_is_far(roots * of_roots, 0)
    is_outlying = np.where(is_extreme, ~is_followed, has_enough & is_far)
    if is_outlying.mean() > _MOST_OUTLYING:  # So many are part of the signal, or of rounding.
        is_outlying[:] = False
    if not (is_extreme | is_outlying).any() and n_groups == 1:
        return first
    kept = np.flatnonzero(~is_outlying)
    return _search(points, values, kept, _gains(first, n_groups), band, known, settings)


def _is_far(residuals: Array, scale: float) -> Array:
    """`scale` is that of the values. In a nearly exact fit, rounding makes no outliers."""
    return abs(residuals) > _OUTLYING * max(winsorised_std(residuals), 1e-3 * scale)


def _search(
    points: Points,
    values: Array,
    kept: Array,
    gains: Array,
    band: FrequencyBand,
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
    series, fit = first.search.series, first.selection.fit
    groups = series.groups
    if groups is None or not len(fit.terms.tones):
        return np.ones(n_groups)

    def sums(values: Array) -> Array:
        return np.bincount(groups, series.weights * values, n_groups)

    shape = fit.terms(series.times)
    shape -= (sums(shape) / sums(np.ones_like(shape)))[groups]
    ridge = first.search.variance(fit) / _GAIN_PRIOR_STD**2
    gains = 1 + sums(shape * fit.residuals) / (sums(shape**2) + ridge)
    gains /= gains[groups].mean()
    return np.where(abs(gains) < 0.05, 0.05, gains)


def _is_multiplicative(multiplied: _Pass, power: float, added: _Pass, points: Points) -> bool:
    """By BIC, at the points that both fits kept, and each with its own model of the noise."""
    both = np.intersect1d(multiplied.kept, added.kept)
    values, weights = points.values[both], points.weights[both]
    series = Series(points.times[both], values, weights / weights.mean())

    def bic(found: _Pass, means: Array, spreads: Array) -> float:
        fit, residuals = found.selection.fit, (values - means) / spreads
        if not residuals.any():
            return -np.inf
        unit = abs(residuals).max()
        noise = Noise(series, fit.noise.strength, fit.noise.memory)
        deviance = noise.deviance(residuals / unit) + 2 * np.log(unit * spreads).sum()
        return float(deviance + fit.terms.n_free * np.log(len(both)))

    means = np.exp(multiplied.fitted_values(points)[both])
    of_sums = bic(added, added.fitted_values(points)[both], np.ones(len(both)))
    return bic(multiplied, means, means ** (power / 2)) + _MULTIPLICATIVE_PENALTY < of_sums


def _quasi_likelihood_fit(found: _Pass, points: Points) -> tuple[_Pass, float]:
    """Refits the terms to the logarithm of the mean, which exceeds the mean of the logarithms.

    This is a quasi-likelihood fit, whose variance is a power of the mean. It also gives that power:
    1 suits counts, and 2 suits noise that is a share of the value.
    """
    kept, units, power = found.kept, found.units, 2.0
    values, groups = points.values[kept], points.groups[kept]
    for _ in range(4 if units.scale else 0):
        links, fit = found.fitted_values(points)[kept], found.selection.fit
        errors = values / np.exp(links) - 1
        log_squares = np.log(errors**2 * points.weights[kept] + 1e-3 * errors.var() + 1e-300)
        moments = np.cov(links, log_squares)
        power = float(np.clip(2 + moments[0, 1] / (moments[0, 0] + 1e-9), 1, 2))
        weights = points.weights[kept] * np.exp((2 - power) * (links - units.mean))
        weights *= found.gains[groups] ** 2
        series = replace(
            found.search.series,
            values=(links + errors.clip(max=20) - units.mean) / units.scale / found.gains[groups],
            weights=weights / weights.mean(),
        )
        search = found.search.on(series)
        fit = search.refit(fit.terms, Noise(series, fit.noise.strength, fit.noise.memory))
        selection = replace(found.selection, fit=fit, covariance=search.inflated_covariance(fit))
        found = replace(found, search=search, selection=selection)
    return found, power


def _as_fitted(found: _Pass, points: Points, power: float | None) -> FittedSpectrum:
    search, selection, units = found.search, found.selection, found.units
    series, fit = search.series, selection.fit
    noise, residuals, n_points = fit.noise, fit.residuals, len(series.times)
    mean_square = series.weights @ residuals**2 / n_points
    variance = max(search.variance(fit) * (1 + noise.strength), mean_square)
    # The search's weights had a mean of 1. This is their mean before that, over that of the user's.
    factors = found.gains[points.groups] ** 2
    if power is not None:
        factors = factors * np.exp((2 - power) * (found.fitted_values(points) - units.mean))
    variance *= np.average(factors[found.kept], weights=points.weights[found.kept])
    drift = trend_drift(series, residuals, len(fit.terms.trend) - 1) if noise.strength else 0
    return FittedSpectrum(
        schema=points.schema,
        units=units,
        terms=fit.terms,
        covariance=selection.covariance,
        degrees_of_freedom=max(search.residual_dof(fit.terms), 1),
        max_frequency=search.band.highest / units.span,
        noise_std=units.scale * variance**0.5,
        noise_memory=noise.memory * units.span if noise.strength else 0.0,
        trend_drift=units.scale * drift / units.span,
        residual_spectrum=_residual_spectrum(search, residuals, units),
        trace=selection.trace,
        candidates=selection.candidates,
        alternatives=selection.alternatives,
        trend_wander=units.scale * trend_wander(series, residuals) if noise.strength else 0.0,
        labels=points.labels,
        offsets=fit.offsets,
        gains=found.gains,
        variance_power=power,
    )


def _warn(found: _Pass, fitted: FittedSpectrum, points: Points) -> None:
    outliers = np.delete(points.values, found.kept)
    if outliers.size:
        worst = outliers[abs(outliers - np.median(points.values)).argmax()]
        subject = f"One value, {worst:.6g}, lies"
        if outliers.size > 1:
            subject = f"{outliers.size:,} values, such as {worst:.6g}, lie"
        warn(f"{subject} far from the fit, which leaves out such outliers.")
    if fitted.is_ambiguous:
        rows = fitted.candidate_table().head(3).itertuples()
        periods = joined([f"{row.period:.7g} ({row.probability:.0%})" for row in rows], 3)
        warn(
            f"These times leave the period in doubt. It may be {periods}. candidates() lists them "
            "all, and min_frequency or max_frequency can rule some out."
        )
    _warn_of_a_faster_cycle(found.search, found.selection.fit, points.span)


def _warn_of_a_faster_cycle(search: Search, fit: Fit, span: float) -> None:
    """Nearly even times are searched only up to their Nyquist frequency, but may show more."""
    band = search.band
    if not band.further or len(search.series.times) > MOST_POINTS_FOR_SHAPES:
        return
    has_other_cycles = len(fit.terms.distinct_cycles) > 1 or (fit.terms.cycles < 0).any()
    if has_other_cycles or fit.noise.strength or search.is_exact(fit):
        return
    cycle = fit.terms.without_trend()(search.series.times)
    wider = Search(search.series, replace(band, highest=band.further), 1)
    candidates = candidates_by_shape(wider, replace(fit, residuals=fit.residuals + cycle), 6)
    of_faster = candidates.probabilities[candidates.frequencies > band.highest].sum()
    if candidates.false_alarm < FALSE_ALARM / 10 and of_faster > 0.99:
        frequency = candidates.frequencies[0] / span
        warn(
            f"A cycle that is faster than the time steps fits better, with a period of about "
            f"{1 / frequency:.6g}. To include it, set max_frequency above {frequency:.3g}."
        )


def _residual_spectrum(search: Search, residuals: Array, units: Units) -> Array:
    """Frequencies at even steps of their logarithm, and the largest amplitude in each step."""
    power = search.transform.power(search.series.weights * residuals)
    density = search.transform.density
    firsts = np.unique(np.geomspace(1, max(len(power) - 1, 1), 2000).astype(int))
    amplitudes = 2 * units.scale * np.sqrt(np.maximum.reduceat(power, firsts)) / len(residuals)
    frequencies = firsts / density / units.span
    return np.array([frequencies, amplitudes])[:, firsts >= density]
