import numpy as np
import pytest
from scipy.linalg import block_diag

from reference.boltzmann import enumerate_states, exact_moments, random_machine
from shoal import BoltzmannMachine

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("coding", ["binary", "spin"])
@pytest.mark.parametrize("n", [1, 2, 5, 10, 11, 14])
@pytest.mark.parametrize("temperature", [0.01, 1.3])
def test_matches_a_plain_sum(coding, n, temperature):
    machine = random_machine(n, coding, temperature=temperature, seed=n)
    result = machine.moments()
    means, pairs = exact_moments(machine)
    np.testing.assert_allclose(result.means, means, atol=1e-11)
    np.testing.assert_allclose(result.pairs, pairs, atol=1e-11)
    assert machine.log_partition() == pytest.approx(enumerate_states(machine)[2], rel=1e-12)
    assert (result.status, result.converged) == ("converged", True)


def test_a_large_machine_equals_its_independent_halves_at_any_thread_count():
    a, b = random_machine(11, seed=1), random_machine(11, seed=2)
    order = np.random.default_rng(0).permutation(22)
    weights, biases = block_diag(a.weights, b.weights), np.r_[a.biases, b.biases]
    machine = BoltzmannMachine(weights[order][:, order], biases[order], coding="spin")
    assert machine.log_partition() == pytest.approx(enumerate_states(a)[2] + enumerate_states(b)[2])

    one, seven = (machine.moments(clamp={0: [1, -1]}, n_threads=n) for n in (1, 7))
    np.testing.assert_array_equal(one.pairs, seven.pairs)
    for pattern, value in enumerate([1, -1]):
        (ma, pa), (mb, pb) = (
            exact_moments(a, {order[0]: value}),
            exact_moments(b, {order[0] - 11: value}),
        )
        pairs = np.block([[pa, np.outer(ma, mb)], [np.outer(mb, ma), pb]])
        np.testing.assert_allclose(one.pairs[pattern], pairs[order][:, order], atol=1e-12)


@pytest.mark.parametrize("coding", ["binary", "spin"])
def test_a_batch_of_clamped_patterns(coding):
    machine = random_machine(7, coding, temperature=0.7)
    off = 0 if coding == "binary" else -1
    result = machine.moments(clamp={5: [1, off, 1], 0: off, 2: np.array([1, 1, off])})
    assert result.status.tolist() == ["converged"] * 3
    for pattern, (five, two) in enumerate([(1, 1), (off, 1), (1, off)]):
        means, pairs = exact_moments(machine, {5: five, 0: off, 2: two})
        np.testing.assert_allclose(result.means[pattern], means, atol=1e-13)
        np.testing.assert_allclose(result.pairs[pattern], pairs, atol=1e-13)


def test_a_huge_coupling_does_not_overflow():
    machine = BoltzmannMachine([[0, 1000], [1000, 0]], coding="spin")
    assert machine.log_partition() == pytest.approx(1000.693147, abs=1e-6)
    np.testing.assert_allclose(machine.moments().pairs, 1)


def test_a_tiny_probability_keeps_its_digits():
    machine = BoltzmannMachine([[0]], [-200], coding="binary")
    assert machine.moments().means[0] == pytest.approx(np.exp(-200), rel=1e-12, abs=0)


def test_energies_past_float64s_resolution_are_reported():
    with pytest.warns(RuntimeWarning, match="rounding"):
        random_machine(5, temperature=1e-16).moments()
    with pytest.warns(RuntimeWarning, match="rounding"):
        BoltzmannMachine(1 - np.eye(3), [1e16, 0.3, -0.2], coding="spin").moments()


def test_the_limit_counts_free_units():
    machine = random_machine(31)
    for call in (machine.moments, machine.log_partition):
        with pytest.raises(ValueError, match="at most 30 free units, not 31"):
            call()
    assert machine.moments(clamp=dict.fromkeys(range(25), 1)).converged


@pytest.mark.parametrize("n", [11, 12, 13])
@pytest.mark.parametrize("temperature", [10, 1, 0.1, 0.03, 0.01, 1e-4])
def test_log_z_by_matrix_product_and_when_its_factors_underflow(n, temperature):
    machine = random_machine(n, temperature=temperature)
    assert machine.log_partition() == pytest.approx(enumerate_states(machine)[2], rel=1e-12)
