import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, load_digits, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from reference.fourier import forward
from shoal import FourierClassifier, FourierRegressor
from shoal.data import parity

may_stop_early = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
may_extrapolate = pytest.mark.filterwarnings("ignore::shoal.ExtrapolationWarning")


@pytest.fixture(scope="module")
def friedman():
    return make_friedman1(600, noise=0.5, random_state=0)


@may_stop_early
@may_extrapolate
@parametrize_with_checks(
    [
        FourierClassifier(4, 3, max_iter=100, random_state=0),
        FourierRegressor(4, 3, max_iter=100, random_state=0),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "rounding changes a non-convex path"
        for form in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("settings", [{}, {"loss": "squared"}, {"dtype": "float64"}])
def test_digits(settings):
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = FourierClassifier(random_state=0, **settings).fit(X, y)
    assert model.score(X_test, y_test) > 0.96
    n_units = model.network_.shape.n_units
    assert n_units in (20, 60)
    assert model.n_parameters_ == n_units * 8 * (64 + 2) + (n_units + 1) * 10
    assert model.n_parameters_ == model.network_.parameters.size
    assert hasattr(model, "predict_proba") == ("loss" not in settings)


def test_several_targets_in_any_units(friedman):
    X, y = friedman
    Y = np.c_[1e9 + y, 1e-9 * np.sin(3 * X[:, 0])]
    model = FourierRegressor(random_state=0).fit(X[:450], Y[:450])
    assert model.score(X[450:], Y[450:]) > 0.95


def test_the_published_weights_give_the_predictions(friedman):
    X, y = friedman
    model = pickle.loads(pickle.dumps(FourierRegressor(random_state=0).fit(X + 5, y)))
    outputs = forward(model.network_, (X + 5 - model.scaling_.shift) * model.scaling_.factor)[2]
    expected = outputs[:, 0] * model.target_scale_ + model.target_mean_
    np.testing.assert_allclose(model.predict(X + 5), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:L-BFGS reached")
@pytest.mark.parametrize("max_iter", [0, 1, 7])
def test_the_reported_loss_belongs_to_the_returned_weights(friedman, max_iter):
    X, y = friedman
    model = FourierRegressor(
        frequency_penalty=2, amplitude_penalty=5, max_iter=max_iter, random_state=0
    ).fit(X, y)
    net = model.network_
    total = (((model.predict(X) - y) / y.std()) ** 2).sum() + 2 * (net.frequencies**2).sum()
    total += 5 * ((net.amplitudes**2).sum() + (net.output_weights**2).sum())
    assert model.loss_ == model.history_[-1].loss == pytest.approx(total / 2 / len(y), rel=1e-5)
    assert (model.n_iter_, model.stop_reason_) == (max_iter, "max_iter")


def test_stopping(friedman):
    with pytest.warns(ConvergenceWarning, match="max_iter=3") as caught:
        FourierRegressor(max_iter=3, random_state=0).fit(*friedman)
    assert caught[0].filename == __file__
    model = FourierRegressor(callback=lambda step: step.iteration == 4, random_state=0).fit(
        *friedman
    )
    assert (model.n_iter_, model.stop_reason_) == (4, "callback")


def test_threads_do_not_change_the_fit():
    X, y = load_digits(return_X_y=True)
    one, three = (
        FourierClassifier(tol=0.05, random_state=0, n_threads=n).fit(X, y) for n in (1, 3)
    )
    np.testing.assert_array_equal(one.network_.parameters, three.network_.parameters)


@may_stop_early
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input_gives_the_dense_model(form):
    X, y = load_digits(return_X_y=True)
    settings = {"dtype": "float64", "max_iter": 5, "random_state": 0}
    expected = FourierClassifier(**settings).fit(X, y).predict_proba(X)
    found = FourierClassifier(**settings).fit(form(X), y).predict_proba(form(X))
    np.testing.assert_allclose(found, expected, atol=1e-8)


@may_stop_early
def test_sparse_input_that_could_never_be_dense():
    n = 200_000  # As an array, this would be 320 GB.
    columns = np.arange(n) % 1000 * 199
    X = sparse.csr_array((np.ones(n), (np.arange(n), columns)), shape=(n, n))
    model = FourierClassifier(2, 2, scale=None, max_iter=30, random_state=0)
    model.set_params(frequency_penalty=3, amplitude_penalty=3).fit(X, columns % 2)
    assert model.score(X, columns % 2) == 1


@may_stop_early
def test_repeated_sparse_entries_add_up_and_the_input_is_untouched():
    X = sparse.csr_array(([1.0, 2, 4, 5], [1, 1, 0, 1], [0, 2, 3, 4]), shape=(3, 2))
    found, expected = (
        FourierRegressor(max_iter=0, random_state=0).fit(x, [1, 2, 3]) for x in (X, X.toarray())
    )
    assert found.loss_ == pytest.approx(expected.loss_, rel=1e-5)
    assert X.nnz == 4


@may_extrapolate
def test_a_constant_target_is_predicted():
    model = FourierRegressor(random_state=0).fit([[10], [11], [28]], [0.7] * 3)
    assert model.predict([[10], [19], [500]]).tolist() == [0.7] * 3


def test_text_labels_and_a_class_of_one_row():
    frame = pd.DataFrame({"x": [0, 1, 2, 3, 9]})
    model = FourierClassifier(frequency_penalty=0.01, amplitude_penalty=0.01, random_state=0)
    assert model.fit(frame, list("aaaab")).predict(frame).tolist() == list("aaaab")
    assert FourierClassifier(random_state=0).fit(frame, list("aaaaa")).predict(
        frame
    ).tolist() == list("aaaaa")


def test_a_constant_column_is_ignored_and_a_tiny_one_is_used():
    X = np.array([[0.1, 1e-12], [0.1, 2e-12], [0.1, 3e-12]])
    model = FourierRegressor(frequency_penalty=1e-3, amplitude_penalty=1e-3, random_state=0)
    predictions = model.fit(X, [1, 2, 3]).predict(X)
    np.testing.assert_allclose(predictions, [1, 2, 3], atol=0.02)
    np.testing.assert_array_equal(model.predict(X * [50, 1]), predictions)


@pytest.mark.parametrize("scale", ["columns", "shared"])
def test_units_and_offsets_do_not_matter(friedman, scale):
    X, y = friedman
    given = FourierRegressor(scale=scale, frequency_penalty=1, amplitude_penalty=1, random_state=0)
    starts = [given.fit(x, y).history_[0].loss for x in (X, 1000 * X + 1e6)]
    assert starts[1] == pytest.approx(starts[0], rel=1e-5)
    # A search orders the columns by their values, so there a new unit acts as a new seed.
    plain, moved = (
        FourierRegressor(scale=scale, random_state=0).fit(x, y) for x in (X, 1000 * X + 1e6)
    )
    assert moved.score(1000 * X + 1e6, y) == pytest.approx(plain.score(X, y), abs=0.01)


@may_stop_early
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("seed", range(3))
def test_xor_without_a_penalty_keeps_finite_weights(dtype, seed):
    X, y = parity(2)
    model = FourierClassifier(
        frequency_penalty=0, amplitude_penalty=0, max_iter=1000, tol=0, random_state=0
    )
    model.set_params(dtype=dtype, random_state=seed).fit(X, y)
    assert np.isfinite(model.network_.parameters).all()
    assert model.score(X, y) == 1


def test_grid_search(friedman):
    search = GridSearchCV(
        FourierRegressor(4, random_state=0), {"frequency_penalty": [100, 1]}, cv=2
    )
    assert search.fit(*friedman).best_params_ == {"frequency_penalty": 1}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_units", 0),
        ("n_units", "many"),
        ("n_units", 10**9),
        ("n_elements", 2.5),
        ("frequency_penalty", -1),
        ("amplitude_penalty", np.nan),
        ("amplitude_penalty", 1e60),
        ("loss", "hinge"),
        ("scale", True),
        ("dtype", "float16"),
        ("max_iter", -1),
        ("tol", -1),
        ("callback", 3),
        ("random_state", "seed"),
        ("n_threads", 0),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        FourierClassifier(**{name: value}).fit(*parity(2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[0], [np.inf]]}, "X contains infinity"),
        ({"X": sparse.csr_array([[0], [np.nan]])}, "X contains NaN"),
        ({"X": pd.Series([0, 1])}, "2-dimensional"),
        ({"y": [0, np.inf]}, "y contains infinity"),
        ({"y": ["a", "b"]}, "y must be an array of real numbers"),
        ({"y": [0, 1, 2]}, "inconsistent numbers of samples"),
        ({"X": [[0], [1e200]]}, "scale=None"),
        ({"sample_weight": [1, -1]}, r"sample_weight\[1\] is -1"),
        ({"sample_weight": [1, np.nan]}, r"sample_weight\[1\] is nan"),
        ({"sample_weight": [0, 0]}, "sample_weight"),
        ({"sample_weight": [1]}, "sample_weight"),
        ({"sample_weight": [1e-50, 1e-50]}, "sum of sample_weight"),
        ({"X": pd.DataFrame({"z": [1j, 2]})}, "'z' must hold real numbers"),
        ({"y": ["a", None]}, "y contains NaN or None, in row 1"),
    ],
)
def test_bad_data_is_named_and_leaves_the_old_model(change, message):
    good = {"X": [[0], [1]], "y": [0, 1]}
    model = FourierRegressor(
        frequency_penalty=0.01, amplitude_penalty=0.01, scale=None, random_state=0
    ).fit(**good)
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        model.fit(**good | change)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


@may_extrapolate
def test_a_row_that_overflows_is_not_given_a_prediction():
    model = FourierClassifier(frequency_penalty=0.01, amplitude_penalty=0.01, random_state=0).fit(
        *parity(2)
    )
    with pytest.raises(ValueError, match="row 1 of X"):
        model.predict([[0, 1], [1e300, 0]])


def test_a_constant_column_stays_out_of_the_shared_range(friedman):
    X, y = friedman
    model = FourierRegressor(scale="shared", random_state=0).fit(np.c_[X, 0 * y + 2024], y)
    np.testing.assert_allclose(model.scaling_.factor, [1 / np.ptp(X)] * 10 + [0])


@pytest.mark.parametrize("estimator", [FourierClassifier, FourierRegressor])
def test_a_network_that_the_penalties_flatten_is_reported(estimator):
    X, y = parity(3)
    with pytest.warns(ConvergenceWarning, match="shrunk to a constant"):
        estimator(frequency_penalty=30, amplitude_penalty=30, random_state=0).fit(X, y)


@may_stop_early
def test_a_generators_state_decides_the_start(friedman):
    first, second = (
        FourierRegressor(max_iter=0, random_state=np.random.Generator(np.random.PCG64(0).jumped()))
        for _ in range(2)
    )
    assert first.fit(*friedman).loss_ == second.fit(*friedman).loss_


def test_a_fill_value_without_weight_changes_nothing(friedman):
    X, y = friedman
    weights = np.arange(len(y)) > 0
    filled = FourierRegressor(random_state=0).fit(X, np.where(weights, y, 1e20), weights)
    assert filled.loss_ == FourierRegressor(random_state=0).fit(X, y, weights).loss_


def test_the_default_penalties_do_not_overfit_a_noisy_table():
    X, X_test, y, y_test = train_test_split(*load_diabetes(return_X_y=True), random_state=1)
    assert FourierRegressor(random_state=0).fit(X, y).score(X_test, y_test) > 0.3
