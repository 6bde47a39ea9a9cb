"""A polynomial plus sinusoids, and its generalised least-squares fit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import Polynomial, polyval, polyvander

from shoal._checks import Array
from shoal.signals.noise import Noise, Series

BLOCK = 2**14
# Closer frequencies, or one this close to zero, could cancel each other with huge amplitudes.
_LEAST_DISTANCE = 0.5


@dataclass(frozen=True)
class Terms:
    """Times are in records from the middle, and frequencies in cycles a record."""

    trend: Array  # lowest power first
    tones: Array  # a row for each: the frequency, and the cosine's and the sine's coefficients

    @property
    def frequencies(self) -> Array:
        return self.tones[:, 0]

    @property
    def amplitudes(self) -> Array:
        return np.hypot(self.tones[:, 1], self.tones[:, 2])

    @property
    def size(self) -> int:
        return self.trend.size + self.tones.size

    def __call__(self, times: Array) -> Array:
        values = np.array(polyval(times, self.trend))
        for frequency, cos, sin in self.tones:
            values += np.hypot(cos, sin) * np.cos(
                2 * np.pi * frequency * times - np.arctan2(sin, cos)
            )
        return values

    def moved(self, step: Array) -> "Terms":
        n = len(self.trend)
        return Terms(self.trend + step[:n], self.tones + step[n:].reshape(-1, 3))

    def slopes(self, times: Array) -> Iterator[tuple[slice, Array]]:
        """By blocks of times: a row of derivatives for each parameter, and then the values."""
        n = len(self.trend)
        for first in range(0, len(times), BLOCK):
            part = times[first : first + BLOCK]
            rows = np.empty((self.size + 1, len(part)))
            rows[:n] = polyvander(part, n - 1).T
            angles = 2 * np.pi * self.tones[:, :1] * part
            cos, sin = (
                np.cos(angles, out=rows[n + 1 : -1 : 3]),
                np.sin(angles, out=rows[n + 2 :: 3]),
            )
            rows[n:-1:3] = 2 * np.pi * part * (self.tones[:, 2:] * cos - self.tones[:, 1:2] * sin)
            rows[-1] = self.trend @ rows[:n] + self.tones[:, 1] @ cos + self.tones[:, 2] @ sin
            yield slice(first, first + BLOCK), rows


def products(series: Series, terms: Terms, noise: Noise) -> Array:
    """The inner products of the whitened derivatives, with the residuals last."""
    total, carry = np.zeros((terms.size + 1,) * 2), None
    for part, rows in terms.slopes(series.times):
        rows[-1] = series.values[part] - rows[-1]
        white, carry = noise.whiten(rows, part.start, carry)
        total += white @ white.T
    return total


def free_parameters(terms: Terms, sums: Array, highest: float) -> Array:
    """A term above `highest` is at the Nyquist frequency, where it has only a size to fit."""
    is_free = np.ones(terms.size, bool)
    for k in len(terms.trend) + 3 * np.flatnonzero(terms.frequencies > highest):
        is_free[[k, k + 1 if sums[k + 1, k + 1] < sums[k + 2, k + 2] else k + 2]] = False
    return is_free


def invert(information: Array) -> Array:
    """A direction that the data leave open gets a huge variance."""
    sizes = np.sqrt(np.diag(information))
    sizes = np.where(sizes > 1e-12 * sizes.max(), sizes, 1e-3 * sizes.max())
    scales = np.outer(sizes, sizes)
    return np.linalg.inv(information / scales + 1e-12 * np.eye(len(sizes))) / scales


def refine(
    series: Series, terms: Terms, noise: Noise, highest: float, tol: float, others: Array
) -> tuple[Terms, int]:
    """Gauss-Newton steps until one gains under `tol` in -2 log likelihood; and the passes made.

    Frequencies stay below `highest`, and apart from each other and from `others`.
    """
    sums, n_passes = products(series, terms, noise), 1
    places = len(terms.trend) + 3 * np.arange(len(terms.tones))
    while n_passes < 40:
        is_free = free_parameters(terms, sums, highest)
        is_free[places] &= terms.amplitudes > 0
        while True:
            step, free = np.zeros(terms.size), np.flatnonzero(is_free)
            step[free] = invert(sums[np.ix_(free, free)]) @ sums[free, -1]
            step *= 0.25 / max(0.25, abs(step[places]).max(initial=0))
            is_stuck = _crowded(terms.frequencies + step[places], others, highest) & is_free[places]
            if not is_stuck.any():
                break
            is_free[places[is_stuck]] = False
        is_small = step @ sums[:-1, -1] < tol * sums[-1, -1] / len(series.times) + 1e-24
        if is_small and terms.amplitudes.all():
            return terms.moved(step), n_passes
        for share in (1, 0.3, 0.05):
            trial, n_passes = products(series, terms.moved(share * step), noise), n_passes + 1
            if trial[-1, -1] < sums[-1, -1]:
                terms, sums = terms.moved(share * step), trial
                break
        else:
            break
    return terms, n_passes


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


def _crowded(frequencies: Array, others: Array, highest: float) -> Array:
    distances = abs(frequencies[:, None] - np.concatenate([frequencies, others]))
    return (
        ((distances < _LEAST_DISTANCE).sum(axis=1) > 1)
        | (frequencies < _LEAST_DISTANCE)
        | (frequencies > highest)
    )
