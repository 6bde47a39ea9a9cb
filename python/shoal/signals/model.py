"""SpectralRegressor."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from shoal._checks import Arguments, Array, check_coverage, check_number
from shoal._estimator import Estimator
from shoal._threads import single_threaded_blas
from shoal.exporting.plan import Plan
from shoal.optimize.history import Callback
from shoal.signals.fitted import FittedSpectrum
from shoal.signals.fitting import fit_spectrum
from shoal.signals.points import Points, read_groups, read_values
from shoal.signals.settings import Settings, is_number, listed_periods
from shoal.signals.times import Times
from shoal.tables.frames import TableLike, as_container, take_rows
from shoal.tables.targets import as_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SpectralRegressor(RegressorMixin, Estimator[FittedSpectrum]):
    """A polynomial trend plus cycles, for a series that may be unevenly sampled.

    X is one column of numbers or dates. Frequencies are in cycles for each unit of X, or each day.
    A NaN in y is a missing value. `sample_weight` is proportional to one over each point's
    variance. A cycle is a sum of sinusoids, called terms, at whole multiples of its frequency.

    Args:
        n_terms: how many sinusoids. "auto" keeps those that the noise could not have made.
        trend: the polynomial's degree, where 0 is a constant. "auto" chooses up to 3, by BIC.
        harmonics: how many terms each cycle has. "auto" keeps those that the data shows, and 1
            makes every term a cycle of its own.
        min_frequency: the start of the search. By default, two cycles in the record.
        max_frequency: the end of the search. For evenly spaced times, the default is their Nyquist
            frequency. For uneven ones, it is up to 16 divided by the 20th percentile of the steps.
        periods: cycles that are known to be there, as numbers in the unit of X, or as durations
            such as "7D". Only their shapes are fitted. Other cycles are still searched for.
        seasonality: "multiplicative" fits the logarithm of the mean, so that cycles multiply each
            other and the trend. It needs values that are not negative. "auto" takes the likelier.
        max_iter: the most terms that "auto" tries.
        tol: refinement ends when a step gains less than this in -2 log likelihood.
        verbose: whether to draw a progress bar.
        callback: called with a `shoal.optimize.Step` for each term tried. True ends the search.

    Attributes:
        n_terms_, trend_degree_, max_frequency_, seasonality_: what was chosen.
        groups_, offsets_, gains_: with `groups`, each one's values are its offset, plus its gain
            times the trend and the terms.
        origin_, span_: the middle of the record, at which phases are given, and its length.
        trend_: the polynomial's coefficients in `X - origin_`, lowest power first.
        noise_std_: the noise's standard deviation, at a point of mean weight.
        noise_memory_: the time over which its correlated part decays by e, or 0 for white noise.
        trend_drift_: the standard error that the trend adds for each unit beyond the record.
        residual_spectrum_: frequencies, and the residuals' largest amplitude near each.
        n_iter_, n_evaluations_, history_, stop_reason_: the search's record. Its loss is -2 log
            likelihood for each point, up to a constant.

    Example:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> days = rng.uniform(0, 300, 200)
        >>> level = np.sin(2 * np.pi * days / 7) + rng.normal(0, 0.3, 200)
        >>> model = SpectralRegressor().fit(days, level)
        >>> model.spectrum()["period"].round(1).tolist()
        [7.0]
    """

    _result_type = FittedSpectrum

    def __init__(
        self,
        n_terms: int | str = "auto",
        *,
        trend: int | str = "auto",
        harmonics: int | str = "auto",
        min_frequency: float | None = None,
        max_frequency: float | None = None,
        periods: Sequence[float | str | timedelta] | None = None,
        seasonality: str = "additive",
        max_iter: int = 50,
        tol: float = 1e-3,
        verbose: bool = False,
        callback: Callback | None = None,
    ) -> None:
        self.n_terms = n_terms
        self.trend = trend
        self.harmonics = harmonics
        self.min_frequency = min_frequency
        self.max_frequency = max_frequency
        self.periods = periods
        self.seasonality = seasonality
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.callback = callback

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Finds the trend and the cycles of the values y at the times X, and returns the model.

        The points may come in any order. `groups` is each one's band or instrument.

        Groups share the cycles, and each has its own offset and gain. The other methods then need
        `groups` too, where one label may stand for every point.
        """
        settings = Settings.of(self.get_params())
        with single_threaded_blas():
            return self._adopt(fit_spectrum(Points.of(X, y, sample_weight, groups), settings))

    def spectrum(self) -> pd.DataFrame:
        """Each term is amplitude * cos(2 pi frequency (X - origin_) + phase), strongest first.

        The four columns that end in `_error` are standard errors. `cycle` is 1 for the terms of the
        strongest cycle, and its period is that of the term whose `harmonic` is 1.
        """
        return self._fitted.spectrum()

    def candidates(self) -> pd.DataFrame:
        """The periods that the strongest cycle could have, with the likeliest first.

        Gaps in the times let a cycle pass for others, called its aliases. Each row has a `period`,
        its `period_error` if it is the right one, and the `probability` that it is.

        The probabilities assume that there is a cycle. If `n_terms_` is 0, the fit accepted none.
        """
        return self._fitted.candidates()

    def predict(
        self, X: TableLike, return_std: bool = False, *, groups: ArrayLike | None = None
    ) -> Any:
        """The trend and the terms. `return_std` adds the standard deviation of a new point."""
        fitted, points = self._fitted, self._read(X, groups)
        if return_std:
            return fitted.values(*points), fitted.deviations(*points)
        return fitted.values(*points)

    def predict_interval(
        self, X: TableLike, coverage: float = 0.95, *, groups: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """Lower and upper limits for new points of mean weight, if the trend and terms last."""
        coverage = check_coverage(coverage)
        return self._fitted.interval(*self._read(X, groups), coverage)

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> float:
        """R squared, over the points whose value is not missing."""
        times, places, values, is_known = self._read_known(X, y, groups)
        weights = None if sample_weight is None else as_array(sample_weight)[is_known]
        return float(r2_score(values, self._fitted.values(times, places), sample_weight=weights))

    def to_plan(self) -> Plan:
        """The description from which `shoal.export` writes each format."""
        return self._fitted.plan()

    def plot_fit(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        ahead: float = 0.2,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The points, and the fit with its interval, carried on for `ahead` of their span.

        If the cycles are too many to see, the fit is drawn as the range through which it swings.
        """
        from shoal.signals.plots import Shown, plot_fit

        ahead = check_number("ahead", ahead)
        shown = Shown(*self._read_known(X, y, groups)[:3], getattr(y, "name", None))
        return plot_fit(self._fitted, shown, ahead, ax)

    def plot_folded(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The points and the fit against the strongest cycle's phase, with all else taken out."""
        from shoal.signals.plots import Shown, plot_folded

        shown = Shown(*self._read_known(X, y, groups)[:3], getattr(y, "name", None))
        return plot_folded(self._fitted, shown, ax)

    def plot_candidates(self, *, ax: "Axes | None" = None) -> "Axes":
        """The probabilities of the rival periods."""
        from shoal.signals.plots import plot_candidates

        return plot_candidates(self._fitted, ax)

    def plot_spectrum(self, *, ax: "Axes | None" = None) -> "Axes":
        """The terms, above the spectrum of the residuals."""
        from shoal.signals.plots import plot_spectrum

        return plot_spectrum(self._fitted, ax)

    def _read(self, X: TableLike, groups: ArrayLike | None) -> tuple[Times, Array]:
        times = self._fitted.schema.times(X)
        return times, read_groups(groups, self._fitted.labels, len(times))

    def _read_known(
        self, X: TableLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[Times, Array, Array, Array]:
        """The times, groups and values of the points that have a value, and which those are."""
        table = as_container(X)
        values, is_known = read_values(y, table.shape[0] if table.ndim else 1)
        if not is_known.any():
            raise ValueError("y has no values")
        if groups is not None and (labels := as_array(groups)).shape[:1] == is_known.shape:
            groups = labels[is_known]
        times, places = self._read(take_rows(table, np.flatnonzero(is_known)), groups)
        return times, places, values[is_known], is_known

    def _plain_settings(self) -> Arguments:
        """A file cannot hold a duration, so it gets its text."""
        periods = [
            period if is_number(period) or isinstance(period, str) else str(pd.Timedelta(period))
            for period in listed_periods(self.periods)
        ]
        return super()._plain_settings() | {"periods": None if self.periods is None else periods}
