"""The card's network against NumPy's and the CPU's, and whole fits on it."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_friedman1

import shoal
from reference import fourier as reference
from shoal import FourierClassifier, FourierRegressor
from shoal.fourier.kernels.on_gpu import GpuRows
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.kernels.perturbed import Perturbation, PerturbedRows
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.gpu import network as kernels
from shoal.gpu.network import Epoch
from shoal.losses import CrossEntropy, Squared, SquaredOnClasses


def problem(n_rows, shape, loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, shape.n_inputs))
    values = rng.integers(shape.n_outputs, size=n_rows)
    if isinstance(loss, Squared):
        values = rng.normal(size=(n_rows, shape.n_outputs))
    start = Network.random(shape, np.ones(shape.n_inputs), rng)
    start.output_biases[:] = rng.normal(size=shape.n_outputs)
    weights = rng.random(n_rows) * (np.arange(n_rows) != 1)
    return X, Targets(loss, values, weights), Network(shape, start.parameters.astype(np.float32))


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=0, atol=3e-5 * np.max(abs(wanted)) + 1e-7)


@pytest.mark.parametrize("loss", [Squared(), SquaredOnClasses(), CrossEntropy()], ids=repr)
@pytest.mark.parametrize(
    ("n_rows", "sizes"),
    [
        (1, (1, 1, 1, 2)),
        (64, (64, 16, 4, 16)),
        (65, (1, 3, 43, 2)),
        (333, (67, 65, 2, 70)),
        (1001, (17, 1, 5, 3)),
    ],
)
@pytest.mark.parametrize("most_scratch", [2**25, 4000])
def test_the_gradient_is_numpys(device, loss, n_rows, sizes, most_scratch):
    X, targets, network = problem(n_rows, Shape(*sizes), loss)
    scaling = Scaling(X[0] / 2, np.linspace(0.5, 2, X.shape[1]))
    wanted = reference.loss_and_gradient(network, (X - scaling.shift) * scaling.factor, targets)
    rows = GpuRows(
        device, sparse.csr_array(X) if n_rows == 65 else X, scaling, targets, most_scratch
    )
    for _ in range(2):  # Nothing is left over from the first call.
        for found, right in zip(
            rows.loss_and_gradient(network, Perturbation()), wanted, strict=True
        ):
            assert_close(found, right)


def test_blocks_on_several_threads_share_their_scratch(device):
    blocks = [problem(n_rows, Shape(5, 3, 4, 2), Squared()) for n_rows in range(200, 208)]
    on_card = [GpuRows(device, X, Scaling.identity(5), targets) for X, targets, _ in blocks]
    n_before = len(kernels._SCRATCH)

    def check(rows, block):
        X, targets, network = block
        wanted = reference.loss_and_gradient(network, X, targets)[1]
        for _ in range(20):
            assert_close(rows.loss_and_gradient(network, Perturbation())[1], wanted)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, on_card, blocks))
    assert len(kernels._SCRATCH) <= n_before + 1


def test_the_margins_step_is_numpys(device):
    X, targets, network = problem(101, Shape(70, 5, 27, 4), CrossEntropy())
    moved = reference.step_towards_rivals(network, X, targets.values, 0.7)
    rows = GpuRows(device, X, Scaling.identity(70), targets)
    found = rows.loss_and_gradient(network, Perturbation(margin=0.7, is_step_constant=True))
    for own, right in zip(found, reference.loss_and_gradient(network, moved, targets), strict=True):
        assert_close(own, right)


def test_the_noise_is_normal_independent_and_fixed_by_its_seed(device):
    """For x ~ N(0, s^2 I), cos(w.x) has a mean of exp(-s^2 |w|^2 / 2)."""
    n_rows, network = 50_000, Network.zeros(Shape(3, 4, 1, 1), np.float32)
    network.frequencies[:, 0] = [[1, 0, 0], [1, 1, 0], [0, 2, -2], [1, 1, 1]]
    network.amplitudes[:] = 1
    targets = Targets(Squared(), -np.ones((n_rows, 1)))
    rows = GpuRows(device, np.zeros((n_rows, 3)), Scaling.identity(3), targets)
    first, again, other = (
        rows.loss_and_gradient(network, Perturbation(0.6, seed=seed))[1] for seed in (5, 5, 6)
    )
    means = Network(network.shape, first).output_weights.ravel() / n_rows
    np.testing.assert_allclose(means, np.exp(-0.18 * np.array([1, 2, 8, 3])), atol=0.012)
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize("batch_size", [1, 33, 1000])
def test_an_epoch_is_the_cpus(device, batch_size):
    shape, rng = Shape(9, 3, 5, 4), np.random.default_rng(1)
    X, targets, network = problem(100, shape, CrossEntropy())
    pairs, multiples = rng.integers(100, size=(100, 2)), rng.normal(size=100)
    jittered = X + multiples[:, None] * (X[pairs[:, 0]] - X[pairs[:, 1]])
    n_steps, scaling = -(-90 // batch_size), Scaling.identity(9)
    rates, momenta = rng.uniform(0, 0.01, n_steps), rng.uniform(0.5, 0.9, n_steps)
    epoch = Epoch(rng.permutation(100)[:90], batch_size, rates, momenta, 0.99)
    wanted = np.vstack([network.parameters, rng.random((4, shape.n_parameters))], dtype=np.float32)
    found, step = wanted.copy(), Perturbation(margin=0.2, is_step_constant=True)
    loss = PerturbedRows(jittered, scaling, np.float32, 1, targets).run_adam(
        shape, step, epoch, wanted
    )
    rows = GpuRows(device, X, scaling, targets)
    assert_close(rows.run_adam(shape, step, epoch, found, (pairs, multiples)), loss)
    assert_close(found, wanted)


@pytest.mark.parametrize(
    "settings",
    [
        {"callback": lambda step: step.iteration == 12},
        {
            "solver": "adam",
            "max_iter": 3,
            "margin": 0.3,
            "neighbour_noise": 0.5,
            "n_components": 20,
        },
    ],
)
def test_a_fit_is_the_cpus_and_its_file_needs_no_card(device, tmp_path, run_python, settings):
    X, y = load_digits(return_X_y=True)
    settings = settings | {"frequency_penalty": 1, "amplitude_penalty": 1, "random_state": 0}
    cpu, gpu = (FourierClassifier(8, 3, **settings, device=own).fit(X, y) for own in ("cpu", "gpu"))
    np.testing.assert_allclose(gpu.predict_proba(X), cpu.predict_proba(X), atol=0.01)
    assert not np.array_equal(gpu.network_.parameters, cpu.network_.parameters)
    shoal.save(gpu, tmp_path / "a.shoal")
    code = "import shoal; print(shoal.load('a.shoal').predict([[0] * 64])[0])"
    done = run_python("-c", code, PYOPENCL_CTX="none")
    assert int(done.stdout) == gpu.predict(np.zeros((1, 64)))[0]


@pytest.mark.filterwarnings("ignore:L-BFGS reached max_iter")
def test_the_command_searches_and_prunes_on_the_card(device, run, monkeypatch):
    monkeypatch.setattr("shoal.fourier.training.trials._TRIAL_STEPS", 16)
    monkeypatch.setattr("shoal.fourier.training.trials._FINAL_STEPS", 64)
    monkeypatch.setattr("shoal.fourier.training.trials._LONGER_ITERATIONS", ())
    monkeypatch.setattr("shoal.fourier.training.training_set._plain_pass", None)
    monkeypatch.setattr("shoal.fourier.training.adam.PerturbedRows", None)
    X, y = make_friedman1(150, 5, noise=1, random_state=0)
    X = pd.DataFrame(X, columns=[*"abcde"])
    X.assign(y=y).to_csv("a.csv", index=False)
    line = "fit a.csv --target y -o a.shoal --device gpu --json"
    monkeypatch.setattr("shoal.fourier.settings._AUTO_ITERATIONS", 100)
    assert json.loads(run(f"{line} --prune 0.05"))["parameters"] < 500
    assert shoal.load("a.shoal").score(X, y) > 0.7
    assert "needs --model fourier" in run(line, fails=True)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (FourierClassifier(dtype="float64"), "dtype='float64'"),
        (FourierClassifier(margin=0.1), "a margin with solver='lbfgs'"),
        (FourierRegressor(loss="poisson"), "loss='poisson'"),
        (FourierRegressor(loss="quantile", quantile=0.5), "loss='quantile'"),
    ],
)
def test_what_the_card_lacks_is_refused_by_name(model, name):
    with pytest.raises(ValueError, match=f"does not take {name}"):
        model.set_params(device="gpu").fit(np.eye(20), np.arange(20) % 2)
