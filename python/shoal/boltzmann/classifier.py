"""The scikit-learn estimator that learns a truth table with a Boltzmann machine."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from shoal._checks import (
    Array,
    Seed,
    check_choice,
    check_integer,
    check_number,
    check_random_state,
    check_sample_weight,
    is_auto,
)
from shoal._threads import resolve_threads, single_threaded_blas
from shoal._warnings import warn
from shoal.boltzmann.learning import Task, Weights, infer, learn_by_lbfgs, learn_by_rule
from shoal.boltzmann.moments import describe_faults
from shoal.boltzmann.separation import separate
from shoal.boltzmann.tables import as_bits, distinct_rows
from shoal.optimize.history import Callback

# Enumeration is used while one pass over the table visits at most this many states.
_MOST_STATES = 2**26


class BoltzmannClassifier(ClassifierMixin, BaseEstimator):
    """Learns a function of binary inputs: separation fixes the hidden units, then weights learn.

    X holds columns of 0/1, -1/+1 or booleans. y holds two class labels, or is a matrix of binary
    labels. The error is the mean of -log P(y | x), in nats.

    Args:
        hidden: "auto" or "xor" for the paper's separation rule, or 0 for no hidden unit.
        inference: how the free moments are found: "exact", "gibbs", "mean_field" or
            "linear_response". "auto" is "exact" where that is quick, and "linear_response" beyond.
        solver: "lbfgs", which needs exact inference, or "gradient", the paper's rule.
        temperature: the paper's T.
        learning_rate: the paper's epsilon, for "gradient". Updates are summed over the rows, so
            "auto" is 3.2 T^2 over their number.
        max_iter: the most updates.
        tol: learning stops at this error.
        verbose: whether to draw a progress bar.
        callback: called with each `shoal.optimize.Step`. A true result stops the fit.
        random_state: seeds the paper's starting weights and Gibbs sampling.
        n_threads: all cores by default. It never changes the result.

    Attributes:
        n_hidden_: the number of hidden units.
        input_weights_, couplings_, biases_: for -1/+1 units, hidden ones first and then outputs.
        inference_: the method that was used.
        error_: the training error as that method sees it.
        exact_error_: the true training error, or None if the machine is too large to enumerate.
        n_iter_, n_evaluations_, history_: the course of the fit.
        stop_reason_: "error" if it reached `tol`, or a reason from `shoal.optimize.minimize`.
    """

    def __init__(
        self,
        hidden: str | int = "auto",
        *,
        inference: str = "auto",
        solver: str = "lbfgs",
        temperature: float = 0.5,
        learning_rate: float | str = "auto",
        max_iter: int = 10_000,
        tol: float = 0.003,
        verbose: bool = False,
        callback: Callback | None = None,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.inference = inference
        self.solver = solver
        self.temperature = temperature
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.callback = callback
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        check_choice("hidden", self.hidden, ["auto", "xor", 0])
        check_choice(
            "inference", self.inference, ["auto", "exact", "gibbs", "mean_field", "linear_response"]
        )
        check_choice("solver", self.solver, ["lbfgs", "gradient"])
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}")
        settings: dict[str, Any] = {
            "max_iter": check_integer("max_iter", self.max_iter, 0),
            "tol": check_number("tol", self.tol),
            "callback": self.callback,
            "verbose": self.verbose,
        }
        task = self._make_task(X, y, sample_weight)
        rate = 3.2 * task.temperature**2 / task.counts.sum()
        if not is_auto(self.learning_rate):
            rate = check_number("learning_rate", self.learning_rate, positive=True, most=1e30)
        rng = check_random_state(self.random_state)
        self._choose_inference(*task.targets.shape)

        with single_threaded_blas():
            if self.solver == "lbfgs":
                result = learn_by_lbfgs(task, **settings)
            else:
                result = learn_by_rule(task, self.inference_, rate, rng, **settings)
        self._weights = task.unpack(result.x)
        self.n_hidden_ = task.n_hidden
        self.n_iter_, self.n_evaluations_ = result.n_iter, result.n_evaluations
        self.history_, self.stop_reason_ = result.history, result.stop_reason
        self.exact_error_ = (
            task.exact_error(self._weights, task.n_hidden) if self._enumerable else None
        )
        self.error_ = self.exact_error_ if self.inference_ == "exact" else result.loss
        self._report(task)
        return self

    @property
    def input_weights_(self) -> Array:
        return self._fitted().input_weights

    @property
    def couplings_(self) -> Array:
        return self._fitted().couplings

    @property
    def biases_(self) -> Array:
        return self._fitted().biases

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability, or for a matrix of labels, each label's of being on.

        They are exact if `exact_error_` is known, whatever the inference, and else mean field's.
        """
        check_is_fitted(self)
        validate_data(self, X, reset=False)
        on = self._marginals(np.where(as_bits("X", X), 1.0, -1.0))
        if self._label_values.ndim == 2:
            return on
        return np.hstack([1 - on, on]) if len(self.classes_) == 2 else np.ones_like(on)

    def predict(self, X: ArrayLike) -> Array:
        """The more probable value of each label, in the form that `fit` was given."""
        probabilities = self.predict_proba(X)
        if self._label_values.ndim == 2:
            return np.where(probabilities > 0.5, self._label_values[1], self._label_values[0])
        return self.classes_[probabilities.argmax(axis=1)]

    def _fitted(self) -> Weights:
        check_is_fitted(self)
        return self._weights

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_weights")

    def _make_task(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Task:
        temperature = check_number("temperature", self.temperature, positive=True, most=1e30)
        n_threads = resolve_threads(self.n_threads)
        self.__dict__.pop("_weights", None)
        _, labels = validate_data(self, X, y, multi_output=True)
        if not isinstance(labels, np.ndarray):
            raise ValueError("y must not be sparse, so pass its .toarray()")
        inputs = as_bits("X", X)
        if labels.shape[1:] == (1,):
            labels = column_or_1d(labels, warn=True)
        if labels.ndim == 2:
            outputs = as_bits("y", y)
            self.classes_ = np.arange(outputs.shape[1])
            self._label_values = np.stack(
                [np.minimum(labels.min(axis=0), 0), np.ones(outputs.shape[1])]
            ).astype(labels.dtype)
        else:
            self.classes_, codes = np.unique(labels, return_inverse=True)
            if len(self.classes_) > 2:
                raise ValueError(
                    f"y must hold two classes or be a matrix of binary labels, but holds "
                    f"{len(self.classes_)}"
                )
            self._label_values = self.classes_
            outputs = codes[:, None] == 1

        counts = check_sample_weight(sample_weight, len(inputs))
        if counts is None:
            counts = np.ones(len(inputs))
        kept = np.flatnonzero(counts)
        inputs, outputs, counts = inputs[kept], outputs[kept], counts[kept]
        hidden = outputs[:, :0]
        if self.hidden != 0:
            distinct_rows(inputs, outputs, kept)  # so that a conflict names the caller's rows
            hidden = separate(inputs, outputs, "xor").hidden
        table, groups = np.unique(np.hstack([inputs, hidden, outputs]), axis=0, return_inverse=True)
        spins, targets = np.hsplit(np.where(table, 1.0, -1.0), [inputs.shape[1]])
        counts = np.bincount(groups.ravel(), counts)
        return Task(spins, targets, counts, hidden.shape[1], temperature, n_threads)

    def _choose_inference(self, n_patterns: int, n_free: int) -> None:
        self._enumerable = self.inference == "exact" or n_patterns * 2**n_free <= _MOST_STATES
        self.inference_ = self.inference
        if self.inference == "auto":
            self.inference_ = "exact" if self._enumerable else "linear_response"
        if self.solver == "lbfgs" and self.inference_ != "exact":
            reason = (
                f"{n_free} hidden and output units are too many to enumerate"
                if self.inference == "auto"
                else f"inference is {self.inference!r}"
            )
            raise ValueError(
                f"solver='lbfgs' needs exact inference, but {reason}. Use solver='gradient'."
            )

    def _marginals(self, inputs: Array) -> Array:
        moments = infer(
            self._weights.given(inputs),
            "exact" if self._enumerable else "mean_field",
            np.random.default_rng(0),  # the same starts every time, so that predictions repeat
            resolve_threads(self.n_threads),
            with_pairs=False,
        )
        if faults := describe_faults(moments.status):
            warn(f"The mean-field predictions are unreliable: {faults}.")
        return (1 + moments.means[:, self.n_hidden_ :]) / 2

    def _report(self, task: Task) -> None:
        if self.stop_reason_ == "callback":
            return
        if self.stop_reason_ != "error":
            warn(
                f"Learning stopped ({self.stop_reason_}) after {self.n_iter_} updates with an "
                f"error of {self.error_:.3g}, above tol={self.tol}."
            )
            return
        predicted = self._marginals(task.inputs) > 0.5
        n_wrong = np.count_nonzero(
            (predicted != (task.targets[:, task.n_hidden :] > 0)).any(axis=1)
        )
        if n_wrong:
            exact = "unknown" if self.exact_error_ is None else f"{self.exact_error_:.3g}"
            warn(
                f"The {self.inference_} error fell to {self.error_:.3g}, but the machine gets "
                f"{n_wrong} of {len(predicted)} distinct rows wrong. Its exact error is {exact}."
            )
