"""The bootstrap, centrality, comparison and drawing, for both kinds of model."""

from itertools import combinations, product

import networkx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.sparse.csgraph import shortest_path
from scipy.special import softmax
from sklearn.base import clone

from reference import ising, ordinal
from shoal import IsingModel, OrdinalModel, compare
from shoal.mrf.analysis.refitting import Refitter
from shoal.mrf.data.observations import Observations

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
    assert list(result.edges)[:6] == ["first", "second", "coupling", "lower", "upper", "inclusion"]
    assert result.edges.query("lower < coupling < upper and inclusion == 1").shape[0] == 10


@pytest.mark.parametrize("kind", [IsingModel, OrdinalModel])
def test_a_resample_is_the_models_own_fit_of_those_rows(kind):
    rows = spins(300) if kind is IsingModel else ordinal.draw(*ordinal.random_model([4] * 5), 300)
    model = kind("pseudolikelihood", l1="auto", random_state=0).fit(rows)
    cases, rng = model._resampler(rows, None, None), np.random.default_rng(0)
    table = Observations(cases.rows, cases.counts)
    refitter = Refitter(table, model._fitted.columns, model._settings(), rng)
    model.set_params(weighting="counts")
    for _ in range(3):
        counts = cases.with_replacement(rng)
        expected = clone(model).fit(cases.rows, sample_weight=counts).couplings_
        np.testing.assert_allclose(
            refitter.resample(counts, rng).model.couplings, expected, atol=2e-3
        )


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
    model = ising.estimator(*ising.random_model(6))
    table, J = model.centrality(), model.edge_weights_
    lengths, before = shortest_path(1 / (abs(J) + np.eye(6)), return_predecessors=True)
    passing = np.zeros(6)
    for start, end in zip(*np.triu_indices(6, 1), strict=True):
        while (end := before[start, end]) != start:
            passing[end] += 1
    expected = np.c_[abs(J).sum(axis=1), J.sum(axis=1), 5 / lengths.sum(axis=1), passing]
    np.testing.assert_allclose(table, expected)
    np.testing.assert_array_equal(networkx.to_numpy_array(model.to_networkx()), J)
    assert model.to_networkx().edges[0, 1]["coupling"] == model.couplings_[0, 1]
    bridges = model.centrality({"x": [0, 1], "y": [2, 3, 4]})
    np.testing.assert_allclose(
        bridges["bridge_strength"][[0, 2, 5]], [abs(J[0, 2:5]).sum(), abs(J[2, :2]).sum(), 0]
    )
    assert bridges["bridge_expected_influence"][3] == pytest.approx(J[3, :2].sum())
    assert len(model.plot_centrality(groups=list("xxyyyy"))) == 7


def test_edge_weights_and_predictability_match_enumeration():
    h, J = ising.random_model(5)
    states = np.array(list(product([-1, 1], repeat=5)))
    chances = softmax(states @ h + ((states @ J) * states).sum(axis=1) / 2)
    variances = chances @ (1 - np.tanh(states @ J + h) ** 2)
    expected = np.zeros((5, 5))
    for i, j in zip(*PAIRS, strict=True):
        tables = np.moveaxis(chances.reshape([2] * 5), (i, j), (-2, -1)).reshape(-1, 2, 2)
        totals = tables.sum(axis=(1, 2))
        spreads = [(tables.sum(axis=axis).prod(axis=1) / totals).sum() for axis in (1, 2)]
        expected[i, j] = expected[j, i] = (np.linalg.det(tables) / totals).sum() / np.prod(
            spreads
        ) ** 0.5
    for kind in (IsingModel, OrdinalModel):
        model = kind(weighting="counts").fit(states, sample_weight=1000 * chances)
        np.testing.assert_allclose(model.edge_weights_, expected, atol=1e-5)
        explained = 1 - variances / (1 - (chances @ states) ** 2)
        np.testing.assert_allclose(model.predictability_, explained, atol=1e-5)
    np.testing.assert_allclose(ising.estimator(h, J).edge_weights_, expected, rtol=0.03)


def test_differences_between_edges():
    rows = spins(3000)
    result = IsingModel(l1="auto", random_state=0).fit(rows).bootstrap(rows, 99)
    table = result.differences()
    assert table["first"].tolist() == [("a", "b"), ("a", "b"), ("b", "$c^$")]
    assert (table["p"] == 0.02).all()
    assert table.query("0 < lower < difference < upper").shape[0] == 3
    assert len(result.differences("strength", most=4)) == 6
    result.plot_differences().figure.canvas.draw()


def test_long_labels_do_not_collide():
    names = [
        f"Over the last two weeks, how often were you bothered by {k} things" for k in range(25)
    ]
    rows = pd.DataFrame(np.random.default_rng(0).integers(2, size=(300, 25)), columns=names)
    model = IsingModel().fit(rows)
    ax = model.plot_network()
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert "bothered by 24 things" in ax.get_legend().get_texts()[-1].get_text()
    image = model.plot_couplings()
    assert len({label.get_text() for label in image.get_yticklabels()}) == 25
    red, _, blue, _ = image.images[0].to_rgba(abs(model.couplings_).max())
    assert blue > red


def test_equal_networks_are_rejected_as_often_as_the_level_says():
    model = IsingModel(random_state=0, n_threads=1)
    results = [
        compare(model, spins(60, k), spins(90, 999 - k), n_permutations=9) for k in range(80)
    ]
    for name in ("p_structure", "p_strength"):
        assert np.mean([getattr(each, name) for each in results]) == pytest.approx(0.55, abs=0.1)


def test_groups_that_differ_only_in_level_are_not_told_apart():
    def trial(seed):
        rng = np.random.default_rng(seed)
        low, high = rng.choice(4, (150, 6), p=[0.7, 0.2, 0.07, 0.03]), rng.choice(4, (600, 6))
        result = compare(OrdinalModel(random_state=0), low, high, n_permutations=9)
        return result.p_structure, result.p_strength

    np.testing.assert_allclose(np.mean([*map(trial, range(50))], axis=0), 0.55, atol=0.11)


def test_a_weaker_network_is_told_apart_at_any_scale_of_weights():
    first, second = spins(500), spins(500, 1, CHAIN / 3)
    weights = np.random.default_rng(0).uniform(1, 3, 500)
    results = [
        compare(
            IsingModel(random_state=0), first, second, n_permutations=39, sample_weight=(own, None)
        )
        for own in (weights, weights / 1e4)
    ]
    assert results[0].p_strength == 0.025
    assert results[0].strengths[0] > 1.5 * results[0].strengths[1]
    pd.testing.assert_frame_equal(results[0].edges, results[1].edges)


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
    own = kind("pseudolikelihood", l2=1).fit(second[NAMES]).couplings_[PAIRS]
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
