"""This shoal's time beside that of another installation, such as the last release.

Usage: python bench/against.py OTHER_PYTHON [WORD ...]

The two take turns at each job, on one thread and through the public API alone. Words select the
jobs whose names contain them. The last column compares their answers.
"""

import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets

import shoal
from shoal.data import parity

SECONDS_FOR_EACH_JOB, LEAST_ROUNDS, MOST_ROUNDS = 12, 5, 100
FIXED = {"frequency_penalty": 1, "amplitude_penalty": 1, "random_state": 0}

# Does the work that is timed, and returns some numbers that show what came of it.
Job = Callable[[], Any]


def fitting(model: Any, X: Any, y: Any = None) -> Job:
    def job() -> list[float]:
        history = getattr(model.fit(X, y), "history_", None)
        return [history[-1].loss] if history else list(model.spectrum()["frequency"])

    return job


def table(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    X, y = datasets.make_friedman1(n_rows, noise=1, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.resize([*"abcde"], n_rows))
    frame.loc[::50, "x9"] = np.nan
    return frame, y


def images() -> tuple[np.ndarray, np.ndarray]:
    """Rows of MNIST's size and sparsity."""
    rng = np.random.default_rng(0)
    X = np.maximum(5 * rng.random((60_000, 784), np.float32) - 4, 0)
    return X, X[:, :10].argmax(axis=1)


def labels(n_rows: int, n_labels: int) -> tuple[np.ndarray, np.ndarray]:
    return datasets.make_multilabel_classification(n_rows, 30, n_classes=n_labels, random_state=0)


def spins(n_rows: int, n_units: int, missing_share: float = 0) -> np.ndarray:
    rng = np.random.default_rng(0)
    rows = np.sign(rng.normal(size=(n_rows, n_units)) + rng.normal(size=(n_rows, 1)) / 3)
    return np.where(rng.random(rows.shape) < missing_share, np.nan, rows) if missing_share else rows


def tones(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, n_points / 2, n_points))
    return t, np.sin(t) + np.cos(2.7 * t) / 2 + rng.normal(size=n_points)


def predicting(model: Any, X: Any, y: Any, n_rows: int, n_calls: int) -> Job:
    rows, model = X[:n_rows], model.fit(X[:2000], y[:2000])
    return lambda: [model.predict(rows)[0] for _ in range(n_calls)][-1:]


def on_cluster(model: Any, *arrays: np.ndarray) -> Job:
    import dask.array

    start_cluster()
    blocks = [dask.array.from_array(each, (len(each) // 8, *each.shape[1:])) for each in arrays]
    return fitting(model, *dask.persist(*blocks))


@cache
def start_cluster() -> object:
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    return Client(n_workers=2, threads_per_worker=1, **local)


def command(line: str) -> Job:
    run = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
    return lambda: [run([sys.executable, "-m", "shoal", *line.split()]).returncode]


def jobs() -> dict[str, Callable[[], Job]]:
    regressor = partial(shoal.FourierRegressor, random_state=0)
    classifier = partial(shoal.FourierClassifier, random_state=0)
    boltzmann = partial(shoal.BoltzmannClassifier, random_state=0)
    ising = partial(shoal.IsingModel, random_state=0)
    friedman = partial(datasets.make_friedman1, noise=1, random_state=0)
    paper = shoal.recipes.PAPER_MNIST | {"max_iter": 10}
    ridges = {"input_penalty": 1, "coupling_penalty": 1}
    return {
        "Fourier, 178 rows": lambda: fitting(classifier(), *datasets.load_wine(return_X_y=True)),
        "Fourier, 5,000 with text": lambda: fitting(regressor(), *table(5000)),
        "Fourier, 500,000 with text": lambda: fitting(
            regressor(**FIXED, max_iter=5), *table(500_000)
        ),
        "Fourier, images by L-BFGS": lambda: fitting(classifier(**paper), *images()),
        "Fourier, images by Adam": lambda: fitting(
            classifier(**shoal.recipes.FAST_MNIST), *images()
        ),
        "predict, one row of an array": lambda: predicting(regressor(), *friedman(2000), 1, 200),
        "predict, one row with text": lambda: predicting(regressor(), *table(2000), 1, 20),
        "predict, 200,000 with text": lambda: predicting(regressor(), *table(200_000), 200_000, 1),
        "predict, one label set": lambda: predicting(boltzmann(), *labels(500, 6), 1, 100),
        "Boltzmann, 6 labels": lambda: fitting(boltzmann(), *labels(400, 6)),
        "Boltzmann, 30 labels": lambda: fitting(boltzmann(), *labels(1000, 30)),
        "Boltzmann, parity of 8": lambda: fitting(boltzmann(), *parity(8)),
        "Ising, exact, 9 units": lambda: fitting(ising(), spins(1000, 9)),
        "Ising, exact, 20 units": lambda: fitting(ising(), spins(10_000, 20)),
        "Ising, missing values": lambda: fitting(ising(), spins(500, 16, 0.05)),
        "Ising, 100 units": lambda: fitting(ising(), spins(10_000, 100)),
        "Ising, TAP": lambda: fitting(ising("tap"), spins(10_000, 100)),
        "Ising, chosen edges": lambda: fitting(ising(l1="auto"), spins(2000, 40)),
        "spectrum, 300 points": lambda: fitting(shoal.SpectralRegressor(), *tones(300)),
        "spectrum, 30,000 points": lambda: fitting(shoal.SpectralRegressor(), *tones(30_000)),
        "shoal --help": lambda: command("--help"),
        "cluster, Fourier": lambda: on_cluster(regressor(**FIXED, max_iter=20), *friedman(400_000)),
        "cluster, Boltzmann": lambda: on_cluster(boltzmann(0, **ridges), *labels(40_000, 6)),
        "cluster, Ising": lambda: on_cluster(ising(), spins(80_000, 60)),
    }


def serve() -> None:
    """Reads a job's name from each line, and answers with its seconds and its result."""
    warnings.simplefilter("ignore")
    prepare = cache(lambda name: jobs()[name]())
    for line in sys.stdin:
        job = prepare(line.strip())
        start = time.perf_counter()
        result = job()
        print(json.dumps([time.perf_counter() - start, np.ravel(result).tolist()]), flush=True)


def ask(server: subprocess.Popen[str], name: str) -> tuple[float, list[float]]:
    print(name, file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())


def compare(name: str, servers: list[subprocess.Popen[str]]) -> None:
    (first_seconds, ours), (_, theirs) = (ask(server, name) for server in servers)
    n_rounds = int(np.clip(SECONDS_FOR_EACH_JOB / 2 / first_seconds, LEAST_ROUNDS, MOST_ROUNDS))
    seconds = np.array([[ask(server, name)[0] for server in servers] for _ in range(n_rounds)])
    now, before = 1e3 * np.median(seconds, axis=0)
    ratio = np.median(seconds[:, 0] / seconds[:, 1])
    answers = "same" if ours == theirs else f"{ours[0]:.7g} against {theirs[0]:.7g}"
    print(f"{name:30}{now:9.1f} ms{before:9.1f} ms{ratio:7.2f}  {answers}", flush=True)


def main(other_python: str, words: list[str]) -> None:
    start = partial(
        subprocess.Popen,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    with (
        start([sys.executable, __file__, "--serve"]) as ours,
        start([other_python, __file__, "--serve"]) as theirs,
    ):
        print(f"{'':30}{'this':>12}{'other':>12}{'ratio':>7}")
        for name in jobs():
            if not words or any(word in name for word in words):
                compare(name, [ours, theirs])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--serve":
        serve()
    else:
        main(sys.argv[1], sys.argv[2:])
