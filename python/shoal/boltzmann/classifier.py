"""The scikit-learn estimator on a Boltzmann machine."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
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
from shoal._lazy import on_cluster
from shoal._threads import resolve_threads, single_threaded_blas
from shoal._warnings import warn
from shoal.boltzmann.learning import losses
from shoal.boltzmann.learning.encoding import LabelCoding, make_rows
from shoal.boltzmann.learning.posterior import Posterior
from shoal.boltzmann.learning.task import blocks
from shoal.boltzmann.learning.training import MOST_HIDDEN, Fit, Settings, Training
from shoal.boltzmann.states import state_numbers
from shoal.optimize.history import Callback, Stopping
from shoal.optimize.journal import Checkpoint, checkpointing
from shoal.storage.atomic import FileName


class BoltzmannClassifier(ClassifierMixin, BaseEstimator):
    """Predicts a class, or a set of labels that go together, with a Boltzmann machine.

    y holds class labels of any type, or is a matrix of 0/1, -1/+1 or boolean labels. A consistent
    table of at most 12 two-valued columns is learned as a function, exactly. On any other data, or
    with a penalty, each "auto" is chosen by validation. The error is the mean of -log P(y | x).

    Args:
        hidden: "auto"; "cascade" or "xor", to fix the hidden units' values by `separate`; a binary
            matrix of such values, rows by units; or a number of free units.
        inference: "exact", "composite", "gibbs", "mean_field", "tap", "linear_response", or
            "hidden_response", which corrects only pairs of hidden units, as the paper prints it.
            "auto" is exact where that is quick.
        solver: "lbfgs", or "gradient" for the paper's rule. Gibbs sampling and the two responses
            have no loss to search along, so they always use the rule. So does TAP on a function.
        input_penalty, coupling_penalty: ridges against the summed loss, on the weights over T.
            Inputs are standardised, and two-valued ones become -1 and +1.
        temperature: the paper's T.
        learning_rate: the paper's epsilon, for the rule. Updates are summed over the rows.
        max_iter: the most updates of the final fit.
        tol: a function is learned to this error. Other fits stop at this scaled gradient.
        verbose: whether to show progress on standard error.
        callback: called with each `shoal.optimize.Step` of the final fit. A true result stops it.
        random_state: seeds the validation folds, the starting weights and the sampling.
        n_threads: all cores by default. It never changes the result.

    Attributes:
        classes_: the classes, or for a matrix of labels, each one's values for off and on.
        n_hidden_: the number of hidden units.
        input_weights_, couplings_, biases_: for raw X and -1/+1 units, hidden ones first.
        inference_, solver_, input_penalty_, coupling_penalty_: what was used.
        is_function_: whether the rows were learned as a function.
        error_: the training error as the inference method sees it.
        exact_error_: the true training error, or None if the machine is too large to enumerate.
        n_iter_, n_evaluations_, history_: the course of the final fit.
        stop_reason_: "error" if a function was learned, "constructed" if it took the cascade's own
            weights, or a reason from `shoal.optimize.minimize`.
    """

    def __init__(
        self,
        hidden: str | int | ArrayLike = "auto",
        *,
        inference: str = "auto",
        solver: str = "lbfgs",
        input_penalty: float | str = "auto",
        coupling_penalty: float | str = "auto",
        temperature: float = 1.0,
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
        self.input_penalty = input_penalty
        self.coupling_penalty = coupling_penalty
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
        tags.classifier_tags.multi_label = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_posterior")

    @on_cluster("boltzmann", "fit")
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        checkpoint: Checkpoint | FileName | None = None,
    ) -> Self:
        """`checkpoint` names a file in which progress is kept, and from which it is resumed."""
        settings = self._settings()
        self.__dict__.pop("_posterior", None)
        y = y.toarray() if hasattr(y, "toarray") else y
        inputs, labels = validate_data(
            self, X, y, accept_sparse="csr", dtype=np.float64, multi_output=True
        )
        if labels.shape[1:] == (1,):
            labels = column_or_1d(labels, warn=True)
        self._labels = coding = LabelCoding.fit(labels, y)
        self.classes_ = coding.values
        counts = check_sample_weight(sample_weight, len(labels))
        data = inputs, labels, counts
        with (
            single_threaded_blas(),
            checkpointing(checkpoint, self.get_params(), data, settings.rng),
        ):
            self._inputs, rows = make_rows(inputs, coding.spins(labels), counts, self.hidden)
            fit = Training(rows, coding.n_outputs, coding.one_of_k, settings).run()
            self._keep(fit, settings.temperature)
            self._report(fit)
        return self

    @on_cluster("prediction", "lazily")
    def predict(self, X: ArrayLike, *, known: ArrayLike | None = None) -> Array:
        """The likeliest class, or the likeliest whole set of labels.

        `known` is a matrix like y, with NaN for each label that is to be predicted from the rest.
        One row may serve for all. A DataFrame, a Series or a dict is read by the labels' names.
        """
        check_is_fitted(self)
        values = self._labels.values
        if not self._labels.is_matrix:
            return values[self.predict_proba(X, known=known).argmax(axis=1)]
        on = self._ask(Posterior.modes, X, "known", known) > 0
        return np.where(on, values[:, 1], values[:, 0])

    @on_cluster("prediction", "lazily")
    def predict_proba(self, X: ArrayLike, *, known: ArrayLike | None = None) -> Array:
        """Each class's probability, or each label's of being on. `known` is as in `predict`."""
        check_is_fitted(self)
        question = Posterior.classes if self._labels.one_of_k else Posterior.marginals
        on = self._ask(question, X, "known", known)
        if self._labels.is_matrix or self._labels.one_of_k:
            return on
        return np.hstack([1 - on, on]) if len(self.classes_) == 2 else np.ones_like(on)

    def label_set_proba(self, X: ArrayLike, y: ArrayLike) -> Array:
        """The probability of each row's whole label set in y. A label that is NaN may be either."""
        check_is_fitted(self)
        return self._ask(Posterior.probabilities, X, "y", np.nan if y is None else y)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose class, or whole set of labels, is predicted right."""
        check_is_fitted(self)
        if not self._labels.is_matrix:
            return super().score(X, y, sample_weight)
        predicted = self.predict(X) == 1
        truth = self._labels.partial_spins("y", y, len(predicted))
        if not truth.all():
            raise ValueError("y must give every label, to be scored")
        weights = check_sample_weight(sample_weight, len(predicted))
        return float(np.average((predicted == (truth > 0)).all(axis=1), weights=weights))

    def _settings(self) -> Settings:
        hidden: Any = self.hidden
        if isinstance(hidden, str):
            check_choice("hidden", hidden, ["auto", "cascade", "xor"])
        else:
            hidden = "fixed" if np.ndim(hidden) else check_integer("hidden", hidden, 0, MOST_HIDDEN)
        check_choice("inference", self.inference, ["auto", *losses.METHODS])
        check_choice("solver", self.solver, ["lbfgs", "gradient"])
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}")
        temperature = check_number("temperature", self.temperature, positive=True, most=1e15)
        if temperature < 1e-15:
            raise ValueError(f"temperature must be at least 1e-15, not {temperature!r}")
        rate = None
        if not is_auto(self.learning_rate):
            rate = check_number("learning_rate", self.learning_rate, positive=True, most=1e30)
            rate /= temperature**2
        penalties = {
            key: check_number(name, getattr(self, name), most=1e30)
            for key, name in (("inputs", "input_penalty"), ("couplings", "coupling_penalty"))
            if not is_auto(getattr(self, name))
        }
        max_iter, tol = check_integer("max_iter", self.max_iter, 0), check_number("tol", self.tol)
        return Settings(
            hidden,
            self.inference,
            self.solver,
            penalties,
            temperature,
            rate,
            Stopping(max_iter, tol, self.callback, self.verbose),
            check_random_state(self.random_state),
            resolve_threads(self.n_threads),
        )

    def _keep(self, fit: Fit, temperature: float) -> None:
        weights, result = fit.learned.weights, fit.learned.result
        if sparse.issparse(fit.rows.inputs):
            weights = self._inputs.shifted(weights, -1)
        self._weights = weights
        self.input_weights_ = temperature * self._inputs.factors[:, None] * weights.input_weights
        self.biases_ = temperature * self._inputs.shifted(weights, 1).biases
        self.couplings_ = temperature * weights.couplings
        self.n_hidden_, self.is_function_ = fit.layout.n_hidden, fit.is_function
        self.inference_, self.solver_ = fit.inference, fit.solver
        self.input_penalty_, self.coupling_penalty_ = fit.penalties.inputs, fit.penalties.couplings
        self.error_, self.exact_error_ = fit.learned.error, fit.exact_error
        self.n_iter_, self.n_evaluations_ = result.n_iter, result.n_evaluations
        self.history_, self.stop_reason_ = result.history, result.stop_reason
        self._learned_rows = None
        if fit.is_function and is_auto(self.hidden):
            self._learned_rows = state_numbers(np.where(fit.rows.inputs > 0, 1, -1))
        self._posterior = fit.posterior(resolve_threads(self.n_threads))

    def _ask(
        self, question: Callable[[Posterior, Array, Array], Array], X: Any, name: str, labels: Any
    ) -> Array:
        X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        known = self._labels.partial_spins(name, labels, X.shape[0])
        posterior = replace(self._posterior, n_threads=resolve_threads(self.n_threads))
        with single_threaded_blas():
            return np.concatenate(
                [
                    question(posterior, self._fields(X[rows]), known[rows])
                    for rows in blocks(X.shape[0], 2**14)
                ]
            )

    def _fields(self, X: Any) -> Array:
        if self.is_function_:
            inputs = self._inputs.apply(X.toarray() if sparse.issparse(X) else X)
            strange = (abs(abs(inputs) - 1) > 1e-6).any(axis=0) & (self._inputs.factors != 0)
            if strange.any():
                column = getattr(self, "feature_names_in_", range(len(strange)))[strange.argmax()]
                warn(
                    f"The model learned a function of two-valued columns, but column {column!r} of "
                    "X now holds another value.",
                    UserWarning,
                )
            elif self._learned_rows is not None:
                numbers = state_numbers(np.where(inputs > 0, 1, -1))
                if not np.isin(numbers, self._learned_rows).all():
                    warn(
                        "The model learned its table by heart, so it only guesses at rows that the "
                        "table lacks, and too surely. For noisy data, fit with an input_penalty.",
                        UserWarning,
                    )
            return self._weights.fields(inputs)
        weights = self._inputs.shifted(self._weights, 1) if sparse.issparse(X) else self._weights
        with np.errstate(all="ignore"):
            fields = weights.fields(self._inputs.apply(X))
        if not abs(fields).max() < 1e100:
            raise ValueError(
                "X holds values too far outside the range that the model was fitted on"
            )
        return fields

    def _report(self, fit: Fit) -> None:
        reason, exact = self.stop_reason_, self.exact_error_
        if reason in ("callback", "constructed"):
            return
        if reason not in (("error",) if fit.is_function else ("gradient", "loss")):
            warn(
                f"Learning stopped ({reason}) after {self.n_iter_:,} updates with an error of "
                f"{self.error_:.3g}, before it reached tol={self.tol}."
            )
        elif fit.is_function and (n_wrong := fit.n_wrong(self._posterior)):
            warn(
                f"The {self.inference_} error fell to {self.error_:.3g}, but the machine gets "
                f"{n_wrong} of {len(fit.rows.counts)} distinct rows wrong. Its exact error is "
                f"{'unknown' if exact is None else f'{exact:.3g}'}."
            )
