"""Adds terms at the periodogram's peaks for as long as noise could not have made them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.signals.noise import Noise, Series, fit_noise, group_offsets
from shoal.signals.periodogram import Periodogram, Transform
from shoal.signals.terms import Terms, free_directions, invert, normal_equations, refine
from shoal.signals.times import FrequencyBand

FALSE_ALARM = 0.002  # the chance that noise alone gives a term, anywhere in the band
_ROUNDING = 1e-6  # An amplitude below this share of the values' spread is taken for rounding.
# A short series can afford to try several peaks, and to look past a term that seems too weak.
_SHORT = 5000
_LEAST_WALD = 4  # the Wald statistic that keeps a harmonic
_SLOW = 5  # A term with fewer cycles in the record may be part of the trend.
_JOINT_WORK = 10**6  # points times terms. Beyond it, old terms stay fixed until the end.


@dataclass(frozen=True)
class Fit:
    """Fitted terms, and the noise that they leave."""

    terms: Terms
    noise: Noise
    residuals: Array
    deviance: float  # with the noise's penalty
    offsets: Array  # of the groups


class Search:
    """One series, and the steps that take one `Fit` of it to the next."""

    def __init__(self, series: Series, band: FrequencyBand, tol: float) -> None:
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
        """The fall in deviance that a new cycle must bring."""
        band = self.band
        n_cycles = band.usual if frequency <= band.usual else 4 * band.highest
        # Baluev (2008): noise passes a power z about n_cycles * sqrt(z) * exp(-z) times.
        z = np.log(max(n_cycles, 2) / FALSE_ALARM)
        return float(2 * z + np.log(z))

    def residual_dof(self, terms: Terms) -> int:
        """The residual degrees of freedom."""
        return self._n - terms.n_free - (self.series.n_groups - 1)

    def n_addable(self, terms: Terms) -> int:
        """How many more harmonics there are points for."""
        return (self.residual_dof(terms) - 3) // 2

    def is_exact(self, fit: Fit) -> bool:
        return bool(fit.residuals.std() < _ROUNDING)

    def deviance_drop(self, old: Fit, new: Fit) -> float:
        """The fall in deviance, corrected for a small sample."""
        return (old.deviance - new.deviance) * max(self.residual_dof(new.terms) - 2, 1) / self._n

    def start(self, degree: int) -> Fit:
        """The fit of a trend alone."""
        fit = self.refit(Terms(np.zeros(degree + 1), np.zeros((0, 3))), Noise(self.series))
        self.first_deviance = fit.deviance
        return fit

    def periodogram(self, fit: Fit, noise: Noise | None = None) -> Periodogram:
        noise = noise or fit.noise
        return Periodogram.of(self.transform, self.band, self.series, fit.residuals, noise)

    def grow(self, fit: Fit, n_terms: int | None, go_on: Callable[[Fit], bool]) -> Fit:
        """Adds terms up to `n_terms`, or while they are significant, and `go_on` allows.

        A term that falls short of its threshold stays only if the next few make up for it.
        """
        best, surplus, power = fit, 0.0, self.periodogram(fit)
        patience = 3 if self._n <= _SHORT else 1
        while len(fit.terms.tones) != n_terms and self.n_addable(fit.terms) >= 1:
            if n_terms is None and self.is_exact(fit):
                break
            if not (new := self._add(fit, power, takes_strongest=n_terms is not None)):
                break
            power = self.periodogram(new)
            surplus += self._evidence(fit, new, power) - self.threshold(new.terms.frequencies[-1])
            fit = new
            if surplus > 0 or n_terms is not None:
                best, surplus = fit, 0.0
            if not go_on(fit) or len(fit.terms.tones) >= len(best.terms.tones) + patience:
                break
        return best

    def without_slow_terms(self, fit: Fit) -> Fit:
        """Drops slow sinusoids that fit little better than a trend of higher degree would."""
        while (slow := np.flatnonzero(fit.terms.is_lone & (fit.terms.frequencies < _SLOW))).size:
            for gone in [slow, *slow[:, None]] if len(slow) > 1 else [slow]:
                rest = fit.terms.take(np.delete(np.arange(len(fit.terms.tones)), gone))
                trend = np.pad(rest.trend, (0, min(3 * len(gone), 6)))
                flexible = self.refit(replace(rest, trend=trend), fit.noise)
                if flexible.deviance < fit.deviance + self._threshold / 2:
                    fit = self.refit(rest, fit.noise)
                    break
            else:
                break
        return fit

    def choose_degree(self, fit: Fit, least_penalty: float = 0) -> Fit:
        """By BIC, among the lower degrees, or with a higher penalty for each."""
        options = [fit]
        for size in range(len(fit.terms.trend) - 1, 0, -1):
            terms = replace(fit.terms, trend=options[-1].terms.trend[:size])
            options.append(self.refit(terms, options[-1].noise, self._n_fixed(fit)))
        penalty = max(np.log(self._n), least_penalty)
        return min(options, key=lambda each: each.deviance + penalty * each.terms.n_free)

    def pruned(self, fit: Fit, kept: list[int], *, keeps_harmonics: bool) -> Fit:
        """Backward elimination of cycles and harmonics, by Wald tests. The `kept` cycles stay."""
        while True:
            fit = self.refit(fit.terms, fit.noise)
            covariance, terms = self.covariance(fit), fit.terms
            scores = [
                tone[1:] @ np.linalg.pinv(covariance[k + 1 : k + 3, k + 1 : k + 3]) @ tone[1:]
                for k, tone in zip(terms.frequency_places, terms.tones, strict=True)
            ] * (terms.amplitudes > _ROUNDING)
            # Each option is its statistic as a share of the critical value, and its rows.
            options = [
                (scores[terms.rows_of(cycle)].sum() / (self._threshold / 2), terms.rows_of(cycle))
                for cycle in terms.distinct_cycles
                if cycle >= 0 and cycle not in kept
            ]
            if not keeps_harmonics:
                options += [
                    (scores[k] / _LEAST_WALD, np.array([k]))
                    for k in np.flatnonzero(terms.harmonics > 1)
                ]
            share, gone = min(options, key=lambda option: option[0], default=(np.inf, []))
            if share > 1:
                return fit
            if not self.band.has_aliases and terms.harmonics[gone[0]] > 1:  # They are independent.
                gone = np.flatnonzero((terms.harmonics > 1) & (scores <= _LEAST_WALD))
            fit = replace(fit, terms=terms.take(np.delete(np.arange(len(scores)), gone)))

    def inflated_covariance(self, fit: Fit) -> Array:
        """`covariance`, with each term's part scaled by the residual power near its frequency."""
        power, terms, factors = self.periodogram(fit), fit.terms, np.ones(fit.terms.size)
        levels = np.array([power.level(own, 6 * self.band.resolution) for own in terms.frequencies])
        for row, k in enumerate(terms.frequency_places):
            factors[k] = levels[terms.rows_of(terms.cycles[row])].max() ** 0.5
            factors[k + 1 : k + 3] = levels[row] ** 0.5
        return self.covariance(fit) * np.outer(factors, factors)

    def variance(self, fit: Fit) -> float:
        """The common factor of the noise's covariance."""
        return max(fit.noise.norm(fit.residuals) / max(self.residual_dof(fit.terms), 1), 1e-30)

    def covariance(self, fit: Fit) -> Array:
        """Of the trend's coefficients, and then of the terms' rows."""
        sums = normal_equations(self.series, fit.terms, fit.noise)
        free = free_directions(fit.terms, sums, self.band, np.zeros(0))
        return self.variance(fit) * free @ invert(free.T @ sums[:-1, :-1] @ free) @ free.T

    def _add(self, fit: Fit, power: Periodogram, *, takes_strongest: bool) -> Fit | None:
        """Adds the most significant sinusoid, or with `takes_strongest`, the largest one."""
        taken, count = fit.terms.frequencies, 3 if self._n <= _SHORT else 1
        options = [(peak, fit.noise) for peak in power.peaks(taken, count)]
        white = Noise(self.series)
        if takes_strongest and (highest := self.periodogram(fit, white).highest(taken, count)):
            apart = [(peak, white) for peak in highest if (abs(taken - peak) >= 1).all()]
            options = apart + options
        elif fit.noise.strength and count > 1:
            # Terms that are still to be found look like correlated noise.
            options += [(peak, white) for peak in self.periodogram(fit, white).peaks(taken, 1)]
        nyquist = self.band.nyquist
        is_high = nyquist and any(peak > nyquist - 1.5 for peak, _ in options)
        if nyquist and is_high and (abs(taken - nyquist) > 0.5).all():
            options.append((nyquist, fit.noise))
        n_fixed = self._n_fixed(fit)
        trials = [
            self.refit(fit.terms.with_cycle(peak), noise, n_fixed, n_rounds=1)
            for peak, noise in options
        ]
        if not trials:
            return None

        def cost(trial: Fit) -> float:
            frequency = trial.terms.frequencies[-1]
            deviance = white.deviance(trial.residuals) if takes_strongest else trial.deviance
            saving = 2 * np.log(self._n) if frequency == nyquist else 0  # for two fewer parameters
            return float(deviance + self.threshold(frequency) - saving)

        best = min(trials, key=cost)
        return self.refit(best.terms, best.noise, n_fixed, n_rounds=1) if count > 1 else best

    def _evidence(self, old: Fit, new: Fit, power: Periodogram) -> float:
        """The fall in deviance, or less if the power around the new term is high too."""
        excess = power.excess(new.terms.frequencies[-1], old.terms.frequencies)
        fall = new.noise.norm(old.residuals - new.residuals) / self.variance(new)
        return min(self.deviance_drop(old, new), fall / excess)

    def _n_fixed(self, fit: Fit) -> int:
        """How many terms stay as they are while a new one is tried."""
        n_terms = len(fit.terms.tones)
        n_known = int((fit.terms.cycles < 0).cumprod().sum())  # Their rows come first.
        return n_terms if n_terms * self._n > _JOINT_WORK else n_known

    def refit(self, terms: Terms, noise: Noise, n_fixed: int = 0, n_rounds: int = 3) -> Fit:
        """Fits the terms and the noise by turns, leaving the first `n_fixed` terms alone."""
        times, fixed = self.series.times, terms.take(slice(n_fixed)).without_trend()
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
            deviance = noise.deviance(residuals) + noise.penalty()
            if before.deviance(residuals) + before.penalty() - deviance < 1:
                break
        return Fit(fixed.followed_by(free), noise, residuals, deviance, offsets)
