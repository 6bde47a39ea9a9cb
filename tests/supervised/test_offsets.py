"""Exposures, offsets, and premiums that add up."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import cross_val_predict

import shoal
from shoal.losses import Tweedie
from shoal.supervised.arguments import open_training_rows
from shoal.supervised.decoding import reported_loss, summed_loss
from shoal.supervised.examples import read_examples

RNG = np.random.default_rng(0)
N = 3000
X = pd.DataFrame({"a": RNG.uniform(-1, 1, N), "years": RNG.uniform(5, 30, N)})
X["known"] = RNG.normal(3, 1.5, N)
EFFECT = np.sin(3 * X["a"]) / 2
CLAIMS = RNG.poisson(X["years"] * np.exp(EFFECT + X["known"] - 6))
each_kind = pytest.mark.parametrize("kind", [shoal.AdditiveRegressor, shoal.ShoalRegressor])


@each_kind
def test_named_columns_are_remembered_and_are_not_inputs(kind, tmp_path):
    shoal.save(
        kind(loss="poisson").fit(X, CLAIMS, exposure="years", offset="known"), tmp_path / "m"
    )
    model = shoal.load(tmp_path / "m")
    assert list(model.feature_names_in_) == ["a"]
    rates = model.predict(X[["a"]], exposure=1, offset=0)
    assert np.std(np.log(rates) - EFFECT) < 0.05
    np.testing.assert_allclose(model.predict(X), rates * X["years"] * np.exp(X["known"]))
    assert model.predict(X).sum() == pytest.approx(CLAIMS.sum())
    lower, upper = model.predict_interval(X)
    assert np.mean((lower <= CLAIMS) & (upper >= CLAIMS)) > 0.95
    additive = getattr(model, "additive_", model)
    np.testing.assert_allclose(np.exp(additive.explain(X).sum(axis=1)), additive.predict(X))
    assert additive.plot_explanation(X[:1]).get_yticklabels()[0].get_text().startswith(("e", "o"))
    with pytest.raises(ValueError, match="needs a column 'years', or exposure="):
        model.predict(X.drop(columns="years"))


@each_kind
def test_an_array_must_be_given_again(kind):
    inputs = X[["a"]]
    model = kind(loss="poisson").fit(inputs, CLAIMS, exposure=X["years"], offset=X["known"])
    for call in (model.predict, model.predict_interval, lambda X: model.score(X, CLAIMS)):
        with pytest.raises(ValueError, match="needs exposure="):
            call(inputs)
    with pytest.raises(ValueError, match="needs offset="):
        model.predict(inputs, exposure=1)


def test_cross_validation_with_a_named_exposure():
    model = shoal.AdditiveRegressor(loss="poisson")
    found = cross_val_predict(model, X, CLAIMS, cv=3, params={"exposure": "years"})
    assert found.sum() == pytest.approx(CLAIMS.sum(), rel=0.05)


@each_kind
@pytest.mark.parametrize("loss", [{}, {"loss": "quantile", "quantile": 0.5}])
def test_an_offset_is_added_to_the_prediction(kind, loss):
    inputs, offset, y = X[["a"]], 1e3 * X["known"], EFFECT + RNG.normal(0, 0.2, N)
    model = kind(**loss).fit(inputs, y + offset, offset=offset)
    assert np.sqrt(np.mean((model.predict(inputs, offset=offset) - offset - EFFECT) ** 2)) < 0.04
    lower, upper = model.predict_interval(inputs, offset=offset)
    assert np.mean((lower <= y + offset) & (y + offset <= upper)) == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("kind", [shoal.AdditiveClassifier, shoal.ShoalClassifier])
def test_an_offset_is_added_to_the_log_odds(kind):
    links = 3 * EFFECT + X["known"] - 3
    model = kind().fit(X[["a", "known"]], RNG.random(N) < expit(links), offset="known")
    found = model.decision_function(X[["a", "known"]])
    assert np.sqrt(np.mean((found - links) ** 2)) < 0.2
    np.testing.assert_allclose(model.predict_proba(X[["a"]], offset=X["known"])[:, 1], expit(found))
    with pytest.raises(ValueError, match="offset needs two classes"):
        kind().fit(X, np.arange(N) % 3, offset="known")


@pytest.mark.parametrize(
    "kind", [shoal.AdditiveRegressor, shoal.ShoalRegressor, shoal.FourierRegressor]
)
@pytest.mark.parametrize("loss", ["gamma", "tweedie"])
def test_premiums_add_up_to_the_claims(kind, loss):
    amounts = RNG.lognormal(7 + 3 * EFFECT, 1.3) * (CLAIMS + (loss == "gamma"))
    weights = RNG.uniform(1, 3, N)
    model = kind(loss=loss, random_state=0).fit(X, amounts, weights)
    assert weights @ model.predict(X) == pytest.approx(weights @ amounts, rel=1e-4)


def test_the_summary_gives_the_deviance_in_the_users_units():
    amounts = 700 * RNG.gamma(CLAIMS + 1e-12, 1.0) * (CLAIMS > 0)
    rows, roles = open_training_rows(
        X, amounts, None, exposure="years", offset="known", n_threads=1
    )
    examples = read_examples(rows, roles, Tweedie())
    block, outputs = examples.rows.block, RNG.normal(size=(N, 1))
    rates = np.exp(outputs[:, 0] * examples.target_scale + examples.target_shift + X["known"])
    expected = mean_tweedie_deviance(
        amounts / X["years"], rates, sample_weight=X["years"], power=1.5
    )
    found = reported_loss(examples, block, summed_loss(examples, block, outputs))
    assert found == pytest.approx(expected * X["years"].mean())
