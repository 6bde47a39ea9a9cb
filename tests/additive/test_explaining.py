"""The frames and the plots that explain a model."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from shoal import AdditiveClassifier, AdditiveRegressor

RNG = np.random.default_rng(0)
N = 900
X = pd.DataFrame(
    {
        "$x^$": np.where(np.arange(N) % 9, RNG.random(N), np.nan),
        "intercept": RNG.lognormal(0, 2, N),
        "town": RNG.choice([*"abcdefghijklmnopqrs", "_t", None], N),
        "owns": RNG.random(N) < 0.5,
        "when": pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.integers(900, size=N), "D"),
    },
    index=np.arange(N) * 2,
)
Y = X["$x^$"].fillna(2) * (1 + 2 * X["owns"]) + (X["town"] == "a") + RNG.normal(0, 0.3, N)
PAIRS = [("$x^$", "owns"), ("town", "when")]


@pytest.fixture(scope="module", params=["squared", "monotone", "gamma", "two", "three"])
def model(request):
    if request.param in ("two", "three"):
        classes = np.digitize(Y, [1] if request.param == "two" else [1, 2])
        return AdditiveClassifier(interactions=PAIRS).fit(X, np.array(["_a", "$b", "c"])[classes])
    model = AdditiveRegressor(interactions=PAIRS, loss=request.param.replace("monotone", "squared"))
    return model.set_params(monotonic_cst={0: request.param == "monotone"}).fit(X, Y + 2)


def links(model, X):
    if hasattr(model, "classes_"):
        return model.decision_function(X).ravel()
    return np.log(model.predict(X)) if model.loss == "gamma" else model.predict(X)


def test_an_explanation_sums_to_the_link_and_each_term_has_a_mean_of_zero(model):
    explanation = model.explain(X)
    assert list(explanation) == ["intercept", *model.term_names_]
    assert explanation.columns.is_unique
    assert explanation.index.get_level_values(0).unique().equals(X.index)
    np.testing.assert_allclose(explanation.sum(axis=1), links(model, X), atol=1e-10)
    curves = [name for name in model.term_names_ if "×" not in name]
    np.testing.assert_allclose(explanation[curves].mean(), 0, atol=1e-5)


def test_a_curve_is_the_partial_dependence(model):
    effects = model.effects().query("term == 'owns'")
    # Within a pair, each row of one column meets each row of the other, as in partial dependence.
    means = [links(model, X.assign(owns=value)).reshape(N, -1).mean(axis=0) for value in (0, 1)]
    rises = effects.query("value == True")["effect"].to_numpy()
    rises = rises - effects.query("value == False")["effect"].to_numpy()
    np.testing.assert_allclose(rises, means[1] - means[0], atol=1e-5)


def test_effects_are_in_the_columns_own_units_and_equal_the_explanation(model):
    effects = model.effects()
    has_many = len(getattr(model, "classes_", [])) > 2
    assert ("class" in effects, "value_2" in effects) == (has_many, True)
    assert ((effects["lower"] < effects["effect"]) & (effects["effect"] < effects["upper"])).all()
    assert (model.effects(0.5)["upper"] < effects["upper"]).all()
    for name in ("$x^$", "town", "when"):
        own = effects[effects["term"] == name]
        values = own["value"].drop_duplicates().infer_objects()
        rows = X.iloc[[0] * len(values)].assign(**{name: values.to_numpy()})
        found = model.explain(rows)[name].to_numpy().reshape(len(values), -1)
        np.testing.assert_allclose(found.T.ravel(), own["effect"], atol=1e-9)


def test_the_summary_ranks_the_terms(model):
    summary = model.summary()
    assert summary.index[0] == "$x^$"
    sizes = abs(model.explain(X)).mean()[summary.index]
    np.testing.assert_allclose(summary["importance"], sizes, atol=0.05)


def test_bands_hold_a_planted_curve():
    shares = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.random((500, 2))
        truth = np.sin(6 * X[:, 0])
        model = AdditiveRegressor().fit(X, truth + abs(X[:, 1] - 0.4) + rng.normal(0, 0.5, 500))
        own = model.effects().query("term == 'x0'")
        curve = np.sin(6 * own["value"].to_numpy(float)) - truth.mean()
        shares.append(own["share"] @ ((own["lower"] < curve) & (curve < own["upper"])))
    assert 0.9 < np.mean(shares) < 0.995


def test_the_band_of_a_yes_or_no_is_that_of_a_difference_of_means():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"yes": np.arange(4000) % 2 == 0})
    effects = AdditiveRegressor().fit(X, X["yes"] + rng.normal(size=4000)).effects()
    np.testing.assert_allclose(effects["upper"] - effects["effect"], 1.96 / 4000**0.5, 0.05)


def test_the_plots_show_the_effects(model):
    figure = model.plot_effects(model.term_names_)
    figure.canvas.draw()
    titles = [ax.get_title().replace("\\", "") for ax in figure.axes if ax.get_title()]
    assert titles == model.term_names_
    drawn = max(
        line.get_ydata().max() for line in figure.axes[0].lines if len(line.get_ydata()) > 9
    )
    known = model.effects().query("term == '$x^$' and value.notna()")
    assert drawn == pytest.approx(known["effect"].max())

    explanation = model.explain(X[:1])
    expected = explanation.iloc[explanation.sum(axis=1).argmax(), 1:]
    for row in (X[:1], X.iloc[0], X.iloc[0].to_dict(), X.iloc[0].tolist()):
        ax = model.plot_explanation(row)
        widths = [bar.get_width() for bar in ax.patches]
        assert widths == pytest.approx(sorted(expected, key=abs, reverse=True))
    ax.figure.canvas.draw()
    assert r"\$x^\$ = (missing)" in [label.get_text() for label in ax.get_yticklabels()]
    with pytest.raises(ValueError, match="one row"):
        model.plot_explanation(X[:2])
    with pytest.raises(ValueError, match="not among the terms"):
        model.plot_effects("nothing")
    pyplot.close("all")
