"""The training objective, and everything that is prepared once for a fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from shoal._checks import Array
from shoal.fourier.inputs.scaling import Columns, Scaling, Table
from shoal.fourier.kernels.gradients import probe_rows
from shoal.fourier.kernels.passes import Rows, Targets, is_mapped, prefers_sparse
from shoal.fourier.kernels.perturbed import Perturbation, PerturbedRows
from shoal.fourier.network import Network, Shape
from shoal.fourier.training.preconditioner import Preconditioner


class TrainingSet:
    """Rows, each form of which is prepared on first use. Many objectives can share one."""

    def __init__(
        self,
        X: Table,
        targets: Targets,
        columns: Columns,
        scaling: Scaling,
        dtype: DTypeLike,
        rng: np.random.Generator,
        n_threads: int,
    ) -> None:
        self.X, self.columns, self.n_threads, self._rng = X, columns, n_threads, rng
        self.n_rows, weights = X.shape[0], targets.weights
        self.total_weight = self.n_rows if weights is None else float(weights.sum())
        self.targets = (
            targets if weights is None else replace(targets, weights=weights / weights.mean())
        )
        self._describe(scaling, dtype)

    def _describe(self, scaling: Scaling, dtype: DTypeLike) -> None:
        self.scaling, self.dtype = scaling, np.dtype(dtype)
        # Of the scaled inputs.
        self.variances = (self.columns.deviation * scaling.factor) ** 2
        self.centre = ((self.columns.mean - scaling.shift) * scaling.factor).astype(dtype)

    @classmethod
    def of(
        cls,
        X: Table,
        targets: Targets,
        *,
        scale: str | None,
        dtype: DTypeLike,
        rng: np.random.Generator,
        n_threads: int,
    ) -> "TrainingSet":
        columns = Columns.of(X, targets.weights)
        return cls(X, targets, columns, Scaling.of(columns, scale), dtype, rng, n_threads)

    @cached_property
    def rows(self) -> Rows:
        as_sparse = prefers_sparse(self.columns.density, self.X.shape[1]) and not is_mapped(self.X)
        return Rows(
            self.X,
            self.scaling,
            self.dtype,
            self.n_threads,
            targets=self.targets,
            as_sparse=as_sparse,
        )

    @cached_property
    def perturbed_rows(self) -> PerturbedRows:
        return PerturbedRows(self.X, self.scaling, self.dtype, self.n_threads, self.targets)

    @cached_property
    def preconditioner(self) -> Preconditioner:
        return Preconditioner.of(
            self.X, self.targets.weights, self.columns, self.scaling, self.dtype, self._rng
        )

    def targets_vary(self) -> bool:
        return self.targets.vary()

    def margin_losses(self, network: Network, margin: float) -> list[float]:
        """The mean loss of some rows, before and after the margin's step."""
        rows = probe_rows(self.n_rows, self.targets.weights)
        targets = Targets(self.targets.loss, self.targets.values[rows])
        probe = PerturbedRows(self.X[rows], self.scaling, self.dtype, self.n_threads, targets)
        steps = Perturbation(), Perturbation(0, margin, is_step_constant=True)
        return [probe.loss_and_gradient(network, step)[0] / len(rows) for step in steps]

    def random_network(
        self, shape: Shape, rng: np.random.Generator, sharpness: float = 1.0
    ) -> Network:
        network = Network.random(shape, self.variances / sharpness**2, rng)
        network.phases -= network.frequencies @ self.centre
        return Network(shape, network.parameters.astype(self.dtype))


@dataclass(frozen=True)
class Objective:
    """[sum of losses + frequency_penalty |w|^2 / 2 + amplitude_penalty (|a|^2 + |V|^2) / 2] / n.

    Here n is the rows' total weight. It is called with the preconditioned variables.
    """

    data: TrainingSet
    shape: Shape
    frequency_penalty: float
    amplitude_penalty: float
    perturbation: Perturbation = field(default_factory=Perturbation)
    alive: Array | None = None  # units by elements. The other cosines are zero, and stay so.

    def __post_init__(self) -> None:
        for name in ("frequency_penalty", "amplitude_penalty"):
            if getattr(self, name) > 1e12 * self.data.total_weight:
                raise ValueError(
                    f"{name} must be at most 1e12 times the number of rows or the sum of "
                    f"sample_weight, which is {self.data.total_weight:g}"
                )

    def start(self, rng: np.random.Generator) -> Array:
        return self.variables(self.data.random_network(self.shape, rng))

    def variables(self, network: Network) -> Array:
        working = Network(self.shape, network.parameters.astype(self.data.dtype))
        working.phases += working.frequencies @ self.data.centre
        self.data.preconditioner.from_centred(working)
        return working.parameters

    def network(self, x: Array) -> Network:
        return self.data.preconditioner.to_network(Network(self.shape, x))

    def __call__(self, x: Array) -> tuple[float, Array]:
        network = self.network(x)
        if self.perturbation:
            total, sums = self.data.perturbed_rows.loss_and_gradient(network, self.perturbation)
        else:
            total, sums = self.data.rows.loss_and_gradient(network)
        loss = total / self.data.n_rows
        gradient = Network(self.shape, (sums / self.data.n_rows).astype(x.dtype, copy=False))
        for penalty, weights, slopes in (
            (self.frequency_penalty, network.frequencies, gradient.frequencies),
            (self.amplitude_penalty, network.amplitudes, gradient.amplitudes),
            (self.amplitude_penalty, network.output_weights, gradient.output_weights),
        ):
            strength = penalty / self.data.total_weight
            precise = weights.astype(np.float64, copy=False).ravel()
            loss += strength / 2 * float(precise @ precise)
            slopes += strength * weights
        if self.alive is not None:
            gradient.amplitudes *= self.alive
        self.data.preconditioner.pull_back(gradient)
        return loss, gradient.parameters
