"""From the user's y to what a model is trained towards, and from its outputs back again."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array, State, check_finite, refuse_entries
from shoal._state import Stored
from shoal.losses import (
    CLASSIFICATION_LOSSES,
    REGRESSION_LOSSES,
    ClassificationLoss,
    Link,
    Loss,
    RegressionLoss,
    ScaledOutputs,
    make_loss,
)
from shoal.rows.base import Block, Rows, SomeBlock
from shoal.rows.coding import learn_classes
from shoal.rows.outliers import warn_of_outliers
from shoal.rows.statistics import target_statistics
from shoal.supervised.scores import loss_weights
from shoal.tables.targets import class_numbers, read_targets


class TargetCoding(Stored, ABC):
    """It is learned from the training rows, and is saved with the model."""

    loss: Loss  # as the user chose it
    classes: Array | None  # None for numbers

    @property
    def training_loss(self) -> Loss:
        """The loss between the encoded targets and the model's outputs."""
        return self.loss

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @abstractmethod
    def encode(self, rows: Rows[SomeBlock], name: str) -> Rows[SomeBlock]:
        """Later rows, with y as the kernels take it. `name` is what an error calls y."""

    @abstractmethod
    def predictions(self, outputs: Array) -> Array:
        """The classes or the numbers that these outputs stand for."""

    @abstractmethod
    def slopes(self, output_slopes: Array, outputs: Array) -> Array:
        """From the outputs' slopes, rows by outputs by columns, to those of the user's numbers."""

    @abstractmethod
    def attributes(self) -> dict[str, object]: ...

    @classmethod
    def from_state(cls, state: State) -> "TargetCoding":
        name, parameters = state["loss"], state["loss_parameters"]
        if "classes" in state:
            return ClassCoding(make_loss(name, CLASSIFICATION_LOSSES, parameters), state["classes"])
        loss = make_loss(name, REGRESSION_LOSSES, parameters)
        return NumberCoding(loss, state["mean"], state["scale"])

    def to_state(self) -> State:
        return vars(self) | {"loss": self.loss.name, "loss_parameters": self.loss.parameters}


@dataclass(frozen=True)
class ClassCoding(TargetCoding):
    """A class becomes its place among the `classes`, and has one output."""

    loss: ClassificationLoss
    classes: Array

    @classmethod
    def learn(
        cls, rows: Rows[SomeBlock], loss: ClassificationLoss
    ) -> tuple["ClassCoding", Rows[SomeBlock]]:
        rows = rows.map(_read_labels, "y")
        coding = cls(loss, learn_classes(rows))
        return coding, rows.map(_number_labels, "y", coding.classes).with_weight()

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def encode(self, rows: Rows[SomeBlock], name: str) -> Rows[SomeBlock]:
        return rows.map(_read_labels, name).map(_number_labels, name, self.classes).with_weight()

    def predictions(self, outputs: Array) -> Array:
        return self.classes[outputs.argmax(axis=1)]

    def decisions(self, outputs: Array) -> Array:
        """Each class's score, or with two classes, the second's lead over the first."""
        return outputs[:, 1] - outputs[:, 0] if len(self.classes) == 2 else outputs

    def slopes(self, output_slopes: Array, outputs: Array) -> Array:
        return self.decisions(output_slopes)

    def attributes(self) -> dict[str, object]:
        return {"classes_": self.classes}


def _read_labels(block: SomeBlock, name: str) -> SomeBlock:
    return block.having(y=read_targets(name, block.y, len(block), allow_matrix=False))


def _number_labels(block: SomeBlock, name: str, classes: Array) -> SomeBlock:
    return block.having(y=class_numbers(name, block.y, classes))


@dataclass(frozen=True)
class NumberCoding(TargetCoding):
    """The link of a prediction is the model's output times `scale`, plus `mean`.

    They are chosen so that outputs of 0 predict the targets' mean, and outputs of about 1 span
    their spread. The penalties then mean the same whatever the targets' unit. Both have the shape
    of one row of y.
    """

    loss: RegressionLoss
    mean: Array
    scale: Array
    classes = None

    @classmethod
    def learn(
        cls, rows: Rows[SomeBlock], loss: RegressionLoss
    ) -> tuple["NumberCoding", Rows[SomeBlock]]:
        rows = rows.map(_read_numbers, "y", loss).with_weight()
        shape = rows.sum(lambda block: block.y.shape[1:], join=max)
        # An offset has explained a part of the targets already, so the scale is that of the rest.
        rest = rows.map(_less_offsets) if loss.link is Link.IDENTITY else rows
        statistics = target_statistics(rest)
        mean, scale = statistics.mean, statistics.deviation
        as_inputs = rest.map(lambda block: block.having(X=block.y.reshape(len(block), -1)))
        warn_of_outliers(as_inputs, statistics, len(mean), _describe_target)
        if loss.link is Link.LOG:
            if not (mean > 0).all():
                raise ValueError(f"y must have a mean above 0 for the {loss.name} loss")
            # On the log scale the spread is the root of the mean deviance, as for the squared loss.
            deviances = 2 * rows.sum(_loss_of_mean, loss, mean) / statistics.total_weight
            mean, scale = np.log(mean), np.sqrt(deviances.clip(0)) * (scale > 0)
        coding = cls(loss, mean.reshape(shape), scale.reshape(shape))
        return coding, rows.map(coding._standardise, "y")

    @property
    def training_loss(self) -> Loss:
        if self.loss.link is Link.LOG:
            return ScaledOutputs(self.loss, np.where(self.scale > 0, self.scale, 1).ravel())
        return self.loss.standardised(float(self.scale.mean()) or 1.0)

    @property
    def n_outputs(self) -> int:
        return self.mean.size

    def with_loss(self, loss: RegressionLoss) -> "NumberCoding":
        if loss.link is not self.loss.link:
            raise ValueError(
                f"warm_start and prune cannot go from the {self.loss.name} loss to the "
                f"{loss.name} loss, whose outputs are on another scale"
            )
        return replace(self, loss=loss)

    def encode(self, rows: Rows[SomeBlock], name: str) -> Rows[SomeBlock]:
        return rows.map(_read_numbers, name, self.loss).with_weight().map(self._standardise, name)

    def predictions(self, outputs: Array) -> Array:
        on_link_scale = outputs.reshape(-1, *self.mean.shape) * self.scale + self.mean
        return self.loss.link.predictions(on_link_scale)

    def slopes(self, output_slopes: Array, outputs: Array) -> Array:
        slopes = output_slopes.reshape(len(outputs), *self.mean.shape, output_slopes.shape[-1])
        rates = self.scale
        if self.loss.link is Link.LOG:
            rates = rates * self.predictions(outputs)
        return slopes * rates[..., None]

    def attributes(self) -> dict[str, object]:
        return {"target_mean_": self.mean, "target_scale_": self.scale}

    def _standardise(self, block: SomeBlock, name: str) -> SomeBlock:
        mean, scale = self.mean.ravel(), self.scale.ravel()
        targets = block.y.reshape(len(block), -1)
        if targets.shape[1] != len(mean):
            raise ValueError(
                f"{name} has {targets.shape[1]} targets, but the model has {len(mean)}"
            )
        usual = self.loss.link.predictions(mean)
        targets = _without_fill_values(targets, block.weights, usual)
        if self.loss.link is Link.LOG:
            return block.having(y=targets / usual)
        if_constant = np.inf if block.offset is None else 1
        return block.having(y=(targets - mean) / np.where(scale > 0, scale, if_constant))


def balancing_change(rows: Rows, coding: TargetCoding, outputs: Callable[[Block], Array]) -> Array:
    """What to add to a model's outputs, so that its predictions total the rows' encoded targets.

    The link must be the logarithm. The Poisson loss has its optimum there, and no other has.
    """
    assert isinstance(coding.training_loss, ScaledOutputs)
    scales = coding.training_loss.scales

    def totals(block: Block) -> tuple[Array, Array]:
        weights = loss_weights(block)
        return weights @ block.y, weights @ np.exp(outputs(block) * scales)

    found, expected = rows.sum(totals)
    return np.log(found / expected) / scales


def _less_offsets(block: Block) -> Block:
    return block if block.offset is None else block.having(y=block.y - block.offset)


def _describe_target(_: int, value: float) -> tuple[str, str]:
    return "the target", f"{value:.6g}"


def _read_numbers(block: SomeBlock, name: str, loss: RegressionLoss) -> SomeBlock:
    targets = check_finite(name, read_targets(name, block.y, len(block), allow_matrix=True))
    is_allowed = _without_fill_values(loss.allows(targets), block.weights, True)
    refuse_entries(
        name, targets, ~is_allowed, f"be {loss.allowed_targets} for the {loss.name} loss"
    )
    return block.having(y=targets)


def _without_fill_values(targets: Array, weights: Array | None, usual: Array | float) -> Array:
    """A row without weight may hold anything, such as a number that would overflow."""
    if weights is None:
        return targets
    has_weight = weights > 0
    return np.where(has_weight if targets.ndim == 1 else has_weight[:, None], targets, usual)


def _loss_of_mean(block: Block, loss: RegressionLoss, mean: Array) -> Array:
    """The summed loss of predicting the mean, for each target, in units of that mean."""
    ratios = _without_fill_values(block.y.reshape(len(block), -1), block.weights, mean) / mean
    return block.counts @ loss.value(ratios, np.zeros_like(ratios))
