"""Opens a command's checkpoint, and says how to resume from it after Ctrl-C."""

import itertools
import math
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shoal.optimize.journal import Checkpoint, DataGetter, Journal, open_journal


@contextmanager
def command_journal(
    path: Path | None,
    output: Path | None,
    choices: dict[str, object],
    contents: DataGetter,
) -> Iterator[Journal | None]:
    """Gives the journal to pass to each fit. `choices` are the options that affect the result.

    Without a `path`, only Ctrl-C writes a checkpoint, under a name that is free.
    """
    checkpoint = Checkpoint(path) if path else Checkpoint(_free_name(output), math.inf)
    try:
        with open_journal(checkpoint, choices, contents, rng=None) as journal:
            yield journal
    except KeyboardInterrupt:
        if os.path.exists(checkpoint.path):
            where = shlex.quote(str(checkpoint.path))
            print(
                f"Interrupted. To go on, run the same command with --checkpoint {where}",
                file=sys.stderr,
            )
        raise


def _free_name(output: Path | None) -> Path:
    names = (Path(f"{output or 'shoal'}.checkpoint{number or ''}") for number in itertools.count())
    return next(name for name in names if not name.exists())
