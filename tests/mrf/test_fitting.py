import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV

from reference import ising
from shoal import BoltzmannMachine, IsingModel

B = np.array([[1, 1]] * 3 + [[1, -1], [-1, 1]] + [[-1, -1]] * 3)
CONVEX = ["exact", "pseudolikelihood"]
METHODS = [*CONVEX, "linear_response", "tap", "gibbs"]
DATA = Path(__file__).parents[3] / "shared/data/binary"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="the binary data sets are not here")


def read(name):
    if name == "scotus.dat":
        return [list(line) for line in (DATA / name).read_text().split()]
    if name == "house-votes-84.data":
        return pd.read_csv(DATA / name, header=None).iloc[:, 1:].set_axis(range(16), axis=1)
    return np.loadtxt(DATA / name).T if name == "fmri.dat" else pd.read_csv(DATA / name)


@needs_data
@pytest.mark.parametrize("name", ["scotus.dat", "fmri.dat", "lsat6.csv", "house-votes-84.data"])
def test_exact_fits_match_the_reference(name):
    S, expected = read(name), json.loads((DATA / "reference.json").read_text())[name]
    model = IsingModel(l2=expected["l2"] * len(S)).fit(S)
    assert model.method_ == "exact"
    assert_allclose(
        ising.fitted(model), expected["fields"] + expected["couplings_upper"], atol=1e-5
    )
    assert model.score(S) == pytest.approx(expected["mean_log_likelihood"], abs=1e-7)


@pytest.mark.parametrize("incomplete", [[], [[1, np.nan], [-1, np.nan]], [[np.nan, np.nan]]])
@pytest.mark.parametrize("method", CONVEX)
def test_two_spins(method, incomplete):
    model = IsingModel(method).fit([*B, *incomplete])
    assert_allclose(ising.fitted(model), [0, 0, 0.549306], atol=1e-6)
    binary = model.machine_.to_coding("binary")
    assert_allclose([binary.weights[0, 1], *binary.biases], [2.197225, -1.098612, -1.098612], 1e-5)


@pytest.mark.parametrize(("l2", "l1"), [(0, 0), (20, 0), (0, 25), (20, 25)])
@pytest.mark.parametrize(("method", "missing"), [("exact", 0), ("exact", 0.3), (CONVEX[1], 0)])
def test_the_fit_is_the_optimum_of_the_stated_loss(method, missing, l2, l1):
    S = ising.draw(*ising.random_model(5), 300, missing=missing)
    weights, is_pair = np.linspace(0, 2, len(S)), np.arange(15) >= 5
    x = ising.fitted(
        IsingModel(method, l2=l2, l1=l1, tol=1e-8, weighting="counts").fit(S, sample_weight=weights)
    )

    def loss(x):
        each = -ising.log_likelihoods(x, S) if method == "exact" else ising.pseudo_losses(x, S)
        return weights @ each + l2 / 2 * is_pair @ x**2

    slopes = ising.slopes(loss, x) + l1 * is_pair * np.sign(x)
    assert_allclose(slopes[x != 0], 0, atol=1e-4)
    assert (abs(slopes[x == 0]) <= l1).all()
    assert (x == 0).any() == (l1 > 0)


@pytest.mark.parametrize(("method", "order"), [("linear_response", 2), ("tap", 3)])
def test_a_closed_form_is_right_to_its_order(method, order):
    def error(scale):
        h, J = ising.random_model(5)
        states, p = ising.distribution(h + 0.3, scale * J)
        model = IsingModel(method).fit(states, sample_weight=100 * p)
        return abs(ising.fitted(model) - ising.pack(h + 0.3, scale * J)).max()

    assert error(0.04) / error(0.02) == pytest.approx(2**order, rel=0.15)


@pytest.mark.parametrize("method", ["linear_response", "tap"])
def test_a_closed_form_warns_of_strong_couplings(method):
    S = ising.draw(np.zeros(6), 0.35 * (1 - np.eye(6)), 3000)
    with pytest.warns(ConvergenceWarning, match="too strong"):
        IsingModel(method).fit(S)


@pytest.mark.filterwarnings("ignore:The couplings are too strong")
@pytest.mark.parametrize(
    ("init", "missing"), [*((init, 0) for init in METHODS[:-1]), (CONVEX[1], 0.2)]
)
def test_boltzmann_learning_reaches_the_exact_fit(init, missing):
    S = ising.draw(*ising.random_model(8), 1500, missing=missing)
    exact = IsingModel(l2=30).fit(S)
    model = IsingModel("gibbs", l2=30, init=init, random_state=0).fit(S)
    errors = exact.standard_errors(S)
    misses = (ising.fitted(model) - ising.fitted(exact)) / ising.pack(
        errors.fields, errors.couplings
    )
    assert model.stop_reason_ == "moments"
    assert abs(misses).max() < 0.6


def test_independent_units_by_sampling_have_no_couplings():
    S = np.random.default_rng(0).random((2000, 40)) < np.linspace(0.2, 0.8, 40)
    assert abs(IsingModel("gibbs", random_state=0).fit(S).couplings_).max() < 0.15


def test_boltzmann_learning_reports_chains_that_do_not_mix():
    rng = np.random.default_rng(0)
    S = (rng.random((3000, 1)) < 0.5) ^ (rng.random((3000, 30)) < 0.02)
    with pytest.warns(ConvergenceWarning, match="not mixed"):
        IsingModel("gibbs", l2=5, max_iter=60, random_state=0).fit(S)


@pytest.mark.parametrize("method", ["pseudolikelihood", "gibbs", "tap"])
def test_many_missing_values_that_depend_on_seen_values_leave_no_bias(method):
    h, J = ising.random_model(4, 0.15)
    S = np.hstack([ising.draw(h, J, 4000, seed) for seed in range(8)])
    S[(S[:, :1] > 0) & (np.random.default_rng(0).random(S.shape) < 0.6) & (np.arange(32) > 0)] = (
        np.nan
    )
    model, (h, J) = IsingModel(method, random_state=0).fit(S), ising.blocks_of(h, J, 8)
    assert np.sum(model.couplings_ * J) / np.sum(J * J) == pytest.approx(1, abs=0.1)
    assert abs(model.couplings_ - J).max() < 0.12


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(("method", "n_copies"), [("exact", 2), ("pseudolikelihood", 6)])
def test_the_extended_bic_finds_a_planted_network(method, n_copies, missing):
    h, J = np.full(5, 0.2), 0.4 * (np.eye(5, k=1) + np.eye(5, k=-1))
    S = np.hstack([ising.draw(h, J, 2000, seed, missing) for seed in range(n_copies)])
    model, J = IsingModel(method, l1="auto", random_state=0).fit(S), np.kron(np.eye(n_copies), J)
    assert model.l1_ > 0
    assert np.count_nonzero(model.couplings_[J == 0]) <= 4
    assert model.couplings_[J != 0].min() > 0.3
    assert model.couplings_[J != 0].mean() == pytest.approx(0.4, abs=0.025)


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_column_is_named(method):
    with pytest.warns(ConvergenceWarning, match="constant in column 'a'"):
        model = IsingModel(method, random_state=0).fit(pd.DataFrame({"a": [1, 1], "b": [1, -1]}))
    assert_allclose(ising.fitted(model), [np.log(4) / 2, 0, 0], atol=0.02)


@pytest.mark.filterwarnings("ignore:The (Gibbs chains|couplings are)")
@pytest.mark.parametrize("l2", [0, "auto"])
@pytest.mark.parametrize("method", METHODS)
def test_units_that_always_agree_have_no_finite_estimate(method, l2):
    with pytest.warns(ConvergenceWarning, match="No finite estimate exists.*columns 0, 1 never"):
        model = IsingModel(method, l2=l2, max_iter=80, random_state=0).fit([[1, 1], [-1, -1]])
    assert np.isfinite(ising.fitted(model)).all()
    assert model.couplings_[0, 1] > 0.5
    assert model.l2_ == (l2 == "auto")


@pytest.mark.parametrize("method", CONVEX)
@pytest.mark.parametrize("source", ["planted", pytest.param("house", marks=needs_data)])
def test_a_triple_can_have_no_finite_estimate_though_its_pairs_do(method, source):
    if source == "house":
        S = read("house-votes-84.data")
        S = S[(S != "?").all(axis=1)]
    else:
        S = ising.draw(*ising.random_model(7, 0.2), 2000)
        S = S[abs(S[:, 3:6] @ [1, -1, 1]) < 3]
    with pytest.warns(ConvergenceWarning, match="No finite estimate exists.*columns 3, 4, 5 avoid"):
        model = IsingModel(method, l2=0).fit(S)
    assert np.isfinite(ising.fitted(model)).all()
    with pytest.raises(ValueError, match="no finite estimate"):
        model.standard_errors(S)


@pytest.mark.parametrize("method", CONVEX)
def test_one_row_in_a_million_is_enough_for_a_finite_estimate(method):
    model = IsingModel(method).fit(B[2:6], sample_weight=[1e6, 1, 1, 1e6])
    assert model.couplings_[0, 1] == pytest.approx(np.log(1e6) / 2, abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_weights_row_order_and_threads_change_nothing(method):
    S, counts = ising.draw(*ising.random_model(6, 0.1), 500, missing=0.05), np.arange(500) % 3
    one = IsingModel(method, weighting="counts", random_state=0, n_threads=1).fit(
        S, sample_weight=counts
    )
    other = clone(one).set_params(n_threads=3).fit(S.repeat(counts, axis=0)[::-1])
    assert_array_equal(ising.fitted(one), ising.fitted(other))


def test_auto_goes_by_size():
    S = BoltzmannMachine(np.zeros((25, 25)), coding="spin").sample(500, random_state=0)
    small, large = IsingModel().fit(S[:, :24]), IsingModel().fit(S)
    assert (small.method_, small.l2_, large.method_, large.l2_) == ("exact", 0, CONVEX[1], 1)
    assert_allclose(small.machine_.moments().means, S[:, :24].mean(axis=0), atol=1e-9)
    with pytest.warns(ConvergenceWarning, match="too few"):
        IsingModel().fit(S[:70])


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("method", [*CONVEX, "gibbs"])
def test_stopping_early(method, missing):
    S = ising.draw(*ising.random_model(5), 500, missing=missing)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert IsingModel(method, max_iter=2).fit(S).n_iter_ == 2
    model = IsingModel(method, callback=lambda step: step.iteration == 2).fit(S)
    assert (model.stop_reason_, len(model.history_)) == ("callback", 3)


def test_scikit_learn_conventions():
    S = ising.draw(*ising.random_model(5, 0.6), 400)
    model = GridSearchCV(IsingModel(), {"l2": [1, 1e4]}).fit(S).best_estimator_
    assert model.l2 == 1
    assert pickle.loads(pickle.dumps(model)).score(S) == model.score(S)
    with pytest.raises(NotFittedError):
        clone(model).score(S)


@pytest.mark.parametrize(
    ("settings", "S", "message"),
    [
        ({"method": "exact"}, np.eye(200), r"at most 30 units.*2\^200.*GB of memory"),
        ({"method": "tap", "l1": 1}, B, "l1 needs method"),
        ({"method": "newton"}, B, "method must be one of"),
        ({"l2": -1}, B, "l2 must be"),
        ({}, [[1, np.nan], [0, np.nan]], "no values in column 1"),
        ({}, [1, 0], "table of rows by units"),
        ({}, np.zeros((2, 10_001)), "transposing"),
    ],
)
def test_bad_settings_and_tables_are_refused(settings, S, message):
    with pytest.raises(ValueError, match=message):
        IsingModel(**settings).fit(S)


@pytest.mark.parametrize("missing", [0, 0.005])
@pytest.mark.parametrize("seed", range(3))
def test_the_exact_network_is_as_good_as_pseudolikelihoods_where_all_units_go_together(
    seed, missing
):
    rng, n_rows, n_units = np.random.default_rng(seed), 350, 12
    traits = 1.5 * rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 3)).repeat(4, axis=1)
    S = traits + rng.normal(size=(n_rows, n_units)) > rng.normal(size=n_units)
    S = np.where(rng.random(S.shape) < missing, np.nan, S)

    def extended_bic(method):
        with warnings.catch_warnings(action="ignore"):  # A rare pair may lack one of its states.
            model = IsingModel(method, l1="auto", random_state=0).fit(S)
        price = np.log(n_rows) + 0.5 * np.log(n_units - 1)
        return -2 * n_rows * model.score(S) + np.count_nonzero(model.couplings_) / 2 * price

    assert extended_bic("exact") <= extended_bic("pseudolikelihood")
