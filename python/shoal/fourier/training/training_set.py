"""Rows that are ready for the kernels, and the sums over them that training needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shoal._checks import Array
from shoal.fourier.kernels import gradients
from shoal.fourier.kernels.on_gpu import rows_on_gpu
from shoal.fourier.kernels.passes import KernelRows, Targets, prefers_sparse
from shoal.fourier.kernels.perturbed import Perturbation, PerturbedRows
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.fourier.training.preconditioner import Preconditioner
from shoal.losses import Loss
from shoal.rows.base import Block, Rows
from shoal.rows.memory import is_mapped
from shoal.rows.statistics import ColumnStatistics, column_statistics, target_statistics

_GATHERED_ROWS = 6000  # On a cluster, the typical rows are taken from a sample of this size.


@dataclass(eq=False)
class TrainingSet:
    """Each form of the rows is prepared on first use, so many objectives can share one set.

    The rows have been through the input transform, all but its final `scaling`, and their y is
    encoded for `loss`. `statistics` describes them. `rng` is used when a form needs a sample.
    """

    given_rows: Rows
    loss: Loss
    statistics: ColumnStatistics
    scaling: Scaling
    dtype: np.dtype
    rng: np.random.Generator
    on_gpu: bool = False
    is_start_quadratic: bool = False

    def __post_init__(self) -> None:
        statistics, scaling = self.statistics, self.scaling
        self.n_rows, self.total_weight = statistics.n_rows, statistics.total_weight
        # Weights with a mean of 1 stay within the range of float32, whatever their unit.
        self.rows = self.given_rows.map(_with_weights_over, self.total_weight / self.n_rows)
        # These two describe the scaled inputs.
        self.variances = (statistics.deviation * scaling.factor) ** 2
        self.centre = ((statistics.mean - scaling.shift) * scaling.factor).astype(self.dtype)

    @classmethod
    def of(
        cls, rows: Rows, loss: Loss, *, scale: str | None, dtype: str, rng: np.random.Generator
    ) -> "TrainingSet":
        """For rows of plain numbers, with their own scaling."""
        statistics = column_statistics(rows)
        return cls(rows, loss, statistics, Scaling.of(statistics, scale), np.dtype(dtype), rng)

    def only_inputs(self, is_used: Array) -> "TrainingSet":
        """The same rows, with every other input ignored."""
        return replace(self, scaling=self.scaling.only(is_used))

    @cached_property
    def preconditioner(self) -> Preconditioner:
        if self.is_start_quadratic:
            return Preconditioner.isotropic(self.centre, self.variances)
        return Preconditioner.of(self.rows, self.statistics, self.scaling, self.dtype, self.rng)

    @cached_property
    def typical_rows(self) -> Block:
        """About a thousand typical rows, in this process, for describing a network."""
        sample = self.rows.gather(_GATHERED_ROWS / self.n_rows, np.random.default_rng(0))
        return sample.sum(_typical_rows)

    def typical_angles(self, network: Network) -> Array:
        return gradients.angles(network, self.typical_rows.X, self.scaling)

    def targets_vary(self) -> bool:
        statistics = target_statistics(self.rows)
        return bool((statistics.low != statistics.high).any())

    def random_network(
        self, shape: Shape, rng: np.random.Generator, frequency_scale: float = 1.0
    ) -> Network:
        network = Network.random(shape, self.variances / frequency_scale**2, rng)
        if self.is_start_quadratic:  # Near its peak, a cosine is 1 less half a square.
            network.phases[:] = 0
            network.amplitudes[:] = np.resize([2, -2], network.phases.shape) / shape.n_elements**0.5
        network.phases -= network.frequencies @ self.centre
        return Network(shape, network.parameters.astype(self.dtype))

    def loss_and_gradient(
        self, network: Network, perturbation: Perturbation | None = None
    ) -> tuple[float, Array]:
        """Sums over the rows, in float64, with no penalty. The weights have a mean of 1."""
        if self.on_gpu:
            perturbation = perturbation or Perturbation()
            return self.rows.sum(_gpu_pass, network, self.loss, self.scaling, perturbation)
        if perturbation:
            return self.rows.sum(_perturbed_pass, network, self.loss, self.scaling, perturbation)
        as_sparse = prefers_sparse(self.statistics.density, len(self.variances))
        return self.rows.sum(_plain_pass, network, self.loss, self.scaling, as_sparse)

    def margin_losses(self, network: Network, margin: float) -> tuple[float, float]:
        """The typical rows' mean loss, before and after the margin's step."""
        rows, step = self.typical_rows, Perturbation(margin=margin, is_step_constant=True)
        before, _ = _perturbed_pass(rows, network, self.loss, self.scaling, Perturbation())
        after, _ = _perturbed_pass(rows, network, self.loss, self.scaling, step)
        return before / len(rows), after / len(rows)


def _with_weights_over(block: Block, mean_weight: float) -> Block:
    return block.having(weights=None if block.weights is None else block.weights / mean_weight)


def _typical_rows(block: Block) -> Block:
    chosen = gradients.systematic_sample(len(block), block.weights)
    return block.take(chosen).having(weights=None)


def _plain_pass(
    block: Block, network: Network, loss: Loss, scaling: Scaling, as_sparse: bool
) -> tuple[float, Array]:
    def prepare() -> KernelRows:
        return KernelRows(
            block.X,
            scaling,
            network.parameters.dtype,
            block.n_threads,
            targets=Targets(loss, block.y, block.weights),
            as_sparse=as_sparse and not is_mapped(block.X),
        )

    return block.cached("plain", prepare).loss_and_gradient(network)


def _perturbed_pass(
    block: Block, network: Network, loss: Loss, scaling: Scaling, perturbation: Perturbation
) -> tuple[float, Array]:
    def prepare() -> PerturbedRows:
        targets = Targets(loss, block.y, block.weights)
        return PerturbedRows(block.X, scaling, network.parameters.dtype, block.n_threads, targets)

    rows = block.cached("perturbed", prepare)
    return rows.loss_and_gradient(network, perturbation.in_block(block.number))


def _gpu_pass(
    block: Block, network: Network, loss: Loss, scaling: Scaling, perturbation: Perturbation
) -> tuple[float, Array]:
    targets = Targets(loss, block.y, block.weights)
    rows = block.cached("gpu", lambda: rows_on_gpu(block.X, scaling, targets))
    return rows.loss_and_gradient(network, perturbation.in_block(block.number))
