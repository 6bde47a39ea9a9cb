"""A polynomial plus sinusoids, as a fitted model keeps them."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from shoal._checks import Array


@dataclass(frozen=True)
class Terms:
    """Times are in records from the middle, and frequencies in cycles a record.

    Each sinusoid is a harmonic of some cycle, and its frequency is that multiple of the cycle's.
    """

    trend: Array  # lowest power first
    tones: Array  # a row for each: the frequency, and the cosine's and the sine's coefficients
    cycles: Array  # for each row, its cycle's number
    harmonics: Array  # for each row, from 1

    @property
    def frequencies(self) -> Array:
        return self.tones[:, 0]

    @property
    def amplitudes(self) -> Array:
        return np.hypot(self.tones[:, 1], self.tones[:, 2])

    @property
    def size(self) -> int:
        return self.trend.size + self.tones.size

    def rows_of(self, cycle: int) -> Array:
        return np.flatnonzero(self.cycles == cycle)

    def fundamental(self, cycle: int) -> float:
        row = self.rows_of(cycle)[0]
        return float(self.tones[row, 0] / self.harmonics[row])

    def take(self, rows: Array) -> "Terms":
        """Those sinusoids, without the trend."""
        return Terms(np.zeros(1), self.tones[rows], self.cycles[rows], self.harmonics[rows])

    def __call__(self, times: Array) -> Array:
        values = np.array(polyval(times, self.trend))
        for frequency, cos, sin in self.tones:
            angles = 2 * np.pi * frequency * times - np.arctan2(sin, cos)
            values += np.hypot(cos, sin) * np.cos(angles)
        return values
