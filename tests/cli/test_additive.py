"""`shoal fit --model additive`, the scores that `fit` reports, and `shoal explain`."""

import base64
import io
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import shoal
from shoal.losses import Poisson
from shoal.rows.opening import open_rows
from shoal.supervised.scores import Predicted

RNG = np.random.default_rng(0)
N = 600
POLICIES = pd.DataFrame(
    {
        "age": RNG.integers(18, 80, N),
        "<script>": RNG.choice(["=1+1", "b'", "</td>", "東京"], N),
        "years": RNG.uniform(0.2, 3, N).round(2),
    }
)
POLICIES["claims"] = RNG.poisson(POLICIES["years"] * np.exp(2 - POLICIES["age"] / 30))
POLICIES["grade"] = np.array(["low", "mid", "high"])[np.digitize(POLICIES["claims"], [2, 4])]
INPUTS = POLICIES[["age", "<script>"]]
PRICING = "--target claims --drop grade --loss poisson --exposure years"


@pytest.fixture
def fit(run):
    POLICIES.to_csv("p.csv", index=False)
    return lambda options, **more: run(f"fit p.csv -o m --json {options}", **more)


def frame(text):
    return pd.read_csv(io.StringIO(text))


def test_pricing_with_an_exposure_and_a_constraint(fit, run):
    facts = json.loads(fit(f"{PRICING} --monotone AGE=down --interactions 1"))
    assert (facts["model"], list(facts["columns"])) == ("AdditiveRegressor", list(INPUTS))
    assert 0.7 < facts["deviance"] < 1.4
    assert facts["held_out_score"] > 0.3 > 0.01 > facts["baseline_score"]
    model = shoal.load("m")
    assert (model.monotonic_cst, len(model.term_names_)) == ({"age": -1}, 3)
    expected = model.predict(INPUTS, exposure=POLICIES["years"])
    assert expected.sum() == pytest.approx(POLICIES["claims"].sum(), rel=0.01)

    predicted = frame(run("predict m p.csv --proba"))
    assert list(predicted) == ["claims", "claims lower", "claims upper"]
    np.testing.assert_allclose(predicted["claims"], expected)
    reasons = frame(run("explain m p.csv"))
    np.testing.assert_allclose(np.exp(reasons.loc[:, "intercept":].sum(axis=1)), expected)
    assert reasons["reasons"][0].startswith(f"age = {POLICIES['age'][0]} (")
    INPUTS.to_csv("new.csv", index=False)
    assert "needs a column 'years'" in run("predict m new.csv", fails=True)
    np.testing.assert_allclose(model.predict(pd.read_csv("p.csv")), expected)

    with closing(sqlite3.connect(":memory:")) as database:
        POLICIES.to_sql("t", database)
        totals = database.execute(f"SELECT {run('export m --format sql')} FROM t").fetchall()
    np.testing.assert_allclose(np.ravel(totals), expected)
    assert json.loads(run("info m --json"))["exposure"] == "years"


def test_the_terms_and_the_reasons_for_many_classes(fit, run):
    facts = json.loads(fit("--target grade --drop claims --model additive"))
    assert (0.6 < facts["log_loss"] < 1, 0.7 < facts["auc"] < 0.9) == (True, True)
    model, X = shoal.load("m"), POLICIES.drop(columns=["claims", "grade"])
    assert [term["term"] for term in json.loads(run("explain m --json"))["terms"]] == list(
        model.summary().index
    )
    assert "importance" in run("explain m")
    reasons = frame(run("explain m p.csv"))
    assert (reasons["prediction"] == model.predict(X)).all()
    sums = reasons.loc[:, "intercept":].sum(axis=1)
    np.testing.assert_allclose(sums, model.decision_function(X).max(axis=1))
    run("explain m -o effects.csv")
    effects = pd.read_csv("effects.csv")
    np.testing.assert_allclose(effects["effect"], model.effects()["effect"])
    assert "'=1+1" in set(effects["value"])


@pytest.mark.parametrize(
    "options",
    [
        PRICING,
        "--target grade --drop claims --model additive",
        "--target claims --model additive --loss quantile --quantile 0.9",
    ],
)
def test_the_page_is_whole_and_holds_text_as_text(fit, run, options):
    facts = json.loads(fit(options))
    for data, basis in (("", "120 rows that were held out"), ("p.csv", "the file's 600 rows")):
        run(f"explain m {data} -o report.html")
        page = Path("report.html").read_text("utf-8")
        assert re.search(basis.replace("120", str(facts["held_out_rows"])), page)
        assert ("<script" in page, "&lt;script&gt;" in page, "http" in page[:2000]) == (0, 1, 0)
        sources = re.findall(r'(?:src|href)="([^"]*)"', page)
        pictures = [base64.b64decode(each.split("image/svg+xml;base64,")[1]) for each in sources]
        texts = ["".join(ElementTree.fromstring(each).itertext()) for each in pictures]
        assert ("Calibration" in texts[0], any("age" in text for text in texts[1:])) == (1, 1)


def test_the_scores_equal_scikit_learns():
    X, years, claims = INPUTS, POLICIES["years"], POLICIES["claims"]
    model = shoal.AdditiveRegressor(loss="poisson").fit(X, claims, exposure=years)
    found = Predicted.of(model, open_rows(X, claims, exposure=years), Poisson())
    totals = model.predict(X, exposure=years)
    assert found.metrics() == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(claims, totals),
            "deviance": metrics.mean_poisson_deviance(claims, totals),
        }
    )
    bins = found.calibration()
    assert (
        abs(np.subtract(bins["predicted"], bins["observed"])) < 3 * np.array(bins["error"])
    ).all()
    for y in (POLICIES["grade"], claims > 2):
        model = shoal.AdditiveClassifier().fit(X, y)
        chances = model.predict_proba(X)
        ranked = chances if chances.shape[1] > 2 else chances[:, 1]
        assert Predicted.of(model, open_rows(X, y), None).metrics() == pytest.approx(
            {
                "log_loss": metrics.log_loss(y, chances),
                "auc": metrics.roc_auc_score(y, ranked, multi_class="ovr"),
            }
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target claims --exposure years", "needs --loss poisson"),
        ("--target claims --loss poisson --exposure claims", "the same column"),
        ("--target age --loss poisson --exposure claims", "holds 0 in row"),
        (f"{PRICING} --model fourier", "needs --model shoal or"),
        (f"{PRICING} --monotone age", "COLUMN=up or COLUMN=down"),
        (f"{PRICING} --monotone years=up", "does not learn from"),
        (f"{PRICING} --monotone age=up --monotone age:-1", "both directions"),
        (f"{PRICING} --monotone <script>=up", "no order"),
        (f"{PRICING} --checkpoint c", "takes no --checkpoint"),
        (f"{PRICING} --prune 0.1", "for Fourier networks"),
        ("--target claims --target age --model additive", "one target"),
        ("--target claims", "may be counts or classes. Pass --task"),
        ("--target age --weight years --offset years", "the same column"),
        ("--target age --offset years --model fourier", "--offset needs --model shoal or"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_mistakes(fit, options, message):
    assert message in fit(options, fails=True)


def test_explain_needs_an_additive_model_and_keeps_its_input(fit, run):
    fit(PRICING)
    assert "named twice" in run("explain m p.csv -o p.csv", fails=True)
    shoal.save(shoal.SpectralRegressor().fit(np.arange(20.0), np.arange(20.0)), "s")
    assert "--model additive" in run("explain s", fails=True)


def test_a_blend_with_an_exposure(fit, run):
    facts = json.loads(fit(f"{PRICING} --model shoal --checkpoint c"))
    model = shoal.load("m")
    assert (facts["model"], facts["additive_share"]) == ("ShoalRegressor", model.additive_share_)
    assert json.loads(fit(f"{PRICING} --model shoal --checkpoint c")) == facts
    expected = model.predict(INPUTS, exposure=POLICIES["years"])
    np.testing.assert_allclose(frame(run("predict m p.csv"))["claims"], expected)
    np.testing.assert_allclose(frame(run("explain m p.csv"))["prediction"], expected)
