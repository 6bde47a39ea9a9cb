"""Follows a fit: scores validation rows, stops it early, and publishes its network."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from shoal.fourier.network import Network, Shape
from shoal.fourier.training.validation import ValidationSet
from shoal.optimize.journal import RunState


@dataclass
class Monitor:
    """Without `patience`, the validation errors are only recorded.

    `publish` gets the network after each iteration, so that the user's callback can predict.
    """

    validation: ValidationSet | None = None
    patience: int | None = None
    publish: Callable[[Network], object] | None = None
    errors: list[float] = field(default_factory=list)
    best: Network | None = None
    best_iteration: int = 0
    best_errors: tuple[float, float] = (np.inf, np.inf)
    latest: Callable[[], Network] | None = None

    @property
    def is_out_of_patience(self) -> bool:
        return bool(self.patience and len(self.errors) > self.best_iteration + self.patience)

    def state(self) -> RunState:
        best = None if self.best is None else self.best.parameters
        return [np.array(self.errors), best, self.best_iteration, self.best_errors]

    def restore(self, state: RunState, shape: Shape) -> None:
        errors, best, self.best_iteration, self.best_errors = state
        self.errors = errors.tolist()
        self.best = None if best is None else Network(shape, best)

    def observe(self, current: Callable[[], Network]) -> None:
        """A solver calls this at the start and after each iteration, before the user's callback.

        `current` builds the network, which is done only if someone needs it.
        """
        self.latest = current
        if not (self.validation or self.publish):
            return
        network = current()
        if self.publish:
            self.publish(network)
        if self.validation:
            error, smooth_error = self.validation.errors(network).tolist()
            # The smooth error settles a tie.
            if self.patience and (error, smooth_error) < self.best_errors:
                self.best, self.best_iteration = network, len(self.errors)
                self.best_errors = error, smooth_error
            self.errors.append(error)
