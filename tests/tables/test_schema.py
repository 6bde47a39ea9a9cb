"""One table gives one model, in whatever container and dtypes it comes."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from shoal import (
    BoltzmannClassifier,
    FourierClassifier,
    FourierRegressor,
    IsingModel,
    SpectralRegressor,
)
from shoal.rows import coding
from shoal.rows.opening import open_rows

RNG = np.random.default_rng(0)
N = 80
TABLE = pd.DataFrame(
    {
        "size": np.where(np.arange(N) % 9, RNG.normal(size=N).round(2), np.nan),
        "count": RNG.integers(5, size=N),
        "town": np.where(np.arange(N) % 11, RNG.choice(["Ayr", "Bath", "Cork"], N), None),
        "open": RNG.random(N) < 0.5,
        "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(500, size=N), "h"),
    }
)
AMOUNT = pd.Series(TABLE["count"] + 2 * TABLE["open"] + RNG.normal(size=N), name="amount")
BAND = pd.Series(np.where(AMOUNT > 3, "high", "low"), name="band")
LABELS = pd.DataFrame({"high": AMOUNT > 3, "many": TABLE["count"] + RNG.normal(size=N) > 2})
VOTES = pd.DataFrame(
    {
        "first": LABELS["high"],
        "second": LABELS["many"].astype(int),
        "side": np.where(TABLE["town"].isna(), None, np.where(TABLE["open"], "left", "right")),
    }
)
FIXED = {"frequency_penalty": 1, "amplitude_penalty": 1, "tol": 0.1, "random_state": 0}


def as_arrow(values):
    if isinstance(values, pd.Series):
        return pa.chunked_array([pa.array(values[:30]), pa.array(values[30:])])
    return pa.Table.from_pandas(values, preserve_index=False).replace_schema_metadata()


def as_lazy_polars(values):
    return pl.from_pandas(values).lazy() if values.ndim == 2 else pl.from_pandas(values)


def with_categories(values):
    if values.ndim == 2:
        return values.apply(with_categories)
    return values.astype("category") if values.name in ("town", "band", "side") else values


def with_sparse_numbers(values):
    if values.ndim == 2:
        return values.apply(with_sparse_numbers)
    return values.astype(pd.SparseDtype(values.dtype)) if values.dtype.kind in "bif" else values


CONTAINERS = {
    "nullable": lambda values: values.convert_dtypes(),
    "arrow dtypes": lambda values: values.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda values: values.astype(object),
    "categories": with_categories,
    "sparse": with_sparse_numbers,
    "odd index": lambda values: values.set_axis(np.arange(len(values))[::-1] // 2),
    "polars": pl.from_pandas,
    "lazy polars": as_lazy_polars,
    "arrow": as_arrow,
}
each_container = pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)


def learn(table):
    rows = open_rows(table)
    schema = coding.learn_columns(rows)
    return coding.learn_missing(coding.coded(rows, schema), schema)[0]


@each_container
@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (FourierRegressor(2, 2, **FIXED), AMOUNT, "predict"),
        (FourierRegressor(2, 2, **FIXED), pd.DataFrame({"a": AMOUNT, "b": -AMOUNT}), "predict"),
        (FourierClassifier(2, 2, **FIXED), BAND, "predict_proba"),
        (BoltzmannClassifier(0, input_penalty=1, coupling_penalty=1), BAND, "predict_proba"),
        (BoltzmannClassifier(0, input_penalty=1, coupling_penalty=1), LABELS, "predict_proba"),
    ],
    ids=["regressor", "two targets", "classifier", "boltzmann", "labels"],
)
def test_a_supervised_model_is_the_same_in_any_container(model, y, method, convert):
    model.set_params(random_state=0).fit(TABLE, y)
    expected, score = getattr(model, method)(TABLE), model.score(TABLE, y)
    np.testing.assert_array_equal(getattr(model, method)(convert(TABLE)), expected)
    model.fit(convert(TABLE), convert(y))
    np.testing.assert_array_equal(getattr(model, method)(TABLE), expected)
    assert model.score(convert(TABLE), convert(y)) == score
    assert list(model.feature_names_in_) == list(TABLE)


@each_container
def test_an_ising_model_is_the_same_in_any_container(convert):
    weights = TABLE["count"] + 1
    expected = IsingModel(l2=1).fit(VOTES, sample_weight=weights)
    model = IsingModel(l2=1).fit(convert(VOTES), sample_weight=convert(weights))
    np.testing.assert_array_equal(model.couplings_, expected.couplings_)
    assert model.levels_ == expected.levels_
    assert model.score(convert(VOTES)) == expected.score(VOTES)


@each_container
@pytest.mark.parametrize("column", ["when", "days"])
def test_a_spectrum_is_the_same_in_any_container(convert, column):
    days = np.arange(N) + np.arange(N) % 3 / 4
    table = pd.DataFrame({"days": days, "when": pd.to_datetime(days * 24, unit="h")})
    y = AMOUNT / 9 + np.sin(days)
    expected = SpectralRegressor(1).fit(table[[column]], y).predict(table[[column]])
    for X in (table[[column]], table[column]):
        model = SpectralRegressor(1).fit(convert(X), convert(y))
        np.testing.assert_allclose(model.predict(convert(X)), expected, rtol=1e-9)


def test_what_the_schema_holds():
    schema = learn(TABLE)
    assert schema.kinds == ("number", "number", "text", "truth", "date")
    assert schema.categories == {2: ["Ayr", "Bath", "Cork"]}
    assert (schema.flagged.tolist(), schema.cycles) == ([0, 2], {4: ["day", "week"]})
    row = {"size": np.nan, "count": 3, "town": "Cork", "open": True}
    row["when"] = pd.Timestamp("1970-01-08 06:00")
    week = 2 * np.pi / 28
    expected = [TABLE["size"].mean(), 3, 1, 7.25, 1, 0, 0, 1, np.cos(week), np.sin(week), 0, 0, 1]
    np.testing.assert_allclose(schema.encode(pd.DataFrame([row])), [expected], atol=1e-12)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.array([1, None, 3], "UInt8"), [1, np.nan, 3]),
        (np.array([1, 2, 3], "float16"), [1, 2, 3]),
        (pd.array([True, None, False], "boolean"), [1, np.nan, 0]),
        (pd.arrays.SparseArray([0, 2.5, 0]), [0, 2.5, 0]),
        ([Decimal("1.5"), None, Decimal(2)], [1.5, np.nan, 2]),
        (pd.to_timedelta(["12h", None, "2D"]), [0.5, np.nan, 2]),
        ([datetime.time(6), None, datetime.time(18)], [0.25, np.nan, 0.75]),
        ([datetime.date(1970, 1, 2), None, datetime.date(1969, 12, 31)], [1, np.nan, -1]),
        (pd.PeriodIndex(["1970-01", None, "1970-02"], freq="M"), [0, np.nan, 31]),
        (pd.DatetimeIndex(["1970-01-01 09:00", None], tz="Asia/Tokyo"), [0.375, np.nan]),
        (np.array(["1970-01-02", "2970-01-01"], "datetime64[s]"), [1, 365243]),
        (["1970-01-03", None, "1970-01-01T12:00Z"], [2, np.nan, 0.5]),
        (pd.cut([5, 1, 9], [0, 4, 10]), [1, 0, 1]),
        (pd.Categorical([20, None, 10]), [1, np.nan, 0]),
        ([b"b", b"a", None], [1, 0, np.nan]),
    ],
)
def test_each_dtype_is_coded(column, expected):
    table = pd.DataFrame({"x": column, "other": 1.0})
    np.testing.assert_array_equal(learn(table).code(table)[:, 0], expected)


@pytest.mark.parametrize(
    ("column", "message"),
    [([1j, 2], "'x' must hold real numbers"), ([[1], [2]], "'x' holds more than one value")],
)
def test_a_column_that_has_no_number_is_named(column, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learn(pd.DataFrame({"x": column}))


def test_a_later_column_of_another_kind_is_named():
    schema = learn(TABLE)
    for change in ({"size": TABLE["when"]}, {"count": "three"}, {"when": "31/01/2024"}):
        with pytest.raises(ValueError, match=f"'{next(iter(change))}'"):
            schema.code(TABLE.assign(**change))


def test_dates_may_come_as_days_and_truths_as_numbers_or_words():
    schema = learn(TABLE)
    days = (TABLE["when"] - pd.Timestamp(0)) / pd.Timedelta(days=1)
    for truths in (1 * TABLE["open"], np.where(TABLE["open"], "Yes", "no")):
        found = schema.encode(TABLE.assign(when=days, open=truths))
        np.testing.assert_allclose(found, schema.encode(TABLE), atol=1e-9)
