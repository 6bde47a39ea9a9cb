"""The blend's reasons, and its monotone columns."""

from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest

import shoal

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (3000, 4)), columns=["a", "b", "c", "idle"])
X["kind"] = pd.Categorical.from_codes(RNG.integers(3, size=3000), ["low", "mid", "high"], True)
TRUTH = 4 * X["a"] * X["b"] * X["c"] + X["a"] * X["kind"].cat.codes + np.sin(3 * X["b"])
y = TRUTH + RNG.normal(0, 0.2, 3000)


def by_enumeration(link, rows, background):
    """Shapley values, from the mean link over the background for every set of known columns."""
    n_columns, found = rows.shape[1], np.zeros(rows.shape)
    repeated = rows.iloc[np.arange(len(rows)).repeat(len(background))].reset_index(drop=True)
    others = pd.concat([background] * len(rows), ignore_index=True)
    for known in map(np.array, product([False, True], repeat=n_columns)):
        mixed = others.assign(**repeated.loc[:, known])
        value, size = link(mixed).reshape(len(rows), -1).mean(axis=1)[:, None], known.sum()
        found[:, known] += value / (max(size, 1) * comb(n_columns, size))
        found[:, ~known] -= value / (max(n_columns - size, 1) * comb(n_columns, size))
    return found


@pytest.mark.parametrize("has_classes", [False, True])
def test_reasons_are_near_shapley_values(has_classes):
    model = (
        shoal.ShoalClassifier().fit(X, y > 0) if has_classes else shoal.ShoalRegressor().fit(X, y)
    )
    link = model.decision_function if has_classes else model.predict
    reasons = model.explain(X[:30])
    assert (list(reasons), model.additive_share_ < 0.5) == (["intercept", *X], True)
    np.testing.assert_allclose(reasons.sum(axis=1), link(X[:30]), atol=1e-9)
    np.testing.assert_allclose(model.explain(X[7:8]), reasons[7:8], atol=1e-4)
    exact = by_enumeration(link, X[:30], X[-600:])
    assert np.linalg.norm(reasons[list(X)] - exact) < 0.15 * np.linalg.norm(exact)
    sizes = abs(model.explain(X[:500])[list(X)]).mean()
    np.testing.assert_allclose(model.feature_importances_, sizes / sizes.sum(), atol=0.04)


def test_reasons_for_many_classes_and_for_an_exposure():
    model = shoal.ShoalClassifier().fit(X[:600], np.digitize(y[:600], [-0.5, 0.5]))
    found = model.explain(X[:5]).sum(axis=1).unstack()
    np.testing.assert_allclose(found, model.decision_function(X[:5]), atol=1e-9)
    table = X[:600].assign(years=RNG.uniform(1, 3, 600))
    counts = RNG.poisson(table["years"] * np.exp(TRUTH[:600] / 2))
    model = shoal.ShoalRegressor(loss="poisson").fit(table, counts, exposure="years")
    reasons = model.explain(table[:5])
    assert list(reasons) == ["intercept", *X, "exposure"]
    np.testing.assert_allclose(np.exp(reasons.sum(axis=1)), model.predict(table[:5]))


@pytest.mark.parametrize("kind", ["squared", "poisson", "classes"])
def test_the_blend_is_monotone(kind, tmp_path):
    table = X.assign(debt=RNG.random(3000))
    link = (
        3 * X["a"] * X["b"] * X["c"]
        + 0.3 * X["kind"].cat.codes
        - table["debt"]
        + 0.2 * np.sin(20 * table["debt"])
    )
    signs, noisy = {"kind": 1, "debt": -1}, link + RNG.normal(0, 0.3, 3000)
    if kind == "classes":
        model = shoal.ShoalClassifier(monotonic_cst=signs).fit(table, noisy > 0)
    else:
        targets = noisy if kind == "squared" else RNG.poisson(5 * np.exp(link))
        model = shoal.ShoalRegressor(loss=kind, monotonic_cst=signs).fit(table, targets)
    assert model.summary().loc["additive", "excess"] > 0.05
    shoal.save(model, tmp_path / "m")
    model = shoal.load(tmp_path / "m")
    predict = model.decision_function if kind == "classes" else model.predict
    for name, values in (("kind", ["low", "mid", "high"]), ("debt", np.linspace(1.2, -0.2, 60))):
        found = np.array([predict(table[:100].assign(**{name: value})) for value in values])
        assert (np.diff(found, axis=0) >= 0).all()
        assert (found[-1] > found[0]).all()


def test_a_blend_whose_columns_are_all_monotone():
    model = shoal.ShoalRegressor(monotonic_cst=[1]).fit(X[["b"]], y)
    assert (np.diff(model.predict(X[["b"]].sort_values("b"))) >= 0).all()


def test_networks_go_on_while_their_loss_falls(monkeypatch):
    cards = pd.DataFrame(RNG.integers(9, size=(6000, 4)))
    has_pair = cards.nunique(axis=1) < 4
    losses = []
    for most in (1, 3):
        monkeypatch.setattr("shoal.neural.training._MOST_CYCLES", most)
        losses.append(shoal.ShoalClassifier().fit(cards, has_pair).summary().iloc[1, 1])
    assert losses[1] < 0.6 * losses[0]


def test_a_column_may_be_called_intercept():
    table = X[:100].rename(columns={"idle": "intercept"})
    assert shoal.ShoalRegressor().fit(table, y[:100]).explain(table).columns.is_unique
