"""What the two Fourier estimators share: checking settings and rows, fitting, and predicting."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from shoal._checks import Array, Seed, check_random_state
from shoal._threads import resolve_threads, single_threaded_blas
from shoal.fourier import training
from shoal.fourier.inputs import Inputs
from shoal.fourier.monitor import Monitor
from shoal.fourier.network import Network
from shoal.fourier.objective import TrainingSet
from shoal.fourier.scaling import Columns, Table
from shoal.fourier.settings import Settings
from shoal.fourier.training import Labelled


class FourierEstimator(BaseEstimator):
    scale: str | None
    dtype: str
    validation_fraction: float
    warm_start: bool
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

    @property
    def _is_warm(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "network_")

    def _start_fit(self, X: ArrayLike, y: ArrayLike, **options: Any) -> tuple[Table, Array]:
        if not self._is_warm:
            # From here on the attributes describe the new data, so the old network must go.
            self.__dict__.pop("network_", None)
        X, y = self._check_rows(X, y, reset=not self._is_warm, **options)
        return _canonical(X), np.asarray(y)

    def _validation_rows(self, X: Any, y: Any, **options: Any) -> tuple[Table, Array] | None:
        if (X is None) != (y is None):
            raise ValueError("X_val and y_val must be given together")
        if X is None:
            return None
        X, y = self._check_rows(X, y, reset=False, **options)
        return _canonical(X), np.asarray(y)

    def _fit(self, rows: Labelled, held: Labelled | None, n_outputs: int) -> None:
        settings = Settings.of(self, rows.X.shape[0], rows.X.shape[1], n_outputs)
        shape, n_threads = settings.shape, settings.n_threads
        # Separate streams, so that the start does not depend on how many rows were sampled.
        seeds = check_random_state(self.random_state).integers(2**63, size=3)
        start_rng, sample_rng, solver_rng = map(np.random.default_rng, seeds)
        if settings.patience and held is None:
            rows, held = training.hold_out(rows, self.validation_fraction, sample_rng)

        with single_threaded_blas():
            weights = rows.targets.weights
            columns = Columns.of(rows.X, weights)
            if self._is_warm:
                inputs = self._warm_inputs(settings)
            else:
                inputs = Inputs.fit(
                    rows.X,
                    weights,
                    columns,
                    self.scale,
                    settings.n_components,
                    self.dtype,
                    sample_rng,
                )
            X, scaling = inputs.table(rows.X, n_threads)
            columns = columns if X is rows.X else Columns.of(X, weights)
            data = TrainingSet(X, rows.targets, columns, scaling, self.dtype, sample_rng, n_threads)
            start = self.network_ if self._is_warm else data.random_network(shape, start_rng)
            self.scaling_, self.components_, self._scale = (
                inputs.scaling,
                inputs.components,
                self.scale,
            )
            validation = (
                (inputs.rows(held.X, self.dtype, n_threads), held.targets) if held else None
            )
            monitor = Monitor(validation, settings.patience, settings.stopping.callback, self._keep)
            network, result = training.run(data, start, settings, monitor, solver_rng)
            self._keep(network)
            self.loss_, self.validation_errors_ = result.loss, np.array(monitor.errors)
            self.n_iter_, self.n_evaluations_ = result.n_iter, result.n_evaluations
            self.history_, self.stop_reason_ = result.history, result.stop_reason
            training.report(data, network, result, settings)

    def _warm_inputs(self, settings: Settings) -> Inputs:
        before = (
            self.network_.shape,
            self.components_ is None,
            self._scale,
            self.network_.parameters.dtype,
        )
        if before != (
            settings.shape,
            settings.n_components is None,
            self.scale,
            np.dtype(self.dtype),
        ):
            raise ValueError(
                "warm_start needs the same n_units, n_elements, n_components, scale and dtype as "
                "the last fit"
            )
        return Inputs(self.scaling_, self.components_)

    def _keep(self, network: Network) -> None:
        self.network_: Network = network
        n_projecting = 0 if self.components_ is None else self.components_.size
        self.n_parameters_ = network.shape.n_parameters + n_projecting

    def _outputs(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        table = _canonical(self._check_rows(X, reset=False))
        dtype, inputs = self.network_.parameters.dtype, Inputs(self.scaling_, self.components_)
        rows = inputs.rows(table, dtype, resolve_threads(self.n_threads))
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
