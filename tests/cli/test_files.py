"""The options for reading a file, and the files that a command may overwrite."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import databases
import shoal

RNG = np.random.default_rng(0)
SHOPS = pd.DataFrame({"id": [f"{k:03}" for k in range(60)], "size": RNG.integers(1, 99, 60)})
SHOPS["sales"] = (SHOPS["size"] + RNG.normal(size=60)).round(2)
FIT = "fit t.csv --target sales --drop id --model additive"


@pytest.fixture(autouse=True)
def _shops(run):
    SHOPS.to_csv("t.csv", index=False)


def test_a_key_is_carried_to_the_output(run):
    run(f"{FIT} -o m")
    found = pd.read_csv(io.StringIO(run("predict m t.csv --keep ID --keep sales")), dtype=str)
    assert list(found) == ["id", "sales", "predicted sales"]
    assert found["id"].tolist() == SHOPS["id"].tolist()


def test_reasons_carry_a_key_too(run):
    run(f"{FIT} -o m")
    found = pd.read_csv(io.StringIO(run("explain m t.csv --keep id --keep size")), dtype=str)
    assert found["id"].tolist() == SHOPS["id"].tolist()
    assert found.columns.is_unique
    assert "--keep is for" in run("explain m --keep id", fails=True)


def test_a_kept_line_break_stays_in_its_cell(run):
    run(f"{FIT} -o m")
    notes = ["a\rb", "c\r\nd", "e\nf"]
    SHOPS[:3].assign(note=notes).to_csv("n.csv", index=False, lineterminator="\r\n")
    run("predict m n.csv --keep note -o out.csv")
    assert pd.read_csv("out.csv")["note"].tolist() == notes


def test_a_missing_code_is_remembered(run):
    SHOPS.assign(size=SHOPS["size"].mask(SHOPS.index % 4 == 0, 999)).to_csv("t.csv", index=False)
    run(f"{FIT} --missing size=999 -o m")
    found = shoal.load("m").predict(pd.DataFrame({"size": [999, np.nan, 98]}))
    assert found[0] == found[1] < 70 < found[2]
    assert json.loads(run("predict m t.csv --json"))["sales"][0] == found[0]


@pytest.mark.filterwarnings("ignore:No value of column")
def test_rare_text_is_in_no_report(run):
    SHOPS.assign(owner="private" + SHOPS["id"]).to_csv("t.csv", index=False)
    run(f"{FIT} -o m")
    run("explain m t.csv -o r.html")
    assert "private" not in Path("r.html").read_text() + run("explain m t.csv") + run("info m")


def test_numbers_after_an_unknown_word_are_questioned(run):
    SHOPS.assign(sales=[f"Ksh {k // 2}" for k in range(60)]).to_csv("t.csv", index=False)
    assert "after 'Ksh'" in run(f"{FIT} -o m", fails=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--zone Mars/Olympus", "--zone must"),
        ("--missing prize=9", "no column"),
        ("--workers 1 --missing 9", "single file"),
    ],
)
def test_a_wrong_option(run, options, message):
    assert message in run(f"{FIT} -o m {options}", fails=True)


def test_only_a_file_of_the_same_kind_is_overwritten(run):
    run(f"{FIT} -o m")
    lines = [FIT, "predict m t.csv", "predict m t.csv --json"]
    lines += [f"export m --format {form}" for form in ("c", "sql", "onnx", "formula")]
    for number, line in enumerate(lines):
        run(f"{line} -o out{number}")
    Path("notes").write_text("Call Ann\nabout the shops\n")
    SHOPS.to_excel("book.xlsx")
    for number, line in enumerate(lines):
        run(f"{line} -o out{number}")
        for other in {"notes", "book.xlsx", *(f"out{k}" for k in range(len(lines)))} - {
            f"out{number}"
        }:
            before = Path(other).read_bytes()
            run(f"{line} -o {other}", fails=True)
            assert Path(other).read_bytes() == before
    Path("p.png").write_text("a,b\n1,2\n")
    assert "not overwritten" in run(
        "spectrum t.csv --time size --value sales --plot p.png", fails=True
    )


@pytest.mark.filterwarnings("ignore:.*training never saw")
def test_a_blend_of_text_is_explained(run):
    moods, debts = RNG.choice(["awful", "lovely"], 400), RNG.random(400)
    is_good = (moods == "lovely") ^ (RNG.random(400) < 0.3 * debts)
    notes = [f"<b> {mood} private{k}" for k, mood in enumerate(moods)]
    table = pd.DataFrame(
        {
            "note": notes,
            "debt": debts,
            "size": RNG.random(400),
            "ok": np.where(is_good, "yes", "no"),
        }
    )
    table.to_csv("t.csv", index=False)
    run("fit t.csv --target ok --model shoal --monotone debt=down -o m")
    found = pd.read_csv(io.StringIO(run("explain m t.csv")))
    expected = json.loads(run("predict m t.csv --proba --json"))["P(yes)"]
    np.testing.assert_allclose(found["P(yes)"], expected)
    link = found[["intercept", "note", "debt", "size"]].sum(axis=1)
    np.testing.assert_allclose(1 / (1 + np.exp(-link)), expected)
    assert found["reasons"].str.startswith("note (words)").all()
    np.testing.assert_allclose(
        databases.in_sqlite(shoal.load("m"), table).iloc[:, 0], expected, atol=1e-5
    )
    run("explain m t.csv -o r.html")
    page = Path("r.html").read_text()
    assert ("P(yes)" in page, "private" in page, "<b>" in page) == (True, False, False)
