"""shoal network"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shoal


def survey(n_rows=400):
    rng = np.random.default_rng(0)
    age, trait = rng.integers(5, 90, n_rows), rng.normal(size=(n_rows, 1))
    items = (2.5 + trait + age[:, None] / 90 + rng.normal(size=(n_rows, 3))).round().clip(1, 5)
    table = pd.DataFrame(items, columns=["q1", "q2", "<b>q3"]).astype(int)
    table.insert(0, "id", range(n_rows))
    table.loc[:9, "q1"] = 9
    return table.assign(
        age=age,
        sex=rng.choice(["f", "m"], n_rows),
        smokes=rng.choice(["yes", "no"], n_rows),
        region=rng.integers(1, 4, n_rows),
        weight=rng.uniform(1e3, 3e3, n_rows),
        day="2024-01-31",
    )


@pytest.mark.filterwarnings("ignore:In 'age', a code")
def test_the_page_and_the_facts_are_those_of_the_library(run):
    (table := survey()).to_csv("a.csv", index=False)
    line = "network a.csv --column *q? --covariate age,region --kind region=nominal --missing 9"
    line += " --weight weight --compare sex --community mood=q? --community body=*q3"
    facts = json.loads(run(f"{line} --resamples 20 -o p.html --edges e.csv --save m --json"))
    model = shoal.MixedGraphicalModel(
        kinds={"region": "nominal"}, covariates=["age", "region"], missing={"q1": 9}, random_state=0
    ).fit(table[["q1", "q2", "<b>q3", "age", "region"]], table["weight"])
    expected = model.edge_weights_[np.triu_indices(3, 1)]
    np.testing.assert_allclose([edge["weight"] for edge in facts["edges"]], expected)
    np.testing.assert_allclose(pd.read_csv("e.csv")["weight"], expected)
    np.testing.assert_allclose(shoal.load("m").edge_weights_, model.edge_weights_)
    assert (facts["model"], facts["rows"], facts["kinds"]) == ("mixed", 400, model.kinds_)
    assert facts["nodes"][0]["bridge_strength"] == pytest.approx(expected[1])
    assert facts["p_structure"] > 0.05
    page = Path("p.html").read_text()
    assert (page.count("<img"), page.count("<b>")) == (7, 0)
    assert "a code for missing lies among other values" in page
    assert "does not predict" in run("predict m a.csv", fails=True)


def test_the_model_and_the_columns_are_chosen(run):
    survey().to_csv("a.csv", index=False)
    line = "network a.csv --resamples 0 --json --missing q?=9"
    facts = json.loads(run(f"{line} --drop weight"))
    assert (facts["model"], facts["left_out"]) == ("mixed", {"id": "row numbers", "day": "dates"})
    assert json.loads(run(f"{line} --column q1,q2,smokes"))["model"] == "ordinal"
    assert json.loads(run(f"{line} --column sex --column smokes -o p.html"))["model"] == "ising"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "'q1' holds 9, apart"),
        ("--column q2", "two columns or more"),
        ("--column q2,z*", "no column 'z*'"),
        ("--kind q2", "--kind takes COLUMN=KIND"),
        ("--kind q2=normal", "--kind must be"),
        ("--drop q1 --compare region", "needs two groups"),
        ("-o a.csv", "must end in .html"),
    ],
)
def test_mistakes(run, options, message):
    survey().to_csv("a.csv", index=False)
    assert message in run(f"network a.csv {options}", fails=True)
