"""Adds terms at the periodogram's peaks for as long as noise could not have made them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.signals.noise import Noise, Series, fit_noise
from shoal.signals.periodogram import Periodogram, Transform
from shoal.signals.terms import Terms, free_parameters, invert, products, refine
from shoal.signals.times import Band

FALSE_ALARM = 0.002  # the chance that noise alone gives a term, anywhere in the band
_ROUNDING = 1e-6  # An amplitude below this share of the values' spread is taken for rounding.
# A short series can afford to try several peaks, and to look past a term that seems too weak.
_SHORT = 5000
_SLOW = 5  # cycles a record
_JOINT_WORK = 10**6  # points times terms. Beyond it, old terms stay fixed until the end.


@dataclass(frozen=True)
class State:
    terms: Terms
    noise: Noise
    residuals: Array
    deviance: float


class Search:
    def __init__(self, series: Series, band: Band, tol: float) -> None:
        self.series, self.band, self._tol = series, band, tol
        self.transform = Transform(series.times, band.highest)
        self.n_evaluations, self._n = 0, len(series.times)
        # Baluev (2008): noise passes a power z about highest * sqrt(z) * exp(-z) times.
        z = np.log(max(band.highest, 2) / FALSE_ALARM)
        self._threshold = 2 * z + np.log(z)

    def start(self, degree: int) -> State:
        return self._settle(Terms(np.zeros(degree + 1), np.zeros((0, 3))), Noise(self.series))

    def periodogram(self, state: State, noise: Noise | None = None) -> Periodogram:
        parts = self.series, state.residuals, noise or state.noise
        return Periodogram.of(self.transform, self.band, *parts)

    def grow(self, state: State, n_terms: int | None, go_on: Callable[[State], bool]) -> State:
        """Adds terms up to `n_terms`, or while they are significant, and `go_on` allows."""
        best, lead, power = state, 0.0, self.periodogram(state)
        patience = 3 if self._n <= _SHORT else 1
        while len(state.terms.tones) != n_terms and state.terms.size + 5 <= self._n:
            is_exact = state.residuals.std() < _ROUNDING
            if (n_terms is None and is_exact) or not (new := self._add(state, power)):
                break
            power = self.periodogram(new)
            lead += self._evidence(state, new, power) - self._threshold
            state = new
            if lead > 0 or n_terms is not None:
                best, lead = state, 0.0
            if not go_on(state) or len(state.terms.tones) >= len(best.terms.tones) + patience:
                break
        return best

    def drop_bends(self, state: State) -> State:
        """A slow term must do better than a more pliant trend, or it is only a bend in one."""
        while (slow := np.flatnonzero(state.terms.frequencies < _SLOW)).size:
            trend, tones = state.terms.trend, state.terms.tones
            for gone in [slow, *slow[:, None]] if len(slow) > 1 else [slow]:
                rest, n_more = np.delete(tones, gone, 0), min(3 * len(gone), 6)
                pliant = self._settle(Terms(np.pad(trend, (0, n_more)), rest), state.noise)
                if pliant.deviance < state.deviance + self._threshold / 2:
                    state = self._settle(Terms(trend, rest), state.noise)
                    break
            else:
                break
        return state

    def choose_degree(self, state: State) -> State:
        """By BIC, among the lower degrees."""
        tones, options = state.terms.tones, [state]
        for size in range(len(state.terms.trend) - 1, 0, -1):
            terms = Terms(options[-1].terms.trend[:size], tones)
            options.append(self._settle(terms, options[-1].noise, self._n_fixed(state)))
        return min(options, key=lambda each: each.deviance + each.terms.size * np.log(self._n))

    def finish(self, state: State, may_drop: bool) -> tuple[State, Array]:
        """Drops terms that later ones made needless. Also gives the parameters' covariance."""
        while True:
            state = self._settle(state.terms, state.noise)
            covariance, terms = self._covariance(state), state.terms
            places = len(terms.trend) + 3 * np.arange(len(terms.tones))
            scores = [
                tone[1:] @ np.linalg.pinv(covariance[k + 1 : k + 3, k + 1 : k + 3]) @ tone[1:]
                for k, tone in zip(places, terms.tones, strict=True)
            ] * (terms.amplitudes > _ROUNDING)
            if not may_drop or scores.min(initial=np.inf) > self._threshold / 2:
                break
            state = replace(
                state, terms=replace(terms, tones=np.delete(terms.tones, scores.argmin(), 0))
            )
        # A term is only as precise as the noise around its own frequency allows.
        power, factors = self.periodogram(state), np.ones(terms.size)
        for k, frequency in zip(places, terms.frequencies, strict=True):
            factors[k : k + 3] = power.level(frequency, 6 * self.band.resolution) ** 0.5
        return state, covariance * np.outer(factors, factors)

    def variance(self, state: State) -> float:
        """The common factor of the noise's covariance."""
        return max(state.noise.norm(state.residuals) / max(self._n - state.terms.size, 1), 1e-30)

    def _covariance(self, state: State) -> Array:
        sums, covariance = (
            products(self.series, state.terms, state.noise),
            np.zeros((state.terms.size,) * 2),
        )
        free = np.ix_(*[np.flatnonzero(free_parameters(state.terms, sums, self.band.highest))] * 2)
        covariance[free] = self.variance(state) * invert(sums[free])
        return covariance

    def _add(self, state: State, power: Periodogram) -> State | None:
        taken, count = state.terms.frequencies, 3 if self._n <= _SHORT else 1
        options = [(peak, state.noise) for peak in power.peaks(taken, count)]
        if state.noise.strength and count > 1:  # Tones that are still to be found look like drift.
            white = Noise(self.series)
            options += [(peak, white) for peak in self.periodogram(state, white).peaks(taken, 1)]
        if (
            (top := self.band.nyquist)
            and any(peak > top - 1.5 for peak, _ in options)
            and top not in taken
        ):
            options.append((top, state.noise))
        trials = []
        for peak, noise in options:
            terms = replace(state.terms, tones=np.vstack([state.terms.tones, [peak, 0, 0]]))
            trials.append(self._settle(terms, noise, self._n_fixed(state), 1))
        if not trials:
            return None
        # The Nyquist frequency saves two parameters.
        saving = 2 * np.log(self._n)
        best = min(
            trials, key=lambda each: each.deviance - saving * (each.terms.frequencies[-1] == top)
        )
        return self._settle(best.terms, best.noise, self._n_fixed(state), 1) if count > 1 else best

    def _evidence(self, old: State, new: State, power: Periodogram) -> float:
        """The fall in -2 log likelihood, or less if the new term's surroundings are loud too."""
        gain = (old.deviance - new.deviance) * (1 - (new.terms.size + 2) / self._n)
        excess = power.excess(new.terms.frequencies[-1], old.terms.frequencies)
        fall = new.noise.norm(old.residuals - new.residuals) / self.variance(new)
        return min(gain, fall / excess)

    def _n_fixed(self, state: State) -> int:
        n_terms = len(state.terms.tones)
        return n_terms if n_terms * self._n > _JOINT_WORK else 0

    def _settle(self, terms: Terms, noise: Noise, n_fixed: int = 0, n_rounds: int = 3) -> State:
        """Fits the terms and the noise by turns, leaving the first `n_fixed` terms alone."""
        times, fixed = self.series.times, Terms(np.zeros(1), terms.tones[:n_fixed])
        series = replace(self.series, values=self.series.values - fixed(times))
        free, deviance = replace(terms, tones=terms.tones[n_fixed:]), np.inf
        for _ in range(n_rounds):
            free, n = refine(series, free, noise, self.band.highest, self._tol, fixed.frequencies)
            self.n_evaluations += n
            residuals, before = series.values - free(times), noise
            if residuals.std() < _ROUNDING / 1000:
                noise, deviance = Noise(series), self._n * np.log(self._n * (_ROUNDING / 1000) ** 2)
                break
            noise = fit_noise(series, residuals, noise)
            deviance = noise.deviance(residuals) + noise.cost()
            if before.deviance(residuals) + before.cost() - deviance < 1:
                break
        return State(
            Terms(free.trend, np.vstack([fixed.tones, free.tones])), noise, residuals, deviance
        )
