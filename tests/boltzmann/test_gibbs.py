import numpy as np
import pytest
from scipy.stats import chisquare
from sklearn.exceptions import ConvergenceWarning

from reference.boltzmann import enumerate_states, exact_moments, gibbs, random_machine
from shoal import BoltzmannMachine
from shoal._native import core

pytestmark = pytest.mark.kernel

KERNELS = ["flip", "lookup"]
CODINGS = ["binary", "spin"]


def native(machine, biases, kernel, n_chains, n_sweeps, seed):
    coding = getattr(core.Coding, machine.coding)
    start, choice = np.empty((0, 0), np.uint8), getattr(core.SweepKernel, kernel)
    return (
        core.Machine(machine.weights, biases, coding, machine.temperature),
        core.GibbsPlan(n_chains * n_sweeps, n_chains, 0, 1, seed, start, choice),
    )


def run_kernel(machine, kernel, n_chains, n_sweeps, seed):
    samples = np.empty((n_sweeps * n_chains, machine.n_units), np.int8)
    arguments = native(machine, machine.biases[None], kernel, n_chains, n_sweeps, seed)
    core.sample(*arguments, np.arange(machine.n_units), samples, 2)
    return samples.reshape(n_sweeps, n_chains, -1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize(
    ("n", "n_chains"), [(1, 1), (2, 33), (3, 5), (6, 32), (7, 17), (16, 2), (49, 70), (301, 40)]
)
def test_every_draw_equals_the_float64_rule(kernel, coding, n, n_chains):
    machine = random_machine(n, coding, n**-0.5, temperature=0.8, seed=n)
    expected = gibbs(machine, n_chains, 40, seed=n)
    np.testing.assert_array_equal(run_kernel(machine, kernel, n_chains, 40, seed=n), expected)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("large", [30, 1e4, 1e9, 1e45])
def test_small_couplings_survive_beside_large_ones(kernel, large):
    # Unit 0 is always off, so its couplings do nothing but make the others round to zero.
    small = random_machine(20, "binary")
    weights, biases = small.weights.copy(), small.biases.copy()
    weights[0, 1:] = weights[1:, 0] = large
    biases[0] = -100 * large
    machine = BoltzmannMachine(weights, biases, coding="binary")
    np.testing.assert_array_equal(run_kernel(machine, kernel, 35, 30, 1), gibbs(machine, 35, 30, 1))


@pytest.mark.parametrize("kernel", KERNELS)
def test_uncoupled_units_follow_the_rule_over_millions_of_draws(kernel):
    # Here the only approximation is the logistic variate, so this tests its error bound.
    machine = BoltzmannMachine(np.zeros((25, 25)), np.linspace(-3, 3, 25), coding="binary")
    expected = gibbs(machine, 4096, 30, 2)
    np.testing.assert_array_equal(run_kernel(machine, kernel, 4096, 30, 2), expected)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("n_chains", "n_sweeps"), [(1, 4700), (5, 13), (40, 300)])
def test_counted_moments_equal_those_of_the_samples(kernel, n_chains, n_sweeps):
    machine = random_machine(11, spread=0.2)
    biases = np.random.default_rng(0).normal(size=(9, 11))
    arguments = native(machine, biases, kernel, n_chains, n_sweeps, 3)
    samples = np.empty((9 * n_chains * n_sweeps, 11), np.int8)
    core.sample(*arguments, np.arange(11), samples, 1)
    s = samples.reshape(9, -1, 11).astype(float)
    means, pairs, *_ = core.gibbs_moments(*arguments, True, 3)
    np.testing.assert_allclose(means, s.mean(axis=1), atol=1e-14)
    expected = s.transpose(0, 2, 1) @ s / s.shape[1]
    np.testing.assert_allclose(pairs.reshape(9, 11, 11), expected, atol=1e-14)


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("n_chains", [1, 64])
@pytest.mark.parametrize("clamp", [{}, {2: 1}])
def test_state_frequencies_match_enumeration(coding, n_chains, clamp):
    machine = random_machine(5, coding, temperature=1.5)
    states, p, _ = enumerate_states(machine, clamp)
    samples = machine.sample(40_000, n_chains=n_chains, thin=8, clamp=clamp, random_state=0)
    counts = (samples[:, None] == states).all(axis=2).sum(axis=0)
    assert counts.sum() == len(samples)
    assert chisquare(counts, p * len(samples)).pvalue > 1e-3


def test_default_moments_are_within_a_hundredth():
    machine = random_machine(12, spread=0.2)
    result = machine.moments("gibbs", clamp={3: [1, -1]}, random_state=0)
    assert result.converged.all()
    for pattern, value in enumerate([1, -1]):
        means, pairs = exact_moments(machine, {3: value})
        np.testing.assert_allclose(result.means[pattern], means, atol=0.01)
        np.testing.assert_allclose(result.pairs[pattern], pairs, atol=0.01)


@pytest.mark.parametrize("n_chains", [3, 20, 130])
def test_threads_do_not_change_the_samples(n_chains):
    machine = random_machine(70, spread=0.1)
    one, two, seven = (
        machine.sample(999, n_chains=n_chains, random_state=5, n_threads=n) for n in (1, 2, 7)
    )
    np.testing.assert_array_equal(one, two)
    np.testing.assert_array_equal(one, seven)
    assert (one != machine.sample(999, n_chains=n_chains, random_state=6)).any()


def test_rows_interleave_chains_and_count_sweeps():
    machine = random_machine(9)
    every = machine.sample(60, n_chains=3, burn_in=0, tempering=False, random_state=1)
    some = machine.sample(10, n_chains=3, burn_in=4, thin=3, tempering=False, random_state=1)
    assert some.dtype == np.int8
    np.testing.assert_array_equal(some, every.reshape(20, 3, 9)[6::3].reshape(-1, 9)[:10])


def test_chains_start_where_they_are_told():
    frozen = BoltzmannMachine(50 * (1 - np.eye(3)), coding="spin")
    start = np.array([[1, 1, 1], [-1, -1, -1], [-1, -1, -1]])
    np.testing.assert_array_equal(frozen.sample(7, initial=start), start[np.arange(7) % 3])
    np.testing.assert_array_equal(frozen.sample(2, initial=start), start[:2])
    assert (frozen.sample(100, initial=start[1]) == -1).all()


def test_a_batch_of_clamped_patterns():
    copier = BoltzmannMachine([[0, 50, 0], [50, 0, 0], [0, 0, 0]], coding="spin")
    samples = copier.sample(50, clamp={0: [1, -1, 1], 2: -1})
    expected = np.array([[1, 1, -1], [-1, -1, -1], [1, 1, -1]])
    np.testing.assert_array_equal(samples, np.repeat(expected[:, None], 50, axis=1))
    assert copier.sample(2, clamp={0: 1, 1: -1, 2: 1}).tolist() == [[1, -1, 1]] * 2


def test_uncoupled_spins_forget_their_start():
    machine = BoltzmannMachine(np.zeros((50, 50)), coding="spin")
    samples = machine.sample(1000, n_chains=1000, burn_in=99, initial=np.ones(50), random_state=0)
    assert abs(samples.mean()) < 0.02


@pytest.mark.parametrize("n_chains", [1, 64])
@pytest.mark.parametrize(("field", "temperature"), [(1000, 1), (1, 1e-6), (1e60, 1e-6)])
def test_overwhelming_fields_do_not_overflow(n_chains, field, temperature):
    machine = BoltzmannMachine(
        [[0, 0.1], [0.1, 0]], [field, -field], coding="spin", temperature=temperature
    )
    assert (machine.sample(1000, n_chains=n_chains) == [1, -1]).all()


def test_stuck_chains_are_reported():
    machine = BoltzmannMachine([[0, 30], [30, 0]], [0.5, 0.5], coding="spin")
    with pytest.warns(ConvergenceWarning, match="not mixed"):
        result = machine.moments("gibbs", n_samples=10_000, random_state=0)
    assert (result.status, result.converged) == ("not_mixed", False)


@pytest.mark.parametrize("n_samples", [1, 64, 200, 1000])
def test_short_runs_are_not_mistaken_for_stuck_ones(n_samples):
    machine = random_machine(100, spread=0.02)
    assert machine.moments("gibbs", n_samples=n_samples, random_state=0).converged
