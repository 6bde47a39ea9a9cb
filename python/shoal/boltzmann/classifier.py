"""The scikit-learn estimator on a Boltzmann machine."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from shoal._checks import Arguments, Array, Seed
from shoal._estimator import Estimator
from shoal._threads import single_threaded_blas
from shoal._warnings import warn
from shoal.boltzmann.fitted import FittedClassifier, row_numbers
from shoal.boltzmann.fitting import Fit, Training
from shoal.boltzmann.learning.settings import Settings
from shoal.boltzmann.learning.weights import Weights
from shoal.boltzmann.posterior import Posterior
from shoal.boltzmann.preparing import Prepared, prepare
from shoal.optimize.history import Callback, Course
from shoal.optimize.journal import CheckpointLike, open_journal
from shoal.rows.base import Block, Rows, optional_parts
from shoal.supervised.opening import Given, TakesGroups, open_training_rows
from shoal.tables.targets import as_array


class BoltzmannClassifier(ClassifierMixin, TakesGroups, Estimator[FittedClassifier]):
    """Predicts a class, or a set of labels that go together, with a Boltzmann machine.

    X may be an array, a sparse matrix, or a pandas, Polars, Arrow or Dask table, with text, dates
    and missing values. y holds class labels of any type, or is a matrix of two-valued labels.

    A truth table of at most 12 two-valued columns is learned as a function, exactly. On any
    other data, or with a penalty, each "auto" is chosen by validation. The error is the mean of
    -log P(y | x).

    Args:
        hidden: "auto"; "cascade" or "xor", to fix the hidden units' values by `separate`; a binary
            matrix of such values, rows by units; or a number of free units.
        inference: "exact", "composite", "gibbs", "mean_field", "tap", "linear_response", or
            "hidden_response", which corrects only pairs of hidden units, as the paper prints it.
            "auto" is exact where that is quick.
        solver: "lbfgs", or "gradient" for the paper's rule. Gibbs sampling and the two responses
            have no loss to search along, so they always use the rule. So does TAP on a function.
        input_penalty, coupling_penalty: ridges against the summed loss, on the weights over T.
            Inputs are standardised, and two-valued ones become -1 and +1.
        temperature: the paper's T.
        learning_rate: the paper's epsilon, for the rule. Updates are summed over the rows.
        max_iter: the most updates of the final fit.
        tol: a function is learned to this error. Other fits stop at this scaled gradient.
        verbose: whether to show progress on standard error.
        callback: called with each `shoal.optimize.Step` of the final fit. A true result stops it.
        random_state: seeds the validation folds, the starting weights and the sampling.
        n_threads: all cores by default. It never changes the result.

    Attributes:
        classes_: the classes, or for a matrix of labels, each one's values for off and on.
        n_hidden_: the number of hidden units.
        input_weights_, couplings_, biases_: for -1/+1 units, hidden ones first. The inputs are X's
            raw numbers, or in general `schema_.encode(X)`.
        schema_: how the table is read. Its `features` name the rows of `input_weights_`.
        inference_, solver_, input_penalty_, coupling_penalty_: what was used.
        is_function_: whether the rows were learned as a function.
        error_: the training error as the inference method sees it.
        exact_error_: the true training error, or None if the machine is too large to enumerate.
        n_iter_, n_evaluations_, history_: the course of the final fit.
        stop_reason_: "error" if a function was learned, "constructed" if it took the cascade's own
            weights, or a reason from `shoal.optimize.minimize`.

    Example:
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]  # exclusive or
        >>> model = BoltzmannClassifier().fit(X, y)
        >>> model.predict(X).tolist(), model.n_hidden_
        ([0, 1, 1, 0], 1)
    """

    _result_type = FittedClassifier

    def __init__(
        self,
        hidden: str | int | ArrayLike = "auto",
        *,
        inference: str = "auto",
        solver: str = "lbfgs",
        input_penalty: float | str = "auto",
        coupling_penalty: float | str = "auto",
        temperature: float = 1.0,
        learning_rate: float | str = "auto",
        max_iter: int = 10_000,
        tol: float = 0.003,
        verbose: bool = False,
        callback: Callback | None = None,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.inference = inference
        self.solver = solver
        self.input_penalty = input_penalty
        self.coupling_penalty = coupling_penalty
        self.temperature = temperature
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.callback = callback
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Given = None,
        times: Given = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Fits the machine to X and to the classes or labels y, and returns the model.

        `groups` and `times` are as for `AdditiveClassifier.fit`, and govern the validation.
        `checkpoint` names a file in which progress is kept, and from which it is resumed.
        """
        arguments = self.get_params()
        settings = Settings.of(arguments)
        hidden_values = self.hidden if settings.hidden == "fixed" else None
        with single_threaded_blas():
            given = {"groups": groups, "times": times, "hidden": hidden_values}
            rows, roles = open_training_rows(X, y, sample_weight, n_threads=self.n_threads, **given)
            separation = str(settings.hidden) if settings.is_separated else None
            prepared = prepare(
                rows, roles, is_validated=settings.is_searched, separation=separation
            )
            labels = prepared.labels
            with open_journal(
                checkpoint, arguments, lambda: _contents(prepared.expanded), settings.rng
            ) as journal:
                settings = replace(settings, stopping=replace(settings.stopping, journal=journal))
                training = Training(labels.n_outputs, labels.one_of_k, settings)
                fit = training.run(prepared.examples, prepared.schema.sources)
                fitted = _result_of(fit, prepared, settings)
                _warn_of_doubts(fitted, fit.table, settings.stopping.tol)
                return self._adopt(fitted)

    def predict(self, X: ArrayLike, *, known: ArrayLike | None = None) -> Array:
        """The likeliest class, or the likeliest whole set of labels.

        `known` is a matrix like y, with NaN for each label that is to be predicted from the rest.
        One row may serve for all. A DataFrame, a Series or a dict is read by the labels' names.
        """
        return self._fitted.predict(X, self.n_threads, known)

    def predict_proba(self, X: ArrayLike, *, known: ArrayLike | None = None) -> Array:
        """Each class's probability, or each label's of being on. `known` is as in `predict`."""
        return self._fitted.predict_proba(X, self.n_threads, known)

    def label_set_proba(self, X: ArrayLike, y: ArrayLike) -> Array:
        """The probability of each row's whole label set in y. A label that is NaN may be either."""
        return self._fitted.label_set_proba(X, y, self.n_threads)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose class, or whole set of labels, is predicted right."""
        return self._fitted.score(X, y, sample_weight, self.n_threads)

    def _plain_settings(self) -> Arguments:
        settings = super()._plain_settings()
        if np.ndim(self.hidden):
            settings["hidden"] = as_array(self.hidden)
        return settings


def _contents(rows: Rows) -> object:
    """What tells these rows from others, for a checkpoint."""
    return rows.contents(
        lambda block: [
            block.X.astype(float, copy=False),
            block.y,
            block.weights,
            *optional_parts(block),
        ]
    )


def _result_of(fit: Fit, prepared: Prepared, settings: Settings) -> FittedClassifier:
    coding, weights, result = prepared.inputs, fit.learned.weights, fit.learned.result
    if fit.is_sparse:
        weights = coding.for_shifted(weights)
    temperature = settings.temperature
    published = Weights(
        input_weights=temperature * coding.factors[:, None] * weights.input_weights,
        biases=temperature * coding.for_unshifted(weights).biases,
        couplings=temperature * weights.couplings,
    )
    is_cascade = result.stop_reason == "constructed"
    most_exact_units = 18 if fit.inference == "exact" and not is_cascade else 12
    learned_rows = None
    if fit.table is not None and settings.hidden == "auto":
        learned_rows = row_numbers(fit.table.X)
    return FittedClassifier(
        schema=prepared.schema,
        labels=prepared.labels,
        inputs=coding,
        weights=weights,
        published=published,
        posterior=Posterior(fit.layout, weights.couplings, most_exact_units, is_cascade),
        penalties=fit.penalties,
        inference=fit.inference,
        solver=fit.solver,
        is_function=fit.table is not None,
        learned_rows=learned_rows,
        error=fit.learned.error,
        exact_error=fit.exact_error,
        course=Course.of(result),
    )


def _warn_of_doubts(fitted: FittedClassifier, table: Block | None, tol: float) -> None:
    reason = fitted.course.stop_reason
    if reason in ("callback", "constructed"):
        return
    if reason not in (("gradient", "loss") if table is None else ("error",)):
        warn(
            f"Learning stopped ({reason}) after {fitted.course.n_iter:,} updates with an error of "
            f"{fitted.error:.3g}, before it reached tol={tol}."
        )
    elif table is not None and (n_wrong := _count_wrong(fitted, table)):
        exact = "unknown" if fitted.exact_error is None else f"{fitted.exact_error:.3g}"
        warn(
            f"The {fitted.inference} error fell to {fitted.error:.3g}, but the machine gets "
            f"{n_wrong} of {len(table)} distinct rows wrong. Its exact error is {exact}."
        )


def _count_wrong(fitted: FittedClassifier, table: Block) -> int:
    posterior = replace(fitted.posterior, n_threads=table.n_threads)
    fields = fitted.weights.fields(table.X)
    outputs = table.y[:, -fitted.labels.n_outputs :]
    if fitted.labels.one_of_k:
        likeliest = posterior.classes(fields, outputs).argmax(axis=1)
        return int((likeliest != outputs.argmax(axis=1)).sum())
    return int((posterior.modes(fields, np.zeros_like(outputs)) != outputs).any(axis=1).sum())
