"""The residuals' power at each frequency, by a non-uniform FFT, and the peaks that stand out."""

from dataclasses import dataclass

import finufft
import numpy as np
from scipy.fft import next_fast_len

from shoal._checks import Array
from shoal.signals.noise import Noise, Series
from shoal.signals.times import FrequencyBand

# A peak's surroundings reach this many of its widths, or this share of its frequency.
_NEAR, _WIDE = 12, 0.3


class Transform:
    """Sums of values * exp(2 pi i f t), for f = 0, 1 / density, 2 / density... up to `highest`."""

    def __init__(self, times: Array, highest: float) -> None:
        self.density = 8 if highest < 2**15 else 3
        self.size = int(highest * self.density) + 1
        n_modes, angles = next_fast_len(max(self.size, 32)), 2 * np.pi / self.density * times
        # The library's modes lie around zero. One thread keeps OpenMP, which forks badly, asleep.
        self._shift = np.exp(1j * (n_modes // 2) * angles)
        self._plan = finufft.Plan(1, (n_modes,), eps=1e-6, nthreads=1, upsampfac=1.25)
        self._plan.setpts(angles)

    def power(self, values: Array) -> Array:
        sums = self._plan.execute(values * self._shift)[: self.size]
        return sums.real**2 + sums.imag**2


@dataclass(frozen=True)
class Periodogram:
    """Where the noise is as modelled, the power is exponentially distributed with a mean of 1."""

    power: Array
    density: int
    band: FrequencyBand

    @classmethod
    def of(
        cls,
        transform: Transform,
        band: FrequencyBand,
        series: Series,
        residuals: Array,
        noise: Noise,
    ) -> "Periodogram":
        weighted = noise.solve(residuals)
        precision = len(residuals) / max(float(weighted @ residuals), 1e-300)
        power = transform.power(weighted) * precision
        if not noise.strength:
            return cls(power / len(residuals), transform.density, band)
        knots = np.geomspace(1, max(band.highest, 2), 16)
        waves = (np.exp(2j * np.pi * knot * series.times) for knot in knots)
        expected = [noise.norm(wave.real, wave.imag) for wave in waves]
        logs = np.log(np.arange(transform.size).clip(1) / transform.density)
        power /= np.exp(np.interp(logs, np.log(knots), np.log(expected)))
        return cls(power, transform.density, band)

    def excess(self, frequency: float, stronger: Array) -> float:
        """How many times the power around a frequency exceeds the noise model's, or else 1.

        Beside a `stronger` term, the nearest frequencies count on their own too: a cycle that
        drifts leaves a skirt of peaks there.
        """
        near = _NEAR * self.band.resolution
        wide = max(near, _WIDE * frequency)
        level = self.level(frequency, wide)
        if (abs(stronger - frequency) < wide).any():
            return max(level, self.level(frequency, near))
        return level

    def level(self, frequency: float, reach: float) -> float:
        """The mean power within `reach`, from its median, or 1 unless it is clearly higher."""
        around = self.power[self._span(frequency, reach)]
        if around.size < 4 * self.density:
            return 1.0
        level = np.median(around[:: max(1, around.size // 4096)]) / np.log(2)
        relative_error = (
            1.3 * (min(around.size / self.density / self.band.resolution, 1000)) ** -0.5
        )
        return float(level * (1 + relative_error)) if level > 1 + 3 * relative_error else 1.0

    def at(self, frequency: float) -> float:
        return float(self.power[self._span(frequency, 0.3)].max(initial=0))

    def highest(self, taken: Array, count: int) -> list[float]:
        """The highest local maxima, whatever their surroundings, but for those that are taken."""
        power = self._masked_power(taken, 0.5)
        is_peak = (power[1:-1] > self.power[:-2]) & (power[1:-1] >= self.power[2:])
        places = 1 + np.flatnonzero(is_peak)
        return (places[np.argsort(-power[places])[:count]] / self.density).tolist()

    def peaks(self, taken: Array, count: int) -> list[float]:
        """The likeliest new frequencies, which are at least one cycle a record from those taken."""
        power, found = self._masked_power(taken, 1), list[float]()
        for _ in range(40 + count):
            place = int(power.argmax())
            frequency = place / self.density
            if power[place] < 0 or len(found) == count:
                break
            is_raw = power[place] == self.power[place]
            if is_raw and (excess := self.excess(frequency, taken)) > 1 and power[place] > 0:
                span = self._span(frequency, max(_NEAR * self.band.resolution, frequency / 50))
                power[span] = np.minimum(power[span], self.power[span] / excess)
            else:
                found.append(frequency)
                power[self._span(frequency, 0.5)] = -1
        if not found and power.max() >= 0:
            found.append(int(power.argmax()) / self.density)
        return found

    def _masked_power(self, taken: Array, reach: float) -> Array:
        """A copy that is -1 below the band, and near the frequencies that are taken."""
        power = self.power.copy()
        power[: int(np.ceil(self.band.lowest * self.density))] = -1
        for frequency in taken:
            power[self._span(frequency, reach)] = -1
        return power

    def _span(self, frequency: float, reach: float) -> slice:
        first = max(int(np.ceil((frequency - reach) * self.density)), 0)
        return slice(first, int((frequency + reach) * self.density) + 1)
