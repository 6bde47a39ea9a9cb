"""`AdditiveClassifier` and `AdditiveRegressor`."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags

from shoal._checks import Array, Seed
from shoal.additive.base import AdditiveEstimator, check_coverage
from shoal.additive.settings import Interactions, Monotony
from shoal.losses import REGRESSION_LOSSES, CrossEntropy, Link, regression_loss
from shoal.rows.base import Block, Rows
from shoal.rows.opening import answer, open_rows, scored_rows
from shoal.rows.targets import ClassCoding, ClassWeight, NumberCoding, TargetCoding
from shoal.tables.targets import as_array, read_targets, spelt_as_classes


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
        >>> model = AdditiveClassifier().fit(X, y)
        >>> model.summary()
        >>> model.explain(X[:5])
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
        """Weights that are whole numbers, and include 1, count as repeated rows."""
        return self._fit(X, y, sample_weight, exposure=None)

    def decision_function(self, X: ArrayLike) -> Array:
        """The second class's log odds, or with more than two classes, each one's score."""
        return self._from_links(X, None, lambda links: links if links.shape[1] > 1 else links[:, 0])

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest class for each row."""
        classes = np.asarray(self._fitted.classes)
        return self._from_links(X, None, lambda links: classes[_likeliest(links)])

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._from_links(X, None, _probabilities)

    def explain(self, X: ArrayLike) -> pd.DataFrame:
        """The intercept and each term's effect on each row. They sum to `decision_function`.

        With more than two classes, each row of X has a row for each class.
        """
        return self._explain(X, exposure=None)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows whose class is predicted right."""
        fitted, classes = self._fitted, np.asarray(self._fitted.classes)

        def compare(block: Block) -> tuple[Array, Array]:
            links = fitted.links(fitted.code(block.X), None, block.n_threads)
            truth = spelt_as_classes(block.y, classes, fitted.schema.source)
            return truth, classes[_likeliest(links)]

        truth, predicted, weights = scored_rows(compare, X, y, sample_weight, self.n_threads)
        return float(accuracy_score(truth, predicted, sample_weight=weights))

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        return ClassCoding.learn(rows, CrossEntropy(), self.class_weight)


class AdditiveRegressor(RegressorMixin, AdditiveEstimator):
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
        >>> model = AdditiveRegressor(loss="poisson").fit(X, claims, exposure=years)
        >>> claims_a_year = model.predict(X)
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kind = REGRESSION_LOSSES.get(str(self.loss))
        tags.target_tags.positive_only = kind is not None and kind.link is Link.LOG
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """With an `exposure`, y is each row's total over it, and not a rate."""
        return self._fit(X, y, sample_weight, exposure)

    def predict(self, X: ArrayLike, *, exposure: ArrayLike | None = None) -> Array:
        """The target's mean for each row, or its quantile, with the quantile loss."""
        link = self._fitted.targets.loss.link
        return self._from_links(X, exposure, lambda links: link.predictions(links[:, 0]))

    def predict_interval(
        self, X: ArrayLike, coverage: float = 0.95, *, exposure: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """For each row, a lower and an upper bound, between which its target lies this often.

        The width follows noise that varies from row to row. A count, or an amount that is often 0,
        lies within its bounds at least this often.
        """
        fitted, tail = self._fitted, (1 - check_coverage(coverage)) / 2

        def bounds(block: Block) -> Array:
            assert fitted.scatter
            coded, exposures = fitted.read(block)
            links = fitted.links(coded, exposures, block.n_threads)[:, 0]
            exposures = np.ones(len(coded)) if exposures is None else exposures
            return fitted.scatter.bounds(coded, links, exposures, np.array([tail, 1 - tail]))

        both = answer(bounds, X, exposure, empty=np.empty((0, 2)), n_threads=self.n_threads)
        return both[:, 0], both[:, 1]

    def explain(self, X: ArrayLike, *, exposure: ArrayLike | None = None) -> pd.DataFrame:
        """The intercept and each term's effect on each row.

        They sum to the prediction, or for the Poisson, gamma and Tweedie losses, to its logarithm.
        An `exposure` adds a column with its own logarithm.
        """
        return self._explain(X, exposure)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
    ) -> float:
        """R squared, whatever the loss, as for scikit-learn's regressors."""
        fitted = self._fitted

        def compare(block: Block) -> tuple[Array, Array]:
            links = fitted.links(*fitted.read(block.having(y=block.extra)), block.n_threads)
            return as_array(block.y), fitted.targets.loss.link.predictions(links[:, 0])

        rows = open_rows(X, y, sample_weight, extra=exposure, n_threads=self.n_threads)
        given = X if y is None else rows
        truth, predicted, weights = scored_rows(compare, given, y, sample_weight, self.n_threads)
        return float(r2_score(truth, predicted, sample_weight=weights))

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        return NumberCoding.learn(rows.map(_with_one_target), regression_loss(vars(self)))


def _with_one_target(block: Block) -> Block:
    return block.having(y=read_targets("y", block.y, len(block), allow_matrix=False))


def _likeliest(links: Array) -> Array:
    return links.argmax(axis=1) if links.shape[1] > 1 else (links[:, 0] > 0).astype(int)


def _probabilities(links: Array) -> Array:
    return softmax(links, axis=1) if links.shape[1] > 1 else expit(np.hstack([-links, links]))
