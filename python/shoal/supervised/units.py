"""Training works with encoded targets, exposures and offsets. This gives the user's back."""

import numpy as np

from shoal._checks import Array
from shoal.losses import Link, Loss, Quantile, Squared
from shoal.rows.base import Block, present
from shoal.supervised.examples import Examples
from shoal.supervised.scores import loss_weights, row_losses
from shoal.supervised.targets import NumberCoding


def with_offsets(block: Block, outputs: Array) -> Array:
    """The last two axes of `outputs` are the block's rows and the model's outputs."""
    return outputs if block.offset is None else outputs + block.offset[:, None]


def in_users_units(examples: Examples, block: Block, outputs: Array) -> tuple[Block, Array]:
    """A regression's rows, with y as a vector of totals, and the whole links for these outputs."""
    assert isinstance(examples.targets, NumberCoding)
    mean, encoded, stretch = examples.targets.mean, block.y[:, 0], examples.stretch
    links = with_offsets(block, outputs)[:, 0] * stretch + mean
    if examples.targets.loss.link is not Link.LOG:
        return block.having(y=encoded * stretch + mean), links
    if examples.mean_exposure is None:
        return block.having(y=encoded * np.exp(mean)), links
    totals = encoded * np.exp(mean) * (exposures := present(block.exposure))
    block = block.having(y=totals, exposure=exposures * examples.mean_exposure)
    return block, links + np.log(exposures)


def reported_loss(examples: Examples, block: Block, summed: float) -> float:
    """From the block's summed training loss to the one that users know, in their own units.

    That is the log loss, the RMSE, the mean pinball loss or the mean deviance.
    """
    targets, mean = examples.targets, max(summed, 0) / block.total_weight
    if not isinstance(targets, NumberCoding):
        return mean
    if targets.loss.link is not Link.LOG:
        return examples.stretch * ((2 * mean) ** 0.5 if isinstance(targets.loss, Squared) else mean)
    # A deviance is homogeneous in its target and its mean together, so one row gives the factor.
    pair = np.array([[2.0]]), np.zeros((1, 1))
    unit, exposure = np.exp(examples.shift + (examples.usual_offset or 0)), examples.mean_exposure
    scaled = row_losses(targets.loss, pair[0] * unit, pair[1] + np.log(unit))
    factor = float(scaled[0] / row_losses(targets.training_loss, *pair)[0])
    return 2 * mean * factor * (exposure or 1)


def summed_loss(examples: Examples, block: Block, outputs: Array) -> float:
    """The training loss of these outputs."""
    losses = row_losses(examples.targets.training_loss, block.y, with_offsets(block, outputs))
    return float(loss_weights(block) @ losses)


def first_intercept(block: Block, loss: Loss, n_outputs: int) -> Array:
    """About the best constant outputs."""
    if block.y.ndim == 1:
        logs = np.log(np.bincount(block.y, block.counts, max(n_outputs, 2)) + 0.5)
        return np.diff(logs) if n_outputs == 1 else logs - logs.mean()
    if not isinstance(loss, Quantile):  # Numbers have been encoded so that 0 predicts their mean.
        return np.zeros(1)
    return loss.best_constant(block.y - with_offsets(block, np.zeros((1, 1))), block.weights)
