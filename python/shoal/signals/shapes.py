"""Chooses a cycle's shape, which is its harmonics and its pulses, by the evidence."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from shoal._checks import Array
from shoal.signals import likelihood
from shoal.signals.likelihood import Cycle, Fit, Hypothesis
from shoal.signals.priors import (
    DRIFT,
    EXPONENT,
    FREQUENCY,
    HALF_WIDTH,
    ODD_SHARE,
    PHASE,
    PULSES,
    SHAPE,
)
from shoal.signals.pulses import best_box, local_residuals, with_pulse
from shoal.signals.series import Series

MOST_HARMONICS = 200
_MOST_PULSES = 4
_SIGNIFICANT = 12  # a harmonic's Wald statistic, which noise passes one time in 400
_LEAST_BOX = 40  # a box's squared score. One outlier gives 25, and noise seldom as much.
_LEAST_DRIFT = 0.03  # in a record. A slower one could not follow another frequency.
_DETUNINGS = np.arange(-8, 8.1, 0.2)  # in cycles a record
_COST = 0.2  # in log likelihood. A harmonic that promises less is not worth its time.
_COST_OF_STATE = 0.004  # the same, for the square of the state's size
_LEAST_PROMISE = 4  # in log likelihood, for more harmonics to be tried


@dataclass(frozen=True)
class Shapes:
    """The shapes that a cycle may have."""

    fewest: int = 1  # harmonics
    most: int = MOST_HARMONICS
    is_season: bool = False  # whether its period is beyond doubt, so that it may have any shape

    def harmonics(self, series: Series, frequency: float, wanted: int) -> range:
        """The first ones: about so many, and none above what the times can show."""
        if not (self.is_season or series.band.is_regular):
            # A few repeats of a detailed shape can follow any smooth series, periodic or not.
            wanted = min(wanted, int(2 * frequency - 2))
        count = min(max(wanted, self.fewest), self.most, int((series.band.ceiling + 1) / frequency))
        return range(1, max(count, 1) + 1)

    def allows_pulse(self, frequency: float) -> bool:
        """Two brief events could be any two outliers, unless their period is known."""
        return self.has_pulses and (self.is_season or frequency >= 3)

    def for_any(self, hypothesis: Hypothesis, place: int) -> "Shapes":
        """As a `ShapesOf`."""
        return self

    @property
    def has_pulses(self) -> bool:
        return self.most > max(self.fewest, 2)


ShapesOf: TypeAlias = Callable[[Hypothesis, int], Shapes]  # of the cycle at a place


def reshaped(found: Fit, places: Sequence[int], shapes_of: ShapesOf) -> Fit:
    """Changes the shapes of the cycles at these places, for as long as the evidence rises."""
    tried = {_kinds(found.hypothesis)}
    while True:
        for start in _other_shapes(found, places, shapes_of):
            if _kinds(start) in tried:
                continue
            tried.add(_kinds(start))
            trial = likelihood.fit(found.series, start, hopeless=found.log_evidence)
            are_shapes = (is_one_shape(trial, place, shapes_of(start, place)) for place in places)
            if trial.log_evidence > found.log_evidence and all(are_shapes):
                found = trial
                break
        else:
            return found


def is_one_shape(found: Fit, place: int, shapes: Shapes) -> bool:
    """Whether the clear harmonics follow on from the lowest, unlike unrelated tones.

    A tone that is only near a harmonic passes for one whose phase drifts at a steady rate.
    """
    cycle = found.cycles[place]
    if shapes.is_season or len(cycle.pulses) or len(cycle.harmonics) <= shapes.fewest:
        return True
    waves = found.estimate.state[found.hypothesis.states_of(place)]
    powers, harmonics = waves[::2] ** 2 + waves[1::2] ** 2, np.array(cycle.harmonics)
    is_clear = wald_statistics(found, place) > _SIGNIFICANT
    is_large = powers > powers.max() / 100
    present = np.where(is_clear | is_large, harmonics, 0)
    before = np.append(0, np.maximum.accumulate(present)[:-1])
    is_late = powers.max() > 3 * powers[:2].max()
    if is_clear.any() and (
        is_late or (is_clear & is_large & (harmonics > (3 * before).clip(2))).any()
    ):
        return False
    if cycle.drift_rate < _LEAST_DRIFT or (is_clear & is_large).sum() < 2:
        return True
    sample = slice(None, None, 1 + len(found.series) // 256)
    paths = found.states[sample, found.hypothesis.states_of(place)]
    paths = (paths[:, ::2] + 1j * paths[:, 1::2])[:, powers > powers.max() / 10]
    turned = np.exp(1j * math.tau * np.outer(_DETUNINGS, found.series.times[sample])) @ paths
    spectra = abs(turned) ** 2 / len(paths) / (abs(paths) ** 2).sum(axis=0)
    return not ((abs(_DETUNINGS[spectra.argmax(axis=0)]) > 0.5) & (spectra.max(axis=0) > 0.7)).any()


def strongest_of(found: Fit, place: int, shapes: Shapes) -> Cycle:
    """A cycle at the clearest of one's harmonics, for when they are not one shape."""
    cycle, series = found.cycles[place], found.series
    harmonic = cycle.harmonics[wald_statistics(found, place).argmax()]
    frequency = min(harmonic * cycle.frequency, series.band.highest)
    return Cycle.at(series, frequency, shapes.harmonics(series, frequency, 2))


def wald_statistics(found: Fit, place: int) -> Array:
    """For each harmonic of a cycle, at the last point."""
    first, estimate = found.hypothesis.states_of(place).start, found.estimate
    own = slice(first, first + 2 * len(found.cycles[place].harmonics))
    squares = estimate.state[own] ** 2 / (estimate.state_covariance.diagonal()[own] + 1e-300)
    return squares[::2] + squares[1::2]


def doubled(series: Series, cycle: Cycle, shapes: Shapes) -> Cycle:
    """Twice the period, starting from the same shape twice over."""
    own = cycle.parameters[:PULSES].copy()
    own[FREQUENCY] /= 2
    own[SHAPE] += own[EXPONENT] * math.log(2)
    own[ODD_SHARE] = -3
    pulses = np.repeat(cycle.pulses, 2, axis=0)
    pulses[:, PHASE] = (pulses[:, PHASE] + np.arange(len(pulses)) % 2) / 2
    pulses[:, HALF_WIDTH] -= math.log(2)
    harmonics = shapes.harmonics(series, own[FREQUENCY], 2 * len(cycle.harmonics))
    return Cycle(tuple(harmonics), np.append(own, pulses))


def halved(series: Series, cycle: Cycle, shapes: Shapes) -> Cycle:
    """Half the period, for a shape whose odd harmonics may be nothing."""
    frequency, count = 2 * cycle.frequency, (len(cycle.harmonics) + 1) // 2
    found = Cycle.at(series, frequency, shapes.harmonics(series, frequency, count))
    found.parameters[DRIFT] = cycle.parameters[DRIFT]
    return found


def _kinds(hypothesis: Hypothesis) -> tuple[tuple[int, int], ...]:
    return tuple((len(cycle.harmonics), len(cycle.pulses)) for cycle in hypothesis.cycles)


def _other_shapes(found: Fit, places: Sequence[int], shapes_of: ShapesOf) -> Iterator[Hypothesis]:
    """Those that the fit's innovations and coefficients suggest, with the most promising first."""
    series, hypothesis = found.series, found.hypothesis
    if not places:
        return
    scores = found.scores.clip(-5, 5)
    scores = scores / max(scores.std(), 1)
    grown, promised, boxes = hypothesis, 0.0, []
    for place in places:
        cycle, shapes = found.cycles[place], shapes_of(grown, place)
        promise, more = _more_harmonics(found, place, shapes, grown, scores)
        grown = grown.with_cycle(
            place, replace(cycle, harmonics=tuple(sorted((*cycle.harmonics, *more))))
        )
        promised += promise
        if shapes.allows_pulse(cycle.frequency) and len(cycle.pulses) < _MOST_PULSES:
            boxes.append((best_box(cycle.frequency * series.times % 1, scores)[0], place))

    statistic, place = max(boxes, default=(0, 0))
    # A trial takes time in proportion to the square of its state, and so must its promise be.
    n_states = sum(cycle.n_states for cycle in grown.cycles)
    grown = hypothesis if 0 < promised < _COST_OF_STATE * n_states**2 else grown
    if statistic / 2 < promised:
        yield grown
    if statistic > _LEAST_BOX + 2 * _COST_OF_STATE * len(found.estimate.state) ** 2:
        cycle = found.cycles[place]
        pulsed = with_pulse(cycle, series.times, *local_residuals(found, cycle.frequency))[1]
        yield hypothesis.with_cycle(place, pulsed)
    yield grown
    for place in places:
        cycle = found.cycles[place]
        if not shapes_of(hypothesis, place).is_season:
            clear = np.flatnonzero(wald_statistics(found, place) > _SIGNIFICANT)
            if clear.size and (clear % 2).all() and not len(cycle.pulses):
                yield hypothesis.with_cycle(
                    place, halved(series, cycle, shapes_of(hypothesis, place))
                )
            fewer = max(clear.max(initial=0) + 1, shapes_of(hypothesis, place).fewest)
            yield hypothesis.with_cycle(place, replace(cycle, harmonics=cycle.harmonics[:fewer]))


def _more_harmonics(
    found: Fit, place: int, shapes: Shapes, taken: Hypothesis, scores: Array
) -> tuple[float, list[int]]:
    """The next ones that are worth trying, if any, and what they promise in log likelihood."""
    series, cycle = found.series, found.cycles[place]
    count = len(cycle.harmonics)
    last = min(len(series) // 3, MOST_HARMONICS if shapes.is_season else 4 * count + 2)
    more = taken.untaken(cycle.frequency, np.array(shapes.harmonics(series, cycle.frequency, last)))
    more = more[: max(shapes.most - count, 0)]
    if not more.size:
        return 0, []
    n_bins = 16 << int(more[-1]).bit_length()  # of phase
    folded = np.bincount((cycle.frequency * series.times % 1 * n_bins).astype(int), scores)
    powers = abs(np.fft.rfft(folded, n_bins)[more]) ** 2 / len(series)
    counts = np.arange(1, len(more) + 1)
    ratios = (powers.cumsum() / counts).clip(1)
    promises = counts * (ratios - 1 - np.log(ratios) - _COST)  # with equal variances, at their best
    if promises.max() > _LEAST_PROMISE:
        return float(promises.max()), more[: promises.argmax() + 1].tolist()
    # With few points, the last harmonics take up what the next ones would have shown.
    is_cut_short = count > 2 and wald_statistics(found, place)[-2:].max() > _SIGNIFICANT
    return 0, more[: count * (is_cut_short and series.band.has_aliases)].tolist()
