"""Noise that is white plus an Ornstein-Uhlenbeck process, at any spacing and in linear time.

Up to a common factor, the covariance of two points is strength * exp(-|lag| / memory), plus
1 / weight on the diagonal. Subtracting from each value its predecessor times their correlation
leaves a tridiagonal covariance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dtbtrs
from scipy.optimize import minimize

from shoal._checks import Array

# The fall in deviance that correlated noise must bring. White noise seldom gives it.
_PENALTY = 5.0
_MOST_STRENGTH = 1e9
_N_RUNS, _RUN = 500, 100  # A longer series is sampled in this many runs of this many points.
_WANDER = 15  # This factor gives honest intervals for the Mauna Loa CO2 record.


@dataclass(frozen=True)
class Series:
    """The points in the fit's units."""

    times: Array  # sorted, from -0.5 to 0.5
    values: Array
    weights: Array  # with a mean of 1
    groups: Array | None = None  # each point's, if there are several. Each has its own offset.
    n_groups: int = 1


class Noise:
    """The factored covariance at a series' times. A `strength` of 0 is white noise."""

    def __init__(self, series: Series, strength: float = 0.0, memory: float = 1.0) -> None:
        self.strength, self.memory = strength, memory
        white = 1 / series.weights
        if not strength:
            self._roots, self.log_determinant = series.weights**0.5, float(np.log(white).sum())
            return
        self._correlations = correlations = np.exp(-np.diff(series.times, prepend=-np.inf) / memory)
        bands = np.zeros((2, len(white)), order="F")
        bands[0] = strength * (1 - correlations**2) + white
        bands[0, 1:] += correlations[1:] ** 2 * white[:-1]
        bands[1, :-1] = -correlations[1:] * white[:-1]
        self._factor = cholesky_banded(bands, overwrite_ab=True, lower=True, check_finite=False)
        self.log_determinant = 2 * float(np.log(self._factor[0]).sum())

    def whiten(
        self, block: Array, first: int = 0, carry: Array | None = None
    ) -> tuple[Array, Array | None]:
        """Makes the noise in each row of `block` white, for the points from `first` on.

        Also returns the `carry` that the next block needs.
        """
        end = first + block.shape[1]
        if not self.strength:
            return block * self._roots[first:end], None
        steps = block.copy()
        steps[:, 1:] -= self._correlations[first + 1 : end] * block[:, :-1]
        if carry is not None:
            value, whitened = carry
            steps[:, 0] -= self._correlations[first] * value + self._factor[1, first - 1] * whitened
        white = dtbtrs(self._factor[:, first:end], steps.T, uplo="L", overwrite_b=True)[0].T
        return white, np.array([block[:, -1], white[:, -1]])

    def solve(self, values: Array) -> Array:
        """The inverse of the covariance, times `values`."""
        white = self.whiten(values[None])[0]
        if not self.strength:
            return white[0] * self._roots
        steps = dtbtrs(self._factor, white.T, uplo="L", trans="T")[0][:, 0]
        steps[:-1] -= self._correlations[1:] * steps[1:]
        return steps

    def norm(self, *rows: Array) -> float:
        """The sum of squares of these rows, once whitened."""
        return float(np.square(self.whiten(np.array(rows))[0]).sum())

    def deviance(self, residuals: Array) -> float:
        """-2 log likelihood at the best common factor, up to a constant."""
        return len(residuals) * float(np.log(self.norm(residuals) + 1e-300)) + self.log_determinant

    def penalty(self) -> float:
        return _PENALTY * bool(self.strength)


def group_offsets(series: Series, residuals: Array, noise: Noise) -> Array:
    """By generalised least squares. The first group's is 0, since the trend has a constant."""
    if series.groups is None:
        return np.zeros(1)
    indicators = (series.groups == np.arange(1, series.n_groups)[:, None]).astype(float)
    white, _ = noise.whiten(np.vstack([indicators, residuals]))
    return np.append(0, np.linalg.lstsq(white[:-1].T, white[-1])[0])


def fit_noise(series: Series, residuals: Array, before: Noise) -> Noise:
    """By maximum likelihood. A long series' runs show both near and far correlations."""
    n = len(residuals)
    if n <= _N_RUNS * _RUN:
        return _fit(series, residuals, before)
    rows = (np.linspace(0, n - _RUN, _N_RUNS, dtype=int)[:, None] + np.arange(_RUN)).ravel()
    part = Series(series.times[rows], series.values[rows], series.weights[rows])
    old, sample = Noise(part, before.strength, before.memory), residuals[rows]
    new = _fit(part, sample, old)
    is_same_kind = bool(new.strength) == bool(old.strength)
    if is_same_kind and new.deviance(sample) > old.deviance(sample) - _PENALTY:
        return before
    return Noise(series, new.strength, new.memory)


def _fit(series: Series, residuals: Array, before: Noise) -> Noise:
    white, n = Noise(series), len(residuals)
    if n < 12:
        return white

    def deviance(logs: Array) -> float:
        return Noise(series, *np.exp(logs)).deviance(residuals)

    steps = np.diff(series.times)
    step = np.median(steps[steps > 0])
    bounds = np.log([[1e-2 / n, _MOST_STRENGTH], [0.1 * step, 1]])
    starts = [
        (0.3, 2 * step),
        (n**-0.25, step**0.5),
        (10 / n, 0.05),
        (30, 3 * step),
        (30, step**0.5),
    ]
    if before.strength:
        starts.append((before.strength, before.memory))
    start = min(np.log(starts).clip(*bounds.T), key=deviance)
    plain = white.deviance(residuals)
    if deviance(start) > plain:
        return white
    simplex = start + np.eye(3, 2) * np.where(start > bounds.mean(axis=1), -1, 1)
    options = {"initial_simplex": simplex, "xatol": 0.3, "fatol": 0.1 + n * 1e-6, "maxfev": 80}
    best = minimize(deviance, start, method="Nelder-Mead", bounds=bounds, options=options)
    return Noise(series, *np.exp(best.x)) if best.fun + _PENALTY < plain else white


def trend_drift(series: Series, residuals: Array, degree: int) -> float:
    """How fast a forecast's standard error grows, for each record beyond the end.

    A real trend is no polynomial. It is refitted to early parts, and tried on the rest.
    """
    excess = reach = 0.0
    for end in (np.array([0.6, 0.7, 0.8]) * len(residuals)).astype(int):
        past, later = series.times[:end], series.times[end:]
        if len(np.unique(past)) > 2 * degree + 2:
            errors = residuals[end:] - Polynomial.fit(past, residuals[:end], degree)(later)
            excess += (errors**2 - residuals.var()).sum()
            reach += (((later - past[-1]) / np.ptp(past)) ** 2).sum()
    return float(np.sqrt(max(excess, 0) / (reach or 1)))


def trend_wander(series: Series, residuals: Array) -> float:
    """The standard error that a forecast gains in one record, if the trend wanders at random.

    The polynomial has absorbed most of any wandering. What it leaves shows in the residuals' means
    over eighths of the record.
    """
    means = [part.mean() for part in np.array_split(residuals, min(8, len(residuals)))]
    return _WANDER * float(np.std(means))
