"""Chooses a series' terms: the known cycles, or a first one by its shape, and then more."""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn_unconverged
from shoal.optimize.history import Trace, recording
from shoal.signals import cycles
from shoal.signals.candidates import MOST_HARMONICS, Candidates, find_candidates
from shoal.signals.noise import Noise
from shoal.signals.search import FALSE_ALARM, Fit, Search
from shoal.signals.settings import MOST_TERMS, Settings
from shoal.signals.terms import Terms

MOST_POINTS_FOR_SHAPES = 5000  # A longer series shows its harmonics one by one.
_MOST_AUTO_DEGREE = 3
_HARMONIC_PENALTY = 3  # in deviance. Each further one costs a little more.
_CLEAR_TREND = 15  # in deviance for each degree. A fainter trend may be the unfitted cycle.
_MOST_REFITTED, _LEAST_PROBABILITY = 6, 0.002  # of candidates whose forecasts count


@dataclass(frozen=True)
class Selection:
    fit: Fit
    covariance: Array
    trace: Trace
    candidates: Candidates  # for the strongest cycle
    alternatives: list[tuple[float, Terms]]  # if it is ambiguous: others' probabilities and fits


def select(search: Search, settings: Settings, known: Array) -> Selection:
    """Adds terms, gathers them into cycles, and prunes them. `known` are frequencies."""
    n_terms, n_points = settings.n_terms, len(search.series.times)
    most_terms = MOST_TERMS if n_terms is None else n_terms
    degree = settings.degree
    if degree is None:
        # Known periods are for forecasts, which a bent trend would soon carry away.
        most = 1 if known.size else _MOST_AUTO_DEGREE
        degree = min(most, (n_points - 3 * (n_terms or len(known)) + 2) // 8)
    fit, by_shape = search.start(degree), None
    if known.size:
        fit = cycles.with_known_cycles(search, fit, known)
        fit = cycles.with_shapes(search, fit, settings.n_harmonics, most_terms)
    elif most_terms and search.band.has_aliases and n_points <= MOST_POINTS_FOR_SHAPES:
        fit, by_shape = _first_cycle(search, fit, settings)
    shaped = fit.terms.cycles[:1].tolist() if by_shape else []  # the cycle found by its shape

    fit, trace = _grown(search, fit, settings)
    if shaped and len(fit.terms.distinct_cycles) > 1:
        fit = cycles.without_subharmonic(search, fit, shaped[0])
    if settings.n_harmonics != 1:
        fit = cycles.with_harmonics_tied(search, fit, settings.n_harmonics or MOST_HARMONICS)
        fit = cycles.with_shapes(search, fit, settings.n_harmonics, most_terms)
    if settings.degree is None:
        fit = search.choose_degree(search.without_slow_terms(fit) if n_terms is None else fit)
    if n_terms is None:
        fit = search.pruned(fit, shaped, keeps_harmonics=bool(settings.n_harmonics))

    fit, candidates, alternatives = _with_candidates(search, fit, by_shape, shaped)
    fit = search.refit(fit.terms, fit.noise)
    return Selection(fit, search.inflated_covariance(fit), trace, candidates, alternatives)


def candidates_by_shape(search: Search, fit: Fit, most_harmonics: int) -> Candidates:
    """The frequencies at which one repeating shape could explain the fit's residuals."""
    series = search.series
    # The weights give the variances only up to a factor. Half of the noise is taken to follow them.
    variances = 0.01 * fit.residuals.var() / series.weights * np.median(series.weights)
    groups = np.zeros(len(variances), int) if series.groups is None else series.groups
    return find_candidates(
        series.times, fit.residuals, variances, groups, search.band, most_harmonics
    )


def _first_cycle(search: Search, start: Fit, settings: Settings) -> tuple[Fit, Candidates | None]:
    """Where aliases compete, the highest peak is often wrong, so the whole shape decides."""
    plain = start if settings.degree is not None else search.choose_degree(start, _CLEAR_TREND)
    if search.is_exact(plain) or search.n_addable(start.terms) < 1:
        return start, None
    candidates = candidates_by_shape(search, plain, settings.n_harmonics or MOST_HARMONICS)
    frequency = candidates.frequencies[0]
    if candidates.false_alarm > FALSE_ALARM and settings.n_terms is None:
        return start, candidates

    # The harmonics are chosen at the frequency that the whole shape gave.
    terms = plain.terms.with_cycle(frequency, is_known=True)
    white = search.with_white_noise()
    fit = white.refit(terms, Noise(search.series))
    if settings.n_terms is None and settings.n_harmonics != 1:
        fit = cycles.with_shapes(white, fit, settings.n_harmonics, MOST_TERMS, is_new=True)
    if fit.terms.harmonics.max() > max(2.5 * len(fit.terms.tones), 6):
        return start, None  # Harmonics so far apart are unrelated terms that match by chance.
    terms = replace(fit.terms, cycles=np.zeros_like(fit.terms.cycles))
    n_dropped = len(start.terms.trend) - len(terms.trend)
    padded = replace(terms, trend=np.pad(terms.trend, (0, n_dropped)))
    fit = search.refit(padded if search.n_addable(padded) > 8 else terms, fit.noise)

    # That evidence assumed white noise, so it must also hold against correlated noise.
    needed = search.threshold(frequency) + _HARMONIC_PENALTY * (len(terms.tones) - 1) ** 1.3
    if plain.noise.strength and search.deviance_drop(plain, fit) < needed:
        return start, candidates
    if settings.n_terms is not None and fit.residuals.var() > 0.7 * plain.residuals.var():
        return start, None  # The strongest sinusoid may be one of its higher harmonics.
    return fit, candidates


def _grown(search: Search, fit: Fit, settings: Settings) -> tuple[Fit, Trace]:
    """With further sinusoids, and the record of that search."""
    n_terms, stopping = settings.n_terms, settings.stopping
    n_points, n_before = len(search.series.times), len(fit.terms.tones)
    n_given = n_before - int((fit.terms.cycles >= 0).any())
    reason = "noise" if n_terms is None else "n_terms"
    most_tries = n_terms or min(stopping.max_iter, max(MOST_TERMS - n_given, 1))
    with recording(replace(stopping, max_iter=most_tries)) as recorder:

        def go_on(fit: Fit) -> bool:
            nonlocal reason
            if recorder.add(fit.deviance / n_points, np.zeros(1), search.n_evaluations):
                reason = "callback"
            elif n_terms is None and len(fit.terms.tones) - n_given >= most_tries:
                reason = "max_iter"
            return reason not in ("callback", "max_iter")

        if n_before > n_given:  # The first cycle counts as a step, after that of the trend alone.
            recorder.add(search.first_deviance / n_points, np.zeros(1), 0)
        if go_on(fit):
            fit = search.grow(fit, n_terms, go_on)
    n_found = len(fit.terms.tones)
    if reason == "max_iter" and n_found - n_given == most_tries:
        warn_unconverged(
            f"The search stopped at max_iter={most_tries} terms, and there may be more."
        )
    if reason == "n_terms" and n_found != n_terms:
        raise ValueError(f"n_terms is {n_terms}, but these times can separate only {n_found}")
    return fit, Trace(recorder.history, search.n_evaluations, reason)


def _with_candidates(
    search: Search, fit: Fit, by_shape: Candidates | None, shaped: list[int]
) -> tuple[Fit, Candidates, list[tuple[float, Terms]]]:
    """The likeliest fit, the strongest cycle's candidates, and the alternatives to that fit."""
    ranked = fit.terms.ranked_cycles()
    if not ranked:
        return fit, by_shape or Candidates(*np.zeros((3, 0))), []
    strongest = ranked[0]
    frequency = fit.terms.fundamental(strongest)
    if strongest < 0:
        return fit, Candidates(np.array([frequency]), np.zeros(1), np.ones(1)), []

    # The shapes were scored with any other cycles still in the data, which can only add doubt.
    if by_shape and abs(by_shape.frequencies[0] - frequency) < 0.3 and shaped == [strongest]:
        if not by_shape.is_ambiguous:
            return fit, by_shape, []
        if len(ranked) == 1:
            count = min(_MOST_REFITTED, int((by_shape.probabilities > _LEAST_PROBABILITY).sum()))
            others = [_at_frequency(search, fit, each) for each in by_shape.frequencies[1:count]]
            return fit, by_shape, _alternatives(by_shape, others)
    candidates, fits = cycles.refitted_candidates(search, fit, strongest)
    others = fits[1:] if candidates.is_ambiguous else []
    return fits[0], candidates, _alternatives(candidates, others)


def _alternatives(candidates: Candidates, others: list[Fit]) -> list[tuple[float, Terms]]:
    """`others` are the fits of the second candidate and of some after it."""
    return [(float(candidates.probabilities[k]), each.terms) for k, each in enumerate(others, 1)]


def _at_frequency(search: Search, fit: Fit, frequency: float) -> Fit:
    """The fit with its one cycle moved. It has two harmonics at least, for a doubled period."""
    terms = fit.terms.take([]).with_cycle(frequency, is_known=True)
    most = max(len(fit.terms.tones), 2)
    white = search.with_white_noise()
    return cycles.with_shapes(white, white.refit(terms, Noise(search.series)), most, most)
