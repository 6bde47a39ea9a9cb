"""A later table is read by what the schema recorded, or is refused."""

import uuid

import duckdb
import numpy as np
import pandas as pd
import pyarrow
import pytest

import shoal
from shoal import AdditiveRegressor, FourierRegressor, IsingModel
from shoal.tables.frames import as_container
from shoal.tables.survey import Survey

RNG = np.random.default_rng(0)


def coded(trained, later):
    return Survey.of(pd.DataFrame({"x": trained})).schema().code(pd.DataFrame({"x": later})).ravel()


def test_opening_hours_stay_put_when_the_clocks_change():
    winter = pd.date_range("2024-01-10", periods=24 * 56, freq="h", tz="America/New_York")
    model = AdditiveRegressor().fit(
        winter.to_frame(name="t"), winter.hour.isin(range(9, 17)) * 10.0
    )
    summer = pd.date_range("2024-03-11", periods=48, freq="h", tz="America/New_York")
    for given in (
        summer,
        summer.tz_convert("Asia/Tokyo"),
        summer.tz_localize(None),
        summer.astype(str),
    ):
        found = model.predict(pd.DataFrame({"t": given}))
        np.testing.assert_allclose(found, summer.hour.isin(range(9, 17)) * 10, atol=0.1)


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        ("2024-01-10 09:00", "2024-01-10 09:00+01:00"),
        ("2024-01-10 09:00+01:00", "2024-01-10 08:00Z"),
        ("2024-01-10 09:00+01:00", "2024-01-10 03:00-05:00"),
    ],
)
def test_a_date_on_an_unknown_clock_is_refused(trained, later):
    with pytest.raises(ValueError, match="'x' holds a date at UTC"):
        coded([trained], [later])


def test_an_offset_may_move_by_summer_time():
    assert coded(["1970-01-01 06:00+01:00"], ["1970-01-02 06:00+02:00"]) == [1.25]


def test_numbers_for_dates():
    days = pd.date_range("2022-01-01", periods=30)
    assert coded(days, [19003, 20220111]).tolist() == [19003, 19003]
    for number in (44572, 202201, 20221301, 1641859200):
        with pytest.raises(ValueError, match=f"'x' must hold dates, but holds {number}"):
            coded(days, [number])


def test_a_duration_is_no_plain_number():
    assert coded(pd.to_timedelta(["1h"]), pd.to_timedelta(["12h"])) == [0.5]
    with pytest.raises(ValueError, match="holds durations"):
        coded([3600.0], pd.to_timedelta(["12h"]))


@pytest.mark.parametrize(
    ("names", "later"),
    [([2019, 2020], [2020, 2019]), ([2019, 2020], [2020, 2021]), ([0, 1], [1, 0])],
)
def test_names_that_are_numbers_must_match(names, later):
    schema = Survey.of(pd.DataFrame(np.eye(2), columns=names)).schema()
    np.testing.assert_array_equal(schema.code(pd.DataFrame(np.eye(2))), np.eye(2))
    with pytest.raises(ValueError, match="in that order"):
        schema.code(pd.DataFrame(np.eye(2), columns=later))


def test_an_ordered_category():
    levels, codes = [f"grade {k}" for k in range(30, 0, -1)], RNG.integers(30, size=600)
    X = pd.DataFrame({"risk": pd.Categorical.from_codes(codes, levels, True), "z": RNG.random(600)})
    model = AdditiveRegressor(monotonic_cst={"risk": 1}, interactions=[("risk", "z")])
    model.fit(X, codes * X["z"] + 5 * RNG.normal(size=600))
    assert model.effects().query("term == 'risk'")["value"].tolist() == levels
    for z in (0.0, 0.4, 1.0):
        found = model.predict(pd.DataFrame({"risk": levels, "z": z}))
        assert (np.diff(found) >= -1e-12).all()
    assert found[-1] > found[0] + 15


@pytest.mark.parametrize(
    "levels",
    [
        pd.period_range("2024Q1", periods=2, freq="Q"),
        pd.to_timedelta(["1h", "2D"]),
        pd.Index([uuid.UUID(int=1), uuid.UUID(int=2)]),
    ],
)
def test_levels_of_any_type_are_saved(levels, tmp_path):
    X = pd.DataFrame({"c": pd.Categorical(levels[np.arange(20) % 2])})
    shoal.save(model := AdditiveRegressor().fit(X, np.arange(20.0) % 2), tmp_path / "m")
    np.testing.assert_array_equal(shoal.load(tmp_path / "m").predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["collect", "to_arrow", "to_pandas", "dtype", "jd", "columns"])
def test_a_column_may_have_a_methods_name(name):
    X = pd.DataFrame(RNG.integers(2, size=(60, 2)), columns=[name, "b"])
    assert IsingModel().fit(X).couplings_.shape == (2, 2)
    assert AdditiveRegressor().fit(X, X["b"]).score(X, X["b"]) > 0.99
    model = FourierRegressor(1, 2, frequency_penalty=0.1, amplitude_penalty=0.1, random_state=0)
    assert model.fit(X, X["b"]).predict(X).shape == (60,)


def test_long_identifiers_beside_a_null():
    table = pyarrow.table({"id": [2**62, None, 2**62 + 1]})
    for given in (table, duckdb.from_arrow(table)):
        assert as_container(given)["id"].dropna().tolist() == [2**62, 2**62 + 1]
