"""Follows a fit: scores validation rows, stops it early, and serves the user's callback."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

from shoal._checks import Array
from shoal.fourier.kernels.passes import Rows, Targets
from shoal.fourier.network import Network, Shape
from shoal.optimize.history import Callback, Step


class Monitor:
    """Without `patience`, validation rows are only recorded. `publish` gets the current network."""

    def __init__(
        self,
        validation: Callable[[Network], Array] | None = None,
        patience: int | None = None,
        callback: Callback | None = None,
        publish: Callable[[Network], None] = lambda network: None,
    ) -> None:
        self._validation, self._patience = validation, patience
        self._callback, self._publish = callback, publish
        self.errors: list[float] = []
        self.best: Network | None = None
        self.latest: Callable[[], Network] | None = None
        self.best_iteration, self._best_score = 0, (np.inf, np.inf)

    @property
    def is_out_of_patience(self) -> bool:
        return bool(self._patience and len(self.errors) > self.best_iteration + self._patience)

    def state(self) -> list[Any]:
        return [
            np.array(self.errors),
            self.best and self.best.parameters,
            self.best_iteration,
            self._best_score,
        ]

    def restore(self, state: list[Any], shape: Shape) -> None:
        errors, best, self.best_iteration, self._best_score = state
        self.errors, self.best = errors.tolist(), None if best is None else Network(shape, best)

    def see(self, current: Callable[[], Network]) -> None:
        """Called at the start and after each iteration, before `callback`."""
        self.latest = current
        if not (self._validation or self._callback):
            return
        network = current()
        if self._callback:
            self._publish(network)
        if self._validation:
            both = self._validation(network)
            score = float(both[0]), float(both[1])
            if self._patience and score < self._best_score:
                self.best, self.best_iteration, self._best_score = network, len(self.errors), score
            self.errors.append(score[0])

    def callback(self, step: Step) -> object:
        return (self._callback and self._callback(step)) or self.is_out_of_patience


def mean_losses(rows: Rows, targets: Targets, network: Network) -> Array:
    return np.average(row_losses(rows.predict(network), targets), 1, targets.weights)


def row_losses(outputs: Array, targets: Targets) -> tuple[Array, Array]:
    """Whether each row's class is wrong, or its mean squared error. Then a smooth loss.

    For probabilities that is the Brier score, which one confident mistake cannot dominate.
    """
    outputs, truth = outputs.astype(float), targets.values
    if truth.ndim == 2:
        errors = ((outputs - truth) ** 2).mean(axis=1)
        return errors, errors
    errors = outputs.argmax(axis=1) != truth
    misses = outputs if targets.loss == "squared" else softmax(outputs, axis=1)
    misses[np.arange(len(truth)), truth] -= 1
    return errors, (misses**2).sum(axis=1)
