import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import entropy

from reference import ising
from shoal import IsingModel, SpectralRegressor


def test_the_check_equals_enumeration():
    states = ising.completions([0] * 5)
    counts = np.random.default_rng(0).integers(2, 30, 32) + 200 * (abs(states.sum(axis=1)) == 5)
    model = IsingModel().fit(states, sample_weight=counts)
    check, p = model.check(states, counts), ising.distribution(model.fields_, model.couplings_)[1]
    on = counts @ (states > 0) / counts.sum()
    alone = np.where(states > 0, on, 1 - on).prod(axis=1)
    for found, q in (
        (check.data, counts / counts.sum()),
        (check.model, p),
        (check.independent, alone),
    ):
        assert_allclose(found.means, q @ states, atol=1e-12)
        assert_allclose(found.pairs, (states.T * q) @ states, atol=1e-12)
        assert_allclose(found.active, np.bincount((states > 0).sum(axis=1), q))
    expected = (entropy(alone) - entropy(p)) / (entropy(alone) - entropy(counts))
    assert check.explained == pytest.approx(expected)
    assert f"{expected:.1%}" in str(check)


def test_parity_is_not_explained_and_a_pairwise_model_is():
    states = ising.completions([0] * 3)
    parity = states[states.prod(axis=1) > 0].repeat(50, axis=0)
    assert IsingModel().fit(parity).check(parity).explained == pytest.approx(0, abs=1e-9)
    S = ising.draw(*ising.random_model(6, 0.12), 60_000)
    check = IsingModel().fit(S).check(S)
    assert check.explained < check.explained_corrected == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize(
    ("n_units", "spread", "n_rows"),
    [(12, 0.1, 4000), (12, 0.1, 20_000), (12, 0.3, 4000), (6, 0.05, 300), (9, 0.5, 100_000)],
)
def test_a_model_explains_its_own_samples_or_says_that_it_cannot_tell(
    n_units, spread, n_rows, is_fitted
):
    couplings = np.triu(np.random.default_rng(0).normal(0, spread, (n_units, n_units)), 1)
    model = ising.estimator(np.zeros(n_units), couplings + couplings.T)
    S = model.sample(n_rows, thin=10, random_state=0)
    check = (IsingModel().fit(S) if is_fitted else model).check(S)
    shares = np.array([check.explained, check.explained_corrected])
    assert (np.isnan(shares) | (shares > 0.92)).all()
    assert ("unknown" in str(check)) == np.isnan(shares).any()
    assert n_rows < 100_000 or (shares > 0.99).all()


def test_a_large_model_with_missing_values_is_checked_by_sampling():
    h, J = ising.random_model(5)
    S = ising.draw(h, J, 12_000, missing=0.1).reshape(-1, 30)
    check, (states, p) = (
        ising.estimator(*ising.blocks_of(h, J, 6)).check(S),
        ising.distribution(h, J),
    )
    assert_allclose(check.model.means, np.tile(p @ states, 6), atol=0.03)
    assert_allclose(check.data.active, check.model.active, atol=0.03)
    assert check.missing == np.isnan(S).mean()
    assert np.isnan(check.explained)
    assert "unknown" in str(check)


@pytest.mark.parametrize("n", [1, 2, 6])
def test_plots_show_the_names_as_plain_text(n):
    names = [r"$\nonsense{$", "_b", "c", "d", "e", "f"][:n]
    S = pd.DataFrame(ising.draw(*ising.random_model(n, 0.6), 3000), columns=names)
    model, figure = IsingModel(l2=100).fit(S), Figure()
    axes = figure.subplots(5)
    assert model.plot_couplings(axes[0]) is axes[0]
    assert list(model.check(S).plot(axes[1:4])) == list(axes[1:4])
    assert model.landscape().plot(axes[4]) is axes[4]
    figure.savefig(io.BytesIO())
    assert_allclose(axes[0].images[0].get_array(), model.couplings_)
    for axis in (axes[0].xaxis, axes[0].yaxis, axes[1].xaxis, axes[4].child_axes[0].yaxis):
        assert [label.get_text() for label in axis.get_ticklabels()] == names


@pytest.mark.parametrize("name", ["a\x01b", "a\x0bb", "a\x1bb", "a\ufffeb", "a\nb"])
def test_a_control_character_in_a_name_leaves_the_svg_valid(name):
    S = pd.DataFrame(ising.draw(*ising.random_model(2), 500), columns=[name, "c"])
    times = pd.DataFrame({name: np.arange(60.0)})
    signal = pd.Series(np.sin(times[name] + np.cos(7 * times[name]) / 9), name=name)
    figure, file = Figure(), io.BytesIO()
    network, series = figure.subplots(2)
    IsingModel().fit(S).plot_couplings(network)
    SpectralRegressor(n_terms=1).fit(times, signal).plot_fit(times, signal, ax=series)
    figure.savefig(file, format="svg")
    assert ElementTree.fromstring(file.getvalue()).tag.endswith("svg")
    assert network.get_xticklabels()[0].get_text() == series.get_xlabel() == "a b"
