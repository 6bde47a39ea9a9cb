"""`AdditiveClassifier` and `AdditiveRegressor`."""

from typing import Self

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from shoal._checks import Array, Seed
from shoal.additive.base import AdditiveEstimator
from shoal.additive.fitted import FittedTerms
from shoal.additive.settings import Interactions, Monotony
from shoal.losses import CrossEntropy, regression_loss
from shoal.supervised.estimators import LinkRegressor
from shoal.supervised.opening import Given
from shoal.supervised.weights import ClassWeight


class AdditiveClassifier(ClassifierMixin, AdditiveEstimator):
    """A classifier whose log odds are a curve for each column, plus tables for a few pairs.

    It takes a raw table, with numbers, categories, dates and missing values, and needs no tuning.

    Args:
        interactions: "auto" keeps the pairs of columns that the data supports, up to 32. A count
            asks for that many, and 0 for none. A list of pairs of columns asks for just those.
        monotonic_cst: for example {"income": -1, "debt": 1}. The second class's probability then
            never rises with the income, and never falls with the debt. It needs two classes.
        class_weight: "balanced", or a weight for each class.
        verbose: whether to show a line of progress.
        random_state: seeds the small random part of the fit.
        n_threads: by default, every core. The result does not depend on it.

    Attributes:
        classes_: the classes, in order.
        term_names_: the names that `explain`, `effects` and `summary` use.
        intercept_: the mean log odds, or with more than two classes, each one's mean score.
        feature_importances_: each column's share of the terms' importance.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> model = AdditiveClassifier().fit(X, y == 2)
        >>> model.predict(X.iloc[[0, -1]]).tolist()
        [False, True]
        >>> terms = model.summary()  # the columns, with the most important first
        >>> reasons = model.explain(X[:5])  # each column's part in five predictions
    """

    def __init__(
        self,
        *,
        interactions: Interactions = "auto",
        monotonic_cst: Monotony = None,
        class_weight: ClassWeight = None,
        verbose: bool = False,
        random_state: Seed = 0,
        n_threads: int | None = None,
    ) -> None:
        self.interactions = interactions
        self.monotonic_cst = monotonic_cst
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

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
        """Fits the terms to the table X and the classes y, and returns the model.

        `groups`, `times` and `offset` are each a value for every row, or the name of a column of X.

        Args:
            X: the table.
            y: each row's class.
            sample_weight: how much each row matters. Its unit has no effect.
            groups: rows that share one, such as a patient's visits, are not independent.
            times: nor are rows that are close in these numbers or dates.
            offset: a known part of the second class's log odds. It needs two classes.
        """
        given = {"groups": groups, "times": times, "offset": offset}
        return self._fit(X, y, sample_weight, CrossEntropy(), self.class_weight, **given)

    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """The likeliest class for each row."""
        return self._fitted.predict(X, self.n_threads, offset=offset)

    def predict_proba(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._fitted.predict_proba(X, self.n_threads, offset=offset)

    def decision_function(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """The second class's log odds, or with more than two classes, each one's score."""
        return self._fitted.decision_function(X, self.n_threads, offset=offset)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """The share of the rows whose class is predicted right."""
        return self._fitted.score(X, y, sample_weight, self.n_threads, offset=offset)

    def explain(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> pd.DataFrame:
        """The intercept and each term's effect on each row. They sum to `decision_function`.

        With more than two classes, each row of X has a row for each class.
        """
        return self._explain(X, offset=offset)


class AdditiveRegressor(LinkRegressor[FittedTerms], AdditiveEstimator):
    """A regressor that adds a curve for each column, and tables for a few pairs.

    Its other arguments and attributes are those of `AdditiveClassifier`, without `class_weight`.

    Args:
        loss: "squared" predicts the mean. So do "poisson", for counts and rates, "gamma", for
            positive amounts, and "tweedie", for amounts that are often 0. For these three the terms
            add up to the prediction's logarithm, and the methods take an `exposure`, such as the
            years that a policy ran, to which the prediction is proportional.
            "quantile" predicts that quantile.
        quantile: for the quantile loss, between 0 and 1. The median is 0.5.
        power: for the Tweedie loss, from 1, which is Poisson's, to 2, which is the gamma loss.

    Example:
        >>> import pandas as pd
        >>> policies = pd.DataFrame({"area": ["town", "country"] * 50})
        >>> claims, years = [4, 1] * 50, [2, 1] * 50
        >>> model = AdditiveRegressor(loss="poisson").fit(policies, claims, exposure=years)
        >>> model.predict(policies[:2], exposure=1).round(1).tolist()  # claims a year
        [2.0, 1.0]
    """

    def __init__(
        self,
        *,
        interactions: Interactions = "auto",
        monotonic_cst: Monotony = None,
        loss: str = "squared",
        quantile: float | None = None,
        power: float = 1.5,
        verbose: bool = False,
        random_state: Seed = 0,
        n_threads: int | None = None,
    ) -> None:
        self.interactions = interactions
        self.monotonic_cst = monotonic_cst
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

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
        """Fits the terms to the table X and the targets y, and returns the model.

        The last four arguments are each a value for every row, or the name of a column of X. Later
        calls need the exposure and the offset too, and read them from a column that was named.

        Args:
            X: the table.
            y: each row's target. With an exposure it is the total, and not a rate.
            sample_weight: how much each row matters. Its unit has no effect.
            groups: rows that share one, such as a patient's visits, are not independent.
            times: nor are rows that are close in these numbers or dates.
            exposure: what the target's mean is proportional to.
            offset: a known part of the prediction, or with a log link, of its logarithm.
        """
        given = {"groups": groups, "times": times, "exposure": exposure, "offset": offset}
        return self._fit(X, y, sample_weight, regression_loss(vars(self)), None, **given)

    def explain(
        self, X: ArrayLike, *, exposure: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> pd.DataFrame:
        """The intercept and each term's effect on each row.

        They sum to the prediction, or for the Poisson, gamma and Tweedie losses, to its logarithm.
        An exposure adds a column with its own logarithm, and an offset one with itself.
        """
        return self._explain(X, exposure=exposure, offset=offset)
