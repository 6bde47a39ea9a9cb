"""What the two Fourier estimators share: fitting, pruning, explaining and exporting."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import Tags

from shoal._checks import Arguments, Array, Seed, check_number, check_random_state
from shoal._estimator import Estimator
from shoal._threads import single_threaded_blas
from shoal.exporting.plan import Plan
from shoal.fourier.fitted import FittedNetwork
from shoal.fourier.fitting import Prepared, fit_network, prune_network
from shoal.fourier.plan import plan_of
from shoal.fourier.settings import Settings
from shoal.optimize.journal import CheckpointLike, Journal, checkpointing
from shoal.rows import reading
from shoal.rows.base import Rows, all_parts
from shoal.rows.opening import answer, open_rows
from shoal.rows.statistics import column_statistics
from shoal.rows.targets import TargetCoding
from shoal.tables.schema import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class FourierEstimator(Estimator[FittedNetwork]):
    """A subclass says how its targets are coded, and turns the outputs into predictions."""

    _result_type = FittedNetwork

    solver: str
    warm_start: bool
    random_state: Seed
    n_threads: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        """The coding of these training rows' targets, and the rows with y encoded."""
        raise NotImplementedError

    def _continued_targets(self) -> TargetCoding:
        """The fitted coding, with the present arguments' loss."""
        raise NotImplementedError

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Trains the network on the table X and the targets y, and returns the model.

        `X_val` and `y_val` are scored at each iteration, and serve for `early_stopping`.

        `checkpoint` names a file in which progress is kept, and from which it is resumed. After
        Ctrl-C in the final fit, the model predicts with its weights so far. After an error, it is
        the model that it was before.
        """
        before = self._result if self.__sklearn_is_fitted__() else None
        earlier = before if self.warm_start else None
        rng = check_random_state(self.random_state)

        def data_forms() -> Iterator[object]:
            yield _contents(prepared), earlier.network.parameters if earlier else None
            if not prepared.rows.is_local:  # Format 1 knew a cluster's rows as they were given.
                given = [open_rows(X, y, sample_weight).with_weight()]
                if X_val is not None:
                    given.append(open_rows(X_val, y_val))
                yield [rows.contents(all_parts) for rows in given]

        with single_threaded_blas():
            prepare = self._prepare_later if earlier else self._prepare_first
            prepared = prepare(open_rows(X, y, sample_weight, n_threads=self.n_threads))
            prepared = self._with_validation(prepared, X_val, y_val)
            settings = self._settings(prepared)
            with checkpointing(checkpoint, self.get_params(), data_forms, rng) as journal:
                settings = _keeping(settings, journal)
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
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """A smaller fitted copy, whose validation score is at most `tolerance` lower.

        `X` and `y` are the training rows. Without `X_val`, a fifth of them are held out until the
        last refit. The copy's `pruning_scores_` are the scores before and after: the accuracy, or
        the share of a constant's loss that is saved, which for the squared loss is R squared.
        `checkpoint` is as in `fit`, but needs a file of its own.
        """
        fitted = self._fitted
        tolerance = check_number("tolerance", tolerance)
        rng = check_random_state(self.random_state)
        identity = self.get_params() | {"tolerance": tolerance}

        def data_forms() -> Iterator[object]:
            yield "prune", _contents(prepared), fitted.network.parameters

        with single_threaded_blas():
            prepared = self._prepare_later(open_rows(X, y, sample_weight, n_threads=self.n_threads))
            prepared = self._with_validation(prepared, X_val, y_val)
            settings = self._settings(prepared)
            with checkpointing(checkpoint, identity, data_forms, rng) as journal:
                pruned = prune_network(
                    fitted, prepared, _keeping(settings, journal), tolerance, rng
                )
        shape = pruned.network.shape
        smaller = copy.copy(self).set_params(n_units=shape.n_units, n_elements=shape.n_elements)
        return smaller._adopt(pruned)

    def input_gradient(self, X: ArrayLike) -> Array:
        """The slopes of `predict`, or of a classifier's `decision_function`, in X's own units.

        The shape is that function's, plus an axis for the columns. A date's slope is for one day. A
        category or a missing value has NaN.
        """
        fitted = self._fitted
        no_slopes = np.empty((0, fitted.targets.n_outputs, fitted.schema.n_columns))
        empty = fitted.targets.slopes(no_slopes, no_slopes[..., 0])
        return answer(fitted.input_gradient, X, empty=empty, n_threads=self.n_threads)

    def to_plan(self) -> Plan:
        """The description from which `shoal.export` writes each format."""
        return plan_of(self._fitted)

    def plot_learning_curve(self, *, ax: "Axes | None" = None) -> "Axes":
        """The loss at each iteration, and the validation error if there were such rows."""
        from shoal.fourier.plots import plot_learning_curve

        course, errors = self._fitted.course, self._fitted.validation_errors
        if course is None or errors is None:
            raise ValueError("the fit has not ended, so it has no learning curve")
        return plot_learning_curve(
            course.history,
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

    def _prepare_first(self, rows: Rows) -> Prepared:
        schema = reading.learn_columns(rows)
        targets, rows = self._learn_targets(reading.coded(rows, schema))
        schema, rows, statistics = reading.learn_missing(rows, schema)
        return Prepared(schema, targets, rows, statistics, held=None)

    def _prepare_later(self, rows: Rows) -> Prepared:
        """Reads the rows as the last fit read its own."""
        schema, targets = self._fitted.schema, self._continued_targets()
        rows = _encode(rows, schema, targets, "y")
        return Prepared(schema, targets, rows, column_statistics(rows), held=None)

    def _with_validation(
        self, prepared: Prepared, X_val: ArrayLike | None, y_val: ArrayLike | None
    ) -> Prepared:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together")
        if X_val is None:
            return prepared
        held = open_rows(X_val, y_val, n_threads=self.n_threads)
        return replace(prepared, held=_encode(held, prepared.schema, prepared.targets, "y_val"))

    def _settings(self, prepared: Prepared) -> Settings:
        n_rows, n_columns = prepared.statistics.n_rows, len(prepared.statistics.mean)
        return Settings.of(self.get_params(), n_rows, n_columns, prepared.targets.n_outputs)

    def _plain_settings(self) -> Arguments:
        settings = super()._plain_settings()
        return settings | {"dtype": np.dtype(settings["dtype"]).name}


def _encode(rows: Rows, schema: Schema, targets: TargetCoding, name: str) -> Rows:
    return targets.encode(reading.encoded(rows, schema), name)


def _keeping(settings: Settings, journal: Journal | None) -> Settings:
    return replace(settings, stopping=replace(settings.stopping, journal=journal))


def _contents(prepared: Prepared) -> list[object]:
    """What tells these rows from others, for a checkpoint."""
    name = prepared.targets.loss.name
    return [
        rows.contents(lambda block: [block.X, name, block.y, block.weights])
        for rows in (prepared.rows, prepared.held)
        if rows is not None
    ]
