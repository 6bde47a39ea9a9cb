"""Periodograms, whose peaks are the frequencies at which the likelihood is worth trying."""

import math
from dataclasses import dataclass
from typing import Self

import finufft
import numpy as np
from scipy.fft import next_fast_len

from shoal._checks import Array
from shoal._native import core
from shoal.signals.times import FrequencyBand

_MOST_DIRECT_POINTS = 500  # With more, a non-uniform FFT is faster than the direct sums.
_DENSITY = 4  # frequencies for each peak's width


@dataclass(frozen=True)
class Periodogram:
    """The power at 0, 1 / 4, 2 / 4... cycles a record. Its mean is 1 for white noise."""

    power: Array
    band: FrequencyBand

    @classmethod
    def of(cls, times: Array, weighted: Array, band: FrequencyBand) -> Self:
        """`weighted` are the values over their variances."""
        size = int(band.highest * _DENSITY) + 2
        unit = weighted / (np.linalg.norm(weighted) + 1e-300)
        if len(times) <= _MOST_DIRECT_POINTS:
            return cls(core.direct_power(times, unit, 1 / _DENSITY, size), band)
        n_modes, angles = next_fast_len(max(size, 32)), math.tau / _DENSITY * times
        # The library's modes lie around zero. One thread keeps OpenMP, which forks badly, asleep.
        shifted = unit * np.exp(1j * (n_modes // 2) * angles)
        sums = finufft.nufft1d1(angles, shifted, n_modes, eps=1e-4, nthreads=1, upsampfac=1.25)
        return cls((sums.real**2 + sums.imag**2)[:size].astype(np.float32), band)

    @property
    def frequencies(self) -> Array:
        return np.arange(len(self.power)) / _DENSITY

    def at(self, frequency: float) -> float:
        return float(self.power[round(frequency * _DENSITY)])

    def peaks(self, count: int) -> list[float]:
        """The highest first."""
        return core.highest_peaks(
            self.power, 1 / _DENSITY, self.band.lowest, self.band.highest, count
        )

    def harmonic_peaks(self, most_harmonics: int) -> list[tuple[float, float, int]]:
        """The highest sum of the power at 2, 4, 8... harmonics, as in searches for pulsars.

        Each comes as a rough log Bayes factor, the frequency, and the number of harmonics.
        """
        found, sums, count = [], self.power, 2
        while count <= most_harmonics and count * self.band.lowest < self.band.highest:
            sums, step = core.add_harmonics(sums, self.power, count), 1 / _DENSITY / count
            highest = self.band.highest / count
            for frequency in core.highest_peaks(sums, step, self.band.lowest, highest, 1):
                ratio = max(float(sums[round(frequency / step)]) / count, 1)
                gain = count * (ratio - 1 - math.log(ratio)) - math.log(self.band.highest)
                found.append((gain, frequency, count))
            count *= 2
        return found
