"""`ShoalClassifier` and `ShoalRegressor`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TypeVar

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from shoal._checks import Array, Seed, State, check_random_state
from shoal._progress import status
from shoal._threads import resolve_threads, single_threaded_blas
from shoal.additive.member import Monotony, monotone_signs
from shoal.blend.fitted import FittedBlend
from shoal.blend.fitting import fit_blend
from shoal.exporting.plan import TablePlan
from shoal.losses import CrossEntropy, Loss, regression_loss
from shoal.multilabel.fitted import FittedLabels
from shoal.multilabel.fitting import fit_labels, prepare_labels
from shoal.optimize.journal import (
    CheckpointLike,
    Journal,
    open_journal,
)
from shoal.rows.base import Block, RawBlock, Rows
from shoal.supervised.arguments import Given, open_training_rows
from shoal.supervised.estimators import LinkRegressor, TableEstimator
from shoal.supervised.examples import read_examples
from shoal.supervised.members import Run
from shoal.supervised.weights import ClassWeight
from shoal.tables.frames import TableLike
from shoal.tables.schema import Roles

_FOR_LABEL_SETS = "is for a model fitted to a matrix of labels, not to classes"

Result = TypeVar("Result", bound=FittedBlend | FittedLabels)


class ShoalEstimator(TableEstimator[Result]):
    """What the two estimators share."""

    monotonic_cst: Monotony

    def explain(
        self, X: ArrayLike, *, exposure: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> pd.DataFrame:
        """Each column's part in each row's prediction.

        The parts add up to the link of the prediction: the number itself, its logarithm, or the log
        odds. They approximate Shapley values, for columns that vary independently as they did in
        training.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        exposure : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.
        offset : array-like or float, optional
            Likewise.

        Returns
        -------
        DataFrame
            It has `intercept`, a column for each of X's, and any `exposure` and `offset`. With more
            than two classes, each row of X has a row for each class.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or the model is one of label sets.
        """
        if not isinstance(fitted := self._fitted, FittedBlend):
            raise ValueError("a model of label sets gives no reasons")
        with single_threaded_blas():
            return fitted.explain(X, self.n_threads, exposure=exposure, offset=offset)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the mean size of the reasons that `explain` gives."""
        if not isinstance(fitted := self._fitted, FittedBlend):
            raise AttributeError("a model of label sets has no feature_importances_")
        return fitted.reasons.importances

    def summary(self) -> pd.DataFrame:
        """Each part's weight in the blend, and its loss alone.

        Returns
        -------
        DataFrame
            A row for the additive model, or for label sets the linear fields, one for the networks,
            and one for their blend. `weight` is each one's share. The next column is its loss on
            rows that it neither saw nor chose anything on: with groups those are new groups, and
            with times the latest rows. `excess` is how far that lies above the blend's: 0.05 means
            that using that part alone would cost about 5% more loss.

        Raises
        ------
        NotFittedError
            Before `fit`.
        """
        fitted = self._fitted
        losses = pd.Series(fitted.losses)
        columns = {
            "weight": [fitted.share, 1 - fitted.share, 1.0],
            fitted.metric: losses,
            "excess": (losses - losses["blend"]) / (losses["blend"] or 1),
        }
        return pd.DataFrame(columns).rename_axis("part")

    def to_plan(self) -> TablePlan:
        """The description from which `shoal.export` writes each format.

        Returns
        -------
        TablePlan
            The model's tables and weights.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            For a model of label sets.
        """
        return self._fitted.plan()

    def _fit_blend(
        self,
        rows: Rows[RawBlock],
        roles: Roles,
        loss: Loss,
        class_weight: ClassWeight,
        checkpoint: CheckpointLike,
    ) -> FittedBlend:
        with single_threaded_blas():
            examples = read_examples(rows, roles, loss, class_weight)
            signs = monotone_signs(self.monotonic_cst, examples.schema)
            with self._running(checkpoint, examples.given) as (run, journal):
                return fit_blend(examples, signs, run, journal)

    @contextmanager
    def _running(
        self, checkpoint: CheckpointLike, rows: Rows
    ) -> Iterator[tuple[Run, Journal | None]]:
        """Opens the line of progress, and the checkpoint of the fit."""
        rng, n_threads = check_random_state(self.random_state), resolve_threads(self.n_threads)

        with (
            status("Shoal model", self.verbose) as show,
            open_journal(checkpoint, self.get_params(), rows.digest, rng) as journal,
        ):

            def report(text: str) -> None:
                show(text)
                if journal and journal.is_interrupted:
                    journal.pause()

            yield Run(rng, n_threads, report), journal


@dataclass(eq=False, repr=False, kw_only=True)
class ShoalClassifier(ClassifierMixin, ShoalEstimator[FittedBlend | FittedLabels]):
    """shoal's most accurate classifier: an additive model, blended with a few small networks.

    It takes a raw table, with numbers, categories, dates and missing values, and needs no tuning.
    The blend is weighed, and its probabilities are calibrated, on rows that each part had not seen.

    Given a matrix of labels, it predicts whole sets of them. A Boltzmann machine then couples the
    labels, and its fields are a blend of linear ones and the networks'.

    Parameters
    ----------
    monotonic_cst : dict or list, optional
        1 for a column with which the prediction may never fall, or -1 for one with which it may
        never rise. It holds exactly. The column may be an ordered category. It needs two classes.
    class_weight : "balanced" or dict, optional
        Equal total weights for the classes, or a weight for each.
    verbose : bool
        Whether to show a line of progress.
    random_state : int, Generator or None
        Seeds the folds, and any other random part of the fit.
    n_threads : int, optional
        By default, every core. The result does not depend on it.

    Attributes
    ----------
    classes_ : ndarray
        The classes in order, or for a matrix of labels, each one's values for off and on.
    additive_ : AdditiveClassifier or AdditiveRegressor
        The readable part, which is a whole model.
    additive_share_ : float
        Its weight in the blend, from 0 to 1.
    schema_ : Schema
        How a table is read.
    couplings_ : ndarray of shape (n_labels, n_labels)
        For label sets only: the couplings of -1/+1 labels.
    linear_share_ : float
        For label sets, which have no additive part: the weight of the linear fields.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = ShoalClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    >>> list(model.summary().index)  # each part's weight, and its loss alone
    ['additive', 'networks', 'blend']
    """

    monotonic_cst: Monotony = None
    class_weight: ClassWeight = None
    verbose: bool = False
    random_state: Seed = 0
    n_threads: int | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Given = None,
        times: Given = None,
        offset: Given = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Fits both parts and their blend. For a matrix of labels, X may also be sparse.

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
        offset : array-like or str, optional
            A known part of the link: of the prediction, its logarithm, or the second of two
            classes' log odds. Give a value for each row, or the name of a column of X.
        checkpoint : path or Checkpoint, optional
            A file in which progress is kept, and from which the fit is resumed.

        Returns
        -------
        ShoalClassifier
            The model itself.

        Raises
        ------
        ValueError
            If an argument or a setting is invalid, or the rows are too few. The model then stays as
            it was.
        """
        given = {"groups": groups, "times": times, "offset": offset}
        rows, roles = open_training_rows(X, y, sample_weight, n_threads=self.n_threads, **given)
        if not rows.sum(_has_label_matrix, join=max):
            blend = self._fit_blend(rows, roles, CrossEntropy(), self.class_weight, checkpoint)
            return self._adopt(blend)
        if self.class_weight is not None:
            raise ValueError("class_weight is for classes. For label sets, give a sample_weight.")
        _usable(True, offset=offset)
        if self.monotonic_cst is not None:
            raise ValueError("monotonic_cst needs two classes, but y is a matrix of labels")
        with single_threaded_blas():
            prepared = prepare_labels(rows, roles)
            with self._running(checkpoint, prepared.expanded) as (run, journal):
                fitted = fit_labels(prepared, run, journal)
        return self._adopt(fitted)

    def predict(
        self, X: ArrayLike, *, known: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Array:
        """The likeliest class, or the likeliest whole set of labels, which may be a new one.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        known : array-like of shape (n_rows, n_labels), optional
            For label sets: labels that are given, with NaN for each that is to be predicted from
            the rest. One row may serve for all. A DataFrame, a Series or a dict is read by the
            labels' names.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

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
        return self._fitted.predict(X, self.n_threads, **self._given(known=known, offset=offset))

    def predict_proba(
        self, X: ArrayLike, *, known: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Array:
        """Each class's probability, or each label's of being on.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        known : array-like of shape (n_rows, n_labels), optional
            For label sets: labels that are given, with NaN for each that is to be predicted from
            the rest. One row may serve for all. A DataFrame, a Series or a dict is read by the
            labels' names.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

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
        given = self._given(known=known, offset=offset)
        return self._fitted.predict_proba(X, self.n_threads, **given)

    def decision_function(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """The link of each prediction.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

        Returns
        -------
        ndarray
            The log odds of the second class or of each label, or else each class's score.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.decision_function(X, self.n_threads, **self._given(offset=offset))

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
        if not isinstance(fitted := self._fitted, FittedLabels):
            raise ValueError(f"label_set_proba {_FOR_LABEL_SETS}")
        return fitted.label_set_proba(X, y, self.n_threads)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy. A set of labels counts as right only if all of them are.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        y : array-like
            The true classes, labels or targets.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight in the score.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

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
        return self._fitted.score(X, y, sample_weight, self.n_threads, **self._given(offset=offset))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @classmethod
    def _result_from_state(cls, state: State) -> FittedBlend | FittedLabels:
        return (FittedLabels if "label_values" in state else FittedBlend).from_state(state)

    def _given(self, **given: TableLike) -> dict[str, TableLike]:
        return _usable(isinstance(self._fitted, FittedLabels), **given)


@dataclass(eq=False, repr=False, kw_only=True)
class ShoalRegressor(LinkRegressor[FittedBlend], ShoalEstimator[FittedBlend]):
    """shoal's most accurate regressor: an additive model, blended with a few small networks.

    It takes a raw table, with numbers, categories, dates and missing values, and needs no tuning.
    The blend is weighed on rows that each part had not seen.

    Parameters
    ----------
    loss : {"squared", "poisson", "gamma", "tweedie", "quantile"}
        "squared" predicts the mean. So do "poisson", for counts and rates, "gamma", for positive
        amounts, and "tweedie", for amounts that are often 0. These three have a log link, and take
        an `exposure`, such as the years that a policy ran. "quantile" predicts a quantile.
    quantile : float, optional
        For the quantile loss, between 0 and 1. The median is 0.5.
    power : float
        For the Tweedie loss, from 1, which is Poisson's, to 2, which is the gamma loss.
    monotonic_cst : dict or list, optional
        1 for a column with which the prediction may never fall, or -1 for one with which it may
        never rise. It holds exactly. The column may be an ordered category.
    verbose : bool
        Whether to show a line of progress.
    random_state : int, Generator or None
        Seeds the folds, and any other random part of the fit.
    n_threads : int, optional
        By default, every core. The result does not depend on it.

    Attributes
    ----------
    additive_ : AdditiveClassifier or AdditiveRegressor
        The readable part, which is a whole model.
    additive_share_ : float
        Its weight in the blend, from 0 to 1.
    schema_ : Schema
        How a table is read.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, noise=1, random_state=0)
    >>> model = ShoalRegressor().fit(X[:500], y[:500])
    >>> model.score(X[500:], y[500:]) > 0.85
    True
    >>> lower, upper = model.predict_interval(X[500:])
    """

    _result_type = FittedBlend

    loss: str = "squared"
    quantile: float | None = None
    power: float = 1.5
    monotonic_cst: Monotony = None
    verbose: bool = False
    random_state: Seed = 0
    n_threads: int | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Given = None,
        times: Given = None,
        exposure: Given = None,
        offset: Given = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Fits both parts and their blend.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            An array, or a pandas, Polars, Arrow or Dask table, with text, dates and missing values.
        y : array-like of shape (n_rows,)
            Each row's target. With an exposure it is the total, and not a rate.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row matters. Its unit has no effect.
        groups : array-like or str, optional
            Rows that share one, such as a patient's visits, are not independent, and are held out
            together. Give a value for each row, or the name of a column of X.
        times : array-like or str, optional
            Numbers or dates. Rows that are close in them are not independent, so whole stretches
            are held out. Give a value for each row, or the name of a column of X.
        exposure : array-like or str, optional
            What the target's mean is proportional to. It needs the Poisson, gamma or Tweedie loss.
            Give a value for each row, or the name of a column of X.
        offset : array-like or str, optional
            A known part of the link: of the prediction, its logarithm, or the second of two
            classes' log odds. Give a value for each row, or the name of a column of X.
        checkpoint : path or Checkpoint, optional
            A file in which progress is kept, and from which the fit is resumed.

        Returns
        -------
        ShoalRegressor
            The model itself.

        Raises
        ------
        ValueError
            If an argument or a setting is invalid, or the rows are too few. The model then stays as
            it was.
        """
        given = {"groups": groups, "times": times, "exposure": exposure, "offset": offset}
        rows, roles = open_training_rows(X, y, sample_weight, n_threads=self.n_threads, **given)
        loss = regression_loss(vars(self))
        return self._adopt(self._fit_blend(rows, roles, loss, None, checkpoint))


def _usable(has_label_sets: bool, **given: TableLike) -> dict[str, TableLike]:
    """Those that are not None. Only classes take an `offset`, and only label sets `known`."""
    found = {name: value for name, value in given.items() if value is not None}
    if has_label_sets and "offset" in found:
        raise ValueError("offset needs two classes, but y is a matrix of labels")
    if not has_label_sets and "known" in found:
        raise ValueError(f"known {_FOR_LABEL_SETS}")
    return found


def _has_label_matrix(block: Block) -> bool:
    shape: tuple[int, ...] = getattr(block.y, "shape", ())
    return len(shape) == 2 and shape[1] > 1
