"""Truth tables, which are learned as functions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from reference.classifier import output_probabilities, spins
from shoal import BoltzmannClassifier
from shoal.data import adder, multiplexer, parity


def random_table(n_inputs, n_outputs, share=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = parity(n_inputs)[0][rng.random(2**n_inputs) < share]
    return X, rng.integers(2, size=(len(X), n_outputs)).squeeze()


TABLES = {
    "parity 8": parity(8),
    "parity 12": parity(12),
    "adder": adder(3),
    "multiplexer": multiplexer(2),
    "random 8": random_table(8, 1),
    "several outputs": random_table(5, 4),
    "partial": random_table(7, 1, 0.6),
    "classes": (parity(5)[0], np.array(list("abc"))[parity(5)[0].sum(axis=1) % 3]),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_row_is_right_with_defaults(name):
    X, y = TABLES[name]
    model = BoltzmannClassifier().fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert model.is_function_
    assert model.exact_error_ <= 0.003
    assert (model.input_penalty_, model.coupling_penalty_) == (0, 0)


@pytest.mark.parametrize(("n_rows", "n_inputs"), [(100, 12), (30, 8), (12, 5)])
def test_a_sample_is_not_learned_by_heart_although_no_two_rows_conflict(n_rows, n_inputs):
    rng = np.random.default_rng(0)
    X = parity(n_inputs)[0][rng.choice(2**n_inputs, n_rows, replace=False)]
    y = rng.logistic(size=n_rows) < X[:, 0] - 0.5
    model = BoltzmannClassifier(random_state=0).fit(X, y)
    assert not model.is_function_
    assert model.input_penalty_ > 0
    np.testing.assert_array_equal(BoltzmannClassifier("cascade").fit(X, y).predict(X), y)


@pytest.mark.parametrize("seed", range(12))
def test_small_random_tables_are_learned(seed):
    X, y = random_table(3 + seed % 4, 1 + seed % 3, 0.8, seed)
    np.testing.assert_array_equal(BoltzmannClassifier().fit(X, y).predict(X), y)


@pytest.mark.parametrize("solver", ["lbfgs", "gradient"])
@pytest.mark.parametrize(
    "inference", ["exact", "gibbs", "mean_field", "tap", "linear_response", "hidden_response"]
)
def test_each_method_learns_parity_and_reports_the_exact_error(inference, solver):
    X, y = parity(4)
    hidden = X.sum(axis=1)[:, None] >= [2, 4]
    model = BoltzmannClassifier(
        hidden, inference=inference, solver=solver, temperature=0.5, random_state=0
    ).fit(X, y)
    on = output_probabilities(model, X, spins(1))[:, 1]
    np.testing.assert_array_equal(on > 0.5, y)
    np.testing.assert_allclose(model.predict_proba(X), np.c_[1 - on, on], atol=1e-10)
    assert model.exact_error_ == pytest.approx(-np.log(np.where(y, on, 1 - on)).mean(), abs=1e-10)
    assert (model.stop_reason_, model.inference_, model.n_hidden_) == ("error", inference, 2)
    assert model.error_ <= 0.003


def test_conventional_learning_finds_its_own_hidden_values():
    X, y = parity(2)
    model = BoltzmannClassifier(
        2, inference="gibbs", temperature=0.5, learning_rate=0.2, tol=0.02, random_state=0
    )
    assert model.fit(X, y).score(X, y) == 1
    assert model.solver_ == "gradient"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_one_update_is_the_papers_rule():
    X, y = parity(2)
    X, hidden, T, rate = 2 * X - 1, X.all(axis=1)[:, None], 0.5, 0.2
    settings = {"solver": "gradient", "temperature": T, "learning_rate": rate, "random_state": 0}
    old, new = (BoltzmannClassifier(hidden, max_iter=n, **settings).fit(X, y) for n in (0, 1))
    p, wanted = output_probabilities(old, X, spins(2)), 2 * np.c_[hidden, y] - 1
    means, pairs = wanted - p @ spins(2), wanted.prod(axis=1) - p @ spins(2).prod(axis=1)
    assert abs(old.input_weights_).max() <= 0.5
    np.testing.assert_allclose(new.input_weights_ - old.input_weights_, rate / T * X.T @ means)
    np.testing.assert_allclose(new.biases_ - old.biases_, rate / T * means.sum(axis=0))
    np.testing.assert_allclose((new.couplings_ - old.couplings_)[0, 1], rate / T * pairs.sum())


def test_the_xor_rule_as_hidden_units():
    X, y = parity(4)
    model = BoltzmannClassifier("xor", inference="linear_response", random_state=0).fit(X, y)
    assert (model.n_hidden_, model.score(X, y)) == (6, 1)


@pytest.mark.parametrize(
    "form", [lambda X: 2 * X - 1, lambda X: X == 1, lambda X: 3 + 0.1 * X, sparse.csr_array]
)
def test_the_inputs_coding_changes_nothing(form):
    X, y = parity(3)
    expected = BoltzmannClassifier().fit(X, y).predict_proba(X)
    model = BoltzmannClassifier().fit(form(X), y)
    np.testing.assert_allclose(model.predict_proba(form(X)), expected, atol=1e-8)


def test_a_value_that_the_table_never_held_is_reported():
    X, y = parity(2)
    model = BoltzmannClassifier().fit(pd.DataFrame(X, columns=["p", "q"]), y)
    with pytest.warns(UserWarning, match="'q'"):
        model.predict(pd.DataFrame({"p": [0], "q": [-1]}))


def test_a_table_that_was_not_learned_is_reported():
    with pytest.warns(ConvergenceWarning, match="error of 0.693"):
        BoltzmannClassifier(hidden=0).fit(*parity(2))
    settings = {"inference": "mean_field", "solver": "gradient", "random_state": 0}
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert BoltzmannClassifier(max_iter=3, **settings).fit(*parity(4)).n_iter_ == 3
    with pytest.warns(ConvergenceWarning, match="distinct rows wrong"):
        BoltzmannClassifier(tol=50, **settings).fit(*parity(4))


@pytest.mark.parametrize("solver", ["lbfgs", "gradient"])
def test_a_callback_stops_the_fit(solver):
    model = BoltzmannClassifier(solver=solver, callback=lambda step: step.iteration == 2)
    assert (model.fit(*parity(4)).n_iter_, model.stop_reason_) == (2, "callback")


def test_a_conflict_names_the_callers_rows_and_ignores_rows_without_weight():
    X, y = [[0, 0], [0, 0], [1, 0], [1, 1], [1, 1]], [0, 1, 1, 0, 1]
    with pytest.raises(ValueError, match="rows 3 and 4"):
        BoltzmannClassifier("cascade").fit(X, y, sample_weight=[0, 1, 1, 1, 1])


def test_a_row_that_the_table_lacks_is_called_a_guess():
    X, y = parity(3)
    with pytest.warns(UserWarning, match="only guesses"):
        BoltzmannClassifier().fit(X[1:], y[1:]).predict_proba(X[:1])
