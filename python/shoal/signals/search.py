"""Adds terms at the periodogram's peaks for as long as noise could not have made them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.signals.noise import Noise, Series, fit_noise, group_offsets
from shoal.signals.periodogram import Periodogram, Transform
from shoal.signals.terms import Terms, free_directions, invert, products, refine
from shoal.signals.times import Band

FALSE_ALARM = 0.002  # the chance that noise alone gives a term, anywhere in the band
_ROUNDING = 1e-6  # An amplitude below this share of the values' spread is taken for rounding.
# A short series can afford to try several peaks, and to look past a term that seems too weak.
_SHORT = 5000
_NEEDED = 4  # the score that keeps a harmonic
_SLOW = 5  # cycles a record
_JOINT_WORK = 10**6  # points times terms. Beyond it, old terms stay fixed until the end.


@dataclass(frozen=True)
class State:
    terms: Terms
    noise: Noise
    residuals: Array
    deviance: float
    offsets: Array  # of the groups


class Search:
    def __init__(self, series: Series, band: Band, tol: float) -> None:
        self.series, self.band, self._tol = series, band, tol
        self.transform = Transform(series.times, band.highest)
        self.n_evaluations, self._n = 0, len(series.times)
        self.first_deviance = 0.0
        self._fits_noise = True
        self._threshold = self.threshold(0)

    def on(self, series: Series) -> "Search":
        """The same search, for other values and weights at the same times."""
        other = copy.copy(self)
        other.series = series
        return other

    def with_white_noise(self) -> "Search":
        other = copy.copy(self)
        other._fits_noise = False
        return other

    def threshold(self, frequency: float) -> float:
        """The fall in -2 log likelihood that a new cycle must bring."""
        band = self.band
        n_cycles = band.usual if frequency <= band.usual else 4 * band.highest
        # Baluev (2008): noise passes a power z about n_cycles * sqrt(z) * exp(-z) times.
        z = np.log(max(n_cycles, 2) / FALSE_ALARM)
        return float(2 * z + np.log(z))

    def n_spare(self, terms: Terms) -> int:
        return self._n - terms.n_free - (self.series.n_groups - 1)

    def room(self, terms: Terms) -> int:
        """How many more harmonics there are points for."""
        return (self.n_spare(terms) - 3) // 2

    def is_exact(self, state: State) -> bool:
        return bool(state.residuals.std() < _ROUNDING)

    def gain(self, old: State, new: State) -> float:
        """The fall in -2 log likelihood, corrected for a small sample."""
        return (old.deviance - new.deviance) * max(self.n_spare(new.terms) - 2, 1) / self._n

    def start(self, degree: int) -> State:
        state = self.settle(Terms(np.zeros(degree + 1), np.zeros((0, 3))), Noise(self.series))
        self.first_deviance = state.deviance
        return state

    def periodogram(self, state: State, noise: Noise | None = None) -> Periodogram:
        parts = self.series, state.residuals, noise or state.noise
        return Periodogram.of(self.transform, self.band, *parts)

    def grow(self, state: State, n_terms: int | None, go_on: Callable[[State], bool]) -> State:
        """Adds terms up to `n_terms`, or while they are significant, and `go_on` allows."""
        best, lead, power = state, 0.0, self.periodogram(state)
        patience = 3 if self._n <= _SHORT else 1
        while len(state.terms.tones) != n_terms and self.room(state.terms) >= 1:
            if n_terms is None and self.is_exact(state):
                break
            if not (new := self._add(state, power, takes_strongest=n_terms is not None)):
                break
            power = self.periodogram(new)
            lead += self._evidence(state, new, power) - self.threshold(new.terms.frequencies[-1])
            state = new
            if lead > 0 or n_terms is not None:
                best, lead = state, 0.0
            if not go_on(state) or len(state.terms.tones) >= len(best.terms.tones) + patience:
                break
        return best

    def drop_bends(self, state: State) -> State:
        """A slow term must do better than a more pliant trend, or it is only a bend in one."""
        while (slow := self._slow_rows(state.terms)).size:
            for gone in [slow, *slow[:, None]] if len(slow) > 1 else [slow]:
                rest = state.terms.take(np.delete(np.arange(len(state.terms.tones)), gone))
                trend = np.pad(rest.trend, (0, min(3 * len(gone), 6)))
                pliant = self.settle(replace(rest, trend=trend), state.noise)
                if pliant.deviance < state.deviance + self._threshold / 2:
                    state = self.settle(rest, state.noise)
                    break
            else:
                break
        return state

    def _slow_rows(self, terms: Terms) -> Array:
        """Those of slow cycles that are neither known nor shaped."""
        is_lone = np.array([len(terms.rows_of(cycle)) == 1 for cycle in terms.cycles], bool)
        return np.flatnonzero((terms.frequencies < _SLOW) & (terms.cycles >= 0) & is_lone)

    def choose_degree(self, state: State, least_price: float = 0) -> State:
        """By BIC, among the lower degrees, or at a higher price for each."""
        options = [state]
        for size in range(len(state.terms.trend) - 1, 0, -1):
            terms = replace(state.terms, trend=options[-1].terms.trend[:size])
            options.append(self.settle(terms, options[-1].noise, self._n_fixed(state)))
        price = max(np.log(self._n), least_price)
        return min(options, key=lambda each: each.deviance + price * each.terms.n_free)

    def without_needless(self, state: State, kept: list[int], *, keeps_harmonics: bool) -> State:
        """Drops cycles and harmonics that later ones made needless. The `kept` cycles stay."""
        while True:
            state = self.settle(state.terms, state.noise)
            covariance, terms = self.covariance(state), state.terms
            scores = [
                tone[1:] @ np.linalg.pinv(covariance[k + 1 : k + 3, k + 1 : k + 3]) @ tone[1:]
                for k, tone in zip(terms.frequency_places, terms.tones, strict=True)
            ] * (terms.amplitudes > _ROUNDING)
            # Each option is its score as a share of what it needs, and its rows.
            options = [
                (scores[terms.rows_of(cycle)].sum() / (self._threshold / 2), terms.rows_of(cycle))
                for cycle in dict.fromkeys(terms.cycles.tolist())
                if cycle >= 0 and cycle not in kept
            ]
            if not keeps_harmonics:
                options += [
                    (scores[k] / _NEEDED, np.array([k]))
                    for k in np.flatnonzero(terms.harmonics > 1)
                ]
            share, gone = min(options, key=lambda option: option[0], default=(np.inf, []))
            if share > 1:
                return state
            if not self.band.has_aliases and terms.harmonics[gone[0]] > 1:  # They are independent.
                gone = np.flatnonzero((terms.harmonics > 1) & (scores <= _NEEDED))
            state = replace(state, terms=terms.take(np.delete(np.arange(len(scores)), gone)))

    def wary_covariance(self, state: State) -> Array:
        """A term is only as precise as the noise around its own frequency allows."""
        power, terms, factors = self.periodogram(state), state.terms, np.ones(state.terms.size)
        levels = np.array([power.level(own, 6 * self.band.resolution) for own in terms.frequencies])
        for row, k in enumerate(terms.frequency_places):
            factors[k] = levels[terms.rows_of(terms.cycles[row])].max() ** 0.5
            factors[k + 1 : k + 3] = levels[row] ** 0.5
        return self.covariance(state) * np.outer(factors, factors)

    def variance(self, state: State) -> float:
        """The common factor of the noise's covariance."""
        return max(state.noise.norm(state.residuals) / max(self.n_spare(state.terms), 1), 1e-30)

    def covariance(self, state: State) -> Array:
        sums = products(self.series, state.terms, state.noise)
        free = free_directions(state.terms, sums, self.band, np.zeros(0))
        return self.variance(state) * free @ invert(free.T @ sums[:-1, :-1] @ free) @ free.T

    def _add(self, state: State, power: Periodogram, *, takes_strongest: bool) -> State | None:
        """With `takes_strongest`, the largest amplitude wins, and not the largest surprise."""
        taken, count = state.terms.frequencies, 3 if self._n <= _SHORT else 1
        options = [(peak, state.noise) for peak in power.peaks(taken, count)]
        white = Noise(self.series)
        if takes_strongest and (highest := self.periodogram(state, white).highest(taken, count)):
            options = [
                (peak, white) for peak in highest if (abs(taken - peak) >= 1).all()
            ] + options
        elif (
            state.noise.strength and count > 1
        ):  # Tones that are still to be found look like drift.
            options += [(peak, white) for peak in self.periodogram(state, white).peaks(taken, 1)]
        top = self.band.nyquist
        if top and any(peak > top - 1.5 for peak, _ in options) and (abs(taken - top) > 0.5).all():
            options.append((top, state.noise))
        trials = []
        for peak, noise in options:
            trials.append(self.settle(state.terms.with_cycle(peak), noise, self._n_fixed(state), 1))
        if not trials:
            return None

        def cost(trial: State) -> float:
            frequency = trial.terms.frequencies[-1]
            deviance = white.deviance(trial.residuals) if takes_strongest else trial.deviance
            saving = 2 * np.log(self._n) if frequency == top else 0  # for two fewer parameters
            return float(deviance + self.threshold(frequency) - saving)

        best = min(trials, key=cost)
        return self.settle(best.terms, best.noise, self._n_fixed(state), 1) if count > 1 else best

    def _evidence(self, old: State, new: State, power: Periodogram) -> float:
        """The fall in -2 log likelihood, or less if the new term's surroundings are loud too."""
        excess = power.excess(new.terms.frequencies[-1], old.terms.frequencies)
        fall = new.noise.norm(old.residuals - new.residuals) / self.variance(new)
        return min(self.gain(old, new), fall / excess)

    def _n_fixed(self, state: State) -> int:
        n_terms = len(state.terms.tones)
        n_known = int((state.terms.cycles < 0).cumprod().sum())  # Their rows come first.
        return n_terms if n_terms * self._n > _JOINT_WORK else n_known

    def settle(self, terms: Terms, noise: Noise, n_fixed: int = 0, n_rounds: int = 3) -> State:
        """Fits the terms and the noise by turns, leaving the first `n_fixed` terms alone."""
        times, fixed = self.series.times, replace(terms.take(slice(n_fixed)), trend=np.zeros(1))
        series = replace(self.series, values=self.series.values - fixed(times))
        free, deviance = terms.take(slice(n_fixed, None)), np.inf
        for _ in range(n_rounds):
            free, n = refine(series, free, noise, self.band, self._tol, fixed.frequencies)
            self.n_evaluations += n
            residuals, before = series.values - free(times), noise
            offsets = group_offsets(series, residuals, noise)
            if series.groups is not None:
                residuals -= offsets[series.groups]
            if residuals.std() < _ROUNDING / 1000:
                noise, deviance = Noise(series), self._n * np.log(self._n * (_ROUNDING / 1000) ** 2)
                break
            if self._fits_noise:
                noise = fit_noise(series, residuals, noise)
            deviance = noise.deviance(residuals) + noise.cost()
            if before.deviance(residuals) + before.cost() - deviance < 1:
                break
        return State(fixed.followed_by(free), noise, residuals, deviance, offsets)
