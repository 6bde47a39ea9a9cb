"""Fourier networks as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from shoal._checks import Array, Seed, check_choice, check_finite, check_sample_weight
from shoal.fourier.base import FourierEstimator
from shoal.fourier.rows import LOSSES, Targets
from shoal.fourier.scaling import Columns
from shoal.optimize.history import Callback


class FourierClassifier(ClassifierMixin, FourierEstimator):
    """One hidden layer whose units are sums of learned cosines, trained by full-batch L-BFGS.

    Penalties weigh against the summed loss, as in `Ridge`, and are measured after scaling.

    Args:
        n_units: hidden units. "auto" is twice the number of outputs, and at least 16.
        n_elements: cosines in each unit.
        frequency_penalty: on half the frequencies' squared norm. "auto" is 3.
        amplitude_penalty: the same for the amplitudes and output weights. "auto" is 3.
        loss: "cross_entropy", or "squared" on one-hot targets, which gives no probabilities.
        scale: "columns" standardises each column, "shared" divides all by the overall range, and
            None leaves them.
        dtype: "float32" or "float64", for the arithmetic and the weights.
        max_iter: the most iterations. Evaluations are not capped.
        tol: the fit ends when ten iterations lower the objective by less than this share of it, or
            no entry of the gradient exceeds a thousandth of `tol`.
        verbose: whether to draw a progress bar.
        callback: called with each `shoal.optimize.Step`. A true result stops the fit.
        random_state: seeds the starting weights.
        n_threads: all cores by default. It never changes the result.

    Attributes:
        network_: the weights, for the inputs `(X - scaling_.shift) * scaling_.factor`.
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
        scale: str | None = "columns",
        dtype: str = "float32",
        max_iter: int = 1000,
        tol: float = 1e-3,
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
        self.scale = scale
        self.dtype = dtype
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.callback = callback
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        check_choice("loss", self.loss, LOSSES)
        table, labels = self._start_fit(X, y)
        check_classification_targets(labels)
        weights = check_sample_weight(sample_weight, len(labels))
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._fit(table, Targets(self.loss, codes, weights), len(self.classes_))
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Each class's score, or with two classes, the second's lead over the first."""
        outputs = self._outputs(X)
        return outputs[:, 1] - outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict(self, X: ArrayLike) -> Array:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.loss == "cross_entropy")
    def predict_proba(self, X: ArrayLike) -> Array:
        return softmax(self._outputs(X), axis=1)


class FourierRegressor(RegressorMixin, FourierEstimator):
    """A Fourier network for one target or many, with half the squared error as its loss.

    Arguments and attributes are those of `FourierClassifier`, without `loss`.
    Each target is standardised for training, so the penalties and `loss_` ignore its unit:
    a prediction is the network's output times `target_scale_`, plus `target_mean_`.
    """

    def __init__(
        self,
        n_units: int | str = "auto",
        n_elements: int = 8,
        *,
        frequency_penalty: float | str = "auto",
        amplitude_penalty: float | str = "auto",
        scale: str | None = "columns",
        dtype: str = "float32",
        max_iter: int = 1000,
        tol: float = 1e-3,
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
        self.dtype = dtype
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.callback = callback
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table, values = self._start_fit(X, y, multi_output=True)
        values = check_finite("y", values)
        weights = check_sample_weight(sample_weight, len(values))
        matrix = values.reshape(len(values), -1)
        columns = Columns.of(matrix, weights)
        self.target_mean_ = columns.mean.reshape(values.shape[1:])
        self.target_scale_ = columns.deviation.reshape(values.shape[1:])
        if weights is not None:  # A row without weight may hold a fill value that would overflow.
            matrix = np.where(weights[:, None] > 0, matrix, columns.mean)
        standard = (matrix - columns.mean) / np.where(
            columns.deviation > 0, columns.deviation, np.inf
        )
        self._fit(table, Targets("squared", standard, weights), matrix.shape[1])
        return self

    def predict(self, X: ArrayLike) -> Array:
        outputs = self._outputs(X).reshape(-1, *self.target_mean_.shape)
        return outputs * self.target_scale_ + self.target_mean_
