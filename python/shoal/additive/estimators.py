"""`AdditiveClassifier` and `AdditiveRegressor`."""

from typing import Self

import pandas as pd
from numpy.typing import ArrayLike

from shoal._checks import Seed
from shoal.additive.base import AdditiveEstimator
from shoal.additive.fitted import FittedTerms
from shoal.additive.predicting import LinkClassifier, LinkRegressor
from shoal.additive.settings import Interactions, Monotony
from shoal.rows.targets import ClassWeight


class AdditiveClassifier(LinkClassifier[FittedTerms], AdditiveEstimator):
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

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fits the terms to the table X and the classes y, and returns the model.

        Weights that are whole numbers, and include 1, count as repeated rows.
        """
        return self._fit(X, y, sample_weight, exposure=None)

    def explain(self, X: ArrayLike) -> pd.DataFrame:
        """The intercept and each term's effect on each row. They sum to `decision_function`.

        With more than two classes, each row of X has a row for each class.
        """
        return self._explain(X, exposure=None)


class AdditiveRegressor(LinkRegressor[FittedTerms], AdditiveEstimator):
    """A regressor that adds a curve for each column, and tables for a few pairs.

    Its other arguments and attributes are those of `AdditiveClassifier`, without `class_weight`.

    Args:
        loss: "squared" predicts the mean. So do "poisson", for counts and rates, "gamma", for
            positive amounts, and "tweedie", for amounts that are often 0. For these three the terms
            add up to the prediction's logarithm, and the methods take an `exposure`, such as the
            years that a policy ran, to which the prediction is proportional. It is 1 if omitted.
            "quantile" predicts that quantile.
        quantile: for the quantile loss, between 0 and 1. The median is 0.5.
        power: for the Tweedie loss, from 1, which is Poisson's, to 2, which is the gamma loss.

    Example:
        >>> import pandas as pd
        >>> policies = pd.DataFrame({"area": ["town", "country"] * 50})
        >>> claims, years = [4, 1] * 50, [2, 1] * 50
        >>> model = AdditiveRegressor(loss="poisson").fit(policies, claims, exposure=years)
        >>> model.predict(policies[:2]).round(1).tolist()  # claims a year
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
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Fits the terms to the table X and the targets y, and returns the model.

        With an `exposure`, y is each row's total over that exposure, and not a rate.
        """
        return self._fit(X, y, sample_weight, exposure)

    def explain(self, X: ArrayLike, *, exposure: ArrayLike | None = None) -> pd.DataFrame:
        """The intercept and each term's effect on each row.

        They sum to the prediction, or for the Poisson, gamma and Tweedie losses, to its logarithm.
        An `exposure` adds a column with its own logarithm.
        """
        return self._explain(X, exposure)
