import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning, NotFittedError

from reference.boltzmann import exact_moments
from reference.calculus import finite_differences
from shoal import BoltzmannClassifier, BoltzmannMachine
from shoal.boltzmann.learning import Task
from shoal.data import parity


def by_rule(inference, **settings):
    return BoltzmannClassifier("xor", inference=inference, solver="gradient", **settings)


def exact_probabilities(model, X):
    """P(the last unit is on), from the published weights alone."""
    machines = (
        BoltzmannMachine(model.couplings_, biases, coding="spin", temperature=model.temperature)
        for biases in model.biases_ + (2 * X - 1) @ model.input_weights_
    )
    return np.array([(1 + exact_moments(machine)[0][-1]) / 2 for machine in machines])


@pytest.mark.parametrize("n_bits", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_the_papers_route_learns_parity(n_bits, seed):
    X, y = parity(n_bits)
    model = by_rule("linear_response", random_state=seed).fit(X, y)
    on = exact_probabilities(model, X)
    np.testing.assert_array_equal(on > 0.5, y)
    np.testing.assert_array_equal(model.predict(X), y)
    np.testing.assert_allclose(model.predict_proba(X), np.c_[1 - on, on], atol=1e-10)
    assert model.exact_error_ == pytest.approx(-np.log(np.where(y, on, 1 - on)).mean(), abs=1e-10)
    assert model.stop_reason_ == "error"
    assert model.error_ == model.history_[-1].loss <= 0.003


@pytest.mark.parametrize(
    "model",
    [
        BoltzmannClassifier(),
        *(by_rule(m, random_state=0) for m in ("exact", "gibbs", "mean_field")),
    ],
)
def test_other_methods_learn_parity(model):
    X, y = parity(4)
    assert model.fit(X, y).exact_error_ < 0.01
    assert (model.n_hidden_, model.score(X, y)) == (6, 1)


def test_the_update_is_the_gradient_of_the_exact_error():
    rng = np.random.default_rng(0)
    inputs, targets = rng.choice([-1.0, 1.0], (2, 9, 4))
    task = Task(inputs, targets, rng.uniform(1, 2, 9), 2, temperature=0.7, n_threads=1)
    x = rng.normal(size=task.n_parameters)
    slopes = finite_differences(lambda x: task.exact_error(task.unpack(x), 0), x)
    contrast, _ = task.contrast(task.unpack(x), "exact", None)
    np.testing.assert_allclose(contrast, -slopes * task.counts.sum(), atol=1e-6)


def test_text_labels_column_names_and_pickling():
    X, y = parity(3)
    frame, labels = pd.DataFrame(X == 1, columns=list("abc")), np.array(["even", "odd"])[y]
    model = pickle.loads(pickle.dumps(clone(BoltzmannClassifier()).fit(frame, labels)))
    assert model.predict(frame).tolist() == labels.tolist()
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("off", [0, -1])
def test_several_labels_one_of_them_constant(off):
    X, y = parity(3)
    Y = np.where(np.c_[y, X.sum(axis=1) > 1, 0 * y], 1, off)
    np.testing.assert_array_equal(BoltzmannClassifier().fit(X, Y).predict(X), Y)


def test_weights_count_as_repeated_rows():
    X, y = parity(3)
    counts = np.array([1, 2, 0, 3, 1, 1, 2, 1])
    weighted = BoltzmannClassifier().fit(X, y, sample_weight=counts)
    repeated = BoltzmannClassifier().fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X))


def test_a_table_that_was_not_learned_is_reported():
    with pytest.warns(ConvergenceWarning, match="error of 0.693"):
        model = BoltzmannClassifier(hidden=0).fit(*parity(2))
    assert model.stop_reason_ == "gradient"
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert by_rule("mean_field", max_iter=3).fit(*parity(4)).n_iter_ == 3
    with pytest.warns(ConvergenceWarning, match="distinct rows wrong"):
        by_rule("mean_field", tol=50, random_state=0).fit(*parity(4))


@pytest.mark.parametrize("solver", ["lbfgs", "gradient"])
def test_a_callback_stops_the_fit(solver):
    model = BoltzmannClassifier(solver=solver, callback=lambda step: step.iteration == 2)
    assert (model.fit(*parity(4)).n_iter_, model.stop_reason_) == (2, "callback")


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        ({"hidden": 3}, parity(2), "hidden"),
        ({"inference": "guess"}, parity(2), "inference"),
        ({"inference": "gibbs"}, parity(2), "Use solver='gradient'"),
        ({"temperature": 0}, parity(2), "temperature"),
        ({"learning_rate": -1}, parity(2), "learning_rate"),
        ({"learning_rate": 1e308}, parity(2), "learning_rate"),
        ({}, parity(6), "too many to enumerate"),
        ({}, (parity(2)[0], [0, 1, 2, 0]), "two classes"),
        ({}, ([[0.5], [1]], [0, 1]), "column 0 holds 0.5, 1"),
        ({}, ([[0], [1], [0]], [0, 1, 1]), "rows 0 and 2"),
    ],
)
def test_bad_settings_and_tables_are_refused(settings, table, message):
    model = BoltzmannClassifier(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(*table)
    with pytest.raises(NotFittedError):
        model.predict(table[0])


def test_a_conflict_names_the_callers_rows_and_ignores_rows_without_weight():
    X, y = [[0, 0], [0, 0], [1, 0], [1, 1], [1, 1]], [0, 1, 1, 0, 1]
    with pytest.raises(ValueError, match="rows 3 and 4"):
        BoltzmannClassifier().fit(X, y, sample_weight=[0, 1, 1, 1, 1])


def test_one_class_and_a_column_of_labels():
    X, y = parity(2)
    assert BoltzmannClassifier(np.int64(0)).fit(X, 0 * y).predict(X).tolist() == [0] * 4
    with pytest.warns(DataConversionWarning):
        model = BoltzmannClassifier().fit(X, pd.DataFrame({"label": list("abba")}))
    assert model.predict(X).tolist() == list("abba")
