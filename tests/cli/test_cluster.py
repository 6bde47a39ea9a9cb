import json
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from sklearn.datasets import make_friedman1

import shoal
from clusters import LOCAL_AND_QUIET


@pytest.fixture
def table(tmp_path):
    X, y = make_friedman1(900, 5, noise=0.5, random_state=0)
    frame = pd.DataFrame(X, columns=[*"abcde"]).assign(site=np.resize(["x", "y"], 900), y=y)
    (tmp_path / "rows").mkdir()
    (tmp_path / "bits").mkdir()
    bits = frame[["a", "d", "y"]] > frame[["a", "d", "y"]].median()
    stored = frame.assign(a=frame["a"].map(lambda value: Decimal(f"{value:.6f}")))
    for k in range(3):
        stored[k::3].to_parquet(tmp_path / f"rows/{k}.parquet")
        bits[k::3].to_parquet(tmp_path / f"bits/{k}.parquet")
    return frame, bits


def test_fit_on_a_new_local_cluster(run_python, table, tmp_path):
    result = run_python(
        "-m", "shoal", *["fit", "rows", "--target", "y", "--workers", "2", "-o", "m", "--json"]
    )
    assert result.returncode == 0, result.stderr
    facts, frame = json.loads(result.stdout), table[0]
    assert (facts["task"], facts["rows"], facts["columns"]["site"]) == ("regression", 900, "text")
    assert facts["columns"]["a"] == "number"  # It is stored as DECIMAL.
    assert facts["held_out_score"] > 0.95 > 0.01 > facts["baseline_score"] > -0.1
    assert shoal.load(tmp_path / "m").score(frame.drop(columns="y"), frame["y"]) > 0.97


def test_ising_and_labels_on_a_given_scheduler(run_python, table):
    with LocalCluster(n_workers=1, **LOCAL_AND_QUIET) as cluster:
        ising, labels = (
            run_python(
                "-m", "shoal", *line.split(), "--json", "--scheduler", cluster.scheduler_address
            )
            for line in ("ising bits", "fit bits --target y --target d -o m")
        )
    assert (ising.returncode, labels.returncode) == (0, 0), ising.stderr + labels.stderr
    np.testing.assert_allclose(
        json.loads(ising.stdout)["couplings"],
        shoal.IsingModel().fit(table[1]).couplings_,
        atol=1e-6,
    )
    facts = json.loads(labels.stdout)
    assert (facts["task"], facts["held_out_score"] >= facts["baseline_score"] > 0.2) == (
        "labels",
        True,
    )


def test_dask_is_not_imported_without_a_cluster(run_python, table):
    script = """
import sys
from shoal.cli.main import app
app(["ising", "bits/0.parquet"], standalone_mode=False)
assert "dask" not in sys.modules
"""
    assert run_python("-c", script).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA leaves out mapped files on Linux")
def test_a_mapped_array_larger_than_the_allowed_memory(run_python):
    script = """
import re, resource, numpy as np, shoal
X = np.lib.format.open_memmap("X.npy", "w+", np.float32, (500_000, 128))  # 256 MB
X[:, :8] = np.random.default_rng(0).exponential(size=(500_000, 8))
X.flush()
X = np.load("X.npy", "r")
model = shoal.FourierClassifier(2, 2, max_iter=12, n_threads=1, random_state=0)
y = X[:, 0] > 1
model.fit(X[:500], y[:500])
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 120 * 10**6,) * 2)
print(model.fit(X, y).score(X[:5000], y[:5000]))
"""
    result = run_python("-c", script)
    assert float(result.stdout or 0) > 0.9, result.stderr


def test_an_additive_model_with_an_exposure(run_python, table, tmp_path):
    line = "fit rows --target y --loss gamma --exposure e --monotone d=up --workers 2 -o m --json"
    result = run_python("-m", "shoal", *line.split())
    assert result.returncode == 0, result.stderr
    facts, frame = json.loads(result.stdout), table[0]
    assert (list(facts["columns"]), facts["deviance"] > 0) == ([*"abcd", "site"], True)
    assert shoal.load(tmp_path / "m").predict(frame).sum() == pytest.approx(frame["y"].sum())
