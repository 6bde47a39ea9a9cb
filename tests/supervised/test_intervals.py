"""Prediction intervals on few rows, and for rows unlike those of training."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

import shoal

each_kind = pytest.mark.parametrize("kind", [shoal.AdditiveRegressor, shoal.ShoalRegressor])


def covered(model, X, y, coverage=0.95):
    lower, upper = model.predict_interval(X, coverage)
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize(("n_rows", "coverage"), [(10, 0.95), (30, 0.95), (30, 0.99)])
@pytest.mark.filterwarnings("ignore::shoal.ExtrapolationWarning")
def test_few_rows(n_rows, coverage):
    shares = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows + 300, 2))
        y = X[:, 0] + rng.normal(size=len(X))
        model = shoal.AdditiveRegressor().fit(X[:n_rows], y[:n_rows])
        shares.append(covered(model, X[n_rows:], y[n_rows:], coverage))
    assert np.mean(shares) > 1 - 1.6 * (1 - coverage)


def test_the_summary_and_the_intervals_are_not_flattered_by_useless_columns():
    ratios, shares = [], []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = rng.uniform(size=(1200, 60)), rng.normal(size=1200)
        model = shoal.ShoalRegressor().fit(X[:200], y[:200])
        ratios.append(model.summary().loc["blend", "RMSE"] / y[:200].std())
        shares.append(covered(model, X[200:], y[200:]))
    assert (np.mean(ratios) > 0.99, np.mean(shares) > 0.92) == (True, True)


def test_the_summary_scores_the_mean_of_the_networks():
    """Here one network is clearly worse than the mean of six."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (16_000, 6))
    y = np.sin(2 * X[:, 0] * X[:, 1] + 2 * X[:, 2]) * X[:, 3] + rng.normal(0, 0.05, 16_000)
    model = shoal.ShoalRegressor().fit(X[:8000], y[:8000])
    error = root_mean_squared_error(y[8000:], model.predict(X[8000:]))
    assert model.summary().loc["blend", "RMSE"] == pytest.approx(error, rel=0.05)


@each_kind
@pytest.mark.parametrize("loss", ["squared", "gamma", "poisson", "tweedie"])
def test_new_levels(kind, loss):
    rng = np.random.default_rng(0)
    shops, effects = np.r_[rng.integers(19, size=1200), 19:419], rng.normal(size=419)
    effects[:19] /= effects[:19].std()
    means = 30 * np.exp(effects[shops])
    y = {
        "squared": 10 * effects[shops] + rng.normal(size=1600),
        "gamma": rng.gamma(30, means / 30),
        "poisson": rng.poisson(means),
        "tweedie": rng.gamma(20, means / 20) * (rng.random(1600) > 0.01),
    }[loss]
    X = pd.DataFrame({"shop": pd.Categorical(shops)})
    model = kind(loss=loss).fit(X[:1200], y[:1200])
    with pytest.warns(UserWarning, match="never saw"):
        assert covered(model, X[1200:], y[1200:]) > 0.88


@each_kind
def test_new_gaps_and_far_values(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.uniform(1, 9, 1000), "other": rng.random(1000)})
    y = 3 * X["size"] + rng.normal(0, 0.1, 1000)
    model = kind().fit(X[:600], y[:600])
    with pytest.warns(UserWarning, match="had none in training"):
        assert covered(model, X[600:].assign(size=np.nan), y[600:]) > 0.95
    sizes = np.array([-5, 0.5, 9.5, 12, 90])
    with pytest.warns(shoal.ExtrapolationWarning, match="column 'size' reaches 90"):
        lower, upper = model.predict_interval(pd.DataFrame({"size": sizes, "other": 0.5}))
    # The error of a flat prediction beyond a line is one standard deviation.
    np.testing.assert_allclose((upper - lower) / 3.92, 3 * abs(sizes - sizes.clip(1, 9)), rtol=0.1)
    assert np.ptp(model.predict_interval(X[:1].assign(other=1.5))) < 1


def test_an_unseen_level_does_not_harm_the_blend():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (4000, 3)), columns=[*"abc"])
    truth = 3 * X["a"] * X["b"] * X["c"]
    y, codes = truth + rng.normal(0, 0.2, 4000), pd.Categorical(np.arange(4000) // 4)
    plain = shoal.ShoalRegressor().fit(X[:2000], y[:2000]).predict(X[2000:])
    model = shoal.ShoalRegressor().fit(X.assign(code=codes)[:2000], y[:2000])
    with pytest.warns(UserWarning, match="never saw"):
        found = model.predict(X.assign(code=codes)[2000:])
    assert np.std(found - y[2000:]) < 1.05 * np.std(plain - y[2000:])


def test_a_low_quantile_of_amounts_that_are_often_zero_is_zero():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2000, 2))
    y = (rng.random(2000) < 0.1 + 0.6 * (X[:, 0] > 0)) * rng.gamma(2, 500, 2000)
    for kind in (shoal.AdditiveRegressor, shoal.ShoalRegressor):
        assert abs(kind(loss="quantile", quantile=0.1).fit(X, y).predict(X)).max() < 10
