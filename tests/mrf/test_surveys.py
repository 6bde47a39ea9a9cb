"""Survey weights, and what a questionnaire cannot tell, in all three models."""

import warnings

import numpy as np
import pandas as pd
import pytest

from shoal import IsingModel, MixedGraphicalModel, OrdinalModel, compare, load, save

each_model = pytest.mark.parametrize("kind", [IsingModel, OrdinalModel, MixedGraphicalModel])


def answers(n_rows, n_columns=4, n_levels=2):
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, n_columns))
    levels = np.digitize(traits, np.linspace(-3, 3, n_levels + 1)[1:-1])
    return pd.DataFrame(levels + 0.0, columns=list("abcdefghijklmnop")[:n_columns])


@each_model
def test_only_the_ratios_of_weights_matter_and_people_are_resampled(kind):
    rows, weights = answers(800), np.random.default_rng(1).lognormal(0, 0.6, 800)
    found = []
    for own in (weights / weights.sum(), (4e4 * weights).round()):
        model = kind(l1="auto", random_state=0).fit(rows, sample_weight=own)
        found.append((model.edge_weights_, model.bootstrap(rows, 60, sample_weight=own).resamples))
    assert model.weighting_ == "relative"
    np.testing.assert_allclose(found[0][0], found[1][0], atol=1e-4)
    plain = kind(l1=0, random_state=0).fit(rows).bootstrap(rows, 200).resamples.std(axis=0)
    model.set_params(l1=0).fit(rows, sample_weight=weights)
    spread = model.bootstrap(rows, 200, sample_weight=weights).resamples.std(axis=0)
    kish = np.sqrt(800 * (weights**2).sum()) / weights.sum()
    assert np.mean(spread / plain) == pytest.approx(kish, rel=0.12)


def test_standard_errors_with_survey_weights():
    rows, weights = answers(800), np.resize([1e3, 3e3], 800)
    plain = IsingModel().fit(rows).standard_errors(rows).couplings
    model = IsingModel(random_state=0).fit(rows, sample_weight=weights)
    errors = model.standard_errors(rows, weights).couplings
    assert errors.sum() / plain.sum() == pytest.approx(1.25**0.5, rel=0.1)


@each_model
def test_a_table_of_counts_is_its_rows(kind):
    rows = answers(800)
    table = rows.value_counts().reset_index()
    model = kind(l1="auto").fit(table[list(rows)], sample_weight=table["count"])
    assert model.weighting_ == "counts"
    np.testing.assert_allclose(
        model.edge_weights_, kind(l1="auto").fit(rows).edge_weights_, atol=1e-3
    )
    with warnings.catch_warnings(action="ignore"):  # The rows are then too few.
        model.set_params(weighting="relative").fit(table[list(rows)], sample_weight=table["count"])
    assert not model.edge_weights_.any()


def test_whole_survey_weights_on_distinct_rows_are_no_counts():
    rows = answers(200, 12, 5).drop_duplicates()
    with pytest.warns(UserWarning, match="taken as survey weights"):
        model = OrdinalModel(l1="auto").fit(rows, sample_weight=np.full(len(rows), 25_000))
    np.testing.assert_allclose(
        model.couplings_, OrdinalModel(l1="auto").fit(rows).couplings_, atol=1e-6
    )


@pytest.mark.parametrize("design", ["split ballot", "follow-up"])
@pytest.mark.parametrize(
    "model",
    [
        *(IsingModel(method) for method in ("exact", "pseudolikelihood", "gibbs")),
        OrdinalModel(l1="auto"),
        MixedGraphicalModel(l1=0),
    ],
    ids=repr,
)
def test_a_pair_that_is_not_identified_is_unknown(model, design, tmp_path):
    rows = answers(1000)
    if design == "follow-up":
        rows.loc[rows["a"] == 0, "b"] = np.nan
    else:
        rows.iloc[:500, 0] = rows.iloc[500:, 1] = np.nan
    with pytest.warns(UserWarning, match="cannot tell the edge of 'a' with 'b':"):
        save(model.set_params(random_state=0).fit(rows), tmp_path / "m")
    model = load(tmp_path / "m")
    assert np.argwhere(model.unknown_edges_).tolist() == [[0, 1], [1, 0]]
    assert model.edge_weights_[0, 1] == 0 < model.edge_weights_[2, 3]
    edges = model.bootstrap(rows, 5).edges
    assert edges["unknown"].tolist() == edges["upper"].isna().tolist() == [True] + [False] * 5
    p_values = compare(model, rows[::2], rows[1::2], n_permutations=3).edges["p"]
    assert p_values.isna().tolist() == edges["unknown"].tolist()


@pytest.mark.parametrize("kind", [OrdinalModel, MixedGraphicalModel])
def test_an_item_with_fewer_options_is_no_hub(kind):
    rows = answers(4000, 6, 7).assign(a=answers(4000, 6)["a"])
    strength = kind(l1=0).fit(rows).centrality()["strength"]
    partial = np.linalg.inv(rows.corr())
    expected = abs(partial / np.sqrt(np.outer(*[partial.diagonal()] * 2))).sum(axis=1) - 1
    np.testing.assert_allclose(strength, expected, rtol=0.15)


@pytest.mark.parametrize("kind", [OrdinalModel, MixedGraphicalModel])
def test_a_total_score_is_named(kind):
    rows = answers(400, 5, 5)
    rows.insert(1, "total", rows[["a", "c", "d"]].sum(axis=1))
    with pytest.raises(ValueError, match="'total' follows from columns 'a', 'c', 'd',"):
        kind().fit(rows)


@pytest.mark.parametrize("kind", [OrdinalModel, MixedGraphicalModel])
def test_a_columns_levels_depend_on_no_other(kind):
    short, long = answers(600, 3, 4) + 1, answers(600, 3, 11)["c"]
    with pytest.raises(ValueError, match="'a' holds 9, apart"):
        kind().fit(short.assign(a=short["a"].mask(short.index < 30, 9), c=long))
    five = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
    seven = np.insert(five.astype(object), [2, 3], ["Somewhat disagree", "Somewhat agree"])
    words = {
        "a": five[answers(600, 3, 5)["a"].astype(int)],
        "b": seven[answers(600, 3, 7)["b"].astype(int)],
    }
    assert kind().fit(pd.DataFrame(words)).levels_["a"] == five.tolist()


@each_model
def test_low_is_below_high(kind):
    rows = answers(400)
    worded = rows.assign(a=np.where(rows["a"], "high", "low"))
    np.testing.assert_allclose(kind().fit(worded).edge_weights_, kind().fit(rows).edge_weights_)
