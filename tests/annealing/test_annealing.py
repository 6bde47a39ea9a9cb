import itertools
import unittest

import dimod
import dimod.testing
import numpy as np
import pytest
from scipy import sparse

from boltzmann.test_sparse import random_weights, torus
from shoal import AnnealingSampler, BoltzmannMachine
from shoal._native import core
from shoal.annealing.search import Search
from shoal.boltzmann.inference import FreeUnits
from shoal.boltzmann.states import all_spins


def kernel_machine(machine):
    return FreeUnits(machine.weights, machine.biases[None], machine.coding, 1.0).native()


@pytest.mark.kernel
@pytest.mark.parametrize("coding", ["spin", "binary"])
@pytest.mark.parametrize("values", [None, [1, -1], [3, -2, 1], [500, -499, 1], [1e-30, -2.7e-30]])
def test_the_ground_state_of_enumeration_is_found(coding, values):
    weights = random_weights(14, 6, values)
    biases = weights.toarray()[0, ::-1]
    machine = BoltzmannMachine(weights, biases, coding=coding, temperature=9)
    found = machine.anneal(70, n_sweeps=50, random_state=0, n_threads=1)
    states = all_spins(14) if coding == "spin" else (all_spins(14) + 1) / 2
    assert found.energies[0] == pytest.approx(machine.energy(states).min(), rel=1e-12, abs=0)
    np.testing.assert_allclose(found.energies, np.sort(machine.energy(found.states)))
    dense = BoltzmannMachine(weights.toarray(), biases, coding=coding)
    again = dense.anneal(70, n_sweeps=50, random_state=0, n_threads=3)
    np.testing.assert_array_equal(again.states, found.states)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("values", "may_round", "width"),
    [([1, -1, 2], True, 64), ([1, -0.99], False, 32), (None, True, 32), (None, False, 16)],
)
def test_sweeps_at_one_temperature_keep_its_distribution(values, may_round, width):
    weights = random_weights(12, 4, values)
    machine = BoltzmannMachine(weights, np.ones(12), coding="spin")
    annealer = core.Annealer(kernel_machine(machine), may_round, 0)
    annealer.start(np.random.default_rng(0).integers(2, size=(2000, 12), dtype=np.uint8))
    annealer.sweep(np.full(60, 0.4), 2)
    expected = BoltzmannMachine(weights, np.ones(12), coding="spin", temperature=2.5).moments()
    spins = 2.0 * annealer.states() - 1
    assert annealer.chains_per_batch == width
    np.testing.assert_allclose(spins.T @ spins / 2000, expected.pairs, atol=0.09)


@pytest.mark.kernel
@pytest.mark.parametrize("n", [126, 127, 128, 200])
def test_fields_at_the_edge_of_a_byte_do_not_wrap(n):
    machine = BoltzmannMachine(1 - np.eye(n + 1), coding="spin")
    assert (machine.anneal(8, n_sweeps=10, random_state=0).energies == -n * (n + 1) / 2).all()


def test_a_hidden_ferromagnet_is_solved_and_a_start_is_kept():
    signs = np.random.default_rng(0).choice([-1, 1], 400)
    machine = BoltzmannMachine(torus(20) * signs * signs[:, None], coding="spin")
    assert machine.anneal(random_state=0).energies[0] == -800
    cold = machine.anneal(3, n_sweeps=5, beta_range=(5, 9), initial=signs)
    assert (cold.states == signs).all()
    assert (cold.beta_range, cold.n_sweeps) == ((5, 9), 5)


def test_the_schedule_serves_strong_and_weak_couplings_together():
    machine = BoltzmannMachine(sparse.block_diag([100 * torus(10), torus(10)]), coding="spin")
    assert machine.anneal(random_state=0).energies[0] == -20_200


@pytest.mark.kernel
def test_recombining_takes_the_better_of_each_part():
    parts = [
        BoltzmannMachine(random_weights(6, 9, seed=k), np.ones(6), coding="binary")
        for k in range(5)
    ]
    whole = BoltzmannMachine(
        sparse.block_diag([p.weights for p in parts]), np.ones(30), coding="binary"
    )
    best = np.random.default_rng(0).integers(2, size=30, dtype=np.uint8)
    before, choices = whole.energy(best), np.stack([best, 1 - best]).reshape(2, 5, 6)
    gain = core.recombine(kernel_machine(whole), best, 1 - best[None])
    expected = sum(part.energy(choices[:, k]).min() for k, part in enumerate(parts))
    assert (whole.energy(best), gain) == pytest.approx((expected, before - expected))


def test_a_time_limit_goes_on_and_returns_different_states():
    machine = BoltzmannMachine(random_weights(300, 5, [1, -1]), coding="spin")
    first = machine.anneal(8, n_sweeps=2, random_state=0)
    found = machine.anneal(8, n_sweeps=2, time_limit=0.5, random_state=0)
    assert found.energies[0] < first.energies[0]
    np.testing.assert_array_equal(found.energies, np.sort(machine.energy(found.states)))
    assert len(np.unique(found.states, axis=0)) == 8
    assert machine.anneal(5, n_sweeps=10**12, time_limit=1e-9).states.shape == (5, 300)


def test_ctrl_c_brings_the_best_so_far(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Search, "_sweep", interrupt)
    machine = BoltzmannMachine(torus(5), coding="spin")
    with pytest.raises(KeyboardInterrupt) as caught:
        machine.anneal(7)
    np.testing.assert_array_equal(
        caught.value.result.energies, machine.energy(caught.value.result.states)
    )


@pytest.mark.parametrize(
    "options", [{"n_reads": 0}, {"time_limit": 0}, {"beta_range": (0, 1)}, {"initial": [1, 0]}]
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        BoltzmannMachine(np.zeros((2, 2)), coding="spin").anneal(**options)


@dimod.testing.load_sampler_bqm_tests(AnnealingSampler)
class TestDimodsOwnTests(unittest.TestCase):
    def test_the_interface(self):
        dimod.testing.assert_sampler_api(AnnealingSampler())


def test_the_sampler_takes_the_arguments_of_dwaves():
    bqm = dimod.generators.ran_r(3, 12, seed=0)
    bqm.relabel_variables({0: "a", 1: (2, 3)})
    bqm.add_linear_from({"a": 0.5})
    best, sampler = dimod.ExactSolver().sample(bqm).first, AnnealingSampler()
    samples = sampler.sample(bqm, num_reads=20, num_sweeps=100, seed=1)
    dimod.testing.assert_sampleset_energies(samples, bqm)
    assert (len(samples), samples.first.energy, len(sampler.sample(bqm))) == (20, best.energy, 1)
    assert samples == sampler.sample(bqm, num_reads=20, num_sweeps=100, seed=1)
    start = dict(reversed(best.sample.items()))
    kept = sampler.sample(
        bqm, (99, 99), 3, 0, initial_states=[start], initial_states_generator="tile"
    )
    assert [dict(sample) for sample in kept.samples()] == [start] * 3
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning):
        sampler.sample_qubo({(0, 1): 1}, annealing_time=20)


def test_rows_follow_the_initial_states_and_a_time_limit_keeps_them():
    bqm = dimod.BQM({0: 0.1, 2: 0.2, 4: 0.4}, {(0, 1): -5, (2, 3): -5, (4, 5): -5}, 0, "SPIN")
    starts = all_spins(3).repeat(2, axis=1).astype(np.int8)[::-1]
    found = AnnealingSampler().sample(bqm, (50, 50), initial_states=(starts, range(6)))
    np.testing.assert_array_equal(found.record.sample, starts)
    signs = np.random.default_rng(0).choice([-1, 1], 10_000)
    machine = BoltzmannMachine(torus(100) * signs * signs[:, None], coding="spin")
    assert machine.anneal(1, n_sweeps=3, initial=signs, time_limit=1e-3).energies[0] == -20_000


@pytest.mark.kernel
@pytest.mark.parametrize("values", [[1, -1, 2], None])
@pytest.mark.parametrize("criterion", ["Metropolis", "gibbs"])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_given_schedule_is_followed_with_no_descent(values, criterion, is_shuffled):
    machine = BoltzmannMachine(random_weights(10, 4, values), np.ones(10), coding="spin")
    found = AnnealingSampler().sample(
        machine.to_dimod(),
        num_reads=3000,
        num_sweeps_per_beta=30,
        beta_schedule_type="custom",
        beta_schedule=[0, 0.4],
        randomize_order=is_shuffled,
        proposal_acceptance_criteria=criterion,
        seed=0,
    )
    warm = BoltzmannMachine(machine.weights, np.ones(10), coding="spin", temperature=2.5)
    spins = found.record.sample.astype(float)
    np.testing.assert_allclose(spins.T @ spins / 3000, warm.moments().pairs, atol=0.07)


def test_the_interrupt_function_ends_the_reads():
    calls, bqm = itertools.count(1), dimod.generators.ran_r(1, 5, seed=0)
    found = AnnealingSampler().sample(
        bqm, num_reads=999, interrupt_function=lambda: next(calls) == 70
    )
    assert len(found) == 70
    with pytest.raises(ValueError, match="num_sweeps_per_beta times"):
        AnnealingSampler().sample(bqm, num_sweeps=10, num_sweeps_per_beta=3)


def test_the_high_bits_of_a_slack_variable_are_not_frozen_from_the_start():
    rng = np.random.default_rng(2)
    sizes, capacity = rng.integers(10, 300, 100), 6000
    values = sizes + rng.integers(0, 80, 100)
    best = np.zeros(capacity + 1)
    for size, value in zip(sizes, values, strict=True):
        best[size:] = np.maximum(best[size:], best[:-size] + value)

    # The energy is a tenth of (the load + the slack - the capacity) squared, less the value.
    terms = np.r_[sizes, 2 ** np.arange(12)]
    biases = np.r_[values, np.zeros(12)] + 0.2 * capacity * terms
    weights = -0.2 * np.outer(terms, terms)
    machine = BoltzmannMachine(weights, biases, coding="binary", offset=0.1 * capacity**2)
    assert np.median(-machine.anneal(random_state=0).energies) > 0.8 * best[-1]
