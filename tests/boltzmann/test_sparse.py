import numpy as np
import pytest
from scipy import sparse
from scipy.special import ellipk, expit, softmax
from scipy.stats import chisquare

from shoal import BoltzmannMachine, IsingModel, load, save
from shoal.boltzmann.states import all_spins, state_numbers


def random_weights(n, degree=3, values=None, seed=0):
    rng = np.random.default_rng(seed)
    half = sparse.triu(sparse.random_array((n, n), density=min(degree / n, 1), rng=rng), 1)
    half.data = rng.normal(0, 0.5, half.nnz) if values is None else rng.choice(values, half.nnz)
    return half + half.T


def twins(n, coding="spin", values=None):
    weights, biases = random_weights(n, values=values), np.random.default_rng(1).normal(0, 0.5, n)
    return [
        BoltzmannMachine(each, biases, coding=coding, temperature=1.7, offset=3)
        for each in (weights, weights.toarray())
    ]


def torus(side):
    ring = sparse.eye_array(side, k=1) + sparse.eye_array(side, k=1 - side)
    return sparse.kronsum(ring + ring.T, ring + ring.T)


@pytest.mark.kernel
@pytest.mark.parametrize("coding", ["spin", "binary"])
@pytest.mark.parametrize(("n", "n_chains"), [(1, 3), (9, 16), (150, 37)])
def test_real_couplings_give_the_dense_machines_samples(coding, n, n_chains):
    ours, dense = twins(n, coding)
    for clamp in (None, {0: [1, 1, 1]}):
        options = {"n_chains": n_chains, "burn_in": 20, "clamp": clamp, "random_state": 0}
        expected = dense.sample(1000, **options)
        np.testing.assert_array_equal(ours.sample(1000, **options, n_threads=3), expected)
    np.testing.assert_allclose(ours.energy(expected), dense.energy(expected))


@pytest.mark.kernel
@pytest.mark.parametrize("scale", [1e6, 1e40])
def test_couplings_that_cancel_are_summed_exactly(scale):
    weights = scale * np.array([[0, 1, -1], [1, 0, 9], [-1, 9, 0]])
    weights[0, 1] = weights[1, 0] = scale + 0.7
    options = {"n_chains": 16, "initial": [1, 1, 1], "burn_in": 0, "random_state": 0}
    machine = BoltzmannMachine(sparse.csr_array(weights), coding="binary")
    expected = expit(weights[0, 1] - scale)
    assert machine.sample(20_000, **options)[:, 0].mean() == pytest.approx(expected, abs=0.015)


@pytest.mark.kernel
@pytest.mark.parametrize("coding", ["spin", "binary"])
@pytest.mark.parametrize(("values", "n_chains"), [([1, -1], 64), ([0.2, -0.3, 0.1], 77)])
def test_whole_couplings_are_sampled_exactly_on_any_threads(coding, values, n_chains):
    ours, dense = twins(6, coding, values)
    options = {"n_chains": n_chains, "thin": 20, "random_state": 0}
    samples = ours.sample(40_000, **options, n_threads=1)
    np.testing.assert_array_equal(ours.sample(40_000, **options, n_threads=3), samples)
    assert (samples != dense.sample(40_000, **options)).any()  # The byte kernel has run.
    states = all_spins(6) if coding == "spin" else (all_spins(6) + 1) / 2
    counts = np.bincount(state_numbers(np.where(samples > 0, 1, -1)), minlength=64)
    assert chisquare(counts, 40_000 * softmax(-dense.energy(states) / 1.7)).pvalue > 1e-3


@pytest.mark.kernel
def test_a_chance_under_sixteen_bits_is_not_rounded():
    machine = BoltzmannMachine(
        sparse.csr_array((1000, 1000)), np.full(1000, -12.0), coding="binary"
    )
    means = machine.moments("gibbs", n_samples=50_000, burn_in=0, random_state=0).means
    assert means.mean() == pytest.approx(expit(-12), rel=0.2)


@pytest.mark.kernel
@pytest.mark.parametrize(("temperature", "n_chains"), [(1.9, 64), (3.0, 64), (2.8, 16)])
def test_the_square_lattice_has_onsagers_energy(temperature, n_chains):
    machine = BoltzmannMachine(torus(32), coding="spin", temperature=temperature)
    samples = machine.sample(
        2048, n_chains=n_chains, burn_in=100, thin=5, initial=np.ones(1024), random_state=0
    )
    t = np.tanh(2 / temperature)
    modulus = 2 * t / np.cosh(2 / temperature)
    expected = -(1 + 2 / np.pi * (2 * t**2 - 1) * ellipk(modulus**2)) / t
    assert machine.energy(samples).mean() / 1024 == pytest.approx(expected, abs=0.006)


@pytest.mark.kernel
@pytest.mark.parametrize("method", ["exact", "gibbs", "mean_field", "linear_response", "tap"])
@pytest.mark.parametrize("clamp", [None, {2: [1, -1], 5: 1}])
@pytest.mark.filterwarnings("ignore:The linear_response moments")
def test_moments_are_the_dense_machines(method, clamp):
    found, expected = (
        each.moments(method, clamp=clamp, n_samples=20_000, random_state=0) for each in twins(10)
    )
    np.testing.assert_array_equal(found.status, expected.status)
    np.testing.assert_allclose(found.means, expected.means, atol=1e-9)
    np.testing.assert_allclose(found.pairs, expected.pairs, atol=1e-9)


def test_a_large_machine_has_means_and_refuses_what_is_dense():
    _, small = twins(10)
    weights = sparse.kron(sparse.eye_array(10_000), small.weights)
    machine = BoltzmannMachine(
        weights, np.tile(small.biases, 10_000), coding="spin", temperature=1.7
    )
    for method in ("mean_field", "tap"):
        found = machine.moments(method, clamp={0: 1})
        np.testing.assert_allclose(found.means[-10:], small.moments(method).means, atol=1e-8)
    with pytest.raises(ValueError, match=r"80 GB\. Use `means`"):
        _ = found.pairs
    with pytest.raises(ValueError, match="means alone come from"):
        machine.moments("linear_response")
    with pytest.raises(ValueError, match="at most 30 free units"):
        machine.log_partition()
    with pytest.raises(ValueError, match="itself can sample"):
        IsingModel.from_machine(machine)


def test_it_stays_sparse_and_unchanged(tmp_path):
    given = sparse.coo_matrix(([1, 1, 2, 4, 0], ([0, 0, 1, 1, 2], [1, 1, 0, 1, 0])), (3, 3))
    machine = BoltzmannMachine(given, coding="binary", offset=2, labels=["a", (1, 2), 3])
    given.data[:] = 7
    with pytest.raises(ValueError, match="read-only"):
        machine.weights.data[0] = 5
    save(machine.to_coding("spin").to_coding("binary"), tmp_path / "m")
    for each in (machine, load(tmp_path / "m")):
        assert (each.weights.nnz, each.weights[0, 1], each.biases.tolist()) == (2, 2, [0, 2, 0])
        assert (each.labels, each.energy([1, 1, 0])) == (("a", (1, 2), 3), -2)
    states = (all_spins(3) + 1) / 2
    assert machine.log_partition() == pytest.approx(np.log(np.exp(-machine.energy(states)).sum()))


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_dimod_there_and_back(vartype):
    dimod = pytest.importorskip("dimod")
    bqm = dimod.BQM({"z": 0.5, 3: -1, "a": 0}, {("a", "z"): 2, (3, "a"): -0.25}, 7, vartype)
    machine, every = BoltzmannMachine.from_dimod(bqm), dimod.ExactSolver().sample(bqm)
    states = every.record.sample[:, [every.variables.index(label) for label in machine.labels]]
    np.testing.assert_allclose(machine.energy(states), every.record.energy)
    assert sparse.issparse(machine.weights)
    assert machine.to_dimod() == bqm
