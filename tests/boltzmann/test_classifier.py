"""Noisy data, label sets, and scikit-learn's conventions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_moons
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from reference.classifier import linked_labels, output_probabilities, spins
from shoal import BoltzmannClassifier
from shoal.data import parity

GIVEN = {"input_penalty": 2.0, "coupling_penalty": 1.0}


def fit(X, y, *hidden, sample_weight=None, **settings):
    return BoltzmannClassifier(*hidden, random_state=0, **settings).fit(X, y, sample_weight)


@parametrize_with_checks(
    [BoltzmannClassifier(random_state=0), BoltzmannClassifier(0, tol=1e-9, **GIVEN)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [[1, 2], [0, 1, 2]])
def test_without_hidden_units_it_is_logistic_regression(classes):
    X, y = load_iris(return_X_y=True)
    X, y = X[np.isin(y, classes)], y[np.isin(y, classes)]
    # A -1/+1 unit's weight is half of a logit's, so the peer needs half of its default penalty.
    # Stretching its inputs gives that without the argument, whose name varies with the version.
    stretched = scale(X) * np.sqrt(2)
    peer = LogisticRegression(tol=1e-10, max_iter=1000).fit(stretched, y)
    model = fit(X, y, 0, tol=1e-6, **GIVEN)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(stretched), atol=1e-5)


@pytest.mark.parametrize("n_hidden", [0, 3])
def test_predictions_follow_from_the_published_weights(n_hidden):
    X, Y = linked_labels(200, 5)
    X = 50 * X + 7
    model, on = fit(X, Y, n_hidden, temperature=2.0, **GIVEN), spins(5) > 0
    p = output_probabilities(model, X, spins(5))
    own = p[(Y[:, None] == on).all(axis=2)]
    np.testing.assert_array_equal(model.predict(X), on[p.argmax(axis=1)])
    np.testing.assert_allclose(model.predict_proba(X), p @ on)
    np.testing.assert_allclose(model.label_set_proba(X, Y), own)
    assert model.error_ == model.exact_error_ == pytest.approx(-np.log(own).mean())

    known = np.where([1, 0, 0, 1, 0], Y, np.nan)
    p *= (Y[:, None] == on)[..., [0, 3]].all(axis=2)
    np.testing.assert_allclose(model.label_set_proba(X, known), p.sum(axis=1))
    np.testing.assert_array_equal(model.predict(X, known=known), on[p.argmax(axis=1)])
    np.testing.assert_allclose(model.predict_proba(X, known=known), p @ on / p.sum(1)[:, None])


@pytest.mark.parametrize(("n_labels", "inference"), [(6, "exact"), (24, "composite")])
def test_couplings_find_what_separate_regressions_miss(n_labels, inference):
    X, Y = linked_labels(900, n_labels)
    model = fit(X[:600], Y[:600])
    on = OneVsRestClassifier(LogisticRegression()).fit(X[:600], Y[:600]).predict_proba(X[600:])
    apart = np.log(np.where(Y[600:], on, 1 - on)).sum(axis=1).mean()
    assert np.log(model.label_set_proba(X[600:], Y[600:])).mean() > apart + 0.03 * n_labels
    assert (model.inference_, model.n_hidden_) == (inference, 0)
    assert model.couplings_.argmax(axis=1).tolist() == (np.arange(n_labels) ^ 1).tolist()


@pytest.mark.parametrize(
    ("inference", "solver", "excess"),
    [
        ("composite", "lbfgs", 0.01),
        ("tap", "lbfgs", 0.3),
        ("exact", "gradient", 0.01),
        ("linear_response", "gradient", 0.3),
    ],
)
def test_approximations_come_near_the_exact_fit(inference, solver, excess):
    X, Y = linked_labels(300, 6)
    penalties = {"input_penalty": 5, "coupling_penalty": 50}
    model = fit(X, Y, 0, inference=inference, solver=solver, **penalties)
    assert model.exact_error_ == pytest.approx(-np.log(model.label_set_proba(X, Y)).mean())
    assert model.exact_error_ < fit(X, Y, 0, **penalties).exact_error_ + excess


def test_validation_adds_hidden_units_for_a_curved_boundary():
    X, y = make_moons(1000, noise=0.15, random_state=0)
    model = fit(X[:500], y[:500])
    assert model.n_hidden_ > 0
    assert model.score(X[500:], y[500:]) > 0.96


@pytest.mark.parametrize("copies", [1, 3])
def test_noise_is_not_memorised(copies):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 30)), rng.integers(2, size=100)
    model = fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    assert abs(model.predict_proba(X)[:, 1] - y.mean()).mean() < 0.05


def test_equal_inputs_that_disagree_give_probabilities():
    rng = np.random.default_rng(0)
    table, odd = parity(3)
    rows = rng.integers(8, size=2000)
    model = fit(table[rows], odd[rows] ^ (rng.random(2000) < 0.2))
    assert not model.is_function_
    np.testing.assert_allclose(model.predict_proba(table)[:, 1], 0.2 + 0.6 * odd, atol=0.08)
    np.testing.assert_allclose(fit([[0], [0]], ["a", "b"]).predict_proba([[0]]), 0.5, atol=1e-3)


def test_text_classes_one_of_a_single_row_and_pickling():
    X, y = load_iris(return_X_y=True, as_frame=True)
    labels = np.array(["b", "a", "c", "rare"])[np.r_[3, y[1:]]]
    model = pickle.loads(pickle.dumps(fit(X, labels)))
    assert model.classes_.tolist() == ["a", "b", "c", "rare"]
    assert model.score(X, labels) > 0.95
    assert model.feature_names_in_.tolist() == list(X)


@pytest.mark.parametrize("values", [(0, 1), (-1, 1), (False, True)])
@pytest.mark.parametrize("X", [parity(5)[0], np.linspace(0, 1, 32)[:, None]])
def test_a_label_that_never_changes(X, values):
    Y = np.array(values)[np.c_[X[:, 0] > 0.5, np.zeros(32, int), np.ones(32, int)]]
    model = fit(X, Y)
    np.testing.assert_array_equal(model.predict(X), Y, strict=True)
    assert np.isfinite(model.biases_).all()


def test_known_labels_by_name():
    X, Y = linked_labels(100, 3)
    model = fit(X, pd.DataFrame(Y, columns=list("abc")), 0)
    by_name = model.predict_proba(X, known=pd.DataFrame({"c": Y[:, 2], "a": 1}))
    by_place = model.predict_proba(X, known=np.c_[np.ones(100), np.full(100, np.nan), Y[:, 2]])
    np.testing.assert_array_equal(by_name, by_place)
    for known, message in [
        (pd.DataFrame({"d": [1]}), "column 'd'"),
        ([1, 0], "shape"),
        ([1, 2, 0], r"known\[0, 1\] is 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(X, known=known)


def test_weights_count_as_repeated_rows():
    X, Y = linked_labels(60, 3)
    counts = np.arange(60) % 4
    weighted = fit(X, Y, 0, sample_weight=counts, **GIVEN)
    repeated = fit(X.repeat(counts, axis=0), Y.repeat(counts, axis=0), 0, **GIVEN)
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


def test_sparse_rows_equal_dense_ones():
    X, Y = linked_labels(200, 3, n_inputs=20)
    X = np.where(X > 0.8, X, 0)
    X[:, 0] = X[:, 0] > 0
    dense = fit(X, Y, 0, tol=1e-6, **GIVEN)
    model = fit(sparse.csc_array(X), sparse.csr_array(Y), 0, tol=1e-6, **GIVEN)
    np.testing.assert_allclose(model.input_weights_, dense.input_weights_, atol=1e-4)
    for rows in (X, sparse.coo_array(X)):
        np.testing.assert_allclose(model.predict_proba(rows), dense.predict_proba(X), atol=1e-4)


def test_units_and_offsets_of_the_columns_change_nothing():
    X, Y = linked_labels(100, 3)
    moved = np.c_[X * [1e-12, 1e12, 1, 1, 1] + [0, 0, 1e6, 0, 0], np.full(100, 0.1)]
    expected = fit(X, Y, 0, **GIVEN).predict_proba(X)
    np.testing.assert_allclose(fit(moved, Y, 0, **GIVEN).predict_proba(moved), expected, atol=1e-3)


def test_threads_change_nothing():
    X, Y = linked_labels(400, 12)
    one, three = (fit(X, Y, 2, n_threads=n, **GIVEN) for n in (1, 3))
    np.testing.assert_array_equal(one.couplings_, three.couplings_)


@pytest.mark.parametrize("n_labels", [2, 4])
def test_pipelines_searches_and_scorers(n_labels):
    X, Y = linked_labels(200, n_labels)
    pipeline = make_pipeline(StandardScaler(), BoltzmannClassifier(0, random_state=0))
    grid = {"boltzmannclassifier__input_penalty": [1e6, 1.0]}
    assert GridSearchCV(pipeline, grid, cv=3).fit(X, Y).best_index_ == 1
    assert cross_val_score(pipeline, X, Y, cv=3, scoring="roc_auc").mean() > 0.7
    on = cross_val_predict(pipeline, X, Y, cv=3, method="predict_proba")
    assert log_loss(Y.ravel(), on.ravel()) < 0.6


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        ({"hidden": -1}, parity(2), "hidden"),
        ({"hidden": 10**6}, parity(2), "at most 1,024"),
        ({"hidden": [[0], [1]]}, parity(2), "hidden has 2 rows"),
        ({"hidden": "cascade"}, ([[0], [0.5], [1]], [0, 1, 0]), "column 0 of X has 3 values"),
        ({"inference": "guess"}, parity(2), "inference"),
        ({"inference": "composite"}, parity(2), "free hidden units"),
        ({"hidden": 0, "inference": "exact"}, linked_labels(9, 40), "at most 30 units"),
        ({"temperature": 0}, parity(2), "temperature"),
        ({"input_penalty": -1}, parity(2), "input_penalty"),
        ({"solver": "gradient", "learning_rate": 1e30}, parity(2), "lower the learning_rate"),
        ({}, ([[0], [1], [2]], [[0, 0], [1, 1], [0, 2]]), "column 1 holds 0, 1, 2"),
        ({}, ([[0], [1], [2]], [[-1, 0], [0, 1], [1, 0]]), "column 0 holds -1, 0, 1"),
        ({}, ([[0], [1]], [0.5, 1.5]), "continuous"),
        ({}, ([[0], [1]], np.eye(2, 2000)), "at most 1,024"),
    ],
)
def test_bad_settings_and_data_are_refused(settings, table, message):
    model = BoltzmannClassifier(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(*table)
    with pytest.raises(NotFittedError):
        model.predict(table[0])


def test_one_class_and_a_column_of_labels():
    X, y = parity(2)
    assert fit(X, 0 * y).predict(X).tolist() == [0] * 4
    with pytest.warns(DataConversionWarning):
        model = fit(X, pd.DataFrame({"label": list("abba")}))
    assert model.predict(X).tolist() == list("abba")


def test_labels_in_a_series_a_dict_or_mixed_types_are_read_by_name():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(60, 2)), rng.random((60, 3)) < [0.2, 0.5, 0.9]
    table = pd.DataFrame(Y, columns=["a", "b", "c"]).astype({"a": int, "b": "Int64"})
    model = BoltzmannClassifier(0, random_state=0).fit(X, table)
    expected = model.predict_proba(X, known=[1, np.nan, 0])
    for known in ({"c": 0, "a": 1}, pd.Series({"c": 0, "b": np.nan, "a": 1})):
        np.testing.assert_array_equal(model.predict_proba(X, known=known), expected)
    assert model.score(X, table[["c", "b", "a"]]) == (model.predict(X) == Y).all(axis=1).mean()


def test_heavy_whole_weights_scale_the_penalty():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 40))
    y = X[:, 0] + 1.5 * rng.normal(size=200) > 0
    light, heavy = (BoltzmannClassifier(random_state=0).fit(X, y, w) for w in (1, 10_000))
    assert heavy.input_penalty_ == 10_000 * light.input_penalty_


def test_a_column_that_varies_by_rounding_alone_is_constant():
    X = np.column_stack([np.arange(40), np.resize([0.3, 0.1 + 0.2], 40)])
    assert not BoltzmannClassifier(0, random_state=0).fit(X, X[:, 0] % 2).input_weights_[1].any()
