"""Every kind of model and checkpoint, made through the public API alone.

To pin a format, run this file with the release that writes it:

    PYTHONPATH=tests python tests/persistence/pinned.py tests/persistence/v2
"""

import contextlib
import io
import itertools
import json
import os
import shutil
import signal
import sys
import tempfile
import warnings
from enum import StrEnum
from pathlib import Path
from unittest import mock

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from scipy import sparse

import shoal
from clusters import LOCAL_AND_QUIET
from persistence import examples
from persistence.tables import (
    AMOUNT,
    BITS,
    CLASSES,
    LABELS,
    MIXED,
    NUMBERS,
    STEPS,
    VOTES,
    WEIGHTS,
    A,
    B,
    write_files,
)
from shoal import (
    BoltzmannClassifier,
    BoltzmannMachine,
    FourierClassifier,
    FourierRegressor,
    IsingModel,
    SpectralRegressor,
)
from shoal.cli.main import app
from shoal.data import parity
from shoal.optimize import history

SMALL = {"n_units": 2, "n_elements": 2, "dtype": "float64", "random_state": 0}
FIXED = SMALL | {"frequency_penalty": 0.1, "amplitude_penalty": 0.1, "max_iter": 12}
# A checkpoint knows a warm start by its exact weights, which another processor would not repeat.
BEFORE_WARM = Path(__file__).resolve().with_name("before_warm.shoal")
RIDGES = {"input_penalty": 1, "coupling_penalty": 1, "random_state": 0}
MANY_LEVELS = pd.DataFrame({f"c{k}": pd.Categorical((STEPS + k) % 60) for k in range(4)})
MANY_LABELS = (STEPS[:, None] * np.arange(1, 13)) % 7 < 3
SPARSE = sparse.csr_array(NUMBERS.where(NUMBERS > 0, 0).to_numpy())
WIDE = sparse.hstack([SPARSE] * 5, format="csr")
TIMES = STEPS + A / 4


def lazy(values):
    if isinstance(values, pd.DataFrame | pd.Series):
        return dd.from_pandas(values, npartitions=2)
    return da.from_array(values, (32, *values.shape[1:]))


def regressor(**settings):
    return FourierRegressor(**FIXED | settings)


def classifier(**settings):
    return FourierClassifier(**FIXED | settings)


def ising(*method, **settings):
    return IsingModel(*method, **settings, random_state=0)


# Each entry gives a model that is ready for `fit`, and the arguments of that call.
FITS = {
    "text_and_gaps": lambda: (regressor(), MIXED, AMOUNT),
    "two_targets": lambda: (regressor(scale="shared"), NUMBERS, np.c_[AMOUNT, B], WEIGHTS),
    "projected": lambda: (classifier(n_components=3), MIXED, CLASSES),
    "squared": lambda: (classifier(loss="squared", class_weight={True: 2}), NUMBERS, A > 0),
    "sparse": lambda: (classifier(), SPARSE, CLASSES),
    "many_levels": lambda: (classifier(n_elements=1), MANY_LEVELS, A > 0),
    "noise": lambda: (classifier(noise=0.1, margin=0.1, early_stopping=True), NUMBERS, CLASSES),
    "adam": lambda: (regressor(solver="adam", batch_size=16, early_stopping=True), MIXED, AMOUNT),
    "warm": lambda: (shoal.load(BEFORE_WARM), MIXED, AMOUNT),
    "searched": lambda: (FourierClassifier(**SMALL), MIXED, CLASSES),
    "boltzmann_classes": lambda: (BoltzmannClassifier(2, **RIDGES), NUMBERS, CLASSES, WEIGHTS),
    "boltzmann_composite": lambda: (BoltzmannClassifier(0, **RIDGES), NUMBERS, MANY_LABELS),
    "boltzmann_sparse": lambda: (BoltzmannClassifier(0, **RIDGES), WIDE, LABELS),
    "boltzmann_function": lambda: (BoltzmannClassifier(random_state=0), *parity(4)),
    "boltzmann_searched": lambda: (BoltzmannClassifier(random_state=0), NUMBERS, LABELS),
    "ising_exact": lambda: (ising(), VOTES),
    "ising_gaps": lambda: (ising("pseudolikelihood", l2=1), VOTES, None, WEIGHTS),
    "ising_searched": lambda: (ising("pseudolikelihood", l1="auto"), BITS),
    "dask_fourier": lambda: (regressor(), lazy(MIXED), lazy(pd.Series(AMOUNT))),
    "dask_projected": lambda: (
        classifier(n_components=2, early_stopping=True),
        *map(lazy, (NUMBERS.to_numpy(), CLASSES, WEIGHTS)),
    ),
    "dask_boltzmann": lambda: (BoltzmannClassifier(1, **RIDGES), lazy(NUMBERS), lazy(LABELS)),
    "dask_ising": lambda: (ising("pseudolikelihood", l2=1), lazy(BITS)),
}

# These have no checkpoint. Each entry gives a fitted model, and rows that it can be asked about.
OTHERS = {
    "pruned": lambda: (
        regressor(n_units=4).fit(MIXED, AMOUNT).prune(MIXED, AMOUNT, tolerance=0.2),
        MIXED,
    ),
    "pruned_projected": lambda: (
        classifier(n_components=3).fit(MIXED, A > 0).prune(MIXED, A > 0, tolerance=0.2),
        MIXED,
    ),
    "interrupted": lambda: (interrupted_model(), NUMBERS),
    "boltzmann_constructed": lambda: (
        BoltzmannClassifier(max_iter=1, random_state=0).fit(*parity(4)),
        parity(4)[0],
    ),
    "ising_closed_form": lambda: (ising("tap", l2=1).fit(BITS.to_numpy()), BITS.to_numpy()),
    "ising_scored": lambda: (scored_model(), BITS),
    "ising_adopted": lambda: (
        IsingModel.from_machine(BoltzmannMachine([[0, 1], [1, 0]], [1, 0], coding="binary")),
        [[0, 1], [1, 1]],
    ),
    "spectral_numbers": lambda: (SpectralRegressor().fit(TIMES, np.sin(TIMES) + B / 9), TIMES + 9),
}

FOURIER = "--model fourier"
DROP = "--drop band --drop big"
# Each command writes a model, which is then asked about the file that stands beside it.
COMMANDS = {
    "command_regression": (f"fit houses.csv --target price {DROP} {FOURIER}", "houses.csv"),
    "command_pruned": (f"fit houses.csv --target price {DROP} --prune 0.1", "houses.csv"),
    "command_classes": (
        f"fit houses.csv --target band --drop sold --text age {FOURIER}",
        "houses.csv",
    ),
    "command_encoded": ("fit houses.csv --target band --model boltzmann", "houses.csv"),
    "command_labels": (
        "fit houses.csv --target big --target garden --drop band --drop town --drop age "
        "--model boltzmann",
        "houses.csv",
    ),
    "command_no_header": (f"fit bare.csv --target 4 {FOURIER}", "bare.csv"),
    "command_ising": ("ising votes.csv --method pseudolikelihood --l2 1", "votes.csv"),
    "command_spectrum": ("spectrum series.csv --time sold --value level", "series.csv"),
    "command_cluster": (
        f"fit houses --target price {DROP} {FOURIER} --workers 1",
        "houses/0.parquet",
    ),
    "command_cluster_ising": (
        "ising bits --method pseudolikelihood --l2 1 --workers 1",
        "bits/0.parquet",
    ),
}
CHECKPOINTED_FITS = [name for name in FITS if name != "ising_exact"]
CHECKPOINTED_COMMANDS = [
    name for name in COMMANDS if name not in ("command_spectrum", "command_pruned")
]


@contextlib.contextmanager
def ctrl_c_after(n_steps):
    """Presses Ctrl-C once the optimisers have recorded this many steps in all."""
    steps, add = itertools.count(1), history.Recorder.add

    def counted(*arguments):
        if next(steps) == n_steps:
            os.kill(os.getpid(), signal.SIGINT)
        return add(*arguments)

    with (
        mock.patch.object(history.Recorder, "add", counted),
        contextlib.suppress(KeyboardInterrupt),
    ):
        yield
    assert next(steps) > n_steps, "the fit ended before it could be interrupted"


def interrupted_model():
    model = regressor()
    with ctrl_c_after(6):
        model.fit(NUMBERS, AMOUNT)
    return model


def scored_model():
    """Scoring fills the model's cache of log Z."""
    model = ising().fit(BITS)
    model.score(BITS)
    return model


def run_command(line):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as output:
        status = app(line.split(), standalone_mode=False)
    if status == 130:
        raise KeyboardInterrupt
    output.seek(0)
    return output.read()


def rows_for(name):
    """Local rows that the model of this name can be asked about."""
    if name in OTHERS:
        return OTHERS[name]()[1]
    X = FITS[name]()[1]
    return X.compute(scheduler="sync") if hasattr(X, "compute") else X


def answers(model, X):
    """What each of the model's methods says about these rows."""
    methods = ["predict", "predict_proba", "decision_function", "score_samples", "predict_interval"]
    is_rate = getattr(getattr(model, "_result", None), "has_exposure", False)
    more = {"exposure": 1} if is_rate else {}
    found = {name: getattr(model, name)(X, **more) for name in methods if hasattr(model, name)}
    if hasattr(model, "input_gradient"):
        found["input_gradient"] = model.input_gradient(X[:3])
    return plain(found)


def command_answers(name, path):
    line = f"predict {path} {COMMANDS[name][1]} --json"
    if not isinstance(shoal.load(path), FourierRegressor):
        line += " --proba"
    return json.loads(run_command(line))


def attributes(model):
    """The model's settings and its public fitted attributes."""
    names = [name for name in vars(model) if name.endswith("_") and not name.startswith("_")]
    return plain({name: getattr(model, name) for name in names} | model.get_params())


# The documented parts of each attribute that is an object.
PARTS = {
    "network_": ["frequencies", "phases", "amplitudes", "output_weights", "output_biases"],
    "schema_": ["kinds", "categories", "cycles", "flagged", "fills"],
    "scaling_": ["shift", "factor"],
    "warp_": ["places", "origins", "knees"],
    "domain_": ["low", "high", "limits"],
    "machine_": ["weights", "biases", "coding", "temperature"],
    "terms_": ["trend", "tones"],
}


def plain(value, name=None):
    """The value as JSON can hold it."""
    if name in PARTS and value is not None:
        return {part: plain(getattr(value, part)) for part in PARTS[name]}
    if isinstance(value, shoal.optimize.Step):
        return [value.iteration, plain(value.loss), value.n_evaluations]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(each, key) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return float(f"{value:.9g}")
    return str(value) if isinstance(value, pd.Timestamp | StrEnum) else value


def local_cluster():
    return Client(n_workers=2, threads_per_worker=1, **LOCAL_AND_QUIET)


def pin(folder):
    records = {}

    def keep(name, model):
        shoal.save(model, folder / f"{name}.shoal")
        records[name] = {"answers": answers(model, rows_for(name)), "attributes": attributes(model)}

    with local_cluster():
        for name, make in FITS.items():
            model, *arguments = make()
            keep(name, model.fit(*arguments))
            if name in CHECKPOINTED_FITS:
                model, *arguments = make()
                with ctrl_c_after(60 if name.endswith("searched") else 4):
                    model.fit(*arguments, checkpoint=folder / f"{name}.checkpoint")
    for name, make in OTHERS.items():
        keep(name, make()[0])
    for name, (line, _) in COMMANDS.items():
        run_command(f"{line} -o model")
        records[name] = {
            "answers": plain(command_answers(name, "model")),
            "attributes": attributes(shoal.load("model")),
        }
        shutil.move("model", folder / f"{name}.shoal")
        if name in CHECKPOINTED_COMMANDS:
            with ctrl_c_after(3):
                run_command(f"{line} -o model --checkpoint progress")
            shutil.move("progress", folder / f"{name}.checkpoint")
    lines = (f"{json.dumps(name)}: {json.dumps(record)}" for name, record in records.items())
    (folder / "records.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    destination = Path(sys.argv[1]).resolve()
    destination.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_files(Path(scratch))
        pin(destination)
        examples.pin(destination)
