"""A Fourier network's training rows, when they are on a cluster."""

from dataclasses import replace
from typing import Any

import numpy as np

from shoal._checks import Array
from shoal.cluster.blocks import Block, Blocks, n_threads
from shoal.cluster.statistics import columns_of, spectrum
from shoal.fourier.inputs.scaling import Columns, Scaling
from shoal.fourier.kernels.passes import Targets
from shoal.fourier.kernels.perturbed import Perturbation
from shoal.fourier.network import Network
from shoal.fourier.training.monitor import row_losses
from shoal.fourier.training.objective import TrainingSet
from shoal.fourier.training.preconditioner import RANK, Preconditioner

MOST_DIRECTIONS = 4096  # columns whose covariance is summed


class RemoteSet(TrainingSet):
    """Stands in for the rows in an `Objective`. It holds only their statistics."""

    def __init__(
        self, blocks: Blocks, loss: str, scaling: Scaling, dtype: Any, varies: bool
    ) -> None:
        self.columns, self.n_rows, self.total_weight = columns_of(blocks)
        self._describe(scaling, dtype)
        self._blocks, self._loss, self._varies = blocks, loss, varies
        self.rows = self.perturbed_rows = self  # type: ignore[assignment]
        n = len(scaling.factor)
        variances, directions = np.zeros(0), np.zeros((n, 0))
        if n <= MOST_DIRECTIONS:
            variances, directions = spectrum(blocks, scaling, self.columns.mean, self.total_weight)
        self.preconditioner = Preconditioner.along(
            variances[-RANK:], directions[:, -RANK:], self.columns, scaling, dtype
        )

    def targets_vary(self) -> bool:
        return self._varies

    def loss_and_gradient(
        self, network: Network, how: Perturbation | None = None
    ) -> tuple[float, Array]:
        mean_weight = self.total_weight / self.n_rows
        return self._blocks.sum(_evaluate, network, how, self._loss, self.scaling, mean_weight)

    def margin_losses(self, network: Network, margin: float) -> list[float]:
        steps = Perturbation(), Perturbation(0, margin, is_step_constant=True)
        return [self.loss_and_gradient(network, step)[0] / self.n_rows for step in steps]


def _prepared(block: Block, loss: str, scaling: Scaling, dtype: Any) -> TrainingSet:
    if block.cache is None:
        targets, rng = Targets(loss, block.y, block.weights), np.random.default_rng(0)
        block.cache = TrainingSet(
            block.X, targets, Columns.of(block.X, block.weights), scaling, dtype, rng, n_threads()
        )
    return block.cache


def _evaluate(
    block: Block,
    network: Network,
    how: Perturbation | None,
    loss: str,
    scaling: Scaling,
    mean_weight: float,
) -> tuple[float, Array]:
    data = _prepared(block, loss, scaling, network.parameters.dtype)
    if how is None:
        total, gradient = data.rows.loss_and_gradient(network)
    else:
        total, gradient = data.perturbed_rows.loss_and_gradient(
            network, replace(how, seed=how.seed + block.number)
        )
    share = data.total_weight / data.n_rows / mean_weight
    return share * total, share * gradient


def validation_score(blocks: Blocks, loss: str, scaling: Scaling, network: Network) -> Array:
    sums, total = blocks.sum(_score, network, loss, scaling)
    return sums / total


def _score(block: Block, network: Network, loss: str, scaling: Scaling) -> tuple[Array, float]:
    data = _prepared(block, loss, scaling, network.parameters.dtype)
    return row_losses(data.rows.predict(network), data.targets) @ block.counts, block.counts.sum()
