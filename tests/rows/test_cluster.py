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

from clusters import LOCAL_AND_QUIET
from shoal import (
    AdditiveClassifier,
    AdditiveRegressor,
    BoltzmannClassifier,
    BoltzmannMachine,
    Checkpoint,
    FourierClassifier,
    FourierRegressor,
    IsingModel,
    OrdinalModel,
    ShoalClassifier,
    ShoalRegressor,
)
from shoal.data import parity
from shoal.fourier.network import Shape
from shoal.fourier.training.training_set import TrainingSet
from shoal.losses import REGRESSION_LOSSES, CrossEntropy
from shoal.rows.opening import open_rows
from shoal.supervised.clusters import as_clusters
from shoal.supervised.splits import split_off

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = make_friedman1(1200, noise=0.5, random_state=0)
LABELS, WEIGHTS = np.digitize(y, [10, 15, 23]), 1.5 * (np.arange(1200) % 3)
CHUNKS = (300, 0, 500, 1, 399)
FIXED = {"frequency_penalty": 1, "amplitude_penalty": 1, "random_state": 0}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL_AND_QUIET) as cluster,
        Client(cluster) as client,
    ):
        yield client


def lazy(*arrays, chunks=CHUNKS):
    return [da.from_array(each, (chunks, *each.shape[1:])) for each in arrays]


def row_numbers(rows):
    return rows.sum(lambda block: block.y.tolist())


@pytest.mark.parametrize("place", [lambda *arrays: arrays, lazy], ids=["memory", "cluster"])
def test_the_contract_of_rows(client, place):
    rng, everyone = np.random.default_rng(0), [*range(1200)]
    rows = open_rows(*place(X, np.arange(1200), WEIGHTS))
    assert (rows.count(), row_numbers(rows)) == ((1200, WEIGHTS.sum()), everyone)
    first, second = rows.fold(lambda block, seen: seen + block.y.tolist(), [[], []])
    assert (first != second) == (rows.n_workers > 1)
    assert sorted(first) == sorted(second) == sorted(everyone)
    assert rows.fold(lambda block, seen: seen + block.y.tolist(), [[]]) == [everyone]

    doubled = rows.map(lambda block, factor: block.having(y=factor * block.y), 2)
    difference = doubled.map_with([rows], lambda own, other: own.having(y=own.y - other.y))
    assert row_numbers(difference) == row_numbers(rows) == everyone

    kept, held = split_off(rows.map(lambda b: b.having(y=1.0 * b.y)), 0.25, rows.streams(rng))
    assert sorted(row_numbers(kept) + row_numbers(held)) == everyone
    assert 195 < held.count()[0] < 205  # a quarter of the rows that have weight

    sample, mixed = rows.gather(0.5, rng), rows.mixed(rng)
    assert (sample.sum(lambda block: 1), sample.count()[0] > 540) == (1, True)
    assert sorted(row_numbers(mixed)) == everyone
    assert all(abs(mean - 600) < 50 for mean in mixed.sum(lambda block: [block.y.mean()]))
    for each in (held, sample, mixed, rows.with_weight()):
        found = each.sum(lambda block: [np.c_[block.X, block.weights]])
        np.testing.assert_array_equal(
            np.vstack(found), np.c_[X, WEIGHTS][np.int64(row_numbers(each))]
        )


def test_the_loss_and_gradient_equal_the_local_ones(client):
    rng, kept = np.random.default_rng(0), WEIGHTS > 0
    local, remote = (
        TrainingSet.of(rows.with_weight(), CrossEntropy(), scale="columns", dtype=float, rng=rng)
        for rows in (
            open_rows(X[kept], LABELS[kept], WEIGHTS[kept]),
            open_rows(*lazy(X, LABELS, WEIGHTS)),
        )
    )
    network = local.random_network(Shape(10, 3, 4, 4), rng)
    found, expected = (np.hstack(each.loss_and_gradient(network)) for each in (remote, local))
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(remote.statistics.deviation, local.statistics.deviation, rtol=1e-12)


def test_the_same_path_as_a_local_fit(client):
    model = FourierClassifier(3, 3, **FIXED, dtype="float64", max_iter=8, class_weight="balanced")
    local = clone(model).fit(X, LABELS)
    found = model.fit(*lazy(X, LABELS)).predict_proba(*lazy(X))
    assert (isinstance(found, da.Array), found.shape) == (True, (1200, 4))
    np.testing.assert_allclose(found.compute(), local.predict_proba(X), atol=1e-7)


def test_a_frame_with_text_missing_values_and_unknown_sizes(client):
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.repeat([*"abc"], 400), y=y)
    frame["y"] += 4 * (frame["site"] == "b")
    frame.loc[:30, "x4"] = np.nan
    table = dd.from_pandas(frame, npartitions=6)
    table = table.map_partitions(lambda part: part[part.index // 200 != 1])
    rows, frame = table.drop(columns="y"), table.compute()
    model = FourierRegressor(4, 4, random_state=0, tol=0.02).fit(rows, table["y"])
    local = clone(model).fit(frame.drop(columns="y"), frame["y"])
    assert model.schema_.categories == {10: [*"abc"]}
    np.testing.assert_allclose(model.schema_.fills[:10], local.schema_.fills[:10])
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


@pytest.mark.parametrize(
    ("method", "l1", "missing"),
    [("exact", 0, 0.1), ("pseudolikelihood", 30, 0), ("pseudolikelihood", 0, 0.1)],
)
def test_the_ordinal_model(client, method, l1, missing):
    answers = np.where(X[:, 6:9] < missing, np.nan, np.round(2 * (X[:, :3] + X[:, [4]])))
    model = OrdinalModel(method, l1=l1, random_state=0)
    local = clone(model).fit(answers)
    model.fit(*lazy(answers))
    is_sampled = missing and method != "exact"
    np.testing.assert_allclose(
        model.couplings_, local.couplings_, atol=0.03 if is_sampled else 1e-5
    )
    assert model.levels_ == local.levels_
    assert model.score(*lazy(answers)) == pytest.approx(model.score(answers))
    assert model.bootstrap(*lazy(answers), 5).resamples.shape == (5, 3)


def test_a_blend_of_label_sets(client):
    labels = np.column_stack([X[:, 0] > 0.5, abs(X[:, 1] - 0.5) > 0.25, X[:, 0] + X[:, 2] > 1])
    model = ShoalClassifier().fit(*lazy(X, labels, chunks=(700, 500)))
    assert model.score(*lazy(X, labels)) == model.score(X, labels) > 0.8


def test_rows_that_do_not_match_are_refused(client):
    with pytest.raises(ValueError, match="y has 1,199"):
        FourierRegressor().fit(*lazy(X), y[1:])
    frame = dd.from_pandas(pd.DataFrame(X), npartitions=3)
    with pytest.raises(ValueError, match="the same blocks of rows"):
        FourierRegressor().fit(frame, dd.from_pandas(pd.Series(y), npartitions=2))


def test_small_parquet_files_stay_aligned(client, tmp_path):
    """Dask joins more files into a block when it needs only the target from them."""
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    dd.from_pandas(frame, npartitions=16).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    rows = table.drop(columns="y")
    assert len(rows.to_delayed()) != len(table["y"].to_delayed())
    model = FourierRegressor(3, 3, **FIXED, dtype="float64", max_iter=8)
    expected = clone(model).fit(X, y).predict(X)
    predictions = model.fit(rows, table["y"]).predict(rows)
    assert predictions.numblocks == (16,)
    np.testing.assert_allclose(predictions.compute(), expected, atol=1e-6)
    np.testing.assert_allclose(model.fit(rows, y).predict(rows).compute(), expected, atol=1e-6)


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_every_loss_takes_the_same_path_as_a_local_fit(client, loss):
    model = FourierRegressor(3, 3, **FIXED, dtype="float64", max_iter=6, loss=loss)
    model.set_params(quantile=0.8 if loss == "quantile" else None)
    local = clone(model).fit(X, y + 1, WEIGHTS)
    kept = WEIGHTS > 0
    without_zeros = clone(model).fit(X[kept], y[kept] + 1, WEIGHTS[kept])
    found = model.fit(*lazy(X, y + 1, WEIGHTS)).predict(*lazy(X)).compute()
    np.testing.assert_allclose(found, without_zeros.predict(X), rtol=1e-6)
    np.testing.assert_allclose(model.target_scale_, local.target_scale_, rtol=1e-9)


def test_dates_span_their_cycles_across_blocks(client):
    """No one block spans a week, and one block has no value for `note` at all."""
    frame = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=480, freq="h")})
    frame["note"] = pd.Series(np.resize(["a", "b"], 480), dtype="string").where(frame.index >= 80)
    target = 1.0 * frame["when"].dt.hour
    model = FourierRegressor(3, 3, **FIXED, dtype="float64", max_iter=8)
    local = clone(model).fit(frame, target)
    model.fit(dd.from_pandas(frame, npartitions=6), target)
    assert model.schema_.cycles == local.schema_.cycles == {0: ["day", "week"]}
    np.testing.assert_allclose(model.predict(frame), local.predict(frame), atol=1e-6)


def test_adam_on_sorted_rows(client):
    order = y.argsort()
    model = FourierRegressor(4, 4, **FIXED, solver="adam", batch_size=64, max_iter=40)
    expected = clone(model).fit(X, y).score(X, y)
    assert model.fit(*lazy(X[order], y[order])).score(*lazy(X, y)) > expected - 0.03 > 0.85


def test_warm_start_and_prune(client):
    model = FourierRegressor(6, 3, **FIXED, dtype="float64", max_iter=5, warm_start=True)
    local = clone(model).fit(X, y).fit(X, y)
    model.fit(X, y).fit(*lazy(X, y))
    np.testing.assert_allclose(model.predict(X), local.predict(X), atol=1e-6)
    model.set_params(max_iter=30).fit(X, y)
    pruned = model.prune(*lazy(X, y), tolerance=0.05)
    assert pruned.n_parameters_ < 0.7 * model.n_parameters_
    assert pruned.score(X, y) > model.score(X, y) - 0.07


def test_a_projection_of_very_wide_rows(client):
    rng = np.random.default_rng(0)
    factor, direction = rng.normal(size=200), rng.normal(size=4200)
    wide = np.outer(factor, direction) + rng.normal(size=(200, 4200))
    model = FourierClassifier(2, 2, **FIXED, n_components=2, scale="shared", max_iter=10)
    model.fit(*lazy(wide, factor > 0, chunks=100))
    assert abs(model.components_[0] @ direction) > 0.99 * np.linalg.norm(direction)


def test_the_boltzmann_classifier_with_text_and_missing_values(client):
    frame = pd.DataFrame(X[:, :5]).add_prefix("x").assign(site=np.repeat([*"abc"], 400))
    frame.loc[:40, "x4"] = np.nan
    labels = pd.DataFrame({"high": y > 15, "far": (frame["site"] == "b") ^ (X[:, 0] > 0.9)})
    table, lazy_labels = (dd.from_pandas(each, npartitions=4) for each in (frame, labels))
    model = BoltzmannClassifier(0, input_penalty=3, coupling_penalty=3, tol=1e-4)
    local = clone(model).fit(frame, labels)
    model.fit(table, lazy_labels)
    np.testing.assert_allclose(model.predict_proba(frame), local.predict_proba(frame), atol=0.01)
    assert model.score(table, lazy_labels) == model.score(frame, labels)
    np.testing.assert_allclose(
        model.label_set_proba(table, lazy_labels).compute(), model.label_set_proba(frame, labels)
    )
    for known in ({"high": True}, labels.assign(far=np.nan)):
        np.testing.assert_allclose(
            model.predict_proba(table, known=known).compute(),
            model.predict_proba(frame, known=known),
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"inference": "mean_field"},
        {"solver": "gradient", "max_iter": 15},
        {"inference": "gibbs", "max_iter": 15},
        {"hidden": X[:, :1] > 0.5},
    ],
    ids=["mean_field", "gradient", "gibbs", "fixed"],
)
def test_each_way_to_learn_a_boltzmann_classifier(client, settings):
    labels = np.c_[y > 12, y > 17]
    model = BoltzmannClassifier(0, input_penalty=3, coupling_penalty=3, random_state=0)
    local = clone(model.set_params(**settings)).fit(X, labels)
    model.fit(*lazy(X, labels))
    assert model.exact_error_ == pytest.approx(local.exact_error_, rel=0.02)
    assert (model.inference_, model.solver_) == (local.inference_, local.solver_)


def test_a_truth_table_is_learned_as_a_function(client):
    bits, odd = parity(4)
    model = BoltzmannClassifier(random_state=0).fit(*lazy(bits, odd, chunks=5))
    assert (model.is_function_, model.score(bits, odd)) == (True, 1)


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_the_ising_model_with_missing_values(client, method):
    votes = np.where(X[:, 5:] > 0.9, np.nan, X[:, :5] + X[:, [0]] > 1)
    model = IsingModel(method, l2=1, random_state=0)
    local = clone(model).fit(votes)
    model.fit(*lazy(votes))
    np.testing.assert_allclose(
        model.couplings_, local.couplings_, atol=1e-5 if method == "exact" else 0.05
    )
    found, expected = (model.score(each, return_error=True) for each in (*lazy(votes), votes))
    np.testing.assert_allclose(found, expected)
    np.testing.assert_allclose(
        model.predict_proba(*lazy(votes)).compute(), model.predict_proba(votes)
    )


@pytest.mark.parametrize("method", ["exact", "tap"])
def test_the_errors_and_the_check_of_an_ising_model(client, method):
    votes = X[:, :4] + X[:, [4]] > 1
    model, local = (IsingModel(method, random_state=0).fit(each) for each in (*lazy(votes), votes))
    found = model.standard_errors(*lazy(votes), n_resamples=40)
    expected = local.standard_errors(votes)
    np.testing.assert_allclose(
        found.couplings, expected.couplings, rtol=1e-5 if method == "exact" else 0.4
    )
    assert str(model.check(*lazy(votes))) == str(local.check(votes))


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


def test_copies_in_different_blocks_stay_on_one_side(client):
    numbers = np.tile(np.arange(240), 5)
    rows = as_clusters(open_rows(*lazy(X[numbers], 1.0 * numbers)))
    assert rows.count() == (240, 1200)
    kept, held = split_off(rows, 0.2, rows.streams(np.random.default_rng(0)))
    assert not set(row_numbers(kept)) & set(row_numbers(held))
    assert held.count()[1] == pytest.approx(240, abs=10)


@pytest.mark.filterwarnings("ignore:.*never saw", "ignore::shoal.ExtrapolationWarning")
@pytest.mark.parametrize("kind", [AdditiveRegressor, ShoalRegressor, FourierRegressor])
@pytest.mark.parametrize("how", ["groups", "times", "found"])
def test_groups_and_times_that_span_the_blocks(client, kind, how):
    rng = np.random.default_rng(0)
    who = rng.permutation(np.arange(100).repeat(8))
    frame = pd.DataFrame(rng.random((100, 3))[who], columns=[*"abc"]).assign(x=rng.random(800))
    target = 3 * frame["a"] + rng.normal(size=100)[who] + rng.normal(0, 0.2, 800)
    tables = [dd.from_pandas(each, npartitions=4) for each in (frame, target)]
    model = kind(random_state=0)
    if how == "found":
        with pytest.warns(UserWarning, match="takes them for groups"):
            model.fit(*tables)
    else:
        model.fit(*tables, **{how: who})
    new = pd.DataFrame(rng.random((2000, 4)), columns=frame.columns)
    assert np.std(model.predict(new) - 3 * new["a"]) < 0.55
    if kind is not FourierRegressor:
        lower, upper = model.predict_interval(new)
        truth = 3 * new["a"] + rng.normal(0, 1.02, 2000)
        assert np.mean((lower <= truth) & (truth <= upper)) > 0.87


def test_a_named_exposure_and_a_table_of_counts(client):
    frame = pd.DataFrame({"kind": [*"ab"] * 20, "years": np.arange(1.0, 41)})
    claims = frame["years"] * np.resize([1, 3], 40)
    table = dd.from_pandas(frame, npartitions=3)
    model = AdditiveRegressor(loss="poisson").fit(table, claims, exposure="years")
    np.testing.assert_allclose(model.predict(table).compute(), claims, rtol=0.02)
    cells = dd.from_pandas(pd.DataFrame({"kind": [*"abab"]}), npartitions=2)
    model = AdditiveClassifier().fit(cells, [0, 0, 1, 1], np.array([900, 500, 100, 500]))
    np.testing.assert_allclose(
        model.predict_proba(frame[["kind"]][:2])[:, 1], [0.1, 0.5], atol=0.01
    )


def test_answers_equal_those_in_memory(client):
    frame, words = pd.DataFrame(X).add_prefix("x"), pd.DataFrame(X[:, :3] > 0.5).add_prefix("y")
    words = words.map({True: "yes", False: "no"}.get)
    frames = [dd.from_pandas(each, npartitions=3) for each in (frame, words)]
    ridges = {"input_penalty": 1, "coupling_penalty": 1}
    labeller, local = (BoltzmannClassifier(0, **ridges).fit(*t) for t in (frames, (frame, words)))
    assert labeller.score(*frames) == pytest.approx(local.score(frame, words), abs=0.005)
    network = IsingModel().fit(frames[1])
    np.testing.assert_allclose(
        network.score(frames[1], return_error=True), network.score(words, return_error=True)
    )
    weights, few = 1.0 * (LABELS != 0), {"max_iter": 5, "dtype": "float64"}
    for model in (FourierClassifier(2, 2, **FIXED, **few), BoltzmannClassifier(0, **ridges)):
        expected = clone(model).fit(X, LABELS, sample_weight=weights).predict_proba(X)
        lazy_X, lazy_labels, lazy_weights = lazy(X, LABELS, weights)
        model.fit(lazy_X, lazy_labels, sample_weight=lazy_weights)
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=0.02)


@pytest.mark.parametrize("most_sampled", [100_000, 400])
def test_additive_models(client, monkeypatch, most_sampled):
    monkeypatch.setattr("shoal.additive.training.fitting._MOST_SAMPLED_ROWS", most_sampled)
    years = 1 + X[:, 9]
    model = AdditiveRegressor(loss="gamma", monotonic_cst={3: 1}, interactions=[(0, 1)])
    local = clone(model).fit(X, y * years, WEIGHTS, exposure=years)
    lazy_X, totals, weights, exposure = lazy(X, y * years, WEIGHTS, years)
    model.fit(lazy_X, totals, weights, exposure=exposure)
    expected = model.predict(X, exposure=years)
    assert np.std(np.log(expected / local.predict(X, exposure=years))) < 0.02
    np.testing.assert_allclose(model.predict(lazy_X, exposure=exposure).compute(), expected)
    np.testing.assert_allclose(
        da.compute(*model.predict_interval(lazy_X, exposure=2)),
        model.predict_interval(X, exposure=2),
    )
    np.testing.assert_allclose(model.explain(lazy_X, exposure=2), model.explain(X, exposure=2))
    assert model.score(lazy_X, totals, exposure=exposure) > 0.9

    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.resize(["a", "b", None], 1200))
    lazy_frame = dd.from_pandas(frame, npartitions=3)
    classifier = AdditiveClassifier().fit(lazy_frame, LABELS)
    assert (classifier.predict(lazy_frame).compute() == LABELS).mean() > 0.85


@pytest.mark.parametrize("most_sampled", [100_000, 600])
def test_blended_models(client, tmp_path, monkeypatch, most_sampled):
    monkeypatch.setattr("shoal.additive.training.fitting._MOST_SAMPLED_ROWS", most_sampled)
    X_new, y_new = make_friedman1(1000, random_state=1)
    model = ShoalRegressor().fit(*lazy(X, y, WEIGHTS), checkpoint=tmp_path / "c")
    assert (model.score(X_new, y_new) > 0.99, 0 < model.additive_share_ < 1) == (True, True)
    np.testing.assert_allclose(model.predict(*lazy(X)).compute(), model.predict(X))
    assert ShoalClassifier().fit(*lazy(X, LABELS)).score(*lazy(X, LABELS)) > 0.85


def test_local_targets_follow_a_frame_that_dask_has_sorted(client):
    order = np.random.default_rng(0).permutation(1200)[:900]
    frame, targets = pd.DataFrame(X).add_prefix("x"), pd.Series(y)
    lazy = dd.from_pandas(frame.iloc[order], npartitions=3)
    model = AdditiveRegressor(interactions=0).fit(lazy, targets.iloc[order])
    assert model.score(frame, y) > 0.85
    shuffled = dd.from_pandas(targets.iloc[order], npartitions=3, sort=False)
    for unmatched in (y[order], pd.Series(y[order]), shuffled):
        with pytest.raises(ValueError, match="index"):
            model.fit(lazy, unmatched)


@pytest.mark.filterwarnings("ignore:.*training never saw")
def test_words_on_a_cluster(client):
    moods = np.resize(["awful", "fine", "great"], 1200)
    frame = pd.DataFrame({"note": [f"{mood} r{k}" for k, mood in enumerate(moods)], "x": X[:, 0]})
    targets = np.arange(1200) % 3 + X[:, 0]
    model = AdditiveRegressor().fit(dd.from_pandas(frame, npartitions=3), targets)
    assert model.score(frame.assign(note=moods + " again"), targets) > 0.99
