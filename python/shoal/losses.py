"""One object for each loss. It holds all that a model needs to know about that loss.

`outputs` is always a matrix of rows by outputs, on the scale of the link. `targets` is a matrix of
the same shape for a regression loss, and a vector of class numbers for a classification loss.

docs/extending.md shows how to add a loss.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from enum import StrEnum
from typing import ClassVar, TypeVar

import numpy as np
from scipy.special import log_softmax, softmax, xlogy

from shoal._checks import Array, check_choice, check_number
from shoal._native import core
from shoal._warnings import warn

_LARGEST_LOG = 300.0


class Link(StrEnum):
    """How a model's outputs are related to what it predicts."""

    IDENTITY = "identity"
    LOG = "log"
    SOFTMAX = "softmax"

    def predictions(self, outputs: Array) -> Array:
        """The inverse of the link."""
        if self is Link.LOG:
            return np.exp(outputs)
        if self is Link.SOFTMAX:
            return softmax(outputs, axis=1)
        return outputs


@dataclass(frozen=True)
class Loss(ABC):
    """A subclass has at most one field. The estimators take it as an argument of the same name."""

    name: ClassVar[str]  # as users give it, and as cpp/shoal/losses.cc knows it
    link: ClassVar[Link]

    @abstractmethod
    def value(self, targets: Array, outputs: Array) -> Array:
        """A matrix whose rows add up to each row's loss, which is 0 for a perfect prediction."""

    @abstractmethod
    def gradient(self, targets: Array, outputs: Array) -> Array:
        """The derivative of each row's loss with respect to each of its outputs."""

    @abstractmethod
    def curvature(self, targets: Array, outputs: Array) -> Array:
        """The second derivatives, in the shape of `gradient`, for fits by Newton's method."""

    @abstractmethod
    def best_constant(self, targets: Array, weights: Array | None) -> Array:
        """The outputs with the least loss, among those that are the same for every row."""

    @abstractmethod
    def validation_errors(self, targets: Array, outputs: Array) -> Array:
        """Two errors for each row: the one that users see, and a smooth one to compare fits by."""

    @property
    def parameters(self) -> dict[str, float]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def parameter(self) -> float:
        """The one field's value as the kernel takes it, or 0 if there is no field."""
        return next(iter(self.parameters.values()), 0.0)

    def kernel(self) -> core.Loss:
        """The same loss in the C++ core."""
        return core.Loss(self.name, self.parameter, np.empty(0))


class RegressionLoss(Loss):
    """A loss on numbers. It is a sum over the outputs, each of which has its own target."""

    metric_factor: ClassVar[int] = 1  # from the mean `value` to the `metric`

    @property
    def metric(self) -> str:
        """What reports call its mean."""
        return f"{self.name} loss"

    @property
    def statistic(self) -> str:
        """What a model with this loss predicts, in words that can come before "of the targets"."""
        return f"{self.name} estimate"

    def standardised(self, scale: float) -> "RegressionLoss":
        """For targets divided by this. Only a parameter in the targets' unit needs to change."""
        return self

    @property
    def allowed_targets(self) -> str:
        """What `allows` asks for, in words that can follow "the targets must be"."""
        return "finite"

    def allows(self, targets: Array) -> Array:
        """Whether each of these finite targets is one that the loss can take."""
        return np.ones(targets.shape, bool)

    def best_constant(self, targets: Array, weights: Array | None) -> Array:
        """Bisects on the gradient. A subclass that knows a closed form gives that instead."""
        if self.link is Link.LOG:
            low, high = np.full((2, targets.shape[1]), [[-_LARGEST_LOG], [_LARGEST_LOG]])
        else:
            low, high = targets.min(axis=0), targets.max(axis=0)
        for _ in range(64):
            middle = (low + high) / 2
            slopes = self.gradient(targets, np.broadcast_to(middle, targets.shape))
            is_past = np.average(slopes, axis=0, weights=weights) > 0
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        return (low + high) / 2

    def validation_errors(self, targets: Array, outputs: Array) -> Array:
        """Both are twice the mean over the outputs, which for `Squared` is the squared error."""
        errors = (2 * self.value(targets, outputs)).mean(axis=1)
        return np.array([errors, errors])


class ClassificationLoss(Loss):
    """A loss on classes. There is one output for each, and the largest names the prediction."""

    def validation_errors(self, targets: Array, outputs: Array) -> Array:
        """Whether the class is wrong, and the Brier score, which no one mistake can dominate."""
        misses = self.link.predictions(outputs) - _one_hot(targets, outputs.shape[1])
        return np.array([outputs.argmax(axis=1) != targets, (misses**2).sum(axis=1)])


REGRESSION_LOSSES: dict[str, type[RegressionLoss]] = {}
CLASSIFICATION_LOSSES: dict[str, type[ClassificationLoss]] = {}

AnyLoss = TypeVar("AnyLoss", bound=Loss)


def offered(kind: type[AnyLoss]) -> type[AnyLoss]:
    """Lets users ask for this loss by its name, in the estimators and in `shoal fit`."""
    if issubclass(kind, RegressionLoss):
        REGRESSION_LOSSES[kind.name] = kind
    elif issubclass(kind, ClassificationLoss):
        CLASSIFICATION_LOSSES[kind.name] = kind
    return kind


def make_loss(
    name: object, choices: Mapping[str, type[AnyLoss]], arguments: Mapping[str, object]
) -> AnyLoss:
    """The loss of this name. It takes its parameter from `arguments`, and ignores the others."""
    check_choice("loss", name, choices)
    kind = choices[str(name)]
    own = {field.name: arguments.get(field.name, field.default) for field in fields(kind)}
    for parameter, value in own.items():
        if value is None or value is MISSING:
            raise ValueError(f"the {name} loss needs a {parameter}")
    return kind(**own)


def regression_loss(arguments: Mapping[str, object]) -> RegressionLoss:
    """The loss that a regressor's arguments ask for."""
    loss = make_loss(arguments["loss"], REGRESSION_LOSSES, arguments)
    for field in (field for kind in REGRESSION_LOSSES.values() for field in fields(kind)):
        given = arguments.get(field.name)
        if field.name not in loss.parameters and given not in (None, field.default):
            warn(f"The {loss.name} loss ignores {field.name}={given}.")
    return loss


@offered
class Squared(RegressionLoss):
    """Half the squared error. The model predicts the mean."""

    name = "squared"
    link = Link.IDENTITY
    statistic, metric, metric_factor = "mean", "deviance", 2

    def value(self, targets: Array, outputs: Array) -> Array:
        return (outputs - targets) ** 2 / 2

    def gradient(self, targets: Array, outputs: Array) -> Array:
        return outputs - targets

    def curvature(self, targets: Array, outputs: Array) -> Array:
        return np.ones_like(outputs)

    def best_constant(self, targets: Array, weights: Array | None) -> Array:
        return np.average(targets, axis=0, weights=weights)


@offered
@dataclass(frozen=True)
class Quantile(RegressionLoss):
    """The pinball loss. The model predicts the value that this share of the targets lie below."""

    name = "quantile"
    link = Link.IDENTITY
    metric = "pinball loss"

    quantile: float

    @property
    def statistic(self) -> str:
        return f"{self.quantile:g} quantile"

    def __post_init__(self) -> None:
        if check_number("quantile", self.quantile, positive=True) >= 1:
            raise ValueError(f"quantile must be under 1, not {self.quantile!r}")

    def value(self, targets: Array, outputs: Array) -> Array:
        return self.gradient(targets, outputs) * (outputs - targets)

    def gradient(self, targets: Array, outputs: Array) -> Array:
        return np.where(outputs < targets, -self.quantile, 1 - self.quantile)

    def curvature(self, targets: Array, outputs: Array) -> Array:
        return np.zeros_like(outputs)

    def best_constant(self, targets: Array, weights: Array | None) -> Array:
        return np.quantile(targets, self.quantile, axis=0, weights=weights, method="inverted_cdf")


class Deviance(RegressionLoss):
    """Half the deviance of a target whose variance grows as its mean to the `variance_power`.

    The model predicts the mean, and its outputs are the logarithm of that.
    """

    link = Link.LOG
    statistic, metric, metric_factor = "mean", "deviance", 2

    @property
    @abstractmethod
    def variance_power(self) -> float:
        """From 1 to 2."""

    @property
    def allowed_targets(self) -> str:
        return "above 0" if self.variance_power == 2 else "at least 0"

    def allows(self, targets: Array) -> Array:
        return targets > 0 if self.variance_power == 2 else targets >= 0

    def value(self, targets: Array, outputs: Array) -> Array:
        power = self.variance_power
        if power == 1:
            return xlogy(targets, targets) - targets * (outputs + 1) + np.exp(outputs)
        if power == 2:
            log_ratios = np.log(targets) - outputs
            return np.expm1(log_ratios) - log_ratios
        falling, rising = self._terms(targets, outputs)
        constant = targets ** (2 - power) / ((1 - power) * (2 - power))
        return constant - falling / (1 - power) + rising / (2 - power)

    def gradient(self, targets: Array, outputs: Array) -> Array:
        falling, rising = self._terms(targets, outputs)
        return rising - falling

    def curvature(self, targets: Array, outputs: Array) -> Array:
        falling, rising = self._terms(targets, outputs)
        return (2 - self.variance_power) * rising + (self.variance_power - 1) * falling

    def best_constant(self, targets: Array, weights: Array | None) -> Array:
        means = np.average(targets, axis=0, weights=weights)
        return np.log(np.maximum(means, np.finfo(float).tiny))

    def _terms(self, targets: Array, outputs: Array) -> tuple[Array, Array]:
        """The two terms of the gradient: one falls as the output grows, and the other rises."""
        power = self.variance_power
        return targets * np.exp((1 - power) * outputs), np.exp((2 - power) * outputs)


@offered
class Poisson(Deviance):
    """For counts and rates."""

    name = "poisson"
    variance_power = 1.0


@offered
class Gamma(Deviance):
    """For positive amounts whose spread is proportional to their size."""

    name = "gamma"
    variance_power = 2.0


@offered
@dataclass(frozen=True)
class Tweedie(Deviance):
    """For amounts that are often exactly 0. A power of 1 is `Poisson`, and 2 is `Gamma`."""

    name = "tweedie"
    power: float = 1.5

    def __post_init__(self) -> None:
        if not 1 <= check_number("power", self.power) <= 2:
            raise ValueError(f"power must be from 1 to 2, not {self.power!r}")

    @property
    def variance_power(self) -> float:
        return self.power


@offered
class CrossEntropy(ClassificationLoss):
    """Minus the logarithm of the right class's probability."""

    name = "cross_entropy"
    link = Link.SOFTMAX

    def value(self, targets: Array, outputs: Array) -> Array:
        return -np.take_along_axis(log_softmax(outputs, axis=1), targets[:, None], axis=1)

    def gradient(self, targets: Array, outputs: Array) -> Array:
        return softmax(outputs, axis=1) - _one_hot(targets, outputs.shape[1])

    def curvature(self, targets: Array, outputs: Array) -> Array:
        probabilities = softmax(outputs, axis=1)
        return probabilities * (1 - probabilities)

    def best_constant(self, targets: Array, weights: Array | None) -> Array:
        return np.log(np.maximum(_class_shares(targets, weights), np.finfo(float).tiny))


@offered
class SquaredOnClasses(ClassificationLoss):
    """Half the squared distance to a row that is 1 for the right class, and 0 for the others."""

    name = "squared"
    link = Link.IDENTITY

    def value(self, targets: Array, outputs: Array) -> Array:
        return self.gradient(targets, outputs) ** 2 / 2

    def gradient(self, targets: Array, outputs: Array) -> Array:
        return outputs - _one_hot(targets, outputs.shape[1])

    def curvature(self, targets: Array, outputs: Array) -> Array:
        return np.ones_like(outputs)

    def best_constant(self, targets: Array, weights: Array | None) -> Array:
        return _class_shares(targets, weights)


@dataclass(frozen=True, eq=False)
class ScaledOutputs(RegressionLoss):
    """Another loss, for outputs that are counted in `scales`, with one for each target.

    The value is divided by the scale's square. A model can then work with outputs and losses of
    about 1, however widely its targets spread.
    """

    link = Link.LOG
    inner: RegressionLoss
    scales: Array

    @property
    def statistic(self) -> str:
        return self.inner.statistic

    def allows(self, targets: Array) -> Array:
        return self.inner.allows(targets)

    def value(self, targets: Array, outputs: Array) -> Array:
        return self.inner.value(targets, outputs * self.scales) / self.scales**2

    def gradient(self, targets: Array, outputs: Array) -> Array:
        return self.inner.gradient(targets, outputs * self.scales) / self.scales

    def curvature(self, targets: Array, outputs: Array) -> Array:
        return self.inner.curvature(targets, outputs * self.scales)

    def best_constant(self, targets: Array, weights: Array | None) -> Array:
        return self.inner.best_constant(targets, weights) / self.scales

    def kernel(self) -> core.Loss:
        return core.Loss(self.inner.name, self.inner.parameter, self.scales)


def _one_hot(classes: Array, n_classes: int) -> Array:
    return classes[:, None] == np.arange(n_classes)


def _class_shares(classes: Array, weights: Array | None) -> Array:
    totals = np.bincount(classes, weights)
    return totals / totals.sum()
