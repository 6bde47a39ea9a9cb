"""Words, numbers in text, and crosses: what they learn, and their exports."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import shoal
from databases import DATABASES
from exporting.test_one_answer import in_c, in_onnx
from shoal.tables import words

pytestmark = pytest.mark.filterwarnings("ignore:.*training never saw")

EFFECTS = {"good": 2.0, "Плохо": -2.0, "好吃": 1.5, "ÉTÉ": -1.0, "it's": 1.0}
# They have every Russian and Greek letter, each of which SQLite must lower on its own.
FILLERS = [f"word{chr(0x430 + k % 32)}{chr(0x3B1 + k % 25)}" for k in range(40)]


@cache
def reviews(n_rows=1500):
    rng = np.random.default_rng(0)
    texts, truth = [], np.zeros(n_rows)
    for row in range(n_rows):
        own = [word for word in EFFECTS if rng.random() < 0.25]
        truth[row] = sum(EFFECTS[word] for word in own)
        own += rng.choice(FILLERS, 8 - len(own), replace=False).tolist()
        own = [rng.choice([word, word.upper(), word.lower()]) for word in rng.permutation(own)]
        text = "".join(
            word + rng.choice([" ", " ", ", ", "! ", "     ", "\r\n", "\u2009", "\n", "\u3002"])
            for word in own
        )
        texts.append(
            rng.choice(["", " ", '"', "很"]) * (own[0] == "好吃")
            + text
            + f"secret{chr(0x3B1 + row % 17)}{'x' * (row // 17)}"
        )
    power = rng.integers(40, 4000, n_rows)
    X = pd.DataFrame(
        {"review": texts, "engine": [f"V {p:,}.5bhp" for p in power], "z": rng.random(n_rows)}
    )
    X.loc[::50, ["review", "engine"]], truth[::50], power[::50] = None, 0, 2000
    truth += power / 1000 + X["z"].to_numpy()
    return X, truth, truth + rng.normal(0, 0.3, n_rows)


@cache
def of_text(kind):
    X, _, y = reviews()
    model = {"blend": shoal.ShoalRegressor, "classes": shoal.AdditiveClassifier}.get(
        kind, shoal.AdditiveRegressor
    )()
    if kind == "offset":
        return model.fit(X.assign(known=X["z"])[:1200], y[:1200], offset="known"), X.assign(
            known=X["z"]
        )[1200:]
    return model.fit(X[:1200], (np.digitize(y, [1.5, 4]) if kind == "classes" else y)[:1200]), X[
        1200:
    ]


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


def test_tokens():
    expected = {"\n so ", " so ", " good ", " so good ", " ! ", " 好吃 ", "好", "吃", "好吃"}
    assert words.tokens_of("  So GOOD!, 好吃") == expected


@pytest.mark.parametrize("kind", ["additive", "blend"])
def test_words_and_numbers_are_learned(kind, tmp_path):
    model, X = of_text(kind)
    assert r2_score(reviews()[1][1200:], model.predict(X)) > 0.9
    shoal.save(model, tmp_path / "m")
    np.testing.assert_array_equal(shoal.load(tmp_path / "m").predict(X), model.predict(X))
    assert b"secret" not in (tmp_path / "m").read_bytes()
    np.testing.assert_allclose(model.explain(X).sum(axis=1), model.predict(X), atol=1e-9)
    assert model.feature_importances_.argsort().tolist() == [2, 1, 0]


@pytest.mark.parametrize("kind", ["additive", "classes"])
def test_the_words_effects_add_up_to_their_term(kind):
    model, X = of_text(kind)
    effects = model.effects().query("term == 'review (words)'")
    found = effects[effects["value"].isin(["good", "плохо", "good плохо", "(first) good"])]
    by_class = ["class"] if kind == "classes" else ["term"]
    expected = found.groupby(by_class)["effect"].sum() / np.sqrt(found["value"].nunique())
    expected += effects.query("value == '(any row)'").set_index(by_class)["effect"]
    explained = model.explain(X[:1].assign(review="Good ПЛОХО"))["review (words)"]
    np.testing.assert_allclose(explained, expected, atol=1e-3)
    last = effects.query("`class` == 2") if kind == "classes" else effects
    assert last.loc[last["effect"].idxmax(), "value"] == "good"
    assert model.summary().loc[["review (words)", "engine (number)"], "kind"].tolist() == [
        "words",
        "number",
    ]


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", ["additive", "classes"])
def test_the_words_are_drawn(kind):
    from matplotlib import pyplot

    model, X = of_text(kind)
    labels = model.plot_effects("review (words)").axes[0].get_yticklabels()
    assert any(label.get_text().startswith("good") for label in labels)
    assert len(model.plot_effects().axes) >= 5
    assert "review (words)" in [
        each.get_text() for each in model.plot_explanation(X.iloc[1]).get_yticklabels()
    ]
    pyplot.close("all")


@DATABASES
@pytest.mark.parametrize("kind", ["additive", "blend", "classes", "offset"])
def test_text_in_sql(query, kind):
    model, X = of_text(kind)
    np.testing.assert_allclose(query(model, X[:60]), answers(model, X[:60]), atol=1e-4)


@pytest.mark.parametrize("kind", ["additive", "blend", "classes", "offset"])
def test_text_in_onnx(kind):
    onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheel for this Python")
    model, X = of_text(kind)
    session = onnxruntime.InferenceSession(shoal.export(model, "onnx", inputs="columns"))
    given = {
        name: column.fillna("").to_numpy(float if column.dtype == float else object)
        for name, column in X.items()
    }
    np.testing.assert_allclose(session.run(None, given)[-1], answers(model, X), atol=1e-4)


@pytest.mark.parametrize("form", ["c", "formula", "onnx"])
def test_an_export_that_cannot_read_text_names_it(form):
    with pytest.raises(ValueError, match=r"cannot read the \w+ of column '(review|engine)'"):
        shoal.export(of_text("additive")[0], form)


def test_text_that_says_nothing_is_not_read():
    X, _, _ = reviews()
    with pytest.warns(UserWarning, match="no effect"):
        model = shoal.AdditiveRegressor().fit(
            X[["review", "z"]], X["z"] + np.random.default_rng(1).normal(size=len(X))
        )
    assert model.term_names_ == ["review", "z"]


@cache
def of_crosses():
    rng = np.random.default_rng(0)
    codes = rng.integers(40, size=(9000, 3))
    truth = rng.normal(size=(40, 40))[codes[:, 0], codes[:, 1]]
    X = pd.DataFrame(codes, columns=[*"abc"]).astype(str).radd("L")
    X.loc[8990:, "a"], X.loc[8995:, "b"] = None, "new"
    model = shoal.AdditiveRegressor().fit(X[:8000], (truth + rng.normal(0, 0.5, 9000))[:8000])
    return model, X[8000:], truth[8000:]


@pytest.mark.filterwarnings("ignore:X has missing values")
def test_a_cross_of_large_categories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, X, truth = of_crosses()
    expected = model.predict(X)
    assert r2_score(truth, expected) > 0.8
    assert model.summary().index[0] == "a × b (cross)"
    effects = model.effects().query("term == 'a × b (cross)'").set_index("value")["effect"]
    listed = effects["(any row)"] + effects[f"{X['a'].iloc[0]} × {X['b'].iloc[0]}"]
    assert model.explain(X[:1])["a × b (cross)"].item() == pytest.approx(listed, abs=1e-3)
    rows = np.ascontiguousarray(model.schema_.code(X)[:, :3])
    for found in (in_c(model, rows), in_onnx(model, rows)):
        np.testing.assert_allclose(found, expected, atol=1e-9)


@DATABASES
@pytest.mark.filterwarnings("ignore:X has missing values")
def test_a_cross_in_sql(query):
    model, X, _ = of_crosses()
    np.testing.assert_allclose(query(model, X[-50:]), answers(model, X[-50:]), atol=1e-7)


def test_a_category_with_very_many_levels():
    rng = np.random.default_rng(0)
    codes, effects = np.tile(np.arange(12_000), 5), rng.normal(size=12_000)
    X = pd.DataFrame({"shop": pd.Categorical(codes)})
    model = shoal.AdditiveRegressor().fit(X, effects[codes] + rng.normal(size=len(codes)))
    assert r2_score(effects, model.predict(X[:12_000])) > 0.8
