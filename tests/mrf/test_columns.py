import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from shoal import BoltzmannClassifier, IsingModel, load, save
from shoal.mrf.data.observations import distinct

# The second column leans to +1, so that a swapped coding would show.
SPINS = np.array([[1, 1]] * 4 + [[1, -1], [-1, 1], [-1, 1]] + [[-1, -1]] * 2)
ON = SPINS > 0
ORDERED = pd.DataFrame(np.where(ON, "high", "low"), columns=["a", "b"]).astype(
    pd.CategoricalDtype(["low", "high"], ordered=True)
)
FORMS = {
    "0/1": ON.astype(int),
    "unsigned": ON.astype(np.uint8),
    "floats": SPINS.astype(np.float32),
    "booleans": ON,
    "lists": SPINS.tolist(),
    "sparse": sparse.csr_array(ON),
    "y/n": np.where(ON, "y", "n"),
    "bytes": np.where(ON, b"y", b"n"),
    "+/-": np.where(ON, "+", "-"),
    "digits": np.where(ON, "1", "-1"),
    "agree": np.where(ON, "agree", "disagree"),
    "mixed case": np.where(ON, np.resize([" Yes", "YES", "yes"], ON.shape), "No "),
    "other words": np.where(ON, "liberal", "conservative"),
    "1/2": ON + 1,
    "0/255": 255 * ON.astype(np.uint8),
    "halves": ON - 0.5,
    "1/2 as text": np.where(ON, "2", "1"),
    "1/2 beside 0/1": pd.DataFrame({"a": ON[:, 0] + 1.0, "b": ON[:, 1] + 0}),
    "C/T": np.where(ON, "T", "C"),
    "A/G": np.where(ON, "G", "A"),
    "F/M": np.where(ON, "M", "F"),
    "j/n": np.where(ON, "j", "n"),
    "ordered": ORDERED,
    "ordered, with an unused level": ORDERED.astype(
        pd.CategoricalDtype(["low", "medium", "high"], ordered=True)
    ),
    "ordered in Arrow": pyarrow.table(ORDERED),
    "ordered in Polars": polars.from_pandas(ORDERED).cast(polars.Enum(["low", "high"])),
    "mixed types": pd.DataFrame({"a": ON[:, 0], "b": SPINS[:, 1]}),
    "nullable": pd.DataFrame(ON).astype("boolean"),
    "categories": pd.DataFrame(np.where(ON, "t", "f")).astype("category"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_coding_gives_the_same_model(form):
    model, expected = IsingModel().fit(FORMS[form]), IsingModel().fit(SPINS)
    assert_array_equal(model.fields_, expected.fields_)
    assert_array_equal(model.couplings_, expected.couplings_)
    assert model.score(FORMS[form]) == model.score(SPINS) == expected.score(SPINS)


@pytest.mark.parametrize("mark", [np.nan, None, pd.NA, "?", "", " NA", "null", "NULL"])
@pytest.mark.parametrize("values", [(0, 1), (1, 2), ("n", "y"), (False, True)])
def test_every_mark_of_a_missing_value(mark, values):
    rows = [[values[on] for on in row] for row in ON.tolist()] + [[values[1], mark]]
    expected = IsingModel().fit(np.vstack([SPINS, [1, np.nan]])).fields_
    assert_array_equal(IsingModel().fit(pd.DataFrame(rows)).fields_, expected)
    assert_array_equal(IsingModel().fit(rows).fields_, expected)


def test_masked_entries_are_missing():
    masked = np.ma.masked_equal(np.vstack([SPINS, [1, 9]]), 9)
    assert_array_equal(
        IsingModel().fit(masked).fields_,
        IsingModel().fit(masked.astype(float).filled(np.nan)).fields_,
    )


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([-1, 0, 1], "-1, 0, 1"),
        ([0, 1, 2], "0, 1, 2"),
        ([0, 1, np.inf], "0, 1, inf"),
        ([0.5, 1, np.nan], "0.5, 1"),
        (["y", "n", "abstain"], "'abstain', 'n', 'y'"),
        (["y", "y", "absent without leave"], "'absent without leave', 'y'"),
        ([1, 9, 9], "1, 9"),
        ([0, -1, -1], "-1, 0"),
        (["1", "0", "-1"], "-1, 0, 1"),
    ],
)
def test_a_column_that_is_not_binary_is_named_with_its_values(values, shown):
    with pytest.raises(ValueError, match=f"column 'vote' holds {shown}, but"):
        IsingModel().fit(pd.DataFrame({"fine": [0, 1, 1], "vote": values}))


def test_a_model_of_ones_and_twos_reads_a_row_of_ones_as_off(tmp_path):
    save(IsingModel().fit(ON + 1), tmp_path / "m")
    model, expected = load(tmp_path / "m"), IsingModel().fit(SPINS)
    assert model.levels_ == {0: {1: -1, 2: 1}, 1: {1: -1, 2: 1}}
    assert model.score([[1, 1]]) == expected.score([[-1, -1]])
    with pytest.raises(ValueError, match="holds 3, but must hold 1 or 2"):
        model.score([[3, 1]])


def test_a_constant_column_takes_the_coding_of_the_others():
    with pytest.warns(ConvergenceWarning, match="constant in column 2"):
        assert IsingModel().fit(np.c_[ON + 1, np.ones(len(ON))]).fields_[2] < 0


@pytest.mark.parametrize("form", ["1/2", "0/255", "C/T", "ordered"])
def test_label_sets_are_coded_in_the_same_way(form):
    X, settings = SPINS[:, :1] + np.arange(9)[:, None] / 9, {"input_penalty": 1, "random_state": 0}
    model, expected = (BoltzmannClassifier(0, **settings).fit(X, y) for y in (FORMS[form], ON))
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    assert_array_equal(model.predict(X) == np.asarray(FORMS[form]), expected.predict(X) == ON)
    assert model.score(X, FORMS[form]) == expected.score(X, ON)


def test_later_rows_are_read_by_name_and_by_the_fitted_words():
    table = pd.DataFrame(FORMS["other words"], columns=["a", "b"])
    model = IsingModel().fit(table)
    assert list(model.feature_names_in_) == list(model.to_frame().index) == ["a", "b"]
    assert model.levels_["a"] == {"conservative": -1, "liberal": 1}
    assert_allclose(model.score_samples(table[["b", "a"]].tail(3)), model.score_samples(SPINS)[-3:])
    with pytest.raises(ValueError, match="lacks the model's column 'b'"):
        model.score(table.rename(columns={"b": "c"}))
    with pytest.raises(ValueError, match="'conservative' or 'liberal'"):
        model.score(table.replace("liberal", "green"))
    with pytest.raises(ValueError, match="1 columns, but the model has 2"):
        model.score([[1]])


@pytest.mark.parametrize("n", [1, 31, 64, 65, 200])
@pytest.mark.parametrize("values", [[-1, 1], [-1, 0, 1]])
def test_distinct_rows_equal_numpys(n, values):
    rng = np.random.default_rng(0)
    rows = rng.choice(np.int8(values), (20, n))[rng.integers(20, size=300)]
    rows[:, -1] = rng.choice(values, 300)
    firsts, row_of = distinct(rows)
    assert_array_equal(rows[firsts][row_of], rows)
    assert_array_equal(np.sort(firsts), np.sort(np.unique(rows, axis=0, return_index=True)[1]))
