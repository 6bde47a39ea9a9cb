"""What the estimators of additive models and of blends share."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from shoal._checks import Array, Seed, check_coverage
from shoal._estimator import Estimator, Fitted
from shoal.losses import REGRESSION_LOSSES, Link
from shoal.supervised.links import FittedLinks
from shoal.supervised.opening import TakesGroups

Result = TypeVar("Result", bound=Fitted)
Links = TypeVar("Links", bound=FittedLinks)


class TableEstimator(TakesGroups, Estimator[Result]):
    random_state: Seed
    n_threads: int | None
    verbose: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class LinkRegressor(RegressorMixin, TableEstimator[Links]):
    loss: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kind = REGRESSION_LOSSES.get(str(self.loss))
        tags.target_tags.positive_only = kind is not None and kind.link is Link.LOG
        return tags

    def predict(
        self, X: ArrayLike, *, exposure: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Array:
        """The target's mean for each row, or its quantile, with the quantile loss."""
        return self._fitted.predict(X, self.n_threads, exposure=exposure, offset=offset)

    def predict_interval(
        self,
        X: ArrayLike,
        coverage: float = 0.95,
        *,
        exposure: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> tuple[Array, Array]:
        """For each row, a lower and an upper bound, between which its target lies this often.

        The width follows noise that varies from row to row, and grows for a new level, a new gap,
        or a value beyond the training range. A count, or an amount that is often 0, lies within
        its bounds at least this often.
        """
        fitted, tail = self._fitted, (1 - check_coverage(coverage)) / 2
        shares = np.array([tail, 1 - tail])
        both = fitted.quantiles(X, shares, self.n_threads, exposure=exposure, offset=offset)
        return both[:, 0], both[:, 1]

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """R squared, whatever the loss, as for scikit-learn's regressors."""
        fitted, n_threads = self._fitted, self.n_threads
        return fitted.score(X, y, sample_weight, n_threads, exposure=exposure, offset=offset)
