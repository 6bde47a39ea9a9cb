"""What must hold for any table. Each seed draws a table, and then what is done with it."""

import csv
import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import shoal
from shoal import BoltzmannClassifier, FourierClassifier, FourierRegressor, IsingModel

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIXED = {"frequency_penalty": 1, "amplitude_penalty": 1, "random_state": 0}
CONTAINERS = [
    pd.DataFrame.convert_dtypes,
    lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    lambda table: table.astype(object),
    pl.from_pandas,
    pa.table,
]


def random_table(rng, n_rows=80):
    """Some of every kind of column, a few with gaps, and a target that depends on them."""
    kinds = {
        "number": lambda: rng.normal(0, 10.0 ** rng.integers(4), n_rows).round(2),
        "tail": lambda: rng.lognormal(3, 1.5, n_rows).round(1),
        "count": lambda: rng.integers(9, size=n_rows),
        "text": lambda: rng.choice(["Ayr", "Bath, Avon", 'the "Hub"', "Zürich; CH"], n_rows),
        "truth": lambda: rng.random(n_rows) < 0.4,
        "date": lambda: pd.to_datetime(19_000 + rng.integers(900, size=n_rows), unit="D"),
    }
    chosen = ["number", *rng.choice([*kinds], rng.integers(2, 7))]
    table = pd.DataFrame({f"{kind} {k}": kinds[kind]() for k, kind in enumerate(chosen)})
    y = (table.rank(pct=True) @ rng.normal(size=len(chosen)) + rng.normal(0, 0.1, n_rows)).round(3)
    for name in table.columns[1:]:
        if table[name].dtype.kind not in "bi" and rng.random() < 0.5:
            table[name] = table[name].mask(rng.random(n_rows) < 0.1)
    return table, y


def shuffled(table, rng):
    return table[rng.permutation(table.columns)]


def answers(model, X):
    for method in ("score_samples", "predict_proba", "predict"):
        if hasattr(model, method):
            return getattr(model, method)(X)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "kind", [FourierRegressor, FourierClassifier, BoltzmannClassifier, shoal.ShoalClassifier]
)
def test_any_container_and_column_order_gives_one_model(kind, seed):
    rng = np.random.default_rng(seed)
    table, y = random_table(rng)
    y = y if kind is FourierRegressor else y > y.median()
    other = CONTAINERS[seed](shuffled(table, rng))
    one, two = (kind(random_state=0).fit(X, y) for X in (table, other))
    assert_allclose(answers(two, other), answers(one, table), atol=1e-4)
    if kind in (FourierRegressor, FourierClassifier):
        by_name = pd.Series(two.feature_importances_, two.feature_names_in_)
        assert_allclose(by_name[table.columns], one.feature_importances_, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_any_container_and_column_order_gives_one_network(method, seed):
    rng = np.random.default_rng(seed)
    is_on = rng.normal(size=(200, 1)) + rng.normal(size=(200, 5)) > 0
    codings = rng.permutation(np.array([[0, 1], [1, 2], ["n", "y"], ["C", "T"], [-1, 1]], object))
    table = pd.DataFrame({f"u{k}": [*codings[k][is_on[:, k] + 0]] for k in range(5)})
    found = IsingModel(method).fit(CONTAINERS[seed](shuffled(table, rng))).to_frame()
    expected = IsingModel(method).fit(is_on).couplings_
    assert_allclose(found.loc[table.columns, table.columns], expected, atol=1e-4)


def in_a_random_dialect(table, rng):
    separator = rng.choice([*",;\t|"])
    text = shuffled(table, rng).to_csv(
        index=False,
        sep=separator,
        decimal="." if separator == "," else rng.choice([*".,"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]).item(),
        lineterminator=rng.choice(["\n", "\r\n"]).item(),
        date_format=rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%y"]).item(),
    )
    title = rng.choice(["", "Sales by town\n\n"])
    return (title + text).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@pytest.mark.parametrize("seed", range(6))
def test_any_dialect_gives_one_model_and_an_answer_for_each_row(run, seed):
    rng = np.random.default_rng(seed)
    table, y = random_table(rng, 60)
    table = table.assign(y=y)
    table.to_parquet("clean")
    Path("saved").write_bytes(in_a_random_dialect(table, rng))
    for name in ("clean", "saved"):
        run(f"fit {name} --target y -o {name}.shoal")
    expected = shoal.load("clean.shoal").predict(table)
    rows = rng.integers(len(table), size=rng.integers(20, 90))
    Path("new").write_bytes(in_a_random_dialect(table.iloc[rows], rng))
    found = pd.read_csv(io.StringIO(run("predict saved.shoal new")))
    assert_allclose(found.iloc[:, -1], expected[rows], atol=1e-4)


def models_and_data(rng):
    table, y = random_table(rng)
    ranks = table.rank(pct=True).fillna(0.5)
    return [
        (FourierRegressor(3, 2, **FIXED), table, y),
        (FourierClassifier(3, 2, **FIXED), table, np.where(y > y.median(), "high", "low")),
        (BoltzmannClassifier(0, input_penalty=1, coupling_penalty=1), table, ranks > 0.5),
        (IsingModel(l2=1, random_state=0), ranks > 0.5, None),
        (shoal.SpectralRegressor(1), table.iloc[:, :1], y),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_any_sequence_of_calls_keeps_the_model_and_its_attributes(seed, tmp_path):
    """One model stays in memory and is only fitted and pruned. Its twin goes through everything."""
    rng = np.random.default_rng(seed)
    model, X, y = models_and_data(rng)[seed % 5]
    model, twin = (clone(model).fit(X, y) for _ in range(2))
    for step in rng.choice(["fit", "score", "prune", "save", "pickle"], 8):
        if step == "fit":
            _, X, y = models_and_data(rng)[seed % 5]
            model, twin = clone(model).fit(X, y), twin.fit(X, y)
        elif step == "score":
            twin.score(X, y)
        elif step == "prune" and hasattr(model, "prune"):
            model, twin = (each.prune(X, y, tolerance=0.1) for each in (model, twin))
        elif step == "save":
            shoal.save(twin, tmp_path / "m")
            twin = shoal.load(tmp_path / "m")
        elif step == "pickle":
            twin = pickle.loads(pickle.dumps(twin))
        assert_array_equal(answers(twin, X), answers(model, X))
        assert vars(twin).keys() == vars(model).keys()
        assert getattr(twin, "loss_", None) == getattr(model, "loss_", None)


@pytest.mark.parametrize("seed", range(10))
def test_each_row_gets_its_own_answer(seed):
    rng = np.random.default_rng(seed)
    model, X, y = models_and_data(rng)[seed % 5]
    model.fit(X, y)
    if X.shape[1] > 1:
        X = X.convert_dtypes().mask(rng.random((len(X), 1)) < np.full(X.shape, 0.1))
    expected = answers(model, X)
    for n_rows in (1, 2, 65, 300):
        rows = rng.integers(len(X), size=n_rows)
        assert_allclose(answers(model, X.iloc[rows]), expected[rows], atol=1e-5)
