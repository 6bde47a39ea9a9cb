import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logsumexp

import shoal
from reference.ising import slopes
from shoal import BoltzmannClassifier, ShoalClassifier
from shoal._native import core
from shoal.multilabel.set_loss import SetLoss
from shoal.neural.ensemble import Architecture
from shoal.tables.axes import NumberAxis

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1600, 5))
SHARED = RNG.random(1600) < 0.5
# Two labels follow curves, two share a hidden cause, and the last is the parity of the first three.
Y = np.column_stack([abs(X[:, 0]) > 0.7, X[:, 1] * X[:, 2] > 0, SHARED, SHARED ^ (X[:, 3] > 1.5)])
Y = np.column_stack([Y, Y[:, :3].sum(axis=1) % 2]).astype(int)
SEEN, NEW = slice(1000), slice(1000, None)
SETS = np.array(list(itertools.product([0, 1], repeat=5)))


@pytest.fixture(scope="module")
def model():
    return ShoalClassifier(n_threads=1).fit(X[SEEN], Y[SEEN])


def test_the_networks_learn_what_linear_fields_cannot(model):
    linear = BoltzmannClassifier(0, input_penalty=1, coupling_penalty=1).fit(X[SEEN], Y[SEEN])
    assert model.score(X[NEW], Y[NEW]) > 0.35 > 0.25 > linear.score(X[NEW], Y[NEW])
    assert model.linear_share_ < 0.3 < model.summary().loc["linear", "excess"]
    assert model.couplings_[2, 3] > 0.5


def test_all_answers_come_from_one_distribution(model):
    assert model._fitted.frequent_sets  # No pairwise machine can tell the parity.
    rows = X[NEW][:20]
    joint = np.column_stack([model.label_set_proba(rows, each) for each in SETS])
    assert joint.min() > 0
    np.testing.assert_allclose(joint.sum(axis=1), 1)
    for known in (None, [np.nan, 1, np.nan, 0, np.nan]):
        allowed = joint * (1 if known is None else (SETS[:, 1] == 1) & (SETS[:, 3] == 0))
        expected = allowed @ SETS / allowed.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(model.predict_proba(rows, known=known), expected, atol=1e-9)
        np.testing.assert_array_equal(
            model.predict(rows, known=known), SETS[allowed.argmax(axis=1)]
        )


def test_a_set_that_training_never_saw_is_predicted():
    labels = X[:, :3] > 0
    is_new = labels.all(axis=1)
    model = ShoalClassifier().fit(X[~is_new][:600], labels[~is_new][:600])
    assert model.predict([[2, 2, 2, 0, 0]]).tolist() == [[True] * 3]


def test_saving_threads_and_sparse_rows_change_nothing(model, tmp_path):
    again = ShoalClassifier(n_threads=3).fit(X[SEEN], Y[SEEN], checkpoint=tmp_path / "c")
    shoal.save(again, tmp_path / "m")
    expected = model.predict_proba(X[NEW])
    np.testing.assert_array_equal(shoal.load(tmp_path / "m").predict_proba(X[NEW]), expected)
    np.testing.assert_allclose(model.predict_proba(sparse.csr_array(X[NEW])), expected, atol=1e-9)


@pytest.mark.parametrize("n_rows", [30, 400])
def test_sparse_words_and_many_labels(n_rows):
    words = (np.random.default_rng(0).random((600, 300)) < 0.05).astype(float)
    words[:, :14] = np.eye(14)[np.arange(600) % 14]
    labels = np.c_[words[:, :14], np.zeros(600)].astype(int)
    model = ShoalClassifier().fit(
        sparse.csr_array(words[:n_rows]), sparse.csr_array(labels[:n_rows])
    )
    likeliest = model.predict_proba(words[400:]).argmax(axis=1)
    # Thirty rows show each of the 14 labels about twice, and chance gets 7% right.
    assert np.mean(likeliest == np.arange(400, 600) % 14) > (0.95 if n_rows > 100 else 0.3)


def test_the_command_takes_a_raw_table_and_several_targets(run):
    table = pd.DataFrame(X[:300, :2], columns=["u", "v"]).assign(
        town=np.resize(["Ayr", "Ely", None], 300)
    )
    table = table.assign(far=np.where(Y[:300, 0], "yes", "no"), ayr=(table["town"] == "Ayr") * 1)
    table.to_csv("t.csv", index=False)
    facts = json.loads(run("fit t.csv --target far --target ayr --model shoal -o m --json"))
    assert (facts["model"], facts["held_out_score"] > 0.85) == ("ShoalClassifier", True)
    assert np.mean(json.loads(run("predict m t.csv --json --proba"))["far"] == table["far"]) > 0.9
    assert "ShoalClassifier" in run("info m")
    assert "cannot be exported" in run("export m --format c", fails=True)
    assert "no terms to show" in run("explain m", fails=True)


def test_what_is_for_one_kind_of_target_is_refused_for_the_other():
    with pytest.raises(ValueError, match="class_weight is for classes"):
        ShoalClassifier(class_weight="balanced").fit(X, Y)
    with pytest.raises(ValueError, match="known is for a model fitted to a matrix"):
        ShoalClassifier().fit(X[:30], Y[:30, 0]).predict(X, known=[1])


@pytest.mark.kernel
@pytest.mark.parametrize(("n_labels", "n_sets"), [(2, 3), (19, 35)])
def test_the_kernels_gradient_is_that_of_the_two_conditional_losses(n_labels, n_sets):
    rng = np.random.default_rng(0)
    labels = np.unique(rng.choice([-1.0, 1.0], (70, n_labels)), axis=0)
    half, fields = np.triu(rng.normal(0, 0.2, (n_labels,) * 2), 1), rng.normal(size=n_labels)
    loss = SetLoss(labels[:n_sets], half + half.T)

    def summed(fields):
        def log_weights(sets):
            return sets @ fields + np.einsum("...i,ij,...j->...", sets, half, sets)

        logs, flipped = (
            log_weights(labels),
            log_weights(labels[:, None] * (1 - 2 * np.eye(n_labels))),
        )
        local = np.logaddexp(0, flipped - logs[:, None]).sum()
        return n_sets * logsumexp(logs[:n_sets]) - logs[:n_sets].sum() + local / 2

    targets = loss.targets(labels)
    assert loss.values(targets, np.tile(fields, (len(labels), 1))).sum() == pytest.approx(
        summed(fields)
    )
    # A member with no weights but its last biases. After one step with no momentum, Adam's mean
    # gradient is the gradient.
    architecture = Architecture([NumberAxis(0, np.zeros(1), None)], 2, (16,), n_labels)
    state = np.tile(architecture.zeros(2), (4, 1))
    architecture.parts(state[0], 2).layers[-1][1][:n_labels] = fields
    recipe = core.NetworkRecipe(
        np.eye(2), np.zeros((2, 16)), state[1], state[1], len(labels), 0, 0, 0, 0, 0
    )
    arrays = (
        np.zeros((len(labels), 1)),
        targets.ravel(),
        np.ones(len(labels)),
        np.zeros(len(labels)),
    )
    order = np.arange(len(labels))[None]
    core.train_networks(
        architecture.kernel(), recipe, *arrays, loss.kernel(), order, [0], [0], state, 1
    )
    found = architecture.parts(state[1], 2).layers[-1][1][:n_labels] * len(labels)
    np.testing.assert_allclose(found, slopes(summed, fields), atol=1e-3)
