"""`AdditiveClassifier` and `AdditiveRegressor`."""

from dataclasses import dataclass
from typing import Self

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from shoal._checks import Array, Seed
from shoal.additive.base import AdditiveEstimator
from shoal.additive.fitted import FittedTerms
from shoal.additive.settings import Interactions, Monotony
from shoal.losses import CrossEntropy, regression_loss
from shoal.supervised.arguments import Given
from shoal.supervised.estimators import LinkRegressor
from shoal.supervised.weights import ClassWeight


@dataclass(eq=False, repr=False, kw_only=True)
class AdditiveClassifier(ClassifierMixin, AdditiveEstimator):
    """A classifier whose log odds are a curve for each column, plus tables for a few pairs.

    It takes a raw table, with numbers, categories, dates and missing values, and needs no tuning.

    Parameters
    ----------
    interactions : "auto", int or list of pairs
        "auto" keeps the pairs of columns that the data supports, up to 32. A count asks for that
        many, and 0 for none. A list of pairs of columns asks for just those.
    monotonic_cst : dict or list, optional
        For example {"income": -1, "debt": 1}. The second class's probability then never rises with
        the income, and never falls with the debt. It needs two classes.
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
        The classes, in order.
    term_names_ : list of str
        The names that `explain`, `effects` and `summary` use.
    intercept_ : float or ndarray
        The mean link, or with more than two classes, each one's mean score.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the terms' importance.
    schema_ : Schema
        How a table is read.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = AdditiveClassifier().fit(X, y == 2)
    >>> model.predict(X.iloc[[0, -1]]).tolist()
    [False, True]
    >>> terms = model.summary()  # the columns, with the most important first
    >>> reasons = model.explain(X[:5])  # each column's part in five predictions
    """

    interactions: Interactions = "auto"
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
    ) -> Self:
        """Fits the terms to a table and its classes.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            An array, or a pandas, Polars, Arrow or Dask table, with text, dates and missing values.
        y : array-like of shape (n_rows,)
            Each row's class.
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

        Returns
        -------
        AdditiveClassifier
            The model itself.

        Raises
        ------
        ValueError
            If an argument or a setting is invalid, or the rows are too few. The model then stays as
            it was.
        """
        given = {"groups": groups, "times": times, "offset": offset}
        return self._fit(X, y, sample_weight, CrossEntropy(), self.class_weight, **given)

    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """The likeliest class for each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

        Returns
        -------
        ndarray of shape (n_rows,)
            Entries of `classes_`.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.predict(X, self.n_threads, offset=offset)

    def predict_proba(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """Each class's probability.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.predict_proba(X, self.n_threads, offset=offset)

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
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            The second class's log odds, or with more than two classes, each one's score.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.decision_function(X, self.n_threads, offset=offset)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy.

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
        return self._fitted.score(X, y, sample_weight, self.n_threads, offset=offset)

    def explain(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> pd.DataFrame:
        """The intercept and each term's effect on each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

        Returns
        -------
        DataFrame
            Its columns sum to `decision_function`. With more than two classes, each row of X has a
            row for each class.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.explain(X, self.n_threads, offset=offset)


@dataclass(eq=False, repr=False, kw_only=True)
class AdditiveRegressor(LinkRegressor[FittedTerms], AdditiveEstimator):
    """A regressor that adds a curve for each column, and tables for a few pairs.

    It takes a raw table, with numbers, categories, dates and missing values, and needs no tuning.
    With a log link, the terms add up to the logarithm of the prediction.

    Parameters
    ----------
    interactions : "auto", int or list of pairs
        "auto" keeps the pairs of columns that the data supports, up to 32. A count asks for that
        many, and 0 for none. A list of pairs of columns asks for just those.
    monotonic_cst : dict or list, optional
        For example {"area": 1, "age": -1}. The prediction then never falls with the area, and never
        rises with the age.
    loss : {"squared", "poisson", "gamma", "tweedie", "quantile"}
        "squared" predicts the mean. So do "poisson", for counts and rates, "gamma", for positive
        amounts, and "tweedie", for amounts that are often 0. These three have a log link, and take
        an `exposure`, such as the years that a policy ran. "quantile" predicts a quantile.
    quantile : float, optional
        For the quantile loss, between 0 and 1. The median is 0.5.
    power : float
        For the Tweedie loss, from 1, which is Poisson's, to 2, which is the gamma loss.
    verbose : bool
        Whether to show a line of progress.
    random_state : int, Generator or None
        Seeds the folds, and any other random part of the fit.
    n_threads : int, optional
        By default, every core. The result does not depend on it.

    Attributes
    ----------
    term_names_ : list of str
        The names that `explain`, `effects` and `summary` use.
    intercept_ : float or ndarray
        The mean link, or with more than two classes, each one's mean score.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the terms' importance.
    schema_ : Schema
        How a table is read.

    Examples
    --------
    >>> import pandas as pd
    >>> policies = pd.DataFrame({"area": ["town", "country"] * 50})
    >>> claims, years = [4, 1] * 50, [2, 1] * 50
    >>> model = AdditiveRegressor(loss="poisson").fit(policies, claims, exposure=years)
    >>> model.predict(policies[:2], exposure=1).round(1).tolist()  # claims a year
    [2.0, 1.0]
    """

    interactions: Interactions = "auto"
    monotonic_cst: Monotony = None
    loss: str = "squared"
    quantile: float | None = None
    power: float = 1.5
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
    ) -> Self:
        """Fits the terms to a table and its targets.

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

        Returns
        -------
        AdditiveRegressor
            The model itself.

        Raises
        ------
        ValueError
            If an argument or a setting is invalid, or the rows are too few. The model then stays as
            it was.
        """
        given = {"groups": groups, "times": times, "exposure": exposure, "offset": offset}
        return self._fit(X, y, sample_weight, regression_loss(vars(self)), None, **given)

    def explain(
        self, X: ArrayLike, *, exposure: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> pd.DataFrame:
        """The intercept and each term's effect on each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        exposure : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named. With 1, the result
            is a rate.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

        Returns
        -------
        DataFrame
            Its columns sum to the prediction, or with a log link, to its logarithm. An exposure
            adds a column with its own logarithm, and an offset one with itself.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.explain(X, self.n_threads, exposure=exposure, offset=offset)
