"""Groups and time: declared, found, and absent."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupKFold, cross_val_score

import shoal
from shoal.rows.opening import open_rows
from shoal.supervised.clusters import as_clusters, intraclass_correlation
from shoal.supervised.keys import keys_of
from shoal.supervised.splits import Folds, held_in_turn, split_off_latest

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore::shoal.ExtrapolationWarning",
    "ignore:.*training never saw",
)
REGRESSORS = [shoal.AdditiveRegressor, shoal.ShoalRegressor, shoal.FourierRegressor]


def panel(n_people, seed, n_visits=6):
    """Three traits and a hidden level for each person. The best RMSE for a new one is 1.04."""
    rng = np.random.default_rng(seed)
    who = np.arange(n_people).repeat(n_visits)
    X = pd.DataFrame(rng.uniform(-2, 2, (n_people, 3))[who], columns=[*"abc"])
    X["dose"] = rng.uniform(-2, 2, len(who))
    y = X["a"] + np.sin(3 * X["dose"]) + rng.normal(size=n_people)[who]
    return X, y + rng.normal(0, 0.3, len(who)), who + 10_000 * seed


def walk(seed, n_rows=750):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"day": pd.date_range("2021", periods=n_rows), "x": rng.normal(size=n_rows)})
    return X, X["x"] + rng.normal(0, 0.2, n_rows).cumsum() + rng.normal(0, 0.5, n_rows)


def covered(model, X, y):
    lower, upper = model.predict_interval(X)
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("how", ["array", "numbers", "text", "found"])
def test_new_people_are_predicted_and_covered(kind, how):
    (X, y, who), (X_new, y_new, others) = panel(120, 0), panel(600, 1)
    model = kind(random_state=0)
    if how == "array":
        model.fit(X, y, groups=who)
    elif how == "found":
        with pytest.warns(UserWarning, match="same value in column '[abc]'.*--groups"):
            model.fit(X, y)
    else:
        spelt = str if how == "text" else int
        X["id"], X_new["id"] = who.astype(spelt), others.astype(spelt)
        model.fit(X.astype({"id": "category"}) if how == "text" else X, y, groups="id")
    error = root_mean_squared_error(y_new, model.predict(X_new))
    assert error < (1.4 if kind is shoal.FourierRegressor else 1.16)
    if kind is not shoal.FourierRegressor:
        assert 0.9 < covered(model, X_new, y_new) < 0.99
    if kind is shoal.ShoalRegressor:
        assert model.summary().loc["blend", "RMSE"] == pytest.approx(error, rel=0.15)


@pytest.mark.parametrize(
    "kind",
    [
        shoal.AdditiveClassifier,
        shoal.ShoalClassifier,
        shoal.FourierClassifier,
        shoal.BoltzmannClassifier,
    ],
)
def test_a_persons_class_is_not_learned_by_heart(kind):
    (X, _, who), (X_new, _, _) = panel(100, 0), panel(300, 1)
    y = np.random.default_rng(0).random(100).repeat(6) < 0.5
    chances = kind(random_state=0).fit(X, y, groups=who).predict_proba(X_new)
    assert log_loss(np.arange(1800) % 2, chances) < 0.75  # A coin has 0.69.


@pytest.mark.parametrize("kind", REGRESSORS[:2])
def test_known_people_keep_their_own_level_and_get_narrower_intervals(kind, tmp_path):
    X, y, who = panel(120, 0, n_visits=10)
    X["id"], is_later = who, np.arange(1200) % 10 >= 7
    shoal.save(kind().fit(X[~is_later], y[~is_later], groups=X["id"][~is_later]), tmp_path / "m")
    model = shoal.load(tmp_path / "m")
    assert model.schema_.roles.groups == "id"
    assert root_mean_squared_error(y[is_later], model.predict(X[is_later])) < 0.45
    assert 0.88 < covered(model, X[is_later], y[is_later]) < 0.995


def test_a_curve_that_varies_within_groups_keeps_its_precision_and_the_others_lose_theirs():
    X, y, who = panel(60, 0, n_visits=30)
    effects = shoal.AdditiveRegressor().fit(X, y, groups=who).effects().astype({"value": float})
    dose, a = (effects.query(f"term == '{name}'") for name in ("dose", "a"))
    assert np.std(dose["effect"] - np.sin(3 * dose["value"])) < 0.15
    truth = a["value"] - X["a"].mean()
    assert ((a["lower"] <= truth) & (truth <= a["upper"])).mean() > 0.8


@pytest.mark.parametrize("kind", REGRESSORS[:2])
def test_later_dates_are_covered_and_the_interval_grows(kind):
    shares = []
    for seed in range(6):
        X, y = walk(seed)
        with pytest.warns(UserWarning, match="close in column 'day'.*--time"):
            model = kind().fit(X[:600], y[:600])
        shares.append(covered(model, X[600:], y[600:]))
        lower, upper = model.predict_interval(X[600:].assign(x=0.0))
        assert (upper - lower)[-1] > 1.05 * (upper - lower)[0]
    assert np.mean(shares) > 0.85


def test_declared_times_do_no_harm_to_independent_rows():
    X, _ = walk(0)
    truth = np.sin(2 * X["x"]) + np.arange(750) / 500
    y = truth + np.random.default_rng(1).normal(0, 0.5, 750)
    errors = [
        root_mean_squared_error(truth, shoal.AdditiveRegressor().fit(X, y, times=times).predict(X))
        for times in (None, "day")
    ]
    assert errors[1] < 1.1 * errors[0]


@pytest.mark.parametrize("seed", range(8))
def test_nothing_is_found_in_independent_rows(seed):
    """An age recurs, a code has a curve that the pilot cannot follow, and the rows are sorted."""
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([80, 400, 2000])
    X = pd.DataFrame(
        {
            "row": np.arange(n_rows),
            "age": rng.integers(18, 90, n_rows),
            "angle": rng.uniform(0, 20, n_rows).round(1),
            "born": pd.Timestamp("1950") + pd.to_timedelta(rng.integers(15_000, size=n_rows), "D"),
            "town": pd.Categorical(rng.integers(40, size=n_rows)),
        }
    )
    y = X["age"] / 20 + np.sin(X["angle"]) + X["born"].dt.year / 20 + rng.standard_t(3, n_rows)
    roles = shoal.AdditiveRegressor(interactions=0).fit(X, y).schema_.roles
    assert (roles.groups, roles.times) == (None, None)


def test_a_named_pair_overrules_a_finding_but_not_the_users_groups():
    X, y, who = panel(40, 0)
    X = X[["dose"]].assign(id=pd.Categorical(who))
    model = shoal.AdditiveRegressor(interactions=[("dose", "id")])
    assert "dose × id" in model.fit(X, y).term_names_
    with pytest.raises(ValueError, match="holds the groups"):
        model.fit(X, y, groups="id")


def test_early_stopping_and_pruning_hold_out_whole_groups():
    X, _, who = panel(100, 0)
    y = np.random.default_rng(0).normal(size=100).repeat(6)
    weak = {"frequency_penalty": 0.01, "amplitude_penalty": 0.01, "random_state": 0}
    model = shoal.FourierRegressor(early_stopping=True, validation_fraction=0.3, **weak)
    assert model.fit(X, y, groups=who).validation_errors_.min() > 0.5
    model.set_params(early_stopping=False, max_iter=1000).fit(X, y)
    assert model.score(X, y) > 0.8 > model.prune(X, y, groups=who).pruning_scores_[0]


def test_folds_keep_groups_whole_and_times_together():
    X, y, who = panel(100, 0)
    rng = np.random.default_rng(0)
    rows = as_clusters(open_rows(X.to_numpy(), y.to_numpy(), groups=keys_of(who)))
    held = Folds.of(rows, rng).held
    assert (pd.Series(held.folds).groupby(held.groups).nunique() == 1).all()
    assert (np.sum(held_in_turn(held, 5, 600, 0), axis=0) <= 1).all()

    times = rng.permutation(30_000).astype(float)
    rows = open_rows(times[:, None], times, times=times)
    folds = Folds.of(as_clusters(rows), rng)
    ends = pd.Series(folds.held.y).groupby(folds.held.folds).agg(["min", "max", "size"])
    assert (ends["max"] - ends["min"] + 1 == ends["size"]).all()
    assert folds.held.y[folds.is_scored].min() > 27_000
    kept, latest = (part.block.y for part in split_off_latest(rows, 0.2))
    assert (kept.max(), latest.min()) == (23_999, 24_000)


def test_the_intraclass_correlation_is_that_of_all_pairs():
    rng = np.random.default_rng(0)
    numbers = rng.integers(30, size=200)
    values = rng.normal(size=30)[numbers] + rng.normal(size=200)
    values -= values.mean()
    is_pair = (numbers[:, None] == numbers) & ~np.eye(200, dtype=bool)
    expected = np.outer(values, values)[is_pair].mean() / values.var()
    assert intraclass_correlation(values[None], numbers)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": "nobody"}, "names 'nobody', which is not one of"),
        ({"groups": np.arange(59)}, r"groups must have shape \(60,\)"),
        ({"groups": [None, *range(59)]}, "no value in row 0"),
        ({"groups": ["all"] * 60}, "at least two"),
        ({"times": np.zeros(60)}, "at least two"),
        ({"times": np.r_[np.inf, np.arange(59.0)]}, "times must be finite"),
        ({"times": ["soon"] * 60}, "Text must be dates"),
    ],
)
@pytest.mark.parametrize("kind", REGRESSORS)
def test_mistakes(kind, arguments, message):
    X, y, _ = panel(10, 0)
    with pytest.raises(ValueError, match=message):
        kind().fit(X, y, **arguments)


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("role", ["groups", "times"])
@pytest.mark.parametrize("n_values", [2, 3, 7])
def test_very_few_groups_or_times(kind, role, n_values):
    X, y, _ = panel(300, 0, n_visits=1)
    model = kind(random_state=0).fit(X, y, **{role: np.arange(300) % n_values})
    assert model.score(X, y) > 0.4


@pytest.mark.parametrize("kind", REGRESSORS)
def test_scikit_learn_routes_a_splitters_groups_to_the_fit(kind):
    X, y, who = panel(60, 0)
    with config_context(enable_metadata_routing=True):  # Without them, the fits would warn.
        scores = cross_val_score(
            kind(random_state=0), X, y, cv=GroupKFold(2), params={"groups": who}
        )
    assert scores.min() > 0


def test_a_checkpoint_knows_its_groups(tmp_path):
    X, y, who = panel(20, 0)
    for kind in (shoal.ShoalClassifier, shoal.FourierClassifier, shoal.BoltzmannClassifier):
        path = tmp_path / kind.__name__
        kind(random_state=0).fit(X, y > 0, groups=who, checkpoint=path)
        with pytest.raises(ValueError, match="other data"):
            kind(random_state=0).fit(X, y > 0, groups=who // 2, checkpoint=path)


def test_a_new_group_is_named_as_the_table_has_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": np.arange(30).repeat(4), "x": rng.normal(size=120)})
    model = shoal.AdditiveRegressor().fit(X, X["x"] + rng.normal(size=120), groups="id")
    with pytest.warns(UserWarning, match="such as 99\\."):
        model.predict(X.assign(id=99))


def test_a_column_that_nearly_names_the_classes_is_not_taken_for_groups():
    rng = np.random.default_rng(0)
    route = rng.integers(60, size=1500)
    X = pd.DataFrame({"distance": rng.random(60)[route], "hour": rng.random(1500)})
    model = shoal.AdditiveClassifier(random_state=0).fit(X[:1000], route[:1000] // 2)
    assert model.schema_.roles.groups is None
    assert model.score(X[1000:], route[1000:] // 2) > 0.8
