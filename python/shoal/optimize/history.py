"""What an optimiser reports, while it runs and when it ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from typing import TypeAlias

import numpy as np

from shoal._checks import Array
from shoal.optimize.journal import pause


@dataclass(frozen=True)
class Step:
    """The state after an iteration. Iteration 0 is the start."""

    iteration: int
    loss: float
    gradient_norm: float  # the largest absolute entry
    n_evaluations: int  # so far
    seconds: float  # so far


# Called after each iteration. A true result stops the run.
Callback: TypeAlias = Callable[[Step], object]


@dataclass(frozen=True)
class Stopping:
    max_iter: int
    tol: float
    callback: Callback | None = None
    verbose: bool = False


@dataclass(frozen=True)
class Result:
    """`loss` and `gradient` are always those of `x`."""

    x: Array
    loss: float
    gradient: Array
    stop_reason: str
    n_evaluations: int
    history: list[Step] = field(repr=False)

    @property
    def n_iter(self) -> int:
        return self.history[-1].iteration


class Recorder:
    """Keeps the history, and tells the progress bar and the callback of each step."""

    def __init__(self, callback: Callback | None, show: Callback | None) -> None:
        if callback is not None and not callable(callback):
            raise ValueError(f"callback must be a function or None, not {callback!r}")
        self.history: list[Step] = []
        self._callback = callback
        self._show = show
        self._start = time.perf_counter()

    def state(self) -> Array:
        return np.array([astuple(step) for step in self.history])

    def restore(self, state: Array) -> None:
        self.history[:] = [
            Step(int(i), loss, norm, int(n), t) for i, loss, norm, n, t in state.tolist()
        ]
        self._start -= self.history[-1].seconds if self.history else 0

    def add(self, loss: float, gradient: Array, n_evaluations: int) -> bool:
        """Returns whether the callback asks to stop."""
        norm = float(abs(gradient).max())
        step = Step(len(self.history), loss, norm, n_evaluations, time.perf_counter() - self._start)
        self.history.append(step)
        if self._show:
            self._show(step)
        pause()
        return bool(step.iteration and self._callback and self._callback(step))


@contextmanager
def recording(max_iter: int, callback: Callback | None, verbose: bool) -> Iterator[Recorder]:
    """With `verbose`, draws a progress bar on standard error."""
    if not verbose:
        yield Recorder(callback, None)
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, redirect_stdout=False) as progress:
        task = progress.add_task("", total=max_iter)

        def show(step: Step) -> None:
            progress.update(task, completed=step.iteration, description=f"loss {step.loss:.4g}")

        recorder = Recorder(callback, show)
        yield recorder
        progress.update(task, total=len(recorder.history) - 1)
