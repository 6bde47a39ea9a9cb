"""The whole of `SpectralRegressor.fit`, from the user's series to a `FittedSpectrum`."""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._text import joined
from shoal._warnings import warn
from shoal.signals import likelihood, priors, summary
from shoal.signals.candidates import MOST_FALSE_ALARM, find_cycle
from shoal.signals.fitted import FittedSpectrum, Units
from shoal.signals.likelihood import Fit, Hypothesis
from shoal.signals.periodogram import Periodogram
from shoal.signals.points import Points
from shoal.signals.selection import Selection, Selector
from shoal.signals.series import Series, last_digit
from shoal.signals.settings import Settings
from shoal.signals.shapes import Shapes
from shoal.signals.times import FrequencyBand

# Values that span a smaller ratio are as good as their logarithms, and are easier to read.
_LEAST_MULTIPLIED = 1.3
_LOG_ODDS_OF_MULTIPLYING = -2
_MOST_DOF = (
    30  # of an interval's Student's t. However long a real series, its tails are not normal.
)
_FEW = 10  # a count
_OUTLYING = 8  # in deviations. The user is told of an outlier this far out.
_MOST_POINTS_FOR_WIDER_SEARCH = 5000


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

    logs = np.log(points.values + _raised_by(points)) if _may_multiply(points, settings) else None

    def series_of(values: Array) -> Series:
        digit = last_digit(points.values) / (np.exp(values.mean()) if values is logs else 1)
        return Series.of(points.times, values, 1 / points.weights, points.groups, band, digit)

    is_multiplicative = bool(settings.is_multiplicative)
    series = series_of(points.values if logs is None or not is_multiplicative else logs)
    selector = Selector(series, settings, known)
    if logs is not None and not is_multiplicative:
        of_logs = series_of(logs)
        log_jacobian = len(logs) * np.log(series.scale / of_logs.scale) - logs.sum()
        is_multiplicative = selector.try_series(of_logs, log_jacobian + _LOG_ODDS_OF_MULTIPLYING)
    selection, power = selector.finish(), 2.0 if is_multiplicative else None
    if is_multiplicative and _are_counts(points):
        selection, power = _refitted_as_counts(selection, points), 1.0
    fitted = _as_fitted(selection, points, power)
    _warn(selection.fit, fitted, points)
    return fitted


def _known_frequencies(points: Points, band: FrequencyBand, settings: Settings) -> Array:
    frequencies = np.sort(points.span / np.array(settings.periods))
    for frequency, before in zip(frequencies, [0, *frequencies], strict=False):
        period = f"the period {points.span / frequency:.6g}"
        if frequency < 0.9:
            raise ValueError(f"{period} is longer than the record, which is {points.span:.6g}")
        if frequency > band.ceiling + 0.8:
            raise ValueError(f"{period} is under two time steps, so these times cannot show it")
        if frequency - before <= 0.5:
            raise ValueError(f"{period} is too near another for this record to tell them apart")
    return frequencies


def _may_multiply(points: Points, settings: Settings) -> bool:
    low, high = points.values.min(), points.values.max()
    can_multiply = low >= 0 and high > 0
    if settings.is_multiplicative and not can_multiply:
        raise ValueError("multiplicative seasons need values that are not negative, nor all 0")
    if settings.is_multiplicative is not None:
        return settings.is_multiplicative
    if not can_multiply or points.n_groups > 1 or np.isin(points.values, [low, high]).all():
        return False
    low, high = np.quantile(points.values, [0.02, 0.98])
    return bool(high / _LEAST_MULTIPLIED > low)


def _raised_by(points: Points) -> float:
    """Zeros have no logarithm, so cycles are chosen for values raised by the least of the rest."""
    return 0.0 if points.values.all() else float(points.values[points.values > 0].min())


def _are_counts(points: Points) -> bool:
    """Whether some are so small that their logarithms would be skewed, or missing."""
    least = points.values.min()
    return bool(least == 0 or (least < _FEW and not (points.values % 1).any()))


def _refitted_as_counts(selection: Selection, points: Points) -> Selection:
    """Penalised quasi-likelihood for the logarithm of a mean that is also the variance."""
    # Small counts have a long upper tail, which is not to be cut off as outliers.
    found = replace(selection.fit, series=selection.fit.series.with_light_tails())
    means = np.exp(_links(found)) - _raised_by(points)
    means = means.clip(min(points.values[points.values > 0].min(), points.values.mean()) / 2)
    means *= np.minimum(points.values, np.quantile(points.values, 0.995)).sum() / means.sum() or 1
    for _ in range(4):
        series, links = found.series, np.log(means)
        working = links + points.values / means - 1 - series.centres[series.groups]
        variances = 1 / (points.weights * means)
        series = replace(
            series, values=working / series.scale, variances=variances / np.median(variances)
        )
        noise = Hypothesis.without_cycles(series, found.hypothesis.degree, has_seasons=True).noise
        pearson = np.mean((points.values / means - 1) ** 2 / series.variances) / series.scale**2
        noise[priors.WHITE] = np.log(pearson + series.least_variance)
        found = likelihood.fit(series, replace(found.hypothesis, noise=noise))
        means = np.exp(links + (_links(found) - links).clip(-2, 2))
    return replace(selection, fit=found)


def _links(found: Fit) -> Array:
    """The smoothed values without the short noise, in the series' own units."""
    series, states = found.series, found.states
    n_cycle_states = sum(cycle.n_states for cycle in found.cycles)
    slopes = found.estimate.state[n_cycle_states:][: found.hypothesis.n_trend]
    level = states[:, -1] + np.polynomial.polynomial.polyval(2 * series.times, [0, *slopes])
    level += summary.offsets_of(found)[series.groups]
    gains = found.gains[series.groups]
    return series.centres[series.groups] + series.scale * (gains * level + found.values_of_cycles)


def _as_fitted(selection: Selection, points: Points, power: float | None) -> FittedSpectrum:
    found, order = selection.fit, selection.order
    series, inliers = found.series, found.estimate.innovations[:, 2]
    gains, gain = found.gains, found.mean_gain
    links = _links(found)
    residuals = series.values - (links - series.centres[series.groups]) / series.scale
    mean = float(series.centres[0])
    offsets = summary.offsets_of(found) + (series.centres - mean) / (series.scale * gains)
    # The variances of the white noise, as they would be for a mean weight and at the mean link.
    variances = series.variances * points.weights / points.weights.mean()
    variances *= np.exp(links - mean) if power == 1 else 1
    noise = summary.noise_of(found, float(np.median(variances)))
    units = Units(points.origin, points.span, mean, series.scale * gain)
    terms = summary.terms_of(found, order)
    correlation = noise.short * np.exp(-noise.step / noise.short_memory) / noise.total
    fitted = FittedSpectrum(
        schema=points.schema,
        clock=points.clock,
        units=units,
        terms=terms,
        pulses=summary.pulses_of(found),
        curves=summary.curves_of(found),
        covariance=summary.covariance_of(found),
        noise=noise,
        degrees_of_freedom=int(
            np.clip(len(series) - len(terms.trend) - len(terms.tones), 1, _MOST_DOF)
        ),
        max_frequency=series.band.highest / units.span,
        noise_std=units.scale * noise.total**0.5,
        noise_memory=noise.short_memory * units.span * (bool(correlation > 2 / len(series) ** 0.5)),
        trend_drift=units.scale * _slope_error(found) / units.span,
        residual_spectrum=_residual_spectrum(series, inliers * residuals / gain, units),
        trace=selection.trace,
        candidates=selection.candidates,
        labels=points.labels,
        offsets=offsets,
        gains=gains / gain,
        variance_power=power,
    )
    sample = slice(None, None, 1 + len(series) // 2000)
    values = series.centres[series.groups] + series.scale * series.values
    misses = (
        values[sample] - fitted.links(series.times[sample], series.groups[sample])
    ) / units.scale
    missed = np.average(misses**2, weights=(inliers / series.variances)[sample] + 1e-300)
    zero_scale = _zero_scale(points.values, np.exp(links)) if power == 1 else 0.0
    return replace(fitted, noise=replace(noise, missed=float(missed), zero_scale=zero_scale))


def _zero_scale(values: Array, means: Array) -> float:
    """It gives as many zeros as there are, as in a Tweedie distribution. Poisson's is 1."""
    is_zero = values == 0
    if not is_zero.any():
        return 1.0
    scales = means[is_zero].max() * np.geomspace(1e-2, 2, 30)
    counts = np.array([np.exp(-means / scale).sum() for scale in scales])
    return float(scales[abs(counts - is_zero.sum()).argmin()])


def _slope_error(found: Fit) -> float:
    """The standard error of the slope at the last point, with the polynomial's part."""
    row, n_trend = np.zeros(len(found.estimate.state)), found.hypothesis.n_trend
    first = sum(cycle.n_states for cycle in found.cycles)
    row[first : first + n_trend], row[-2] = 2 * np.arange(1, n_trend + 1), 1
    return float(np.sqrt(abs(row @ found.estimate.state_covariance @ row)))


def _residual_spectrum(series: Series, residuals: Array, units: Units) -> Array:
    """Frequencies at even steps of their logarithm, and the largest amplitude in each step."""
    weights = 1 / series.variances
    found = Periodogram.of(series.times, weights * residuals, series.band)
    firsts = np.unique(np.geomspace(1, len(found.power) - 1, 2000).astype(int))
    unit = 2 * units.scale * np.linalg.norm(weights * residuals) / weights.sum()
    amplitudes = unit * np.sqrt(np.maximum.reduceat(found.power, firsts), dtype=float)
    frequencies = found.frequencies[firsts]
    return np.array([frequencies / units.span, amplitudes])[:, frequencies >= 1]


def _warn(found: Fit, fitted: FittedSpectrum, points: Points) -> None:
    is_jump = found.estimate.innovations[:, 3] > 0
    outliers = points.values[(abs(found.scores) > _OUTLYING) & ~is_jump]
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
    _warn_of_a_faster_cycle(found, points.span)


def _warn_of_a_faster_cycle(found: Fit, span: float) -> None:
    """Nearly even times are searched only up to their Nyquist frequency, but may show more."""
    series, band = found.series, found.series.band
    if not band.further or len(series) > _MOST_POINTS_FOR_WIDER_SEARCH or len(found.cycles) > 1:
        return
    if found.cycles and found.cycles[0].is_known:
        return
    wider = replace(series, band=replace(band, highest=band.further, ceiling=band.further))
    null = likelihood.fit(wider, Hypothesis.without_cycles(wider, found.hypothesis.degree))
    candidates, best = find_cycle(null, Shapes(1, 2), binaries=None)
    of_faster = candidates.probabilities[candidates.frequencies > band.highest].sum()
    is_better = best.log_evidence > found.log_evidence
    if candidates.false_alarm < MOST_FALSE_ALARM and of_faster > 0.99 and is_better:
        frequency = candidates.frequencies[0] / span
        warn(
            f"A cycle that is faster than the time steps fits better, with a period of about "
            f"{1 / frequency:.6g}. To include it, set max_frequency above {frequency:.3g}."
        )
