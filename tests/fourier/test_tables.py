import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, make_friedman1
from sklearn.inspection import PartialDependenceDisplay
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from reference.calculus import finite_differences
from shoal import ExtrapolationWarning, FourierClassifier, FourierRegressor

FIXED = {"frequency_penalty": 1, "amplitude_penalty": 1, "random_state": 0}


def houses(n, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(30, 200, n),
            "town": rng.choice(["Ayr", "Ely", "Rye"], n),
            "floors": pd.Categorical(rng.choice([3, 1, 2], n)),
            "garden": pd.array(rng.random(n) < 0.5, "boolean"),
            "age": pd.array(rng.integers(90, size=n), "Int64"),
        }
    )
    frame.loc[rng.random(n) < 0.2, "age"] = frame.loc[rng.random(n) < 0.1, "town"] = None
    y = frame["area"] + frame["town"].map({"Ayr": 0, "Ely": 90, "Rye": -40}).fillna(30)
    return frame, y + 50 * frame["age"].isna() + 40 * (frame["floors"] == 2)


@pytest.fixture(scope="module")
def priced():
    return FourierRegressor(random_state=0).fit(*houses(400))


def test_text_categories_and_missing_values(priced):
    X, y = houses(200, 1)
    assert priced.score(X, y) > 0.995
    assert priced.schema_.categories == {1: ["Ayr", "Ely", "Rye"], 2: [1, 2, 3]}
    expected = priced.predict(X)
    np.testing.assert_array_equal(priced.predict(X.astype(object)), expected)
    np.testing.assert_allclose(priced.predict(X[7:8]), expected[7:8], rtol=1e-6)
    assert priced.feature_importances_.argmin() == 3


def test_surprises_in_new_rows_are_reported(priced):
    X = houses(5, 1)[0]
    with pytest.warns(UserWarning, match="'town' holds a category .* 'Wick'"):
        assert np.isfinite(priced.predict(X.assign(town="Wick"))).all()
    with pytest.warns(UserWarning, match="none in training: 'area'"):
        filled = priced.predict(X.assign(area=np.nan))
    np.testing.assert_allclose(filled, priced.predict(X.assign(area=houses(400)[0]["area"].mean())))
    with pytest.warns(ExtrapolationWarning, match="'area' reaches 400"):
        priced.predict(X.assign(area=400))
    priced.predict(X.assign(area=210))
    with pytest.raises(ValueError, match="'area' must hold numbers"):
        priced.predict(X.assign(area="big"))
    with pytest.raises(ValueError, match="same order"):
        priced.predict(X.iloc[:, ::-1])


def test_a_gap_in_the_validation_rows_counts_as_the_mean():
    (X, y), (X_val, y_val) = houses(200), houses(50, 1)
    model = FourierRegressor(**FIXED)
    model.fit(X, y, X_val=X_val.assign(area=X["area"].mean()), y_val=y_val)
    expected = model.validation_errors_
    with pytest.warns(UserWarning, match="none in training: 'area'"):
        model.fit(X, y, X_val=X_val.assign(area=np.nan), y_val=y_val)
    np.testing.assert_allclose(model.validation_errors_, expected, rtol=1e-5)


def test_dates_and_numbers_in_other_spellings_are_not_quietly_categories():
    days = pd.date_range("2024-01-01", periods=20).repeat(3)
    y, model = np.arange(60.0), FourierRegressor(**FIXED)
    assert model.fit(pd.DataFrame({"x": days.strftime("%Y-%m-%d")}), y).schema_.kinds == ("date",)
    with pytest.warns(UserWarning, match="'x' .*dates"):
        model.fit(pd.DataFrame({"x": days.strftime("%d-%b-%y")}), y)
    with pytest.warns(UserWarning, match="'x' .*numbers"):
        model.fit(pd.DataFrame({"x": [f"${day.day},200.50" for day in days]}), y)


def test_doubtful_text_columns():
    y, model = np.arange(50.0), FourierRegressor(**FIXED)
    with pytest.raises(ValueError, match="'x' holds numbers, but also 'n/a'"):
        model.fit(pd.DataFrame({"x": [*y[1:], "n/a"]}), y)
    with pytest.warns(UserWarning, match="numbers as text"):
        model.fit(pd.DataFrame({"x": (y % 12).astype(str)}), y)
    with pytest.warns(UserWarning, match="No value of column 'id'"):
        model.fit(pd.DataFrame({"x": y, "id": [f"r{k}" for k in y]}), y)
    codes = np.arange(30_003) // 3
    with pytest.raises(ValueError, match="10,001"):
        model.fit(pd.DataFrame({"x": pd.Categorical(codes)}), np.arange(30_003) % 3)


def test_many_categories():
    codes = np.arange(3000) % 300
    X = pd.DataFrame({"code": pd.Categorical(codes), "empty": np.nan})
    assert FourierClassifier(**FIXED).fit(X, codes % 7 < 3).score(X, codes % 7 < 3) == 1


def test_the_search_follows_the_noise():
    X, y = make_friedman1(400, random_state=0)
    noisy = y + np.random.default_rng(0).normal(0, 6, 400)
    clean, loud = (FourierRegressor(random_state=0).fit(X, each) for each in (y, noisy))
    assert clean.frequency_penalty_ * clean.amplitude_penalty_ < 0.3
    assert loud.frequency_penalty_ >= 10
    assert FourierRegressor(frequency_penalty=2, random_state=0).fit(X, y).frequency_penalty_ == 2


def test_the_search_ignores_the_weights_unit():
    X, y = make_friedman1(300, noise=1, random_state=0)
    weights = 1.0 + np.arange(300) % 2
    one, other = (FourierRegressor(random_state=0).fit(X, y, s * weights) for s in (1, 2**-20))
    np.testing.assert_allclose(one.predict(X), other.predict(X), atol=1e-3)


def test_a_fast_oscillation_is_found():
    x = np.random.default_rng(0).uniform(0, 40, (400, 1))
    y = np.sin(x[:, 0])
    assert FourierRegressor(random_state=0).fit(x[:300], y[:300]).score(x[300:], y[300:]) > 0.99


def test_a_long_tail_gets_a_logarithm():
    X = np.exp(np.random.default_rng(0).normal(0, [2, 0.1], (400, 2)))
    y = np.log(X[:, 0] + 0.1) + X[:, 1]
    model = FourierRegressor(dtype="float64", random_state=0).fit(X, y)
    assert model.warp_.places.tolist() == [0]
    assert model.prune(X, y).score(X, y) > 0.98
    expected = finite_differences(lambda shift: model.predict(X[:9] + shift), np.zeros(2))
    np.testing.assert_allclose(model.input_gradient(X[:9]), expected, atol=1e-6)
    for far in (-0.1 * X.max(), 3 * X.max()):
        with pytest.warns(ExtrapolationWarning, match="column 0"):
            model.predict([[far, 1]])


def test_class_weights_are_sample_weights():
    X, y = load_iris(return_X_y=True)
    weighted = FourierClassifier(**FIXED, class_weight={1: 5}).fit(X, y)
    assert weighted.loss_ == FourierClassifier(**FIXED).fit(X, y, np.where(y == 1, 5, 1)).loss_


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_components", [None, 3])
@pytest.mark.parametrize("task", ["one target", "two targets", "two classes", "three classes"])
def test_input_gradient(form, n_components, task):
    X, labels = load_iris(return_X_y=True)
    y = {"one target": X[:, 0] ** 2, "two targets": X[:, :2] ** 2, "two classes": labels > 1}
    kind = FourierRegressor if "target" in task else FourierClassifier
    model = kind(3, 2, **FIXED, n_components=n_components, dtype="float64")
    model.fit(X, y.get(task, labels))
    function = getattr(model, "decision_function", model.predict)
    expected = finite_differences(lambda shift: function(X[:9] + shift), np.zeros(4))
    np.testing.assert_allclose(model.input_gradient(form(X[:9])), expected, atol=1e-6)


def test_a_category_or_a_missing_value_has_no_gradient(priced):
    X = houses(30, 1)[0]
    slopes = priced.input_gradient(X)
    np.testing.assert_allclose(slopes[:, 0], 1, atol=0.2)
    assert np.isnan(slopes[:, 1:3]).all()
    assert (np.isnan(slopes[:, 4]) == X["age"].isna()).all()


@pytest.mark.parametrize("n_components", [None, 3])
def test_importances_of_a_linear_target(n_components):
    X = np.random.default_rng(0).uniform(size=(600, 3)) * [1, 1000, 1]
    model = FourierRegressor(**FIXED, n_components=n_components).fit(X, X @ [3, 0.001, 0])
    np.testing.assert_allclose(model.feature_importances_, [0.75, 0.25, 0], atol=0.01)


def test_pruning_friedman():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    model = FourierRegressor(**FIXED).fit(X[:2000], y[:2000])
    before = model.predict(X)
    small = model.prune(X[:2000], y[:2000])
    assert small.n_parameters_ == np.count_nonzero(small.network_.parameters) <= 250
    assert small.score(X[2000:], y[2000:]) > 0.93
    assert not small.feature_importances_[5:].any()
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("settings", [{}, {"solver": "adam", "max_iter": 30, "n_components": 20}])
def test_pruning_keeps_the_given_validation_score(settings):
    X, y = load_digits(return_X_y=True)
    model = FourierClassifier(10, 4, **FIXED, scale="shared", **settings).fit(X[::2], y[::2])
    small = model.prune(X[::2], y[::2], tolerance=0.02, X_val=X[1::2], y_val=y[1::2])
    scores = [each.score(X[1::2], y[1::2]) for each in (model, small)]
    assert small.pruning_scores_ == pytest.approx(scores)
    assert scores[1] >= scores[0] - 0.02
    assert small.n_parameters_ < 0.8 * model.n_parameters_


@pytest.mark.filterwarnings("ignore::shoal.ExtrapolationWarning")
def test_scikit_learns_tools(priced):
    X, y = houses(120)
    grid = {"fourierregressor__frequency_penalty": [100, 1]}
    search = GridSearchCV(make_pipeline(FourierRegressor(**FIXED)), grid, cv=2, n_jobs=2).fit(X, y)
    assert search.best_index_ == 1
    left, right = Figure().subplots(2)
    display = PartialDependenceDisplay.from_estimator(priced, X, ["area"], ax=left)
    found = display.pd_results[0]
    assert np.ptp(found["average"]) == pytest.approx(np.ptp(found["grid_values"]), rel=0.05)
    assert len(priced.plot_learning_curve(ax=right).lines[0].get_xdata()) == priced.n_iter_ + 1
