"""The variance of a new point, from the model's state at the last point and its noise.

Before the record, or inside it, the variance is taken for that of a forecast as far from a point.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyvander
from scipy.special import exprel

from shoal._checks import Array
from shoal._slices import slices
from shoal.exporting.plan import Curve
from shoal.signals.terms import Terms

_BLOCK = 2**12  # times whose derivatives are held at once


@dataclass(frozen=True)
class Noise:
    """The variances and the memories of cpp/shoal/signals/model.h, in the fit's units."""

    white: float  # at a point of mean weight
    jitter: float
    short: float
    short_memory: float
    level: float
    slope: float
    slope_memory: float
    drifts: Array  # for each term, the rate at which it fades, and that at which its variance grows
    scatters: Array  # for each pulse
    step: float  # the median one
    gaps: Array  # the starts and the ends of the longest
    missed: float  # the mean square of what the predictions leave inside the record
    latest: float  # a factor on every variance, from the errors of the last part of the record
    zero_scale: float  # in the user's unit. A value is 0 with probability exp(-mean / this).

    @property
    def total(self) -> float:
        """The variance of what does not wander."""
        return self.white + self.jitter + self.short

    def distances(self, times: Array) -> Array:
        """From the nearest point, but inside the record at least a step."""
        found = abs(times) - 0.5
        inside = np.full(len(times), self.step)
        if len(self.gaps):
            starts, ends = self.gaps[(np.searchsorted(self.gaps[:, 0], times) - 1).clip(0)].T
            inside = np.minimum(times - starts, ends - times).clip(self.step)
        return np.where(found > 0, found, inside)


def signal_variances(
    times: Array, terms: Terms, pulses: list[Curve], covariance: Array, noise: Noise
) -> Array:
    """All but the white noise. `covariance` is that of `summary.covariance_of`."""
    found = np.empty(len(times))
    for block in slices(len(times), _BLOCK):
        own = times[block]
        ahead = noise.distances(own)
        angles = 2 * np.pi * np.outer(own, terms.frequencies)
        kept = np.exp(-np.outer(ahead, noise.drifts[:, 0]))
        cos, sin = kept * np.cos(angles), kept * np.sin(angles)
        by_frequency = (
            2 * np.pi * (0.5 + ahead)[:, None] * (terms.tones[:, 2] * cos - terms.tones[:, 1] * sin)
        )
        shapes = np.reshape(
            [np.interp(each.argument(own), each.knots, [0, 1]) for each in pulses],
            (len(pulses), len(own)),
        )
        short_kept, x = np.exp(-ahead / noise.short_memory), ahead / noise.slope_memory
        lost = -np.expm1(-x)
        rows = np.column_stack(
            [
                polyvander(0.5 + ahead, len(terms.trend) - 1),
                np.stack([by_frequency, cos, sin], axis=2).reshape(len(own), -1),
                shapes.T,
                short_kept,
                noise.slope_memory * lost,
            ]
        )
        integral = np.where(x < 1e-3, 2 / 3 * x**3, 2 * (x - lost) - lost**2)
        found[block] = (
            np.einsum("ij,ij->i", rows @ covariance, rows).clip(0)
            + ahead * (exprel(-2 * np.outer(ahead, noise.drifts[:, 0])) @ noise.drifts[:, 1])
            + noise.scatters @ shapes**2
            + noise.short * (1 - short_kept**2)
            + noise.level * ahead
            + noise.slope * noise.slope_memory**2 * integral
        )
    return found
