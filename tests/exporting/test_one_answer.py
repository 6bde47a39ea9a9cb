"""On messy tables, Python, `shoal predict`, SQL, C and ONNX all give one answer.

Each column is made as numbers, and then spelt. C and ONNX get those numbers, so the spellings are
checked against something that never read them.
"""

import ctypes
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

import databases
import shoal

pytestmark = [
    pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
N = 120
ZONE = "America/New_York"


def numbers(rng, is_european):
    form, scale = [
        ("{:.2f}", 1),
        ("{:,.2f}", 1),
        ("${:,.2f}", 1),
        ("Rs {:.2f}", 1),
        ("{:.2f} kg", 1),
        ("{:.2f}%", 0.01),
        ("{:.5e}", 1),
    ][rng.integers(7)]
    values = rng.uniform(-2000, 9000, N).round(2)
    negative = rng.choice(["-{}", "({})", "\u2212{}"]) if "$" in form else "-{}"
    cells = [(negative if x < 0 else "{}").format(form.format(abs(x))) for x in values]
    if is_european:
        cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells]
    return cells, values * scale, rng.choice(["", "NA", ".", "?", "-999", "none"])


def words(rng, _):
    levels = [
        ["Paris", "New York", "Évora", "O'Hare"],
        ["AABB", "AaBb", "aabb"],
        ["007", "010", "120"],
        ["None", "Some", "All"],
    ][rng.integers(4)]
    values = rng.choice(levels, N).astype(object)
    cells = values.tolist()
    if levels[0] == "Paris":
        cells[1], cells[2] = cells[1].upper(), cells[2].replace(" ", "  ") + "."
        cells[3] = values[3] = "Jo Private"
    # pandas cannot tell the level None from an empty cell.
    return cells, values, None if "None" in levels else rng.choice(["", "?", "-999"])


def truths(rng, _):
    values = rng.integers(2, size=N)
    pairs = [["no", "yes"], ["N", "Y"], ["FALSE", "True"]]
    return [pairs[rng.integers(3)][x] for x in values], values, rng.choice(["", "NA"])


def dates(rng, _):
    forms = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%d %b %Y"]
    form = str(rng.choice([*forms, "%B %d, %Y", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%SZ"]))
    when = pd.to_datetime(rng.integers(28_000_000, 29_000_000, N), unit="m", utc=True)
    local = when.tz_convert(ZONE).tz_localize(None)
    local = local if "%M" in form else local.normalize()
    given = when if "Z" in form else when.tz_convert(ZONE) if "%z" in form else local
    days = (local - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return given.strftime(form).tolist(), days.to_numpy(), rng.choice(["", "N/A"])


def durations(rng, _):
    minutes = rng.integers(24 * 60, size=N)
    return [f"{m // 60:02}:{m % 60:02}:00" for m in minutes], minutes / (24 * 60), ""


def write_messy_table(rng):
    """Writes t.csv, and gives its separator and the true values of its inputs."""
    separator, makers = rng.choice([*",;\t"]), [numbers, words, truths, dates, durations]
    cells, values, y = {}, {}, rng.normal(size=N)
    for place, kind in enumerate([0, *rng.choice(5, 4, p=[0.2, 0.3, 0.1, 0.3, 0.1])]):
        name = ["Size", "it's", "größe 2", "a b", "x"][place]
        spelt, true, gap = makers[kind](rng, separator == ";")
        is_gap = (rng.random(N) < rng.choice([0, 0.2])) & (gap is not None)
        cells[name] = np.where(is_gap, gap, spelt)
        values[name] = pd.Series(true).mask(is_gap)
        y += 3 * np.sin(values[name].rank(pct=True).fillna(2) * 4)
    cells["y"] = [f"{x:.2f}".replace(".", "," if separator == ";" else ".") for x in y]
    table = pd.DataFrame(cells)
    if rng.random() < 0.3:
        table[list(values)] = " " + table[list(values)]
    table.to_csv("t.csv", sep=separator, index=False)
    return separator, values


def in_c(model, rows):
    with open("m.c", "w") as file:
        file.write(shoal.export(model, "c"))
    subprocess.run(["cc", "-fPIC", "-shared", "m.c", "-o", "m.so"], check=True)
    predict = ctypes.CDLL(os.path.abspath("m.so")).shoal_predict
    predict.restype = ctypes.c_double
    return [predict(row.ctypes, None) for row in rows]


def in_onnx(model, rows):
    onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheel for this Python")
    session = onnxruntime.InferenceSession(shoal.export(model, "onnx"))
    return session.run(None, {"X": rows})[0].ravel()


def in_sqlite(model, table):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database)
        found = database.execute(f"SELECT {shoal.export(model, 'sql')} FROM t").fetchall()
    return np.array(found, float).ravel()


def in_duckdb(model, separator):
    with duckdb.connect(config={"threads": 1}) as database:
        database.read_csv("t.csv", sep=separator, header=True).to_table("t")
        query = f"SELECT {shoal.export(model, 'sql')} FROM t ORDER BY rowid"
        return np.array(database.execute(query).fetchall(), float).ravel()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHOAL_FUZZ", "16"))))
def test_every_route_agrees(run, seed):
    rng = np.random.default_rng(seed)
    separator, values = write_messy_table(rng)
    family = "fourier" if seed % 8 == 7 else "additive --interactions 2"
    run(f"fit t.csv --target y --model {family} --zone {ZONE} --missing -999 --missing none -o m")
    model, expected = shoal.load("m"), json.loads(run("predict m t.csv --json"))["y"]
    assert np.std(expected) > 1

    rows = np.empty((N, len(values)))
    for place, column in enumerate(values.values()):
        if (levels := model.schema_.categories.get(place)) is not None:
            column = column.map(lambda x, own=levels: [*own, x].index(x), "ignore")
            column = column.replace(len(levels), -1)
        rows[:, place] = column
    rows[::2, 0] = np.nan_to_num(rows[::2, 0], nan=-999)
    typed = pd.read_csv("t.csv", sep=separator)
    as_text = pd.read_csv("t.csv", sep=separator, dtype=str, na_filter=False)
    found = {
        "Python": model.predict(typed),
        "SQLite": in_sqlite(model, typed)
        if "None" not in str(model.schema_.categories)
        else expected,
        "SQLite, as text": in_sqlite(model, as_text),
        "DuckDB": in_duckdb(model, separator),
        "PostgreSQL": databases.in_postgresql(model, as_text).iloc[:, 0]
        if databases.POSTGRESQL
        else expected,
        "C": in_c(model, rows),
        "ONNX": in_onnx(model, rows),
    }
    for route, own in found.items():
        np.testing.assert_allclose(
            own, expected, atol=1e-3 if seed % 8 == 7 else 1e-7, err_msg=route
        )


@pytest.mark.parametrize(
    "model", [shoal.AdditiveRegressor(), shoal.FourierRegressor(2, 2)], ids=str
)
def test_c_and_onnx_refuse_what_predict_does(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"a": np.arange(40.0), "day": pd.date_range("2024-01-01", periods=40)})
    model.fit(X, X["a"])
    rows = np.array([[1, 19730], [np.inf, 19730], [-np.inf, 19730], [1, 20240108]])
    for found in (in_c(model, rows), in_onnx(model, rows)):
        assert np.isnan(found).tolist() == [False, True, True, True]
