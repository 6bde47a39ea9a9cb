import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from reference import ising
from shoal import IsingModel

CELLS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])


def errors_of(model, *arguments, **options):
    errors = model.standard_errors(*arguments, **options)
    return ising.pack(errors.fields, errors.couplings)


@pytest.mark.parametrize(
    ("method", "rtol"), [("exact", 1e-6), ("pseudolikelihood", 0.15), ("gibbs", 0.15)]
)
def test_two_units_give_woolfs_error_of_a_log_odds_ratio(method, rtol):
    counts = np.array([300, 50, 120, 200])
    model = IsingModel(method, random_state=0).fit(CELLS, sample_weight=counts)
    assert_allclose(errors_of(model, CELLS, counts), np.sqrt(np.sum(1 / counts)) / 4, rtol)


def test_missing_values_use_the_observed_information():
    S = ising.draw(*ising.random_model(3), 400, missing=0.3)
    model = IsingModel().fit(S)

    def gradient(x):
        return ising.slopes(lambda x: -ising.log_likelihoods(x, S).sum(), x, 1e-3)

    expected = np.sqrt(np.linalg.inv(ising.slopes(gradient, ising.fitted(model), 1e-3)).diagonal())
    assert_allclose(errors_of(model, S), expected, 1e-4)


@pytest.mark.parametrize(
    ("method", "missing", "n_tables"),
    [("exact", 0, 80), ("exact", 0.2, 80), ("pseudolikelihood", 0, 20)],
)
def test_95_percent_intervals_cover_about_95_percent(method, missing, n_tables):
    (h, J), covered = ising.random_model(6, 0.3), []
    for seed in range(n_tables):
        S = ising.draw(h, J, 1000, seed, missing)
        model = IsingModel(method, random_state=seed).fit(S)
        misses = abs(ising.fitted(model) - ising.pack(h, J))
        covered.append(misses < 1.96 * errors_of(model, S, n_resamples=60))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.15 / np.sqrt(n_tables))


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_an_unknown_coupling_has_an_infinite_error(method):
    S = ising.draw(*ising.random_model(3), 400)
    S[:200, 0] = S[200:, 2] = np.nan
    with pytest.warns(UserWarning, match="cannot tell the edge of 0 with 2"):
        model = IsingModel(method, l2=25, random_state=0).fit(S)
    errors = model.standard_errors(S, n_resamples=25).couplings
    assert (errors[0, 2], model.couplings_[0, 2]) == (np.inf, 0)
    assert 0 < errors[0, 1] < 0.15


def test_a_constant_unit_has_infinite_errors():
    S = np.column_stack([np.ones(4), CELLS])
    with pytest.warns(ConvergenceWarning):
        model = IsingModel().fit(S)
    assert_allclose(errors_of(model, S), [np.inf, 0.5, 0.5, np.inf, np.inf, 0.5])


def test_errors_that_would_mislead_are_refused():
    with pytest.raises(ValueError, match="same S and sample_weight"):
        IsingModel().fit(CELLS).standard_errors(CELLS, 2)
    for l1 in (1, "auto"):
        with pytest.raises(ValueError, match="would not cover"):
            IsingModel(l1=l1).fit(CELLS).standard_errors(CELLS)
