import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logsumexp

from reference import ising
from shoal import BoltzmannMachine
from shoal._native import core

pytestmark = pytest.mark.kernel


def random_rows(n_rows, n, missing=0.0):
    shares = [missing, (1 - missing) / 2, (1 - missing) / 2]
    return np.random.default_rng(n).choice(np.int8([0, -1, 1]), (n_rows, n), p=shares)


@pytest.mark.parametrize("spread", [0.4, 300])
@pytest.mark.parametrize("n", [1, 2, 4, 5, 6, 7, 8, 11])
def test_sums_over_missing_values_equal_enumeration(n, spread):
    h, J = ising.random_model(n, spread)
    rows = np.vstack([random_rows(5, n, 0.5), random_rows(1, n), np.zeros((1, n), np.int8)])
    counts, x = np.linspace(0.5, 2, len(rows)), ising.pack(h, J)
    logs, means, sums, covariance = core.sum_missing(core.Ising(J, h), rows, counts, 1)
    for row, count, log_z, found in zip(rows, counts, logs, means, strict=True):
        states, p = ising.distribution(h, J, row)
        features = ising.features(states)
        known = ising.features(row[None].astype(float))[0] @ x
        assert log_z + known == pytest.approx(logsumexp(features @ x), abs=1e-10)
        assert_allclose(found, p @ states, atol=1e-11)
        sums -= count * p @ features
        covariance -= count * (features.T * p) @ (features - p @ features)
    assert_allclose(sums, 0, atol=1e-10)
    assert_allclose(covariance, 0, atol=1e-10)


def test_a_transform_in_several_tasks_equals_the_other_enumerator():
    h, J = ising.random_model(20)
    machine, whole = BoltzmannMachine(J, h, coding="spin"), np.zeros((1, 20), np.int8)
    one, three = (core.sum_missing(core.Ising(J, h), whole, [1.0], n) for n in (1, 3))
    for a, b in zip(one, three, strict=True):
        assert_array_equal(a, b)
    moments = machine.moments()
    assert one[0][0] == pytest.approx(machine.log_partition(), abs=1e-12)
    assert_allclose(one[2], ising.pack(moments.means, moments.pairs), atol=1e-12)
    # The covariances with the last unit follow from clamping it.
    on = machine.moments(clamp={19: 1})
    expected = (1 + moments.means[19]) * (ising.pack(on.means, on.pairs) - one[2])
    assert_allclose(one[3][19], expected, atol=1e-12)


@pytest.mark.parametrize("spread", [0.2, 500])
@pytest.mark.parametrize(
    ("n_rows", "n"), [(1, 1), (3, 2), (33, 7), (255, 9), (258, 32), (70, 45), (4500, 66), (5, 530)]
)
def test_pseudolikelihood_equals_the_formula(n_rows, n, spread):
    (h, J), rows = ising.random_model(n, spread), random_rows(n_rows, n)
    counts, kernel = np.linspace(0.5, 2, n_rows), core.Pseudolikelihood(rows)
    loss, fields, couplings = kernel.evaluate(core.Ising(J, h), counts, 1)
    assert loss == pytest.approx(counts @ ising.pseudo_losses(ising.pack(h, J), rows), rel=1e-12)
    slopes = -2 * counts[:, None] * rows * expit(-2 * rows * (rows @ J + h))
    expected = (rows.T @ slopes + slopes.T @ rows) * (1 - np.eye(n))
    assert_allclose(fields, slopes.sum(axis=0), atol=1e-8)
    assert_allclose(couplings, expected, atol=1e-8)
    assert_array_equal(couplings, kernel.evaluate(core.Ising(J, h), counts, 3)[2])


def test_annealing_weights_are_unbiased_however_fast_it_runs():
    (h, J), row, n_chains = ising.random_model(6), np.int8([[0, 1, 0, 0, -1, 0]]), 20_000
    rng, base = np.random.default_rng(0), np.full(6, 0.3)
    start = np.where(row, row, np.where(rng.uniform(-1, 1, (n_chains, 6)) < np.tanh(0.3), 1, -1))
    path, results = core.Path(base, [0.3, 0.6, 1, 1], 1), []
    for n_threads in (1, 3):
        states = start.astype(np.int8)
        results.append(core.anneal(core.Ising(J, h), path, row, states, True, n_threads))
    assert_array_equal(results[0][1], results[1][1])
    logs, means = results[0]
    log_z, expected, _, _ = core.sum_missing(core.Ising(J, h), row, [], 1)
    weights = np.exp(logs + 4 * np.log(2 * np.cosh(0.3)) - log_z)
    assert weights.mean() == pytest.approx(1, abs=0.02)
    for values in (means, states):
        assert_allclose(np.average(values, 0, weights), expected[0], atol=0.03)


def test_tempering_draws_each_state_as_often_as_it_should():
    h, J = ising.random_model(4, 1.5)
    path, (one, three) = core.Path(h / 2, [0, 0.4, 1], 0), np.zeros((2, 40_003, 4), np.int8)
    core.temper(core.Ising(J, h), path, 8, 20, 2, one, 1)
    core.temper(core.Ising(J, h), path, 8, 20, 2, three, 3)
    assert_array_equal(one, three)
    shares = np.bincount((one > 0) @ [8, 4, 2, 1], minlength=16) / len(one)
    assert_allclose(shares, ising.distribution(h, J)[1], atol=0.015)
