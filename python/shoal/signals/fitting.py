"""The whole of `SpectralRegressor.fit`, from the user's series to a `FittedSpectrum`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shoal._checks import (
    Arguments,
    Array,
    check_finite,
    check_integer,
    check_number,
    check_sample_weight,
    is_auto,
)
from shoal._warnings import warn
from shoal.optimize.history import Course, Stopping, check_stopping, recording
from shoal.signals.fitted import FittedSpectrum, Units
from shoal.signals.noise import Series
from shoal.signals.search import Search, State
from shoal.signals.terms import trend_drift
from shoal.signals.times import Band, Times, since
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema
from shoal.tables.targets import as_array

MOST_TERMS, MOST_DEGREE = 200, 6
_MOST_AUTO_DEGREE = 3


@dataclass(frozen=True)
class Settings:
    """The estimator's arguments, checked. None stands for "auto"."""

    n_terms: int | None
    degree: int | None
    max_frequency: float | None
    stopping: Stopping

    @classmethod
    def of(cls, arguments: Arguments) -> "Settings":
        n_terms, trend = arguments["n_terms"], arguments["trend"]
        max_frequency = arguments["max_frequency"]
        if max_frequency is not None:
            max_frequency = check_number("max_frequency", max_frequency, positive=True)
        check_integer("max_iter", arguments["max_iter"], 1, MOST_TERMS)
        return cls(
            n_terms=None if is_auto(n_terms) else check_integer("n_terms", n_terms, 0, MOST_TERMS),
            degree=None if is_auto(trend) else check_integer("trend", trend, 0, MOST_DEGREE),
            max_frequency=max_frequency,
            stopping=check_stopping(arguments),
        )


def fit_spectrum(
    X: TableLike, y: TableLike, sample_weight: TableLike, settings: Settings
) -> FittedSpectrum:
    schema = Schema.of_times(X)
    series, units = _series(schema.times(X), y, sample_weight)
    n_points = len(series.times)
    least = 3 + 3 * (settings.n_terms or 0) + (settings.degree or 0)
    if n_points < least:
        raise ValueError(f"this model needs at least {least} points, but there are {n_points}")
    most_cycles = None if settings.max_frequency is None else settings.max_frequency * units.span
    if most_cycles is not None and most_cycles < 2:
        raise ValueError(
            f"max_frequency must allow two cycles in the record, which is {2 / units.span:.3g}"
        )
    search = Search(series, Band.of(series.times, most_cycles), settings.stopping.tol)
    state, covariance, course = _run(search, settings)
    _warn_of_an_outlier(series, state.residuals, units)

    noise, residuals = state.noise, state.residuals
    mean_square = series.weights @ residuals**2 / n_points
    variance = max(search.variance(state) * (1 + noise.strength), mean_square)
    drift = trend_drift(series, residuals, len(state.terms.trend) - 1) if noise.strength else 0
    return FittedSpectrum(
        schema=schema,
        units=units,
        terms=state.terms,
        covariance=covariance,
        degrees_of_freedom=max(n_points - state.terms.size, 1),
        max_frequency=search.band.highest / units.span,
        noise_std=units.scale * variance**0.5,
        noise_memory=noise.memory * units.span if noise.strength else 0.0,
        trend_drift=units.scale * drift / units.span,
        residual_spectrum=_residual_spectrum(search, residuals, units),
        course=course,
    )


def read_values(y: TableLike, n_times: int) -> tuple[Array, Array]:
    """The values, with 0 for those that are missing, and which of them are known."""
    values = as_array(y)
    if values.shape not in ((n_times,), (n_times, 1)):
        raise ValueError(
            f"y must have one value for each of {n_times} times, not shape {values.shape}"
        )
    values = values.ravel()
    is_known = ~pd.isna(values)
    return check_finite("y", np.where(is_known, values, np.zeros_like(values))), is_known


def _series(times: Times, y: TableLike, sample_weight: TableLike) -> tuple[Series, Units]:
    """The points that have a value and a weight, in order of time and in the fit's own units."""
    values, is_known = read_values(y, len(times))
    weights = np.ones(len(times))
    if sample_weight is not None:
        given = check_sample_weight(as_array(sample_weight), len(times))
        weights = weights if given is None else given / given.max()
    is_used = is_known & (weights > 1e-100)
    times, values = times[is_used], values[is_used]
    shares = weights[is_used] / weights[is_used].sum()
    if len(times) == 0 or times.min() == times.max():
        raise ValueError("y must have values at two different times or more")
    origin = times.min() + (times.max() - times.min()) / 2
    offsets = since(origin, times)
    units = Units(origin, float(np.ptp(offsets)), float(shares @ values), float(np.ptp(values)) / 4)
    order = np.argsort(offsets, kind="stable")
    values = (values - units.mean) / (units.scale or np.inf)
    return Series(offsets[order] / units.span, values[order], shares[order] * len(order)), units


def _run(search: Search, settings: Settings) -> tuple[State, Array, Course]:
    """The final state, the covariance of its parameters, and the record of the search."""
    n_terms, stopping = settings.n_terms, settings.stopping
    n_points = len(search.series.times)
    first_degree = settings.degree
    if first_degree is None:
        n_spare_points = n_points - 3 * (n_terms or 0)
        first_degree = min(_MOST_AUTO_DEGREE, (n_spare_points + 2) // 8)
    state = search.start(first_degree)
    reason = "noise" if n_terms is None else "n_terms"
    most_terms = n_terms or stopping.max_iter
    with recording(replace(stopping, max_iter=most_terms)) as recorder:

        def go_on(state: State) -> bool:
            nonlocal reason
            if recorder.add(state.deviance / n_points, np.zeros(1), search.n_evaluations):
                reason = "callback"
            elif n_terms is None and len(state.terms.tones) >= most_terms:
                reason = "max_iter"
            return reason not in ("callback", "max_iter")

        go_on(state)
        state = search.grow(state, n_terms, go_on)
        n_found = len(state.terms.tones)
        if settings.degree is None:
            state = search.choose_degree(search.drop_bends(state) if n_terms is None else state)
    if reason == "max_iter" and n_found == most_terms:
        warn(f"The search stopped at max_iter={most_terms} terms, and there may be more.")
    if reason == "n_terms" and n_found != n_terms:
        raise ValueError(f"n_terms is {n_terms}, but these times can separate only {n_found}")
    state, covariance = search.finish(state, n_terms is None)
    return state, covariance, Course(recorder.history, search.n_evaluations, reason)


def _warn_of_an_outlier(series: Series, residuals: Array, units: Units) -> None:
    squares = series.weights * residuals**2
    if len(squares) > 30 and squares.max() > max(squares.sum() / 2, 1e-10):
        worst = units.mean + units.scale * series.values[squares.argmax()]
        warn(
            f"One value, {worst:.6g}, makes most of the misfit, and may hide terms. "
            "If it is an outlier, leave it out.",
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
