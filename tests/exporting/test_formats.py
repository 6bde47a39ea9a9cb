import ctypes
import json
import shutil
import subprocess

import numpy as np
import onnx
import pandas as pd
import pytest
import sympy
from sklearn.datasets import load_iris, make_friedman1
from sklearn.exceptions import NotFittedError

from databases import DATABASES, in_duckdb, in_sqlite
from shoal import (
    AdditiveClassifier,
    AdditiveRegressor,
    FourierClassifier,
    FourierRegressor,
    IsingModel,
    ShoalClassifier,
    ShoalRegressor,
    SpectralRegressor,
    export,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore::shoal.ExtrapolationWarning",
    "ignore:.*training never saw",
)

AWKWARD = ['a"b', "*/ int main(){} /*", "two\nlines\\", "??/ é'); exit() #", "gamma"]
SMALL = {"n_units": 2, "n_elements": 3, "frequency_penalty": 0.1, "amplitude_penalty": 0.1}
SMALL |= {"max_iter": 40, "random_state": 0}


def mixed_table():
    """A DataFrame, and its rows as an export takes them."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(90, 5)) * [1, 1e-12, 1, 1, 0] + [1e9, 0, 0, 0, 7]
    rows[:, 3] = rng.integers(3, size=90)
    y = rows[:, 0] - 1e9 + 1e12 * rows[:, 1] + rows[:, 3]
    rows[::7, 2] = rows[::9, 3] = np.nan
    frame = pd.DataFrame(rows, columns=AWKWARD)
    frame[AWKWARD[3]] = frame[AWKWARD[3]].map(dict(enumerate(sorted(AWKWARD[:3]))))
    return frame, rows, y


def additive(case):
    """Every kind of column and of pair. The rows lie between the knots and beyond them."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 7)) * [1, 1e-12, 1, 0, 0, 300, 0] + [1e9, 0, 0, 0, 7, -50, 0]
    rows[:, 3], rows[:, 6] = np.arange(400) % 15, rng.random(400) < 0.5
    rows[:, 5] = np.round(rows[:, 5] * 24) / 24
    rows[300:, :3] += [0.5, 1e-12, -1]
    size = rows[:, 0] - 1e9
    y = np.sin(size) * (1 + rows[:, 2]) + (rows[:, 3] % 3) * rows[:, 6] + 1e12 * rows[:, 1]
    y += (rows[:, 5] % 7 < 2) * (1 + size) + rows[:, 5] % 1
    rows[::7, 2] = rows[::9, 3] = rows[::11, 5] = np.nan
    levels = sorted(AWKWARD + list("abcdefghij"))
    frame = pd.DataFrame(rows, columns=[*AWKWARD, "when", "v0"])
    frame[AWKWARD[3]] = frame[AWKWARD[3]].map(dict(enumerate(levels)))
    frame["when"] = pd.to_datetime(np.round(rows[:, 5] * 24), unit="h")
    frame["v0"] = frame["v0"].astype(bool)
    pairs = [(0, 2), (3, 6), (5, 3), (4, 1)]
    match case:
        case "additive":
            model = AdditiveRegressor(interactions=pairs)
        case "additive, found pairs":
            model = AdditiveRegressor(interactions=3, loss="gamma", monotonic_cst={0: 1})
            y = np.exp(y / 4)
        case "additive, blended":
            model, y = ShoalRegressor(loss="gamma"), np.exp(y / 4)
        case "additive, blended, two classes":
            model, y = ShoalClassifier(), y > 1
        case "additive, blended, three classes":
            model, y = ShoalClassifier(), np.digitize(y, [1, 2])
        case "additive, two classes":
            model, y = AdditiveClassifier(interactions=pairs), y > 1
        case "additive, three classes":
            model = AdditiveClassifier(interactions=pairs[:2])
            y = np.array(AWKWARD)[np.digitize(y, [1, 2])]
    with pytest.MonkeyPatch.context() as patch:  # SymPy takes a second to read 3,000 weights.
        patch.setattr("shoal.neural.recipe._WIDTHS", (16, 32))
        patch.setattr("shoal.supervised.splits._FEW_CLUSTERS", 0)
        patch.setattr("shoal.supervised.splits._ONE_ROUND", (2, 10))
        model.fit(frame[:300], y[:300])
    frame.iloc[-1, 3], rows[-1, 3] = "unseen", -1
    return model, frame, rows


def with_link_parts(case):
    """The exposure and the offset come first in the table, and last in an export's rows."""
    rng = np.random.default_rng(0)
    rows = rng.uniform(0.5, 2, (200, 4))
    frame = pd.DataFrame(rows, columns=["a", "b", AWKWARD[1], AWKWARD[0]]).iloc[:, ::-1]
    rows[:, :2] = frame[["b", "a"]]
    y, named = rng.poisson(rows.prod(axis=1)), {"exposure": AWKWARD[1], "offset": AWKWARD[0]}
    if case == "offset, two classes":
        frame = frame.drop(columns=named.pop("exposure"))
        return AdditiveClassifier().fit(frame, y > 2, **named), frame, rows[:, [0, 1, 3]]
    return AdditiveRegressor(loss="poisson").fit(frame, y, **named), frame, rows


def input_names(model):
    return [*model.feature_names_in_, *model.schema_.roles.of_link.values()]


def fitted(case):
    if "offset" in case:
        return with_link_parts(case)
    if case.startswith("additive"):
        return additive(case)
    frame, rows, y = mixed_table()
    X, labels = load_iris(return_X_y=True)
    t = np.sort(np.random.default_rng(0).uniform(0, 50, 100))
    match case:
        case "mixed":
            return FourierRegressor(**SMALL).fit(frame, y), frame, rows
        case "awkward labels":
            labels = np.array(AWKWARD)[np.digitize(y, [-1, 0, 1, 2])]
            return FourierClassifier(**SMALL).fit(frame, labels), frame, rows
        case "two targets":
            return FourierRegressor(**SMALL, dtype="float64").fit(X, X[:, :2] ** 2), X, X
        case "projected":
            return FourierClassifier(**SMALL, n_components=2).fit(X, labels), X, X
        case "squared, two classes":
            return FourierClassifier(**SMALL, loss="squared").fit(X, labels > 1), X, X
        case "pruned":
            X, y = make_friedman1(300, random_state=0)
            return (
                FourierRegressor(**SMALL | {"n_units": 4}).fit(X, y).prune(X, y, tolerance=0.05),
                X,
                X,
            )
        case "warped":
            X = np.exp(np.random.default_rng(0).normal(size=(150, 3))) * [1, -1, 0] + X[:, :3] * [
                0,
                0,
                1,
            ]
            model = FourierRegressor(2, 3, dtype="float64", random_state=0)
            assert model.fit(X[:100], np.log(-X[:100, 0] * X[:100, 1])).warp_.places.size == 2
            X = np.vstack([X[:100], [0, 0, 3]])  # The last row is past both origins.
            return model, X, X
        case "constant":
            return FourierRegressor(**SMALL).fit(0 * X, labels), X, X
        case "signal":
            days = pd.Timestamp("2024-01-01") + pd.to_timedelta(t, "D")
            return (
                SpectralRegressor().fit(days, np.sin(2 * t) + (t / 20) ** 2),
                days,
                19723 + t[:, None],
            )
        case "dates" | "dates in float64":
            days = 19723 + 20 * t
            days[::9] = np.nan
            frame = pd.DataFrame({"when": pd.to_datetime(days, unit="D"), "size": t})
            model = FourierRegressor(**SMALL, dtype="float64" if "64" in case else "float32")
            model.fit(frame, np.sin(2 * np.pi * np.nan_to_num(days) / 7))
            assert model.schema_.cycles == {0: ["day", "week", "year"]}
            return model, frame, np.c_[days, t]
        case "poisson":
            return FourierRegressor(**SMALL, loss="poisson").fit(X, labels), X, X
        case "tweedie, two targets":
            model = FourierRegressor(**SMALL, loss="tweedie", dtype="float64")
            return model.fit(X, np.c_[labels, 1e-3 * X[:, 0]]), X, X
        case "quantile":
            return FourierRegressor(**SMALL, loss="quantile", quantile=0.8).fit(X, labels), X, X
        case "groups that multiply":
            groups = np.arange(100) % 2
            y = np.exp((1 + groups / 2) * (np.sin(2 * t) + (t / 50) ** 2) + groups)
            model = SpectralRegressor(seasonality="multiplicative", periods=[np.pi], harmonics=2)
            return model.fit(t, y, groups=groups), t, t[:, None]
        case "drift and pulse":
            rng, t = np.random.default_rng(0), np.arange(600.0)
            y = (1 + t / 200) * np.sin(t / 2) + rng.normal(0, 0.1, 600).cumsum() + 9 * (t % 50 == 7)
            model = SpectralRegressor(periods=[4 * np.pi, 50]).fit(t, y + rng.normal(0, 0.1, 600))
            assert (len(model.pulses()), len(model.to_plan().curves) > 2) == (1, True)
            t = np.r_[np.arange(-43, 800, 10), 56.5, 599, 599.001, 600, 1e5]
            return model, t, t[:, None]
        case "trend":
            return SpectralRegressor().fit(t, t), t, t[:, None]


@pytest.fixture(
    scope="module",
    params=[
        "mixed",
        "awkward labels",
        "two targets",
        "projected",
        "squared, two classes",
        "pruned",
        "warped",
        "constant",
        "signal",
        "trend",
        "drift and pulse",
        "groups that multiply",
        "dates",
        "dates in float64",
        "poisson",
        "tweedie, two targets",
        "quantile",
        "additive",
        "additive, found pairs",
        "additive, two classes",
        "additive, three classes",
        "exposure and offset",
        "offset, two classes",
        "additive, blended",
        "additive, blended, two classes",
        "additive, blended, three classes",
    ],
)
def case(request):
    model, X, rows = fitted(request.param)
    is_single = getattr(model, "dtype", None) == "float32" or hasattr(model, "additive_")
    return model, X, np.ascontiguousarray(rows), 1e-4 if is_single else 1e-9


def outputs(model, X):
    if hasattr(model, "groups_"):
        return np.column_stack([model.predict(X, groups=group) for group in model.groups_])
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    if hasattr(model, "classes_"):
        return model._from_outputs(X, lambda scores: scores)
    return model.predict(X).reshape(len(X), -1)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_c(case, tmp_path):
    model, X, rows, error = case
    (tmp_path / "m.c").write_text(export(model, "c", name="m"), "ascii")
    flags = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Werror -O2 -fPIC -shared -nostdinc"
    subprocess.run(["cc", *flags.split(), "m.c", "-o", "m.so"], cwd=tmp_path, check=True)
    library, expected = ctypes.CDLL(str(tmp_path / "m.so")), outputs(model, X)
    classes, found = getattr(model, "classes_", None), np.empty(expected.shape)
    library.m_predict.restype = ctypes.c_double if classes is None else ctypes.c_int
    answers = [
        library.m_predict(row.ctypes, out.ctypes) for row, out in zip(rows, found, strict=True)
    ]
    np.testing.assert_allclose(found, expected, atol=error)
    assert library.m_predict(rows[0].ctypes, None) == answers[0]
    if classes is None:
        assert answers == found[:, 0].tolist()
    else:
        labels = (ctypes.c_char_p * len(classes)).in_dll(library, "m_labels")
        assert [labels[k].decode() for k in answers] == [*map(str, model.predict(X))]


def test_formula(case):
    model, X, rows, error = case
    has_names = hasattr(model, "feature_names_in_")
    names = input_names(model) if has_names else [f"x{k}" for k in range(rows.shape[1])]
    expression = sympy.sympify(export(model, "formula"))
    function = sympy.lambdify([*map(sympy.Symbol, names)], expression, "numpy", dummify=True)
    expected = model.decision_function(X) if hasattr(model, "classes_") else outputs(model, X)
    found = np.reshape([function(*row) for row in rows], expected.shape)
    np.testing.assert_allclose(found, expected, atol=error)


def test_onnx(case):
    model, X, rows, error = case
    graph = export(model, "onnx")
    onnx.checker.check_model(graph, full_check=True)
    onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheel for this Python")
    session = onnxruntime.InferenceSession(graph)
    *labels, found = session.run(None, {"X": rows})
    np.testing.assert_allclose(found, outputs(model, X), atol=error)
    if hasattr(model, "classes_"):
        assert labels[0].tolist() == model.predict(X).tolist()
    if hasattr(model, "feature_names_in_"):
        assert json.loads(session.get_modelmeta().custom_metadata_map["columns"]) == input_names(
            model
        )


def test_onnx_with_named_columns(case):
    model, X, rows, error = case
    graph = export(model, "onnx", inputs="columns")
    onnx.checker.check_model(graph, full_check=True)
    onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheel for this Python")
    session = onnxruntime.InferenceSession(graph)
    given = {
        each.name: X[each.name].fillna("").to_numpy(object) if "string" in each.type else own
        for each, own in zip(session.get_inputs(), rows.T.copy(), strict=True)
    }
    np.testing.assert_allclose(session.run(None, given)[-1], outputs(model, X), atol=error)


@pytest.mark.parametrize("format", ["c", "formula", "onnx", "sql"])
def test_an_export_without_its_exposure_says_that_it_is_a_rate(format):
    X = pd.DataFrame({"a": np.arange(30.0)})
    model = AdditiveRegressor(loss="poisson").fit(X, X["a"], exposure=np.full(30, 2))
    assert "This is a rate, for an exposure of 1" in str(export(model, format))
    if format == "sql":
        found = in_sqlite(model, X).iloc[:, 0]
        np.testing.assert_allclose(found, model.predict(X, exposure=1))


@DATABASES
@pytest.mark.parametrize("most_repeated", [0, 10**6], ids=["subqueries", "plain"])
def test_sql(case, query, most_repeated, monkeypatch):
    model, X, _, error = case
    if hasattr(model, "additive_"):
        X = X[-40:]
    monkeypatch.setattr("shoal.exporting.sql.shared._MOST_REPEATED", most_repeated)
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    expected = outputs(model, X)
    if len(getattr(model, "classes_", [])) == 2:
        expected = expected[:, 1:] - (0 if hasattr(model, "predict_proba") else expected[:, :1])
    found = query(model, frame)
    np.testing.assert_allclose(found, expected, atol=max(error, 1e-6))
    if hasattr(model, "classes_") and found.shape[1] > 1:
        assert list(found) == [f"P({label})" for label in model.classes_]


@DATABASES
def test_sql_reads_each_spelling_of_a_date(query):
    days = np.linspace(-40_000, 50_000, 50)
    model = SpectralRegressor().fit(pd.DataFrame({"t": pd.to_datetime(days, unit="D")}), days)
    texts = ["1900-02-28", "1900-03-01", "2000-02-29 23:59", "2024-01-31T01:02:03.5Z"]
    texts += ["1969-12-31 12:00:00+05:30", "2100-03-01 00:00:00-08", "2024-12-31 06:30 +0100"]
    texts += ["2024-01-02 3:00", "2024-01-02 03:00 PM", "2024-01-02 12:10 am", "20240229"]
    texts += ["3 Jan 2024", "January 3, 2024", "03-Feb-24 10:00:01", "2024/1/3", "2024-04"]
    expected = [pd.to_datetime(text, utc=True).timestamp() / 86400 for text in texts]
    unreadable = ["01/02/2024", "2023-02-29", "2024-13-01", "YYYY-MM-DD", "2024-01-02 25:00", ""]
    unreadable += ["2024-01-02 03:00 CST", "20241301", "450000", "3 Foo 2024", "2024-01-02x", None]
    found = query(model, pd.DataFrame({"t": [*texts, "-12.5", *unreadable]}))
    answers = model.predict(pd.DataFrame({"t": pd.to_datetime([*expected, -12.5], unit="D")}))
    np.testing.assert_allclose(answers, [*expected, -12.5], atol=0.01)
    np.testing.assert_allclose(found.iloc[:, 0], [*answers] + [np.nan] * 12, atol=1e-7)


@DATABASES
@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_sql_follows_the_local_clock(query, zone):
    when = pd.date_range("2023-01-01", periods=3000, freq="190min", tz=zone)
    model = AdditiveRegressor().fit(pd.DataFrame({"t": when}), when.hour)
    expected = model.predict(pd.DataFrame({"t": when}))
    for given in (when, when.tz_convert("UTC"), when.tz_localize(None)):
        found = query(model, pd.DataFrame({"t": given.astype(str)}))
        np.testing.assert_allclose(found.iloc[:, 0], expected, atol=1e-6)


@DATABASES
def test_sql_reads_durations(query):
    X = pd.DataFrame({"wait": pd.to_timedelta(np.arange(-50, 250) * 1111.5, "s")})
    model = AdditiveRegressor().fit(X, np.arange(300.0))
    in_days = X / pd.Timedelta(days=1)
    for given in (X.astype(str), in_days, *[X] * (query is not in_sqlite)):
        np.testing.assert_allclose(query(model, given).iloc[:, 0], model.predict(X), atol=1e-6)
    assert query(model, pd.DataFrame({"wait": [str(10**15), "1 month"]})).isna().all(axis=None)


def test_sqlite_gives_no_number_for_a_row_that_it_cannot_read():
    X = pd.DataFrame({"size": [*range(29), np.nan], "kind": ["a", "b"] * 15})
    model = AdditiveRegressor().fit(X, np.arange(30.0))
    as_imported = pd.DataFrame({"size": ["9", "10.5", "", "NA", "1,5"], "kind": "a"})
    expected = model.predict(pd.DataFrame({"size": [9, 10.5, np.nan, np.nan], "kind": "a"}))
    np.testing.assert_allclose(in_sqlite(model, as_imported).iloc[:, 0], [*expected, np.nan])
    assert (
        in_sqlite(model, pd.DataFrame({"size": [np.inf, -np.inf], "kind": "a"}))
        .isna()
        .all(axis=None)
    )
    assert in_sqlite(model, X.assign(kind="kind")).notna().all(axis=None)
    for absent in X:
        with pytest.raises(pd.errors.DatabaseError, match=f"there is no column {absent}'"):
            in_sqlite(model, X.drop(columns=absent))


def test_sql_of_a_wide_table_with_many_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(1200, 1050))).add_prefix("x")
    X["x0"] = pd.Categorical(np.arange(1200) % 1100, ordered=True)
    y = X["x0"].astype(int) % 5 + X["x1"] + rng.normal(size=1200)
    model = AdditiveRegressor(interactions=0).fit(X, y)
    for query in (in_sqlite, in_duckdb):
        found = query(model, X[:5].astype(float))
        np.testing.assert_allclose(found.iloc[:, 0], model.predict(X[:5]))


@pytest.mark.parametrize(
    ("names", "message"), [(["a", "A"], "cannot tell"), (["a", ""], "empty"), (["a", "\0"], "hold")]
)
def test_names_that_sql_cannot_have(names, message):
    model = AdditiveRegressor().fit(pd.DataFrame(np.eye(2), columns=names), [0, 1])
    with pytest.raises(ValueError, match=message):
        export(model, "sql")


def test_mistakes():
    with pytest.raises(NotFittedError):
        export(FourierRegressor(), "c")
    with pytest.raises(ValueError, match="not IsingModel"):
        export(IsingModel(), "c")
    with pytest.raises(ValueError, match="format must be"):
        export(FourierRegressor(), "java")
    with pytest.raises(ValueError, match="C identifier"):
        export(FourierRegressor(), "c", name="a b")


def test_onnx_keeps_an_empty_level():
    onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheel for this Python")
    X = pd.DataFrame({"kind": ["", "a", "b"] * 10})
    model = AdditiveRegressor().fit(X, np.arange(30.0) % 3)
    session = onnxruntime.InferenceSession(export(model, "onnx", inputs="columns"))
    (found,) = session.run(None, {"kind": X["kind"].to_numpy(object)})
    np.testing.assert_allclose(found.ravel(), model.predict(X), atol=1e-9)
