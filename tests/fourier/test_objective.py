from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from reference import fourier as reference
from reference.calculus import finite_differences
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.network import Shape
from shoal.fourier.settings import Penalties
from shoal.fourier.training.objective import Objective
from shoal.fourier.training.training_set import TrainingSet
from shoal.losses import CrossEntropy, Squared, SquaredOnClasses
from shoal.rows.opening import open_rows
from shoal.rows.statistics import ColumnStatistics

FORMS = [np.asarray, sparse.csr_array]


def prepare(X, targets, scale="columns"):
    rng = np.random.default_rng(0)
    rows = open_rows(X, targets.values, targets.weights, n_threads=1)
    return TrainingSet.of(rows, targets.loss, scale=scale, dtype="float64", rng=rng)


def make_table(n_rows, n_columns, density=0.4):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)
    X[:, 0] += 20
    return X, rng.integers(3, size=n_rows), rng.integers(4, size=n_rows).astype(float)


@pytest.mark.kernel
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("loss", [CrossEntropy(), SquaredOnClasses()])
@pytest.mark.parametrize(("n_columns", "scale"), [(3, "columns"), (5, "shared"), (60, None)])
def test_value_and_gradient(form, loss, n_columns, scale):
    X, labels, weights = make_table(90, n_columns)
    targets = Targets(loss, labels, weights)
    data = prepare(form(X), targets, scale)
    objective = Objective(data, Shape(n_columns, 2, 2, 3), Penalties(1.5, 0.7))
    x = objective.start(np.random.default_rng(1))
    value, gradient = objective(x)

    network = objective.network(x)
    total = reference.loss_and_gradient(
        network, (X - data.scaling.shift) * data.scaling.factor, targets
    )[0]
    total += 1.5 / 2 * (network.frequencies**2).sum()
    total += 0.7 / 2 * ((network.amplitudes**2).sum() + (network.output_weights**2).sum())
    assert value == pytest.approx(total / weights.sum(), rel=1e-12)
    np.testing.assert_allclose(
        gradient, finite_differences(lambda x: objective(x)[0], x), atol=1e-7
    )


@pytest.mark.parametrize("form", FORMS)
def test_weights_count_as_repeated_rows(form):
    X, labels, weights = make_table(50, 4)
    rows = np.arange(50).repeat(weights.astype(int))
    results = []
    for data in (
        prepare(form(X), Targets(CrossEntropy(), labels, weights)),
        prepare(form(X[rows]), Targets(CrossEntropy(), labels[rows])),
    ):
        objective = Objective(data, Shape(4, 3, 2, 3), Penalties(2.0, 2.0))
        results.append(np.hstack(objective(objective.start(np.random.default_rng(1)))))
    np.testing.assert_allclose(*results, atol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_column_statistics_over_several_blocks(form):
    X, _, weights = make_table(30_000, 30)
    X[:, 1], X[:, 2], X[:, 3] = 0.1, X[:, 2] + 1e9, -X[:, 3]
    X[weights == 0, 1] = 7  # Rows without weight do not count.
    columns = ColumnStatistics.of(form(X), weights)
    mean = np.average(X, axis=0, weights=weights)
    np.testing.assert_allclose(columns.mean, mean, rtol=1e-11)
    deviation = np.average((X - mean) ** 2, axis=0, weights=weights) ** 0.5
    np.testing.assert_allclose(columns.deviation, deviation, rtol=1e-7, atol=1e-12)
    assert columns.deviation[1] == 0
    assert columns.density == (X[weights > 0] != 0).mean()


@pytest.mark.parametrize("size", [1e-200, 1e-12, 1e200])
def test_a_column_of_any_size_is_information(size):
    columns = ColumnStatistics.of(
        np.array([[0.1, 0.3, 1], [0.1, 0.1 + 0.2, 2], [0.1, 0.3, 3]]) * [1, 1, size], None
    )
    np.testing.assert_allclose(columns.deviation, [0, 0, size * (2 / 3) ** 0.5])


def test_the_pass_is_chosen_from_the_density():
    for form, density, expected in [
        (np.asarray, 0.1, True),
        (np.asarray, 0.7, False),
        (sparse.csr_array, 1, True),
    ]:
        X, labels, _ = make_table(50, 200, density)
        data = prepare(form(X), Targets(CrossEntropy(), labels))
        data.loss_and_gradient(data.random_network(Shape(200, 1, 1, 3), np.random.default_rng(0)))
        assert data.rows.block.cached("plain", None).is_sparse == expected


@pytest.mark.parametrize("form", FORMS)
def test_the_preconditioner_damps_the_leading_direction(form):
    X, labels, _ = make_table(2000, 100)
    X[:, 10:40] += X[:, [5]]
    preconditioner = prepare(form(X), Targets(Squared(), labels), None).preconditioner
    leading = np.linalg.eigh(np.cov(X.T))[1][:, -1]
    found = preconditioner.directions[:, preconditioner.gains.argmin()]
    assert abs(leading @ found) == pytest.approx(1, abs=1e-3)


def test_a_quadratic_start_is_even_round_the_mean_and_has_the_right_gradient():
    X, y, _ = make_table(40, 5)
    data = replace(prepare(X, Targets(CrossEntropy(), y)), is_start_quadratic=True)
    objective = Objective(data, Shape(5, 3, 4, 3), Penalties(0.5, 0.2))
    x = objective.start(np.random.default_rng(0))
    rows = data.centre + np.outer([1, -1, 0], np.arange(5))
    ahead, behind, middle = reference.forward(objective.network(x), rows)[2]
    np.testing.assert_allclose([ahead, middle], [behind, np.zeros(3)], atol=1e-9)
    wanted = finite_differences(lambda own: objective(own)[0], x)
    np.testing.assert_allclose(objective(x)[1], wanted, atol=1e-6)
