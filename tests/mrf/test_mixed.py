"""MixedGraphicalModel and its kernels, against plain NumPy and SciPy."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import norm

from shoal import MixedGraphicalModel, compare, load, save
from shoal._native import core
from shoal.mrf.parameters.layout import NEVER, Layout
from shoal.mrf.parameters.mixed import MixedParameters


def random_model(n_levels, widths, n_nodes, spread=0.2):
    rng, most = np.random.default_rng(0), max(*n_levels, 2)
    scores = [rng.normal(size=(w, most)) if w > 1 else [np.arange(most) / 2 - 1] for w in widths]
    layout = Layout(np.array(widths), np.array(n_levels), n_nodes, np.vstack(scores))
    thresholds = rng.normal(size=(len(widths), most))
    thresholds[layout.n_levels == 0, 1] = 1.5
    thresholds[np.arange(most) >= np.where(n_levels, n_levels, 2)[:, None]] = NEVER
    half = rng.normal(0, spread, (sum(widths),) * 2) * (layout.owners[:, None] < layout.owners)
    return MixedParameters(thresholds, half + half.T, layout)


def losses(model, rows):
    """Each row's, from the conditionals as the header defines them."""
    layout, total = model.layout, 0
    rests = layout.statistics(rows) @ model.couplings.T
    for node, (own, size) in enumerate(
        zip(model.thresholds[: layout.n_nodes], layout.n_levels, strict=False)
    ):
        rest, values = rests[:, layout.owners == node], rows[:, node]
        if size:
            logs = own[:size] + rest @ layout.scores[layout.owners == node, :size]
            total += logsumexp(logs, axis=1) - logs[np.arange(len(rows)), values.astype(int) - 1]
        else:
            total -= (
                norm.logpdf(values, (own[0] + rest[:, 0]) / own[1], own[1] ** -0.5)
                + np.log(2 * np.pi) / 2
            )
    return total


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("n_rows", "n_levels", "widths", "n_nodes", "spread"),
    [
        (1, [2], [1], 1, 0.2),
        (33, [3] * 9, [1] * 9, 9, 0.2),
        (1100, [21, 0, 4, 2, 0, 3, 3, 0], [1, 1, 3, 1, 1, 2, 2, 1], 6, 0.1),
        (40, [20] * 3, [1] * 3, 3, 8),  # It would overflow plain powers.
    ],
)
def test_the_kernel_matches_finite_differences(n_rows, n_levels, widths, n_nodes, spread):
    model, rng = random_model(n_levels, widths, n_nodes, spread), np.random.default_rng(1)
    rows = np.column_stack(
        [1.0 + rng.integers(m, size=n_rows) if m else rng.normal(size=n_rows) for m in n_levels]
    )
    layout, counts = model.layout, rng.random(n_rows)
    kernel = core.mixed.Conditionals(rows, counts, layout.native())
    changes = [1e-7 * rng.normal(size=own.shape) for own in (model.thresholds, model.couplings)]

    def expand(sign, n_threads=1):
        moved = model.thresholds + sign * changes[0], model.couplings + sign * changes[1]
        return kernel.expand(core.mixed.Model(*moved), True, n_threads)

    def own(parts, node):
        return np.r_[parts[0][node, : n_levels[node] or 2], parts[1][layout.owners == node].ravel()]

    (loss, *gradient, curvature), above, below = expand(0), expand(1), expand(-1)
    assert loss == pytest.approx(counts @ losses(model, rows))
    np.testing.assert_array_equal(expand(0, 3)[3], curvature)
    slope = sum(own(gradient, node) @ own(changes, node) for node in range(n_nodes))
    assert (above[0] - below[0]) / 2 == pytest.approx(slope, rel=1e-4)
    for node in range(n_nodes):
        change = own(changes, node)
        hessian, curvature = np.split(curvature, [len(change) ** 2])
        expected = (own(above[1:], node) - own(below[1:], node)) / 2
        np.testing.assert_allclose(hessian.reshape(len(change), -1) @ change, expected, 1e-4, 1e-10)


@pytest.mark.kernel
def test_gibbs_sweeps_reach_the_joint_distribution():
    model, rng = random_model([3, 0, 2], [2, 1, 1], 2, 0.5), np.random.default_rng(0)
    rows = np.tile([0, 0, 2.0], (40_000, 1))
    states = model.draw_independent(model.thresholds, rows, rng)
    model.advance(rows, states, 30, 0, 2)
    known = model.layout.statistics(np.array([[level, 0, 2.0] for level in (1, 2, 3)]))
    pulls, precision = model.thresholds[1, 0] + known @ model.couplings[2], model.thresholds[1, 1]
    logs = model.thresholds[0] + ((known @ model.couplings) * known).sum(axis=1) / 2
    logs += pulls**2 / precision / 2
    levels = pd.DataFrame(states).groupby(0)[1]
    np.testing.assert_allclose(levels.size() / 40_000, np.exp(logs - logsumexp(logs)), atol=0.01)
    np.testing.assert_allclose(levels.mean(), pulls / precision, atol=0.04)
    np.testing.assert_allclose(levels.var(), 1 / precision, rtol=0.08)
    assert (states[:, 2] == 2).all()


def people(n_rows, seed=0):
    """A chain from job to visits, and a column of noise."""
    rng = np.random.default_rng(seed)
    job = rng.choice(["cook", "clerk", "nurse", "pilot"], n_rows)
    hours = rng.normal(35, 4, n_rows) + 4 * (job == "cook") - 3 * (job == "nurse")
    is_tired = rng.random(n_rows) < expit((hours - 35) / 4)
    mood = rng.binomial(4, 0.6 - 0.2 * is_tired) + 1
    visits = rng.poisson(np.exp(2.2 - 0.3 * mood))
    columns = {"job": job, "hours": hours, "tired": is_tired, "mood": mood, "visits": visits}
    return pd.DataFrame(columns | {"height": rng.normal(170, 9, n_rows)})


CHAIN = [("job", "hours"), ("hours", "tired"), ("tired", "mood"), ("mood", "visits")]


@pytest.mark.parametrize("missing", [0, 0.2])
def test_kinds_and_edges_are_found(missing, tmp_path):
    rows = people(2000)
    rows = rows.mask(np.random.default_rng(1).random(rows.shape) < missing)
    save(fitted := MixedGraphicalModel(random_state=0).fit(rows), tmp_path / "m")
    model = load(tmp_path / "m")
    assert list(model.kinds_.values()) == [
        "nominal",
        "continuous",
        "binary",
        "ordinal",
        "count",
        "continuous",
    ]
    assert list(model.to_networkx().edges) == CHAIN
    assert np.sign(np.diag(model.edge_weights_, 1)).tolist() == [1, 1, -1, -1, 0]
    whole = MixedGraphicalModel().fit(people(2000)).edge_weights_
    np.testing.assert_allclose(model.edge_weights_, whole, atol=0.05)
    pd.testing.assert_frame_equal(model.bootstrap(rows, 3).edges, fitted.bootstrap(rows, 3).edges)
    assert model.centrality()["expected_influence"]["job"] == 0


@pytest.mark.parametrize("l1", [0, 45])
def test_the_fit_is_the_optimum_of_the_stated_loss(l1):
    rows = people(300)[["job", "tired", "hours", "mood"]]
    fitted = MixedGraphicalModel(covariates=["mood"], l1=l1).fit(rows)
    model, data = fitted._fitted.model, fitted._dataset(rows, None).collect()
    owners, is_taken = model.layout.owners, model.thresholds > NEVER / 2
    is_free = owners[:, None] < owners

    def cost(x):
        thresholds, half = model.thresholds.copy(), np.zeros(is_free.shape)
        thresholds[is_taken], half[is_free] = np.split(x, [is_taken.sum()])
        moved = MixedParameters(thresholds, half + half.T, model.layout)
        sizes = np.sqrt(model.layout.by_pairs(half**2) * model.layout.by_pairs(is_free) + 1e-14)
        ridge = (half[owners != 2][:, owners != 2] ** 2).sum() / 2
        return data.counts @ losses(moved, data.codes) + ridge + l1 * sizes.sum()

    x = np.r_[model.thresholds[is_taken], model.couplings[is_free]]
    assert minimize(cost, x, options={"maxiter": 30}).fun > cost(x) - 1e-4
    assert np.count_nonzero(fitted.edge_weights_) == (4 if l1 else 6)


def test_gaussian_edges_are_partial_correlations_given_the_covariates():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 6)) @ rng.normal(size=(6, 6)) * [1, 10, 1e6, 1e-6, 1, 1] + 3
    precision = np.linalg.inv(np.corrcoef(rows.T))
    partial = np.eye(6) - precision / np.sqrt(np.outer(*[precision.diagonal()] * 2))
    model = MixedGraphicalModel(l1=0).fit(rows)
    np.testing.assert_allclose(model.edge_weights_, partial, atol=1e-6)
    np.testing.assert_allclose(model.predictability_, 1 - 1 / precision.diagonal(), atol=1e-6)
    adjusted = MixedGraphicalModel(covariates=[0, 1], l1=0).fit(rows)
    assert adjusted.nodes_ == [2, 3, 4, 5]
    np.testing.assert_allclose(adjusted.edge_weights_, partial[2:, 2:], atol=1e-6)


def test_a_nominal_edge_is_the_canonical_correlation_whatever_the_names():
    rows = people(4000)[["job", "hours"]]
    weight = MixedGraphicalModel().fit(rows).edge_weights_[0, 1]
    between = rows.groupby("job")["hours"].transform("mean").var() / rows["hours"].var()
    assert weight == pytest.approx(between**0.5, rel=0.01)
    renamed = rows.assign(job=rows["job"].map({"cook": 7, "clerk": 9, "nurse": 1, "pilot": 3}))
    other = MixedGraphicalModel(kinds={"job": "nominal"}).fit(renamed).edge_weights_[0, 1]
    assert other == pytest.approx(weight, rel=1e-5)


@pytest.mark.parametrize("n_flipped", [100, 25, 5])
def test_two_binary_columns_have_their_correlation_however_strong(n_flipped):
    first = np.random.default_rng(0).random(500) < 0.4
    rows = pd.DataFrame({"a": first, "b": first ^ (np.arange(500) < n_flipped)})
    weight = MixedGraphicalModel().fit(rows).edge_weights_[0, 1]
    assert weight == pytest.approx(rows.corr().iloc[0, 1], abs=0.01)


def test_two_nominal_columns_have_their_first_canonical_correlation():
    rng = np.random.default_rng(0)
    first = rng.integers(3, size=2000)
    rows = np.column_stack([first, (first + rng.choice(4, 2000, p=[0.6, 0.2, 0.1, 0.1])) % 4])
    table = pd.crosstab(*rows.T).to_numpy()
    expected = np.linalg.svd(table / np.sqrt(np.outer(table.sum(1), table.sum(0))))[1][1]
    model = MixedGraphicalModel(kinds={0: "nominal", 1: "nominal"}).fit(rows)
    assert model.edge_weights_[0, 1] == pytest.approx(expected, abs=0.005)


def test_a_group_at_the_floor_of_a_count_has_a_bounded_edge():
    rng = np.random.default_rng(0)
    group = rng.choice(list("abc"), 500)
    rows = pd.DataFrame({"g": group, "k": (group != "a") * rng.negative_binomial(1, 0.25, 500)})
    edge = MixedGraphicalModel(random_state=0).fit(rows).bootstrap(rows, 40).edges.iloc[0]
    assert 0.3 < edge["lower"] < edge["weight"] < edge["upper"] < 0.6


def test_a_large_skewed_count_is_adjusted_for(tmp_path):
    rng = np.random.default_rng(0)
    count = rng.negative_binomial(1, 0.03, 2000)
    rows = pd.DataFrame(count[:, None] / 15 + rng.normal(size=(2000, 2))).assign(count=count)
    save(MixedGraphicalModel(covariates=rows.columns[2:]).fit(rows), tmp_path / "m")
    assert not load(tmp_path / "m").edge_weights_.any()


def test_a_covariate_explains_an_edge_away():
    rows = people(2000)[["hours", "tired", "mood"]]
    assert MixedGraphicalModel().fit(rows[["hours", "mood"]]).edge_weights_[0, 1] < 0
    rows = rows.assign(tired=rows["tired"].mask(rows.index < 7))
    with pytest.warns(UserWarning, match="7 of 2,000 rows lack a covariate"):
        assert not MixedGraphicalModel(covariates=["tired"]).fit(rows).edge_weights_.any()


def test_codes_for_missing_spare_a_column_that_runs_through_them():
    rows = people(600).assign(age=np.resize(np.arange(5, 90), 600))
    is_gone = rows.index % 20 == 0
    expected = MixedGraphicalModel(random_state=0).fit(rows.assign(mood=rows["mood"].mask(is_gone)))
    coded = rows.assign(mood=rows["mood"].mask(is_gone, 9))
    with pytest.warns(UserWarning, match="In 'visits', 'age', a code"):
        found = [MixedGraphicalModel(missing=[9], random_state=0).fit(coded)]
    found.append(MixedGraphicalModel(missing={"mood": 9}, random_state=0).fit(coded))
    for model in found:
        np.testing.assert_array_equal(model.edge_weights_, expected.edge_weights_)


def test_the_interval_of_a_nominal_pair_without_an_edge_reaches_zero():
    rows = people(500)[["job", "hours", "height"]]
    edges = MixedGraphicalModel(l1=0, random_state=0).fit(rows).bootstrap(rows, 60).edges
    assert edges["lower"][0] > 0.3
    assert edges["lower"][1] == 0


def test_groups_differ_in_their_edges_and_not_in_their_units():
    first, second = people(600), people(500, 1)
    model = MixedGraphicalModel(random_state=0)
    moved = second.assign(hours=3 * second["hours"], height=second["height"] - 20)
    assert compare(model, first, moved, n_permutations=19).p_structure > 0.1
    changed = second.assign(height=second["height"] + 8 * (second["job"] == "pilot"))
    result = compare(model, first, changed, n_permutations=19)
    assert result.p_structure == 0.05
    assert "between job and height" in str(result)


def test_a_dask_frame_gives_the_same_network():
    rows = people(600)
    with Client(processes=False, n_workers=1, dashboard_address=None):
        found = MixedGraphicalModel().fit(dd.from_pandas(rows, npartitions=3)).edge_weights_
    np.testing.assert_allclose(found, MixedGraphicalModel().fit(rows).edge_weights_, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "column", "message"),
    [
        ({"kinds": {"x": "normal"}}, [1, 2, 3], "the kind of 'x' must be"),
        ({"kinds": {"z": "count"}}, [1, 2, 3], "kinds names 'z'"),
        ({"covariates": ["z"]}, [1, 2, 3], "covariates names 'z'"),
        ({"missing": {"z": 9}}, [1, 2, 3], "missing names 'z'"),
        ({"weighting": "survey"}, [1, 2, 3], "weighting must be"),
        ({"kinds": {"x": "binary"}}, [1, 2, 3], "too many for a binary"),
        ({"kinds": {"x": "count"}}, [1, 2, 3.5], "fractions or negative"),
        ({"kinds": {"x": "continuous"}}, ["a", "b"], "holds words"),
        ({"kinds": {"x": "ordinal"}}, ["red", "green", "blue"], "order is not known"),
        ({}, [1, 2, 3, 4, "refused"], "but for 'refused'"),
        ({}, ["never", "often", "always", "don't know"], "looks like a scale"),
        ({}, [f"name {k}" for k in range(30)], "too many for a nominal"),
        ({}, [1.5, 2.7, 3.1, -999], "holds -999, apart"),
        ({}, [1.5, np.inf], "infinite"),
        ({}, [None], "no values in column 'x'"),
        ({}, pd.date_range("2024", periods=3).tolist(), "holds times"),
    ],
)
def test_mistakes(settings, column, message):
    rows = people(60).assign(x=(column * 60)[:60])
    with pytest.raises(ValueError, match=message):
        MixedGraphicalModel(**settings).fit(rows)
