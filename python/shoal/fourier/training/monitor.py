"""Follows a fit: scores validation rows, stops it early, and serves the user's callback."""

from collections.abc import Callable

import numpy as np

from shoal.fourier.network import Network, Shape
from shoal.fourier.training.validation import ValidationSet
from shoal.optimize.history import Callback
from shoal.optimize.journal import RunState


class Monitor:
    """Without `patience`, the validation errors are only recorded.

    Before each call of `callback`, `publish` gets the current network, so that the callback can
    predict with it.
    """

    def __init__(
        self,
        validation: ValidationSet | None = None,
        patience: int | None = None,
        callback: Callback | None = None,
        publish: Callable[[Network], object] = lambda network: None,
    ) -> None:
        self.errors: list[float] = []
        self.best: Network | None = None
        self.best_iteration = 0
        self.latest: Callable[[], Network] | None = None
        self._validation = validation
        self._patience = patience
        self.callback = callback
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

    def see(self, current: Callable[[], Network]) -> None:
        """A solver calls this at the start and after each iteration, before `callback`.

        `current` builds the network, which is done only if someone needs it.
        """
        self.latest = current
        if not (self._validation or self.callback):
            return
        network = current()
        if self.callback:
            self._publish(network)
        if self._validation:
            error, smooth_error = self._validation.errors(network).tolist()
            # The smooth error settles a tie.
            if self._patience and (error, smooth_error) < self._best_errors:
                self.best, self.best_iteration = network, len(self.errors)
                self._best_errors = error, smooth_error
            self.errors.append(error)
