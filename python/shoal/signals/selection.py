"""Chooses a series' cycles: the known ones, and then more for as long as the evidence is clear."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn_unconverged
from shoal.optimize.history import Trace, recording
from shoal.signals import likelihood
from shoal.signals.candidates import MOST_FALSE_ALARM, Candidates, false_alarm, find_cycle
from shoal.signals.eclipses import Odds
from shoal.signals.likelihood import Cycle, Fit, Hypothesis
from shoal.signals.periodogram import Periodogram
from shoal.signals.proposals import has_edges, is_white
from shoal.signals.series import Series
from shoal.signals.settings import MOST_TERMS, Settings
from shoal.signals.shapes import (
    MOST_HARMONICS,
    Shapes,
    doubled,
    is_one_shape,
    reshaped,
    strongest_of,
)

# A known cycle starts with all the harmonics that the times show, if they are few, or else these.
_ALL_HARMONICS, _FIRST_HARMONICS = 12, 4
_ODDS_OF_BINARY = Odds(0.05, 0.05)  # at uneven times
_BEATING = 30  # the least sum of squares of a drift, in variances, that could be another cycle
_STEADY = 0.25  # the least share of that sum at one frequency
_REDUNDANT = 9  # such a sum. A cycle that is left smaller was another's alias.
_JOINT_WORK = 1e8  # points times cycles times the state's square. Past it, old cycles stay fixed.


@dataclass(frozen=True)
class Selection:
    fit: Fit
    order: list[int]  # the places of the cycles, with the strongest first
    candidates: Candidates  # for the strongest cycle
    trace: Trace


class Selector:
    """It starts with the known cycles, or else with one that it finds. `finish` adds the rest."""

    def __init__(self, series: Series, settings: Settings, known: Array) -> None:
        self._series, self._settings, self._n_evaluations = series, settings, 0
        start = Hypothesis.without_cycles(series, settings.degree, has_seasons=known.size > 0)
        for place, frequency in enumerate(np.sort(known)[::-1]):
            shapes = replace(self._shapes(start, None, len(known) - 1 - place), is_season=True)
            harmonics = shapes.harmonics(series, frequency, _ALL_HARMONICS + 1)
            if len(harmonics) > _ALL_HARMONICS:
                harmonics = shapes.harmonics(series, frequency, _FIRST_HARMONICS)
            start = _with_cycle_at(
                start, place, Cycle.at(series, frequency, harmonics, is_known=True)
            )
        self.fit = self._fitted(series, start)
        if known.size and has_edges(self.fit):
            self._series = series.with_light_tails()
            self.fit = self._fitted(self._series, start)
        self._first = self.fit
        self._candidates = Candidates(*np.zeros((3, 0)))
        self._searched: Fit | None = None  # a fit of one cycle, if those are its candidates
        self._is_stale = False  # whether the last fit left some cycles as they were
        self._unsplit: set[tuple[int, int]] = set()  # places and drifts that have been tried
        self._is_complete = not known.size and not self._add_cycle()

    def try_series(self, series: Series, log_odds: float) -> bool:
        """Goes on with another form of the values, if their evidence plus this is higher."""
        needed = self.fit.log_evidence - log_odds
        series = replace(series, outlier_density=self._series.outlier_density)
        found = self._fitted(series, self.fit.hypothesis, hopeless=needed)
        if is_better := found.log_evidence > needed:
            self._searched = self._searched and found
            self._series, self.fit, self._is_complete = series, found, False
        return is_better

    def finish(self) -> Selection:
        n_known = len(self._first.cycles)
        self.fit = reshaped(self.fit, range(n_known), self._shapes)
        trace = self._add_cycles()
        if len(self.fit.cycles) > max(n_known, 1):
            self._revisit()
        spreads = [self.fit.shape_of(place).std() for place in range(len(self.fit.cycles))]
        order = np.argsort(spreads)[::-1].tolist()
        if order and (strongest := self.fit.cycles[order[0]]).is_known:
            self._candidates = Candidates(np.array([strongest.frequency]), np.zeros(1), np.ones(1))
        elif order and self._searched is not self.fit:
            self._search_again(order[0])
        trace = replace(trace, n_evaluations=self._n_evaluations)
        return Selection(self.fit, order, self._candidates, trace)

    def _add_cycles(self) -> Trace:
        n_terms, stopping = self._settings.n_terms, self._settings.stopping
        reason, n_known = "noise" if n_terms is None else "n_terms", len(self._first.cycles)
        with recording(stopping) as recorder:

            def record(found: Fit) -> bool:
                loss = -2 * found.estimate.log_likelihood / len(self._series)
                return recorder.add(loss, np.zeros(1), self._n_evaluations)

            if len(self.fit.cycles) > n_known:
                record(self._first)
            while True:
                if record(self.fit):
                    reason = "callback"
                elif n_terms is None and len(self.fit.cycles) - n_known >= stopping.max_iter:
                    reason = "max_iter"
                elif not self._is_complete and (self._split_cycle() or self._add_cycle()):
                    continue
                break
        if reason == "max_iter":
            warn_unconverged(
                f"The search stopped at max_iter={stopping.max_iter} cycles, and there may be more."
            )
        if reason == "n_terms" and (n_found := _n_terms(self.fit.hypothesis)) != n_terms:
            raise ValueError(f"n_terms is {n_terms}, but these times can separate only {n_found}")
        return Trace(recorder.history, 0, reason)

    def _add_cycle(self) -> bool:
        """Searches what the cycles so far leave. Returns whether it found one."""
        found, band, is_wanted = self.fit, self._series.band, self._settings.n_terms is not None
        shapes = self._shapes(found.hypothesis)
        if shapes.most < 1 or band.highest <= band.lowest:
            return False
        if found.cycles and not is_wanted and is_white(found):
            return False
        candidates, best = self._search(
            self._alone(found, None) if found.cycles else found,
            shapes,
            bool(found.cycles) and not is_wanted,
        )
        if not found.cycles:
            self._candidates = candidates
        if candidates.false_alarm > MOST_FALSE_ALARM and not is_wanted:
            return False
        self._series = replace(self._series, outlier_density=best.series.outlier_density)
        start = replace(found.hypothesis, noise=best.hypothesis.noise)
        is_added = self._adopt(start, best.cycles[0])
        if is_added and not found.cycles:
            if self._series.is_long:
                self.fit = reshaped(self.fit, [0], self._shapes)
            self._searched = self.fit
        return is_added

    def _adopt(self, others: Hypothesis, cycle: Cycle) -> bool:
        """Fits the others with one more cycle, unless they have all its frequencies already."""
        n_others = len(others.cycles)
        start = _with_cycle_at(others, n_others, cycle)
        if len(start.cycles) == n_others:
            return False
        self._is_stale = (
            len(self._series) * n_others * len(self.fit.estimate.state) ** 2 > _JOINT_WORK
        )
        self.fit = self._fitted(self._series, start, n_fixed=n_others * self._is_stale)
        return True

    def _search(
        self, null: Fit, shapes: Shapes, must_be_clear: bool = False
    ) -> tuple[Candidates, Fit]:
        # At regular times, a symmetric peak is far more often a season than half of a binary star.
        odds = _ODDS_OF_BINARY if null.series.band.has_aliases and shapes.has_pulses else None
        candidates, best = find_cycle(null, shapes, binaries=odds, must_be_clear=must_be_clear)
        cycle = best.cycles[0]
        if abs(candidates.frequencies[0] / cycle.frequency - 0.5) < 0.01:
            best = self._fitted(
                null.series, best.hypothesis.with_cycle(0, doubled(null.series, cycle, shapes))
            )
        return candidates, best

    def _revisit(self) -> None:
        """Each cycle was chosen while later ones were noise, which may have hidden its shape."""
        found, is_counted = self.fit, self._settings.n_terms is not None

        def is_needed(place: int, cycle: Cycle) -> bool:
            squares = np.square(found.values_of(place)).sum()
            return is_counted or cycle.is_known or squares > _REDUNDANT * found.variance

        def mended(place: int, cycle: Cycle) -> Cycle:
            shapes = self._shapes(found.hypothesis, place)
            is_kept = is_counted or is_one_shape(found, place, shapes)
            return cycle if is_kept else strongest_of(found, place, shapes)

        cycles = tuple(mended(*each) for each in enumerate(found.cycles) if is_needed(*each))
        if self._is_stale or list(map(id, cycles)) != list(map(id, found.cycles)):
            self.fit = self._fitted(self._series, replace(found.hypothesis, cycles=cycles))
        if not is_counted:
            self.fit = reshaped(self.fit, range(len(self._first.cycles), len(cycles)), self._shapes)

    def _split_cycle(self) -> bool:
        """Two steady cycles that are close look like one that drifts. True if it parted such."""
        found, series = self.fit, self._series
        for place, cycle in enumerate(found.cycles):
            mark = place, round(3 * math.log(cycle.drift_rate))
            if mark in self._unsplit:
                continue
            self._unsplit.add(mark)
            if cycle.is_known and cycle.drift_rate < 1:  # Seasons often change a little.
                continue
            drift = found.drift_of(place)
            is_large = np.square(drift).sum() > _BEATING * found.variance
            if not is_large or self._shapes(found.hypothesis).most < 1:
                continue
            power = Periodogram.of(series.times, drift, series.band)
            if power.at(peak := power.peaks(1)[0]) < _STEADY * len(series) / 2:
                continue
            alone, start = self._without_others(found, place), found.hypothesis
            one = self._fitted(alone, replace(start, cycles=(cycle,)))
            pair = one.hypothesis.with_cycle(1, Cycle.at(series, peak, [1]))
            two = self._fitted(alone, pair, one.log_evidence)
            is_clear = false_alarm(two.log_evidence, one) < MOST_FALSE_ALARM
            if is_clear and self._adopt(start.with_cycle(place, two.cycles[0]), two.cycles[1]):
                return True
        return False

    def _search_again(self, place: int) -> None:
        """For a cycle's candidates, once the others are out of the way."""
        hypothesis, count = self.fit.hypothesis, len(self.fit.cycles[place].harmonics)
        is_counted = self._settings.n_terms is not None
        shapes = Shapes(count, count) if is_counted else self._shapes(hypothesis, place)
        self._candidates, best = self._search(self._alone(self.fit, place), shapes)
        start = _with_cycle_at(hypothesis, place, best.cycles[0])
        has_moved = abs(best.cycles[0].frequency - hypothesis.cycles[place].frequency) > 0.3
        is_whole = len(start.cycles) == len(hypothesis.cycles)
        if has_moved and is_whole and (not is_counted or _n_terms(start) == _n_terms(hypothesis)):
            self.fit = self._fitted(self._series, start)

    def _without_others(self, found: Fit, place: int | None) -> Series:
        """The series less all its cycles but the one at `place`."""
        own = 0 if place is None else found.values_of(place)
        return replace(self._series, values=self._series.values - found.values_of_cycles + own)

    def _alone(self, found: Fit, place: int | None) -> Fit:
        """That series' fit without a cycle."""
        series, start = self._without_others(found, place), replace(found.hypothesis, cycles=())
        if place is not None:
            start = Hypothesis.without_cycles(series, self._settings.degree)
        return (
            likelihood.fit(series, start, max_iter=0)
            if series.is_long
            else self._fitted(series, start)
        )

    def _shapes(
        self, hypothesis: Hypothesis, place: int | None = None, n_reserved: int = 0
    ) -> Shapes:
        """For a new cycle, or for the one at `place`."""
        settings = self._settings
        left = (
            settings.n_terms
            if settings.n_terms is not None
            else MOST_TERMS + len(hypothesis.cycles)
        )
        left = min(left, len(self._series) // 2 - 1) - _n_terms(hypothesis) - n_reserved
        left += 0 if place is None else len(hypothesis.cycles[place].harmonics)
        most = min(settings.n_harmonics or MOST_HARMONICS, left)
        is_season = place is not None and _is_season(hypothesis, place, self._series)
        return Shapes(min(settings.n_harmonics or 1, most), most, is_season)

    def _fitted(
        self, series: Series, start: Hypothesis, hopeless: float = -np.inf, n_fixed: int = 0
    ) -> Fit:
        tol = self._settings.stopping.tol / 2
        found = likelihood.fit(series, start, tol=tol, hopeless=hopeless, n_fixed=n_fixed)
        self._n_evaluations += found.estimate.n_evaluations
        return found


def _is_season(hypothesis: Hypothesis, place: int, series: Series) -> bool:
    """A known cycle is, and at regular times one that spans several of another, as a week does."""
    cycle = hypothesis.cycles[place]
    ratios = np.array([other.frequency for other in hypothesis.cycles]) / cycle.frequency
    is_whole = (abs(ratios - ratios.round()) < 0.02) & (ratios > 1.5) & (ratios < 32)
    return cycle.is_known or bool(series.band.is_regular and is_whole.any())


def _n_terms(hypothesis: Hypothesis) -> int:
    return sum(len(cycle.harmonics) for cycle in hypothesis.cycles)


def _with_cycle_at(hypothesis: Hypothesis, place: int, cycle: Cycle) -> Hypothesis:
    """In place of any that is there. It gives way where it would share a frequency with another."""
    before, after = hypothesis.cycles[:place], hypothesis.cycles[place + 1 :]
    others = replace(hypothesis, cycles=before + after)
    kept = tuple(others.untaken(cycle.frequency, np.array(cycle.harmonics)).tolist())
    own = (replace(cycle, harmonics=kept),) if kept else ()
    return replace(hypothesis, cycles=before + own + after)
