import pickle

import numpy as np
import pytest
from scipy import sparse

from reference.boltzmann import enumerate_states, random_machine
from shoal import BoltzmannMachine
from shoal.boltzmann.inference import METHODS

PAIR = [[0, 1], [1, 0]]


def test_energy_has_the_papers_sign():
    machine = BoltzmannMachine([[0, 2], [2, 0]], [0.5, 0], coding="spin", temperature=3)
    assert machine.energy([[1, 1], [1, -1], [-1, -1]]).tolist() == [-2.5, 1.5, -1.5]
    assert machine.energy([1, 1]) == -2.5


def test_the_two_codings_of_one_model():
    binary = BoltzmannMachine(0.549306 * np.array(PAIR), coding="spin").to_coding("binary")
    assert binary.weights[0, 1] == pytest.approx(2.197225, abs=2e-6)
    assert binary.biases == pytest.approx([-1.098612] * 2)
    assert enumerate_states(binary)[1] == pytest.approx(np.array([3, 1, 1, 3]) / 8, abs=1e-6)


@pytest.mark.parametrize(("first", "second"), [("binary", "spin"), ("spin", "binary")])
def test_changing_the_coding_keeps_the_distribution(first, second):
    machine = random_machine(6, first, temperature=0.6)
    other = machine.to_coding(second)
    np.testing.assert_allclose(enumerate_states(other)[1], enumerate_states(machine)[1])
    np.testing.assert_allclose(other.to_coding(first).biases, machine.biases)


def test_a_binary_diagonal_becomes_a_bias():
    machine = BoltzmannMachine([[3, 1], [1, 0]], [0.5, 0], coding="binary")
    assert machine.biases.tolist() == [2, 0]
    assert machine.weights.tolist() == PAIR
    assert machine.energy([1, 1]) == -(3 + 1 + 1) / 2 - 0.5


def test_a_machine_cannot_be_changed_even_after_pickling():
    weights = np.array(PAIR, dtype=float)
    machine = BoltzmannMachine(weights, coding="spin")
    weights[0, 1] = 5
    for copy in (machine, pickle.loads(pickle.dumps(machine))):
        assert copy.weights.tolist() == PAIR
        with pytest.raises(ValueError, match="read-only"):
            copy.weights[0, 1] = 2


def test_asymmetry_from_rounding_is_accepted():
    weights = BoltzmannMachine([[0, 0.1 + 0.2], [0.3, 0]], coding="spin").weights
    assert weights[0, 1] == weights[1, 0] == pytest.approx(0.3)


@pytest.mark.kernel
@pytest.mark.parametrize("method", METHODS)
def test_every_unit_may_be_clamped(method):
    result = BoltzmannMachine(PAIR, coding="spin").moments(method, clamp={0: 1, 1: -1})
    assert result.pairs.tolist() == [[1, -1], [-1, 1]]
    assert result.converged


@pytest.mark.parametrize("make", [int, np.random.default_rng, np.random.RandomState])
def test_every_kind_of_seed_repeats(make):
    machine = random_machine(8)
    first, second = (machine.sample(20, random_state=make(1)) for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": [[0, np.nan], [np.nan, 0]]}, r"weights\[0, 1\] is nan"),
        ({"weights": [[0, 1], [2, 0]]}, r"symmetric, but weights\[0, 1\] is 1.0"),
        ({"weights": [[0, 1], [0, 0]]}, "weights must be symmetric"),
        ({"weights": [[0, 1], [1, 4]]}, r"zero diagonal for spins, but weights\[1, 1\] is 4"),
        ({"weights": [[0, 1, 2], [1, 0, 3]]}, "weights must be a non-empty square"),
        ({"weights": [[0, 1], [1]]}, "weights must be an array of real numbers"),
        ({"weights": [[0, 1j], [1j, 0]]}, "weights must be an array of real numbers"),
        ({"weights": 1e308 * np.array(PAIR)}, "weights and biases over temperature"),
        ({"biases": [0, np.inf]}, r"biases\[1\] is inf"),
        ({"weights": sparse.csr_array([[0, 1], [2, 0]])}, r"symmetric.*\[0, 1\] is 1"),
        ({"weights": sparse.csr_array([[0, 0], [np.nan, 0]])}, r"finite.*\[1, 0\] is nan"),
        ({"weights": sparse.csr_array([[0, 1j], [1j, 0]])}, "real numbers"),
        ({"labels": "aa"}, "a different name"),
        ({"biases": [0]}, r"biases must have shape \(2,\)"),
        ({"coding": "ising"}, "coding must be one of 'binary', 'spin'"),
        *(({"temperature": t}, "temperature must be") for t in (0, -1, np.nan, np.inf, "1")),
    ],
)
def test_bad_machines_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        BoltzmannMachine(**{"weights": PAIR, "coding": "spin"} | change)


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        ("sample", {"initial": [1, 10]}, r"initial\[1\] is 10"),
        ("sample", {"initial": [1, 1, 1]}, "initial must have shape"),
        ("sample", {"initial": [[1, 1]] * 2, "n_chains": 3}, "initial must have shape"),
        ("sample", {"clamp": {0: 10}}, r"clamp\[0\] must be -1 or 1 in spin coding, but it is 10"),
        ("sample", {"n_samples": 0}, "n_samples must be at least 1"),
        ("sample", {"n_samples": 2.5}, "n_samples must be an integer"),
        ("sample", {"n_chains": 0}, "n_chains"),
        ("sample", {"thin": 0}, "thin"),
        ("sample", {"burn_in": -1}, "burn_in"),
        ("sample", {"n_threads": 0}, "n_threads"),
        ("sample", {"random_state": -1}, "random_state"),
        ("moments", {"method": "fast"}, "method must be one of"),
        ("moments", {"clamp": {0: 0}}, r"clamp\[0\] must be -1 or 1"),
        ("moments", {"clamp": {2: 1}}, "a unit in clamp must be at most 1"),
        ("moments", {"clamp": {-1: 1}}, "a unit in clamp must be at least 0"),
        ("moments", {"clamp": {0: [1, 1], 1: [1, 1, 1]}}, "clamp's values"),
        ("moments", {"clamp": [1, 1]}, "clamp must be a dict"),
        ("moments", {"tol": -1}, "tol"),
        ("energy", {"states": [0, 1]}, r"states\[0\] is 0"),
        ("energy", {"states": [1, 1, 1]}, "states must have 2 columns"),
    ],
)
def test_bad_arguments_are_named(call, arguments, message):
    required = {"n_samples": 5} if call == "sample" else {}
    with pytest.raises(ValueError, match=message):
        getattr(BoltzmannMachine(PAIR, coding="spin"), call)(**required | arguments)
