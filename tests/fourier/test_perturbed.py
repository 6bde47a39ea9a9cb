import numpy as np
import pytest
from scipy import sparse, stats

from reference import fourier as reference
from reference.calculus import finite_differences
from shoal.fourier.kernels.passes import KernelRows, Targets
from shoal.fourier.kernels.perturbed import Perturbation, PerturbedRows
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.gpu.network import Epoch
from shoal.losses import CrossEntropy, Squared, SquaredOnClasses
from shoal.rows.statistics import ColumnStatistics

pytestmark = pytest.mark.kernel


def make(n_rows, shape, dtype=float, loss=None):
    rng, d = np.random.default_rng(0), shape.n_inputs
    X = rng.normal(size=(n_rows, d)) * (rng.random((n_rows, d)) < 0.6)
    targets = Targets(
        loss or CrossEntropy(), rng.integers(shape.n_outputs, size=n_rows), rng.random(n_rows)
    )
    scaling = Scaling(rng.normal(size=d), rng.uniform(0.5, 2, d))
    network = Network(shape, Network.random(shape, np.ones(d), rng).parameters.astype(dtype))
    return X, (X - scaling.shift) * scaling.factor, scaling, targets, network


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("dtype", "error"), [("float32", 3e-4), ("float64", 1e-11)])
@pytest.mark.parametrize(
    ("n_rows", "shape"),
    [(1, Shape(1, 1, 1, 2)), (65, Shape(17, 3, 5, 4)), (1100, Shape(101, 7, 15, 3))],
)
@pytest.mark.parametrize("margin", [0, 0.4])
def test_the_loss_is_that_of_the_moved_rows(form, dtype, error, n_rows, shape, margin):
    X, inputs, scaling, targets, network = make(n_rows, shape, dtype)
    rows = PerturbedRows(form(X), scaling, dtype, 2, targets)
    loss, gradient = rows.loss_and_gradient(network, Perturbation(0, margin, True))
    moved = reference.step_towards_rivals(network, inputs, targets.values, margin)
    expected = reference.loss_and_gradient(network, moved, targets)
    assert loss == pytest.approx(expected[0], rel=error)
    np.testing.assert_allclose(gradient, expected[1], atol=error * abs(expected[1]).max())


@pytest.mark.parametrize("loss", [CrossEntropy(), SquaredOnClasses()], ids=lambda loss: loss.name)
@pytest.mark.parametrize(("noise", "margin"), [(0.3, 0), (0, 0.5), (0.3, 0.5)])
def test_the_gradient_passes_through_the_step(loss, noise, margin):
    X, _, scaling, targets, network = make(70, Shape(5, 2, 3, 3), loss=loss)
    rows, how = PerturbedRows(X, scaling, float, 1, targets), Perturbation(noise, margin, seed=3)
    expected = finite_differences(
        lambda x: rows.loss_and_gradient(Network(network.shape, x), how)[0], network.parameters
    )
    np.testing.assert_allclose(rows.loss_and_gradient(network, how)[1], expected, atol=1e-6)


def test_the_noise_is_normal_and_independent():
    """The mean of cos(w . noise) is exp(-|w|^2 sd^2 / 2), and one unit's gradient reads it out."""
    n, shape = 200_000, Shape(3, 1, 4, 1)
    network = Network(shape, np.zeros(shape.n_parameters))
    network.frequencies[0] = [[1, 0, 0], [0, 3, 0], [2, -2, 0], [0, 1, 1]]
    network.output_weights[:] = network.output_biases[:] = 1
    targets, plain = Targets(Squared(), np.zeros((n, 1))), Scaling(np.zeros(3), np.ones(3))
    rows = PerturbedRows(np.zeros((n, 3)), plain, float, 2, targets)
    expected = np.exp(-(network.frequencies[0] ** 2).sum(axis=1) * 0.5**2 / 2)
    means = [
        Network(shape, rows.loss_and_gradient(network, Perturbation(0.5, seed=s))[1] / n).amplitudes
        for s in (1, 1, 2)
    ]
    np.testing.assert_allclose(means[0][0], expected, atol=stats.norm.isf(1e-5) / (2 * n) ** 0.5)
    assert (means[0] == means[1]).all()
    assert (means[0] != means[2]).all()


@pytest.mark.parametrize("batch_size", [7, 200, 5000])
def test_adam_matches_the_textbook(batch_size):
    shape = Shape(5, 2, 3, 3)
    X, inputs, scaling, targets, network = make(450, shape)
    rng = np.random.default_rng(1)
    order, n_steps = rng.permutation(450), -(-450 // batch_size)
    rates, gains = rng.uniform(0, 0.01, n_steps), rng.uniform(0.5, 2, shape.n_parameters)
    x, mean, square = network.parameters.copy(), 0, 0
    for rate, batch in zip(rates, np.split(order, range(batch_size, 450, batch_size)), strict=True):
        part = Targets(targets.loss, targets.values[batch], targets.weights[batch])
        total = reference.loss_and_gradient(Network(shape, x), inputs[batch], part)[1]
        gradient = (total + len(batch) * 0.01 * x) / min(batch_size, 450)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        x = x - rate * gains * mean / np.sqrt(square)

    state = np.array([network.parameters, 0 * x, 0 * x, gains, 0 * x + 0.01])
    epoch = Epoch(order, batch_size, rates, np.full(n_steps, 0.9), 0.99)
    PerturbedRows(X, scaling, float, 2, targets).run_adam(shape, Perturbation(), epoch, state)
    np.testing.assert_allclose(state[0], x, atol=1e-7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_projection(form):
    X, inputs, scaling, _, _ = make(300, Shape(40, 1, 1, 2))
    directions = np.random.default_rng(1).normal(size=(7, 40))
    plain = Scaling(0 * scaling.shift, scaling.factor)
    projected = KernelRows(form(X), plain, float, 2).project(directions)
    np.testing.assert_allclose(projected, (X * scaling.factor) @ directions.T, atol=1e-12)
    projected = KernelRows(form(X), scaling, float, 2).project(directions)
    np.testing.assert_allclose(projected, inputs @ directions.T, atol=1e-12)


@pytest.mark.parametrize("n_rows", [1, 6, 4099])
def test_float32_column_statistics(n_rows):
    X = make(n_rows, Shape(19, 1, 1, 2))[0].astype(np.float32)
    X[:, 0], X[:, 1], X[:, 2] = 0.1, X[:, 1] + 1e4, X[:, 2] * 1e30
    columns = ColumnStatistics.of(X, None)
    np.testing.assert_allclose(columns.mean, X.mean(axis=0, dtype=float), rtol=1e-9)
    np.testing.assert_allclose(columns.deviation, X.std(axis=0, dtype=float), rtol=1e-9, atol=1e-15)
    assert (columns.low == X.min(axis=0)).all()
    assert (columns.high == X.max(axis=0)).all()
    assert (columns.deviation[0], columns.density) == (0, (X != 0).mean())
