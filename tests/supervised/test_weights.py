"""Weights, copies and counts, for every model of a table."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import shoal
from shoal.rows.opening import open_rows
from shoal.supervised import weights as module
from shoal.supervised.weights import design_effect, squares_by_weight, write_out_counts

REGRESSORS = [shoal.AdditiveRegressor, shoal.ShoalRegressor, shoal.FourierRegressor]
CLASSIFIERS = [
    shoal.AdditiveClassifier,
    shoal.ShoalClassifier,
    shoal.FourierClassifier,
    shoal.BoltzmannClassifier,
]
LABEL_SETS = [shoal.ShoalClassifier, shoal.BoltzmannClassifier]
each_model = pytest.mark.parametrize(
    ("kind", "target"),
    [(kind, "number") for kind in REGRESSORS]
    + [(kind, "class") for kind in CLASSIFIERS]
    + [(kind, "labels") for kind in LABEL_SETS],
)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def table(n_rows, target="number", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 3))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(size=n_rows)
    labels = np.c_[y > 0, X[:, 2] + rng.normal(size=n_rows) > 0]
    return X, {"number": y, "class": y > 0, "labels": labels}[target], rng


def answers(model, X):
    """Predictions, and any bounds, side by side."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    bounds = model.predict_interval(X) if hasattr(model, "predict_interval") else []
    return np.column_stack([model.predict(X), *bounds])


def assert_alike(found, expected):
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.02 * expected.std(axis=0).mean()


def covered(model, X, y):
    lower, upper = model.predict_interval(X)
    return np.mean((lower <= y) & (y <= upper))


@each_model
@pytest.mark.parametrize("seed", range(2))
def test_the_unit_of_the_weights_does_not_matter(kind, target, seed):
    X, y, rng = table(150, target, seed)
    weights, factor = rng.integers(1, 5, 150), rng.choice([1e-4, 0.37, 1.01, 3, 1e5])
    one, other = (kind(random_state=0).fit(X, y, own) for own in (weights, factor * weights))
    assert_alike(answers(other, X), answers(one, X))


@each_model
@pytest.mark.parametrize("seed", range(2))
def test_repeating_a_table_adds_nothing(kind, target, seed):
    X, y, rng = table(150, target, seed)
    rows = np.tile(np.arange(150), rng.integers(2, 6))
    once, repeated = kind(random_state=0).fit(X, y), kind(random_state=0).fit(X[rows], y[rows])
    assert_alike(answers(repeated, X), answers(once, X))


@pytest.mark.parametrize("kind", REGRESSORS[:2])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.integers(1, 5, 800),
        lambda rng: rng.integers(1, 200, 800),
        lambda rng: rng.lognormal(0, 1.2, 800),
    ],
    ids=["1 to 4", "1 to 199", "log-normal"],
)
def test_arbitrary_weights_are_not_fresh_evidence(kind, draw):
    X, y, rng = table(4800)
    model = kind().fit(X[:800], y[:800], draw(rng))
    assert model.score(X[800:], y[800:]) > 0.55  # The truth has 0.63.
    assert 0.9 < covered(model, X[800:], y[800:]) < 0.995


def test_inverse_variances_are_worth_all_the_rows():
    X, _, rng = table(1000)
    truth, deviations = np.sin(3 * X[:, 0]), rng.lognormal(0, 1, 1000)
    y = truth + deviations * rng.normal(size=1000)
    assert shoal.AdditiveRegressor().fit(X, y, deviations**-2).score(X, truth) > 0.95


def test_one_heavy_row_does_not_silence_the_rest():
    X, _, rng = table(1000)
    y = 3 * X[:, 0] + np.sin(3 * X[:, 1]) + rng.normal(0, 0.1, 1000)
    model = shoal.AdditiveRegressor().fit(X, y, np.r_[3000.5, np.ones(999)])
    assert (model.score(X, y) > 0.98, covered(model, X, y) > 0.9) == (True, True)


def test_the_design_effect_gives_kishs_number_or_that_of_the_rows():
    rng = np.random.default_rng(0)
    w, r = rng.exponential(size=10**5), rng.normal(size=10**5)
    worth = w.sum() / design_effect(squares_by_weight(w, r**2))
    assert worth == pytest.approx(w.sum() ** 2 / (w @ w), rel=0.03)
    assert w.sum() / design_effect(squares_by_weight(w, r**2 / w)) == pytest.approx(10**5, rel=0.03)


@pytest.mark.parametrize("kind", CLASSIFIERS[:3])
def test_a_whole_class_weight_is_like_any_other(kind):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (6000, 4))
    y = (rng.random(6000) < expit(X[:, 0] - 3)).astype(int)
    model = kind(class_weight={1: 10}, random_state=0).fit(X[:1500], y[:1500])
    best = roc_auc_score(y[1500:], X[1500:, 0])
    assert roc_auc_score(y[1500:], model.decision_function(X[1500:])) > best - 0.04


@pytest.mark.parametrize("kind", CLASSIFIERS[:3])
def test_balanced_counts_weights(kind):
    X, y, _ = table(400, "class")
    model = kind(class_weight="balanced", random_state=0).fit(X, y, np.where(y, 1, 30))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.05)


def counted(n_rows):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(n_rows, 3))
    chances = expit(np.sin(2 * X).sum(axis=1) - X[:, 0] * X[:, 1] / 2)
    cells = pd.DataFrame(np.c_[X, rng.random(n_rows) < chances]).value_counts().reset_index()
    return X, chances, cells.to_numpy()


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("unit", [1, 0.7, 1 / 4000])
def test_a_table_of_counts_keeps_its_worth(kind, unit):
    X, chances, cells = counted(4000)
    model = kind(random_state=0).fit(cells[:, :3], cells[:, 3], unit * cells[:, 4])
    found = np.tile(model.predict_proba(X)[:, 1], 2)
    y, weights = np.repeat([1, 0], 4000), np.r_[chances, 1 - chances]
    best = log_loss(y, np.tile(chances, 2), sample_weight=weights)
    assert log_loss(y, found, sample_weight=weights) < best + 0.006


def test_the_bands_of_a_table_of_counts_are_those_of_its_rows():
    _, _, cells = counted(4000)
    rows = cells.repeat(cells[:, 4], axis=0)
    widths = [
        shoal.AdditiveClassifier(interactions=0).fit(*given).effects().eval("upper - lower")
        for given in ((cells[:, :3], cells[:, 3], cells[:, 4]), (rows[:, :3], rows[:, 3]))
    ]
    np.testing.assert_allclose(*widths, rtol=0.01)


def test_only_a_table_of_counts_is_written_out_and_only_so_far(monkeypatch):
    X, y, rng = table(300, "class")
    survey = rng.integers(2, size=(300, 4))
    for inputs in (X, survey):
        rows = open_rows(inputs, y, rng.integers(1000, 5000, 300))
        assert write_out_counts(rows) is rows
    arms = open_rows(survey[:, :1], X[:, 0], rng.integers(1000, 5000, 300))
    assert write_out_counts(arms) is arms
    monkeypatch.setattr(module, "MOST_WRITTEN_ROWS", 1000)
    _, _, cells = counted(4000)
    n_rows, total = write_out_counts(
        open_rows(cells[:, :3], cells[:, 3], 1e9 * cells[:, 4])
    ).count()
    assert (n_rows, total) == (pytest.approx(1000, abs=54), pytest.approx(4e12))
