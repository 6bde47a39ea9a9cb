"""The sums over rows and the banded posterior, against dense matrices."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from shoal._native import core
from shoal.additive.training.design import Design, SmoothTerm
from shoal.additive.training.priors import curve_prior, pair_prior
from shoal.supervised.knots import Scale
from shoal.tables.axes import CategoryAxis, NumberAxis

pytestmark = pytest.mark.kernel

AXES = [
    NumberAxis(0, np.array([-1, -0.3, 0, 0.1, 0.5, 2])),
    NumberAxis(1, np.linspace(-1, 1, 4)),
    CategoryAxis(2, np.array([0, 1, 2, 1])),
    NumberAxis(3, np.zeros(1)),
]
PAIRS = [(0, 1), (2, 0), (1, 3)]


def problem(n_rows, n_outputs, usual_share=0):
    """A design, its rows' positions, and the matrix from the nodes to the rows for each term."""
    rng = np.random.default_rng(n_rows)
    coded = rng.normal(size=(n_rows, 4))
    coded[:, 2] = rng.integers(-1, 4, n_rows)
    coded[rng.random(coded.shape) < 0.1] = np.nan
    coded[rng.random(coded.shape) < usual_share] = 0
    positions = tuple(axis.locate(coded).astype(np.float32) for axis in AXES)
    hats = [
        np.maximum(1 - abs(own.astype(float)[:, None] - np.arange(axis.n_nodes)), 0)
        for axis, own in zip(AXES, positions, strict=True)
    ]
    smooths = []
    for axis in AXES:
        places = np.linspace(0, 1, axis.n_values) if isinstance(axis, NumberAxis) else None
        scale = Scale(axis, np.full(axis.n_values, 1 / axis.n_values), places)
        smooths.append(SmoothTerm.start((axis,), curve_prior(scale), n_outputs))
    for first, second in PAIRS:
        own = AXES[first], AXES[second]
        smooths.append(SmoothTerm.start(own, pair_prior(*own, 0.3), n_outputs))
        hats.append(np.einsum("ri,rj->rij", hats[first], hats[second]).reshape(n_rows, -1))
    return Design(smooths, AXES), positions, hats, rng


@pytest.mark.parametrize("n_knots", [1, 2, 7, 256])
def test_locate_is_linear_between_knots_and_flat_beyond(n_knots):
    rng = np.random.default_rng(n_knots)
    knots = np.sort(rng.normal(size=n_knots))
    values = np.r_[2 * rng.normal(size=99), knots]
    expected = np.r_[np.interp(values, knots, np.arange(n_knots)), n_knots]
    np.testing.assert_allclose(core.locate(knots, np.r_[values, np.nan]), expected, atol=1e-12)


@pytest.mark.parametrize(("n_outputs", "usual_share"), [(1, 0), (1, 0.95), (3, 0), (27, 0)])
@pytest.mark.parametrize("n_rows", [1, 17, 1000, 40_001])
def test_the_sums_over_rows(n_rows, n_outputs, usual_share):
    design, positions, hats, rng = problem(n_rows, n_outputs, usual_share)
    matrix, layout = np.hstack(hats), design.layout
    tables, values = (rng.normal(size=(n_outputs, size)) for size in matrix.shape[::-1])
    exact = tuple(own.astype(float) for own in positions)
    for given, error in ((positions, 1e-5), (exact, 1e-12)):
        found = layout.evaluate(tables, given, n_rows, 1)
        np.testing.assert_allclose(found, tables @ matrix.T, atol=error)
        assert (found == layout.evaluate(tables, given, n_rows, 3)).all()
    spread = layout.spread(values, positions, 1)
    np.testing.assert_allclose(spread, values @ matrix, atol=1e-4)
    assert (spread == layout.spread(values, positions, 3)).all()
    grams = layout.gram(values, positions, 3)
    np.testing.assert_allclose(grams[:, ::5], values @ matrix**2, atol=1e-4)
    np.testing.assert_allclose(grams[-1:], layout.gram(values[-1:], positions, 1), atol=1e-9)


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_each_terms_posterior_has_a_free_constant(n_outputs):
    design, positions, hats, rng = problem(300, n_outputs)
    n_variables = design.n_variables.sum()
    weights, precisions = rng.random((n_outputs, 300)), 0.1 + rng.random((n_outputs, n_variables))
    grams = design.layout.gram(weights, positions, 2)
    posterior = core.TermPosterior(design.kernel, grams, precisions, 2)
    to_nodes = design.kernel.to_nodes(np.eye(n_variables)).T
    contrasts = design.kernel.contrasts(np.eye(n_variables)).T
    gradient = rng.normal(size=(n_outputs, n_variables))
    solved, (of_contrasts, of_nodes) = posterior.solve(gradient, 2), posterior.variances(2)

    for output, own in enumerate(weights):
        means = [own @ hat / own.sum() for hat in hats]
        centred = [hat - mean for hat, mean in zip(hats, means, strict=True)]
        gram = block_diag(*(part.T * own @ part for part in centred))
        covariance = np.linalg.inv(
            to_nodes.T @ gram @ to_nodes + contrasts.T * precisions[output] @ contrasts
        )
        less_mean = block_diag(*(np.eye(len(mean)) - mean for mean in means)) @ to_nodes
        np.testing.assert_allclose(solved[output], covariance @ gradient[output], 1e-4, 1e-4)
        for found, linear in ((of_contrasts, contrasts), (of_nodes, less_mean)):
            expected = np.diag(linear @ covariance @ linear.T)
            np.testing.assert_allclose(found[output], expected, 1e-4, 1e-5)


def test_shapes_that_disagree_are_refused():
    design, positions, _, _ = problem(10, 1)
    with pytest.raises(ValueError, match=r"\w"):
        design.layout.spread(np.ones((1, 11)), positions, 1)
    with pytest.raises(ValueError, match=r"\w"):
        design.layout.evaluate(np.ones((1, 3)), positions, 10, 1)
