"""What the additive estimators learn from planted data."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.isotonic import IsotonicRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from shoal import AdditiveClassifier, AdditiveRegressor, ExtrapolationWarning


def uniform(n_rows, names="abc", seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.random((n_rows, len(names))), columns=[*names]), rng


def error(found, expected):
    return np.sqrt(np.mean((np.asarray(found) - np.asarray(expected)) ** 2))


@parametrize_with_checks([AdditiveClassifier(), AdditiveRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_wave_a_step_and_a_spike_are_learned_and_stay_flat_beyond_the_data():
    X, rng = uniform(3000, "abcd")
    X["c"] = X["c"].where(rng.random(3000) < 0.8, 0.5)
    truth = np.sin(6 * X["a"]) + (X["b"] > 0.3) + 2 * (X["c"] == 0.5)
    model = AdditiveRegressor().fit(X, truth + rng.normal(0, 0.3, 3000))
    assert error(model.predict(X), truth) < 0.07
    assert model.feature_importances_[3] < 0.01
    far, edge = X[:5].assign(a=1e300, b=-5), X[:5].assign(a=X["a"].max(), b=X["b"].min())
    with pytest.warns(ExtrapolationWarning, match="column 'a' reaches 1e"):
        assert (model.predict(far) == model.predict(edge)).all()


def test_the_one_true_pair_is_found_among_many_columns():
    X, rng = uniform(4000, [f"x{k}" for k in range(40)])
    truth = 4 * X["x31"] * X["x38"] + X["x0"]
    y = truth + rng.normal(0, 0.3, 4000)
    model = AdditiveRegressor().fit(X, y)
    pairs = model.summary().query("kind == 'pair'")
    assert (pairs.index[0], len(pairs) < 12) == ("x31 × x38", True)
    assert error(model.predict(X), truth) < 0.08
    for interactions, count in ((0, 0), (5, 5), ([("x1", "x2"), (2, 1), (3, "x4")], 2)):
        assert len(AdditiveRegressor(interactions=interactions).fit(X, y).term_names_) == 40 + count


def test_levels_dates_and_missing_values():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(2000, size=12_000), rng.normal(size=2000)
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=12_000), "D")
    size = np.where(rng.random(12_000) < 0.2, np.nan, rng.random(12_000))
    X = pd.DataFrame({"shop": pd.Categorical(codes), "when": when, "size": size})
    truth = effects[codes] + 2 * (when.day_of_week == 6) + np.nan_to_num(size, nan=-3)
    model = AdditiveRegressor().fit(X, truth + rng.normal(size=12_000), groups="shop")
    # Each shop has six rows, so the best possible error is that of a posterior, 1 / sqrt(7).
    assert error(model.predict(X), truth) < 1.05 / 7**0.5
    week = model.effects().query("term == 'when (day of week)'")
    assert week.loc[week["effect"].idxmax(), "value"] == 6
    with pytest.warns(UserWarning, match="never saw"):
        assert abs(model.explain(X[:9].assign(shop="new"))["shop"]).max() < 0.01


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_near_the_true_ones(n_classes):
    X, rng = uniform(6000)
    scores = np.c_[0 * X["a"], 2 * np.sin(6 * X["a"]), 3 * X["b"] - 1, 2 * (X["c"] > 0.5)]
    truth = softmax(scores[:, :n_classes], axis=1)
    y = (rng.random((6000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    assert error(AdditiveClassifier().fit(X, y).predict_proba(X), truth) < 0.025


def test_balanced_classes_get_even_odds():
    X, rng = uniform(2000)
    model = AdditiveClassifier(class_weight="balanced").fit(X, rng.random(2000) < 0.1)
    assert model.predict_proba(X).mean(axis=0) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_a_rate_is_learned_with_its_exposure(loss):
    X, rng = uniform(8000)
    rates, years = np.exp(np.sin(6 * X["a"]) + X["b"]), rng.uniform(0.1, 2, 8000) + 2 * X["c"]
    counts = rng.poisson(rates * years)
    y = {
        "poisson": counts,
        "gamma": 500 * rng.gamma(2 * years, rates / 2),
        "tweedie": 500 * rng.gamma(2 * counts, 0.5),
    }[loss]
    model = AdditiveRegressor(loss=loss).fit(X, y, exposure=years)
    unit = 1 if loss == "poisson" else 500
    per_year = model.predict(X, exposure=1)
    assert error(np.log(per_year), np.log(unit * rates)) < 0.04
    np.testing.assert_allclose(model.predict(X, exposure=years), years * per_year)
    np.testing.assert_allclose(model.predict(X, exposure=3), 3 * per_year)
    in_days = clone(model).fit(X, y, exposure=365 * years)
    np.testing.assert_allclose(in_days.predict(X, exposure=365), per_year, 1e-3)
    lower, upper = model.predict_interval(X, 0.9, exposure=years)
    assert 0.88 < np.mean((lower <= y) & (y <= upper)) < 0.97


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
def test_a_quantile_follows_the_noise(quantile):
    X, rng = uniform(12_000)
    centre, width = np.sin(6 * X["a"]), 0.2 + X["b"]
    y = centre + width * rng.standard_t(4, 12_000)
    model = AdditiveRegressor(loss="quantile", quantile=quantile).fit(X[:4000], y[:4000])
    # The intercept comes from the 1,000 rows that were held out.
    margin = 3 * (quantile * (1 - quantile) / 1000) ** 0.5
    assert np.mean(y[4000:] < model.predict(X[4000:])) == pytest.approx(quantile, abs=margin)
    assert error(model.predict(X), centre + width * stats.t.ppf(quantile, 4)) < 0.2


def test_intervals_follow_noise_that_varies():
    X, rng = uniform(12_000)
    y = X["a"] + (0.1 + 2 * X["b"] ** 2) * rng.normal(size=12_000)
    lower, upper = AdditiveRegressor().fit(X[:3000], y[:3000]).predict_interval(X[3000:])
    is_inside = (lower <= y[3000:]) & (y[3000:] <= upper)
    assert is_inside.groupby(X["b"] // 0.25).mean().between(0.91, 0.98).all()


@pytest.mark.parametrize("kind", [AdditiveRegressor, AdditiveClassifier])
def test_monotony_holds_exactly_with_pairs_and_against_the_data(kind):
    X, rng = uniform(2000)
    X["d"] = rng.choice([*"xyz"], 2000)
    links = 3 * X["a"] * X["b"] + np.sin(9 * X["a"]) + (X["d"] == "x") * np.cos(7 * X["c"]) - 1
    has_classes = kind is AdditiveClassifier
    y = rng.random(2000) < expit(2 * links) if has_classes else links + rng.normal(0, 0.2, 2000)
    pairs = [("a", "b"), ("c", "d"), ("a", "c")]
    model = kind(monotonic_cst={"a": 1, "c": -1}, interactions=pairs).fit(X, y)
    for column, sign in model.monotonic_cst.items():
        rows = X[:40].loc[np.repeat(range(40), 500)]
        rows[column] = np.tile(np.linspace(-0.1, 1.1, 500), 40)
        answers = model.predict_proba(rows)[:, 1] if has_classes else model.predict(rows)
        assert (sign * np.diff(answers.reshape(40, 500)) >= 0).all()
    assert model.score(X, y) > 0.6


def test_a_monotone_curve_is_near_the_isotonic_regression():
    X, rng = uniform(3000, "a")
    y = 4 * X["a"] + np.sin(12 * X["a"]) + rng.normal(0, 0.1, 3000)
    found = AdditiveRegressor(monotonic_cst=[1]).fit(X, y).predict(X)
    assert error(found, IsotonicRegression().fit_transform(X["a"], y)) < 0.03


def test_the_unit_of_the_weights_and_the_threads_do_not_matter():
    X, rng = uniform(3000)
    y, weights = X["a"] * X["b"] + rng.normal(0, 0.1, 3000), rng.random(3000)
    expected = AdditiveRegressor(n_threads=1).fit(X, y, weights).predict(X)
    assert (AdditiveRegressor(n_threads=3).fit(X, y, weights).predict(X) == expected).all()
    assert error(AdditiveRegressor().fit(X, y, 1e6 * weights).predict(X), expected) < 1e-4


def test_a_table_that_is_sampled_is_finished_on_all_its_rows(monkeypatch):
    monkeypatch.setattr("shoal.additive.training.fitting._MOST_SAMPLED_ROWS", 1000)
    X, rng = uniform(40_000)
    truth = np.sin(6 * X["a"]) + 4 * X["b"] * X["c"]
    model = AdditiveRegressor().fit(X, truth + rng.normal(size=40_000))
    assert error(model.predict(X), truth) < 0.05
    assert model.effects().query("term == 'a'")["value"].max() == X["a"].max()


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0]], [2.0]),
        ([[0.0], [1.0], [2.0]], [5.0] * 3),
        (np.c_[np.full(30, np.nan), np.ones(30), np.arange(30.0)], 1e-200 * np.arange(30.0)),
        (np.c_[np.arange(30.0) * 1e300, np.arange(30.0) * 1e-300], np.arange(30.0)),
    ],
)
@pytest.mark.parametrize("loss", [{}, {"loss": "poisson"}, {"loss": "quantile", "quantile": 0.5}])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_degenerate_tables(X, y, loss):
    model = AdditiveRegressor(**loss).fit(X, y)
    assert error(model.predict(X) / max(y), np.divide(y, max(y))) < 0.1
    assert np.isfinite(model.predict_interval(X)).all()
    assert np.isfinite(model.effects()[["lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"interactions": -1}, {}, "interactions"),
        ({"interactions": "all"}, {}, "must be 'auto'"),
        ({"interactions": [("a", "a")]}, {}, "with itself"),
        ({"interactions": [("a", "z")]}, {}, "not among the columns"),
        ({"monotonic_cst": {"a": 2}}, {}, "1, -1 or 0"),
        ({"monotonic_cst": {"text": 1}}, {}, "no order"),
        ({"monotonic_cst": [1]}, {}, "each of the 4 columns"),
        ({"loss": "quantile"}, {}, "needs a quantile"),
        ({"loss": "gamma"}, {}, "above 0"),
        ({}, {"exposure": np.ones(20)}, "needs the poisson"),
        ({"loss": "poisson"}, {"exposure": np.zeros(20)}, "above 0 wherever y is"),
        ({"loss": "poisson"}, {"exposure": -np.ones(20)}, "not be negative"),
        ({"loss": "poisson"}, {"exposure": np.ones(19)}, "shape"),
    ],
)
def test_mistakes(settings, arguments, message):
    X = uniform(20)[0].assign(text=[*"xy"] * 10)
    with pytest.raises(ValueError, match=message):
        AdditiveRegressor(**settings).fit(X, np.arange(20), **arguments)


def test_what_is_refused():
    X = uniform(303)[0]
    with pytest.raises(ValueError, match="needs two classes"):
        AdditiveClassifier(monotonic_cst={"a": 1}).fit(X, np.arange(303) % 3)
    with pytest.raises(ValueError, match="the most is 1,000"):
        AdditiveClassifier().fit(uniform(3003)[0], np.arange(3003) % 1001)
    with pytest.raises(TypeError, match="sparse"):
        AdditiveRegressor().fit(sparse.csr_array(X), X["a"])


def test_progress(capsys):
    X = uniform(100)[0]
    AdditiveRegressor(verbose=True).fit(X, X["a"])
    assert "Additive model" in capsys.readouterr().err
