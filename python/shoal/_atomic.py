"""Writes a file so that a crash or a full disk leaves the old one whole."""

import fcntl
import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeAlias

FileName: TypeAlias = str | os.PathLike[str]

_SECONDS_TO_LOCK = 5


@contextmanager
def replacing(path: FileName) -> Iterator[IO[bytes]]:
    """Gives a hidden draft to write, which takes the place of `path` if the block succeeds.

    A link is followed. A device or a pipe, which cannot be replaced, is written directly.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f"{_draft_stem(target)}{secrets.token_hex(4)}.tmp")
    try:
        _remove_abandoned_drafts(target)
        with open(draft, "xb") as file:
            # The system drops the lock when the process ends, however it ends.
            _try_to_lock(file)
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _draft_stem(target: Path) -> str:
    return f".{target.name[:40]}."


def _remove_abandoned_drafts(target: Path) -> None:
    """Removes what a killed writer of this file has left. A living writer's draft is locked."""
    for draft in target.parent.glob(f"{glob.escape(_draft_stem(target))}{'[0-9a-f]' * 8}.tmp"):
        with suppress(OSError), open(draft, "r+b") as file:
            # A draft that is both empty and new may be just about to be locked.
            facts = os.fstat(file.fileno())
            is_new = not facts.st_size and time.time() - facts.st_mtime < _SECONDS_TO_LOCK
            if not is_new and _try_to_lock(file):
                draft.unlink()


def _try_to_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # Another writer holds it, or the file system has no locks.
        return False
    return True
