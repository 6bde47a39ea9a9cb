"""A polynomial plus sinusoids, and its generalised least-squares fit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander

from shoal._checks import Array
from shoal._slices import slices
from shoal.signals.noise import Noise, Series
from shoal.signals.times import FrequencyBand

BLOCK = 2**14  # points whose derivatives are held at once
# Closer frequencies, or one this close to zero, could cancel each other with huge amplitudes.
_LEAST_DISTANCE = 0.5


@dataclass(frozen=True)
class Terms:
    """Times are in records from the middle, and frequencies in cycles a record.

    Each sinusoid is a harmonic of some cycle, and its frequency stays that multiple of the cycle's.
    A cycle whose number is negative is a known one, whose frequency is fixed.
    """

    trend: Array  # lowest power first
    tones: Array  # a row for each: the frequency, and the cosine's and the sine's coefficients
    cycles: Array = field(default_factory=lambda: np.zeros(0, int))  # for each row
    harmonics: Array = field(default_factory=lambda: np.zeros(0, int))  # for each row, from 1

    @property
    def frequency_places(self) -> Array:
        """Where each row's frequency is among all the parameters."""
        return len(self.trend) + 3 * np.arange(len(self.tones))

    @property
    def frequencies(self) -> Array:
        return self.tones[:, 0]

    @property
    def amplitudes(self) -> Array:
        return np.hypot(self.tones[:, 1], self.tones[:, 2])

    @property
    def size(self) -> int:
        return self.trend.size + self.tones.size

    @property
    def n_free(self) -> int:
        """The parameters that are fitted, with one frequency for each cycle that is not known."""
        return self.trend.size + 2 * len(self.tones) + len(set(self.cycles[self.cycles >= 0]))

    @property
    def distinct_cycles(self) -> list[int]:
        return list(dict.fromkeys(self.cycles.tolist()))

    @property
    def is_lone(self) -> Array:
        """For each row, whether it is the only term of a cycle that is not known."""
        return (self.cycles >= 0) & ((self.cycles[:, None] == self.cycles).sum(axis=1) == 1)

    def rows_of(self, cycle: int) -> Array:
        return np.flatnonzero(self.cycles == cycle)

    def fundamental(self, cycle: int) -> float:
        row = self.rows_of(cycle)[0]
        return float(self.tones[row, 0] / self.harmonics[row])

    def ranked_cycles(self) -> list[int]:
        """With the strongest first."""
        return sorted(
            self.distinct_cycles,
            key=lambda cycle: -np.linalg.norm(self.amplitudes[self.rows_of(cycle)]),
        )

    def take(self, rows: Array | slice | list[int]) -> "Terms":
        return Terms(self.trend, self.tones[rows], self.cycles[rows], self.harmonics[rows])

    def without_trend(self) -> "Terms":
        return replace(self, trend=np.zeros(1))

    def followed_by(self, other: "Terms") -> "Terms":
        """The rows of both, with the other's trend."""
        tones, cycles = np.vstack([self.tones, other.tones]), np.append(self.cycles, other.cycles)
        return Terms(other.trend, tones, cycles, np.append(self.harmonics, other.harmonics))

    def with_cycle(self, frequency: float, *, is_known: bool = False) -> "Terms":
        cycle = self.cycles.min(initial=0) - 1 if is_known else self.cycles.max(initial=-1) + 1
        tone = np.array([[frequency, 0, 0]])
        return self.followed_by(Terms(self.trend, tone, np.array([cycle]), np.ones(1, int)))

    def with_harmonics(self, cycles: Array, harmonics: Array) -> "Terms":
        tones = np.zeros((len(cycles), 3))
        tones[:, 0] = harmonics * list(map(self.fundamental, cycles))
        return self.followed_by(Terms(self.trend, tones, cycles, harmonics))

    def with_frequency(self, cycle: int, frequency: float) -> "Terms":
        """With this cycle moved to another frequency, at which it has yet to be fitted."""
        tones, rows = self.tones.copy(), self.rows_of(cycle)
        tones[rows] = np.outer(self.harmonics[rows], [frequency, 0, 0])
        return replace(self, tones=tones)

    def __call__(self, times: Array) -> Array:
        values = np.array(polyval(times, self.trend))
        for frequency, cos, sin in self.tones:
            angles = 2 * np.pi * frequency * times - np.arctan2(sin, cos)
            values += np.hypot(cos, sin) * np.cos(angles)
        return values

    def moved(self, step: Array) -> "Terms":
        n = len(self.trend)
        return replace(
            self, trend=self.trend + step[:n], tones=self.tones + step[n:].reshape(-1, 3)
        )

    def jacobian(self, times: Array) -> Iterator[tuple[slice, Array]]:
        """By blocks of times: a row of derivatives for each parameter, and then the values."""
        n = len(self.trend)
        for block in slices(len(times), BLOCK):
            part = times[block]
            rows = np.empty((self.size + 1, len(part)))
            rows[:n] = polyvander(part, n - 1).T
            angles = 2 * np.pi * self.tones[:, :1] * part
            cos = np.cos(angles, out=rows[n + 1 : -1 : 3])
            sin = np.sin(angles, out=rows[n + 2 :: 3])
            rows[n:-1:3] = 2 * np.pi * part * (self.tones[:, 2:] * cos - self.tones[:, 1:2] * sin)
            rows[-1] = self.trend @ rows[:n] + self.tones[:, 1] @ cos + self.tones[:, 2] @ sin
            yield block, rows


def normal_equations(series: Series, terms: Terms, noise: Noise) -> Array:
    """The inner products of the whitened derivatives, with the residuals last.

    What the groups' offsets could explain of each has been taken out.
    """
    n_offsets = series.n_groups - 1
    total, carry = np.zeros((n_offsets + terms.size + 1,) * 2), None
    for part, rows in terms.jacobian(series.times):
        rows[-1] = series.values[part] - rows[-1]
        if series.groups is not None:
            rows = np.vstack([series.groups[part] == np.arange(1, series.n_groups)[:, None], rows])
        white, carry = noise.whiten(rows, part.start, carry)
        total += white @ white.T
    if not n_offsets:
        return total
    own, shared = total[:n_offsets, :n_offsets], total[:n_offsets, n_offsets:]
    return total[n_offsets:, n_offsets:] - shared.T @ np.linalg.lstsq(own, shared)[0]


def free_directions(terms: Terms, sums: Array, band: FrequencyBand, frozen: Array) -> Array:
    """A matrix with a column for each way in which the parameters may move.

    A cycle's frequencies move together, unless it is known or among the `frozen` ones. At the
    Nyquist frequency a sinusoid has only a size to fit.
    """
    places, is_free = terms.frequency_places, np.ones(terms.size, bool)
    is_free[places] = False
    is_at_nyquist = abs(terms.frequencies - (band.nyquist or -1)) < 0.24
    for k in places[is_at_nyquist]:
        is_free[k + 1 if sums[k + 1, k + 1] < sums[k + 2, k + 2] else k + 2] = False
    fixed = {*frozen.tolist(), *terms.cycles[is_at_nyquist & (terms.harmonics == 1)].tolist()}
    moving = [cycle for cycle in terms.distinct_cycles if cycle >= 0 and cycle not in fixed]
    of_cycles = np.zeros((terms.size, len(moving)))
    of_cycles[places] = terms.harmonics[:, None] * (terms.cycles[:, None] == np.array(moving, int))
    return np.hstack([np.eye(terms.size)[:, is_free], of_cycles])


def invert(information: Array) -> Array:
    """A direction that the data leave open gets a huge variance."""
    sizes = np.sqrt(np.diag(information))
    sizes = np.where(sizes > 1e-12 * sizes.max(), sizes, 1e-3 * sizes.max())
    scales = np.outer(sizes, sizes)
    return np.linalg.inv(information / scales + 1e-12 * np.eye(len(sizes))) / scales


def refine(
    series: Series, terms: Terms, noise: Noise, band: FrequencyBand, tol: float, others: Array
) -> tuple[Terms, int]:
    """Gauss-Newton steps, until one lowers the deviance by under `tol`. Also counts the passes.

    Cycles stay within the band, and frequencies apart from each other and from `others`.
    """
    sums, n_passes, places = normal_equations(series, terms, noise), 1, terms.frequency_places
    while n_passes < 40:
        frozen = np.setdiff1d(terms.cycles, terms.cycles[terms.amplitudes > 0])
        while True:
            free = free_directions(terms, sums, band, frozen)
            step = free @ (invert(free.T @ sums[:-1, :-1] @ free) @ (free.T @ sums[:-1, -1]))
            step *= 0.25 / max(0.25, abs(step[places]).max(initial=0))
            is_stuck = _is_blocked(terms.moved(step), others, band) & (step[places] != 0)
            if not is_stuck.any():
                break
            frozen = np.append(frozen, terms.cycles[is_stuck])
        is_small = step @ sums[:-1, -1] < tol * sums[-1, -1] / len(series.times) + 1e-24
        if is_small and terms.amplitudes.all():
            return terms.moved(step), n_passes
        for share in (1, 0.3, 0.05):
            trial, n_passes = (
                normal_equations(series, terms.moved(share * step), noise),
                n_passes + 1,
            )
            if trial[-1, -1] < sums[-1, -1]:
                terms, sums = terms.moved(share * step), trial
                break
        else:
            break
    return terms, n_passes


def _is_blocked(terms: Terms, others: Array, band: FrequencyBand) -> Array:
    """For each row, whether it is too near another frequency, or outside the band."""
    frequencies = terms.frequencies
    distances = abs(frequencies[:, None] - np.concatenate([frequencies, others]))
    lowest = max(_LEAST_DISTANCE, band.lowest - 0.25 if band.lowest > 2 else 0)
    is_outside = (frequencies < lowest) | (frequencies > band.highest * terms.harmonics)
    return ((distances < _LEAST_DISTANCE).sum(axis=1) > 1) | is_outside
