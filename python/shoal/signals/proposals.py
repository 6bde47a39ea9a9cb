"""The frequencies at which a series might have one more cycle, from its fit without that cycle."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal.signals.likelihood import Fit
from shoal.signals.periodogram import Periodogram
from shoal.signals.shapes import Shapes

_SCREENING_WORK = 130_000  # peaks times the square of the visits, which are points close in time
_MOST_FRINGES = 40
_LEAST_STRENGTH = 6  # Below this, a peak has no hope of being a clear cycle.
_FAR, _MOST_EVENTS = 6, 16  # So many outliers, each so many deviations out, are tried as events.


@dataclass(frozen=True)
class Proposals:
    peaks: Array  # for smooth shapes
    highest: float  # the plain periodogram's
    events: Array  # for pulses
    strength: float  # the best one's rough log likelihood, beyond what noise would have

    @classmethod
    def of(cls, null: Fit, shapes: Shapes) -> Self:
        series, band = null.series, null.series.band
        weighted = series.values.clip(-4, 4) * series.gains[series.groups] / (series.variances + 3)
        plain, whitened = Periodogram.of(series.times, weighted, band), _of_innovations(null)
        n_visits = 1 + np.count_nonzero(np.diff(series.times) * band.highest > 0.05)
        count = int(np.clip(_SCREENING_WORK / n_visits**2, 6, min(400, 6 + 10**5 // len(series))))
        # Long gaps split a peak into many fringes of nearly one height.
        highest = plain.peaks(max(count, _MOST_FRINGES))
        count = max(count, sum(plain.at(peak) > 0.9 * plain.at(highest[0]) for peak in highest))
        peaks = [highest[:count], whitened.peaks(count // 4 + 2)]
        summed = whitened.harmonic_peaks(min(len(series) // 16, 32, shapes.most))
        summed = sorted((each for each in summed if each[0] > 0), reverse=True)
        halves = [peak / 2 for own in peaks for peak in own[: len(own) // 8 + 1]]
        others = [*halves, *(each[1] for each in summed)] if shapes.most > 1 else []

        events = _recurrences(null)
        is_rare = bool(events)  # and so might be thinned away
        n_outliers = np.count_nonzero(null.estimate.innovations[:, 2] < 0.5)
        if summed and (summed[0][2] >= 8 or n_outliers > 3 + len(series) / 50):
            # A brief event's harmonics may be summed at a multiple or a fraction of its frequency.
            events = [*summed[0][1] * np.array([1, 2, 3, 1 / 2, 1 / 3]), *events]
        events = [own for own in events if band.lowest <= own <= band.highest]
        return cls(
            peaks=np.array([*peaks[0], *peaks[1], *others]),
            highest=peaks[0][0],
            events=np.array([own for own in events if shapes.allows_pulse(own)]),
            strength=0 if is_rare else _strength(whitened, summed),
        )


def is_white(found: Fit) -> bool:
    """Whether a fit's innovations show nothing that could be a further cycle.

    Only at regular times, or at very many, do they show enough of one to be sure.
    """
    series = found.series
    if not (series.band.is_regular or series.is_long) or _recurrences(found):
        return False
    whitened = _of_innovations(found)
    return (
        _strength(whitened, whitened.harmonic_peaks(min(len(series) // 16, 32))) < _LEAST_STRENGTH
    )


def has_edges(found: Fit) -> bool:
    """Whether the level's jumps come at even steps, as the edges of a sharp cycle would."""
    errors, _, _, jumps = found.estimate.innovations.T
    times, known = found.series.times, [1 / cycle.frequency for cycle in found.cycles]
    for side in (errors > 0, errors < 0):
        gaps = np.diff(times[side & (jumps > 0)])
        periods = np.append(gaps[:_MOST_EVENTS], known)[:, None]
        n_even = (abs(gaps - periods) < 0.04 * periods + 1.5 / len(times)).sum(axis=1)
        n_even[: len(periods) - len(known)] -= 1  # A gap agrees with itself.
        if n_even.max(initial=0) >= max(len(gaps) / 3, 1):
            return True
    return False


def _of_innovations(found: Fit) -> Periodogram:
    """They are free of slow noise, but a strong cycle that the fit lacks distorts them."""
    weighted = found.scores.clip(-6, 6) / np.sqrt(found.estimate.innovations[:, 1])
    return Periodogram.of(found.series.times, weighted, found.series.band)


def _strength(periodogram: Periodogram, summed: list[tuple[float, float, int]]) -> float:
    highest = periodogram.at(periodogram.peaks(1)[0]) - math.log(periodogram.band.highest)
    return max([highest, *(gain for gain, _, _ in summed)])


def _recurrences(found: Fit) -> list[float]:
    """The frequencies at which three or more far outliers on one side come in a row."""
    scores, times = found.scores, found.series.times
    is_far = abs(scores) > _FAR
    firsts = np.flatnonzero(is_far & ~np.append(False, is_far[:-1]))
    firsts = np.sort(firsts[np.argsort(-abs(scores[firsts]))[:_MOST_EVENTS]])
    if len(firsts) < 3 or not found.series.band.is_regular:
        return []
    step, periods = float(np.median(np.diff(times))), []
    for side in (firsts[scores[firsts] > 0], firsts[scores[firsts] < 0]):
        for first, middle, last in combinations(times[side].tolist(), 3):
            if abs(last + first - 2 * middle) < 1.5 * step and last - first > 24 * step:
                periods.append((last - first) / 2)
    return (1 / np.unique(np.round(periods, 12))[:8]).tolist()
