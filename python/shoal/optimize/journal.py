"""Checkpoints.

A fit is a fixed sequence of optimiser runs, given its data, settings and seed. The journal holds
each run's latest state. To resume, the fit starts again: a finished run returns at once, and the
unfinished one goes on from its state. A fit hands its journal to each run, in `Stopping`.

An earlier release may have read the data in another way, or held out other rows, so a checkpoint of
an earlier format opens even if the data's digest differs. It then keeps only what can be checked:
the runs of L-BFGS, which compares its start and its loss. The rest is redone, with a warning.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from shoal import _archive
from shoal._atomic import FileName
from shoal._checks import Arguments, Array, State
from shoal._digest import digest
from shoal._warnings import warn

KIND = "shoal checkpoint"
LEFT_THE_PATH = "The fit has left its checkpoint's path, so the rest is done again."
# These settings never change a fit's result, so they may differ when it is resumed.
_HARMLESS_SETTINGS = ("callback", "verbose", "n_threads", "device")

# Gives the fit's data, to be digested. It is called only if a file is read or written.
DataGetter: TypeAlias = Callable[[], object]
# What a run needs in order to go on. Its order is part of the file format, and only the function
# that wrote it reads it.
RunState: TypeAlias = list[Any]


@dataclass(frozen=True)
class Checkpoint:
    """A file for a fit's progress, written at intervals, at Ctrl-C and at the end.

    Parameters
    ----------
    path : str or path-like
        The file. If it holds progress from the same fit, that fit goes on from there. With other
        data or settings, the fit raises ValueError.
    seconds : float, default 2
        The time between writes. It grows if writing would take over a tenth of the time. If it is
        infinite, only Ctrl-C writes the file.

    Examples
    --------
    >>> from shoal import IsingModel
    >>> votes = [[1, 1], [1, 1], [1, 0], [0, 1], [0, 0], [0, 0]]
    >>> model = IsingModel().fit(votes, checkpoint=Checkpoint("fit.checkpoint", seconds=60))
    """

    path: str | os.PathLike[str]
    seconds: float = 2.0


class Journal:
    """The open checkpoint of one fit, or of several that always run in the same order."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        settings: Arguments,
        data: DataGetter,
        rng: np.random.Generator | None,
    ) -> None:
        self.is_interrupted = False
        self._checkpoint = checkpoint
        self._data = data
        self._identity = {
            name: digest(value)
            for name, value in settings.items()
            if name not in _HARMLESS_SETTINGS
        }
        self._seed = None if rng is None else rng.bit_generator.state
        self._runs: list[State] = []
        self._n_begun = 0
        self._last_written = time.monotonic()
        self._wait = checkpoint.seconds
        if os.path.exists(checkpoint.path):
            self._read()
            if rng is not None and self._seed is not None:
                rng.bit_generator.state = self._seed
        elif checkpoint.seconds < np.inf:
            self.write()  # A bad path should fail now, and not after the work.

    def _read(self) -> None:
        file = _archive.read(self._checkpoint.path, KIND)
        content = file.content
        saved, is_earlier_format = content["identity"], file.version < _archive.VERSION
        self._identity["data"] = digest(self._data())
        # A setting that the file lacks has been added to shoal since, and is not compared.
        compared = [name for name in saved if not (is_earlier_format and name == "data")]
        changed = [name for name in compared if self._identity.get(name) != saved[name]]
        if changed:
            raise ValueError(
                f"{self._checkpoint.path} is the checkpoint of a fit with other "
                f"{', '.join(changed)}. Delete it or name another, to start afresh."
            )
        self._seed, self._runs = content["seed"], content["runs"]
        if saved["data"] != self._identity["data"]:  # No run that has a purpose will then match.
            self._runs = [run | {"purpose": []} for run in self._runs]

    def write(self) -> None:
        if "data" not in self._identity:
            self._identity["data"] = digest(self._data())
        content = {"identity": self._identity, "runs": self._runs, "seed": self._seed}
        start = time.monotonic()
        _archive.write(self._checkpoint.path, KIND, content)
        self._last_written = time.monotonic()
        if self._checkpoint.seconds:
            self._wait = max(self._checkpoint.seconds, 10 * (self._last_written - start))

    def begin(self, start: Array, purpose: Sequence[float] = ()) -> RunState | None:
        """Returns the saved state of the next run, or None if that run must start afresh.

        A run is known by its starting point, and by `purpose`: any other numbers that define it.
        A run that gives no purpose must check the saved state itself, and `leave_path` if it fails.
        """
        mark = start[:: len(start) // 64 + 1].astype(float)
        run: State = {"size": len(start), "mark": mark, "purpose": list(purpose), "state": None}
        self._n_begun += 1
        if len(self._runs) < self._n_begun:
            self._runs.append(run)
            return None
        saved = self._runs[self._n_begun - 1]
        is_same = _is_same_run(saved, run)
        run["state"] = saved["state"]
        self._runs[self._n_begun - 1] = run
        if not is_same:
            self.leave_path()
        return run["state"]

    def leave_path(self) -> None:
        """Forgets the saved state of the present run and of all later ones, with a warning."""
        warn(LEFT_THE_PATH)
        del self._runs[self._n_begun :]
        self._runs[-1]["state"] = None

    def offer(self, state: Callable[[], RunState], *, is_final: bool) -> None:
        """A run calls this between its iterations. `state` is called only if it is needed."""
        is_due = self._is_due()
        if is_due or is_final:
            self._runs[self._n_begun - 1]["state"] = state()
        if is_due:
            self.pause()

    def pause(self) -> None:
        """Writes the file if that is due. Ctrl-C takes effect here, once the state is safe."""
        was_interrupted = self.is_interrupted
        if self._is_due():
            self.write()
        if was_interrupted:
            raise KeyboardInterrupt

    def _is_due(self) -> bool:
        return self.is_interrupted or time.monotonic() - self._last_written >= self._wait


# What a model's `checkpoint` argument takes. The commands pass one open journal to several fits.
CheckpointLike: TypeAlias = Checkpoint | FileName | Journal | None


def _is_same_run(saved: State, run: State) -> bool:
    """Another kind of processor rounds differently, so the numbers need only be close."""
    purpose: list[float] = (run | saved)["purpose"]  # Format 1 has none.
    return (
        saved["size"] == run["size"]
        and len(purpose) == len(run["purpose"])
        and np.allclose(purpose, run["purpose"], rtol=1e-6, atol=0)
        and np.allclose(saved["mark"], run["mark"], rtol=1e-2, atol=1e-2 * abs(run["mark"]).max())
    )


@contextmanager
def open_journal(
    checkpoint: CheckpointLike,
    settings: Arguments,
    data: DataGetter,
    rng: np.random.Generator | None,
) -> Iterator[Journal | None]:
    """Opens the journal, and holds Ctrl-C back until its state is written.

    `rng` must not have been used yet. It is put back to where it was when the checkpoint began.
    """
    if checkpoint is None or isinstance(checkpoint, Journal):
        yield checkpoint
        return
    if not isinstance(checkpoint, Checkpoint):
        checkpoint = Checkpoint(checkpoint)
    journal = Journal(checkpoint, settings, data, rng)
    with _deferring_ctrl_c(journal):
        yield journal
        if journal.is_interrupted or checkpoint.seconds < np.inf:
            journal.write()
        if journal.is_interrupted:
            raise KeyboardInterrupt


@contextmanager
def _deferring_ctrl_c(journal: Journal) -> Iterator[None]:
    """The first Ctrl-C only tells the journal. A second one stops at once."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def interrupt(*_: object) -> None:
        if journal.is_interrupted:
            raise KeyboardInterrupt
        journal.is_interrupted = True

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
