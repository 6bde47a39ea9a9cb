import numpy as np
import pandas as pd
import pytest

import shoal

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:.*too rarely to keep"
)

RNG = np.random.default_rng(0)
WHO = ["office"] * 100 + [f"private{k}" for k in range(60)] + ["private0", "private1"]
X = pd.DataFrame({"who": WHO, "size": RNG.normal(size=162)})
y = 3.0 * (X["who"] != "office") + X["size"] + RNG.normal(0, 0.1, 162)
FIXED = {"frequency_penalty": 0.1, "amplitude_penalty": 0.1, "random_state": 0}


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (shoal.AdditiveRegressor(), y),
        (shoal.ShoalRegressor(), y),
        (shoal.FourierRegressor(2, 3, **FIXED), y),
        (shoal.BoltzmannClassifier(random_state=0), y > 1),
        (shoal.ShoalClassifier(), np.c_[y > 1, y > 2]),
    ],
    ids=lambda each: type(each).__name__,
)
@pytest.mark.parametrize("has_common_level", [True, False])
def test_rare_text_is_not_kept(model, target, has_common_level, tmp_path):
    if has_common_level:
        model.fit(X, target)
    else:
        with pytest.warns(UserWarning, match="No value of column 'who'"):
            model.fit(X[100:], target[100:] if target is y else np.roll(target, 30, 0)[100:])
    shoal.save(model, tmp_path / "m")
    assert b"private" not in (tmp_path / "m").read_bytes()
    np.testing.assert_array_equal(
        shoal.load(tmp_path / "m").predict(X[100:]), model.predict(X[100:])
    )
    if target is y:
        for form in ["c", "formula", "onnx", "sql"]:
            assert "private" not in str(shoal.export(model, form))


def test_new_levels_get_what_the_rare_ones_share():
    model = shoal.AdditiveRegressor().fit(X, y)
    new = pd.DataFrame({"who": ["stranger", "private0", "office"], "size": 0.0})
    np.testing.assert_allclose(model.predict(new), [3, 3, 0], atol=0.1)
    assert model.effects().query("term == 'who'")["value"].tolist() == ["office", "(rare or new)"]


def test_copies_and_weights_do_not_make_a_level_common():
    model = shoal.AdditiveRegressor().fit(pd.concat([X] * 4), np.tile(y, 4))
    assert model.schema_.categories == {0: ["office"]}
    assert model.fit(X, y, np.where(X["who"] == "office", 1, 9)).schema_.categories == {
        0: ["office"]
    }


def test_a_table_of_counts_keeps_its_levels():
    table = pd.DataFrame({"town": np.repeat([*"abcdefghij"], 2)})
    model = shoal.AdditiveClassifier().fit(table, [0, 1] * 10, RNG.integers(20, 90, 20))
    assert model.schema_.categories == {0: [*"abcdefghij"]}


@pytest.mark.parametrize("kind", [shoal.AdditiveClassifier, shoal.ShoalClassifier])
@pytest.mark.parametrize("has_price", [False, True])
def test_pooling_does_not_tell_the_target(kind, has_price):
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(200, size=4000), rng.random(4000) < 0.05
    table = pd.DataFrame({"sku": [f"s{k}" for k in codes], "name": [f"n{k}" for k in codes]})
    table = table.assign(price=rng.random(200)[codes]) if has_price else table
    model = kind().fit(table, noise)
    assert (len(model.schema_.categories[0]), model.schema_.derived) == (200, ())
    np.testing.assert_allclose(model.predict_proba(table)[:, 1], 0.05, atol=0.06)
