"""Gathers sinusoids into cycles, whose harmonics share one frequency, and gives each its shape."""

from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal.signals.candidates import MOST_HARMONICS, Rivals
from shoal.signals.noise import Noise
from shoal.signals.search import Search, State
from shoal.signals.terms import BLOCK, Terms

# The fall in -2 log likelihood that a cycle's second sinusoid must bring, and each later one.
_FIRST_GAIN, _LATER_GAIN = 15.0, 6.0
_MOST_TIED_HARMONIC = 60
_LOOK_AHEAD = 2  # The harmonics that are tried reach this far past twice the highest so far.
_MOST_RIVALS = 8
_CLEAR_LEAD = 10  # in the periodogram's power


def with_known_cycles(search: Search, state: State, frequencies: Array) -> State:
    """Their frequencies stay fixed. Each starts with its first harmonic."""
    terms = state.terms
    for frequency in np.sort(frequencies)[::-1]:
        terms = terms.with_cycle(frequency, is_known=True)
    return search.settle(terms, Noise(search.series))


def with_shapes(
    search: Search, state: State, count: int | None, most_terms: int, *, is_new: bool = False
) -> State:
    """Gives each cycle `count` harmonics, or if that is None, those that the data shows.

    A known period may have any harmonic, unless `is_new` says that it was itself just found.
    """
    while len(state.terms.tones) < most_terms:
        cycles, harmonics, frequencies = _open_harmonics(search, state.terms, count, is_new)
        room = min(most_terms - len(state.terms.tones), search.room(state.terms))
        if not len(cycles) or room < 1:
            break
        needed = np.zeros(len(cycles))
        gains = -harmonics + 1e9
        if count is None:
            has_shape = np.array([len(state.terms.rows_of(cycle)) > 1 for cycle in cycles])
            needed = np.where(has_shape, _LATER_GAIN, _FIRST_GAIN) + 2 * np.log(harmonics / 2)
            gains = _rough_gains(search, state, frequencies)
        best = np.argsort(needed - gains, kind="stable")
        # Clear ones are added together, though with uneven times one may borrow another's gain.
        # If there is none, the best is tried alone, provided that it comes near.
        margin = 3 if search.band.has_aliases else 1.2
        chosen = best[gains[best] > margin * needed[best]][:room]
        if not chosen.size and gains[best[0]] > needed[best[0]] / 2:
            chosen = best[:1]
        if not chosen.size or (count is None and search.is_exact(state)):
            break
        chosen = _apart(chosen, frequencies)
        terms = state.terms.with_harmonics(cycles[chosen], harmonics[chosen])
        trial = search.settle(terms, state.noise)
        if count is None and search.gain(state, trial) < needed[chosen].sum():
            break
        state = trial
    return state


def tied(search: Search, state: State, most_harmonics: int) -> State:
    """A lone sinusoid at a whole multiple of a cycle's frequency becomes that cycle's harmonic."""
    if len(state.terms.tones) < 2:
        return state
    terms, band = state.terms, search.band
    errors = np.sqrt(np.diag(search.covariance(state))[terms.frequency_places])
    cycles, harmonics, tones = terms.cycles.copy(), terms.harmonics.copy(), terms.tones.copy()
    is_lone = np.array([len(terms.rows_of(cycle)) == 1 and cycle >= 0 for cycle in cycles])
    ascending = np.argsort(terms.frequencies)
    for row in ascending[is_lone[ascending]]:
        for base in ascending[(harmonics[ascending] == 1) & (ascending != row)][::-1]:
            multiple = round(tones[row, 0] / tones[base, 0])
            miss = abs(tones[row, 0] - multiple * tones[base, 0])
            error = np.hypot(errors[row], multiple * errors[base]) + 1e-6
            is_multiple = 2 <= multiple <= min(most_harmonics, _MOST_TIED_HARMONIC)
            is_open = multiple not in harmonics[cycles == cycles[base]]
            # A high multiple of a slow cycle would match almost any frequency.
            is_telling = 3 * error < 0.01 * tones[base, 0] and miss < band.resolution / 4
            if is_multiple and is_open and is_telling and miss < 3.5 * error:
                cycles[row], harmonics[row] = cycles[base], multiple
                tones[row, 0] = multiple * tones[base, 0]
                break
    n_tied = int((harmonics != terms.harmonics).sum())
    if not n_tied:
        return state
    trial = search.settle(Terms(terms.trend, tones, cycles, harmonics), state.noise)
    is_as_good = search.gain(trial, state) < 10 + 4 * n_tied or search.is_exact(trial)
    return trial if is_as_good else state


def undoubled(search: Search, state: State, cycle: int) -> State:
    """A cycle that was scored beside others may have taken a multiple of its period, to reach them.

    Once they have terms of their own, it keeps that multiple only if its other harmonics are clear.
    """
    terms, rows = state.terms, state.terms.rows_of(cycle)
    multiple = terms.harmonics[rows[terms.amplitudes[rows].argmax()]]
    if multiple == 1:
        return state
    odd = rows[terms.harmonics[rows] % multiple > 0]
    harmonics = np.where(terms.cycles == cycle, terms.harmonics // multiple, terms.harmonics)
    kept = np.delete(np.arange(len(harmonics)), odd)
    trial = search.settle(replace(terms, harmonics=harmonics).take(kept), state.noise)
    return trial if search.gain(trial, state) < _FIRST_GAIN + _LATER_GAIN * len(odd) else state


def refitted_rivals(search: Search, state: State, cycle: int) -> tuple[Rivals, list[State]]:
    """The cycle's frequency, and those of peaks that could take its place, with their fits."""
    terms, rows = state.terms, state.terms.rows_of(cycle)
    without = state.residuals + replace(terms.take(rows), trend=np.zeros(1))(search.series.times)
    power = search.periodogram(replace(state, residuals=without))
    own = terms.frequencies[rows[terms.amplitudes[rows].argmax()]]
    strongest_harmonic = own / terms.fundamental(cycle)
    others = terms.frequencies[np.setdiff1d(np.arange(len(terms.tones)), rows)]
    states = [state]
    left = search.periodogram(state)
    for peak in power.highest(np.append(terms.frequencies[rows], others), _MOST_RIVALS):
        is_close = power.at(peak) > min(0.7 * power.at(own), power.at(own) - _CLEAR_LEAD)
        # An alias vanishes once the cycle is fitted. A peak that stays is another cycle.
        if is_close and 2 * left.at(peak) < search.threshold(peak):
            rival = search.settle(terms.retuned(cycle, peak / strongest_harmonic), state.noise)
            known = np.array([each.terms.fundamental(cycle) for each in states])
            if (abs(known - rival.terms.fundamental(cycle)) > 0.25).all():
                states.append(rival)

    frequencies = np.array([each.terms.fundamental(cycle) for each in states])
    place = terms.frequency_places[rows[terms.harmonics[rows].argmin()]]
    errors = np.array([search.covariance(each)[place, place] ** 0.5 for each in states])
    gains = np.array([search.gain(state, each) for each in states])
    level = power.excess(own, others) if len(states) > 1 else 1
    log_masses = gains / level / 2 + search.band.log_prior(frequencies)
    order = np.argsort(-log_masses, kind="stable")
    return Rivals.of(frequencies, errors, log_masses), [states[place] for place in order]


def _open_harmonics(
    search: Search, terms: Terms, count: int | None, is_new: bool
) -> tuple[Array, Array, Array]:
    """The cycle, the number and the frequency of each harmonic that might be added."""
    found = []
    top = max(search.band.ceiling, (search.band.nyquist or 0) + 0.2)
    for cycle in dict.fromkeys(terms.cycles.tolist()):
        taken, fundamental = terms.harmonics[terms.rows_of(cycle)], terms.fundamental(cycle)
        most = count or (
            MOST_HARMONICS if cycle < 0 and not is_new else 2 * taken.max() + _LOOK_AHEAD
        )
        for harmonic in range(2, int(min(most, top / fundamental)) + 1):
            if (abs(terms.frequencies - harmonic * fundamental) > 0.5).all():
                found.append((cycle, harmonic, harmonic * fundamental))
    cycles, harmonics, frequencies = np.reshape(found, (-1, 3)).T
    return cycles.astype(int), harmonics.astype(int), frequencies


def _rough_gains(search: Search, state: State, frequencies: Array) -> Array:
    """The fall in -2 log likelihood that each sinusoid would bring, if nothing else changed."""
    times, noise = search.series.times, state.noise
    residuals = noise.whiten(state.residuals[None])[0][0]
    products, norms, carry = np.zeros(2 * len(frequencies)), np.zeros(2 * len(frequencies)), None
    for first in range(0, len(times), BLOCK):
        angles = 2 * np.pi * frequencies[:, None] * times[first : first + BLOCK]
        waves, carry = noise.whiten(np.vstack([np.cos(angles), np.sin(angles)]), first, carry)
        products += waves @ residuals[first : first + BLOCK]
        norms += np.einsum("ij,ij->i", waves, waves)
    gains = (products**2 / (norms + 1e-6 * norms.max())).reshape(2, -1).sum(axis=0)
    return gains / search.variance(state)


def _apart(chosen: Array, frequencies: Array) -> Array:
    """Two cycles may offer the same frequency, as a day and a week do. The first keeps it."""
    kept: list[int] = []
    for place in chosen:
        if (abs(frequencies[kept] - frequencies[place]) > 0.5).all():
            kept.append(place)
    return np.array(kept)
