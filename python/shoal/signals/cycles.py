"""Gathers sinusoids into cycles, whose harmonics share one frequency, and gives each its shape."""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._slices import slices
from shoal.signals.candidates import MOST_HARMONICS, Candidates
from shoal.signals.noise import Noise
from shoal.signals.search import Fit, Search
from shoal.signals.terms import BLOCK, Terms

# The fall in deviance that a cycle's second sinusoid must bring, and each later one.
_FIRST_DROP, _LATER_DROP = 15.0, 6.0
_MOST_TIED_HARMONIC = 60
_LOOK_AHEAD = 2  # The harmonics that are tried reach this far past twice the highest so far.
_MOST_ALIASES = 8
_CLEAR_LEAD = 10  # in the periodogram's power, over a peak that need not be refitted


def with_known_cycles(search: Search, fit: Fit, frequencies: Array) -> Fit:
    """Their frequencies stay fixed. Each starts with its first harmonic."""
    terms = fit.terms
    for frequency in np.sort(frequencies)[::-1]:
        terms = terms.with_cycle(frequency, is_known=True)
    return search.refit(terms, Noise(search.series))


def with_shapes(
    search: Search, fit: Fit, count: int | None, most_terms: int, *, is_new: bool = False
) -> Fit:
    """Gives each cycle `count` harmonics, or if that is None, those that the data shows.

    A known period may have any harmonic, unless `is_new` says that it was itself just found.
    """
    while len(fit.terms.tones) < most_terms:
        cycles, harmonics, frequencies = _missing_harmonics(search, fit.terms, count, is_new)
        n_more = min(most_terms - len(fit.terms.tones), search.n_addable(fit.terms))
        if not len(cycles) or n_more < 1:
            break
        needed = np.zeros(len(cycles))
        drops = 1e9 - harmonics  # With a count, all are taken, lowest first.
        if count is None:
            has_shape = np.array([len(fit.terms.rows_of(cycle)) > 1 for cycle in cycles])
            needed = np.where(has_shape, _LATER_DROP, _FIRST_DROP) + 2 * np.log(harmonics / 2)
            drops = _score_statistics(search, fit, frequencies)
        best = np.argsort(needed - drops, kind="stable")
        # Clear ones are added together, though with uneven times one may be another's alias.
        # If there is none, the best is tried alone, provided that it comes near.
        margin = 3 if search.band.has_aliases else 1.2
        chosen = best[drops[best] > margin * needed[best]][:n_more]
        if not chosen.size and drops[best[0]] > needed[best[0]] / 2:
            chosen = best[:1]
        if not chosen.size or (count is None and search.is_exact(fit)):
            break
        chosen = _distinct(chosen, frequencies)
        terms = fit.terms.with_harmonics(cycles[chosen], harmonics[chosen])
        trial = search.refit(terms, fit.noise)
        if count is None and search.deviance_drop(fit, trial) < needed[chosen].sum():
            break
        fit = trial
    return fit


def with_harmonics_tied(search: Search, fit: Fit, most_harmonics: int) -> Fit:
    """A lone sinusoid at a whole multiple of a cycle's frequency becomes that cycle's harmonic."""
    if len(fit.terms.tones) < 2:
        return fit
    terms, band = fit.terms, search.band
    errors = np.sqrt(np.diag(search.covariance(fit))[terms.frequency_places])
    cycles, harmonics, tones = terms.cycles.copy(), terms.harmonics.copy(), terms.tones.copy()
    ascending = np.argsort(terms.frequencies)
    for row in ascending[terms.is_lone[ascending]]:
        for base in ascending[(harmonics[ascending] == 1) & (ascending != row)][::-1]:
            multiple = round(tones[row, 0] / tones[base, 0])
            miss = abs(tones[row, 0] - multiple * tones[base, 0])
            error = np.hypot(errors[row], multiple * errors[base]) + 1e-6
            is_multiple = 2 <= multiple <= min(most_harmonics, _MOST_TIED_HARMONIC)
            is_missing = multiple not in harmonics[cycles == cycles[base]]
            # A high multiple of a slow cycle would match almost any frequency.
            is_precise = 3 * error < 0.01 * tones[base, 0] and miss < band.resolution / 4
            if is_multiple and is_missing and is_precise and miss < 3.5 * error:
                cycles[row], harmonics[row] = cycles[base], multiple
                tones[row, 0] = multiple * tones[base, 0]
                break
    n_tied = int((harmonics != terms.harmonics).sum())
    if not n_tied:
        return fit
    trial = search.refit(Terms(terms.trend, tones, cycles, harmonics), fit.noise)
    is_as_good = search.deviance_drop(trial, fit) < 10 + 4 * n_tied or search.is_exact(trial)
    return trial if is_as_good else fit


def without_subharmonic(search: Search, fit: Fit, cycle: int) -> Fit:
    """Shortens a cycle to its strongest harmonic's period, unless its other harmonics are clear.

    A shape that was fitted first may have taken a multiple of the true period, so that its
    harmonics could reach other cycles. Those have terms of their own by now.
    """
    terms, rows = fit.terms, fit.terms.rows_of(cycle)
    multiple = terms.harmonics[rows[terms.amplitudes[rows].argmax()]]
    if multiple == 1:
        return fit
    odd = rows[terms.harmonics[rows] % multiple > 0]
    harmonics = np.where(terms.cycles == cycle, terms.harmonics // multiple, terms.harmonics)
    kept = np.delete(np.arange(len(harmonics)), odd)
    trial = search.refit(replace(terms, harmonics=harmonics).take(kept), fit.noise)
    return trial if search.deviance_drop(trial, fit) < _FIRST_DROP + _LATER_DROP * len(odd) else fit


def refitted_candidates(search: Search, fit: Fit, cycle: int) -> tuple[Candidates, list[Fit]]:
    """The cycle's frequency, and those of peaks that could take its place, with their fits."""
    terms, rows = fit.terms, fit.terms.rows_of(cycle)
    without = fit.residuals + terms.take(rows).without_trend()(search.series.times)
    power = search.periodogram(replace(fit, residuals=without))
    own = terms.frequencies[rows[terms.amplitudes[rows].argmax()]]
    strongest_harmonic = own / terms.fundamental(cycle)
    others = terms.frequencies[np.setdiff1d(np.arange(len(terms.tones)), rows)]
    fits = [fit]
    left = search.periodogram(fit)
    for peak in power.highest(np.append(terms.frequencies[rows], others), _MOST_ALIASES):
        is_close = power.at(peak) > min(0.7 * power.at(own), power.at(own) - _CLEAR_LEAD)
        # An alias vanishes once the cycle is fitted. A peak that stays is another cycle.
        if is_close and 2 * left.at(peak) < search.threshold(peak):
            alias = search.refit(terms.with_frequency(cycle, peak / strongest_harmonic), fit.noise)
            known = np.array([each.terms.fundamental(cycle) for each in fits])
            if (abs(known - alias.terms.fundamental(cycle)) > 0.25).all():
                fits.append(alias)

    frequencies = np.array([each.terms.fundamental(cycle) for each in fits])
    place = terms.frequency_places[rows[terms.harmonics[rows].argmin()]]
    errors = np.array([search.covariance(each)[place, place] ** 0.5 for each in fits])
    drops = np.array([search.deviance_drop(fit, each) for each in fits])
    level = power.excess(own, others) if len(fits) > 1 else 1
    log_masses = drops / level / 2 + search.band.log_prior(frequencies)
    order = np.argsort(-log_masses, kind="stable")
    return Candidates.of(frequencies, errors, log_masses), [fits[place] for place in order]


def _missing_harmonics(
    search: Search, terms: Terms, count: int | None, is_new: bool
) -> tuple[Array, Array, Array]:
    """The cycle, the number and the frequency of each harmonic that might be added."""
    found = []
    top = max(search.band.ceiling, (search.band.nyquist or 0) + 0.2)
    for cycle in terms.distinct_cycles:
        taken, fundamental = terms.harmonics[terms.rows_of(cycle)], terms.fundamental(cycle)
        is_known = cycle < 0 and not is_new
        most = count or (MOST_HARMONICS if is_known else 2 * taken.max() + _LOOK_AHEAD)
        for harmonic in range(2, int(min(most, top / fundamental)) + 1):
            if (abs(terms.frequencies - harmonic * fundamental) > 0.5).all():
                found.append((cycle, harmonic, harmonic * fundamental))
    cycles, harmonics, frequencies = np.reshape(found, (-1, 3)).T
    return cycles.astype(int), harmonics.astype(int), frequencies


def _score_statistics(search: Search, fit: Fit, frequencies: Array) -> Array:
    """The fall in deviance that each sinusoid would bring, if nothing else changed."""
    times, noise = search.series.times, fit.noise
    residuals = noise.whiten(fit.residuals[None])[0][0]
    products, norms, carry = np.zeros(2 * len(frequencies)), np.zeros(2 * len(frequencies)), None
    for block in slices(len(times), BLOCK):
        angles = 2 * np.pi * frequencies[:, None] * times[block]
        waves, carry = noise.whiten(np.vstack([np.cos(angles), np.sin(angles)]), block.start, carry)
        products += waves @ residuals[block]
        norms += np.einsum("ij,ij->i", waves, waves)
    drops = (products**2 / (norms + 1e-6 * norms.max())).reshape(2, -1).sum(axis=0)
    return drops / search.variance(fit)


def _distinct(chosen: Array, frequencies: Array) -> Array:
    """Two cycles may offer the same frequency, as a day and a week do. The first keeps it."""
    kept: list[int] = []
    for place in chosen:
        if (abs(frequencies[kept] - frequencies[place]) > 0.5).all():
            kept.append(place)
    return np.array(kept)
