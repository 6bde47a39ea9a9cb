"""Follows a fit: scores validation rows, stops it early, and publishes its network."""

from collections.abc import Callable

import numpy as np

from shoal.fourier.network import Network, Shape
from shoal.fourier.training.validation import ValidationSet
from shoal.optimize.journal import RunState


class Monitor:
    """Without `patience`, the validation errors are only recorded.

    `publish` gets the network after each iteration, so that the user's callback can predict.
    """

    def __init__(
        self,
        validation: ValidationSet | None = None,
        patience: int | None = None,
        publish: Callable[[Network], object] | None = None,
    ) -> None:
        self.errors: list[float] = []
        self.best: Network | None = None
        self.best_iteration = 0
        self.latest: Callable[[], Network] | None = None
        self._validation = validation
        self._patience = patience
        self._publish = publish
        self._best_errors = (np.inf, np.inf)

    @property
    def is_out_of_patience(self) -> bool:
        return bool(self._patience and len(self.errors) > self.best_iteration + self._patience)

    def state(self) -> RunState:
        best = None if self.best is None else self.best.parameters
        return [np.array(self.errors), best, self.best_iteration, self._best_errors]

    def restore(self, state: RunState, shape: Shape) -> None:
        errors, best, self.best_iteration, self._best_errors = state
        self.errors = errors.tolist()
        self.best = None if best is None else Network(shape, best)

    def observe(self, current: Callable[[], Network]) -> None:
        """A solver calls this at the start and after each iteration, before the user's callback.

        `current` builds the network, which is done only if someone needs it.
        """
        self.latest = current
        if not (self._validation or self._publish):
            return
        network = current()
        if self._publish:
            self._publish(network)
        if self._validation:
            error, smooth_error = self._validation.errors(network).tolist()
            # The smooth error settles a tie.
            if self._patience and (error, smooth_error) < self._best_errors:
                self.best, self.best_iteration = network, len(self.errors)
                self._best_errors = error, smooth_error
            self.errors.append(error)
