"""SpectralRegressor."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from shoal._checks import (
    Array,
    check_finite,
    check_integer,
    check_number,
    check_sample_weight,
    is_auto,
)
from shoal._threads import single_threaded_blas
from shoal._warnings import warn
from shoal.optimize.history import Callback, recording
from shoal.signals.noise import Series
from shoal.signals.search import Search, State
from shoal.signals.terms import Terms, trend_drift
from shoal.signals.times import Band, read_times, since

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TERMS, MOST_DEGREE, _AUTO_DEGREE = 200, 6, 3


class SpectralRegressor(RegressorMixin, BaseEstimator):
    """A polynomial trend plus sinusoids, for a series that may be unevenly sampled.

    X is one column of numbers or dates. Frequencies are in cycles for each unit of X, or each day.
    A NaN in y is a gap. `sample_weight` is proportional to one over each point's variance.

    Args:
        n_terms: how many sinusoids. "auto" keeps those that the noise could not have made.
        trend: the polynomial's degree, where 0 is a constant. "auto" chooses up to 3, by BIC.
        max_frequency: the end of the search. By default, half a cycle in a short gap between
            points. Even sampling never passes its Nyquist frequency.
        max_iter: the most terms that "auto" tries.
        tol: refinement ends when a step gains less than this in -2 log likelihood.
        verbose: whether to draw a progress bar.
        callback: called with a `shoal.optimize.Step` for each term tried. True ends the search.

    Attributes:
        n_terms_, trend_degree_, max_frequency_: what was chosen.
        origin_, span_: the middle of the record, at which phases are given, and its length.
        trend_: the polynomial's coefficients in `X - origin_`, lowest power first.
        noise_std_: the noise's standard deviation, at a point of mean weight.
        noise_memory_: the time over which its correlated part decays by e, or 0 for white noise.
        trend_drift_: the standard error that the trend adds for each unit beyond the record.
        residual_spectrum_: frequencies, and the residuals' largest amplitude near each.
        n_iter_, n_evaluations_, history_, stop_reason_: the search's record. Its loss is -2 log
            likelihood for each point, up to a constant.
    """

    def __init__(
        self,
        n_terms: int | str = "auto",
        *,
        trend: int | str = "auto",
        max_frequency: float | None = None,
        max_iter: int = 50,
        tol: float = 1e-3,
        verbose: bool = False,
        callback: Callback | None = None,
    ) -> None:
        self.n_terms = n_terms
        self.trend = trend
        self.max_frequency = max_frequency
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.callback = callback

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "terms_")

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        for name in ("terms_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        n_terms = (
            None if is_auto(self.n_terms) else check_integer("n_terms", self.n_terms, 0, MOST_TERMS)
        )
        degree = None if is_auto(self.trend) else check_integer("trend", self.trend, 0, MOST_DEGREE)
        series = self._series(X, y, sample_weight)
        n, wanted = len(series.times), self.max_frequency
        if n < (least := 3 + 3 * (n_terms or 0) + (degree or 0)):
            raise ValueError(f"this model needs at least {least} points, but there are {n}")
        if wanted is not None:
            wanted = check_number("max_frequency", wanted, positive=True) * self.span_
            if wanted < 2:
                raise ValueError(
                    f"max_frequency must allow two cycles in the record, "
                    f"which is {2 / self.span_:.3g}"
                )
        with single_threaded_blas():
            search = Search(series, Band.of(series.times, wanted), check_number("tol", self.tol))
            state, covariance = self._run(search, n_terms, degree)
            self._keep(search, state, covariance)
        squares = series.weights * state.residuals**2
        if n > 30 and squares.max() > max(squares.sum() / 2, 1e-10):
            worst = self.target_mean_ + self.target_scale_ * series.values[squares.argmax()]
            warn(
                f"One value, {worst:.6g}, makes most of the misfit, and may hide terms. "
                "If it is an outlier, leave it out.",
                UserWarning,
            )
        return self

    def _series(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> Series:
        times = read_times(X)
        values, is_known = _values(y, len(times))
        weights = check_sample_weight(sample_weight, len(times))
        weights = np.ones(len(times)) if weights is None else weights / weights.max()
        used = is_known & (weights > 1e-100)
        times, values, weights = times[used], values[used], weights[used] / weights[used].sum()
        if len(times) == 0 or times.min() == times.max():
            raise ValueError("y must have values at two different times or more")
        self.origin_ = times.min() + (times.max() - times.min()) / 2
        offsets = since(self.origin_, times)
        self.span_, self.target_mean_ = float(np.ptp(offsets)), float(weights @ values)
        self.target_scale_ = float(np.ptp(values)) / 4
        self.n_features_in_ = 1
        if isinstance(X, pd.DataFrame) and isinstance(X.columns[0], str):
            self.feature_names_in_ = X.columns.to_numpy(object)
        order = np.argsort(offsets, kind="stable")
        values = (values - self.target_mean_) / (self.target_scale_ or np.inf)
        return Series(offsets[order] / self.span_, values[order], weights[order] * len(order))

    def _run(self, search: Search, n_terms: int | None, degree: int | None) -> tuple[State, Array]:
        n, max_iter = (
            len(search.series.times),
            check_integer("max_iter", self.max_iter, 1, MOST_TERMS),
        )
        spare = n - 3 * (n_terms or 0)
        state = search.start(min(_AUTO_DEGREE, (spare + 2) // 8) if degree is None else degree)
        self.stop_reason_ = "noise" if n_terms is None else "n_terms"
        with recording(n_terms or max_iter, self.callback, self.verbose) as recorder:

            def go_on(state: State) -> bool:
                if recorder.add(state.deviance / n, np.zeros(1), search.n_evaluations):
                    self.stop_reason_ = "callback"
                elif n_terms is None and len(state.terms.tones) >= max_iter:
                    self.stop_reason_ = "max_iter"
                return self.stop_reason_ not in ("callback", "max_iter")

            go_on(state)
            state = search.grow(state, n_terms, go_on)
            found = len(state.terms.tones)
            if degree is None:
                state = search.drop_bends(state) if n_terms is None else state
                state = search.choose_degree(state)
        self.history_, self.n_iter_ = recorder.history, len(recorder.history) - 1
        if self.stop_reason_ == "max_iter" and found == max_iter:
            warn(f"The search stopped at max_iter={max_iter} terms, and there may be more.")
        if self.stop_reason_ == "n_terms" and found != n_terms:
            raise ValueError(f"n_terms is {n_terms}, but these times can separate only {found}")
        return search.finish(state, n_terms is None)

    def _keep(self, search: Search, state: State, covariance: Array) -> None:
        terms, noise, scale = state.terms, state.noise, self.target_scale_
        self.n_terms_, self.trend_degree_ = len(terms.tones), len(terms.trend) - 1
        self.max_frequency_, self.n_evaluations_ = (
            search.band.highest / self.span_,
            search.n_evaluations,
        )
        self.trend_ = scale * terms.trend / self.span_ ** np.arange(len(terms.trend))
        self.trend_[0] += self.target_mean_
        weights, n = search.series.weights, len(state.residuals)
        variance = max(
            search.variance(state) * (1 + noise.strength), weights @ state.residuals**2 / n
        )
        self.noise_std_ = scale * variance**0.5
        self.noise_memory_ = noise.memory * self.span_ * bool(noise.strength)
        drift = (
            trend_drift(search.series, state.residuals, self.trend_degree_) if noise.strength else 0
        )
        self.trend_drift_ = scale * drift / self.span_
        self.degrees_of_freedom_ = max(n - terms.size, 1)
        power, density = search.transform.power(weights * state.residuals), search.transform.density
        firsts = np.unique(np.geomspace(1, max(len(power) - 1, 1), 2000).astype(int))
        amplitudes = 2 * scale * np.sqrt(np.maximum.reduceat(power, firsts)) / n
        self.residual_spectrum_ = np.array([firsts / density / self.span_, amplitudes])[
            :, firsts >= density
        ]
        self.covariance_: Array = covariance
        self.terms_: Terms = terms

    def spectrum(self) -> pd.DataFrame:
        """Each term is amplitude * cos(2 pi frequency (X - origin_) + phase), strongest first.

        The four columns that end in `_error` are standard errors.
        """
        check_is_fitted(self)
        rows = []
        for k, (cycles, cos, sin) in enumerate(self.terms_.tones):
            first, size = len(self.terms_.trend) + 3 * k, np.hypot(cos, sin) or 1e-100
            slopes = np.array(
                [
                    [1 / self.span_, 0, 0],
                    [-self.span_ / cycles**2, 0, 0],
                    [0, cos / size, sin / size],
                    [0, sin / size**2, -cos / size**2],
                ]
            )
            errors = (
                np.diag(slopes @ self.covariance_[first : first + 3, first : first + 3] @ slopes.T)
                ** 0.5
            )
            values = [cycles / self.span_, self.span_ / cycles, size, np.arctan2(-sin, cos)]
            rows.append(np.r_[values, errors] * np.tile([1, 1, self.target_scale_, 1], 2))
        names = ["frequency", "period", "amplitude", "phase"]
        table = pd.DataFrame(
            np.reshape(rows, (-1, 8)), columns=names + [f"{n}_error" for n in names]
        )
        return table.sort_values("amplitude", ascending=False, ignore_index=True)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The trend and the terms. `return_std` adds the standard deviation of a new point."""
        check_is_fitted(self)
        times = since(self.origin_, read_times(X)) / self.span_
        values = self.target_mean_ + self.target_scale_ * self.terms_(times)
        if not return_std:
            return values
        doubts = [
            (self.covariance_ @ rows[:-1] * rows[:-1]).sum(axis=0).clip(0)
            for _, rows in self.terms_.slopes(times)
        ]
        drift = self.trend_drift_ * self.span_ * (abs(times) - 0.5).clip(0)
        deviations = np.hypot(self.target_scale_ * np.concatenate(doubts) ** 0.5, drift)
        return values, np.hypot(deviations, self.noise_std_)

    def predict_interval(self, X: Any, coverage: float = 0.95) -> tuple[Array, Array]:
        """Lower and upper limits for new points of mean weight, if the trend and terms last."""
        if check_number("coverage", coverage, positive=True) >= 1:
            raise ValueError(f"coverage must be under 1, not {coverage}")
        values, deviations = self.predict(X, return_std=True)
        reach = stats.t.ppf(0.5 + coverage / 2, self.degrees_of_freedom_) * deviations
        return values - reach, values + reach

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R squared, over the points that are not gaps."""
        predictions = self.predict(X)
        values, known = _values(y, len(predictions))
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(values[known], predictions[known], sample_weight=weights))

    def plot_fit(
        self, X: Any, y: ArrayLike, *, ahead: float = 0.2, ax: "Axes | None" = None
    ) -> "Axes":
        """The points, and the fit with its interval, carried on for `ahead` of their span."""
        from shoal.signals.plots import plot_fit

        return plot_fit(self, X, y, check_number("ahead", ahead), ax)

    def plot_spectrum(self, *, ax: "Axes | None" = None) -> "Axes":
        """The terms, above the spectrum of the residuals."""
        from shoal.signals.plots import plot_spectrum

        return plot_spectrum(self, ax)


def _values(y: Any, n_times: int) -> tuple[Array, Array]:
    """The values, and which of them are not gaps."""
    if np.shape(y) not in ((n_times,), (n_times, 1)):
        raise ValueError(
            f"y must have one value for each of {n_times} times, not shape {np.shape(y)}"
        )
    values = np.ravel(np.asarray(y))
    is_known = ~(pd.isna(values) | np.ravel(np.ma.getmask(y)))
    return check_finite("y", np.where(is_known, values, values.dtype.type(0))), is_known
