from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

import shoal
from shoal.supervised.rating import _cuts

RNG = np.random.default_rng(0)
N = 20_000
X = pd.DataFrame(
    {"age": RNG.integers(18, 80, N), "zone": RNG.choice([*"abcdef"], N, p=[0.5, *[0.1] * 5])}
)
X = X.assign(idle=RNG.random(N), years=RNG.uniform(0.5, 2, N))
RATES = (
    0.8
    * np.where(X["age"] < 25, 2, 1)
    * X["zone"].map(dict(zip("abcdef", [1, 1, 1, 1.5, 1.5, 0.5], strict=True)))
)
y = RNG.poisson(RATES * X["years"])


@pytest.mark.parametrize("kind", [shoal.AdditiveRegressor, shoal.ShoalRegressor])
def test_a_planted_tariff_is_found(kind):
    model = kind(loss="poisson").fit(X, y, exposure="years")
    tariff = model.rating_table(X, y)
    found = tariff.table.set_index("band")["relativity"]
    expected = {"under 25": 2, "25 or more": 1, "f": 0.5, "a, b, c": 1, "d, e": 1.5}
    assert found.to_dict() == pytest.approx(expected, rel=0.06)
    assert tariff.table.query("is_base")["relativity"].tolist() == [1, 1]
    assert tariff.base == pytest.approx(0.8, rel=0.03)

    bands = (
        np.where(X["age"] < 25, "under 25", "25 or more"),
        X["zone"].map({z: band for band in [*expected][2:] for z in band}),
    )
    by_hand = tariff.base * found[bands[0]].to_numpy() * found[bands[1]].to_numpy() * X["years"]
    np.testing.assert_allclose(tariff.predict(X), by_hand)
    assert tariff.deviance == pytest.approx(mean_poisson_deviance(y, by_hand))
    assert tariff.model_deviance == pytest.approx(mean_poisson_deviance(y, model.predict(X)))
    assert abs(tariff.cost) < 0.01 < model.rating_table(X, y, max_bands=2).cost


def test_the_cuts_are_the_best():
    values, weights = RNG.normal(size=9), RNG.random(9)

    def error(cuts):
        bands = np.digitize(range(9), cuts)
        return (
            weights
            @ (values - (np.bincount(bands, weights * values) / np.bincount(bands, weights))[bands])
            ** 2
        )

    assert _cuts(values, weights, 4, 0) == list(min(combinations(range(1, 9), 3), key=error))


def test_without_a_log_link_the_effects_add():
    table = pd.DataFrame({"x": np.where(np.arange(900) % 9, RNG.integers(4, size=900), np.nan)})
    targets = np.where(table["x"].isna(), 9, 3.0 * (table["x"] > 0))
    tariff = shoal.AdditiveRegressor().fit(table, targets).rating_table(table, targets)
    found = tariff.table.set_index("band")["effect"].to_dict()
    assert found == pytest.approx({"under 1": -3, "1 or more": 0, "(missing)": 6}, abs=0.01)
    with pytest.raises(ValueError, match="model of the mean"):
        shoal.AdditiveRegressor(loss="quantile", quantile=0.5).fit(table, targets).rating_table(
            table, targets
        )


def test_the_bands_follow_the_curves_on_any_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=2000)})
    table["twin"] = 100 * table["a"] + rng.normal(size=2000)
    targets = table["a"] + rng.normal(0, 0.1, 2000)
    model = shoal.AdditiveRegressor(monotonic_cst=[1, 1]).fit(table, targets)
    is_low = table["a"] < 0
    bands = model.rating_table(table[is_low], targets[is_low]).table
    assert (bands["share"] == 0).any()
    assert (bands.groupby("factor")["effect"].diff().dropna() > 0).all()
