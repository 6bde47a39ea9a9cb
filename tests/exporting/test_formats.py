import ctypes
import json
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import sympy
from sklearn.datasets import load_iris, make_friedman1
from sklearn.exceptions import NotFittedError

from shoal import FourierClassifier, FourierRegressor, IsingModel, SpectralRegressor, export

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::shoal.ExtrapolationWarning"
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


def fitted(case):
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
        "dates",
        "dates in float64",
        "poisson",
        "tweedie, two targets",
        "quantile",
    ],
)
def case(request):
    model, X, rows = fitted(request.param)
    is_single = getattr(model, "dtype", None) == "float32"
    return model, X, np.ascontiguousarray(rows), 1e-4 if is_single else 1e-9


def outputs(model, X):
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
    names = getattr(model, "feature_names_in_", [f"x{k}" for k in range(rows.shape[1])])
    expression = sympy.sympify(export(model, "formula"))
    function = sympy.lambdify([*map(sympy.Symbol, names)], expression, "numpy", dummify=True)
    expected = model.decision_function(X) if hasattr(model, "classes_") else model.predict(X)
    found = np.reshape([function(*row) for row in rows], expected.shape)
    np.testing.assert_allclose(found, expected, atol=error)


def test_onnx(case):
    model, X, rows, error = case
    graph = export(model, "onnx")
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph)
    *labels, found = session.run(None, {"X": rows})
    np.testing.assert_allclose(found, outputs(model, X), atol=error)
    if hasattr(model, "classes_"):
        assert labels[0].tolist() == model.predict(X).tolist()
    if hasattr(model, "feature_names_in_"):
        assert json.loads(session.get_modelmeta().custom_metadata_map["columns"]) == list(X)


def test_mistakes():
    with pytest.raises(NotFittedError):
        export(FourierRegressor(), "c")
    with pytest.raises(ValueError, match="not IsingModel"):
        export(IsingModel(), "c")
    with pytest.raises(ValueError, match="format must be"):
        export(FourierRegressor(), "java")
    with pytest.raises(ValueError, match="C identifier"):
        export(FourierRegressor(), "c", name="a b")
