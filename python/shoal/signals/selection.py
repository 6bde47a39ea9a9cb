"""Chooses a series' terms: the known cycles, or a first one by its shape, and then more."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn
from shoal.optimize.history import Course, recording
from shoal.signals import cycles
from shoal.signals.candidates import MOST_HARMONICS, SURE, Rivals, find_rivals
from shoal.signals.noise import Noise
from shoal.signals.search import FALSE_ALARM, Search, State
from shoal.signals.settings import MOST_TERMS, Settings

_MOST_AUTO_DEGREE = 3
_MOST_POINTS_FOR_SHAPES = 5000  # A longer series shows its harmonics one by one.
_HARMONIC_AGAINST_DRIFT = 3  # in -2 log likelihood. Each further one costs a little more.
_CLEAR_TREND = 15  # in -2 log likelihood a degree. A fainter one may be the unfitted cycle.
_MOST_REFITTED, _LEAST_PROBABILITY = 6, 0.002  # of rivals whose forecasts count


@dataclass(frozen=True)
class Selection:
    state: State
    covariance: Array
    course: Course
    rivals: Rivals  # for the strongest cycle
    alternatives: list[tuple[float, State]]  # if that is in doubt: rivals' probabilities and fits


def select(search: Search, settings: Settings, known: Array) -> Selection:
    """`known` are frequencies, in cycles a record."""
    n_terms, n_points = settings.n_terms, len(search.series.times)
    most_terms = MOST_TERMS if n_terms is None else n_terms
    degree = settings.degree
    if degree is None:
        # Known periods are for forecasts, which a bent trend would soon carry away.
        most = 1 if known.size else _MOST_AUTO_DEGREE
        degree = min(most, (n_points - 3 * (n_terms or len(known)) + 2) // 8)
    state, by_shape = search.start(degree), None
    if known.size:
        state = cycles.with_known_cycles(search, state, known)
        state = cycles.with_shapes(search, state, settings.n_harmonics, most_terms)
    elif most_terms and search.band.has_aliases and n_points <= _MOST_POINTS_FOR_SHAPES:
        state, by_shape = _first_cycle(search, state, settings)
    seeded = state.terms.cycles[:1].tolist() if by_shape else []

    state, course = _grown(search, state, settings)
    if seeded and len(state.terms.ranked_cycles()) > 1:
        state = cycles.undoubled(search, state, seeded[0])
    if settings.n_harmonics != 1:
        state = cycles.tied(search, state, settings.n_harmonics or MOST_HARMONICS)
        state = cycles.with_shapes(search, state, settings.n_harmonics, most_terms)
    if settings.degree is None:
        state = search.choose_degree(search.drop_bends(state) if n_terms is None else state)
    if n_terms is None:
        state = search.without_needless(state, seeded, keeps_harmonics=bool(settings.n_harmonics))

    state, rivals, alternatives = _with_rivals(search, state, by_shape, seeded)
    state = search.settle(state.terms, state.noise)
    return Selection(state, search.wary_covariance(state), course, rivals, alternatives)


def rivals_by_shape(search: Search, state: State, most_harmonics: int) -> Rivals:
    """For one cycle in what this state leaves."""
    series = search.series
    # The weights give the variances only up to a factor. Half of the noise is taken to follow them.
    variances = 0.01 * state.residuals.var() / series.weights * np.median(series.weights)
    groups = np.zeros(len(variances), int) if series.groups is None else series.groups
    return find_rivals(
        series.times, state.residuals, variances, groups, search.band, most_harmonics
    )


def _first_cycle(search: Search, start: State, settings: Settings) -> tuple[State, Rivals | None]:
    """Where aliases compete, the highest peak is often wrong, so the whole shape decides."""
    plain = start if settings.degree is not None else search.choose_degree(start, _CLEAR_TREND)
    if search.is_exact(plain) or search.room(start.terms) < 1:
        return start, None
    rivals = rivals_by_shape(search, plain, settings.n_harmonics or MOST_HARMONICS)
    frequency = rivals.frequencies[0]
    if rivals.false_alarm > FALSE_ALARM and settings.n_terms is None:
        return start, rivals

    # The harmonics are chosen at the frequency that the whole shape gave.
    terms = plain.terms.with_cycle(frequency, is_known=True)
    white = search.with_white_noise()
    state = white.settle(terms, Noise(search.series))
    if settings.n_terms is None and settings.n_harmonics != 1:
        state = cycles.with_shapes(white, state, settings.n_harmonics, MOST_TERMS, is_new=True)
    if state.terms.harmonics.max() > max(2.5 * len(state.terms.tones), 6):
        return start, None  # A few scattered harmonics are unrelated tones, which met by chance.
    terms = replace(state.terms, cycles=np.zeros_like(state.terms.cycles))
    padded = replace(
        terms, trend=np.pad(terms.trend, (0, len(start.terms.trend) - len(terms.trend)))
    )
    state = search.settle(padded if search.room(padded) > 8 else terms, state.noise)

    # That evidence assumed white noise, so it must also hold against noise that drifts.
    needed = search.threshold(frequency) + _HARMONIC_AGAINST_DRIFT * (len(terms.tones) - 1) ** 1.3
    if plain.noise.strength and search.gain(plain, state) < needed:
        return start, rivals
    if settings.n_terms is not None and state.residuals.var() > 0.7 * plain.residuals.var():
        return start, None  # The strongest sinusoid may be one of its higher harmonics.
    return state, rivals


def _grown(search: Search, state: State, settings: Settings) -> tuple[State, Course]:
    """With further sinusoids, and the record of that search."""
    n_terms, stopping = settings.n_terms, settings.stopping
    n_points, n_before = len(search.series.times), len(state.terms.tones)
    n_given = n_before - int((state.terms.cycles >= 0).any())
    reason = "noise" if n_terms is None else "n_terms"
    most_tries = n_terms or min(stopping.max_iter, max(MOST_TERMS - n_given, 1))
    with recording(replace(stopping, max_iter=most_tries)) as recorder:

        def go_on(state: State) -> bool:
            nonlocal reason
            if recorder.add(state.deviance / n_points, np.zeros(1), search.n_evaluations):
                reason = "callback"
            elif n_terms is None and len(state.terms.tones) - n_given >= most_tries:
                reason = "max_iter"
            return reason not in ("callback", "max_iter")

        if n_before > n_given:  # The first cycle counts as a step, after that of the trend alone.
            recorder.add(search.first_deviance / n_points, np.zeros(1), 0)
        if go_on(state):
            state = search.grow(state, n_terms, go_on)
    n_found = len(state.terms.tones)
    if reason == "max_iter" and n_found - n_given == most_tries:
        warn(f"The search stopped at max_iter={most_tries} terms, and there may be more.")
    if reason == "n_terms" and n_found != n_terms:
        raise ValueError(f"n_terms is {n_terms}, but these times can separate only {n_found}")
    return state, Course(recorder.history, search.n_evaluations, reason)


def _with_rivals(
    search: Search, state: State, by_shape: Rivals | None, seeded: list[int]
) -> tuple[State, Rivals, list[tuple[float, State]]]:
    """The state, which changes if a rival is likelier, and the last two parts of `Selection`."""
    ranked = state.terms.ranked_cycles()
    if not ranked:
        return state, by_shape or Rivals(*np.zeros((3, 0))), []
    strongest = ranked[0]
    frequency = state.terms.fundamental(strongest)
    if strongest < 0:
        return state, Rivals(np.array([frequency]), np.zeros(1), np.ones(1)), []

    # The shapes were scored with any other cycles still in the data, which can only add doubt.
    if by_shape and abs(by_shape.frequencies[0] - frequency) < 0.3 and seeded == [strongest]:
        if by_shape.probabilities[0] >= SURE:
            return state, by_shape, []
        if len(ranked) == 1:
            count = min(_MOST_REFITTED, int((by_shape.probabilities > _LEAST_PROBABILITY).sum()))
            others = [_at_frequency(search, state, each) for each in by_shape.frequencies[1:count]]
            return state, by_shape, list(zip(by_shape.probabilities[1:], others, strict=False))
    rivals, states = cycles.refitted_rivals(search, state, strongest)
    alternatives = list(zip(rivals.probabilities[1:], states[1:], strict=True))
    return states[0], rivals, alternatives if rivals.probabilities[0] < SURE else []


def _at_frequency(search: Search, state: State, frequency: float) -> State:
    """The fit with its one cycle moved. It has two harmonics at least, for a doubled period."""
    terms = state.terms.take([]).with_cycle(frequency, is_known=True)
    most = max(len(state.terms.tones), 2)
    white = search.with_white_noise()
    return cycles.with_shapes(white, white.settle(terms, Noise(search.series)), most, most)
