"""What the two Fourier estimators share: checking settings and rows, fitting, and predicting."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from shoal._checks import (
    Array,
    Seed,
    check_choice,
    check_integer,
    check_number,
    check_random_state,
    is_auto,
)
from shoal._threads import resolve_threads, single_threaded_blas
from shoal._warnings import warn
from shoal.fourier.network import Shape
from shoal.fourier.objective import Objective, TrainingSet
from shoal.fourier.rows import Rows, Targets
from shoal.fourier.scaling import SCALES, Table
from shoal.optimize.history import Callback
from shoal.optimize.lbfgs import minimize

AUTO_PENALTY = 3.0
MOST_PARAMETERS = 10**8
_LEAST_REACH = 0.05  # of a class's score, or of a standardised target


class FourierEstimator(BaseEstimator):
    n_units: int | str
    n_elements: int
    frequency_penalty: float | str
    amplitude_penalty: float | str
    scale: str | None
    dtype: str
    max_iter: int
    tol: float
    verbose: bool
    callback: Callback | None
    random_state: Seed
    n_threads: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def _check_rows(self, X: ArrayLike, y: Any = "no_validation", **options: Any) -> Any:
        """Float arrays are not copied, and small integers become float32, which holds them."""
        source = getattr(X, "dtype", None)
        column_types = np.array(getattr(X, "dtypes", source), object).ravel()
        if any(getattr(each, "kind", "") in ("M", "m") for each in column_types):
            raise ValueError("X holds dates or durations. Turn them into numbers first.")
        small = isinstance(source, np.dtype) and source.kind in "biuf" and source.itemsize <= 2
        dtypes = [np.float32] if small else [np.float64, np.float32]
        return validate_data(self, X, y, accept_sparse="csr", dtype=dtypes, **options)

    def _start_fit(self, X: ArrayLike, y: ArrayLike, **options: Any) -> tuple[Table, Array]:
        # From here on the attributes describe the new data, so the old network must not be used.
        self.__dict__.pop("network_", None)
        X, y = self._check_rows(X, y, **options)
        return _canonical(X), np.asarray(y)

    def _fit(self, X: Table, targets: Targets, n_outputs: int) -> None:
        n_units = max(16, 2 * n_outputs)
        if not is_auto(self.n_units):
            n_units = check_integer("n_units", self.n_units, 1)
        shape = Shape(
            X.shape[1], n_units, check_integer("n_elements", self.n_elements, 1), n_outputs
        )
        if shape.n_parameters > MOST_PARAMETERS:
            raise ValueError(
                f"n_units={n_units} and n_elements={self.n_elements} make {shape.n_parameters:,} "
                f"parameters for {shape.n_inputs:,} inputs and {n_outputs:,} outputs, but the "
                f"limit is {MOST_PARAMETERS:,}"
            )
        frequency_penalty, amplitude_penalty = (
            AUTO_PENALTY
            if is_auto(getattr(self, name))
            else check_number(name, getattr(self, name))
            for name in ("frequency_penalty", "amplitude_penalty")
        )
        check_choice("scale", self.scale, SCALES)
        if self.dtype not in ("float32", "float64", np.float32, np.float64):
            raise ValueError(f"dtype must be 'float32' or 'float64', not {self.dtype!r}")
        max_iter, tol = check_integer("max_iter", self.max_iter, 0), check_number("tol", self.tol)
        n_threads = resolve_threads(self.n_threads)
        # Two streams, so that the start does not depend on how many rows were sampled.
        seeds = check_random_state(self.random_state).integers(2**63, size=2)
        start_rng, sample_rng = map(np.random.default_rng, seeds)

        with single_threaded_blas():
            data = TrainingSet.of(
                X, targets, scale=self.scale, dtype=self.dtype, rng=sample_rng, n_threads=n_threads
            )
            objective = Objective(data, shape, frequency_penalty, amplitude_penalty)
            result = minimize(
                objective,
                objective.start(start_rng),
                max_iter=max_iter,
                tol=tol * 1e-3,
                loss_tol=tol,
                callback=self.callback,
                verbose=self.verbose,
            )
            self.network_ = objective.network(result.x)
        self.scaling_ = data.scaling
        self.n_parameters_ = shape.n_parameters
        self.loss_ = result.loss
        self.n_iter_, self.n_evaluations_ = result.n_iter, result.n_evaluations
        self.history_, self.stop_reason_ = result.history, result.stop_reason
        if result.stop_reason == "max_iter":
            warn(f"L-BFGS reached max_iter={max_iter} before the loss levelled off to tol={tol}.")
        elif result.stop_reason == "non_finite":
            warn(f"L-BFGS met non-finite values and stopped after {result.n_iter} iterations.")
        elif self.network_.reach(data.variances) < _LEAST_REACH and targets.vary():
            warn(
                "The network has shrunk to a constant. Either X says little about y, or the "
                "penalties are too large for so few rows or such small sample weights: lower "
                "frequency_penalty and amplitude_penalty."
            )

    def _outputs(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        table = _canonical(self._check_rows(X, reset=False))
        dtype = self.network_.parameters.dtype
        rows = Rows(table, self.scaling_, dtype, resolve_threads(self.n_threads))
        outputs = rows.predict(self.network_).astype(np.float64, copy=False)
        finite = np.isfinite(outputs).all(axis=1)
        if not finite.all():
            raise ValueError(f"row {finite.argmin()} of X is so large that it overflows {dtype}")
        return outputs


def _canonical(X: Table) -> Table:
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        X.check_format(full_check=True)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X
