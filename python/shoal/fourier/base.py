"""What the two Fourier estimators share: fitting, predicting, pruning and explaining."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from shoal._checks import Array, Seed, check_number, check_random_state
from shoal._lazy import on_cluster
from shoal._threads import resolve_threads, single_threaded_blas
from shoal.fourier.encoding import Encoding, find_categories
from shoal.fourier.inputs.domain import Domain
from shoal.fourier.inputs.scaling import Columns, Scaling, Table
from shoal.fourier.inputs.transform import Inputs
from shoal.fourier.kernels import gradients
from shoal.fourier.kernels.passes import Targets, is_mapped
from shoal.fourier.network import Network
from shoal.fourier.reading import NO_TARGETS, expand_later, read_table
from shoal.fourier.settings import Settings
from shoal.fourier.training import pruning, selection, solving
from shoal.fourier.training.monitor import Monitor, mean_losses
from shoal.fourier.training.objective import TrainingSet
from shoal.fourier.training.solving import Labelled
from shoal.optimize.journal import Checkpoint, checkpointing
from shoal.storage.atomic import FileName

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PRUNING_SHARE = 0.2


class FourierEstimator(BaseEstimator):
    scale: str | None
    solver: str
    dtype: str
    validation_fraction: float
    warm_start: bool
    random_state: Seed
    n_threads: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def _targets(
        self, name: str, y: Array, sample_weight: ArrayLike | None, reset: bool
    ) -> Targets:
        """With `reset`, first learns the classes or the targets' scale."""
        raise NotImplementedError

    @property
    def _n_outputs(self) -> int:
        raise NotImplementedError

    def _as_predicted(self, slopes: Array) -> Array:
        """From the outputs' slopes, rows by outputs by columns, to those of the user's numbers."""
        raise NotImplementedError

    @on_cluster("fourier", "fit")
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        checkpoint: Checkpoint | FileName | None = None,
    ) -> Self:
        """`X_val` and `y_val` are scored at each iteration, and serve for `early_stopping`.

        `checkpoint` names a file in which progress is kept, and from which it is resumed.
        After Ctrl-C in the final fit, the model predicts with its weights so far.
        """
        if is_warm := bool(self.warm_start) and hasattr(self, "network_"):
            rows = self._labelled("y", X, y, sample_weight)
        else:
            # From here on the attributes describe the new data, so the old network must go.
            self.__dict__.pop("network_", None)
            categories = find_categories(X)
            table, y = read_table(self, X, y, categories, reset=True)
            targets = self._targets("y", y, sample_weight, reset=True)
            self.encoding_ = Encoding.fit(table, categories, targets.weights)
            rows = Labelled(self.encoding_.expand(table, self.encoding_.flagged), targets)
        held, rng = self._given(X_val, y_val), check_random_state(self.random_state)
        data = [(part.X, *vars(part.targets).values()) for part in (rows, held) if part]
        start = self.network_.parameters if is_warm else None
        with (
            single_threaded_blas(),
            checkpointing(checkpoint, self.get_params(), (data, start), rng),
        ):
            columns = Columns.of(rows.X, rows.targets.weights)
            if not is_warm:
                numeric = self.encoding_.numeric
                self.encoding_.fills[numeric] = columns.mean[: len(numeric)]
            self._fit(rows, columns, held, is_warm, rng)
        return self

    def _labelled(self, name: str, X: Any, y: Any, sample_weight: ArrayLike | None) -> Labelled:
        table, y = read_table(self, X, y, self.encoding_.categories, reset=False)
        return Labelled(
            expand_later(self, self.encoding_, table),
            self._targets(name, y, sample_weight, reset=False),
        )

    def _given(self, X_val: Any, y_val: Any) -> Labelled | None:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together")
        return None if X_val is None else self._labelled("y_val", X_val, y_val, None)

    def _fit(
        self,
        rows: Labelled,
        columns: Columns,
        held: Labelled | None,
        is_warm: bool,
        rng: np.random.Generator,
    ) -> None:
        settings = Settings.of(self, rows.X.shape[0], rows.X.shape[1], self._n_outputs)
        # Separate streams, so that the start does not depend on how many rows were sampled.
        seeds = rng.integers(2**63, size=4)
        start_rng, sample_rng, solver_rng, search_rng = map(np.random.default_rng, seeds)
        if is_warm:
            settings, options = self._continued(settings), [self._inputs]
        else:
            options = self._options(rows, columns, settings, sample_rng)
        if settings.patience and held is None:
            rows, held = solving.hold_out(rows, self.validation_fraction, sample_rng)
        parts = rows.X, rows.targets, columns, self.dtype, sample_rng, settings.n_threads
        tables = [inputs.training_set(*parts) for inputs in options]
        if is_warm:
            inputs, data, start = options[0], tables[0], self.network_
            low, high = (
                np.minimum(columns.low, self.domain_.low),
                np.maximum(columns.high, self.domain_.high),
            )
            columns = replace(columns, low=low, high=high)
        else:
            best, settings = selection.choose(tables, settings, search_rng)
            inputs, data = options[best], tables[best]
            start = data.random_network(settings.shape, start_rng, settings.sharpness)
        score = None
        if held:
            score = partial(
                mean_losses, inputs.rows(held.X, self.dtype, settings.n_threads), held.targets
            )
        self._train(data, start, inputs, columns, settings, score, solver_rng)
        self._describe(data, columns)

    def _train(
        self,
        data: TrainingSet,
        start: Network,
        inputs: Inputs,
        columns: Columns,
        settings: Settings,
        validation: Callable[[Network], Array] | None,
        rng: np.random.Generator,
    ) -> None:
        self.scaling_, self.components_, self.warp_ = inputs.scaling, inputs.components, inputs.warp
        self.scale_ = self.scale
        self.frequency_penalty_, self.amplitude_penalty_ = settings.penalties
        self.domain_: Domain = Domain.of(columns, inputs, np.zeros(1))
        monitor = Monitor(validation, settings.patience, settings.stopping.callback, self._keep)
        try:
            network, result = solving.run(data, start, settings, monitor, rng)
        except KeyboardInterrupt:
            self._keep(monitor.latest() if monitor.latest else start)
            self.stop_reason_ = "interrupted"
            raise
        self._keep(network)
        self.loss_, self.validation_errors_ = result.loss, np.array(monitor.errors)
        self.n_iter_, self.n_evaluations_ = result.n_iter, result.n_evaluations
        self.history_, self.stop_reason_ = result.history, result.stop_reason
        solving.report(data, network, result, settings)

    def _options(
        self, rows: Labelled, columns: Columns, settings: Settings, rng: np.random.Generator
    ) -> list[Inputs]:
        X, weights, n_numeric = rows.X, rows.targets.weights, len(self.encoding_.numeric)
        scaling = Scaling.of(columns, self.scale, n_numeric)
        plain = Inputs.fit(X, weights, columns, scaling, settings.n_components, self.dtype, rng)
        return [plain, *self._warped(rows, columns, settings)]

    def _warped(self, rows: Labelled, columns: Columns, settings: Settings) -> list[Inputs]:
        """A warp would change what a given penalty, noise or margin means, so those rule it out."""
        is_given = (
            not all(settings.auto_penalties) or settings.perturbation or settings.n_components
        )
        if is_given or self.scale != "columns" or is_mapped(rows.X):
            return []
        warped = Inputs.warped(rows.X, rows.targets.weights, columns, len(self.encoding_.numeric))
        return [warped] if warped else []

    def _continued(self, settings: Settings) -> Settings:
        """What was "auto" stays as the last fit chose it."""
        shape, dtype = self.network_.shape, self.network_.parameters.dtype
        wanted = (
            replace(settings.shape, n_units=shape.n_units)
            if settings.is_size_auto
            else settings.shape
        )
        before = shape, self.components_ is None, self.scale_, dtype
        if before != (wanted, settings.n_components is None, self.scale, np.dtype(self.dtype)):
            raise ValueError(
                "warm_start and prune need the same n_units, n_elements, n_components, scale and "
                "dtype as the last fit"
            )
        chosen = self.frequency_penalty_, self.amplitude_penalty_
        frequency, amplitude = np.where(
            settings.auto_penalties, chosen, settings.penalties
        ).tolist()
        return replace(settings, shape=shape, penalties=(frequency, amplitude))

    @property
    def _inputs(self) -> Inputs:
        return Inputs(self.scaling_, self.components_, self.warp_)

    def _keep(self, network: Network) -> None:
        self.network_: Network = network
        n_projecting = 0 if self.components_ is None else self.components_.size
        self.n_parameters_ = network.shape.n_parameters + n_projecting

    def _describe(self, data: TrainingSet, columns: Columns) -> None:
        network, factor = self.network_, self.scaling_.factor
        z = gradients.angles(
            network, data.X[gradients.probe_rows(data.n_rows, data.targets.weights)], data.scaling
        )
        squares = gradients.sensitivities(
            network, z, self.components_, data.targets.loss == "cross_entropy"
        )
        deviations = (data.columns if self.warp_ else columns).deviation * factor
        sizes = np.bincount(self.encoding_.sources, squares * deviations**2) ** 0.5
        self.feature_importances_ = sizes / (sizes.sum() or 1)
        self.domain_ = Domain.of(columns, self._inputs, gradients.speeds(network, self.components_))

    def _read(self, X: ArrayLike) -> tuple[Table, Table]:
        """The coded rows, and the expanded ones."""
        check_is_fitted(self)
        table = read_table(self, X, NO_TARGETS, self.encoding_.categories, reset=False)[0]
        expanded = expand_later(self, self.encoding_, table)
        self.domain_.check(
            expanded, self.encoding_.sources, getattr(self, "feature_names_in_", None)
        )
        return table, expanded

    def _outputs(self, X: ArrayLike) -> Array:
        table, dtype = self._read(X)[1], self.network_.parameters.dtype
        rows = self._inputs.rows(table, dtype, resolve_threads(self.n_threads))
        outputs = rows.predict(self.network_).astype(np.float64, copy=False)
        finite = np.isfinite(outputs).all(axis=1)
        if not finite.all():
            raise ValueError(f"row {finite.argmin()} of X is so large that it overflows {dtype}")
        return outputs

    def input_gradient(self, X: ArrayLike) -> Array:
        """The slopes of `predict`, or of a classifier's `decision_function`, in X's own units.

        The shape is that function's, plus an axis for the columns. A category or a gap has NaN.
        """
        (table, expanded), numeric = self._read(X), self.encoding_.numeric
        slopes = gradients.jacobian(
            self.network_, *self._inputs.table(expanded, resolve_threads(self.n_threads))
        )
        slopes = slopes if self.components_ is None else slopes @ self.components_
        if self.warp_:
            slopes[..., self.warp_.places] *= self.warp_.slopes(expanded)[:, None]
        result = np.full((*slopes.shape[:2], table.shape[1]), np.nan)
        result[..., numeric] = (slopes * self.scaling_.factor)[..., : len(numeric)]
        if isinstance(table, np.ndarray):
            result.swapaxes(1, 2)[np.isnan(table)] = np.nan
        return self._as_predicted(result)

    def prune(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        tolerance: float = 0.01,
        sample_weight: ArrayLike | None = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """A smaller fitted copy, whose validation score is at most `tolerance` lower.

        `X` and `y` are the training rows. Without `X_val`, a fifth of them are held out until the
        last refit. The copy's `pruning_scores_` are the accuracy or R squared before and after.
        """
        check_is_fitted(self)
        tolerance, rng = check_number("tolerance", tolerance), check_random_state(self.random_state)
        rows, given = self._labelled("y", X, y, sample_weight), self._given(X_val, y_val)
        settings = self._continued(
            Settings.of(self, rows.X.shape[0], rows.X.shape[1], self._n_outputs)
        )
        with single_threaded_blas():
            columns = Columns.of(rows.X, rows.targets.weights)
            whole = self._inputs.training_set(
                rows.X, rows.targets, columns, self.dtype, rng, settings.n_threads
            )
            if given:
                data, held = (
                    whole,
                    replace(given, X=self._inputs.table(given.X, settings.n_threads)[0]),
                )
            else:
                kept, held = solving.hold_out(Labelled(whole.X, whole.targets), _PRUNING_SHARE, rng)
                data = solving.subset(whole, kept, rng)
            pruned = pruning.prune(self.network_, data, held, not given, settings, tolerance, rng)
            network = (
                pruned.network if given else pruning.refit(pruned.network, whole, settings, rng)
            )
            smaller = copy.copy(self)
            smaller._keep_pruned(copy.deepcopy(network), pruned.scores)
            smaller._describe(whole, replace(columns, low=self.domain_.low, high=self.domain_.high))
        return smaller

    def _keep_pruned(self, network: Network, scores: tuple[float, float]) -> None:
        self.set_params(n_units=network.shape.n_units, n_elements=network.shape.n_elements)
        self.network_, self.pruning_scores_ = network, scores
        self.n_parameters_ = int(np.count_nonzero(network.parameters))
        is_used = network.frequencies.any(axis=(0, 1))
        if self.components_ is None:
            self.scaling_ = Scaling(self.scaling_.shift, self.scaling_.factor * is_used)
        else:
            self.n_parameters_ += self.components_[is_used].size

    def plot_learning_curve(self, *, ax: "Axes | None" = None) -> "Axes":
        """The loss at each iteration, and the validation error if there were such rows."""
        from shoal.fourier.plots import plot_learning_curve

        check_is_fitted(self)
        return plot_learning_curve(
            self.history_, self.validation_errors_, self.solver == "adam", ax
        )
