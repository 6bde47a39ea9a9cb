"""Training works with encoded targets, exposures and offsets. This gives the user's back."""

import numpy as np

from shoal._checks import Array
from shoal.losses import Link, Loss, RegressionLoss, Squared
from shoal.rows.base import Block, present
from shoal.supervised.examples import Examples
from shoal.supervised.scores import loss_weights, row_losses
from shoal.supervised.target_coding import NumberCoding


def with_offsets(block: Block, outputs: Array) -> Array:
    """The last two axes of `outputs` are the block's rows and the model's outputs."""
    return outputs if block.offset is None else outputs + block.offset[:, None]


def in_users_units(examples: Examples, block: Block, outputs: Array) -> tuple[Block, Array]:
    """A regression's rows, with y as a vector of totals, and the whole links for these outputs."""
    assert isinstance(examples.targets, NumberCoding)
    mean, encoded, target_scale = examples.targets.mean, block.y[:, 0], examples.target_scale
    links = with_offsets(block, outputs)[:, 0] * target_scale + mean
    if examples.targets.loss.link is not Link.LOG:
        return block.having(y=encoded * target_scale + mean), links
    if examples.mean_exposure is None:
        return block.having(y=encoded * np.exp(mean)), links
    totals = encoded * np.exp(mean) * (exposures := present(block.exposure))
    block = block.having(y=totals, exposure=exposures * examples.mean_exposure)
    return block, links + np.log(exposures)


def reported_metric(loss: Loss) -> str:
    """The name of what `reported_loss` gives."""
    if not isinstance(loss, RegressionLoss):
        return "log loss"
    return "RMSE" if isinstance(loss, Squared) else loss.metric


def reported_loss(examples: Examples, block: Block, summed: float) -> float:
    """From the block's summed training loss to the mean that users know, in their own units."""
    targets, mean = examples.targets, max(summed, 0) / block.total_weight
    if not isinstance(targets, NumberCoding):
        return mean
    # The user's loss is a multiple of the training loss, so any one row gives the factor.
    loss, target, output = targets.loss, np.array([[2.0]]), np.zeros((1, 1))
    unit, link = examples.target_scale, 0.0
    if loss.link is Link.LOG:
        link = examples.target_shift + (examples.usual_offset or 0)
        unit = np.exp(link)
    factor = loss.value(target * unit, output + link) / targets.training_loss.value(target, output)
    metric = loss.metric_factor * mean * factor.item() * (examples.mean_exposure or 1)
    return metric**0.5 if isinstance(loss, Squared) else metric


def summed_loss(examples: Examples, block: Block, outputs: Array) -> float:
    """The training loss of these outputs."""
    losses = row_losses(examples.targets.training_loss, block.y, with_offsets(block, outputs))
    return float(loss_weights(block) @ losses)


def initial_intercept(block: Block, loss: Loss, n_outputs: int) -> Array:
    """About the best constant outputs."""
    if block.y.ndim == 1:
        logs = np.log(np.bincount(block.y, block.counts, max(n_outputs, 2)) + 0.5)
        return np.diff(logs) if n_outputs == 1 else logs - logs.mean()
    if loss.link is Link.LOG:  # The targets have been encoded so that 0 predicts their mean.
        return np.zeros(1)
    return loss.best_constant(block.y - with_offsets(block, np.zeros((1, 1))), block.weights)
