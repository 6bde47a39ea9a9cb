"""The scikit-learn estimator on a Boltzmann machine."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from shoal._checks import Arguments, Array, Seed
from shoal._estimator import Estimator
from shoal._threads import single_threaded_blas
from shoal._warnings import warn_unconverged
from shoal.boltzmann.fitted import FittedClassifier, row_numbers
from shoal.boltzmann.fitting import Fit, Training
from shoal.boltzmann.learning.settings import Settings
from shoal.boltzmann.learning.weights import Weights
from shoal.boltzmann.preparing import Prepared, prepare
from shoal.optimize.history import Callback, Trace
from shoal.optimize.journal import CheckpointLike, open_journal
from shoal.rows.base import Block
from shoal.supervised.arguments import Given, TakesGroups, open_training_rows
from shoal.tables.targets import as_array


@dataclass(eq=False, repr=False)
class BoltzmannClassifier(ClassifierMixin, TakesGroups, Estimator[FittedClassifier]):
    """Predicts a class, or a set of labels that go together, with a Boltzmann machine.

    X may be an array, a sparse matrix, or a pandas, Polars, Arrow or Dask table, with text, dates
    and missing values. y holds class labels of any type, or is a matrix of two-valued labels.

    A truth table of at most 12 two-valued columns is learned as a function, exactly. On any other
    data, or with a penalty, each "auto" is chosen by validation. The error is the mean of -log P(y
    | x).

    Parameters
    ----------
    hidden : str, int or array-like
        "auto"; "cascade" or "xor", to fix the hidden units' values by `separate`; a binary matrix
        of such values, rows by units; or a number of free units.
    inference : str
        "exact", "composite", "gibbs", "mean_field", "tap", "linear_response", or "hidden_response",
        which corrects only pairs of hidden units, as the paper prints it. "auto" is exact where
        that is quick.
    solver : {"lbfgs", "gradient"}
        The second is the paper's rule. Gibbs sampling and the two responses have no loss to search
        along, so they always use the rule. So does TAP on a function.
    input_penalty : float or "auto"
        A ridge against the summed loss, on the input weights over T. Inputs are standardised, and
        two-valued ones become -1 and +1.
    coupling_penalty : float or "auto"
        A ridge against the summed loss, on the couplings over T.
    temperature : float
        The paper's T.
    learning_rate : float or "auto"
        The paper's epsilon, for the rule. Updates are summed over the rows.
    max_iter : int
        The most updates of the final fit.
    tol : float
        A function is learned to this error. Other fits stop at this scaled gradient.
    verbose : bool
        Whether to show a line of progress.
    callback : callable, optional
        Called with each `shoal.optimize.Step` of the final fit. A true result stops it.
    random_state : int, Generator or None
        Seeds the validation folds, the starting weights and the sampling.
    n_threads : int, optional
        By default, every core. The result does not depend on it.

    Attributes
    ----------
    classes_ : ndarray
        The classes, or for a matrix of labels, each one's values for off and on.
    n_hidden_ : int
        The number of hidden units.
    input_weights_, couplings_, biases_ : ndarray
        For -1/+1 units, hidden ones first. The inputs are X's raw numbers, or in general
        `schema_.encode(X)`.
    schema_ : Schema
        How a table is read. Its `features` name the rows of `input_weights_`.
    inference_, solver_, input_penalty_, coupling_penalty_ : str or float
        What was used.
    is_function_ : bool
        Whether the rows were learned as a function.
    error_ : float
        The training error as the inference method sees it.
    exact_error_ : float or None
        The true training error, or None if the machine is too large to enumerate.
    n_iter_, n_evaluations_ : int
        Of the final fit.
    history_ : list of Step
        Its iterations.
    stop_reason_ : str
        "error" if a function was learned, "constructed" if it took the cascade's own weights, or a
        reason from `shoal.optimize.minimize`.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]  # exclusive or
    >>> model = BoltzmannClassifier().fit(X, y)
    >>> model.predict(X).tolist(), model.n_hidden_
    ([0, 1, 1, 0], 1)
    """

    _result_type = FittedClassifier

    hidden: str | int | ArrayLike = "auto"
    _: KW_ONLY
    inference: str = "auto"
    solver: str = "lbfgs"
    input_penalty: float | str = "auto"
    coupling_penalty: float | str = "auto"
    temperature: float = 1.0
    learning_rate: float | str = "auto"
    max_iter: int = 10_000
    tol: float = 0.003
    verbose: bool = False
    callback: Callback | None = None
    random_state: Seed = None
    n_threads: int | None = None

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
        """Fits the machine to a table, and to its classes or labels. X may also be sparse.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            An array, or a pandas, Polars, Arrow or Dask table, with text, dates and missing values.
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
            Classes of any type, or a matrix of two-valued labels.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row matters. Its unit has no effect.
        groups : array-like or str, optional
            Rows that share one, such as a patient's visits, are not independent, and are held out
            together. Give a value for each row, or the name of a column of X.
        times : array-like or str, optional
            Numbers or dates. Rows that are close in them are not independent, so whole stretches
            are held out. Give a value for each row, or the name of a column of X.
        checkpoint : path or Checkpoint, optional
            A file in which progress is kept, and from which the fit is resumed.

        Returns
        -------
        BoltzmannClassifier
            The model itself.

        Raises
        ------
        ValueError
            If an argument or a setting is invalid, or the rows are too few. The model then stays as
            it was.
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
                checkpoint, arguments, prepared.expanded.digest, settings.rng
            ) as journal:
                settings = replace(settings, stopping=replace(settings.stopping, journal=journal))
                training = Training(labels.n_outputs, labels.one_of_k, settings)
                fit = training.run(prepared.examples, prepared.schema.sources)
                fitted = _result_of(fit, prepared, settings)
                _warn_of_doubts(fitted, fit.table, settings.stopping.tol)
                return self._adopt(fitted)

    def predict(self, X: ArrayLike, *, known: ArrayLike | None = None) -> Array:
        """The likeliest class, or the likeliest whole set of labels, which may be a new one.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        known : array-like of shape (n_rows, n_labels), optional
            For label sets: labels that are given, with NaN for each that is to be predicted from
            the rest. One row may serve for all. A DataFrame, a Series or a dict is read by the
            labels' names.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_labels)
            In y's own values.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.predict(X, self.n_threads, known)

    def predict_proba(self, X: ArrayLike, *, known: ArrayLike | None = None) -> Array:
        """Each class's probability, or each label's of being on.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        known : array-like of shape (n_rows, n_labels), optional
            For label sets: labels that are given, with NaN for each that is to be predicted from
            the rest. One row may serve for all. A DataFrame, a Series or a dict is read by the
            labels' names.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows, n_labels)
            In the order of `classes_`.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.predict_proba(X, self.n_threads, known)

    def label_set_proba(self, X: ArrayLike, y: ArrayLike) -> Array:
        """The probability of each row's whole set of labels.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        y : array-like of shape (n_rows, n_labels)
            The sets. A label that is NaN may be either.

        Returns
        -------
        ndarray of shape (n_rows,)
            From 0 to 1.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If the model was fitted to classes, or X or y does not match its training table.
        """
        return self._fitted.label_set_proba(X, y, self.n_threads)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy. A set of labels counts as right only if all of them are.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        y : array-like
            The true classes, labels or targets.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight in the score.

        Returns
        -------
        float
            The weighted share of the rows that are predicted right.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.score(X, y, sample_weight, self.n_threads)

    def _plain_settings(self) -> Arguments:
        settings = super()._plain_settings()
        if np.ndim(self.hidden):
            settings["hidden"] = as_array(self.hidden)
        return settings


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
    learned_rows = None
    if fit.table is not None and settings.hidden == "auto":
        learned_rows = row_numbers(fit.table.X)
    return FittedClassifier(
        schema=prepared.schema,
        labels=prepared.labels,
        inputs=coding,
        weights=weights,
        published=published,
        n_hidden=fit.layout.n_hidden,
        is_coupled=fit.layout.coupled,
        most_exact_units=18 if fit.inference == "exact" and not is_cascade else 12,
        is_cascade=is_cascade,
        penalties=fit.penalties,
        inference=fit.inference,
        solver=fit.solver,
        is_function=fit.table is not None,
        learned_rows=learned_rows,
        error=fit.learned.error,
        exact_error=fit.exact_error,
        trace=Trace.of(result),
    )


def _warn_of_doubts(fitted: FittedClassifier, table: Block | None, tol: float) -> None:
    reason = fitted.trace.stop_reason
    if reason in ("callback", "constructed"):
        return
    if reason not in (("gradient", "loss") if table is None else ("error",)):
        warn_unconverged(
            f"Learning stopped ({reason}) after {fitted.trace.n_iter:,} updates with an error of "
            f"{fitted.error:.3g}, before it reached tol={tol}."
        )
    elif table is not None and (n_wrong := _count_wrong(fitted, table)):
        exact = "unknown" if fitted.exact_error is None else f"{fitted.exact_error:.3g}"
        warn_unconverged(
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
