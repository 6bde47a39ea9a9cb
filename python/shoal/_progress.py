"""A line of progress on standard error, for work whose length is not known."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def status(title: str, verbose: bool) -> Iterator[Callable[[str], object]]:
    """Gives a function that sets the line's text. Without `verbose`, nothing is shown."""
    if not verbose:
        yield lambda text: None
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), title + ": {task.description}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task("starting", total=None)
        yield lambda text: progress.update(task, description=text)
