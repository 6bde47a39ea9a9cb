import numpy as np
import pytest
from scipy import sparse

from reference import fourier as reference
from shoal._native import core
from shoal.fourier.kernels.passes import KernelRows, Targets
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.losses import CrossEntropy, Squared, SquaredOnClasses

pytestmark = pytest.mark.kernel

FORMS = ["dense", "indexed", "csr"]
TOLERANCE = {"float32": 2e-5, "float64": 1e-13}  # of the largest entry


def make_rows(form, X, dtype, targets=None, scaling=None, n_threads=2):
    scaling = scaling or Scaling(np.zeros(X.shape[1]), np.ones(X.shape[1]))
    table = sparse.csr_array(X) if form == "csr" else X
    return KernelRows(
        table, scaling, dtype, n_threads, targets=targets, as_sparse=form == "indexed"
    )


def make_problem(n_rows, shape, dtype, density=0.3, seed=0):
    rng = np.random.default_rng(seed)
    size = (n_rows, shape.n_inputs)
    X = rng.normal(size=size) * (rng.random(size) < density)
    network = Network.random(shape, np.full(shape.n_inputs, density or 1), rng)
    network.output_biases[:] = rng.normal(size=shape.n_outputs)
    labels = rng.integers(shape.n_outputs, size=n_rows)
    return X, Network(shape, network.parameters.astype(dtype)), Targets(CrossEntropy(), labels)


def assert_matches(rows, network, X, targets):
    tolerance = TOLERANCE[network.parameters.dtype.name]
    loss, gradient = rows.loss_and_gradient(network)
    expected_loss, expected = reference.loss_and_gradient(network, X, targets)
    assert loss == pytest.approx(expected_loss, rel=tolerance)
    np.testing.assert_allclose(gradient, expected, rtol=0, atol=tolerance * abs(expected).max())
    outputs = reference.forward(network, X)[2]
    np.testing.assert_allclose(rows.predict(network), outputs, atol=tolerance * abs(outputs).max())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("kind", ["labels", "squared labels", "values"])
@pytest.mark.parametrize(
    ("n_rows", "shape"),
    [
        (1, Shape(1, 1, 1, 2)),
        (63, Shape(3, 2, 3, 1)),
        (64, Shape(64, 4, 4, 3)),
        (65, Shape(65, 7, 1, 17)),
        (513, Shape(17, 1, 41, 2)),
        (1100, Shape(301, 10, 15, 10)),
        (200, Shape(47, 3, 59, 5)),
    ],
)
def test_matches_numpy(form, dtype, kind, n_rows, shape):
    X, network, targets = make_problem(n_rows, shape, dtype)
    rng = np.random.default_rng(1)
    weights = rng.integers(4, size=n_rows) / 2 if n_rows % 2 and n_rows > 1 else None
    values = rng.normal(size=(n_rows, shape.n_outputs)) if kind == "values" else targets.values
    loss = {"labels": CrossEntropy, "squared labels": SquaredOnClasses, "values": Squared}[kind]()
    targets = Targets(loss, values, weights)
    assert_matches(make_rows(form, X, dtype, targets), network, X, targets)


@pytest.mark.parametrize("form", ["indexed", "csr"])
@pytest.mark.parametrize(
    ("n_rows", "n_inputs", "density"), [(70, 9, 0), (40, 70_000, 2e-4), (600, 300, 1)]
)
def test_empty_wide_and_full_sparse_rows(form, n_rows, n_inputs, density):
    X, network, targets = make_problem(n_rows, Shape(n_inputs, 2, 3, 2), "float64", density)
    assert_matches(make_rows(form, X, "float64", targets), network, X, targets)


@pytest.mark.parametrize("form", FORMS)
def test_scaling_happens_before_rounding(form):
    X, network, targets = make_problem(150, Shape(5, 3, 2, 3), "float32")
    scaling = Scaling(np.array([1e9, 0, 0.5, 0, 0]), np.array([1, 1e-3, 2, 0, 1e60]))
    raw = X * [1, 1e3, 1, 1, 1e-60] + [1e9, 0, 0, 0, 0]
    rows = make_rows(form, raw, "float32", targets, scaling)
    assert_matches(rows, network, (raw - scaling.shift) * scaling.factor, targets)


@pytest.mark.parametrize("form", ["dense", "indexed"])
@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: X[::-1, ::-1],
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: np.broadcast_to(X[0], X.shape),
        lambda X: np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
    ],
)
def test_any_memory_layout(form, arrange):
    X, network, targets = make_problem(100, Shape(70, 3, 2, 3), "float64")
    X = arrange(X)
    assert_matches(make_rows(form, X, "float64", targets), network, X.astype(float), targets)


@pytest.mark.parametrize("form", FORMS)
def test_threads_do_not_change_a_bit(form):
    X, network, targets = make_problem(9000, Shape(40, 5, 8, 4), "float32")
    one, two, seven = (
        make_rows(form, X, "float32", targets, n_threads=n).loss_and_gradient(network)
        for n in (1, 2, 7)
    )
    assert one[0] == two[0] == seven[0]
    np.testing.assert_array_equal(one[1], two[1])
    np.testing.assert_array_equal(one[1], seven[1])


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("size", [3, 100, 900, 4e3, 1e5, 1e6, 1e9, 1e30])
def test_sine_and_cosine_are_accurate_at_any_size(dtype, size):
    z = np.random.default_rng(0).uniform(-size, size, 5000).astype(dtype)
    cosine = Network(Shape(1, 1, 1, 1), np.array([1, 0, 1, 1, 0], dtype))
    tolerance = 3 * np.finfo(dtype).eps
    outputs = make_rows("dense", z[:, None], dtype).predict(cosine)
    np.testing.assert_allclose(outputs[:, 0], np.cos(z.astype(float)), rtol=0, atol=tolerance)

    # On one row, with weights of 1, each phase's gradient is the residual times minus a sine.
    network = Network(Shape(1, 1, len(z), 1), np.zeros(3 * len(z) + 2, dtype))
    network.frequencies[0, :, 0], network.amplitudes[:], network.output_weights[:] = z, 1, 1
    rows = make_rows("dense", np.ones((1, 1)), dtype, Targets(Squared(), np.zeros((1, 1))))
    gradient = Network(network.shape, rows.loss_and_gradient(network)[1])
    sines = -gradient.phases[0] / gradient.output_biases[0]
    np.testing.assert_allclose(sines, np.sin(z.astype(float)), rtol=0, atol=tolerance)


def test_huge_scores_give_a_finite_cross_entropy():
    X, network, targets = make_problem(100, Shape(4, 3, 2, 3), "float32")
    network.output_biases[:] = [1e4, 0, -1e4]
    assert_matches(make_rows("dense", X, "float32", targets), network, X, targets)


def test_the_kernels_refuse_what_would_read_out_of_bounds():
    X, network, _ = make_problem(10, Shape(4, 3, 2, 3), "float64")
    for targets, message in [
        (Targets(CrossEntropy(), np.full(10, 3)), "labels must lie"),
        (Targets(CrossEntropy(), np.zeros(9, int)), "labels must have"),
        (Targets(Squared(), np.zeros((10, 2))), "values must be"),
        (Targets(Squared(), np.zeros((10, 3)), np.ones(3)), "weights must have"),
    ]:
        with pytest.raises(ValueError, match=message):
            make_rows("dense", X, "float64", targets).loss_and_gradient(network)
    with pytest.raises(ValueError, match="one column for each input"):
        make_rows("dense", X[:, :3], "float64").predict(network)
    scaling = core.Scaling(np.zeros(4), np.ones(4))
    for starts, columns in [([0, 1], [4]), ([0, 2], [0]), ([1, 0], [0])]:
        with pytest.raises(ValueError, match="malformed"):
            core.Rows64.csr(4, starts, columns, np.ones(1), scaling, True, 1)
