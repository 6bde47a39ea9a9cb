"""The search's time limit, and its progress display."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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


@contextmanager
def budgeted(seconds: float, verbose: bool) -> Iterator[Budget]:
    """With `verbose`, the reports appear on standard error."""
    if not verbose:
        yield Budget(seconds)
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "separation: {task.description}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task("starting", total=None)
        yield Budget(seconds, lambda text: progress.update(task, description=text))
