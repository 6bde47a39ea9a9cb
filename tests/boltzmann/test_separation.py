import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from reference.boltzmann import enumerate_states
from shoal import separate
from shoal.data import adder, multiplexer, parity


def random_table(n_inputs, n_outputs=1, n_rows=None, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.permutation(parity(n_inputs)[0])[:n_rows]
    return X, rng.integers(2, size=(len(X), n_outputs))


def of_count(n_inputs, counts):
    X = parity(n_inputs)[0]
    return X, np.isin(X.sum(axis=1), counts)


def assert_learnable(result, X, Y):
    """In every row, the state with the row's hidden values and outputs has the lowest energy."""
    machine = result.to_machine()
    inputs, wanted = 2.0 * X - 1, 2.0 * np.c_[result.hidden, Y] - 1
    free = slice(X.shape[1], None)
    states = np.array(list(itertools.product([-1.0, 1.0], repeat=wanted.shape[1])))
    fields = machine.biases[free] + inputs @ machine.weights[: X.shape[1], free]
    scores = fields @ states.T + ((states @ machine.weights[free, free]) * states).sum(axis=1) / 2
    np.testing.assert_array_equal(states[scores.argmax(axis=1)], wanted)
    second, first = np.sort(scores, axis=1)[:, -2:].T
    assert (first - second).min() > 15.99


def assert_proves(witness, X, Y):
    """Flipping the marked outputs leaves the total of every term of the energy as it was."""
    assert witness.counts.min() >= 1
    assert witness.flips.any(axis=1).all()
    true = np.c_[np.ones(len(X), int), X, Y][witness.rows]
    flipped = true.copy()
    flipped[:, 1 + X.shape[1] :] ^= witness.flips
    np.testing.assert_array_equal(*((witness.counts * a.T) @ a for a in (true, flipped)))


BARS = {
    "xor": (parity(2), 1),
    "parity of 8": (parity(8), 3),
    "parity of 12": (parity(12), 3),
    "2-bit adder": (adder(2), 0),
    "4-bit adder": (adder(4), 0),
    "multiplexer": (multiplexer(2), 3),
    "random": (random_table(8), 10),
    "multiples of 3": (of_count(12, [0, 3, 6, 9, 12]), 4),
    "primes": (of_count(12, [2, 3, 5, 7, 11]), 4),
}


@pytest.mark.parametrize("name", BARS)
def test_few_units_make_the_table_learnable(name):
    (X, Y), most = BARS[name]
    result = separate(X, Y)
    assert result.hidden.shape[1] <= most
    assert (result.separable, result.timed_out) == (most == 0, False)
    assert_learnable(result, X, Y)


@pytest.mark.parametrize("name", ["parity of 8", "2-bit adder", "multiplexer", "primes"])
@pytest.mark.parametrize("whole", [False, True])
def test_a_disguise_costs_at_most_one_unit(name, whole):
    (X, Y), _ = BARS[name]
    plain = separate(X, Y).hidden.shape[1]
    rng = np.random.default_rng(1)
    if whole:
        X, Y = np.c_[X.repeat(4, axis=0), np.tile(parity(2)[0], (len(X), 1))], Y.repeat(4, axis=0)
    else:
        X = np.c_[X, rng.integers(2, size=(len(X), 3))]
    rows = rng.permutation(len(X))
    X, Y = rng.permutation(X[rows] ^ rng.integers(2, size=X.shape[1]), axis=1), Y[rows]
    result = separate(X, Y)
    assert result.hidden.shape[1] <= plain + 1
    assert_learnable(result, X, Y)


@pytest.mark.parametrize("seed", range(30))
def test_every_answer_comes_with_its_proof(seed):
    X, Y = random_table(4, n_outputs=1 + seed % 3, n_rows=6 + seed % 7, seed=seed)
    result = separate(X, Y)
    assert_learnable(result, X, Y)
    assert result.separable == (result.hidden.size == 0) == (result.witness is None)
    if result.witness:
        assert_proves(result.witness, X, Y)
        assert all(f"row {row} " in str(result.witness) for row in result.witness.rows)


def test_a_witness_that_is_no_quadruple():
    X = np.array([[0, 0, 0], [0, 0, 0], [1, 1, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    witness = separate(X, [0, 0, 0, 1, 1, 1]).witness
    assert witness.rows.tolist() == [0, 2, 3, 4, 5]
    assert witness.counts.tolist() == [2, 1, 1, 1, 1]
    assert str(witness).count("3 in all:     1 1 1") == 2


def test_outputs_that_each_follow_from_the_other_still_need_a_unit():
    X, y = parity(2)
    result = separate(X, np.c_[y, y])
    assert (result.separable, result.hidden.shape[1]) == (False, 1)
    assert_proves(result.witness, X, np.c_[y, y])


def test_the_time_limit_leaves_a_valid_answer():
    X, y = parity(4)
    with pytest.warns(ConvergenceWarning, match="limit of 0 s"):
        result = separate(X, y, time_limit=0)
    assert (result.timed_out, result.separable) == (True, False)
    assert_learnable(result, X, y)


def test_the_machine_takes_spins_in_the_tables_order():
    X, y = multiplexer(1)
    machine = separate(X, y).to_machine()
    for row, output in zip(X, y, strict=True):
        states, p, _ = enumerate_states(machine, dict(enumerate(2 * row - 1)))
        assert p @ (states[:, -1] > 0) == pytest.approx(output, abs=1e-6)


def test_progress_goes_to_standard_error(capsys):
    separate(*parity(3), verbose=True)
    captured = capsys.readouterr()
    assert (captured.out, "separation: 1 hidden" in captured.err) == ("", True)


def test_codings_and_repeated_rows_change_nothing():
    X, y = parity(3)
    expected = separate(X, y).hidden
    rows = [*range(8), 0, 5, 0]
    for form in (lambda a: 2 * a - 1, lambda a: a == 1, pd.DataFrame):
        np.testing.assert_array_equal(separate(form(X[rows]), form(y[rows])).hidden, expected[rows])


@pytest.mark.parametrize("method", ["cascade", "xor"])
def test_a_single_row(method):
    assert separate([[1, 0]], [1], method).separable


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        ([[0, 1], [1, 1], [0, 1]], [0, 1, 1], "rows 0 and 2"),
        (pd.DataFrame({"a": [0, 1, 1], "b": [-1, 0, 1]}), [0, 1, 1], "column 'b' holds -1, 0, 1"),
        ([[0, 0], [0, 1], [1, 0]], [[0, 0], [1, 1], [0, 2]], "Y must .* column 1 holds 0, 1, 2"),
        ([[0], [np.nan]], [0, 1], r"X\[1, 0\] is nan"),
        ([[0], [1]], [0, 1, 1], "X has 2 rows, but Y has 3"),
        ([], [], "X must be a non-empty"),
        (*parity(17), "at most 65,536 distinct rows"),
    ],
)
def test_bad_tables_are_refused(X, Y, message):
    with pytest.raises(ValueError, match=message):
        separate(X, Y)
