"""Checkpoints.

A fit is a fixed sequence of optimiser runs, given its data, settings and seed. The journal holds
each run's latest state. To resume, the fit starts again: a finished run returns at once, and the
unfinished one goes on from its state.
"""

import hashlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn

KIND = "shoal checkpoint"
# Saves and restores whatever else changes during a run.
Companion: TypeAlias = tuple[Callable[[], Any], Callable[[Any], object]]
_NO_SAY = ("callback", "verbose", "n_threads")


@dataclass(frozen=True)
class Checkpoint:
    """A file for a fit's progress, written every so many `seconds`, at Ctrl-C and at the end.

    It is written less often if that would take over a tenth of the time. With infinite `seconds`,
    only Ctrl-C writes it.
    """

    path: str | os.PathLike[str]
    seconds: float = 2.0


class Journal:
    def __init__(self, checkpoint: Checkpoint, identity: dict[str, str], rng: Any) -> None:
        self._checkpoint, self._wait = checkpoint, checkpoint.seconds
        self._content: dict[str, Any] = {"identity": identity, "runs": []}
        self._content["seed"] = rng and rng.bit_generator.state
        self._n_runs, self._written, self.is_interrupted = 0, time.monotonic(), False
        if os.path.exists(checkpoint.path):
            self._content = self._read(identity)
            if rng:
                rng.bit_generator.state = self._content["seed"]
        elif checkpoint.seconds < np.inf:
            self.write()  # A bad path should fail now.

    def _read(self, identity: dict[str, str]) -> Any:
        from shoal.storage import archive

        content = archive.read(self._checkpoint.path, KIND, {})
        # A setting that the file lacks has been added to shoal since.
        before = content["identity"]
        if changed := [name for name in before if identity.get(name) != before[name]]:
            raise ValueError(
                f"{self._checkpoint.path} is the checkpoint of a fit with other "
                f"{', '.join(changed)}. "
                "Delete it or name another, to start afresh."
            )
        return content

    def write(self) -> None:
        from shoal.storage import archive

        start = time.monotonic()
        archive.write(self._checkpoint.path, KIND, self._content, {})
        self._written = time.monotonic()
        self._wait = self._checkpoint.seconds and max(
            self._checkpoint.seconds, 10 * (self._written - start)
        )

    def begin(self, start: Array) -> Any:
        """The saved state of the next run, or None."""
        runs, mark = self._content["runs"], start[:: len(start) // 64 + 1].astype(float)
        if self._n_runs < len(runs):
            run = runs[self._n_runs]
            if run["size"] != len(start) or not np.allclose(
                run["mark"], mark, 1e-2, 1e-2 * abs(mark).max()
            ):
                warn(
                    "The fit has left its checkpoint's path, so the rest is done again.",
                    UserWarning,
                )
                del runs[self._n_runs :]
        if self._n_runs == len(runs):
            runs.append({"size": len(start), "mark": mark, "state": None})
        self._n_runs += 1
        return runs[self._n_runs - 1]["state"]

    def offer(self, state: Callable[[], Any] | None, is_final: bool = False) -> None:
        """Called between iterations. Ctrl-C takes effect here, once the state is safe."""
        is_due = self.is_interrupted or time.monotonic() - self._written >= self._wait
        if state and (is_due or is_final):
            self._content["runs"][self._n_runs - 1]["state"] = state()
        if is_due:
            self.write()
        if self.is_interrupted:
            raise KeyboardInterrupt


_active: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def claimed() -> Iterator[Journal | None]:
    """The journal, for one run. A fit inside that run's callback does not see it."""
    journal, token = _active.get(), _active.set(None)
    try:
        yield journal
    finally:
        _active.reset(token)


def pause() -> None:
    """Lets a loop that keeps no state in the journal be interrupted."""
    if journal := _active.get():
        journal.offer(None)


@contextmanager
def checkpointing(
    checkpoint: Checkpoint | str | os.PathLike[str] | None,
    settings: dict[str, Any],
    data: object,
    rng: np.random.Generator | None,
) -> Iterator[None]:
    """`rng` has not been used yet. It is put back to where it was when the checkpoint began."""
    if checkpoint is None:
        yield
        return
    checkpoint = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
    identity = {name: digest(value) for name, value in settings.items() if name not in _NO_SAY}
    journal = Journal(checkpoint, identity | {"data": digest(data)}, rng)

    def interrupt(*_: object) -> None:
        if journal.is_interrupted:
            raise KeyboardInterrupt
        journal.is_interrupted = True

    is_ours = threading.current_thread() is threading.main_thread()
    if is_ours := is_ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    token = _active.set(journal)
    try:
        yield
        if journal.is_interrupted or checkpoint.seconds < np.inf:
            journal.write()
        if journal.is_interrupted:
            raise KeyboardInterrupt
    finally:
        _active.reset(token)
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def digest(value: Any) -> str:
    if isinstance(value, list | tuple):
        return digest("".join(map(digest, value)))
    if hasattr(value, "columns"):  # As one array, mixed columns would become Python objects.
        return digest([column for _, column in value.items()])
    if hasattr(value, "indptr"):
        return digest(
            [value.shape, value.indptr.astype(np.int64), value.indices.astype(np.int64), value.data]
        )
    if np.ndim(value):
        array = np.asarray(value)
        total = hashlib.sha256(f"{array.shape}{array.dtype.str}".encode())
        for rows in np.array_split(array, array.nbytes // 2**24 + 1):
            total.update(
                repr(rows.tolist()).encode() if array.dtype.kind in "OT" else rows.tobytes()
            )
        return total.hexdigest()
    if isinstance(value, np.random.Generator | np.random.RandomState):
        value = type(value).__name__
    return hashlib.sha256(
        repr(value.item() if isinstance(value, np.generic) else value).encode()
    ).hexdigest()
