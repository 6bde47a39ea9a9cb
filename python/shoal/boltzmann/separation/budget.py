"""The search's time limit, and where it reports its progress."""

import time
from collections.abc import Callable


class OutOfTime(Exception):
    """The time limit has passed."""


class Budget:
    def __init__(self, seconds: float, report: Callable[[str], object] = lambda text: None) -> None:
        self.report = report
        self._deadline = time.monotonic() + seconds

    def check(self) -> float:
        """The seconds left. Raises OutOfTime if there are none."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise OutOfTime
        return left
