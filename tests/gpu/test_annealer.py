"""The card's annealer against NumPy's sweeps, and against enumeration."""

import itertools
import json
from pathlib import Path

import dimod
import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

from shoal import AnnealingSampler, BoltzmannMachine
from shoal._native import core
from shoal.gpu import annealer as kernels
from shoal.gpu.annealer import Annealer


def random_model(n_units, degree, seed=0):
    rng = np.random.default_rng(seed)
    pairs = rng.integers(n_units, size=(2, n_units * degree // 2))
    half = sparse.coo_array((rng.normal(size=pairs.shape[1]), pairs), (n_units, n_units))
    half = sparse.triu(half, 1)
    return sparse.csr_array(half + half.T), rng.normal(size=n_units)


def philox(key, left, right):
    left, right = np.broadcast_arrays(np.uint64(left), np.uint64(right))
    for number in range(10):
        product = left * np.uint64(0xD256D193)
        left, right = product >> 32 ^ (key + number * 0x9E3779B9) % 2**32 ^ right, product % 2**32
    return left


def test_the_reference_is_random123s_philox():
    assert philox(0x13198A2E, 0x243F6A88, 0x85A308D3) == 0xDD7CE038  # from its kat_vectors


@pytest.mark.kernel
def test_a_colouring_is_proper_and_gives_a_lattice_two():
    weights = sparse.coo_array(random_model(500, 9)[0])
    colours = core.colour_graph(weights.tocsr().indptr, weights.tocsr().indices)
    assert (colours[weights.row] != colours[weights.col]).all()
    order = np.random.default_rng(0).permutation(48)
    lattice = nx.adjacency_matrix(nx.grid_2d_graph(6, 8, periodic=True))[order][:, order]
    assert set(core.colour_graph(lattice.indptr, lattice.indices)) == {0, 1}


@pytest.mark.parametrize(
    ("n_units", "degree", "n_chains", "coding"),
    [(1, 0, 1, "spin"), (37, 70, 33, "binary"), (2111, 3, 64, "spin"), (70_001, 2, 5, "binary")],
)
@pytest.mark.parametrize("units_an_item", [0, 1, 10**9])
@pytest.mark.parametrize("depth", [100, 10**9])
def test_the_sweeps_are_numpys(
    device, monkeypatch, n_units, degree, n_chains, coding, units_an_item, depth
):
    monkeypatch.setattr(kernels, "_DEPTH_OF_A_LAUNCH", depth)
    weights, biases = random_model(n_units, degree)
    bits = np.random.default_rng(1).integers(2, size=(n_units, n_chains))
    annealer, betas = (
        Annealer(device, weights, biases, coding, 7, units_an_item),
        np.array([0, 0.3, 1.5, np.inf]),
    )
    annealer.start(bits.T)
    annealer.sweep(betas[:1])  # How the sweeps are divided into calls has no effect.
    annealer.sweep(betas[1:])

    key, off = int(np.random.default_rng(7).integers(2**32)), {"binary": 0, "spin": -1}[coding]
    states = np.where(bits, 1, off)
    for number, beta in enumerate(betas):
        words, uniforms = np.arange(-(-n_chains // 32)) * n_units, []
        random = philox(key, np.arange(n_units)[:, None] + words, number)
        for _ in range(32):
            random = (random * 747796405 + 2891336453) % 2**32
            uniforms.append(((random >> 9) + 0.5) / 2**23)
        noise = np.empty(states.shape)
        noise[annealer.order] = -np.log(np.dstack(uniforms).reshape(n_units, -1)[:, :n_chains])
        for colour in np.split(annealer.order, annealer.colour_sizes.cumsum()[:-1]):
            flipped = 1 + off - states[colour]
            costs = (states[colour] - flipped) * (weights[colour] @ states + biases[colour, None])
            states[colour] = np.where(beta * costs < noise[colour], flipped, states[colour])
    assert np.mean(annealer.states() != (states.T == 1)) < 1e-4  # float32 may tip a decision.


def test_chains_are_independent_and_have_boltzmanns_distribution(device):
    weights, biases = random_model(5, 6)
    annealer, n_chains = Annealer(device, weights, biases, "spin", 0), 32 * 500
    annealer.start(np.zeros((n_chains, 5)))
    annealer.sweep(np.full(40, 0.4))
    spins = np.array(list(itertools.product([-1, 1], repeat=5)))
    energies = -np.sum((spins @ weights / 2 + biases) * spins, axis=1)
    numbers = annealer.states() @ 2 ** np.arange(5)[::-1]
    wanted = n_chains * softmax(-0.4 * energies)
    assert np.sum((np.bincount(numbers, minlength=32) - wanted) ** 2 / wanted) < 70
    by_word = energies[numbers].reshape(-1, 32)
    assert 32 * by_word.mean(axis=1).var() / by_word.var() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("scale", [1, 1e-60, 1e60])
@pytest.mark.parametrize("settings", [{}, {"time_limit": 0.3}, {"beta_schedule_type": "linear"}])
def test_the_sampler_finds_the_lowest_state(device, scale, settings):
    bqm = dimod.generators.gnp_random_bqm(14, 0.5, "SPIN", random_state=0)
    bqm.add_linear_from(enumerate(np.linspace(-1, 1, 14)))
    bqm.scale(scale)
    found = AnnealingSampler().sample(
        bqm, num_reads=9, num_sweeps=50, seed=0, device="gpu", **settings
    )
    np.testing.assert_allclose(found.record.energy, bqm.energies(found))
    assert len(found) == 9
    assert found.first.sample == dimod.ExactSolver().sample(bqm).first.sample


def test_each_read_ends_in_a_local_minimum_as_low_as_the_cpus(device):
    weights, biases = random_model(600, 5)
    machine = BoltzmannMachine(weights, biases, coding="spin")
    cpu, gpu = (
        machine.anneal(40, n_sweeps=100, random_state=0, device=own) for own in ("cpu", "gpu")
    )
    assert (gpu.states * (gpu.states @ weights + biases) > -1e-5).all()
    assert gpu.energies.mean() == pytest.approx(cpu.energies.mean(), rel=0.003)


def test_a_seed_repeats_its_reads(device):
    machine = BoltzmannMachine(*random_model(300, 9), coding="spin")
    first, second = (machine.anneal(8, n_sweeps=500, random_state=1, device="gpu") for _ in "12")
    np.testing.assert_array_equal(first.states, second.states)


def test_the_command(device, run):
    Path("a.txt").write_text("5 5\n1 2 1\n2 3 1\n3 4 1\n4 5 1\n5 1 1\n")
    assert json.loads(run("anneal a.txt --device GPU --sweeps 20 --json"))["cut"] == 4


def test_what_the_card_lacks_is_refused_by_name(run):
    with pytest.raises(ValueError, match="does not take randomize_order"):
        AnnealingSampler().sample_ising({0: 1}, {}, randomize_order=True, device="gpu")
    with pytest.raises(ValueError, match="does not take the Gibbs criterion"):
        AnnealingSampler().sample_ising(
            {0: 1}, {}, proposal_acceptance_criteria="Gibbs", device="gpu"
        )
    with pytest.raises(ValueError, match="device must be"):
        BoltzmannMachine([[0]], coding="spin").anneal(device="cuda")
    assert "does not take LP files" in run("anneal a.lp --device gpu", fails=True)
