"""What an optimiser reports, while it runs and when it ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from typing import Self, TypeAlias

import numpy as np

from shoal._checks import Arguments, Array, State, check_integer, check_number
from shoal._progress import status
from shoal._state import Stored
from shoal.optimize.journal import Journal


@dataclass(frozen=True)
class Step:
    """The state of an optimiser after an iteration.

    Attributes
    ----------
    iteration : int
        It is 0 at the start.
    loss : float
        The objective, with any penalties.
    gradient_norm : float
        The gradient's largest absolute entry.
    n_evaluations : int
        Calls of the objective so far.
    seconds : float
        The time so far.
    """

    iteration: int
    loss: float
    gradient_norm: float
    n_evaluations: int
    seconds: float


# Called after each iteration. A true result stops the run.
Callback: TypeAlias = Callable[[Step], object]


@dataclass(frozen=True)
class Stopping:
    """When a run ends, whom it tells of its progress, and where it keeps its state."""

    max_iter: int
    tol: float
    callback: Callback | None = None
    verbose: bool = False
    journal: Journal | None = None

    def __post_init__(self) -> None:
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}")

    def inner(self, max_iter: int, tol: float) -> "Stopping":
        """For a run that serves this one. It reports nothing, but keeps the same checkpoint."""
        return Stopping(max_iter, tol, journal=self.journal)

    def detached(self) -> "Stopping":
        """For a run in another process, which cannot reach the user or the checkpoint."""
        return Stopping(self.max_iter, self.tol)


def check_stopping(arguments: Arguments) -> Stopping:
    """From an estimator's `max_iter`, `tol`, `callback` and `verbose`."""
    return Stopping(
        max_iter=check_integer("max_iter", arguments["max_iter"], 0),
        tol=check_number("tol", arguments["tol"]),
        callback=arguments["callback"],
        verbose=arguments["verbose"],
    )


@dataclass(frozen=True)
class Result:
    """Where `minimize` ended, and why.

    Attributes
    ----------
    x : ndarray of shape (n,)
        The last point.
    loss : float
        The objective at `x`, with any `l1` penalty.
    gradient : ndarray of shape (n,)
        At `x`. With `l1`, it is the shortest subgradient.
    stop_reason : str
        - "gradient": no entry of the gradient exceeds `tol`.
        - "loss": the last ten iterations lowered the loss by less than `loss_tol` of its size.
        - "max_iter".
        - "callback": `callback` or `is_done` returned a true value.
        - "no_progress": no step helps, even straight downhill. Either rounding hides what is left
          to gain, or the gradient is not that of the loss.
        - "non_finite": the same, and the last search met an infinite or NaN value.
    n_evaluations : int
        Calls of the objective.
    history : list of Step
        One for each iteration from 0.
    """

    x: Array
    loss: float
    gradient: Array
    stop_reason: str
    n_evaluations: int
    history: list[Step] = field(repr=False)

    @property
    def n_iter(self) -> int:
        """The number of iterations."""
        return self.history[-1].iteration


@dataclass(frozen=True)
class Trace(Stored):
    """The record of a run that a fitted model keeps."""

    history: list[Step]
    n_evaluations: int
    stop_reason: str

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(result.history, result.n_evaluations, result.stop_reason)

    @property
    def n_iter(self) -> int:
        return self.history[-1].iteration

    def attributes(self) -> dict[str, object]:
        """The fitted attributes that every estimator has."""
        return {
            "n_iter_": self.n_iter,
            "n_evaluations_": self.n_evaluations,
            "history_": self.history,
            "stop_reason_": self.stop_reason,
        }

    def to_state(self) -> State:
        return {
            "history": _as_matrix(self.history),
            "n_evaluations": self.n_evaluations,
            "stop_reason": self.stop_reason,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(_as_steps(state["history"]), state["n_evaluations"], state["stop_reason"])


def _as_matrix(history: list[Step]) -> Array:
    """One row for each step, with its fields in their order."""
    return np.array([astuple(step) for step in history], float)


def _as_steps(matrix: Array) -> list[Step]:
    return [
        Step(int(iteration), loss, gradient_norm, int(n_evaluations), seconds)
        for iteration, loss, gradient_norm, n_evaluations, seconds in matrix.tolist()
    ]


class Recorder:
    """Keeps the history, and tells the line of progress and the callback of each step."""

    def __init__(self, stopping: Stopping, show: Callable[[str], object]) -> None:
        self.history: list[Step] = []
        self._stopping = stopping
        self._show = show
        self._start = time.perf_counter()

    def state(self) -> Array:
        return _as_matrix(self.history)

    def restore(self, state: Array) -> None:
        self.history[:] = _as_steps(state)
        if self.history:
            self._start -= self.history[-1].seconds

    def add(self, loss: float, gradient: Array, n_evaluations: int) -> bool:
        """Returns whether the callback asks to stop."""
        norm = float(abs(gradient).max())
        step = Step(len(self.history), loss, norm, n_evaluations, time.perf_counter() - self._start)
        self.history.append(step)
        self._show(f"{step.iteration}/{self._stopping.max_iter}, loss {loss:.4g}")
        if self._stopping.journal:
            self._stopping.journal.pause()
        callback = self._stopping.callback
        return bool(step.iteration and callback and callback(step))


@contextmanager
def recording(stopping: Stopping) -> Iterator[Recorder]:
    """With `stopping.verbose`, shows a line of progress on standard error.

    With `stopping.journal`, Ctrl-C takes effect when a step is recorded. A run that keeps its own
    state in the journal leaves it out, and stops when it has offered that state.
    """
    with status("training", stopping.verbose) as show:
        yield Recorder(stopping, show)
