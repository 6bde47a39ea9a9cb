import os
import signal
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.datasets import load_digits, make_friedman1, make_multilabel_classification

from shoal import (
    BoltzmannClassifier,
    BoltzmannMachine,
    Checkpoint,
    FourierClassifier,
    FourierRegressor,
    IsingModel,
)
from shoal.cluster.blocks import Blocks
from shoal.cluster.fourier_rows import RemoteSet
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.network import Shape
from shoal.fourier.training.objective import TrainingSet

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = make_friedman1(1200, noise=0.5, random_state=0)
LABELS, WEIGHTS = np.digitize(y, [10, 15, 23]), 1.5 * (np.arange(1200) % 3)
CHUNKS = (300, 0, 500, 1, 399)
FIXED = {"frequency_penalty": 1, "amplitude_penalty": 1, "random_state": 0}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def lazy(*arrays, chunks=CHUNKS):
    return [da.from_array(each, (chunks, *each.shape[1:])) for each in arrays]


def test_the_loss_and_gradient_equal_the_local_ones(client):
    rng, kept = np.random.default_rng(0), WEIGHTS > 0
    targets = Targets("cross_entropy", LABELS[kept], WEIGHTS[kept])
    local = TrainingSet.of(X[kept], targets, scale="columns", dtype=float, rng=rng, n_threads=1)
    remote = RemoteSet(
        Blocks.of(*lazy(X, LABELS, WEIGHTS)), targets.loss, local.scaling, float, True
    )
    network = local.random_network(Shape(10, 3, 4, 4), rng)
    found, expected = (np.hstack(each.rows.loss_and_gradient(network)) for each in (remote, local))
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(remote.columns.deviation, local.columns.deviation, rtol=1e-12)


def test_the_same_path_as_a_local_fit(client):
    model = FourierClassifier(3, 3, **FIXED, dtype="float64", max_iter=8, class_weight="balanced")
    local = clone(model).fit(X, LABELS)
    found = model.fit(*lazy(X, LABELS)).predict_proba(*lazy(X))
    assert (isinstance(found, da.Array), found.shape) == (True, (1200, 4))
    np.testing.assert_allclose(found.compute(), local.predict_proba(X), atol=1e-7)


def test_a_frame_with_text_gaps_and_unknown_sizes(client):
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.repeat([*"abc"], 400), y=y)
    frame["y"] += 4 * (frame["site"] == "b")
    frame.loc[:30, "x4"] = np.nan
    table = dd.from_pandas(frame, npartitions=6)
    table = table.map_partitions(lambda part: part[part.index // 200 != 1])
    rows, frame = table.drop(columns="y"), table.compute()
    model = FourierRegressor(4, 4, random_state=0, tol=0.02).fit(rows, table["y"])
    local = clone(model).fit(frame.drop(columns="y"), frame["y"])
    assert model.encoding_.categories == {10: [*"abc"]}
    np.testing.assert_allclose(model.encoding_.fills[:10], local.encoding_.fills[:10])
    assert np.corrcoef(model.predict(rows).compute(), frame["y"])[0, 1] ** 2 == pytest.approx(
        local.score(frame.drop(columns="y"), frame["y"]), abs=0.01
    )
    np.testing.assert_allclose(model.feature_importances_, local.feature_importances_, atol=0.04)


def test_projection_margin_and_early_stopping_with_sorted_classes(client):
    X, y = load_digits(return_X_y=True)
    order = y.argsort()
    model = FourierClassifier(
        10, 3, **FIXED, scale="shared", n_components=16, margin=0.1, noise=0.05
    )
    model.set_params(early_stopping=True, n_iter_no_change=10, max_iter=40)
    model.fit(*lazy(X[order], y[order].astype(str), chunks=450))
    leading = np.linalg.eigh(np.cov(X.T))[1][:, -1]
    assert abs(leading @ model.components_[0]) == pytest.approx(1, abs=1e-5)
    assert model.score(X, y.astype(str)) > 0.94 < 1 - model.validation_errors_.min()


@pytest.mark.parametrize("n_labels", [1, 4, 12])
def test_the_boltzmann_classifier(client, n_labels):
    rows, labels = X, LABELS
    if n_labels > 1:
        rows, labels = make_multilabel_classification(1200, 8, n_classes=n_labels, random_state=0)
    model = BoltzmannClassifier(0, input_penalty=3, coupling_penalty=3, tol=1e-3)
    local = clone(model).fit(rows, labels, WEIGHTS)
    model.fit(*lazy(rows, labels, WEIGHTS))
    assert (model.error_, model.inference_) == (
        pytest.approx(local.error_, rel=1e-3),
        local.inference_,
    )
    np.testing.assert_allclose(
        model.predict_proba(*lazy(rows)).compute(), local.predict_proba(rows), atol=0.02
    )
    assert model.predict(*lazy(rows)).shape == labels.shape


@pytest.mark.parametrize(
    "settings", [{}, {"method": "tap"}, {"method": "pseudolikelihood", "l1": 20}]
)
def test_the_ising_model(client, settings):
    upper = np.triu(np.random.default_rng(0).normal(0, 0.2, (6, 6)), 1)
    spins = BoltzmannMachine(upper + upper.T, coding="spin").sample(1200, random_state=0)
    frame = (
        pd.DataFrame(spins).add_prefix("u").assign(same=1, word=np.repeat(["left", "right"], 600))
    )
    table = dd.from_pandas(frame, npartitions=4)
    model, local = (IsingModel(**settings).fit(each) for each in (table, frame))
    np.testing.assert_allclose(model.couplings_, local.couplings_, atol=1e-5)
    np.testing.assert_allclose(model.fields_[:6], local.fields_[:6], atol=1e-5)
    assert model.score(table) == pytest.approx(model.score(frame))
    assert model.levels_ == local.levels_


def test_what_cannot_be_distributed_says_so(client):
    for model in (FourierClassifier(solver="adam"), BoltzmannClassifier(inference="gibbs")):
        with pytest.raises(ValueError, match="distributed"):
            model.fit(*lazy(X, LABELS))
    with pytest.raises(ValueError, match="cannot be distributed"):
        IsingModel().fit(*lazy(np.where(X > 0.9, np.nan, X > 0.5)))
    with pytest.raises(ValueError, match="y has 1,199"):
        FourierRegressor().fit(*lazy(X), y[1:])


def test_a_killed_worker_and_a_lost_client_change_nothing(client, tmp_path):
    model = FourierRegressor(3, 3, **FIXED, max_iter=15)
    expected = model.fit(*lazy(X, y)).network_.parameters
    script = f"""
import os, dask.array as da, distributed, shoal, sklearn.datasets
X, y = sklearn.datasets.make_friedman1(1200, noise=0.5, random_state=0)
model = shoal.FourierRegressor(3, 3, **{FIXED}, max_iter=15)
model.set_params(callback=lambda step: step.iteration == 6 and os.kill(os.getpid(), 9))
with distributed.Client({client.scheduler.address!r}):
    model.fit(da.from_array(X, ({CHUNKS}, 10)), y, checkpoint=shoal.Checkpoint("c", 0))
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=100).returncode == -9
    )
    seen, victim = [], max(client.run(os.getpid).values())

    def kill(step):
        seen.append(step.iteration)
        if step.iteration == 9:
            os.kill(victim, signal.SIGKILL)

    model.set_params(callback=kill).fit(*lazy(X, y), checkpoint=Checkpoint(tmp_path / "c"))
    assert seen == [*range(6, 16)]
    np.testing.assert_array_equal(model.network_.parameters, expected)
    client.wait_for_workers(2)
