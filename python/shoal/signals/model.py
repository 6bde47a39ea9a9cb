"""SpectralRegressor."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Self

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
from shoal.signals.clocks import converted, on_clock, unit_of
from shoal.signals.fitted import FittedSpectrum
from shoal.signals.fitting import fit_spectrum
from shoal.signals.points import Points, read_groups, read_values
from shoal.signals.settings import Settings, is_number, listed_periods
from shoal.signals.times import Times
from shoal.tables.frames import TableLike, as_container, take_rows
from shoal.tables.targets import as_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False, repr=False)
class SpectralRegressor(RegressorMixin, Estimator[FittedSpectrum]):
    """Cycles on a wandering level, for a series that may be unevenly sampled.

    A cycle is a sum of sinusoids, called terms, at whole multiples of its frequency, and of any
    brief pulses. Its shape may drift. A forecast starts from the latest level and shapes. X is one
    column of numbers or dates. Times are in the unit of X, or in days for dates, and frequencies
    are in cycles for each such unit. The record is the time from the first point to the last.

    Parameters
    ----------
    n_terms : int or "auto", default "auto"
        How many sinusoids, up to 200. "auto" keeps those that the noise could not have made.
    trend : int or "auto", default "auto"
        The polynomial's degree, from 0 to 6. "auto" is a line that is drawn towards no slope. The
        level wanders around it in any case.
    harmonics : int or "auto", default "auto"
        How many terms each cycle has. "auto" keeps those that the data shows, and 1 makes every
        term a cycle of its own.
    min_frequency : float, optional
        The start of the search. By default, two cycles in the record.
    max_frequency : float, optional
        The end of the search, which a cycle's harmonics may pass. For evenly spaced times, the
        default is their Nyquist frequency. For uneven ones, it is up to 16 divided by the 20th
        percentile of the steps.
    periods : sequence of float, str or timedelta, optional
        Cycles that are known to be there, as numbers, durations such as "7D", or Astropy
        quantities. Only their shapes are fitted. Other cycles are still searched for.
    seasonality : {"auto", "additive", "multiplicative"}, default "auto"
        "multiplicative" fits the values' logarithm, so that cycles multiply each other and the
        trend. It needs values that are not negative. "auto" takes it if it is clearly likelier.
    max_iter : int, default 50
        The most cycles that "auto" looks for.
    tol : float, default 0.1
        A fit ends when a step promises less than this in -2 log likelihood, or with many terms, a
        multiple of it.
    verbose : bool, default False
        Whether to draw a progress bar.
    callback : callable, optional
        Called with a `shoal.optimize.Step` for each cycle found. True ends the search.

    Attributes
    ----------
    n_terms_, trend_degree_ : int
        The number of terms, and the trend's degree.
    max_frequency_ : float
        The end of the search.
    seasonality_ : str
        "additive" or "multiplicative". With the second, the trend, the terms and the noise describe
        the logarithm.
    origin_ : float or pandas.Timestamp
        The middle of the record, at which phases are given.
    span_ : float
        The length of the record.
    trend_ : ndarray of shape (trend_degree_ + 1,)
        The polynomial's coefficients in `X - origin_`, lowest power first. It passes through the
        latest level.
    groups_, offsets_, gains_ : ndarray of shape (n_groups,)
        Only with `groups`. Each one's values are its offset, plus its gain times the trend and the
        terms.
    noise_std_ : float
        The noise's standard deviation, at a point of mean weight.
    noise_memory_ : float
        The time over which the noise's correlated part decays by e, or 0 for white noise.
    trend_drift_ : float
        The standard error of the slope at the end of the record.
    residual_spectrum_ : ndarray of shape (2, n)
        Frequencies, and the residuals' largest amplitude near each.
    history_ : list of shoal.optimize.Step
        The search's steps. Its loss is -2 log likelihood for each point, up to a constant.
    n_iter_, n_evaluations_ : int
        The search's steps, and those of its fits.
    stop_reason_ : str
        "noise", "n_terms", "max_iter" or "callback".

    References
    ----------
    J. Durbin and S. J. Koopman, "Time Series Analysis by State Space Methods", 2nd edition, Oxford
    University Press, 2012.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> days = rng.uniform(0, 300, 200)
    >>> level = np.sin(2 * np.pi * days / 7) + rng.normal(0, 0.3, 200)
    >>> model = SpectralRegressor().fit(days, level)
    >>> model.spectrum()["period"].round(1).tolist()
    [7.0]
    """

    _result_type = FittedSpectrum

    n_terms: int | str = "auto"
    _: KW_ONLY
    trend: int | str = "auto"
    harmonics: int | str = "auto"
    min_frequency: float | None = None
    max_frequency: float | None = None
    periods: Sequence[float | str | timedelta] | None = None
    seasonality: str = "auto"
    max_iter: int = 50
    tol: float = 0.1
    verbose: bool = False
    callback: Callback | None = None

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Finds the trend and the cycles.

        Parameters
        ----------
        X : array-like of shape (n_points,) or (n_points, 1)
            The times, in any order: numbers, dates, durations or ISO 8601 text.
        y : array-like of shape (n_points,)
            The values. A NaN is a missing value.
        sample_weight : array-like of shape (n_points,), optional
            Proportional to one over each point's variance.
        groups : array-like of shape (n_points,), optional
            Each point's band or instrument, of which there may be 30. Groups share the cycles, and
            each has its own offset and gain. The other methods then need `groups` too.

        Returns
        -------
        SpectralRegressor
            The fitted model itself.

        Raises
        ------
        ValueError
            If a setting or an input is invalid, there are too few points, or the times cannot
            resolve the `periods` or the `n_terms` that were asked for.

        Warns
        -----
        UserWarning
            If outliers were left out, the period is ambiguous, or a cycle above `max_frequency_`
            would fit better.
        """
        points = Points.of(X, y, sample_weight, groups)
        settings = Settings.of(self.get_params(), unit_of(points.clock, points.has_days))
        with single_threaded_blas():
            return self._adopt(fit_spectrum(points, settings))

    def spectrum(self) -> pd.DataFrame:
        """The terms, each of which is amplitude * cos(2 pi frequency (X - origin_) + phase).

        If a cycle drifts, they are its shape at the end of the record.

        Returns
        -------
        pandas.DataFrame
            A row for each term, strongest first, with its `frequency`, `period`, `amplitude` and
            `phase` in radians. Four columns that end in `_error` are their standard errors. `cycle`
            is 1 for the terms of the strongest cycle, and a cycle's period is that of its term
            whose `harmonic` is 1.

        Raises
        ------
        NotFittedError
            Before `fit`.
        """
        return self._fitted.spectrum()

    def pulses(self) -> pd.DataFrame:
        """The brief events that recur in each cycle, such as a transit or a weekly batch job.

        Returns
        -------
        pandas.DataFrame
            A row for each, with its `period`, the `time` of its last middle in the record, its
            `duration` at half of its height, and that `height`.

        Raises
        ------
        NotFittedError
            Before `fit`.
        """
        return self._fitted.pulse_table()

    def candidates(self) -> pd.DataFrame:
        """The periods that the strongest cycle could have.

        Gaps in the times let a cycle pass for others, called its aliases. The probabilities assume
        that there is a cycle. If `n_terms_` is 0, the fit accepted none.

        Returns
        -------
        pandas.DataFrame
            A row for each `period`, likeliest first, with its `period_error` if it is the right
            one, and the `probability` that it is.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If the model is from a file of format 1 or 2, which holds no candidates.
        """
        return self._fitted.candidate_table()

    def predict(
        self, X: TableLike, return_std: bool = False, *, groups: ArrayLike | None = None
    ) -> Array | tuple[Array, Array]:
        """The level and the cycles at these times: smoothed inside the record, and forecast beyond.

        Parameters
        ----------
        X : array-like of shape (n_points,) or (n_points, 1)
            The times, of the same kind as in `fit`.
        return_std : bool, default False
            Whether to return `std` too.
        groups : array-like of shape (n_points,) or one label, optional
            Each point's group, if the fit had groups.

        Returns
        -------
        mean : ndarray of shape (n_points,)
            In the unit of y.
        std : ndarray of shape (n_points,)
            Only with `return_std`: the standard deviation of a new point of mean weight.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X or `groups` does not suit the fit.
        """
        fitted, points = self._fitted, self._read(X, groups)
        if return_std:
            return fitted.values(*points), fitted.deviations(*points)
        return fitted.values(*points)

    def predict_interval(
        self, X: TableLike, coverage: float = 0.95, *, groups: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """Limits for new points of mean weight. They widen with the distance from the data.

        Parameters
        ----------
        X : array-like of shape (n_points,) or (n_points, 1)
            The times, of the same kind as in `fit`.
        coverage : float, default 0.95
            The probability that a new point lies within its limits.
        groups : array-like of shape (n_points,) or one label, optional
            Each point's group, if the fit had groups.

        Returns
        -------
        lower, upper : ndarray of shape (n_points,)
            In the unit of y.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If `coverage` is not between 0 and 1, or X or `groups` does not suit the fit.
        """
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
        """The coefficient of determination, R squared.

        Parameters
        ----------
        X : array-like of shape (n_points,) or (n_points, 1)
            The times, of the same kind as in `fit`.
        y : array-like of shape (n_points,)
            The values. Missing ones are left out.
        sample_weight : array-like of shape (n_points,), optional
            Each point's weight in the score.
        groups : array-like of shape (n_points,) or one label, optional
            Each point's group, if the fit had groups.

        Returns
        -------
        float
            1 for exact predictions, and 0 for those no better than the mean of y.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If y has no values, or X or `groups` does not suit the fit.
        """
        times, places, values, is_known = self._read_known(X, y, groups)
        weights = None if sample_weight is None else as_array(sample_weight)[is_known]
        return float(r2_score(values, self._fitted.values(times, places), sample_weight=weights))

    def to_plan(self) -> Plan:
        """The description from which `shoal.export` writes each format.

        Returns
        -------
        Plan
            Its one input is the time, and it has an output for each group.
        """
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
        """Draws the points, and the fit with its 95% interval.

        If the cycles are too many to see, the fit is drawn as the range through which it swings.

        Parameters
        ----------
        X : array-like of shape (n_points,) or (n_points, 1)
            The times, of the same kind as in `fit`.
        y : array-like of shape (n_points,)
            The values. Missing ones are left out.
        groups : array-like of shape (n_points,) or one label, optional
            Each point's group, if the fit had groups.
        ahead : float, default 0.2
            How far to forecast, as a share of the points' span.
        ax : matplotlib.axes.Axes, optional
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If `ahead` is negative, y has no values, or X or `groups` does not suit the fit.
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
        """Draws the points and the fit against the strongest cycle's phase, with all else removed.

        Parameters
        ----------
        X : array-like of shape (n_points,) or (n_points, 1)
            The times, of the same kind as in `fit`.
        y : array-like of shape (n_points,)
            The values. Missing ones are left out.
        groups : array-like of shape (n_points,) or one label, optional
            Each point's group, if the fit had groups.
        ax : matplotlib.axes.Axes, optional
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If the model has no cycle, y has no values, or X or `groups` does not suit the fit.
        """
        from shoal.signals.plots import Shown, plot_folded

        shown = Shown(*self._read_known(X, y, groups)[:3], getattr(y, "name", None))
        return plot_folded(self._fitted, shown, ax)

    def plot_candidates(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draws the probabilities of the eight likeliest `candidates`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        NotFittedError
            Before `fit`.
        """
        from shoal.signals.plots import plot_candidates

        return plot_candidates(self._fitted, ax)

    def plot_spectrum(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draws the terms' amplitudes, above the spectrum of the residuals.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Raises
        ------
        NotFittedError
            Before `fit`.
        """
        from shoal.signals.plots import plot_spectrum

        return plot_spectrum(self._fitted, ax)

    def _read(self, X: TableLike, groups: ArrayLike | None) -> tuple[Times, Array]:
        times = self._fitted.schema.times(on_clock(X, self._fitted.clock))
        return times, read_groups(groups, self._fitted.labels, len(times))

    def _read_known(
        self, X: TableLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[Times, Array, Array, Array]:
        """The times, groups and values of the points that have a value, and which those are."""
        table = as_container(on_clock(X, self._fitted.clock))
        values, is_known = read_values(y, table.shape[0] if table.ndim else 1)
        if not is_known.any():
            raise ValueError("y has no values")
        if groups is not None and (labels := as_array(groups)).shape[:1] == is_known.shape:
            groups = labels[is_known]
        times, places = self._read(take_rows(table, np.flatnonzero(is_known)), groups)
        return times, places, values[is_known], is_known

    def _plain_settings(self) -> Arguments:
        """A file cannot hold a duration, so it gets its text. A quantity loses its unit."""
        fitted, settings = self._fitted, super()._plain_settings()
        unit = unit_of(fitted.clock, has_days=fitted.clock is None)
        periods = [
            period if is_number(period) or isinstance(period, str) else str(pd.Timedelta(period))
            for period in listed_periods(self.periods, unit)
        ]
        for name in ("min_frequency", "max_frequency"):
            settings[name] = converted(name, settings[name], unit, -1)
        return settings | {"periods": None if self.periods is None else periods}
