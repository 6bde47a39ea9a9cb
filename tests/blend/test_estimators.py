"""`ShoalClassifier` and `ShoalRegressor`, on planted data."""

import itertools
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.metrics import root_mean_squared_error as error
from sklearn.utils.estimator_checks import parametrize_with_checks

import shoal
from shoal import ShoalClassifier, ShoalRegressor
from shoal.neural import training

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (9000, 4)), columns=[*"abcd"])
X["d"] = X["d"].where(RNG.random(9000) < 0.9)
X["side"] = RNG.choice(["left", "right"], 9000)
# No curve or pair can follow the product of three columns.
TRUTH = 3 * X["a"] * X["b"] * np.where(X["side"] == "left", 1, -1) + X["c"] + X["d"].isna()
NOISE = RNG.normal(size=9000)
SEEN, NEW = slice(3000), slice(3000, None)


@parametrize_with_checks([ShoalClassifier(), ShoalRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_networks_learn_what_the_additive_part_cannot_and_the_summary_says_so():
    y = TRUTH + (0.1 + 0.4 * (X["c"] > 0)) * NOISE
    model = ShoalRegressor().fit(X[SEEN], y[SEEN])
    assert error(TRUTH[NEW], model.predict(X[NEW])) < 0.17
    assert model.additive_share_ < 0.1
    summary = model.summary()
    for part, own in (("additive", model.additive_), ("blend", model)):
        assert summary.loc[part, "RMSE"] == pytest.approx(error(y[NEW], own.predict(X[NEW])), 0.1)
    assert summary.loc["additive", "excess"] > 1
    lower, upper = model.predict_interval(X[NEW])
    is_inside = (lower <= y[NEW]) & (y[NEW] <= upper)
    assert is_inside.groupby(X["c"] > 0).mean().between(0.92, 0.99).all()
    explanation = model.additive_.explain(X[:5])
    np.testing.assert_allclose(explanation.sum(axis=1), model.additive_.predict(X[:5]))


def test_an_additive_truth_gives_the_additive_part_a_large_share():
    truth = X["a"] + (X["b"] > 0.3)
    model = ShoalRegressor().fit(X[SEEN], (truth + NOISE / 3)[SEEN])
    assert model.additive_share_ > 0.5
    assert error(truth[NEW], model.predict(X[NEW])) < 0.07


@pytest.mark.parametrize("shift", [0, -5])
def test_probabilities_are_calibrated(shift):
    chances = expit(1.5 * TRUTH + shift)
    y = np.random.default_rng(1).random(9000) < chances
    found = ShoalClassifier().fit(X[:6000], y[:6000]).predict_proba(X[6000:])[:, 1]
    bins = pd.DataFrame({"found": found, "true": chances[6000:]}).groupby(pd.qcut(found, 5).codes)
    np.testing.assert_allclose(bins.mean()["found"], bins.mean()["true"], 0.2, 0.01)


def test_a_rate_with_its_exposure_and_a_quantile():
    years = np.random.default_rng(1).uniform(0.5, 8, 9000)
    counts = np.random.default_rng(2).poisson(years * np.exp(TRUTH / 2))[SEEN]
    model = ShoalRegressor(loss="poisson").fit(X[SEEN], counts, exposure=years[SEEN])
    assert error(TRUTH[NEW] / 2, np.log(model.predict(X[NEW], exposure=1))) < 0.15
    assert model.predict(X[SEEN], exposure=years[SEEN]).sum() == pytest.approx(counts.sum())
    assert 0.9 < model.summary().loc["blend", "deviance"] < 1.3

    y = 100 + TRUTH + NOISE / 2
    found = ShoalRegressor(loss="quantile", quantile=0.9).fit(X[SEEN], y[SEEN]).predict(X[NEW])
    assert np.mean(y[NEW] < found) == pytest.approx(0.9, abs=0.03)
    assert error(100 + TRUTH[NEW] + stats.norm.ppf(0.9) / 2, found) < 0.3


def test_weights_count():
    weights = np.where(np.arange(3000) % 2, 1e-3, 1.5)
    y = np.where(weights > 1, TRUTH[SEEN], -TRUTH[SEEN]) + NOISE[SEEN] / 5
    assert error(TRUTH[NEW], ShoalRegressor().fit(X[SEEN], y, weights).predict(X[NEW])) < 0.2


@pytest.mark.parametrize(("n_rows", "n_columns"), [(12, 2), (50, 1), (50, 5), (200, 1000)])
def test_few_rows_and_many_columns(n_rows, n_columns):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n_rows + 500, n_columns))
    y = rows[:, 0] + 0.3 * rng.normal(size=len(rows))
    model = ShoalRegressor().fit(rows[:n_rows], y[:n_rows])
    assert model.score(rows[n_rows:], y[n_rows:]) > (0.4 if n_rows < 50 else 0.75)


def test_the_threads_do_not_matter_and_the_seed_does():
    one, three, other = (
        ShoalRegressor(**settings).fit(X[:800], TRUTH[:800]).predict(X)
        for settings in ({"n_threads": 1}, {"n_threads": 3}, {"random_state": 1})
    )
    assert ((one == three).all(), (one == other).any()) == (True, False)


def test_an_interrupted_fit_resumes_to_the_same_model(tmp_path, monkeypatch, capsys):
    rows, y, checkpoint = X[:600], TRUTH[:600], shoal.Checkpoint(tmp_path / "c", 0)
    monkeypatch.setattr(training, "_MOST_CYCLES", 1)
    expected = ShoalRegressor(verbose=True).fit(rows, y).predict(X)
    assert "Shoal model" in capsys.readouterr().err
    calls, train = itertools.count(1), training._train_on_block

    def interrupted(*arguments):
        if next(calls) == 6:
            raise KeyboardInterrupt
        return train(*arguments)

    monkeypatch.setattr(training, "_train_on_block", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ShoalRegressor().fit(rows, y, checkpoint=checkpoint)
    assert (ShoalRegressor().fit(rows, y, checkpoint=checkpoint).predict(X) == expected).all()
    assert next(calls) == 14  # Each of the twelve stages ran once, apart from the broken one.
    with pytest.raises(ValueError, match="other data"):
        ShoalRegressor().fit(rows, -y, checkpoint=checkpoint)


def test_an_error_beside_the_networks_reaches_the_caller_and_leaves_no_thread(monkeypatch):
    def fail(*_):
        raise ValueError("no bands")

    n_threads = threading.active_count()
    monkeypatch.setattr("shoal.additive.training.fitting.standard_errors", fail)
    with pytest.raises(ValueError, match="no bands"):
        ShoalRegressor(n_threads=2).fit(X[:600], TRUTH[:600])
    assert threading.active_count() == n_threads


def test_over_a_hundred_classes():
    rows, labels = make_blobs(1200, 3, centers=120, cluster_std=0.3, random_state=0)
    assert (
        ShoalClassifier().fit(rows[:1000], labels[:1000]).score(rows[1000:], labels[1000:]) > 0.85
    )
