"""`FourierRegressor` with each loss, on rows whose true answer is known."""

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone

import shoal
from reference.calculus import finite_differences
from shoal import FourierRegressor

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (4000, 2))
MEANS = 3 * np.exp(np.sin(X[:, 0]) + X[:, 1] / 4)
DRAWS = {
    "poisson": RNG.poisson(MEANS),
    "gamma": RNG.gamma(4, MEANS / 4),
    "tweedie": RNG.gamma(2 * RNG.poisson(MEANS / 2), 1),
}
SMALL = {"n_units": 3, "n_elements": 3, "random_state": 0}
FIXED = SMALL | {"frequency_penalty": 3, "amplitude_penalty": 3}


@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
@pytest.mark.parametrize("loss", DRAWS)
def test_a_log_link_finds_the_mean(loss, solver):
    predictions = FourierRegressor(**FIXED, loss=loss, solver=solver).fit(X, DRAWS[loss]).predict(X)
    assert np.sqrt(np.mean(np.log(predictions / MEANS) ** 2)) < 0.07


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.95])
def test_the_quantile_follows_a_spread_that_varies(quantile):
    model = FourierRegressor(loss="quantile", quantile=quantile, random_state=0)
    predictions = model.fit(X, DRAWS["gamma"]).predict(X)
    truth = stats.gamma.ppf(quantile, 4, scale=MEANS / 4)
    assert np.median(abs(predictions / truth - 1)) < 0.09  # Seeds give 0.06 to 0.08 for 0.1.
    assert np.mean(DRAWS["gamma"] < predictions) == pytest.approx(quantile, abs=0.01)


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
@pytest.mark.parametrize("loss", ["gamma", "quantile"])
def test_the_targets_unit_changes_nothing(loss, unit):
    model = FourierRegressor(**FIXED, loss=loss, dtype="float64", tol=0.1)
    model.set_params(quantile=0.5 if loss == "quantile" else None)
    expected = model.fit(X, DRAWS["gamma"]).predict(X)
    found = model.fit(X, unit * DRAWS["gamma"]).predict(X)
    np.testing.assert_allclose(found / unit, expected, rtol=1e-4)


def test_rare_events_and_a_tiny_spread():
    rare = np.random.default_rng(1).poisson(MEANS / 60)
    predictions = FourierRegressor(**SMALL, loss="poisson").fit(X, rare).predict(X)
    assert np.corrcoef(predictions, MEANS)[0, 1] > 0.9
    steady = 1000 + MEANS / 1000
    assert FourierRegressor(**FIXED, loss="gamma").fit(X, steady).score(X, steady) > 0.99


def test_exposure_is_a_weight_on_the_rate():
    rng = np.random.default_rng(2)
    exposure = rng.uniform(0.05, 2, len(X))
    counts = rng.poisson(MEANS * exposure)
    rates = FourierRegressor(**FIXED, loss="poisson").fit(X, counts / exposure, exposure).predict(X)
    assert rates @ exposure == pytest.approx(counts.sum(), rel=0.005)


def test_slopes_pruning_and_saving_with_a_log_link(tmp_path):
    both = np.c_[DRAWS["poisson"], DRAWS["tweedie"]]
    model = FourierRegressor(**FIXED, loss="tweedie", power=1.2, dtype="float64").fit(X, both)
    expected = finite_differences(lambda row: model.predict([row])[0], X[0])
    np.testing.assert_allclose(model.input_gradient(X[:1])[0], expected, rtol=1e-5)
    pruned = model.prune(X, both)
    assert pruned.n_parameters_ < model.n_parameters_
    assert pruned.score(X, both) > model.score(X, both) - 0.03
    shoal.save(pruned, tmp_path / "m")
    loaded = shoal.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X), pruned.predict(X))
    assert (loaded.loss, loaded.power) == ("tweedie", 1.2)


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("poisson", [1, -1, 2], r"at least 0 for the poisson loss, but y\[1\] is -1"),
        ("gamma", [1, 2, 0], r"above 0 for the gamma loss, but y\[2\] is 0"),
        ("tweedie", [0, 0, 0], "a mean above 0"),
    ],
)
def test_targets_that_a_loss_cannot_take(loss, y, message):
    with pytest.raises(ValueError, match=message):
        FourierRegressor(loss=loss).fit(X[:3], y)


def test_a_row_without_weight_may_hold_any_target():
    y, weights = DRAWS["gamma"].copy(), np.r_[0, np.ones(len(X) - 1)]
    model = FourierRegressor(**FIXED, loss="gamma", tol=0.1)
    expected = model.fit(X, y, weights).predict(X)
    y[0] = -1e300
    np.testing.assert_array_equal(model.fit(X, y, weights).predict(X), expected)


def test_a_changed_loss_takes_effect_at_the_next_fit():
    model = FourierRegressor(**FIXED, loss="poisson", tol=0.1).fit(X, DRAWS["poisson"])
    expected = model.predict(X)
    model.set_params(loss="squared", warm_start=True)
    np.testing.assert_array_equal(model.predict(X), expected)
    with pytest.raises(ValueError, match="cannot go from the poisson loss to the squared loss"):
        model.fit(X, DRAWS["poisson"])
    with pytest.warns(UserWarning, match="squared loss ignores quantile"):
        clone(model).set_params(quantile=0.9).fit(X, MEANS)
