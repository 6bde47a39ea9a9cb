"""`shoal fit` with --groups, --time, --weight and --offset, and its default model."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import shoal
from shoal.cli.problems.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore:.*training never saw")


@pytest.fixture
def fit(run):
    def fit(table, options, **more):
        table.to_csv("t.csv", index=False)
        said = run(f"fit t.csv -o m --json {options}", **more)
        return said if more else json.loads(said)

    return fit


def visits(n_people=80):
    """New people can be predicted with an R2 of 0.48, and known ones with 0.95."""
    rng = np.random.default_rng(0)
    who = np.arange(n_people).repeat(8)
    table = pd.DataFrame({"id": who, "dose": rng.normal(size=len(who))})
    return table.assign(
        y=table["dose"] + rng.normal(size=n_people)[who] + rng.normal(0, 0.3, len(who))
    )


def days():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2021", periods=500), "x": rng.normal(size=500)})
    return table.assign(y=table["x"] + rng.normal(0, 0.3, 500).cumsum())


def test_the_headline_is_the_score_on_new_groups(fit):
    facts = fit(visits(), "--target y --groups ID --model additive")
    assert (facts["held_out"], facts["groups"], facts["held_out_rows"] > 600) == (
        "new groups",
        "id",
        1,
    )
    assert 0.35 < facts["held_out_score"] < 0.6 < 0.9 < facts["random_rows_score"]
    assert facts["columns"] == {"id": "text", "dose": "number"}
    dropped = fit(visits(), "--target y --groups id --drop id --model additive")
    assert (dropped["held_out"], list(dropped["columns"])) == ("new groups", ["dose"])


def test_groups_and_times_that_nobody_named(fit):
    with pytest.warns(UserWarning, match="column 'id'.*--groups"):
        facts = fit(visits(), "--target y --model additive")
    assert (facts["held_out"], facts["held_out_score"] < 0.6) == ("new groups", True)
    with pytest.warns(UserWarning, match="column 'day'.*--time|worse than a constant"):
        facts = fit(days(), "--target y --model additive")
    assert (facts["held_out"], facts["times"], facts["held_out_rows"]) == (
        "latest rows",
        "day",
        100,
    )
    assert facts["held_out_score"] < facts["random_rows_score"]


@pytest.mark.filterwarnings("ignore:The model is worse")
def test_with_groups_and_times_the_lower_score_leads(fit):
    table = visits().assign(week=np.tile(np.arange(8), 80))
    facts = fit(table, "--target y --groups id --time week --model additive")
    assert facts["held_out"] == "new groups"
    assert facts["latest_rows_score"] > facts["held_out_score"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("options", ["--groups id", "--time week", "--groups id --time week", ""])
def test_each_held_out_fit_gets_just_the_groups_and_times_that_were_named(
    fit, options, monkeypatch
):
    given, real_fit = [], Problem.fit

    def watched(problem, rows, journal):
        given.append(rows.sum(lambda block: block))
        return real_fit(problem, rows, journal)

    monkeypatch.setattr(Problem, "fit", watched)
    table = visits().assign(week=np.tile(np.arange(8), 80))
    fit(table, f"--target y --model additive --drop week {options}")
    whole, *parts = given
    assert len(parts) > 1
    for part in parts:
        rows = pd.Index(whole.y).get_indexer(part.y)
        for role in ("groups", "times"):
            named = getattr(whole, role)
            np.testing.assert_equal(getattr(part, role), None if named is None else named[rows])


@pytest.mark.filterwarnings("ignore:The model is worse")
def test_rows_without_weight_are_not_the_latest(fit):
    table = days().assign(w=1 * (np.arange(500) < 300))
    assert fit(table, "--target y --time day --weight w --model additive")["held_out_rows"] == 60


@pytest.mark.parametrize("model", ["shoal", "additive", "fourier", "boltzmann"])
def test_a_table_of_counts_is_scored_as_its_rows(fit, model):
    table = pd.DataFrame({"a": [*"xxyyzz"], "ill": ["yes", "no"] * 3, "n": [9, 1, 1, 9, 5, 5]})
    facts = fit(table.assign(n=100 * table["n"]), f"--target ill --weight n --model {model}")
    assert list(facts["columns"]) == ["a"]
    assert facts["held_out_score"] == pytest.approx(2.3 / 3, abs=0.05)
    assert facts["log_loss"] == pytest.approx(0.448, abs=0.05)


def test_an_offset_is_read_by_predict(fit, run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(-1, 1, 600), "prior": rng.normal(0, 2, 600)})
    table["y"] = rng.random(600) < expit(table["x"] + table["prior"])
    facts = fit(table, "--target y --offset prior")
    assert (facts["model"], facts["offset"], facts["auc"] > 0.8) == ("ShoalClassifier", "prior", 1)
    found = pd.read_csv(io.StringIO(run("predict m t.csv --proba"))).iloc[:, -1]
    np.testing.assert_allclose(found, shoal.load("m").predict_proba(table)[:, 1])
    assert np.std(found - expit(table["x"] + table["prior"])) < 0.06


def test_the_default_is_the_blend_wherever_it_applies(fit):
    table = visits(10).drop(columns="id")
    table = table.assign(up=table["y"] > 0, high=table["dose"] > 0, z=table["y"] ** 2)
    for options, model in {
        "--target y": "ShoalRegressor",
        "--target up": "ShoalClassifier",
        "--target up --target high": "ShoalClassifier",
        "--target y --target z": "FourierRegressor",
        "--target y --prune 0.1": "FourierRegressor",
        "--target y --monotone dose=up": "AdditiveRegressor",
    }.items():
        assert fit(table, options)["model"] == model


@pytest.mark.parametrize(
    ("option", "cell", "message"),
    [
        ("--weight", -1, "holds -1 in row 5. Each row needs a weight"),
        ("--weight", None, "holds nothing in row 5"),
        ("--groups", None, "Each row needs a group"),
        ("--time", None, "Each row needs a time"),
        ("--offset", None, "Each row needs an offset"),
    ],
)
def test_a_bad_cell_is_named(fit, option, cell, message):
    table = visits(5).astype({"id": float})
    table.loc[3, "id"] = cell
    assert message in fit(table, f"--target y {option} id", fails=True)


def test_the_options_on_a_cluster(run):
    table = visits().assign(w=lambda t: 1 + t["id"] % 3, week=np.tile(np.arange(8), 80))
    Path("rows").mkdir()
    for part in range(2):
        table[part::2].to_parquet(f"rows/{part}.parquet", index=False)
    options = "--target y --groups id --time week --weight w --model additive --workers 1"
    facts = json.loads(run(f"fit rows -o m --json {options}"))
    assert (facts["held_out"], list(facts["columns"])) == ("new groups", ["id", "dose", "week"])
    assert 0.3 < facts["held_out_score"] < 0.65 < 0.9 < facts["random_rows_score"]
