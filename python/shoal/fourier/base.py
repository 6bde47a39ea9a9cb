"""What the two Fourier estimators share: fitting, pruning, explaining and exporting."""

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import Tags

from shoal._checks import Arguments, Array, Seed, check_number, check_random_state, is_auto
from shoal._estimator import Estimator
from shoal._threads import single_threaded_blas
from shoal.exporting.plan import Plan
from shoal.fourier.fitted import FittedNetwork
from shoal.fourier.fitting import Prepared, fit_network, prune_network
from shoal.fourier.kernels.on_gpu import check_loss
from shoal.fourier.plan import plan_of
from shoal.fourier.settings import Settings
from shoal.optimize.history import Callback
from shoal.optimize.journal import CheckpointLike, Journal, open_journal
from shoal.rows import coding
from shoal.rows.base import Block, RawBlock, Rows, SomeBlock
from shoal.rows.coding import code_columns
from shoal.rows.opening import answer, open_rows
from shoal.rows.statistics import column_statistics
from shoal.supervised.arguments import Given, TakesGroups, open_training_rows
from shoal.supervised.detection import coded_with_dependence, find_dependence
from shoal.supervised.pooling import pool_rare_levels, warn_of_empty_categories
from shoal.supervised.scores import score
from shoal.supervised.target_coding import TargetCoding
from shoal.supervised.weights import write_out_counts
from shoal.tables.schema import Roles
from shoal.tables.targets import spelt_as_classes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False, repr=False)
class FourierEstimator(TakesGroups, Estimator[FittedNetwork]):
    """A subclass says how its targets are coded, and turns the outputs into predictions."""

    _result_type = FittedNetwork

    n_units: int | str = "auto"
    n_elements: int = 8
    _: KW_ONLY
    frequency_penalty: float | str = "auto"
    amplitude_penalty: float | str = "auto"
    scale: str | None = "columns"
    solver: str = "lbfgs"
    init: str = "random"
    n_components: int | None = None
    noise: float = 0.0
    dtype: str = "float32"
    max_iter: int | str = "auto"
    tol: float = 3e-3
    learning_rate: float = 0.01
    batch_size: int = 256
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 30
    warm_start: bool = False
    verbose: bool = False
    callback: Callback | None = None
    random_state: Seed = None
    n_threads: int | None = None
    device: str = "cpu"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def _learn_targets(self, rows: Rows[SomeBlock]) -> tuple[TargetCoding, Rows[SomeBlock]]:
        """The coding of these training rows' targets, and the rows with y encoded."""
        raise NotImplementedError

    def _continued_targets(self) -> TargetCoding:
        """The fitted coding, with the present arguments' loss."""
        raise NotImplementedError

    def _weighed(self, rows: Rows[SomeBlock], targets: TargetCoding) -> Rows[SomeBlock]:
        """The encoded rows with any weights that their targets give them."""
        return rows

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Given = None,
        times: Given = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Trains the network.

        After Ctrl-C in the final fit, the model predicts with its weights so far. After an error,
        it is the model that it was before.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            An array, a sparse matrix, or a pandas, Polars, Arrow or Dask table.
        y : array-like of shape (n_rows,)
            The labels or the targets. A regressor also takes (n_rows, n_targets).
        sample_weight : array-like of shape (n_rows,), optional
            Multiplies each row's loss.
        groups : array-like of shape (n_rows,), or a column's name, optional
            The search and early stopping hold out whole groups.
        times : array-like of shape (n_rows,), or a column's name, optional
            They hold out whole runs of time.
        X_val, y_val : table and array-like, optional
            Validation rows. They are scored at each iteration, and serve for `early_stopping`.
        checkpoint : path or Checkpoint, optional
            A file in which progress is kept, and from which it is resumed.

        Returns
        -------
        self
            The fitted model.

        Raises
        ------
        ValueError
            If a setting or the data is invalid, the checkpoint is another fit's, or `warm_start`
            meets a network of another shape, `scale` or `dtype`.

        Warns
        -----
        ConvergenceWarning
            If the fit reaches `max_iter`, shrinks to a constant, or collapses under its `margin`.
        """
        before = self._result if self.__sklearn_is_fitted__() else None
        earlier = before if self.warm_start else None
        rng = check_random_state(self.random_state)

        def data() -> object:
            start = earlier.network.parameters if earlier else None
            return (
                (prepared.digest(), start, "held out") if holds_out else (prepared.digest(), start)
            )

        with single_threaded_blas():
            rows, roles = open_training_rows(
                X, y, sample_weight, groups=groups, times=times, n_threads=self.n_threads
            )
            holds_out = self.early_stopping and X_val is None
            if earlier:
                prepared = self._prepare_later(rows, holds_out)
            else:
                is_searched = is_auto(self.frequency_penalty) or is_auto(self.amplitude_penalty)
                holds_out = holds_out or is_searched
                prepared = self._prepare_first(rows, roles, holds_out)
            prepared = self._with_validation(prepared, X_val, y_val)
            settings = self._settings(prepared)
            with open_journal(checkpoint, self.get_params(), data, rng) as journal:
                settings = _with_journal(settings, journal)
                try:
                    fitted = fit_network(
                        prepared, settings, rng, earlier=earlier, publish=self._adopt
                    )
                except Exception:
                    if vars(self).get("_result") is not before:
                        self._adopt(before)  # A callback has been shown an unfinished model.
                    raise
                return self._adopt(fitted)

    def prune(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        tolerance: float = 0.01,
        sample_weight: ArrayLike | None = None,
        groups: Given = None,
        times: Given = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """A smaller copy, without the weakest inputs and cosines.

        The score is the accuracy, or the share of a constant's loss that is saved, which for the
        squared loss is R squared.

        Parameters
        ----------
        X, y : table and array-like
            The training rows, as in `fit`.
        tolerance : float, default 0.01
            How far the validation score may fall.
        sample_weight, groups, times : optional
            As in `fit`. A column of groups or times that the model knows need not be named again.
        X_val, y_val : table and array-like, optional
            Validation rows. Without them, a fifth of the rows are held out until the last refit.
        checkpoint : path or Checkpoint, optional
            As in `fit`, but it needs a file of its own.

        Returns
        -------
        FourierClassifier or FourierRegressor
            A fitted model, whose `pruning_scores_` are the scores before and after.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            As for `fit` with `warm_start`, or if the rows are too few to hold some out.
        """
        fitted = self._fitted
        tolerance = check_number("tolerance", tolerance)
        rng = check_random_state(self.random_state)
        identity = self.get_params() | {"tolerance": tolerance}

        def data() -> object:
            return "pruning", prepared.digest(), fitted.network.parameters

        with single_threaded_blas():
            rows, _ = open_training_rows(
                X, y, sample_weight, groups=groups, times=times, n_threads=self.n_threads
            )
            prepared = self._prepare_later(rows, holds_out=X_val is None)
            prepared = self._with_validation(prepared, X_val, y_val)
            settings = self._settings(prepared)
            with open_journal(checkpoint, identity, data, rng) as journal:
                pruned = prune_network(
                    fitted, prepared, _with_journal(settings, journal), tolerance, rng
                )
        shape = pruned.network.shape
        smaller = copy.copy(self).set_params(n_units=shape.n_units, n_elements=shape.n_elements)
        return smaller._adopt(pruned)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """A classifier's accuracy, or a regressor's R squared, whatever the loss.

        Parameters
        ----------
        X : table
            Rows with the training columns.
        y : array-like
            Their true classes or targets.
        sample_weight : array-like, optional
            How much each row counts.

        Returns
        -------
        float
            At most 1, which is a perfect score.

        Raises
        ------
        ValueError
            If X's columns are not those of training, or y does not match X.
        """
        fitted, classes = self._fitted, self._fitted.targets.classes

        def compare(block: Block) -> tuple[Array, Array]:
            truth = spelt_as_classes(block.y, classes, fitted.schema.source)
            return truth, fitted.targets.predictions(fitted.outputs(block))

        has_classes = classes is not None
        return score(
            compare, X, y, sample_weight, has_classes=has_classes, n_threads=self.n_threads
        )

    def input_gradient(self, X: ArrayLike) -> Array:
        """The slopes of `predict`, or of a classifier's `decision_function`, in X's own units.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.

        Returns
        -------
        ndarray
            The shape is that function's, plus an axis for the columns. A date's slope is for one
            day. A category or a missing value has NaN.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or a row overflows `dtype`.
        """
        fitted = self._fitted
        no_slopes = np.empty((0, fitted.targets.n_outputs, fitted.schema.n_columns))
        empty = fitted.targets.slopes(no_slopes, no_slopes[..., 0])
        return answer(fitted.input_gradient, X, empty=empty, n_threads=self.n_threads)

    def to_plan(self) -> Plan:
        """The description from which `shoal.export` writes each format.

        Returns
        -------
        Plan
            The network, without the parts that pruning has left unused.
        """
        return plan_of(self._fitted)

    def plot_learning_curve(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draws the loss at each iteration, and the validation error if there were such rows.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
            Those that were drawn on.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If the fit is still running, or was interrupted.
        """
        from shoal.fourier.plots import plot_learning_curve

        trace, errors = self._fitted.trace, self._fitted.validation_errors
        if trace is None or errors is None:
            raise ValueError("the fit has not ended, so it has no learning curve")
        return plot_learning_curve(
            trace.history,
            errors,
            is_adam=self.solver == "adam",
            has_classes=is_classifier(self),
            ax=ax,
        )

    def _from_outputs(self, X: ArrayLike, convert: Callable[[Array], Array]) -> Array:
        """Converts the network's outputs for X. For a Dask collection, that is done lazily."""
        fitted = self._fitted
        empty = convert(np.empty((0, fitted.targets.n_outputs)))
        return answer(
            lambda block: convert(fitted.outputs(block)), X, empty=empty, n_threads=self.n_threads
        )

    def _prepare_first(self, raw: Rows[RawBlock], roles: Roles, holds_out: bool) -> Prepared:
        """How the rows depend on one another matters only if the fit `holds_out` some."""
        schema, rows = code_columns(raw, roles)
        targets, rows = self._learn_targets(write_out_counts(rows) if holds_out else rows)
        rows = self._weighed(rows, targets)
        if holds_out:
            rows, schema = find_dependence(rows, schema)
        rows, schema = pool_rare_levels(rows, schema)
        warn_of_empty_categories(schema)
        schema, expanded, statistics = coding.learn_missing(rows, schema)
        return Prepared(schema, targets, expanded, statistics, held=None)

    def _prepare_later(self, raw: Rows[RawBlock], holds_out: bool) -> Prepared:
        """Reads the rows as the last fit read its own."""
        schema, targets = self._fitted.schema, self._continued_targets()
        if holds_out:
            coded = write_out_counts(coded_with_dependence(raw, schema))
        else:
            coded = coding.coded(raw, schema)
        rows = self._weighed(targets.encode(coding.expanded(coded, schema), "y"), targets)
        return Prepared(schema, targets, rows, column_statistics(rows), held=None)

    def _with_validation(
        self, prepared: Prepared, X_val: ArrayLike | None, y_val: ArrayLike | None
    ) -> Prepared:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together")
        if X_val is None:
            return prepared
        schema, targets = prepared.schema, prepared.targets
        coded = coding.coded(open_rows(X_val, y_val, n_threads=self.n_threads), schema)
        held = targets.encode(coding.expanded(coded, schema), "y_val")
        return replace(prepared, held=self._weighed(held, targets))

    def _settings(self, prepared: Prepared) -> Settings:
        n_rows, n_columns = prepared.statistics.n_rows, len(prepared.statistics.mean)
        settings = Settings.of(self.get_params(), n_rows, n_columns, prepared.targets.n_outputs)
        if settings.on_gpu:
            check_loss(prepared.targets.loss)
        return settings

    def _plain_settings(self) -> Arguments:
        settings = super()._plain_settings()
        return settings | {"dtype": np.dtype(settings["dtype"]).name}


def _with_journal(settings: Settings, journal: Journal | None) -> Settings:
    return replace(settings, stopping=replace(settings.stopping, journal=journal))
