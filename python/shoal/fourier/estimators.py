"""Fourier networks as scikit-learn estimators."""

from dataclasses import dataclass, replace
from typing import cast

from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from shoal._checks import Array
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
from shoal.rows.base import Rows, SomeBlock
from shoal.supervised.target_coding import ClassCoding, NumberCoding, TargetCoding
from shoal.supervised.weights import ClassWeight, with_class_weights


@dataclass(eq=False, repr=False, kw_only=True)
class FourierClassifier(ClassifierMixin, FourierEstimator):
    """A network for classes, with one hidden layer whose units are sums of learned cosines.

    X may be an array, a sparse matrix, or a pandas, Polars, Arrow or Dask table, with text, dates
    and missing values. Penalties weigh against the summed loss, as in `Ridge`. They, `margin` and
    `noise` are measured after scaling.

    Parameters
    ----------
    n_units : int or "auto", default "auto"
        Hidden units. "auto" is twice the number of outputs, from 16 to 64. The search for the
        penalties may treble that.
    n_elements : int, default 8
        Cosines in each unit.
    frequency_penalty : float or "auto", default "auto"
        Multiplies half the frequencies' squared norm. "auto" searches on held-out rows.
    amplitude_penalty : float or "auto", default "auto"
        The same for the amplitudes and output weights.
    loss : {"cross_entropy", "squared"}, default "cross_entropy"
        "squared" is on one-hot targets, and gives no probabilities.
    class_weight : dict or "balanced", optional
        A weight for each label. It multiplies `sample_weight`.
    scale : {"columns", "shared", None}, default "columns"
        Standardises each column, divides all by their overall range, or leaves them.
    solver : {"lbfgs", "adam"}, default "lbfgs"
        L-BFGS uses all rows in each step. Adam uses mini-batches, with a one-cycle rate.
    init : {"random", "quadratic"}, default "random"
        "quadratic" starts the cosines at their peaks, with alternating signs, so that each unit is
        a difference of squares. L-BFGS then moves mostly the frequencies, and favours no direction.
        That overfits later where the amplitudes have no penalty.
    n_components : int, optional
        Projects the scaled rows onto this many principal components.
    margin : float, default 0
        Moves each row this far towards its likeliest wrong classes, as in adversarial training.
    noise : float, default 0
        The standard deviation of Gaussian noise on each input, after any projection.
    neighbour_noise : float, default 0
        For Adam. Each epoch moves each row along the difference between two of its eight nearest
        neighbours of the same class, by a normal multiple with this standard deviation.
    dtype : {"float32", "float64"}, default "float32"
        For the arithmetic and the weights.
    max_iter : int or "auto", default "auto"
        The most iterations of L-BFGS, or Adam's epochs. "auto" is 1,000 iterations, which the
        search may lower, or enough epochs for about 4,000 steps.
    tol : float, default 0.003
        L-BFGS ends when ten iterations lower the objective by less than this share of it, or no
        entry of the gradient exceeds a thousandth of `tol`.
    learning_rate : float, default 0.01
        The peak of Adam's rate.
    batch_size : int, default 256
        The rows in one of Adam's steps.
    early_stopping : bool, default False
        Keeps the network with the lowest validation error.
    validation_fraction : float, default 0.1
        The share of rows that early stopping holds out, unless `fit` is given `X_val`.
    n_iter_no_change : int, default 30
        Early stopping ends the fit after so many iterations without a lower error.
    warm_start : bool, default False
        Continues from the last fit, with its scaling, projection, classes and chosen settings.
    verbose : bool, default False
        Draws a progress bar.
    callback : callable, optional
        Gets each `shoal.optimize.Step`. The model can then predict with its weights so far. A true
        result stops the fit.
    random_state : int, Generator or RandomState, optional
        Seeds the starting weights, the batches, the noise and the held-out rows.
    n_threads : int, optional
        All cores by default. It never changes the result.
    device : {"cpu", "gpu"}, default "cpu"
        Where it trains. "gpu" is experimental, and needs the extra `shoal[gpu]`. It refuses
        float64, a margin with L-BFGS, and losses but the squared one and the cross-entropy.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the outputs.
    network_ : Network
        The `frequencies`, `phases`, `amplitudes`, `output_weights` and `output_biases`.
    schema_ : Schema
        How the table is read: the text columns' `categories`, the dates' `cycles`, the columns
        `flagged` for missing values, and the `fills` that stand in for those.
    warp_ : Warp or None
        The long-tailed columns whose logarithm the search chose to use.
    scaling_ : Scaling
        Plain numbers become `(X - scaling_.shift) * scaling_.factor`.
    components_ : ndarray of shape (n_components, n_expanded_columns) or None
        The scaled rows times `components_.T` are the network's inputs.
    frequency_penalty_, amplitude_penalty_ : float
        The values that were used.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's share of the predictions' root-mean-square slope, for a standard deviation of
        that column.
    validation_errors_ : ndarray
        The error rate at each iteration from 0. It is empty if there were no validation rows.
    n_parameters_ : int
        How many weights `predict` needs.
    loss_ : float
        The objective: the summed loss and the penalties, over the rows' total weight.
    n_iter_, n_evaluations_ : int
        The final fit's iterations or epochs, and its evaluations of the objective.
    history_ : list of Step
        One for each iteration from 0.
    stop_reason_ : str
        As in `shoal.optimize.Result`, or "epochs", "validation" or "interrupted".

    References
    ----------
    Kubosawa, Watanabe, Sumita, Okada and Nitta, 2015.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(400, noise=0.1, random_state=0)
    >>> model = FourierClassifier(random_state=0).fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.95
    True
    """

    loss: str = "cross_entropy"
    class_weight: ClassWeight = None
    margin: float = 0.0
    neighbour_noise: float = 0.0

    def decision_function(self, X: ArrayLike) -> Array:
        """The network's score for each class.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            With two, it is the second's lead over the first: for the cross-entropy, its log odds.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or a row overflows `dtype`.
        """
        return self._from_outputs(X, self._coding.decisions)

    def predict(self, X: ArrayLike) -> Array:
        """The class with the highest score.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`. It is lazy if X is a Dask collection.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or a row overflows `dtype`.
        """
        return self._from_outputs(X, self._coding.predictions)

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability. A model with the squared loss lacks this method.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. Each row sums to 1.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or a row overflows `dtype`.
        """
        return self._from_outputs(X, self._coding.loss.link.predictions)

    score = FourierEstimator.score  # and not the mixin's

    @property
    def _coding(self) -> ClassCoding:
        return cast(ClassCoding, self._fitted.targets)

    def _has_probabilities(self) -> bool:
        loss = self._coding.loss if self.__sklearn_is_fitted__() else self._chosen_loss()
        return loss.link is Link.SOFTMAX

    def _chosen_loss(self) -> ClassificationLoss:
        return make_loss(self.loss, CLASSIFICATION_LOSSES, vars(self))

    def _learn_targets(self, rows: Rows[SomeBlock]) -> tuple[TargetCoding, Rows[SomeBlock]]:
        return ClassCoding.learn(rows, self._chosen_loss())

    def _continued_targets(self) -> TargetCoding:
        return replace(self._coding, loss=self._chosen_loss())

    def _weighed(self, rows: Rows[SomeBlock], targets: TargetCoding) -> Rows[SomeBlock]:
        return with_class_weights(rows, cast(ClassCoding, targets).classes, self.class_weight)


@dataclass(eq=False, repr=False, kw_only=True)
class FourierRegressor(RegressorMixin, FourierEstimator):
    """A network for one target or many, with one hidden layer of sums of learned cosines.

    X is as for `FourierClassifier`. The targets are standardised, so the penalties and `loss_` do
    not depend on their unit.

    Parameters
    ----------
    n_units : int or "auto", default "auto"
        Hidden units. "auto" is twice the number of targets, from 16 to 64. The search for the
        penalties may treble that.
    n_elements : int, default 8
        Cosines in each unit.
    frequency_penalty, amplitude_penalty : float or "auto", default "auto"
        As in `FourierClassifier`. "auto" searches on held-out rows.
    loss : {"squared", "poisson", "gamma", "tweedie", "quantile"}, default "squared"
        "squared" predicts the mean. So do "poisson", for counts and rates, "gamma", for positive
        amounts, and "tweedie", for amounts that are often 0. These three have a log link, so their
        predictions are positive. "quantile" predicts that quantile.
    quantile : float, optional
        Needed by the quantile loss, and between 0 and 1. The median is 0.5.
    power : float, default 1.5
        For the Tweedie loss, from 1, which is Poisson's, to 2, which is the gamma loss.
    scale, n_components, noise, dtype : optional
        What is done to the inputs, as in `FourierClassifier`.
    solver, init, max_iter, tol, learning_rate, batch_size, warm_start : optional
        How the network is trained, as in `FourierClassifier`.
    early_stopping, validation_fraction, n_iter_no_change : optional
        As in `FourierClassifier`.
    verbose, callback, random_state, n_threads, device : optional
        As in `FourierClassifier`.

    Attributes
    ----------
    target_scale_, target_mean_ : ndarray, in the shape of a row of y
        The network's output times the first, plus the second, is the prediction, or with a log
        link, its logarithm.
    validation_errors_ : ndarray
        Twice the mean loss on the standardised validation targets, at each iteration from 0.

    Notes
    -----
    The other attributes are those of `FourierClassifier`, without `classes_`.

    References
    ----------
    Kubosawa, Watanabe, Sumita, Okada and Nitta, 2015.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 6, 200).reshape(-1, 1)
    >>> model = FourierRegressor(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(1).tolist()
    [1.0]
    """

    loss: str = "squared"
    quantile: float | None = None
    power: float = 1.5

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        kind = REGRESSION_LOSSES.get(str(self.loss))
        tags.target_tags.positive_only = kind is not None and kind.link is Link.LOG
        return tags

    def predict(self, X: ArrayLike) -> Array:
        """The mean of each target, or with the quantile loss, its quantile.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            With the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
            In the unit of y. It is lazy if X is a Dask collection.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If X does not match the training table, or a row overflows `dtype`.
        """
        return self._from_outputs(X, self._coding.predictions)

    score = FourierEstimator.score  # and not the mixin's

    @property
    def _coding(self) -> NumberCoding:
        return cast(NumberCoding, self._fitted.targets)

    def _chosen_loss(self) -> RegressionLoss:
        return regression_loss(vars(self))

    def _learn_targets(self, rows: Rows[SomeBlock]) -> tuple[TargetCoding, Rows[SomeBlock]]:
        return NumberCoding.learn(rows, self._chosen_loss())

    def _continued_targets(self) -> TargetCoding:
        return self._coding.with_loss(self._chosen_loss())
