"""Opens a folder of Parquet files on a Dask cluster, for `shoal fit` and `shoal ising`."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

try:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster
except ImportError:
    raise ImportError("a cluster needs Dask: pip install 'shoal[dask]'") from None

from shoal.tables.text.sheet import Sheet


@contextmanager
def open_on_cluster(
    path: str, scheduler: str | None, workers: int | None, threads: int | None
) -> Iterator[tuple[dd.DataFrame, Sheet]]:
    """The table as a Dask DataFrame, and a sheet with its columns' names."""
    if scheduler and workers:
        raise ValueError("give --scheduler or --workers, and not both")
    with ExitStack() as stack:
        if workers:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=threads or 1,
                host="127.0.0.1",
                dashboard_address=None,
                # Even without a dashboard, Dask would warn if another cluster had its usual port.
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.ERROR,
            )
            scheduler = stack.enter_context(cluster)
        where = path if "://" in path else Path(path).resolve(strict=True)
        try:
            frame = dd.read_parquet(where, index=False)
        except ValueError as error:
            raise ValueError(
                f"on a cluster, DATA must be Parquet files, but {path} is not: {error}"
            ) from None
        names = [name for name in frame.columns if not name.startswith("__")]
        if not names:
            raise ValueError(f"{path} holds no Parquet files")
        stack.enter_context(Client(scheduler, timeout=10))
        yield frame, Sheet.of_names(names)
