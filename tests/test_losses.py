"""Every offered loss is checked here, so a new one needs at most a value in `PARAMETERS`."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn import metrics

from reference import fourier as reference
from reference.calculus import finite_differences
from shoal import AdditiveRegressor
from shoal.fourier.kernels.passes import KernelRows, Targets
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.losses import (
    CLASSIFICATION_LOSSES,
    REGRESSION_LOSSES,
    ClassificationLoss,
    CrossEntropy,
    Gamma,
    Link,
    Poisson,
    Quantile,
    RegressionLoss,
    ScaledOutputs,
    Squared,
    Tweedie,
    make_loss,
    regression_loss,
)
from shoal.supervised.arguments import open_training_rows
from shoal.supervised.decoding import reported_loss, summed_loss
from shoal.supervised.examples import read_examples

PARAMETERS = {"quantile": 0.8, "power": 1.3}
OFFERED = [
    make_loss(name, choices, PARAMETERS)
    for choices in (REGRESSION_LOSSES, CLASSIFICATION_LOSSES)
    for name in choices
]
LOSSES = [*OFFERED, Tweedie(1), Tweedie(2), ScaledOutputs(Tweedie(1.7), np.array([0.1, 1, 2]))]
each_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: type(loss).__name__)


def problem(loss, n_rows=41):
    """Targets with some zeros if the loss allows them, outputs, and weights."""
    rng = np.random.default_rng(0)
    outputs, weights = rng.normal(size=(n_rows, 3)), rng.uniform(0.5, 2, n_rows)
    if isinstance(loss, ClassificationLoss):
        return rng.integers(3, size=n_rows), outputs, weights
    targets = rng.gamma(2, size=(n_rows, 3))
    if loss.allows(np.zeros(1)).all():
        targets[::4] = 0
    return targets, outputs, weights


@each_loss
def test_the_derivatives_are_those_of_the_value(loss):
    targets, outputs, _ = problem(loss)
    slopes = finite_differences(lambda x: loss.value(targets, outputs + x).sum(axis=1), np.zeros(3))
    np.testing.assert_allclose(loss.gradient(targets, outputs), slopes, rtol=1e-6, atol=1e-6)
    second = finite_differences(lambda x: loss.gradient(targets, outputs + x), np.zeros(3))
    np.testing.assert_allclose(
        loss.curvature(targets, outputs), np.einsum("rkk->rk", second), rtol=1e-6, atol=1e-6
    )


@each_loss
def test_no_constant_beats_the_best_one(loss):
    targets, outputs, weights = problem(loss)

    def total(constant):
        return weights @ loss.value(targets, np.broadcast_to(constant, outputs.shape)).sum(axis=1)

    best = loss.best_constant(targets, weights)
    assert total(best) <= minimize(total, best + 0.1, method="Nelder-Mead", tol=1e-9).fun + 1e-9


@pytest.mark.parametrize("loss", [Squared(), Quantile(0.3), Gamma(), Tweedie()], ids=repr)
def test_a_loss_without_a_closed_form_finds_the_same_constant(loss):
    targets, _, weights = problem(loss)
    found = RegressionLoss.best_constant(loss, targets, weights)
    np.testing.assert_allclose(found, loss.best_constant(targets, weights), atol=1e-12)


@pytest.mark.kernel
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 1e-4)])
@each_loss
def test_the_kernel_agrees_with_the_class(loss, dtype, tolerance):
    values, _, weights = problem(loss, 203)
    rng, shape = np.random.default_rng(1), Shape(5, 3, 4, 3)
    X, network = rng.normal(size=(203, 5)), Network.random(shape, np.ones(5), rng)
    network = Network(shape, network.parameters.astype(dtype))
    targets = Targets(loss, values, weights)
    rows = KernelRows(X, Scaling(np.zeros(5), np.ones(5)), dtype, 2, targets=targets)
    found, gradient = rows.loss_and_gradient(network)
    expected, expected_gradient = reference.loss_and_gradient(network, X, targets)
    assert found == pytest.approx(expected, rel=tolerance)
    np.testing.assert_allclose(
        gradient, expected_gradient, rtol=0, atol=tolerance * abs(expected_gradient).max()
    )


@pytest.mark.parametrize(
    ("loss", "power"), [(Squared(), 0), (Poisson(), 1), (Tweedie(1.3), 1.3), (Gamma(), 2)]
)
def test_a_deviance_is_half_of_scikit_learns(loss, power):
    targets, outputs, _ = problem(loss)
    means = loss.link.predictions(outputs)
    expected = metrics.mean_tweedie_deviance(targets.ravel(), means.ravel(), power=power)
    assert 2 * loss.value(targets, outputs).mean() == pytest.approx(expected, rel=1e-12)


def test_the_pinball_loss_and_the_cross_entropy_are_scikit_learns():
    targets, outputs, _ = problem(Quantile(0.8))
    expected = metrics.mean_pinball_loss(targets, outputs, alpha=0.8)
    assert Quantile(0.8).value(targets, outputs).mean() == pytest.approx(expected)
    classes, outputs, _ = problem(CrossEntropy())
    expected = metrics.log_loss(classes, softmax(outputs, axis=1))
    assert CrossEntropy().value(classes, outputs).mean() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("absolute", {}, "loss must be one of 'squared'"),
        ("quantile", {"quantile": None}, "needs a quantile"),
        ("quantile", {"quantile": 0}, "above 0"),
        ("quantile", {"quantile": 90}, "under 1"),
        ("tweedie", {"power": 2.5}, "from 1 to 2"),
        ("tweedie", {"power": "1.5"}, "power must be a finite number"),
    ],
)
def test_a_bad_choice_is_named(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        make_loss(name, REGRESSION_LOSSES, arguments)


@dataclass(frozen=True)
class PseudoHuber(RegressionLoss):
    """A newcomer's loss, whose parameter is in the target's unit. It has no kernel."""

    name = "pseudo_huber"
    link = Link.IDENTITY
    delta: float

    def standardised(self, scale):
        return PseudoHuber(self.delta / scale)

    def value(self, targets, outputs):
        return self.delta * (np.hypot(self.delta, outputs - targets) - self.delta)

    def gradient(self, targets, outputs):
        return self.delta * (outputs - targets) / np.hypot(self.delta, outputs - targets)

    def curvature(self, targets, outputs):
        return (self.delta / np.hypot(self.delta, outputs - targets)) ** 3


REGRESSION = [loss for loss in OFFERED if isinstance(loss, RegressionLoss)]


@pytest.mark.parametrize("loss", [*REGRESSION, PseudoHuber(300.0)], ids=lambda loss: loss.name)
def test_a_reported_loss_is_in_the_targets_unit(loss):
    rng = np.random.default_rng(0)
    X, y, outputs = rng.normal(size=(99, 2)), 1000 * rng.gamma(2, size=99), rng.normal(size=(99, 1))
    examples = read_examples(*open_training_rows(X, y, None, n_threads=1), loss)
    block, links = examples.rows.block, outputs * examples.target_scale + examples.target_shift
    expected = loss.metric_factor * loss.value(y[:, None], links).mean()
    found = reported_loss(examples, block, summed_loss(examples, block, outputs))
    assert found == pytest.approx(expected**0.5 if isinstance(loss, Squared) else expected)


def test_a_robust_loss_keeps_its_parameter_in_the_targets_unit():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(600, 1))
    y = 50 * x[:, 0] + rng.normal(size=600) + 1000 * (rng.random(600) < 0.05)
    with pytest.warns(UserWarning, match="outlier"):
        model = AdditiveRegressor()._fit(x, y, None, PseudoHuber(1.0), None)
    assert abs(model.predict(x) - 50 * x[:, 0]).mean() < 1


def test_a_parameter_of_another_loss_is_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="ignores power=1.2"):
        regression_loss({"loss": "poisson", "power": 1.2, "quantile": None})
