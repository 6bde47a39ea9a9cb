"""The losses of `shoal fit`, and its models' answers from Python."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pyarrow import csv

import shoal

RNG = np.random.default_rng(0)
N = 120
SALES = pd.DataFrame(
    {
        "Area m2": RNG.uniform(30, 200, N).round(1),
        "age": np.where(np.arange(N) % 7, RNG.integers(50, size=N).astype(str), ""),
        "region": RNG.choice(["EU", "NA", "Asia"], N),
        "agent": RNG.choice(["007", "012", "30"], N),
        "garden": RNG.choice(["Yes", "no", "Y"], N),
        "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(RNG.integers(700, size=N), "D"),
    }
)
SALES["price"] = (
    SALES["Area m2"]
    + 50 * (SALES["region"] == "NA")
    + 30 * (SALES["agent"] == "007")
    + 20 * (SALES["garden"] != "no")
    + 20 * (SALES["sold"].dt.day_of_week >= 5)
).round(1)
SALES["band"] = np.digitize(SALES["price"], [130, 190]) + 1
SALES["dear"] = np.where(SALES["price"] + RNG.normal(0, 20, N) > 160, "yes", "no")
SALES["big"] = np.where(SALES["Area m2"] + RNG.normal(0, 20, N) > 100, "large", "small")
OUTCOMES = ["price", "band", "dear", "big"]


def fit_line(targets, options=""):
    named = [f"--{'target' if name in targets else 'drop'} {name}" for name in OUTCOMES]
    return f"fit sales.csv {' '.join(named)} --text agent -o m --json {options}"


def answers(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    ("dialect", "date_format"),
    [({}, "%Y-%m-%d"), ({"sep": ";", "decimal": ","}, "%d/%m/%Y")],
    ids=["plain", "european"],
)
def test_python_gives_the_commands_predictions(run, dialect, date_format):
    SALES.to_csv("sales.csv", index=False, date_format=date_format, **dialect)
    facts = json.loads(run(fit_line(["price"])))
    assert [*facts["columns"].values()] == ["number", "number", "text", "text", "truth", "date"]
    expected, model = answers(run("predict m sales.csv"))["price"], shoal.load("m")
    separator = dialect.get("sep", ",")
    tables = [
        pd.read_csv("sales.csv", **dialect),
        pd.read_csv("sales.csv", sep=separator).iloc[:, ::-1],
        pd.read_csv("sales.csv", sep=separator, dtype=str, keep_default_na=False),
        pd.read_csv("sales.csv", **dialect, parse_dates=["sold"], date_format=date_format),
        pl.read_csv("sales.csv", separator=separator),
        csv.read_csv("sales.csv", parse_options=csv.ParseOptions(delimiter=separator)),
    ]
    for table in tables:
        np.testing.assert_allclose(model.predict(table), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("targets", "options"),
    [(["band"], "--task classification"), (["band"], "--model boltzmann"), (["dear", "big"], "")],
)
def test_python_gives_the_commands_probabilities_and_can_score(run, targets, options):
    SALES.to_csv("sales.csv", index=False)
    run(fit_line(targets, options))
    found, model = answers(run("predict m sales.csv --proba")), shoal.load("m")
    table = pd.read_csv("sales.csv")
    probabilities = found.drop(columns=targets)
    np.testing.assert_allclose(model.predict_proba(table), probabilities, atol=1e-5)
    share_right = (found[targets] == table[targets]).all(axis=1).mean()
    assert model.score(table, table[targets].squeeze()) == share_right > 0.6


def test_a_file_without_a_header(run):
    SALES[["Area m2", "price", "garden"]].to_csv("bare.csv", index=False, header=False)
    run("fit bare.csv --target 2 --no-header -o m")
    expected = answers(run("predict m bare.csv")).squeeze()
    table = pd.read_csv("bare.csv", header=None)
    for X in (table, table[[0, 2]]):
        np.testing.assert_allclose(shoal.load("m").predict(X), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--loss Poisson", {"loss": "poisson"}),
        ("--loss tweedie --power 1.2", {"loss": "tweedie", "power": 1.2}),
        ("--loss quantile --quantile 0.9", {"loss": "quantile", "quantile": 0.9}),
    ],
)
def test_a_loss_makes_whole_numbers_a_regression(run, options, expected):
    SALES.to_csv("sales.csv", index=False)
    facts = json.loads(run(fit_line(["band"], options)))
    assert facts["metric"] == f"share of {expected['loss']} loss explained"
    assert facts["held_out_score"] > 0.1 > facts["baseline_score"]
    assert json.loads(run("info m --json")).items() >= expected.items()
    assert shoal.load("m").get_params().items() >= expected.items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--loss gamma", "'price' holds 0 in row 4, but the gamma loss needs targets"),
        ("--loss quantile", "needs a quantile"),
        ("--quantile 0.5", "--quantile needs --loss quantile"),
        ("--loss poisson --power 1.5", "--power needs --loss tweedie"),
        ("--loss poisson --task classification", "--loss is for regression"),
        ("--loss absolute", "loss must be one of 'squared'"),
    ],
)
def test_a_loss_that_cannot_be_used(run, options, message):
    SALES.assign(price=SALES["price"].mask(SALES.index == 2, 0)).to_csv("sales.csv", index=False)
    assert message in run(fit_line(["price"], options), fails=True)
    assert not Path("m").exists()


@pytest.mark.parametrize("seed", range(2))
def test_copies_of_rows_do_not_raise_the_score(run, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(100, 5))).add_prefix("x")
    table["y"] = table["x0"] + rng.normal(size=100)
    pd.concat([table] * 5).to_csv("copies.csv", index=False)
    assert 0.1 < json.loads(run("fit copies.csv --target y -o m --json"))["held_out_score"] < 0.75


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_model_below_its_baseline_is_saved_with_a_warning(run, monkeypatch):
    SALES.to_csv("sales.csv", index=False)
    monkeypatch.setattr(shoal.ShoalRegressor, "predict", lambda self, X: np.zeros(len(X)))
    with pytest.warns(UserWarning, match="worse than a constant: its held-out R2 is -"):
        run(fit_line(["price"]))
    assert Path("m").exists()


def test_a_list_column_must_be_dropped(run):
    SALES.assign(tags=[["a", "b"]] * N).to_parquet("sales.csv")
    assert "--drop" in run(fit_line(["price"]), fails=True)
    assert json.loads(run(fit_line(["price"], "--drop tags")))["rows"] == N


def test_a_file_of_one_column_gets_an_answer_for_each_line(run):
    sizes = np.arange(100_000, 160_000, 1000)
    pd.DataFrame({"size": sizes, "price": sizes / 999}).to_csv("sales.csv", index=False)
    run("fit sales.csv --target price -o m")
    Path("new.csv").write_text("size\n100000\n110000\n\n101000\n")
    with pytest.warns(UserWarning, match="missing values"):
        found = answers(run("predict m new.csv")).iloc[:, -1]
    np.testing.assert_allclose(found, np.r_[100_000, 110_000, sizes.mean(), 101_000] / 999, atol=1)
