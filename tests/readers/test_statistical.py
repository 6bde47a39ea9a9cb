"""Files of SPSS, Stata and SAS."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import shoal

pyreadstat = pytest.importorskip("pyreadstat", reason="it is an extra")

LABELS = {1: "Never", 2: "At times", 3: "Daily", 9: "Refused"}
FRAME = pd.DataFrame({"smokes": [1.0, 2, 3, 9] * 25, "age": [30.0, 41, -1, 67, 52] * 20})
FRAME["cough"] = FRAME["smokes"] % 9 + np.random.default_rng(0).normal(0, 0.1, 100)


def write_spss(path):
    labels = {"smokes": LABELS, "age": {-1: "Not asked"}}
    missing = {"smokes": [9], "age": [{"lo": -9, "hi": -1}]}
    pyreadstat.write_sav(FRAME, path, variable_value_labels=labels, missing_ranges=missing)


def write_stata(path):
    tagged = FRAME.astype({"smokes": int}).astype(object).replace({"smokes": 9, "age": -1}, "a")
    labels = {"smokes": {1: "Never", 2: "At times", 3: "Daily", "a": "Refused"}}
    missing = {"smokes": ["a"], "age": ["a"]}
    pyreadstat.write_dta(tagged, path, variable_value_labels=labels, missing_user_values=missing)


@pytest.mark.parametrize("write", [write_spss, write_stata])
def test_labels_and_missing_codes(read, tmp_path, write):
    write(tmp_path / "w")
    found = read((tmp_path / "w").read_bytes())
    assert found["smokes"][:4] == ["Never", "At times", "Daily", None]
    np.testing.assert_equal(found["age"][:4], [30, 41, np.nan, 67])
    codes = read((tmp_path / "w").read_bytes(), kinds=[("smokes", "number")])["smokes"]
    np.testing.assert_equal(codes[:4], [1, 2, 3, np.nan])


def test_sas_transport(read, tmp_path):
    days = pd.date_range("1970-01-02", periods=3).date
    frame = pd.DataFrame({"x": [0, np.nan, 2.5], "word": ["a", "", "b"], "day": days})
    pyreadstat.write_xport(frame, tmp_path / "w")
    expected = {"x": [0, np.nan, 2.5], "word": ["a", None, "b"], "day": [1, 2, 3]}
    np.testing.assert_equal(read((tmp_path / "w").read_bytes()), expected)
    with pytest.raises(ValueError, match="not a valid SAS"):
        read((tmp_path / "w").read_bytes()[:200])


def test_the_model_keeps_the_order_the_labels_and_the_codes(run):
    write_spss("w.sav")
    run("fit w.sav --target cough --monotone smokes=up -o m")
    model = shoal.load("m")
    assert model.schema_.categories == {0: ["Never", "At times", "Daily"]}
    expected = json.loads(run("predict m w.sav --json"))["cough"]
    FRAME.to_csv("codes.csv", index=False)
    FRAME.replace({"smokes": LABELS}).to_csv("labels.csv", index=False)
    for name in ("codes.csv", "labels.csv"):
        found = pd.read_csv(io.StringIO(run(f"predict m {name}")))["cough"]
        np.testing.assert_allclose(found, expected)
        np.testing.assert_allclose(model.predict(pd.read_csv(name)), expected)
