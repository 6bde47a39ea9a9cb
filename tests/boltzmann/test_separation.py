import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from shoal import separate
from shoal.data import parity


def scan_for_rows(X, Y):
    """The paper's rule, by testing every four rows."""
    quadruples = [
        {*on, *off}
        for y in Y.T
        for on in itertools.combinations(np.flatnonzero(y == 1), 2)
        for off in itertools.combinations(np.flatnonzero(y == 0), 2)
        if (X[list(on)].sum(axis=0) == X[list(off)].sum(axis=0)).all()
    ]
    rows = []
    while quadruples:
        rows.append(np.bincount([row for q in quadruples for row in q]).argmax())
        quadruples = [q for q in quadruples if rows[-1] not in q]
    return rows


def test_xor_gets_the_papers_hidden_column():
    result = separate(*parity(2), method="xor")
    assert result.hidden.tolist() == [[1], [0], [0], [0]]
    assert not result.separable


@pytest.mark.parametrize(("n_bits", "n_hidden"), [(1, 0), (3, 2), (4, 6), (6, 28), (8, 120)])
def test_parity(n_bits, n_hidden):
    assert separate(*parity(n_bits), method="xor").hidden.shape == (2**n_bits, n_hidden)


@pytest.mark.parametrize("seed", range(8))
def test_matches_a_scan_of_all_quadruples(seed):
    rng = np.random.default_rng(seed)
    X = rng.permutation(parity(5)[0])[:20]
    X = np.repeat(X, 1 + 10 * (seed % 2), axis=1)  # 55 columns need three keys
    Y = rng.integers(2, size=(20, 2))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        hidden = separate(X, Y, method="xor").hidden
    assert hidden.argmax(axis=0).tolist() == scan_for_rows(X, Y)


def test_104_functions_of_three_inputs_are_separable():
    X = parity(3)[0]
    results = [separate(X, y, method="xor") for y in parity(8)[0]]
    assert sum(result.separable for result in results) == 104  # the threshold functions
    assert all(result.separable == (result.hidden.size == 0) for result in results)


def test_no_quadruple_does_not_prove_separability():
    X = [[0, 0, 0], [1, 1, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    with pytest.warns(ConvergenceWarning, match="still not linearly separable"):
        result = separate(X, [0, 0, 1, 1, 1], method="xor")
    assert not result.separable
    assert result.hidden.shape == (5, 0)


def test_codings_and_repeated_rows_change_nothing():
    X, y = parity(3)
    expected = separate(X, y, method="xor").hidden
    rows = [*range(8), 0, 5, 0]
    for form in (lambda a: 2 * a - 1, lambda a: a == 1, pd.DataFrame):
        np.testing.assert_array_equal(separate(form(X[rows]), form(y[rows])).hidden, expected[rows])


def test_a_single_row():
    assert separate([[1, 0]], [1], method="xor").separable


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        ([[0, 1], [1, 1], [0, 1]], [0, 1, 1], "rows 0 and 2"),
        (pd.DataFrame({"a": [0, 1, 1], "b": [-1, 0, 1]}), [0, 1, 1], "column 'b' holds -1, 0, 1"),
        ([[0, 0], [0, 1], [1, 0]], [[0, 0], [1, 1], [0, 2]], "Y must .* column 1 holds 0, 1, 2"),
        ([[0], [np.nan]], [0, 1], r"X\[1, 0\] is nan"),
        ([[0], [1]], [0, 1, 1], "X has 2 rows, but Y has 3"),
        ([], [], "X must be a non-empty"),
        (*parity(13), "too many distinct rows"),
    ],
)
def test_bad_tables_are_refused(X, Y, message):
    with pytest.raises(ValueError, match=message):
        separate(X, Y, method="xor")
