"""Follows a fit: scores validation rows, stops it early, and serves the user's callback."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_softmax

from shoal.fourier.network import Network
from shoal.fourier.rows import Rows, Targets
from shoal.optimize.history import Callback, Step


class Monitor:
    """Without `patience`, validation rows are only recorded. `publish` gets the current network."""

    def __init__(
        self,
        validation: tuple[Rows, Targets] | None,
        patience: int | None,
        callback: Callback | None,
        publish: Callable[[Network], None],
    ) -> None:
        self._validation, self._patience = validation, patience
        self._callback, self._publish = callback, publish
        self.errors: list[float] = []
        self.best: Network | None = None
        self.best_iteration, self._best_score = 0, (np.inf, np.inf)

    @property
    def is_out_of_patience(self) -> bool:
        return bool(self._patience and len(self.errors) > self.best_iteration + self._patience)

    def see(self, current: Callable[[], Network]) -> None:
        """Called at the start and after each iteration, before `callback`."""
        if not (self._validation or self._callback):
            return
        network = current()
        if self._callback:
            self._publish(network)
        if self._validation:
            score = measure(*self._validation, network)
            if self._patience and score < self._best_score:
                self.best, self.best_iteration, self._best_score = network, len(self.errors), score
            self.errors.append(score[0])

    def callback(self, step: Step) -> object:
        return (self._callback and self._callback(step)) or self.is_out_of_patience


def measure(rows: Rows, targets: Targets, network: Network) -> tuple[float, float]:
    """The share of wrong classes, or the mean squared error. Then the mean loss."""
    outputs, truth = rows.predict(network).astype(float), targets.values
    if truth.ndim == 2:
        errors = ((outputs - truth) ** 2).mean(axis=1)
        losses = errors * truth.shape[1] / 2
    else:
        errors, right = outputs.argmax(axis=1) != truth, (np.arange(len(truth)), truth)
        if targets.loss == "squared":
            outputs[right] -= 1
            losses = (outputs**2).sum(axis=1) / 2
        else:
            losses = -log_softmax(outputs, axis=1)[right]
    error, loss = (float(np.average(each, weights=targets.weights)) for each in (errors, losses))
    return error, loss
