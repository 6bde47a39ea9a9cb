"""Fits the likelihood at the proposed frequencies of one cycle.

It screens them all with one smooth shape, and fits the best in full. The leaders then get the
shapes that suit them, and so do half and twice their periods.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.signals import likelihood
from shoal.signals.likelihood import Cycle, Fit, Hypothesis
from shoal.signals.priors import DRIFT, HALF_WIDTH, SHAPE
from shoal.signals.proposals import Proposals
from shoal.signals.pulses import local_residuals, with_pulse
from shoal.signals.shapes import Shapes, doubled, halved, is_one_shape, reshaped, strongest_of

_SMOOTH = 6  # the harmonics of the shape that screens
_OFFSETS = np.array([-0.12, -0.04, 0.04, 0.12])  # from a peak, in cycles a record
_MOST_FITTED, _MOST_RESHAPED = 10, 3
_HOPELESS = 12  # in log evidence behind the best
_ABSORBED = 0.5  # Innovations with less than this share of the variance show correlated noise.
_SAFE = 4  # a factor on fitted noise, so that a poorer candidate has few outliers
_SAME = 0.3  # Closer frequencies, in cycles a record, are one candidate.


class Search:
    """`null` is the fit without a cycle. No fit goes on that will miss the `least` evidence."""

    def __init__(self, null: Fit, shapes: Shapes, proposals: Proposals, least: float) -> None:
        self.fits: list[Fit] = []  # the best at each frequency, with the likeliest first
        self._null, self._series, self._shapes, self._least = null, null.series, shapes, least
        self._n_smooth = int(np.clip(len(null.series) // 4, 1, _SMOOTH))
        self._noise = null.hypothesis
        self._screened = self._screen(proposals.peaks)
        is_thorough = least == -np.inf
        if is_thorough and null.variance < _ABSORBED * null.series.values.clip(-4, 4).var():
            # That noise may be the cycle itself, which then hides how its peaks differ.
            first = self._try(self._smooth(*self._screened[0, ::2]))
            if first.log_evidence > null.log_evidence + _HOPELESS:
                self._noise = replace(first.hypothesis.with_noise_scaled(_SAFE), cycles=())
                self._screened = self._screen(proposals.peaks)
        self._gain = 0.0  # of the leader, by a simpler shape
        self._offsets: list[float] = []  # of each fitted peak's evidence from its screened score
        for frequency, score, factor in self._screened[:_MOST_FITTED]:
            if self._offsets and score + max(self._offsets) < self._target:
                break
            same = (
                each for each in self.fits if is_among(frequency, [each.cycles[0].frequency], 0)
            )
            found = next(same, None) or self._try(self._smooth(frequency, factor))
            self._offsets.append(found.log_evidence - score)
        # A shape that drifts fares badly in the screen, as does one that the noise took up.
        is_worth_trying = is_thorough or not null.series.band.is_regular
        if is_worth_trying and not is_among(proposals.highest, self._frequencies, 0.25):
            self._try(self._smooth(proposals.highest, 1))
        if proposals.events.size:
            self._try_pulse(proposals.events)
        if not self.fits:  # They all left the band.
            self._keep(likelihood.fit(self._series, self._smooth(proposals.highest, 1), max_iter=0))
        self._reshape_leaders()

    def unfitted(self) -> list[tuple[float, float, float]]:
        """The other peaks' frequencies, errors and evidence, as the screen suggests them."""
        offset, error = (
            self._gain + float(np.median(self._offsets)),
            self.fits[0].frequency_errors[0],
        )
        most, target, known = self.fits[0].log_evidence - 1, self._target, self._frequencies
        return [
            (frequency, error, min(score + offset, most))
            for frequency, score, _ in self._screened[len(self._offsets) :].tolist()
            if score + offset > target and not is_among(frequency, known, error)
        ]

    @property
    def _frequencies(self) -> list[float]:
        return [each.cycles[0].frequency for each in self.fits]

    @property
    def _target(self) -> float:
        """The log evidence below which a candidate is of no account."""
        best = self.fits[0].log_evidence if self.fits else -np.inf
        return max(best - _HOPELESS, min(best, self._null.log_evidence) - 3, self._least)

    def _screen(self, peaks: Array) -> Array:
        """A row for each peak, best first: its frequency, its score and the factor on its noise."""
        series, shapes = self._series, self._shapes
        peaks = np.sort(peaks.clip(series.band.lowest))
        peaks = peaks[np.diff(peaks, prepend=-1) > 0.2]
        count = min(max(self._n_smooth, shapes.fewest), shapes.most)
        cycle = Cycle.at(series, 0, range(1, count + 1))
        cycle.parameters[[SHAPE, DRIFT]] = 3, -30  # It is steady, and may far exceed the noise.
        start, tried = self._noise.with_cycle(0, cycle), peaks[:, None] + _OFFSETS
        found = core.profile_series(
            series.native, start.native, start.parameters, start.first_parameter(0), tried.ravel()
        )
        table = np.dstack([tried, found.reshape(*tried.shape, 2)])
        table = table[np.arange(len(peaks)), table[:, :, 1].argmax(axis=1)]
        table[:, 1] += series.band.log_prior(table[:, 0])
        return table[np.argsort(-table[:, 1], kind="stable")]

    def _cycle_at(self, frequency: float, n_harmonics: int) -> Cycle:
        harmonics = self._shapes.harmonics(self._series, frequency, n_harmonics)
        return Cycle.at(self._series, frequency, harmonics)

    def _smooth(self, frequency: float, factor: float) -> Hypothesis:
        cycle = self._cycle_at(frequency, self._n_smooth)
        if self.fits and self.fits[0].log_evidence > self._null.log_evidence:
            leader = self.fits[0].cycles[0]
            cycle.parameters[DRIFT] = max(leader.parameters[DRIFT], cycle.parameters[DRIFT])
        return self._noise.with_noise_scaled(min(factor, 1)).with_cycle(0, cycle)

    def _try(self, start: Hypothesis) -> Fit:
        """Unrelated tones that passed for one shape give way to the strongest of them."""
        found = likelihood.fit(self._series, start, hopeless=self._target)
        if not is_one_shape(found, 0, self._shapes):
            cycle = strongest_of(found, 0, self._shapes)
            found = likelihood.fit(self._series, start.with_cycle(0, cycle), hopeless=self._target)
        return self._keep(found)

    def _keep(self, found: Fit) -> Fit:
        band, evidence = self._series.band, found.log_evidence
        better = [each for each in self.fits if each.log_evidence >= evidence]
        is_inside = band.lowest - 0.25 <= found.cycles[0].frequency <= band.highest + 0.5
        if is_inside and not any(_are_same(found, each) for each in better):
            worse = [each for each in self.fits[len(better) :] if not _are_same(each, found)]
            self.fits = [*better, found, *worse]
        return found

    def _try_pulse(self, frequencies: Array) -> None:
        series, residuals = self._series, local_residuals(self._null, frequencies[0])

        def best_of(tried: Array) -> Cycle:
            cycles = (Cycle.at(series, frequency, [1]) for frequency in tried)
            scored = [with_pulse(cycle, series.times, *residuals) for cycle in cycles]
            highest = max(score for score, _ in scored)
            best = [cycle for score, cycle in scored if score >= 0.999 * highest]
            return best[len(best) // 2]

        if len((rough := best_of(frequencies)).pulses):
            near = rough.frequency + np.arange(-4, 5) * math.exp(rough.pulses[0, HALF_WIDTH]) / 2
            self._try(self._null.hypothesis.with_cycle(0, best_of(near)))

    def _reshape_leaders(self) -> None:
        first, rivals, done = self.fits[0], self.fits[1:], list[float]()
        for _ in range(_MOST_RESHAPED):
            left = (
                each
                for each in self.fits
                if not is_among(each.cycles[0].frequency, done, each.frequency_errors[0])
            )
            leader, margin = next(left, None), 0 if done else _HOPELESS / 2
            if leader is None or leader.log_evidence + margin < self._target:
                return
            done += self._try_family(leader)
            if leader is first:
                self._simplify(first, rivals)

    def _simplify(self, before: Fit, rivals: list[Fit]) -> None:
        """What the leader gained by having fewer harmonics, its aliases would gain too."""
        after = self.fits[0]
        if _are_same(after, before) and after.cycles[0].n_states < before.cycles[0].n_states:
            self._gain = after.log_evidence - before.log_evidence
            for rival in rivals:
                if rival.log_evidence + self._gain > self._target:
                    cycle = self._cycle_at(
                        rival.cycles[0].frequency, len(after.cycles[0].harmonics)
                    )
                    self._try(after.hypothesis.with_cycle(0, cycle))

    def _try_family(self, found: Fit) -> list[float]:
        """Reshapes a candidate, and tries half and twice its period. Gives their frequencies."""
        series, shapes = self._series, self._shapes
        found = self._keep(reshaped(found, [0], shapes.for_any))
        cycle, starts = found.cycles[0], []
        if shapes.most == 1 or found.log_evidence < self._null.log_evidence:
            return [cycle.frequency]
        if cycle.frequency / 2 >= series.band.lowest:
            starts.append(doubled(series, cycle, shapes))
        squares = found.estimate.state[: 2 * len(cycle.harmonics)] ** 2
        if 2 * cycle.frequency <= series.band.highest and squares[2:4].sum() > squares[:2].sum():
            starts.append(halved(series, cycle, shapes))
        for start in starts:
            other = self._try(found.hypothesis.with_cycle(0, start))
            if other.log_evidence > self._target:
                other = self._keep(reshaped(other, [0], shapes.for_any))
            if other.log_evidence > found.log_evidence - 3:  # It may only have found better noise.
                self._try(other.hypothesis.with_cycle(0, cycle))
        return [cycle.frequency, *(start.frequency for start in starts)]


def is_among(frequency: float, others: Iterable[float], error: float) -> bool:
    """Whether it is one peak with any of the others."""
    return any(abs(frequency - other) < max(_SAME, 2 * error) for other in others)


def _are_same(found: Fit, better: Fit) -> bool:
    frequency, other = found.cycles[0].frequency, better.cycles[0].frequency
    return is_among(frequency, [other], better.frequency_errors[0])
