import itertools
import warnings

import numpy as np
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


def test_too_many_pairs_are_refused():
    with pytest.raises(ValueError, match="too many distinct rows"):
        separate(*parity(13), method="xor")
