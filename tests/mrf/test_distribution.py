import dimod
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.special import gammaln, logsumexp
from sklearn.exceptions import ConvergenceWarning

from reference import ising
from shoal import BoltzmannMachine, IsingModel, load, save
from shoal.boltzmann.mixing import autocorrelation_times, r_hat
from shoal.mrf.parameters.spins import SpinParameters, as_thresholds
from shoal.mrf.sample.distribution import Distribution


def conditional(h, J, rows):
    answers = (ising.distribution(h, J, row) for row in np.nan_to_num(rows))
    return np.array([p @ (states > 0) for states, p in answers])


def magnet(n, strength, field):
    """Equal couplings: the model, and the log weight of each number of active units."""
    k = np.arange(n + 1)
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    logs = ways + strength / n * ((2 * k - n) ** 2 - n) / 2 + field * (2 * k - n)
    return ising.estimator(np.full(n, field), strength / n * (1 - np.eye(n))), logs


def test_scores_and_conditionals_equal_enumeration():
    h, J = ising.random_model(7)
    S, model = np.vstack([ising.draw(h, J, 40, missing=0.4), [np.nan] * 7]), ising.estimator(h, J)
    logs, weights = ising.log_likelihoods(ising.pack(h, J), S), np.arange(41)
    assert_allclose(model.score_samples(S), logs, atol=1e-12)
    assert_allclose(
        model.score(S, None, weights, return_error=True), [np.average(logs, 0, weights), 0]
    )
    assert_allclose(model.predict_proba(S), conditional(h, J, S), atol=1e-12)


@pytest.mark.parametrize("missing", [0, 0.1, 0.7])
def test_scores_and_conditionals_of_a_large_model(missing):
    h, J = ising.random_model(6)
    rows = ising.draw(h, J, 100, missing=missing)
    model, S = ising.estimator(*ising.blocks_of(h, J, 10)), rows.reshape(10, 60)
    value, error = model.score(S, return_error=True)
    assert 0 < error < 0.05
    assert abs(value - ising.log_likelihoods(ising.pack(h, J), rows).sum() / 10) < 3.5 * error
    expected = conditional(h, J, rows).reshape(10, 60)
    assert_allclose(model.predict_proba(S), expected, atol=0.04 if missing > 0.5 else 1e-12)


def test_annealings_errors_are_honest():
    misses = []
    for seed in range(30):
        h, J = ising.random_model(12, 0.5, seed)
        model = IsingModel.from_machine(BoltzmannMachine(J, h, coding="spin"), random_state=seed)
        value, error = model.log_partition("ais")
        misses.append((value - model.log_partition("exact").value) / error)
    assert np.sqrt(np.mean(np.square(misses))) == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize(("n", "strength", "field"), [(60, 2, 0.01), (2, 2000, 0), (40, 0, 0)])
def test_annealing_past_a_phase_transition(n, strength, field):
    model, logs = magnet(n, strength, field)
    value, error = model.log_partition("ais")
    assert abs(value - logsumexp(logs)) <= 3.5 * error + 1e-9 < 0.08


@pytest.mark.parametrize("field", [-0.05, 0.002, 0.1])
def test_a_mode_far_from_the_data_is_counted(field):
    model, logs = magnet(60, 3, field)
    distribution = Distribution(
        SpinParameters(model.fields_, model.couplings_), as_thresholds(np.full(60, -2.5)), 0
    )
    value, error = distribution.log_partition("ais", 1)
    assert abs(value - logsumexp(logs)) < 4 * error < 0.08


def test_a_cold_machine_is_reported_or_tempered():
    model, logs = magnet(20, 3, 0.03)
    with pytest.warns(ConvergenceWarning, match="NOT mixed.*tempering=True"):
        _, stuck = model.sample(10, tempering=False, return_diagnostics=True)
    assert stuck.r_hat.max() > 2
    rows, diagnostics = model.sample(20_000, return_diagnostics=True)
    assert diagnostics.mixed
    assert diagnostics.n_temperatures > 2
    p = np.exp(logsumexp(logs[11:]) - logsumexp(logs))
    error = np.sqrt(p * (1 - p) / diagnostics.ess[-1])
    assert abs((rows.sum(axis=1) > 0).mean() - p) < 4 * error < 0.05


@pytest.mark.parametrize("tempering", [False, True])
def test_samples_follow_the_seed_and_not_the_threads(tempering):
    one, seven = (
        ising.estimator(*ising.random_model(5), n_threads=n).sample(70, tempering=tempering)
        for n in (1, 7)
    )
    assert one.shape == (70, 5)
    assert_array_equal(one, seven)


def test_a_unit_that_never_moves_is_no_fault():
    rows, diagnostics = ising.estimator([1000, 0], np.zeros((2, 2))).sample(
        50, return_diagnostics=True
    )
    assert (rows[:, 0] == 1).all()
    assert diagnostics.ess[0] == 50


@pytest.mark.parametrize("stride", [1, 4])
@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_diagnostics_of_an_autoregression(rho, stride):
    draws = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(2000, 32, 2)), axis=0)
    expected = (1 + rho**stride) / (1 - rho**stride)
    assert_allclose(autocorrelation_times(draws, stride), expected, 0.15)
    draws[:, ::2, 1] += 2 * draws.std()
    assert_allclose(r_hat(draws), [1, np.sqrt(2)], atol=0.05)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_dimod_there_and_back(vartype):
    dimod = pytest.importorskip("dimod")
    bqm = dimod.BQM({"z": 0.5, 3: -1, "a": 0}, {("a", "z"): 2, (3, "a"): -0.25}, 7, vartype)
    model, states = IsingModel.from_dimod(bqm), ising.completions([0, 0, 0])
    names = list(model.to_frame())
    energies = bqm.energies((states if vartype == "SPIN" else (states + 1) / 2, names))
    assert_allclose(model.to_dimod().energies((states, names)), energies)
    assert_allclose(model.score_samples(states), -energies - logsumexp(-energies))


def test_a_machines_coding_and_temperature_carry_over():
    pytest.importorskip("dimod")
    h, J = ising.random_model(3)
    machine, states = (
        BoltzmannMachine(J, h, coding="binary", temperature=2),
        ising.completions([0] * 3),
    )
    energies = IsingModel.from_machine(machine).to_dimod().energies((states, range(3)))
    assert_allclose(energies, machine.energy(states > 0) / 2, atol=1e-12)


@pytest.mark.parametrize("method", ["exact", "ais"])
@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_log_z_includes_the_energys_constant(method, vartype):
    bqm = dimod.BinaryQuadraticModel({0: 0.3, 1: -1}, {(0, 1): 0.7}, 5, vartype)
    energies = dimod.ExactSolver().sample(bqm).record.energy
    model = IsingModel.from_dimod(bqm, random_state=0)
    assert model.log_partition(method).value == pytest.approx(logsumexp(-energies), abs=0.05)
    assert np.exp(model.score_samples(ising.completions([0, 0]))).sum() == pytest.approx(1)


def test_log_z_is_that_of_the_machine():
    machine = BoltzmannMachine([[0, 2], [2, 0]], [1, -3], coding="binary", temperature=2)
    expected = logsumexp(-machine.energy([[0, 0], [0, 1], [1, 0], [1, 1]]) / 2)
    assert IsingModel.from_machine(machine).log_partition().value == pytest.approx(expected)


def test_a_large_model_saves_after_it_has_been_scored(tmp_path):
    model = ising.estimator(*ising.random_model(40, 0.05))
    S = model.sample(50)
    score = model.score(S)
    save(model, tmp_path / "m")
    assert load(tmp_path / "m").score(S) == score


def test_a_large_cold_model_warns_before_it_turns_to_tempering():
    ring = 3 * np.roll(np.eye(500), 1, axis=1)
    with pytest.raises(UserWarning, match="500 units that may take many minutes"):
        ising.estimator(np.zeros(500), ring + ring.T).sample(32)
