"""An iteration on two one-thread workers against two local threads, and the client's memory."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import resource
import time
import warnings
from functools import partial

import dask.array as da
import numpy as np
from distributed import Client

from shoal import FourierClassifier
from shoal.fourier.network import Shape
from shoal.fourier.settings import Penalties
from shoal.fourier.training.objective import Objective
from shoal.fourier.training.training_set import TrainingSet
from shoal.losses import CrossEntropy
from shoal.rows.opening import open_rows
from timing import describe_machine, time_rounds

SHAPE = Shape(64, 16, 8, 2)


def table(n_rows: int) -> tuple[da.Array, da.Array]:
    X = da.random.default_rng(0).random((n_rows, 64), np.float32, chunks=(125_000, 64))
    return X, (X[:, 0] + X[:, 1] ** 2 > 0.8).astype(np.int32)


def train(n_rows: int) -> None:
    start, (X, y) = time.perf_counter(), table(n_rows)
    model = FourierClassifier(max_iter=10, random_state=0).fit(X, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    accuracy = model.score(X[:10_000].compute(), y[:10_000].compute())
    print(
        f"{n_rows:,} rows, 10 iterations: {seconds:.0f} s, accuracy {accuracy:.3f}, "
        f"client {peak / 1024:.0f} MB"
    )


def compare(n_rows: int) -> None:
    rng, (X, y) = np.random.default_rng(0), table(n_rows)
    sources = {"threads": open_rows(X.compute(), y.compute(), n_threads=2)}
    for name, end in (("workers", n_rows), ("overhead", 128)):
        sources[name] = open_rows(X[:end].rechunk({0: min(125_000, end // 2)}), y[:end])
    sets = {
        name: TrainingSet.of(rows, CrossEntropy(), scale="columns", dtype="float32", rng=rng)
        for name, rows in sources.items()
    }
    x = Objective(sets["threads"], SHAPE, Penalties(1, 1)).start(rng)
    times = time_rounds(
        {name: partial(Objective(data, SHAPE, Penalties(1, 1)), x) for name, data in sets.items()},
        25,
    )
    print(*(f"{name} {1e3 * np.median(each):.1f} ms" for name, each in times.items()), sep=", ")
    print(f"ratio {np.median(times['workers'] / times['threads']):.2f}, {x.size:,} parameters")


if __name__ == "__main__":
    describe_machine("dask")
    warnings.filterwarnings("ignore", "L-BFGS reached")
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        train(10_000_000)
        compare(1_000_000)
