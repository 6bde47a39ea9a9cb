"""The one model of a series, its priors, and its fit. cpp/shoal/signals/model.h defines it.

A series is cycles, whose shapes may drift, on a trend, a wandering level, noise with a short memory
and white noise. A hypothesis says which cycles there are. Every hypothesis has all of that noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.signals import priors
from shoal.signals.priors import (
    DEVIATION,
    DRIFT,
    EXPONENT,
    FREQUENCY,
    GAINS,
    HALF_WIDTH,
    JITTER,
    LEVEL,
    MEAN,
    NOISE_VARIANCES,
    ODD_SHARE,
    PHASE,
    PULSE_SIZE,
    PULSES,
    RAMP,
    SHAPE,
    SLOPE,
    TREND,
    WHITE,
)
from shoal.signals.series import FEW_POINTS, Series

_NONE = -99  # the logarithm of a variance that is left out
_LOG_ROOT_TAU = math.log(math.tau) / 2
_FEWEST_STEPS, _LONG_WORK = 3, 100_000  # The work is points times steps.
_SMALL_STATE = 8
# From smaller ones, a fit would take a cycle for outliers, and be slow to find that it drifts.
_FIRST_SHAPE, _FIRST_DRIFT = 0, -2


@dataclass(frozen=True)
class Cycle:
    """Its frequency is fixed if it is known."""

    harmonics: tuple[int, ...]
    parameters: Array  # its own, and then its pulses'
    is_known: bool = False

    @classmethod
    def at(
        cls, series: Series, frequency: float, harmonics: Sequence[int], *, is_known: bool = False
    ) -> Self:
        """With the other parameters at values from which a fit can start."""
        parameters = _priors(series).cycle[:, MEAN].copy()
        parameters[FREQUENCY] = frequency
        parameters[[SHAPE, DRIFT]] = _FIRST_SHAPE, _FIRST_DRIFT
        return cls(tuple(harmonics), parameters, is_known)

    @cached_property
    def frequency(self) -> float:
        return float(self.parameters[FREQUENCY])

    @cached_property
    def pulses(self) -> Array:
        """A row of parameters for each."""
        return self.parameters[PULSES:].reshape(-1, PULSE_SIZE)

    @cached_property
    def n_states(self) -> int:
        return 2 * len(self.harmonics) + len(self.pulses)

    @property
    def fades(self) -> bool:
        """A season keeps its latest shape. A cycle that was found loses its phase as it drifts."""
        return not self.is_known

    @property
    def drift_rate(self) -> float:
        """One over the time in which the shape's autocorrelation falls by e."""
        return 1 / (math.exp(-self.parameters[DRIFT]) + core.LEAST_CYCLES / self.frequency)

    @property
    def variances(self) -> Array:
        """The prior variance of each harmonic's coefficients."""
        size, exponent, odd_share = self.parameters[[SHAPE, EXPONENT, ODD_SHARE]]
        harmonics = np.array(self.harmonics)
        return np.exp(size + harmonics % 2 * odd_share - exponent * np.log(harmonics))

    def prior(self, series: Series) -> tuple[Array, float]:
        """The rows, and the log prior of what they leave out.

        A frequency, and a pulse's phase and log width, have flat priors. Their rows only keep them
        near their starts.
        """
        prior = np.vstack([_priors(series).cycle, *[priors.PULSE] * len(self.pulses)])
        rest, reach = 0.0, 1 + self.frequency / 20
        if self.is_known:
            prior[ODD_SHARE, DEVIATION] = 0
        elif len(self.harmonics) > 1:
            rest += priors.LOG_ODDS_OF_SHAPE + priors.LOG_ODDS_OF_HARMONIC * len(self.harmonics)
        if len(self.harmonics) == 1:
            prior[ODD_SHARE, DEVIATION] = 0
        if len(self.harmonics) <= (4 if self.is_known else 1):  # Too few to show how they fall.
            prior[EXPONENT, DEVIATION] = 0
        if not self.is_known:
            prior[DRIFT] = priors.UNEVEN.cycle[DRIFT]  # Unlike a season, it may keep perfect time.
        if len(self.pulses):
            prior[SHAPE] = priors.SHAPE_BESIDE_PULSE
        for first, pulse in zip(range(PULSES, len(prior), PULSE_SIZE), self.pulses, strict=True):
            half_width = math.exp(pulse[HALF_WIDTH])
            prior[first + PHASE, :2] = pulse[PHASE], half_width / 2
            prior[first + HALF_WIDTH, MEAN] = pulse[HALF_WIDTH]
            rest += priors.LOG_ODDS_OF_PULSE * (not self.is_known)
            rest += _LOG_ROOT_TAU + math.log(half_width / 2)
            reach = min(reach, 2 * half_width)
        if not self.is_known:
            prior[FREQUENCY, :2] = self.frequency, reach
            rest += _LOG_ROOT_TAU + math.log(reach) + float(series.band.log_prior(self.frequency))
        return prior, rest


@dataclass(frozen=True)
class Hypothesis:
    noise: Array  # the parameters up to the last gain
    degree: int | None  # of the trend. None is a line that is drawn towards no slope.
    cycles: tuple[Cycle, ...] = ()

    @classmethod
    def without_cycles(
        cls, series: Series, degree: int | None, *, has_seasons: bool = False
    ) -> "Hypothesis":
        """Each kind of noise starts large enough to matter, and so that few points are outliers."""
        noise = _noise_prior(series, degree)[:, MEAN]
        steps, n = np.diff(series.values).clip(-5, 5), len(series)
        variance = steps @ steps / n / 4 + series.least_variance
        noise[NOISE_VARIANCES] += math.log(variance) - noise[WHITE]
        noise[LEVEL] = math.log(variance * n / 12)
        # Steps that follow on from each other show a slope, unless seasons explain them.
        noise[SLOPE] = math.log(
            max(0 if has_seasons else steps[1:] @ steps[:-1] / n, variance / 150) * n**2
        )
        start = cls(noise, degree)
        return fit(series.thinned(FEW_POINTS), start).hypothesis if series.is_long else start

    @property
    def n_trend(self) -> int:
        return 1 if self.degree is None else self.degree

    @property
    def parameters(self) -> Array:
        return np.concatenate([self.noise, *(cycle.parameters for cycle in self.cycles)])

    @property
    def native(self) -> "core.SeriesModel":
        shapes = [(cycle.harmonics, len(cycle.pulses), cycle.fades) for cycle in self.cycles]
        return core.SeriesModel(self.n_trend, shapes)

    def first_parameter(self, place: int) -> int:
        return len(self.noise) + sum(len(cycle.parameters) for cycle in self.cycles[:place])

    def states_of(self, place: int) -> slice:
        first = sum(cycle.n_states for cycle in self.cycles[:place])
        return slice(first, first + self.cycles[place].n_states)

    def untaken(self, frequency: float, harmonics: Array) -> Array:
        """Those of a frequency's harmonics that the record can tell from all of the cycles'."""
        taken = [-1, *(k * cycle.frequency for cycle in self.cycles for k in cycle.harmonics)]
        return harmonics[abs(harmonics[:, None] * frequency - taken).min(axis=1) > 0.5]

    def with_cycle(self, place: int, cycle: Cycle) -> Self:
        """In place of the one that is there, if any."""
        return replace(self, cycles=(*self.cycles[:place], cycle, *self.cycles[place + 1 :]))

    def with_noise_scaled(self, factor: float) -> Self:
        noise = self.noise.copy()
        noise[NOISE_VARIANCES] += math.log(factor)
        return replace(self, noise=noise)

    def with_parameters(self, parameters: Array) -> Self:
        cycles, first = [], len(self.noise)
        for cycle in self.cycles:
            end = first + len(cycle.parameters)
            cycles.append(Cycle(cycle.harmonics, parameters[first:end], cycle.is_known))
            first = end
        return type(self)(parameters[: len(self.noise)], self.degree, tuple(cycles))


@dataclass(frozen=True)
class Fit:
    """A hypothesis at the mode of its posterior."""

    series: Series
    hypothesis: Hypothesis
    estimate: "core.SeriesEstimate"
    log_evidence: float  # with the prior of its cycles' frequencies and kinds of shape

    @property
    def cycles(self) -> tuple[Cycle, ...]:
        return self.hypothesis.cycles

    @cached_property
    def scores(self) -> Array:
        """The standardised innovations, which are white noise if the hypothesis is right."""
        errors, variances = self.estimate.innovations.T[:2]
        return errors / np.sqrt(variances)

    @cached_property
    def variance(self) -> float:
        """That of a usual innovation."""
        return float(np.median(self.estimate.innovations[:, 1]))

    @cached_property
    def states(self) -> Array:
        """A row for each point, given all the points."""
        hypothesis = self.hypothesis
        return core.smooth_states(self.series.native, hypothesis.native, hypothesis.parameters)

    @cached_property
    def values_of_cycles(self) -> Array:
        return sum(map(self.values_of, range(len(self.cycles))), np.zeros(len(self.series)))

    @property
    def gains(self) -> Array:
        return self.hypothesis.noise[GAINS:]

    @property
    def mean_gain(self) -> float:
        return float(abs(self.gains)[self.series.groups].mean())

    @cached_property
    def frequency_errors(self) -> list[float]:
        variances, found = self.estimate.covariance.diagonal(), []
        for place, cycle in enumerate(self.cycles):
            # The model's drift changes the amplitude as much as the phase. A clear drift is mostly
            # of the phase, which doubles what it adds to the variance of the mean frequency.
            rate = 0 if cycle.is_known else cycle.drift_rate
            own = variances[self.hypothesis.first_parameter(place) + FREQUENCY]
            found.append(math.sqrt(own + rate * min(rate, 1) / math.tau**2))
        return found

    def shape_of(self, place: int) -> Array:
        """One cycle as it is at the last point, at even steps of its phase."""
        cycle, state = self.cycles[place], self.estimate.state[self.hypothesis.states_of(place)]
        n_phases = 1024 if len(cycle.pulses) else 64 * math.ceil(cycle.harmonics[-1] / 6)
        return basis(cycle, np.arange(n_phases) / n_phases) @ state

    def values_of(self, place: int) -> Array:
        """One cycle's part of each point's value."""
        return self._observed(place, self.states[:, self.hypothesis.states_of(place)])

    def drift_of(self, place: int) -> Array:
        """What its mean shape leaves of that."""
        states = self.states[:, self.hypothesis.states_of(place)]
        return self._observed(place, states - states.mean(axis=0))

    def _observed(self, place: int, states: Array) -> Array:
        cycle = self.cycles[place]
        weights = basis(cycle, cycle.frequency * self.series.times)
        return self.gains[self.series.groups] * np.einsum("ij,ij->i", states, weights)


def fit(
    series: Series,
    start: Hypothesis,
    *,
    max_iter: int = 40,
    tol: float = 0.05,
    hopeless: float = -np.inf,
    n_fixed: int = 0,
) -> Fit:
    """Ends early if the log evidence will not reach `hopeless`. The first `n_fixed` cycles stay."""
    if series.is_long:
        # Its variances are known well enough long before their steps would promise little.
        max_iter = min(max_iter, max(_FEWEST_STEPS, _LONG_WORK // len(series)))
    of_cycles = [cycle.prior(series) for cycle in start.cycles]
    prior = np.vstack([_noise_prior(series, start.degree), *(rows for rows, _ in of_cycles)])
    prior[len(start.noise) : start.first_parameter(n_fixed), DEVIATION] = 0
    rest = sum(own for _, own in of_cycles)
    # A step with a large state takes long, so it must promise more. Seasons have no close rivals.
    size = sum(cycle.n_states * (1.5 if cycle.is_known else 1) for cycle in start.cycles)
    tol *= max(1, size / _SMALL_STATE) ** 2
    found = core.estimate_series(
        series.native, start.native, start.parameters, prior, max_iter, tol, hopeless - rest
    )
    return Fit(series, start.with_parameters(found.parameters), found, found.log_evidence + rest)


def basis(cycle: Cycle, phases: Array) -> Array:
    """A row for each phase, in cycles, with the weight of each of the cycle's states."""
    angles = math.tau * np.outer(phases, cycle.harmonics)
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(phases), -1)
    pulses = [
        np.interp(np.cos(math.tau * (phases - pulse[PHASE])), pulse_edge(pulse), [0, 1])
        for pulse in cycle.pulses
    ]
    return np.column_stack([waves, *pulses])


def pulse_edge(pulse: Array) -> Array:
    """The cosines of the distances from a pulse's middle to its foot, and to its top."""
    ramp = 1 / (1 + math.exp(-pulse[RAMP]))
    half_width = min(math.exp(pulse[HALF_WIDTH]), 0.25)
    return np.cos(math.tau * half_width * np.array([1 + ramp, 1 - ramp])) + np.array([0, 1e-15])


def _priors(series: Series) -> priors.Priors:
    return priors.REGULAR if series.band.is_regular else priors.UNEVEN


def _noise_prior(series: Series, degree: int | None) -> Array:
    prior = np.zeros((GAINS + len(series.gains), 3))
    prior[:GAINS] = _priors(series).noise
    prior[:GAINS, MEAN] -= priors.POWERS_OF_STEP * math.log(len(series))
    if not series.is_weighted:
        prior[JITTER] = _NONE, 0, 0
    if degree is not None:
        prior[TREND] = priors.FLAT_TREND, 0, 0
    prior[GAINS:, MEAN] = series.gains
    prior[GAINS + 1 :, DEVIATION] = priors.GAIN_DEVIATION  # The first group's sets the scale.
    return prior
