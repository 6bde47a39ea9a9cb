import io
import itertools
import json
import os
import re
import signal
import warnings

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.exceptions import ConvergenceWarning

import shoal
from shoal.cli.main import app
from shoal.optimize import lbfgs

RNG = np.random.default_rng(0)
HOUSES = pd.DataFrame(
    {
        "area": RNG.uniform(30, 200, 90).round(1),
        "town": RNG.choice(["Ayr", "NA"], 90),
        "garden": RNG.choice(["Yes", "no", "Y"], 90),
    }
)
HOUSES["price"] = HOUSES["area"] + 50 * (HOUSES["town"] == "NA")
HOUSES["band"] = np.array(["007", "=x", "-", "-1"])[np.digitize(HOUSES["area"], [70, 110, 150])]
HOUSES["big"], HOUSES["north"] = (
    np.where(HOUSES["area"] > 100, "yes", "no"),
    1 * (HOUSES["town"] == "Ayr"),
)


@pytest.fixture(autouse=True)
def _houses(run):
    HOUSES.to_csv("houses.csv", index=False)


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def test_regression_from_file_to_formula(run):
    facts = json.loads(
        run(
            "fit houses.csv --target Price --drop band --drop big --drop north -o m --json "
            "--model fourier"
        )
    )
    assert (facts["task"], facts["held_out_score"] > 0.99 > 0 > facts["baseline_score"]) == (
        "regression",
        True,
    )
    assert facts["columns"] == {"area": "number", "town": "text", "garden": "truth"}
    HOUSES.iloc[::-1, ::-1].to_excel("new.xlsx", index=False)
    prices = table(run("predict m new.xlsx"))["price"].astype(float)[::-1]
    np.testing.assert_allclose(prices, HOUSES["price"], atol=3)
    formula = sympy.sympify(run("export m --format formula"))
    row = {
        "area": HOUSES["area"][0],
        "town": int(HOUSES["town"][0] == "NA"),
        "garden": int(HOUSES["garden"][0] != "no"),
    }
    assert float(formula.subs(row)) == pytest.approx(prices.iloc[0], abs=1e-3)
    assert json.loads(run("info m --json"))["importances"][0]["column"] == "area"
    assert "--proba needs" in run("predict m new.xlsx --proba", fails=True)


@pytest.mark.parametrize("model", ["fourier", "boltzmann"])
def test_labels_come_back_as_typed_and_do_not_run(run, model):
    run(f"fit houses.csv --target band --model {model} -o m")
    exact = json.loads(run("predict m houses.csv --proba --json"))
    assert np.mean(exact["band"] == HOUSES["band"]) > 0.9
    assert set(exact) == {"band", "P(007)", "P(=x)", "P(-)", "P(-1)"}
    assert set(table(run("predict m houses.csv"))["band"]) == {"007", "'=x", "-", "-1"}


def test_several_targets(run):
    assert "labels" in run("fit houses.csv --target big --target north -o m")
    found = table(run("predict m houses.csv --proba"))
    assert (found[["big", "north"]] == HOUSES[["big", "north"]].astype(str)).mean(axis=None) > 0.97
    assert list(found.columns[2:]) == ["P(big=yes)", "P(north=1)"]
    assert "regression" in run("fit houses.csv --target area --target price -o m")


def test_predict_follows_the_training_files_conventions(run, tmp_path):
    days = pd.date_range("2024-01-01", periods=60, freq="5D")
    rows = [f"{day:%m.%d.%Y};1.{k % 7}00;{5 * k + 100 * (k % 7)},5" for k, day in enumerate(days)]
    (tmp_path / "old").write_text("\n".join(["t;a;y", *rows]))
    (tmp_path / "new").write_text("t;a\n02.10.2024;1.100\n;\n02.10.2024;1.200\n")
    run("fit old --target y --model fourier -o m")
    with pytest.warns(UserWarning, match="Empty rows, from row 3"):
        found = json.loads(run("predict m new --json"))["y"]
    assert found == pytest.approx([140.5, 240.5], abs=10)


@pytest.mark.filterwarnings("ignore:1 rows without a target")
@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Y", "y", "N", "n", "Y", "N"], ["N", "Y"]),
        (["1", "500", "1,000"] * 2, ["1", "1,000", "500"]),
    ],
)
def test_spellings_of_a_class(run, labels, classes):
    pd.DataFrame({"x": [*range(6)] * 10 + [0], "y": labels * 10 + ["NA"]}).to_csv("t", index=False)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        run("fit t --target y --decimal . --task classification -o m")
    assert json.loads(run("info m --json"))["classes"] == classes


def test_a_model_from_python_predicts_too(run):
    X = HOUSES[["town", "area"]]
    shoal.save(model := shoal.FourierRegressor(random_state=0).fit(X, HOUSES["price"]), "m")
    assert json.loads(run("predict m houses.csv --json"))["prediction"] == model.predict(X).tolist()


def test_ising(run, tmp_path):
    (tmp_path / "b").write_text("11\n11\n11\n10\n01\n00\n00\n00\n1?\n0?\n")
    facts = json.loads(run("ising b --json --plot b.png -o m"))
    assert facts["couplings"][0][1] == pytest.approx(0.549306, abs=1e-6)
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")
    assert float(table(run("predict m b"))["P(2)"][8]) == pytest.approx(0.75)


def test_separate(run, tmp_path):
    rows = [f"{a},{b},{c},{'FT'[a ^ b ^ c]}" for a, b, c in itertools.product((0, 1), repeat=3)]
    (tmp_path / "t").write_text("\n".join(["a,b,c,odd", *rows]))
    assert re.search("separable +no\nhidden units +1", run("separate t --target odd -o h.csv"))
    assert table((tmp_path / "h.csv").read_text())["row"].tolist() == [*"23456789"]
    assert "rows 2 and 3 have equal" in run("separate t --target odd --drop c", fails=True)


def test_spectrum_from_standard_input(run, monkeypatch):
    days = pd.date_range("2024-01-01", periods=100).strftime("%d.%m.%Y")
    text = pd.DataFrame({"day": days, "v": np.sin(np.arange(100) * 2 * np.pi / 7)}).to_csv(
        index=False, sep=";", decimal=","
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    (term,) = json.loads(run("spectrum - --time day --value v --json --plot s.svg -o m"))["terms"]
    assert (term["period"], term["amplitude"]) == pytest.approx((7, 1))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"day\n2025-01-01\n")))
    assert float(table(run("predict m -"))["v"][0]) == pytest.approx(np.sin(366 * 2 * np.pi / 7))


def test_ctrl_c_leaves_the_old_model_and_a_checkpoint(run, monkeypatch, tmp_path):
    line, advance, steps = (
        "fit houses.csv --target price --model fourier -o m",
        lbfgs._Run.advance,
        itertools.count(),
    )
    run(line)
    before, expected = (tmp_path / "m").read_bytes(), run("predict m houses.csv")

    def interrupted(*arguments):
        if next(steps) == 500:
            os.kill(os.getpid(), signal.SIGINT)
        return advance(*arguments)

    monkeypatch.setattr(lbfgs._Run, "advance", interrupted)
    assert "--checkpoint m.checkpoint" in run(line, fails=True)
    assert (tmp_path / "m").read_bytes() == before
    assert "other seed" in run(line + " --checkpoint m.checkpoint --seed 1", fails=True)
    run(line + " --checkpoint m.checkpoint")
    assert run("predict m houses.csv") == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit houses.csv --target prise -o m", "Did you mean 'price'?"),
        ("fit houses.csv --target price", "Missing option"),
        ("fit houses.csv --target price -o houses.csv", "would be overwritten"),
        ("fit houses.csv --target price -o no/m", "cannot be written"),
        ("fit houses.csv --target price --model boltzmann -o m", "cannot do"),
        ("fit none.csv --target price -o m", "none.csv: No such file"),
        ("predict houses.csv houses.csv", "not a shoal model"),
        ("ising houses.csv", "column 'area' has over 21 levels"),
        ("ising houses.csv --plot p.doc", "--plot must end"),
        ("spectrum houses.csv --time town --value price", "'Ayr' in row 7"),
        ("export m --format java", "'java' is not one of"),
    ],
)
def test_a_mistake_gets_one_line(run, line, message):
    found = run(line, fails=True)
    assert message in found
    assert "\n" not in found


@pytest.mark.parametrize("name", [each.callback.__name__ for each in app.registered_commands])
def test_help_has_an_example(run, name):
    assert "Example:" in run(f"{name} --help")


def test_months_without_a_separator_have_a_period_of_one_year(run):
    months = pd.date_range("2015-01-01", periods=96, freq="MS")
    level = np.cos(months.month * np.pi / 6) + np.random.default_rng(0).normal(0, 0.1, 96)
    pd.DataFrame({"month": months.strftime("%Y%m"), "level": level}).to_csv("a.csv", index=False)
    run("spectrum a.csv --time month --value level -o m")
    period = shoal.load("m").spectrum()["period"][0]
    assert period == pytest.approx(365.25, abs=3)


@pytest.mark.parametrize(
    "values", [pd.Categorical(["low", "high"], ["low", "high"], ordered=True), [1, 2], ["C", "T"]]
)
def test_ising_takes_any_two_values(run, values):
    first, second = [1, 1, 1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0]
    pd.DataFrame({"a": pd.Series(values)[first].array, "b": second}).to_parquet("b.parquet")
    couplings = json.loads(run("ising b.parquet --json"))["couplings"]
    assert couplings[0][1] == pytest.approx(0.549306, abs=1e-6)
