"""Scores a network on rows that are held out of its training."""

from functools import cached_property

from shoal._checks import Array
from shoal.fourier.kernels.passes import KernelRows
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network
from shoal.losses import ClassificationLoss, Loss
from shoal.rows.base import Block, Rows
from shoal.supervised.scores import constant_losses, share_of_loss_explained


class ValidationSet:
    """`rows` are in the same form as those of a `TrainingSet`."""

    def __init__(self, rows: Rows, loss: Loss, scaling: Scaling) -> None:
        self._rows = rows.map(Block.having)  # New blocks have empty caches.
        self._loss = loss
        self._scaling = scaling

    def errors(self, network: Network) -> Array:
        """The means of the loss's two `validation_errors`."""
        sums, total_weight = self._rows.sum(_summed_errors, network, self._loss, self._scaling)
        return sums / total_weight

    def score(self, network: Network) -> float:
        """The accuracy, or the share of a constant's loss that is saved, such as R squared."""
        if isinstance(self._loss, ClassificationLoss):
            return float(1 - self.errors(network)[0])
        losses = self._rows.sum(_summed_losses, network, self._loss, self._scaling)
        return share_of_loss_explained(losses, self._constant_losses)

    @cached_property
    def _constant_losses(self) -> Array:
        return constant_losses(self._rows, self._loss)


def outputs_for(block: Block, network: Network, scaling: Scaling) -> Array:
    """The network's outputs in float64. The block must always be given the same scaling."""
    dtype = network.parameters.dtype
    kernel = block.cached("outputs", lambda: KernelRows(block.X, scaling, dtype, block.n_threads))
    return kernel.predict(network).astype(float)


def _summed_errors(
    block: Block, network: Network, loss: Loss, scaling: Scaling
) -> tuple[Array, float]:
    errors = loss.validation_errors(block.y, outputs_for(block, network, scaling))
    return (errors * block.counts).sum(axis=1), block.total_weight


def _summed_losses(block: Block, network: Network, loss: Loss, scaling: Scaling) -> Array:
    return block.counts @ loss.value(block.y, outputs_for(block, network, scaling))
