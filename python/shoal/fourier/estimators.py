"""Fourier networks as scikit-learn estimators."""

from dataclasses import replace
from typing import cast

from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from shoal._checks import Array, Seed
from shoal.fourier.base import FourierEstimator
from shoal.losses import (
    CLASSIFICATION_LOSSES,
    REGRESSION_LOSSES,
    ClassificationLoss,
    Link,
    RegressionLoss,
    make_loss,
    regression_loss,
)
from shoal.optimize.history import Callback
from shoal.rows.base import Block, Rows
from shoal.supervised.scores import scored_rows
from shoal.supervised.targets import ClassCoding, NumberCoding, TargetCoding
from shoal.supervised.weights import ClassWeight, with_class_weights
from shoal.tables.targets import as_array, spelt_as_classes


class FourierClassifier(ClassifierMixin, FourierEstimator):
    """One hidden layer whose units are sums of learned cosines.

    X may be an array, a sparse matrix, or a pandas, Polars, Arrow or Dask table, with text, dates
    and missing values.
    Penalties weigh against the summed loss, as in `Ridge`, and are measured after scaling.

    Args:
        n_units: hidden units. "auto" is twice the number of outputs, from 16 to 64. The penalty
            search may treble that.
        n_elements: cosines in each unit.
        frequency_penalty: on half the frequencies' squared norm. "auto" searches on held-out rows.
        amplitude_penalty: the same for the amplitudes and output weights.
        class_weight: "balanced", or a weight for each label. It multiplies `sample_weight`.
        loss: "cross_entropy", or "squared" on one-hot targets, which gives no probabilities.
        scale: "columns" standardises each column, "shared" divides all by the overall range, and
            None leaves them.
        solver: "lbfgs", on all rows at once, or "adam", on mini-batches with a one-cycle rate.
        n_components: projects the scaled rows onto this many principal directions.
        margin: trains each row at the worst point within this distance of it.
        noise: the standard deviation of Gaussian noise on each input, after any projection.
        neighbour_noise: for Adam. Each epoch moves each row along the difference between two of its
            eight nearest neighbours of the same class, by a normal multiple of this size.
        dtype: "float32" or "float64", for the arithmetic and the weights.
        max_iter: the most L-BFGS iterations, 1000 by default, or Adam's epochs, which by default
            make about 4000 steps.
        tol: L-BFGS ends when ten iterations lower the objective by less than this share of it, or
            no entry of the gradient exceeds a thousandth of `tol`.
        learning_rate, batch_size: Adam's peak rate, and its rows in a step.
        early_stopping: keeps the network with the lowest validation error, and stops after
            `n_iter_no_change` iterations without a lower one.
        validation_fraction: the share of rows that this holds out, unless `fit` is given `X_val`.
        warm_start: continues from the last fit, with its scaling, projection and classes.
        verbose: whether to draw a progress bar.
        callback: called with each `shoal.optimize.Step`. The model can then predict with its
            weights so far. A true result stops the fit.
        random_state: seeds the starting weights, the batches, the noise and the validation rows.
        n_threads: all cores by default. It never changes the result.

    Attributes:
        network_: the weights, for the inputs `(X - scaling_.shift) * scaling_.factor`, times
            `components_.T` if there is a projection.
        schema_, encoding_: two names for how the table is read. It has the text columns'
            `categories`, the dates' `cycles`, the columns `flagged` for missing values, and the
            `fills` that stand in for those.
        warp_: the long-tailed columns whose logarithm the search chose to use, or None.
        frequency_penalty_, amplitude_penalty_: the values that were used.
        feature_importances_: each column's share of the predictions' root-mean-square slope, for
            a standard deviation of that column.
        validation_errors_: the error rate at each iteration from 0, if there were such rows.
        n_parameters_: how many weights `predict` needs.
        loss_: the objective at those weights: the summed loss and penalties, over the rows.
        n_iter_, n_evaluations_, history_, stop_reason_: as from `shoal.optimize.minimize`.

    Example:
        >>> from sklearn.datasets import make_moons
        >>> X, y = make_moons(400, noise=0.1, random_state=0)
        >>> model = FourierClassifier(random_state=0).fit(X[:300], y[:300])
        >>> model.score(X[300:], y[300:]) > 0.95
        True
    """

    def __init__(
        self,
        n_units: int | str = "auto",
        n_elements: int = 8,
        *,
        frequency_penalty: float | str = "auto",
        amplitude_penalty: float | str = "auto",
        loss: str = "cross_entropy",
        class_weight: ClassWeight = None,
        scale: str | None = "columns",
        solver: str = "lbfgs",
        n_components: int | None = None,
        margin: float = 0.0,
        noise: float = 0.0,
        neighbour_noise: float = 0.0,
        dtype: str = "float32",
        max_iter: int | str = "auto",
        tol: float = 3e-3,
        learning_rate: float = 0.01,
        batch_size: int = 256,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 30,
        warm_start: bool = False,
        verbose: bool = False,
        callback: Callback | None = None,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.n_elements = n_elements
        self.frequency_penalty = frequency_penalty
        self.amplitude_penalty = amplitude_penalty
        self.loss = loss
        self.class_weight = class_weight
        self.scale = scale
        self.solver = solver
        self.n_components = n_components
        self.margin = margin
        self.noise = noise
        self.neighbour_noise = neighbour_noise
        self.dtype = dtype
        self.max_iter = max_iter
        self.tol = tol
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.verbose = verbose
        self.callback = callback
        self.random_state = random_state
        self.n_threads = n_threads

    def decision_function(self, X: ArrayLike) -> Array:
        """Each class's score, or with two classes, the second's lead over the first."""
        return self._from_outputs(X, self._coding.decisions)

    def predict(self, X: ArrayLike) -> Array:
        """The class with the highest score, for each row."""
        return self._from_outputs(X, self._coding.predictions)

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._from_outputs(X, self._coding.loss.link.predictions)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows whose class is predicted right."""
        fitted, coding = self._fitted, self._coding

        def compare(block: Block) -> tuple[Array, Array]:
            truth = spelt_as_classes(block.y, coding.classes, fitted.schema.source)
            return truth, coding.predictions(fitted.outputs(block))

        truth, predicted, weights = scored_rows(compare, X, y, sample_weight, self.n_threads)
        return float(accuracy_score(truth, predicted, sample_weight=weights))

    @property
    def _coding(self) -> ClassCoding:
        return cast(ClassCoding, self._fitted.targets)

    def _has_probabilities(self) -> bool:
        loss = self._coding.loss if self.__sklearn_is_fitted__() else self._chosen_loss()
        return loss.link is Link.SOFTMAX

    def _chosen_loss(self) -> ClassificationLoss:
        return make_loss(self.loss, CLASSIFICATION_LOSSES, vars(self))

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        return ClassCoding.learn(rows, self._chosen_loss())

    def _continued_targets(self) -> TargetCoding:
        return replace(self._coding, loss=self._chosen_loss())

    def _weighed(self, rows: Rows, targets: TargetCoding) -> Rows:
        return with_class_weights(rows, cast(ClassCoding, targets).classes, self.class_weight)


class FourierRegressor(RegressorMixin, FourierEstimator):
    """A Fourier network for one target or many.

    Its other arguments and attributes are those of `FourierClassifier`, without `class_weight`,
    `margin` and `neighbour_noise`. The targets are standardised, so the penalties and `loss_`
    ignore their unit.

    Args:
        loss: "squared" predicts the mean. So do "poisson", for counts and rates, "gamma", for
            positive amounts, and "tweedie", for amounts that are often 0. These three have a log
            link, so their predictions are positive. "quantile" predicts that quantile.
        quantile: for the quantile loss, between 0 and 1. The median is 0.5.
        power: for the Tweedie loss, from 1, which is Poisson's, to 2, which is the gamma loss.

    Attributes:
        target_scale_, target_mean_: the network's output times the first, plus the second, is the
            prediction, or with a log link, its logarithm.

    Example:
        >>> import numpy as np
        >>> X = np.linspace(0, 6, 200).reshape(-1, 1)
        >>> model = FourierRegressor(random_state=0).fit(X, np.sin(X[:, 0]))
        >>> model.predict([[np.pi / 2]]).round(1).tolist()
        [1.0]
    """

    def __init__(
        self,
        n_units: int | str = "auto",
        n_elements: int = 8,
        *,
        frequency_penalty: float | str = "auto",
        amplitude_penalty: float | str = "auto",
        loss: str = "squared",
        quantile: float | None = None,
        power: float = 1.5,
        scale: str | None = "columns",
        solver: str = "lbfgs",
        n_components: int | None = None,
        noise: float = 0.0,
        dtype: str = "float32",
        max_iter: int | str = "auto",
        tol: float = 3e-3,
        learning_rate: float = 0.01,
        batch_size: int = 256,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 30,
        warm_start: bool = False,
        verbose: bool = False,
        callback: Callback | None = None,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.n_elements = n_elements
        self.frequency_penalty = frequency_penalty
        self.amplitude_penalty = amplitude_penalty
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.scale = scale
        self.solver = solver
        self.n_components = n_components
        self.noise = noise
        self.dtype = dtype
        self.max_iter = max_iter
        self.tol = tol
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.verbose = verbose
        self.callback = callback
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        kind = REGRESSION_LOSSES.get(str(self.loss))
        tags.target_tags.positive_only = kind is not None and kind.link is Link.LOG
        return tags

    def predict(self, X: ArrayLike) -> Array:
        """The mean of each target for each row, or its quantile, with the quantile loss."""
        return self._from_outputs(X, self._coding.predictions)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R squared, whatever the loss, as for scikit-learn's regressors."""
        fitted, coding = self._fitted, self._coding

        def compare(block: Block) -> tuple[Array, Array]:
            return as_array(block.y), coding.predictions(fitted.outputs(block))

        truth, predicted, weights = scored_rows(compare, X, y, sample_weight, self.n_threads)
        return float(r2_score(truth, predicted, sample_weight=weights))

    @property
    def _coding(self) -> NumberCoding:
        return cast(NumberCoding, self._fitted.targets)

    def _chosen_loss(self) -> RegressionLoss:
        return regression_loss(vars(self))

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        return NumberCoding.learn(rows, self._chosen_loss())

    def _continued_targets(self) -> TargetCoding:
        return self._coding.with_loss(self._chosen_loss())
