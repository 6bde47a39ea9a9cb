"""The members' kernels, against a float64 model."""

import numpy as np
import pytest

from reference import members as reference
from shoal._native import core
from shoal.losses import CrossEntropy, Poisson, Quantile, Squared
from shoal.neural.ensemble import Architecture, Ensemble
from shoal.tables.axes import CategoryAxis, NumberAxis

pytestmark = pytest.mark.kernel

N_NODES, N_WAVES, N_ROWS = 7, 3, 150
SETTINGS = {"momentum": 0.8, "square": 0.9, "average": 0.7, "dropout": 0.25, "smoothing": 0.1}


def setting(n_curves, levels, widths, n_outputs):
    rng = np.random.default_rng(0)
    slots = [NumberAxis(0, np.arange(N_NODES - 1.0))] * n_curves
    slots += [CategoryAxis(0, np.arange(count)) for count in levels]
    positions = rng.uniform(-0.5, [axis.n_nodes - 0.5 for axis in slots], (N_ROWS, len(slots)))
    return Architecture(slots, N_NODES, widths, n_outputs), positions.astype(np.float32), rng


def random_vectors(architecture, n_curve_rows, count, rng):
    return rng.normal(0, 0.4, (count, len(architecture.zeros(n_curve_rows)))).astype(np.float32)


@pytest.mark.parametrize(
    "shape",
    [(1, [], (16,), 1), (0, [3], (32, 16), 3), (5, [2, 9], (96, 64), 17), (33, [], (48,), 1)],
)
def test_outputs(shape):
    architecture, positions, rng = setting(*shape)
    weights = random_vectors(architecture, N_NODES, 3, rng)
    found = Ensemble(architecture, weights).outputs(np.tile(positions, (30, 1)), 2)
    assert (found[:N_ROWS] == found[-N_ROWS:]).all()
    for member, own in enumerate(weights.astype(float)):
        expected = reference.outputs(architecture, own, positions)
        np.testing.assert_allclose(found[:N_ROWS, member], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "loss"),
    [
        ((1, [], (16,), 1), Squared()),
        ((0, [3], (32, 16), 3), CrossEntropy()),
        ((5, [2, 9], (96, 64), 1), CrossEntropy()),
        ((2, [4], (16, 16), 1), Poisson()),
        ((2, [4], (16, 16), 1), Quantile(0.2)),
    ],
)
def test_a_step_follows_the_gradient_and_adams_rule(shape, loss):
    architecture, positions, rng = setting(*shape)
    start = random_vectors(architecture, N_WAVES, 2, rng)
    speeds, decays = rng.random((2, start.shape[1]), np.float32)
    width = architecture.parts(start[0], N_WAVES).curves.shape[1]
    waves = rng.normal(size=(N_NODES, N_WAVES)).astype(np.float32)
    base = rng.normal(size=(N_NODES, width)).astype(np.float32)
    targets = rng.integers(max(shape[-1], 2), size=N_ROWS).astype(np.float32)
    weights, rows = rng.random(N_ROWS, np.float32), rng.integers(N_ROWS, size=(2, 100))
    offsets = rng.random(N_ROWS, np.float32)
    seeds, rates = np.array([5, 6], np.uint32), np.array([0.01], np.float32)
    recipe = core.NetworkRecipe(waves, base, speeds, decays, 100, *SETTINGS.values())

    def stepped(n_threads, rows=rows):
        state = np.stack([start, 0 * start, 0 * start + 1e-4, start], axis=1)
        arguments = positions, targets, weights, offsets, loss.kernel(), rows, rates, seeds
        flat = state.reshape(8, -1)
        core.train_networks(architecture.kernel(), recipe, *arguments, flat, n_threads)
        return state

    def mean_loss(parameters):
        curves = base + waves @ parameters[: N_WAVES * width].reshape(N_WAVES, width)
        own, batch = np.r_[curves.ravel(), parameters[N_WAVES * width :]], rows[1]
        seed = int(reference.mix(seeds[1]))
        found = reference.outputs(architecture, own, positions[batch], SETTINGS["dropout"], seed)
        found[:, 0] += offsets[batch]
        each = reference.losses(loss, targets[batch], found, SETTINGS["smoothing"])
        return np.mean(weights[batch] * each)

    state = stepped(1)
    assert (state == stepped(2)).all()
    (parameters, means, squares, average), before = state[1], start[1].astype(float)
    gradient = means / (1 - SETTINGS["momentum"])
    for part in np.array_split(np.arange(len(before)), 40):
        direction = np.zeros(len(before))
        direction[part] = rng.normal(size=len(part))
        rise = mean_loss(before + 1e-7 * direction) - mean_loss(before - 1e-7 * direction)
        scale = abs(gradient * direction).sum()
        assert gradient @ direction == pytest.approx(rise / 2e-7, abs=1e-4 * scale + 1e-6)
    np.testing.assert_allclose(squares, 0.9e-4 + 0.1 * gradient**2, 1e-4)
    expected = before - 0.01 * (speeds * means / np.sqrt(squares) + decays * before)
    np.testing.assert_allclose(parameters, expected, atol=1e-6)
    np.testing.assert_allclose(average, 0.7 * before + 0.3 * expected, atol=1e-6)
    with pytest.raises(ValueError, match="no such row"):
        stepped(1, rows + N_ROWS)
