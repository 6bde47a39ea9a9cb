from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from reference import ising, ordinal
from shoal import IsingModel, OrdinalModel, load, save
from shoal.mrf.parameters.ordinal import OrdinalParameters

LENGTHS = [3, 2, 5, 4]
TRUTH = ordinal.random_model(LENGTHS)


def slopes_at(model, total):
    x = ordinal.pack(model.thresholds_, model.couplings_)
    return x, ising.slopes(lambda x: total(*ordinal.unpack(x, LENGTHS)), x)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("method", "missing"), [("exact", 0), ("exact", 0.2), ("pseudolikelihood", 0)]
)
@pytest.mark.parametrize(("l2", "l1"), [(0, 0), (5, 0), (1, 25)])
def test_the_fit_is_the_optimum_of_the_enumerated_loss(method, missing, l2, l1):
    rows, weights = ordinal.draw(*TRUTH, 300, missing=missing), np.resize([1, 2, 0.5, 0], 300)
    model = OrdinalModel(method, l2=l2, l1=l1, weighting="counts").fit(rows, sample_weight=weights)
    if method == "exact":
        x, slopes = slopes_at(model, lambda *at: -weights @ ordinal.log_likelihoods(*at, rows))
    else:
        x, slopes = slopes_at(model, lambda *at: weights @ ordinal.pseudo_losses(*at, rows))
    np.testing.assert_allclose(slopes[:-6], 0, atol=1e-3)
    couplings, slopes = x[-6:], slopes[-6:] + l2 * x[-6:]
    np.testing.assert_allclose((slopes + l1 * np.sign(couplings))[couplings != 0], 0, atol=1e-3)
    assert (abs(slopes[couplings == 0]) <= l1).all()
    assert (couplings == 0).any() == bool(l1)
    expected = ordinal.log_likelihoods(model.thresholds_, model.couplings_, rows)
    np.testing.assert_allclose(model.score_samples(rows), expected, atol=1e-9)


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
@pytest.mark.parametrize("l1", [0, "auto"])
def test_two_levels_give_the_ising_model(method, l1):
    rows = ising.draw(*ising.random_model(7, 0.25), 600, missing=0.1 * (method == "exact"))
    items, spins = (
        kind(method, l1=l1, random_state=0).fit(rows) for kind in (OrdinalModel, IsingModel)
    )
    np.testing.assert_allclose(items.couplings_, 4 * spins.couplings_, atol=1e-4)
    biases = spins.machine_.to_coding("binary").biases
    np.testing.assert_allclose(np.array(items.thresholds_)[:, 1], biases, atol=1e-4)
    assert items.score(rows) == pytest.approx(spins.score(rows))


def test_missing_answers_that_depend_on_seen_ones_leave_no_bias():
    rows = ordinal.draw(*TRUTH, 5000)
    rows[:, 1:][(rows[:, :1] > 0) & (np.random.default_rng(0).random((5000, 3)) < 0.5)] = np.nan
    found, exact = (
        OrdinalModel(m, random_state=0).fit(rows) for m in ("pseudolikelihood", "exact")
    )
    np.testing.assert_allclose(found.couplings_, exact.couplings_, atol=0.025)
    np.testing.assert_allclose(exact.couplings_, TRUTH[1], atol=0.15)


def test_the_extended_bic_finds_a_planted_chain():
    couplings = 0.3 * (np.eye(5, k=1) + np.eye(5, k=-1))
    thresholds = [-1.5 * total * np.arange(4) for total in couplings.sum(axis=1)]
    rows = np.hstack([ordinal.draw(thresholds, couplings, 1000, k, 0.03) for k in range(3)])
    model = OrdinalModel(l1="auto", random_state=0).fit(rows)
    assert model.method_ == "pseudolikelihood"
    np.testing.assert_array_equal(model.couplings_ != 0, np.kron(np.eye(3), couplings) != 0)


@pytest.mark.kernel
def test_annealed_scores_match_enumeration(monkeypatch):
    rows = ordinal.draw(*TRUTH, 200, missing=0.4)
    model = OrdinalModel(l2=1, random_state=0).fit(rows)
    expected = ordinal.log_likelihoods(model.thresholds_, model.couplings_, rows)
    limits = replace(OrdinalParameters.limits, summed_states=1)
    monkeypatch.setattr(OrdinalParameters, "limits", limits)
    np.testing.assert_allclose(model.score_samples(rows), expected, atol=0.12)
    value, error = model.score(rows, return_error=True)
    assert abs(value - expected.mean()) < 4 * error < 0.1


@pytest.mark.kernel
def test_samples_follow_the_model_in_the_users_own_levels():
    model = OrdinalModel(random_state=0).fit(10 * ordinal.draw(*TRUTH, 500) + 10)
    states, chances = ordinal.distribution(model.thresholds_, model.couplings_)
    drawn = model.sample(20_000)
    counts = (drawn[:, None] == 10 * states + 10).all(axis=2).sum(axis=0)
    assert chisquare(counts, 20_000 * chances).pvalue > 1e-3
    np.testing.assert_array_equal(drawn, model.set_params(n_threads=3).sample(20_000))


def test_the_check_has_the_statistics_of_the_data_and_of_the_model():
    rows = ordinal.draw(*TRUTH, 5000)
    model = OrdinalModel(random_state=0).fit(rows)
    check = model.check(rows)
    np.testing.assert_allclose(check.data.covariances, np.cov(rows.T, bias=True), atol=1e-9)
    np.testing.assert_allclose(check.model.covariances, check.data.covariances, atol=0.04)
    np.testing.assert_allclose(
        check.data.active, np.bincount(rows.sum(axis=1).astype(int), minlength=11) / 5000
    )
    assert check.explained_corrected == pytest.approx(1, abs=0.06)
    assert "total score" in str(check)


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_an_unused_level_keeps_its_place_and_gets_half_a_row(method):
    rows = ordinal.draw(*TRUTH, 3000)
    rows = rows[(rows[:, 2] != 1) & (rows[:, 0] != 0)]
    frame = pd.DataFrame(rows).assign(same=3)
    frame[0] = pd.Categorical(frame[0], [0, 1, 2], ordered=True)
    with pytest.warns(ConvergenceWarning) as caught:
        model = OrdinalModel(method).fit(frame)
    assert "constant in column 'same'" in str(caught[0].message)
    assert "Nobody answered 0 in column 0, 1 in column 2" in str(caught[1].message)
    assert [*map(len, model.levels_.values())] == [*LENGTHS, 1]
    np.testing.assert_allclose(model.couplings_[:4, :4], TRUTH[1], atol=0.2)
    assert not model.couplings_[4].any()
    states, chances = ordinal.distribution(model.thresholds_, model.couplings_)
    for item, level in ((2, 1), (0, 0)):
        assert len(rows) * chances[states[:, item] == level].sum() == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("method", ["exact", "pseudolikelihood"])
def test_an_item_that_copies_another_has_no_finite_estimate(method):
    rows = ordinal.draw(*TRUTH, 300)[:, [0, 1, 2, 2]]
    with pytest.warns(ConvergenceWarning, match="No finite estimate.*columns 2, 3"):
        assert OrdinalModel(method).fit(rows).l2_ == 1


@pytest.mark.parametrize(
    ("columns", "levels"),
    [
        ([[1, 2, 3, 4, 5], [1, 3, 5]], [1, 3, 5]),
        ([[1, 2, 3], [0, 25, 50, 75, 100]], [0, 25, 50, 75, 100]),
        ([[1, 2, 3], [0.1, 0.2, 0.4]], [0.1, 0.2, 0.3, 0.4]),
        ([[-1, 0, 1], [-1, 1]], [-1, 1]),
        ([[1, 2], ["3", " 1", "2.0", "?"]], [1, 2, 3]),
        ([[1, 2], ["Yes", "no", None]], ["no", "Yes"]),
        ([[1, 2], ["Often", "never", " NEVER", "sometimes"]], ["never", "sometimes", "Often"]),
        (
            [["agree", "neutral", "disagree"], ["agree", "disagree"]],
            ["disagree", "agree"],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scales_are_found(columns, levels):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {k: rng.choice(np.array(own, object), 60) for k, own in enumerate(columns)}
    )
    model = OrdinalModel(l2=1).fit(frame)
    assert [str(level).lower() for level in model.levels_[1]] == [
        str(level).lower() for level in levels
    ]
    assert model.score(frame[[1, 0]]) == model.score(frame)
    assert np.isfinite(model.score(model.sample(50, random_state=0)))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, 2, 3, 9], "holds 9, apart from its other values of 1 to 3"),
        ([1, 2, 3, 4, 5, 6, 7, 9], "holds 9, apart"),
        ([0, 1, 2, 3, 7, 9], "holds 7, 9, apart"),
        ([1, 2, 3, 15], "not the equal steps"),
        ([-99, 1, 2, 3], "holds -99, apart"),
        ([1, 2, 2.7, 3], "not the equal steps"),
        ([1, 2, np.inf], "no scale"),
        (range(30), "over 21 levels"),
        (["red", "green", "blue"], "order is not known"),
        ([1, 2, "refused"], "order is not known"),
        ([None], "no values in column 'b'"),
    ],
)
def test_a_column_that_is_no_scale_is_refused(column, message):
    frame = pd.DataFrame(
        {"a": np.resize([1, 2, 3], 60), "b": np.resize(np.array(column, object), 60)}
    )
    with pytest.raises(ValueError, match=message):
        OrdinalModel().fit(frame)


def test_limits_and_later_tables(tmp_path):
    rows = ordinal.draw(*TRUTH, 200)
    with pytest.raises(ValueError, match="visits at most"):
        OrdinalModel("exact").fit(np.tile(rows, 5))
    with pytest.raises(ValueError, match="at most 300 columns"):
        OrdinalModel().fit(np.tile(rows, 76))
    with pytest.raises(ValueError, match="method must be one of"):
        OrdinalModel("gibbs").fit(rows)
    model = clone(OrdinalModel("pseudolikelihood", l2=1)).fit(rows)
    with pytest.raises(ValueError, match="holds 3, but its scale in the fit was 0, 1, 2"):
        model.score(rows + 1)
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(
        load(tmp_path / "m").score_samples(rows), model.score_samples(rows)
    )
