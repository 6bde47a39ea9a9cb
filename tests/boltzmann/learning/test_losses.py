from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from reference.calculus import finite_differences
from reference.classifier import log_probabilities, log_weights, random_weights, spins
from shoal._native import core
from shoal.boltzmann.learning.composite import Composite
from shoal.boltzmann.learning.examples import Examples
from shoal.boltzmann.learning.losses import Inference
from shoal.boltzmann.learning.preconditioner import Axes, Preconditioner
from shoal.boltzmann.learning.task import Penalties, Task, row_losses
from shoal.boltzmann.learning.weights import Layout
from shoal.rows.base import Block

pytestmark = pytest.mark.kernel


def random_task(method, layout, n_fixed=0, n_rows=11, solver="lbfgs", spread=0.3):
    rng = np.random.default_rng(0)
    targets = rng.choice([-1.0, 1.0], (n_rows, n_fixed + layout.n_outputs))
    if layout.one_of_k:
        classes = rng.integers(layout.n_outputs, size=n_rows)
        targets[:, n_fixed:] = 2 * np.eye(layout.n_outputs)[classes] - 1
    inputs, counts = rng.normal(size=(n_rows, layout.n_inputs)), rng.uniform(1, 2, n_rows)
    block = Block(inputs, targets, counts, n_threads=2)
    inference = Inference.plan(method, solver, layout, block, rng)
    task = Task(Examples.of(block), inference, rng, Penalties(0.3, 0.7))
    return task, rng.normal(0, spread, layout.size)


def gradient_of(task, x):
    return task.layout.pack(task.evaluate(task.layout.unpack(x)).gradient)


def check_gradient(task, x):
    slopes = finite_differences(lambda x: task.evaluate(task.layout.unpack(x)).loss, x, 1e-5)
    np.testing.assert_allclose(gradient_of(task, x), slopes, atol=1e-5)


@pytest.mark.parametrize("one_of_k", [False, True])
@pytest.mark.parametrize(
    ("n_hidden", "n_outputs", "coupled"),
    [(0, 3, False), (1, 3, True), (3, 4, False), (3, 3, True), (0, 9, False)],
)
def test_the_exact_loss_and_its_gradient(n_hidden, n_outputs, coupled, one_of_k):
    task, x = random_task("exact", Layout(2, n_hidden, n_outputs, coupled, one_of_k))
    weights, rows = task.layout.unpack(x), task.examples.rows.block
    states = 2 * np.eye(n_outputs) - 1 if one_of_k else spins(n_outputs)
    logs = log_probabilities(weights.couplings, weights.fields(rows.X), states)
    own = (rows.y[:, None] == states).all(axis=2)
    np.testing.assert_allclose(row_losses(rows, weights, task.inference), -logs[own], atol=1e-10)
    check_gradient(task, x)


@pytest.mark.parametrize(
    ("method", "layout", "n_fixed"),
    [
        ("exact", Layout(2, 1, 2, True, False), 1),
        ("exact", Layout(2, 3, 2, True, False), 3),
        ("exact", Layout(2, 2, 3, True, True), 2),
        ("composite", Layout(2, 0, 7, False, False), 0),
        ("composite", Layout(1, 2, 11, False, False), 0),
        ("mean_field", Layout(2, 2, 3, False, False), 0),
        ("mean_field", Layout(2, 2, 3, True, False), 2),
        ("tap", Layout(2, 2, 3, False, False), 0),
        ("tap", Layout(2, 2, 3, True, False), 2),
    ],
)
def test_each_gradient_is_that_of_its_loss(method, layout, n_fixed):
    check_gradient(*random_task(method, layout, n_fixed, spread=0.15))


def test_the_composite_loss_is_a_sum_of_conditional_probabilities():
    task, x = random_task("composite", Layout(2, 2, 7, False, False))
    weights, labels, states = task.layout.unpack(x), task.examples.rows.block.y, spins(7)
    loss = replace(task.inference.composite, common=task.inference.composite.common[::2])
    logs = log_weights(weights.couplings, weights.fields(task.examples.rows.block.X), states)
    same = labels[:, None] == states
    own = logs[same.all(axis=2)]
    expected = sum(
        logsumexp(logs, b=np.delete(same, group, axis=2).all(axis=2), axis=1) - own
        for group in loss.groups
    )
    is_common = (states[:, None] == loss.common).all(axis=2).any(axis=1)
    expected += (same.all(axis=2) @ is_common) * (logsumexp(logs[:, is_common], axis=1) - own)
    found = row_losses(task.examples.rows.block, weights, replace(task.inference, composite=loss))
    np.testing.assert_allclose(found, expected)


def test_the_composite_groups_hold_related_labels():
    rng = np.random.default_rng(0)
    labels = np.sign(np.tile(rng.normal(size=(300, 3)), 5) + rng.normal(0, 0.5, (300, 15)))
    groups = Composite.plan(Block(np.ones((300, 1)), labels)).groups
    assert sorted(map(sorted, groups)) == [list(range(first, 15, 3)) for first in range(3)]


def test_the_rules_updates_approach_the_exact_one():
    layout = Layout(2, 3, 2, True, False)

    def miss(method):
        task, x = random_task(method, layout, 3, solver="gradient", spread=0.1)
        exact, _ = random_task("exact", layout, 3)
        return abs(gradient_of(task, x) - gradient_of(exact, x))

    assert miss("exact").max() < 1e-10
    assert miss("tap").max() < miss("linear_response").max() < miss("mean_field").max() / 5
    assert miss("gibbs").mean() < 0.4  # of a sum of 11 rows, each from 256 samples
    # As printed, the response corrects the pairs of hidden units and nothing else.
    corrected = np.r_[np.zeros(15, bool), layout.pairs[1] < 3]
    expected = np.where(corrected, miss("linear_response"), miss("mean_field"))
    np.testing.assert_allclose(miss("hidden_response"), expected, atol=1e-4)


def test_the_preconditioner_only_changes_coordinates():
    task, x = random_task("exact", Layout(3, 2, 3, False, False))
    frame = Preconditioner(task, Axes.of(task.examples))
    np.testing.assert_allclose(frame.coordinates(frame.weights(x)), x)
    slopes = finite_differences(lambda x: task.evaluate(frame.weights(x)).loss, x)
    gradient = frame.gradient(task.evaluate(frame.weights(x)).gradient)
    np.testing.assert_allclose(gradient, slopes, atol=1e-6)


@pytest.mark.parametrize("spread", [0.5, 300])
@pytest.mark.parametrize(("n_rows", "n_hidden"), [(1, 0), (7, 1), (300, 5), (33, 9)])
def test_listed_states_at_odd_shapes_and_large_weights(n_rows, n_hidden, spread):
    couplings, fields = random_weights(n_rows, n_hidden, 5, spread)
    arguments = couplings, fields, spins(5)[::3].copy(), np.empty(0, np.int64), np.ones(n_rows)
    results = core.listed_moments(*arguments, 1)
    expected = logsumexp(log_weights(*arguments[:3]), axis=1)
    np.testing.assert_allclose(results[0], expected, rtol=1e-12)
    np.testing.assert_equal(core.listed_moments(*arguments, 3), results)
