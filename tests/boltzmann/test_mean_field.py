import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from reference.boltzmann import approximate_moments, exact_moments, random_machine
from reference.calculus import finite_differences
from shoal import BoltzmannMachine
from shoal.boltzmann.inference import FreeUnits

pytestmark = pytest.mark.kernel

METHODS = ["mean_field", "linear_response", "tap"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [1, 2, 7, 64, 65, 150])
def test_matches_the_spin_formulas_in_both_codings(method, n):
    machine = random_machine(n, spread=0.4 * n**-0.5, temperature=1.7, seed=n)
    means, pairs = approximate_moments(machine, method)
    spin, binary = machine.moments(method), machine.to_coding("binary").moments(method)
    assert spin.converged
    np.testing.assert_allclose(spin.means, means, atol=1e-9)
    np.testing.assert_allclose(spin.pairs, pairs, atol=1e-9)
    np.testing.assert_allclose(binary.means, (1 + means) / 2, atol=1e-9)
    np.testing.assert_allclose(binary.pairs, (1 + means + means[:, None] + pairs) / 4, atol=1e-9)


@pytest.mark.parametrize("method", ["linear_response", "tap"])
def test_covariances_are_the_derivatives_of_the_means(method):
    machine = random_machine(6, "binary")

    def means(biases):
        shifted = BoltzmannMachine(machine.weights, biases, coding="binary")
        return shifted.moments(method, tol=1e-14).means

    result = machine.moments(method)
    error = result.pairs - np.outer(result.means, result.means)
    error -= finite_differences(means, machine.biases)
    assert abs(error[np.triu_indices(6, 1)]).max() < 1e-8


def test_each_correction_helps_on_a_weak_machine():
    machine = random_machine(6, "binary", spread=0.1)
    plain, response, tap = (
        abs(machine.moments(method).pairs - exact_moments(machine)[1]).max() for method in METHODS
    )
    assert plain > 5 * response > 25 * tap


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_equals_single_calls_at_any_thread_count(method):
    machine = random_machine(30, spread=0.05)
    patterns = np.random.default_rng(0).choice([-1, 1], (200, 8))
    one, seven = (
        machine.moments(method, clamp=dict(enumerate(patterns.T)), n_threads=n) for n in (1, 7)
    )
    np.testing.assert_array_equal(one.pairs, seven.pairs)
    biases = machine.biases[8:] + patterns[77] @ machine.weights[:8, 8:]
    rest = BoltzmannMachine(machine.weights[8:, 8:], biases, coding="spin")
    np.testing.assert_allclose(
        one.pairs[77, 8:, 8:], approximate_moments(rest, method)[1], atol=1e-9
    )


@pytest.mark.parametrize("method", METHODS)
def test_saturated_units_stay_finite(method):
    machine = BoltzmannMachine(1 - np.eye(3), [1000, -1000, 0.3], coding="spin")
    result = machine.moments(method)
    assert result.converged
    np.testing.assert_allclose(result.pairs, exact_moments(machine)[1], atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_running_out_of_sweeps_is_reported(method):
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        result = random_machine(8, spread=0.2).moments(method, max_iter=2)
    assert (result.status, result.converged) == ("not_converged", False)


@pytest.mark.parametrize(
    ("coupling", "status"),
    [(0.6, "converged"), (0.63, "impossible"), (1, "singular"), (2, "singular")],
)
def test_failures_of_the_response_are_reported_for_each_pattern(coupling, status, recwarn):
    # With no field, two spins' response is J / (1 - J^2), which passes 1 at J = 0.618.
    weights = [[0, coupling, 5], [coupling, 0, 5], [5, 5, 0]]
    machine = BoltzmannMachine(weights, [5, 5, 0], coding="spin")
    result = machine.moments("linear_response", clamp={2: [-1, 1]})
    assert result.status.tolist() == [status, "converged"]
    expected = 0 if status == "singular" else coupling / (1 - coupling**2)
    assert result.pairs[0, 0, 1] == pytest.approx(expected)
    assert ["1 of 2 patterns" in str(w.message) for w in recwarn] == [True] * (
        status != "converged"
    )


@pytest.mark.parametrize("method", ["mean_field", "tap"])
def test_restarts_find_the_fixed_point_of_lowest_free_energy(method):
    # The first units lead all of them up, but the others' fields together favour down.
    biases = np.array([[0.3] * 10 + [-0.2] * 20])
    free = FreeUnits(0.1 * (1 - np.eye(30)), biases, "spin", 1.0)
    restarts = np.array([[0.0] * 30, [1.0] * 30])
    assert free.moments(method, 1).means[0, -1] > 0.9
    assert free.moments(method, 1, restarts=restarts).means[0, -1] < -0.9
