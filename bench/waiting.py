"""Whole jobs that users wait for, with the default blend unless it says otherwise.

    python bench/waiting.py commands          # 200,000 rows, against Python with pandas
    python bench/waiting.py row FILE...       # one row of a frame, against LightGBM
    python bench/waiting.py threads FILE...   # a fit with two threads against one
    python bench/waiting.py classes N         # the memory for 5,000 rows and 10 columns
    python bench/waiting.py dask              # two million rows, on two workers against one

A FILE is a table with a column named target. Imports are left out of every time.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import resource
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.metrics import log_loss

import shoal
from shoal import AdditiveRegressor, ShoalClassifier, ShoalRegressor
from shoal.cli.main import main
from timing import describe_machine, time_rounds


def compare(title: str, seconds: dict[str, np.ndarray]) -> None:
    first, second = seconds.values()
    times = ", ".join(f"{name} {np.median(own):.3g} s" for name, own in seconds.items())
    print(f"{title}: {times}; a ratio of {np.median(first / second):.2f}", flush=True)


def command(line: str) -> None:
    sys.argv = ["shoal", *line.split(), "--threads", "1"]
    with suppress(SystemExit):
        main()


def commands() -> None:
    X, y = make_friedman1(200_000, 8, noise=1, random_state=0)
    table = pd.DataFrame(X.round(4)).add_prefix("x")
    rng = np.random.default_rng(0)
    table["town"] = rng.choice(["Ayr", "Bath", "Cork", "Derry"], len(y))
    table["rooms"] = rng.integers(1, 9, len(y))

    def in_python(job: str) -> None:
        model, rows = shoal.load("a.shoal").set_params(n_threads=1), pd.read_csv("new.csv")
        pd.DataFrame(getattr(model, job)(rows)).to_csv("python.csv", index=False)

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        table[:5000].assign(y=y[:5000]).to_csv("old.csv", index=False)
        table.to_csv("new.csv", index=False)
        for family, jobs in (("additive", ["predict", "explain"]), ("shoal", ["predict"])):
            command(f"fit old.csv --target y --model {family} -o a.shoal")
            for job in jobs:
                calls = {
                    "command": partial(command, f"{job} a.shoal new.csv -o command.csv"),
                    "Python": partial(in_python, job),
                }
                compare(f"{job}, {family}", time_rounds(calls, 3))


def read(path: str) -> tuple[pd.DataFrame, pd.Series, bool]:
    X = pd.read_csv(path)
    y = X.pop("target")
    return X, y, y.nunique() <= 20


def row(*paths: str) -> None:
    from lightgbm import LGBMClassifier, LGBMRegressor

    for path in paths:
        X, y, has_classes = read(path)
        X, y = X[:3000], y[:3000]
        typed = X.astype({name: "category" for name in X if X[name].dtype.kind not in "biuf"})
        ours = (ShoalClassifier if has_classes else ShoalRegressor)().fit(X, y)
        peer = (LGBMClassifier if has_classes else LGBMRegressor)(n_jobs=1, verbose=-1)
        calls = {
            "shoal": partial(ours.set_params(n_threads=1).predict, X[:1]),
            "LightGBM": partial(peer.fit(typed, y).predict, typed[:1]),
        }
        compare(Path(path).name, time_rounds(calls, 200))


def threads(*paths: str) -> None:
    for path in paths:
        X, y, has_classes = read(path)
        kind = ShoalClassifier if has_classes else ShoalRegressor
        calls = {
            f"{count} thread(s)": partial(kind(random_state=0, n_threads=count).fit, X, y)
            for count in (1, 2)
        }
        compare(Path(path).name, time_rounds(calls, 1))


def classes(count: str) -> None:
    X, y = make_blobs(7000, 10, centers=int(count), cluster_std=4, random_state=0)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    model = ShoalClassifier(random_state=0, n_threads=1).fit(X[:5000], y[:5000])
    peak, seconds = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter() - start
    is_known = np.isin(y[5000:], model.classes_)
    chances = model.predict_proba(X[5000:][is_known])
    loss = log_loss(y[5000:][is_known], chances, labels=model.classes_)
    print(f"{(peak - before) / 1e3:.0f} MB more, {seconds:.1f} s, a log loss of {loss:.3f}")


def dask() -> None:
    import dask.array as da
    from distributed import Client, wait

    def friedman(X: np.ndarray) -> np.ndarray:
        a, b, c, d, e = X.T[:5]
        return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e

    seconds: dict[type, dict[str, np.ndarray]] = {AdditiveRegressor: {}, ShoalRegressor: {}}
    for n_workers in (1, 2):
        with Client(n_workers=n_workers, threads_per_worker=1, dashboard_address=None) as client:
            rng, n_rows = da.random.default_rng(0), 2_000_000
            X = rng.random((n_rows, 10), chunks=(n_rows // 4, 10))
            y = X.map_blocks(friedman, drop_axis=1, dtype=float) + rng.normal(
                size=n_rows, chunks=n_rows // 4
            )
            wait(both := client.persist([X, y]))
            client.run(lambda: shoal.ShoalRegressor.__name__)
            new = np.random.default_rng(1).random((10_000, 10))
            for kind, own in seconds.items():
                start, busy = time.perf_counter(), time.process_time()
                model = kind(random_state=0, n_threads=1).fit(*both)
                own[f"{n_workers} worker(s)"] = np.array([time.perf_counter() - start])
                busy, error = time.process_time() - busy, np.std(model.predict(new) - friedman(new))
                print(
                    f"{kind.__name__}: the client worked for {busy:.1f} s; an error of {error:.4f}"
                )
    for kind, own in seconds.items():
        compare(kind.__name__, own)


if __name__ == "__main__":
    describe_machine()
    warnings.simplefilter("ignore")
    jobs = {job.__name__: job for job in (commands, row, threads, classes, dask)}
    jobs[sys.argv[1]](*sys.argv[2:])
