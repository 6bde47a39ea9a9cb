import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_friedman1
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning

from reference import fourier as reference
from shoal import FourierClassifier, FourierRegressor

pytestmark = pytest.mark.filterwarnings("ignore:L-BFGS reached max_iter")

X, y = load_digits(return_X_y=True)
order = np.random.default_rng(0).permutation(len(y))
X, y, X_test, y_test = X[order[:1200]] / 16, y[order[:1200]], X[order[1200:]] / 16, y[order[1200:]]


def classifier(**settings):
    usual = {"frequency_penalty": 0.3, "amplitude_penalty": 0.1, "max_iter": 60, "scale": None}
    return FourierClassifier(10, 4, **(usual | {"random_state": 0} | settings))


@pytest.mark.kernel
@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
@pytest.mark.parametrize("options", [{"noise": 0.2}, {"margin": 0.3, "n_components": 20}])
def test_each_option_learns_alike_on_any_threads(solver, options):
    one, three = (classifier(solver=solver, n_threads=n, **options).fit(X, y) for n in (1, 3))
    assert one.score(X_test, y_test) > 0.96
    assert (one.network_.parameters == three.network_.parameters).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_projection_is_principal_and_is_counted(form):
    model = classifier(n_components=10).fit(form(X), y)
    overlaps = (model.components_ * PCA(10).fit(X).components_).sum(axis=1)
    np.testing.assert_allclose(abs(overlaps), 1, atol=0.01)
    assert model.n_parameters_ == 64 * 10 + 40 * 12 + 11 * 10
    inputs = (X_test - model.scaling_.shift) * model.scaling_.factor @ model.components_.T
    expected = reference.forward(model.network_, inputs)[2]
    np.testing.assert_allclose(model.decision_function(form(X_test)), expected, atol=1e-3)


def test_a_margin_resists_small_changes():
    scores = []
    for margin in (0, 0.4):
        model = classifier(margin=margin).fit(X, y)
        moved = reference.step_towards_rivals(model.network_, X_test, y_test, 0.4)
        scores.append(model.score(moved, y_test))
    assert scores[1] > scores[0] + 0.05


def test_a_collapse_is_reported():
    with pytest.warns(ConvergenceWarning, match="collapsed: margin=2"):
        classifier(margin=2, frequency_penalty=0.01, max_iter=300).fit(X, y)


@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
def test_early_stopping_keeps_the_best_network(solver):
    X, y = make_friedman1(400, noise=3, random_state=0)
    model = FourierRegressor(
        frequency_penalty=0, amplitude_penalty=0, solver=solver, early_stopping=True, random_state=0
    ).fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    errors = model.validation_errors_
    assert (model.stop_reason_, model.n_iter_) == ("validation", errors.argmin() + 30)
    error = np.mean((model.predict(X[200:]) - y[200:]) ** 2) / y[:200].var()
    assert error == pytest.approx(errors.min(), rel=1e-4)


def test_early_stopping_holds_out_its_own_rows():
    labels = np.where(np.arange(len(y)) == 0, "lone", y.astype(str))
    model = classifier(early_stopping=True, validation_fraction=0.25).fit(X, labels)
    assert model.score(X_test, y_test.astype(str)) > 0.93
    assert len(model.validation_errors_) == model.n_iter_ + 1


def test_lbfgs_continues_from_adam():
    model = classifier(solver="adam", n_components=20, max_iter=40).fit(X, y)
    before, adam_loss = model.decision_function(X_test), model.loss_
    model.set_params(solver="lbfgs", warm_start=True, max_iter=0).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X_test), before, atol=1e-3)
    assert model.loss_ == pytest.approx(adam_loss, rel=0.01)
    assert model.set_params(max_iter=50).fit(X, y).loss_ < 0.95 * adam_loss
    model.set_params(max_iter=1).fit(X[y < 5], y[y < 5])
    assert len(model.classes_) == 10


@pytest.mark.parametrize("change", [{"n_elements": 5}, {"n_components": 64}, {"scale": "shared"}])
def test_a_warm_start_that_does_not_fit_leaves_the_model_whole(change):
    model = classifier(warm_start=True, max_iter=5).fit(X, y)
    before = model.predict_proba(X_test)
    with pytest.raises(ValueError, match="need the same"):
        model.set_params(**change).fit(X, y)
    assert (model.predict_proba(X_test) == before).all()


def test_adam_weighs_rows_and_penalties_as_lbfgs_does():
    X, y = make_friedman1(600, random_state=0)
    weights = np.arange(600) % 3
    model = FourierRegressor(4, 4, frequency_penalty=3, amplitude_penalty=3, random_state=0)
    model.set_params(solver="adam", batch_size=50).fit(X, np.where(weights, y, 1e30), weights)
    adam_loss = model.loss_
    model.set_params(solver="lbfgs", warm_start=True).fit(X, y, weights)
    assert model.history_[0].loss == pytest.approx(adam_loss, rel=0.01)
    assert model.loss_ > 0.9 * adam_loss


def test_the_callback_can_predict():
    scores = []
    model = classifier(max_iter=8)
    model.set_params(callback=lambda step: scores.append(model.score(X_test, y_test)))
    model.fit(X, y, X_val=X_test, y_val=y_test)
    np.testing.assert_allclose(1 - model.validation_errors_[1:], scores)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"n_components": 65}, {}, "n_components must be at most 64"),
        ({"margin": -1}, {}, "margin must be"),
        ({"noise": np.nan}, {}, "noise must be"),
        ({"solver": "sgd"}, {}, "solver must be one of"),
        ({"validation_fraction": 1}, {}, "under 1"),
        ({}, {"X_val": X}, "together"),
        ({}, {"X_val": X, "y_val": y + 1}, "y_val holds 10"),
    ],
)
def test_mistakes(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        classifier(**settings).fit(X, y, **arguments)
