"""The search's time limit, and where it reports its progress."""

import time
from collections.abc import Callable


class OutOfTime(Exception):
    pass


class Budget:
    def __init__(self, seconds: float, report: Callable[[str], object] = lambda text: None) -> None:
        self.seconds = seconds
        self.report = report
        self._start = time.monotonic()

    def check(self) -> float:
        """The seconds left. Raises OutOfTime if there are none."""
        left = self._start + self.seconds - time.monotonic()
        if left <= 0:
            raise OutOfTime
        return left
