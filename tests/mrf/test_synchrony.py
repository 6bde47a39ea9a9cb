"""The K-pairwise model, thermodynamics, and the check of pseudo-likelihood by sampling."""

import numpy as np
import pytest
from scipy.special import entr, logsumexp, softmax
from scipy.stats import chisquare
from sklearn.exceptions import ConvergenceWarning

from reference import ising
from shoal import IsingModel, load, save
from shoal._native import core
from shoal.mrf.analysis import landscape
from shoal.mrf.fit.spins import persistent
from shoal.mrf.parameters.spins import SpinParameters


def bursts(n_rows, n_units, seed=0):
    """Cells that share a rate, which no pairwise model describes."""
    rng = np.random.default_rng(seed)
    rates = rng.choice([0.01, 0.25], (n_rows, 1), p=[0.7, 0.3]) * np.linspace(0.5, 1.5, n_units)
    return np.where(rng.random((n_rows, n_units)) < rates, 1, -1)


def enumerated(fields, couplings, potential, row=None):
    states = ising.completions(np.zeros(len(fields)) if row is None else row)
    logs = ising.features(states) @ ising.pack(fields, couplings)
    return states, logs + potential[(states > 0).sum(axis=1)]


@pytest.fixture(scope="module")
def fitted():
    rows = bursts(4000, 9)
    model = IsingModel(synchrony=True, random_state=0).fit(rows)
    return rows, model, *enumerated(model.fields_, model.couplings_, model.potential_)


@pytest.mark.kernel
@pytest.mark.parametrize("n", [1, 6, 12])
def test_the_kernels_take_a_potential(n):
    rng, (h, J) = np.random.default_rng(0), ising.random_model(n)
    potential = rng.normal(size=n + 1)
    native, rows = core.Ising(J, h, potential), rng.integers(-1, 2, (4, n), dtype=np.int8)
    rows[0] = 0
    logs, means, _, _ = core.sum_missing(native, rows, [], 1)
    for row, log, mean in zip(rows, logs, means, strict=True):
        states, weights = enumerated(h, J, potential, row)
        assert log + SpinParameters(h, J).log_weights(row[None])[0] == pytest.approx(
            logsumexp(weights)
        )
        np.testing.assert_allclose(mean, softmax(weights) @ states, atol=1e-9)

    states, weights = enumerated(h, J, potential)
    expected = np.bincount((states > 0).sum(axis=1), softmax(weights))
    samples = np.empty((20_000, n), np.int8)
    core.temper(native, core.Path(0 * h, [0.3, 0.6, 1], 0), 20, 50, 2, samples, 1)
    found = np.bincount((samples > 0).sum(axis=1), minlength=n + 1) / 20_000
    np.testing.assert_allclose(found, expected, atol=0.02)
    core.run_chains(native, core.ChainPlan(50, 100, 3, 0), np.ones((200, n), np.int8), samples, 1)
    np.testing.assert_allclose(samples.mean(axis=0), softmax(weights) @ states, atol=0.08)


@pytest.mark.kernel
@pytest.mark.parametrize("n", [3, 32, 45])
def test_the_chains_count_their_own_draws_on_any_threads(n):
    h, J = ising.random_model(n, 0.1)
    runs = []
    for n_threads in (1, 3):
        states, samples = np.ones((40, n), np.int8), np.empty((40 * 131, n), np.int8)
        plan = core.ChainPlan(5, 131, 2, 0)
        both_on, n_on = core.run_chains(core.Ising(J, h), plan, states, samples, n_threads)
        runs.append(samples)
    on = (samples > 0).astype(int)
    np.testing.assert_array_equal(*runs)
    np.testing.assert_array_equal(states, samples[-40:])
    np.testing.assert_array_equal(both_on, on.T @ on)
    np.testing.assert_array_equal(n_on, np.bincount(on.sum(axis=1), minlength=n + 1))
    lists, weights = core.ActiveLists(samples), np.linspace(-1, 2, len(on))
    np.testing.assert_allclose(lists.scatter(weights), np.tril(on.T * weights @ on))
    table = np.tril(J + np.diag(h))
    np.testing.assert_allclose(lists.gather(table), ((on @ table) * on).sum(axis=1), atol=1e-12)


def test_the_exact_fit_matches_the_pairs_and_the_active_units(fitted):
    rows, model, states, logs = fitted
    chances, n_on = softmax(logs), (states > 0).sum(axis=1)
    assert (model.method_, model.l2_) == ("exact", 0)
    np.testing.assert_allclose(
        chances @ ising.features(states), ising.features(rows).mean(axis=0), atol=1e-6
    )
    counts = np.bincount((rows > 0).sum(axis=1), minlength=10)
    np.testing.assert_allclose(4000 * np.bincount(n_on, chances), counts, rtol=0.01, atol=0.5)
    np.testing.assert_allclose(model.score_samples(states), logs - logsumexp(logs))
    assert model.score(rows) > IsingModel().fit(rows).score(rows) + 0.01


def test_every_answer_includes_the_potential(fitted, tmp_path):
    rows, model, states, logs = fitted
    save(model, tmp_path / "m")
    model, chances = load(tmp_path / "m"), softmax(logs)
    value, error = model.log_partition("ais")
    assert abs(value - logsumexp(logs)) < 4 * error
    drawn = np.minimum((model.sample(20_000, thin=10) > 0).sum(axis=1), 5)
    expected = np.bincount(np.minimum((states > 0).sum(axis=1), 5), chances)
    assert chisquare(np.bincount(drawn), 20_000 * expected).pvalue > 1e-3
    is_given = (states[:, :2] == 1).all(axis=1)
    on = softmax(logs[is_given]) @ (states[is_given] > 0)
    np.testing.assert_allclose(model.predict_proba([[1, 1] + [None] * 7])[0], on)
    found = model.landscape()
    assert found.energies[0] == pytest.approx(-logs.max())
    np.testing.assert_array_equal(model.descend(states), found.minima[found.basin_of(states)])
    check = model.check(rows)
    for statistics, values, shares in (
        (check.model, states, chances),
        (check.data, rows, 1 / 4000),
    ):
        products = (values - np.sum(shares * values.T, axis=1))[:, check.triples].prod(axis=2)
        np.testing.assert_allclose(
            statistics.triplets, np.sum(shares * products.T, axis=1), atol=1e-9
        )
    assert len(check.plot_triplets().lines[0].get_xdata()) == 84
    assert not hasattr(model, "machine_")
    for ask in (lambda: model.machine_, model.to_dimod):
        with pytest.raises(ValueError, match="no place for the potential"):
            ask()


@pytest.mark.parametrize("is_sampled", [False, True])
def test_entropy_and_heat_capacity_match_enumeration(fitted, is_sampled, monkeypatch):
    _, model, _, logs = fitted
    if is_sampled:
        monkeypatch.setattr(landscape, "MOST_UNITS", 5)
    value, error = model.entropy()
    assert abs(value - entr(softmax(logs)).sum()) <= 4 * error + 1e-9
    assert 0 < error < 0.02 if is_sampled else error == 0
    for temperature, (found, error) in model.heat_capacity([2, 0.8, 1]).iterrows():
        chances = softmax(logs / temperature)
        expected = chances @ (logs - chances @ logs) ** 2 / temperature**2
        assert abs(found - expected) <= 4 * error + 1e-9 < 0.1 * expected
    with pytest.raises(ValueError, match="temperatures must be at least"):
        model.heat_capacity([1, 0])


def test_sampling_finds_the_exact_fit_beside_constant_units(fitted):
    rows, exact, _, _ = fitted
    wider = np.c_[rows, np.ones((4000, 2)), -np.ones(4000)]
    with pytest.warns(ConvergenceWarning, match="constant"):
        model = IsingModel("gibbs", synchrony=True, random_state=0).fit(wider)
    assert model.score(wider) == pytest.approx(exact.score(rows), abs=0.003)


def test_a_limit_on_the_active_units_is_kept():
    rows = bursts(6000, 9)
    rows = rows[(rows > 0).sum(axis=1) <= 3]
    active = IsingModel(synchrony=True).fit(rows).check(rows).model.active
    assert active[4:].sum() * len(rows) < 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"l1": 1}, "takes no l1"),
        ({"method": "tap"}, "needs method"),
        ({"method": "exact"}, "missing"),
    ],
)
def test_what_synchrony_cannot_do_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        IsingModel(synchrony=True, **settings).fit([[0, 1], [1, 0], [1, None], [0, 0]])


@pytest.mark.filterwarnings("ignore:No finite estimate")
def test_a_failed_pseudolikelihood_fit_is_finished_or_else_reported():
    rows = bursts(6000, 30)
    for settings in ({"method": "pseudolikelihood"}, {"l1": 5}):
        with pytest.warns(ConvergenceWarning, match="scores and samples are not.*'gibbs'"):
            failed = IsingModel(**settings, random_state=0).fit(rows)
    model = IsingModel(random_state=0).fit(rows)
    assert (model.method_, model.stop_reason_) == ("gibbs", "moments")
    assert (
        abs(model.sample(20_000).mean() - rows.mean())
        < 0.01
        < abs(failed.sample(20_000).mean() - rows.mean())
    )


@pytest.mark.parametrize("n_rows", [150, 5000])
def test_a_sound_fit_is_left_alone(n_rows, monkeypatch):
    monkeypatch.delattr(persistent, "solve")
    h, J = ising.random_model(8, 0.2)
    rows = np.hstack([ising.draw(h, J, n_rows, seed) for seed in range(4)])
    assert IsingModel().fit(rows).method_ == "pseudolikelihood"


def test_two_camps_that_no_chain_crosses_between_are_no_misfit():
    rng = np.random.default_rng(0)
    rows = (rng.random((3000, 1)) < 0.2) ^ (rng.random((3000, 30)) < 0.1)
    assert IsingModel().fit(rows).method_ == "pseudolikelihood"
