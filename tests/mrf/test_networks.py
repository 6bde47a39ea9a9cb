"""The bootstrap, centrality, comparison and drawing, for both kinds of model."""

import networkx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.sparse.csgraph import shortest_path
from sklearn.base import clone

from reference import ising, ordinal
from shoal import IsingModel, OrdinalModel, compare
from shoal.mrf.analysis.refitting import Refitter

CHAIN = np.diag([0.6, 0.4, -0.25, 0.0], 1) + np.diag([0.6, 0.4, -0.25, 0.0], -1)
NAMES = ["a", "b", "$c^$", "d", "e"]
PAIRS = np.triu_indices(5, 1)


def spins(n_rows, seed=0, couplings=CHAIN, missing=0.0):
    return pd.DataFrame(ising.draw(np.zeros(5), couplings, n_rows, seed, missing), columns=NAMES)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("missing", [0, 0.25])
def test_the_resamples_spread_as_the_observed_information_says(missing):
    rows = spins(1500, missing=missing)
    model = IsingModel(random_state=0).fit(rows)
    result, errors = model.bootstrap(rows, 200), model.standard_errors(rows).couplings[PAIRS]
    assert np.mean(result.resamples.std(axis=0) / errors) == pytest.approx(
        1 + missing / 2, abs=0.15
    )
    assert list(result.edges) == ["first", "second", "coupling", "lower", "upper", "inclusion"]
    assert result.edges.query("lower < coupling < upper and inclusion == 1").shape[0] == 10


@pytest.mark.parametrize("kind", [IsingModel, OrdinalModel])
def test_a_resample_is_the_models_own_fit_of_those_rows(kind):
    rows = spins(300) if kind is IsingModel else ordinal.draw(*ordinal.random_model([4] * 5), 300)
    model = kind("pseudolikelihood", l1="auto", random_state=0).fit(rows)
    cases, rng = model._resampler(rows, None, None), np.random.default_rng(0)
    refitter = Refitter(cases, model._fitted.columns, model._settings(), 0, 1)
    for _ in range(3):
        counts = cases.with_replacement(rng)
        expected = clone(model).fit(cases.rows, sample_weight=counts).couplings_
        np.testing.assert_allclose(refitter.couplings(counts, rng), expected, atol=2e-3)


def test_selection_is_repeated_and_threads_change_nothing():
    rows = spins(400)
    model = IsingModel(l1="auto", random_state=0, n_threads=1).fit(rows)
    result = model.bootstrap(rows, 60)
    inclusion, is_edge = result.edges["inclusion"], CHAIN[PAIRS] != 0
    assert inclusion[is_edge].min() > 0.6 > inclusion[~is_edge].max() > 0
    pd.testing.assert_frame_equal(
        model.set_params(n_threads=3).bootstrap(rows, 60).edges, result.edges
    )
    assert result.stability["strength"] >= 0.5
    assert len(result.plot(max_edges=4).get_yticks()) == 4
    result.plot_stability().figure.canvas.draw()
    with pytest.raises(ValueError, match="the same S"):
        model.bootstrap(rows[1:])


def test_centralities_of_noise_are_not_stable():
    rows = spins(200, couplings=0 * CHAIN)
    assert IsingModel(random_state=0).fit(rows).bootstrap(rows, 200).stability.max() < 0.3


@pytest.mark.parametrize(
    "settings", [{}, {"method": "pseudolikelihood", "l2": 1}, {"synchrony": True}]
)
def test_blocks_give_the_errors_of_a_series_that_repeats_itself(settings):
    rows = spins(600).to_numpy()
    expected = IsingModel().fit(rows).standard_errors(rows).couplings[PAIRS]
    series, trials = rows.repeat(9, axis=0), np.repeat([f"trial {k}" for k in range(40)], 135)
    model = IsingModel(**settings, random_state=0).fit(series)
    for blocks in (45, trials):
        errors = model.standard_errors(series, blocks=blocks, n_resamples=40).couplings[PAIRS]
        assert np.mean(errors / expected) == pytest.approx(1, abs=0.2)
    if not model.synchrony:
        spread = model.bootstrap(series, 50, blocks=45).resamples.std(axis=0)
        assert np.mean(spread / expected) == pytest.approx(1, abs=0.2)
    for blocks, message in ((1000, "at least 10 blocks"), (trials[1:], "a label for each")):
        with pytest.raises(ValueError, match=message):
            model.standard_errors(series, blocks=blocks)


def test_a_model_with_synchrony_is_not_resampled_as_a_pairwise_one():
    rows = spins(600)
    model = IsingModel(synchrony=True).fit(rows)
    for ask in (lambda: model.bootstrap(rows), lambda: compare(model, rows[:300], rows[300:])):
        with pytest.raises(ValueError, match="not those of synchrony=True"):
            ask()


def test_centrality_matches_its_definitions():
    h, J = ising.random_model(6)
    table = ising.estimator(h, J).centrality()
    lengths, before = shortest_path(1 / (abs(J) + np.eye(6)), return_predecessors=True)
    passing = np.zeros(6)
    for start, end in zip(*np.triu_indices(6, 1), strict=True):
        while (end := before[start, end]) != start:
            passing[end] += 1
    expected = np.c_[abs(J).sum(axis=1), J.sum(axis=1), 5 / lengths.sum(axis=1), passing]
    np.testing.assert_allclose(table, expected)
    np.testing.assert_array_equal(networkx.to_numpy_array(ising.estimator(h, J).to_networkx()), J)


def test_equal_networks_are_rejected_as_often_as_the_level_says():
    model = IsingModel(random_state=0, n_threads=1)
    results = [
        compare(model, spins(60, k), spins(90, 999 - k), n_permutations=9) for k in range(80)
    ]
    for name in ("p_structure", "p_strength"):
        assert np.mean([getattr(each, name) for each in results]) == pytest.approx(0.55, abs=0.1)


@pytest.mark.parametrize("kind", [IsingModel, OrdinalModel])
def test_a_changed_edge_is_found(kind):
    changed = CHAIN.copy()
    changed[3, 4] = changed[4, 3] = 0.6
    first, second = spins(400, missing=0.01), spins(300, 1, changed)[NAMES[::-1]]
    result = compare(kind(random_state=0), first, second, n_permutations=299)
    assert result.p_structure == 1 / 300
    found = result.edges.query("p_holm < 0.05")
    assert found[["first", "second"]].to_numpy().tolist() == [["d", "e"]]
    assert (found["p_holm"].item(), found["p_max"].item()) == pytest.approx((10 / 300, 1 / 300))
    own = kind("pseudolikelihood").fit(second[NAMES]).couplings_[PAIRS]
    np.testing.assert_allclose(result.edges["coupling_2"], own, atol=5e-3)
    assert "between d and e" in str(result)
    left, right = (ax.collections[1].get_offsets() for ax in result.plot())
    np.testing.assert_array_equal(left, right)
    with pytest.raises(ValueError, match="the same columns"):
        compare(kind(), first, second.rename(columns={"a": "z"}))


def test_the_drawing_has_signed_edges_and_coloured_groups():
    model = IsingModel(l1="auto").fit(spins(2000))
    by_group = model.plot_network(groups={"x": ["a", "b"], "_y": NAMES[2:]})
    by_group.figure.canvas.draw()
    assert [text.get_text() for text in by_group.get_legend().get_texts()][2:] == ["x", "_y"]
    edges, units = by_group.collections
    red, _, blue, _ = edges.get_colors().T
    assert (red > blue).tolist() == [True, False, False]
    assert (np.diff(edges.get_linewidths()) > 0).all()
    assert len(np.unique(units.get_facecolors(), axis=0)) == 2
    layout = networkx.circular_layout(model.to_networkx())
    placed = model.plot_network(groups=list("xxyyy"), layout=layout).collections[1]
    np.testing.assert_array_equal(placed.get_facecolors(), units.get_facecolors())
    np.testing.assert_allclose(placed.get_offsets(), list(layout.values()))
    assert len(ising.estimator(np.zeros(3), np.zeros((3, 3))).plot_network().texts) == 3
    with pytest.raises(ValueError, match="groups names 'z'"):
        model.plot_network(groups={"z": 1})
