"""What the estimators of additive models and of blends share."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from shoal._checks import Array, Seed, check_coverage, check_finite, check_integer
from shoal._estimator import Estimator, Fitted
from shoal.losses import REGRESSION_LOSSES, Link
from shoal.rows.base import stack_blocks
from shoal.rows.opening import open_rows
from shoal.supervised.arguments import TakesGroups
from shoal.supervised.links import FittedLinks
from shoal.supervised.rating import RatingTable, rating_table
from shoal.tables.targets import read_targets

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
        """The target's mean for each row, or with the quantile loss, its quantile.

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
        ndarray of shape (n_rows,)
            In the target's unit.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        return self._fitted.predict(X, self.n_threads, exposure=exposure, offset=offset)

    def predict_interval(
        self,
        X: ArrayLike,
        coverage: float = 0.95,
        *,
        exposure: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> tuple[Array, Array]:
        """Bounds between which each row's target is expected to lie.

        The width follows noise that varies from row to row, and grows for a new level, a new gap,
        or a value beyond the training range.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        coverage : float
            How often a target lies within its bounds. A count, or an amount that is often 0, does
            so at least this often.
        exposure : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named. With 1, the result
            is a rate.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

        Returns
        -------
        lower, upper : ndarray of shape (n_rows,)
            In the target's unit.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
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
        """R squared, whatever the loss, as for scikit-learn's regressors.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.
        y : array-like
            The true classes, labels or targets.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight in the score.
        exposure : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named. With 1, the result
            is a rate.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.

        Returns
        -------
        float
            At most 1, which is a perfect fit. The mean scores 0.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or another argument does not match X.
        """
        fitted, n_threads = self._fitted, self.n_threads
        return fitted.score(X, y, sample_weight, n_threads, exposure=exposure, offset=offset)

    def rating_table(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        max_bands: int = 6,
    ) -> RatingTable:
        """The model as a tariff: a base value, and a few bands of each factor, with no pairs.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows that choose the base levels, and on which the table has the model's total.
        y : array-like of shape (n_rows,)
            Their targets. They serve only to measure the deviances.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight.
        exposure : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.
        offset : array-like or float, optional
            Likewise.
        max_bands : int, default=6
            For each factor, beside one for a missing number. A band that adds little is left out.

        Returns
        -------
        RatingTable
            Its `table` has the bands, and its `cost` is the share of deviance that they add.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            For the quantile loss, or if the arguments do not match the training table.
        """
        fitted, most = self._fitted, check_integer("max_bands", max_bands, 2, 100)
        rows = open_rows(
            X, y, sample_weight, exposure=exposure, offset=offset, n_threads=self.n_threads
        )
        block = stack_blocks(rows.sum(lambda own: [own]))
        targets = check_finite("y", read_targets("y", block.y, len(block), allow_matrix=False))
        return rating_table(fitted, block.having(y=targets), most)
