"""SpectralRegressor."""

from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from shoal._checks import Array, check_number
from shoal._estimator import Estimator
from shoal._threads import single_threaded_blas
from shoal.exporting.plan import Plan
from shoal.optimize.history import Callback
from shoal.signals.fitted import FittedSpectrum
from shoal.signals.fitting import Settings, fit_spectrum, read_values
from shoal.tables.frames import TableLike
from shoal.tables.targets import as_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SpectralRegressor(RegressorMixin, Estimator[FittedSpectrum]):
    """A polynomial trend plus sinusoids, for a series that may be unevenly sampled.

    X is one column of numbers or dates. Frequencies are in cycles for each unit of X, or each day.
    A NaN in y is a missing value. `sample_weight` is proportional to one over each point's
    variance.

    Args:
        n_terms: how many sinusoids. "auto" keeps those that the noise could not have made.
        trend: the polynomial's degree, where 0 is a constant. "auto" chooses up to 3, by BIC.
        max_frequency: the end of the search. By default, 0.5 divided by the 20th percentile of the
            time steps. Even sampling never passes its Nyquist frequency.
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

    _result_type = FittedSpectrum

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

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """The points may come in any order."""
        settings = Settings.of(self.get_params())
        with single_threaded_blas():
            return self._adopt(fit_spectrum(X, y, sample_weight, settings))

    def spectrum(self) -> pd.DataFrame:
        """Each term is amplitude * cos(2 pi frequency (X - origin_) + phase), strongest first.

        The four columns that end in `_error` are standard errors.
        """
        return self._fitted.spectrum()

    def predict(self, X: TableLike, return_std: bool = False) -> Any:
        """The trend and the terms. `return_std` adds the standard deviation of a new point."""
        fitted = self._fitted
        times = fitted.schema.times(X)
        if return_std:
            return fitted.values(times), fitted.deviations(times)
        return fitted.values(times)

    def predict_interval(self, X: TableLike, coverage: float = 0.95) -> tuple[Array, Array]:
        """Lower and upper limits for new points of mean weight, if the trend and terms last."""
        if check_number("coverage", coverage, positive=True) >= 1:
            raise ValueError(f"coverage must be under 1, not {coverage}")
        return self._fitted.interval(self._fitted.schema.times(X), coverage)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R squared, over the points whose value is not missing."""
        predictions = self.predict(X)
        values, is_known = read_values(y, len(predictions))
        weights = None if sample_weight is None else as_array(sample_weight)[is_known]
        return float(r2_score(values[is_known], predictions[is_known], sample_weight=weights))

    def to_plan(self) -> Plan:
        """The description from which `shoal.export` writes each format."""
        return self._fitted.plan()

    def plot_fit(
        self, X: TableLike, y: ArrayLike, *, ahead: float = 0.2, ax: "Axes | None" = None
    ) -> "Axes":
        """The points, and the fit with its interval, carried on for `ahead` of their span."""
        from shoal.signals.plots import plot_fit

        ahead = check_number("ahead", ahead)
        return plot_fit(self._fitted, self._fitted.schema.times(X), y, ahead, ax)

    def plot_spectrum(self, *, ax: "Axes | None" = None) -> "Axes":
        """The terms, above the spectrum of the residuals."""
        from shoal.signals.plots import plot_spectrum

        return plot_spectrum(self._fitted, ax)
