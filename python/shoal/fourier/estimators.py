"""Fourier networks as scikit-learn estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from shoal._checks import Array, Seed, check_choice, check_finite, check_sample_weight
from shoal._lazy import on_cluster
from shoal.fourier.base import FourierEstimator
from shoal.fourier.inputs.scaling import Columns
from shoal.fourier.kernels.passes import LOSSES, Targets
from shoal.optimize.history import Callback


class FourierClassifier(ClassifierMixin, FourierEstimator):
    """One hidden layer whose units are sums of learned cosines.

    X may be an array, a sparse matrix, or a DataFrame with text and categories. NaN is a gap.
    Penalties weigh against the summed loss, as in `Ridge`, and are measured after scaling.

    Args:
        n_units: hidden units. "auto" is twice the number of outputs, and at least 16. The penalty
            search may double that, twice.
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
        encoding_: the text columns' `categories`, the columns `flagged` for gaps, and `fills`.
        warp_: the long-tailed columns whose logarithm the search chose to use, or None.
        frequency_penalty_, amplitude_penalty_: the values that were used.
        feature_importances_: each column's share of the predictions' root-mean-square slope, for
            a standard deviation of that column.
        validation_errors_: the error rate at each iteration from 0, if there were such rows.
        n_parameters_: how many weights `predict` needs.
        loss_: the objective at those weights: the summed loss and penalties, over the rows.
        n_iter_, n_evaluations_, history_, stop_reason_: as from `shoal.optimize.minimize`.
    """

    def __init__(
        self,
        n_units: int | str = "auto",
        n_elements: int = 8,
        *,
        frequency_penalty: float | str = "auto",
        amplitude_penalty: float | str = "auto",
        loss: str = "cross_entropy",
        class_weight: dict[Any, float] | str | None = None,
        scale: str | None = "columns",
        solver: str = "lbfgs",
        n_components: int | None = None,
        margin: float = 0.0,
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
        self.class_weight = class_weight
        self.scale = scale
        self.solver = solver
        self.n_components = n_components
        self.margin = margin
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

    def _targets(
        self, name: str, y: Array, sample_weight: ArrayLike | None, reset: bool
    ) -> Targets:
        check_choice("loss", self.loss, LOSSES)
        check_classification_targets(y)
        weights = check_sample_weight(sample_weight, len(y))
        if reset:
            self.classes_ = np.unique(y)
        if self.class_weight is not None:
            shares = compute_sample_weight(self.class_weight, y)
            weights = check_sample_weight(shares if weights is None else shares * weights, len(y))
        return Targets(self.loss, self._codes(name, y), weights)

    @property
    def _n_outputs(self) -> int:
        return len(self.classes_)

    def _as_predicted(self, slopes: Array) -> Array:
        return slopes[:, 1] - slopes[:, 0] if len(self.classes_) == 2 else slopes

    def _codes(self, name: str, labels: Array) -> Array:
        found, places = np.unique(labels, return_inverse=True)
        numbers = {label: number for number, label in enumerate(self.classes_.tolist())}
        if strangers := [label for label in found.tolist() if label not in numbers]:
            raise ValueError(
                f"{name} holds {strangers[0]!r}, which is not among the model's classes"
            )
        return np.array([numbers[label] for label in found.tolist()])[places]

    @on_cluster("prediction", "lazily")
    def decision_function(self, X: ArrayLike) -> Array:
        """Each class's score, or with two classes, the second's lead over the first."""
        return self._as_predicted(self._outputs(X))

    @on_cluster("prediction", "lazily")
    def predict(self, X: ArrayLike) -> Array:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.loss == "cross_entropy")
    @on_cluster("prediction", "lazily")
    def predict_proba(self, X: ArrayLike) -> Array:
        return softmax(self._outputs(X), axis=1)


class FourierRegressor(RegressorMixin, FourierEstimator):
    """A Fourier network for one target or many, with half the squared error as its loss.

    Arguments and attributes are those of `FourierClassifier`, without `loss`, `class_weight` and
    `margin`. Each target is standardised for training, so the penalties and `loss_` ignore its
    unit: a prediction is the network's output times `target_scale_`, plus `target_mean_`.
    """

    def __init__(
        self,
        n_units: int | str = "auto",
        n_elements: int = 8,
        *,
        frequency_penalty: float | str = "auto",
        amplitude_penalty: float | str = "auto",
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @property
    def _n_outputs(self) -> int:
        return self.target_mean_.size

    def _as_predicted(self, slopes: Array) -> Array:
        slopes = slopes.reshape(len(slopes), *self.target_mean_.shape, -1)
        return slopes * self.target_scale_[..., None]

    def _targets(
        self, name: str, y: Array, sample_weight: ArrayLike | None, reset: bool
    ) -> Targets:
        matrix = check_finite(name, y).reshape(len(y), -1)
        weights = check_sample_weight(sample_weight, len(y))
        if reset:
            columns = Columns.of(matrix, weights)
            self.target_mean_: Array = columns.mean.reshape(y.shape[1:])
            self.target_scale_: Array = columns.deviation.reshape(y.shape[1:])
        mean, scale = self.target_mean_.ravel(), self.target_scale_.ravel()
        if matrix.shape[1] != len(mean):
            raise ValueError(f"{name} has {matrix.shape[1]} targets, but the model has {len(mean)}")
        if weights is not None:  # A row without weight may hold a fill value that would overflow.
            matrix = np.where(weights[:, None] > 0, matrix, mean)
        return Targets("squared", (matrix - mean) / np.where(scale > 0, scale, np.inf), weights)

    @on_cluster("prediction", "lazily")
    def predict(self, X: ArrayLike) -> Array:
        outputs = self._outputs(X).reshape(-1, *self.target_mean_.shape)
        return outputs * self.target_scale_ + self.target_mean_
