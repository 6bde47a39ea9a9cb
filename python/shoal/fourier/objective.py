"""The training objective, and everything that is prepared once for a fit."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from shoal._checks import Array
from shoal.fourier.network import Network, Shape
from shoal.fourier.preconditioner import Preconditioner
from shoal.fourier.rows import Rows, Targets, prefers_sparse
from shoal.fourier.scaling import Columns, Scaling, Table


@dataclass(frozen=True)
class TrainingSet:
    """Prepared rows. Objectives with different shapes and penalties can share one."""

    rows: Rows  # with weights whose mean is 1
    n_rows: int
    total_weight: float
    scaling: Scaling
    variances: Array  # of the scaled inputs
    preconditioner: Preconditioner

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
        n_rows, weights = X.shape[0], targets.weights
        if weights is not None:
            targets = replace(targets, weights=weights / weights.mean())
        columns = Columns.of(X, weights)
        scaling = Scaling.of(columns, scale)
        deviations = columns.deviation * scaling.factor
        if deviations.any() and not 1e-12 < deviations.max() < 1e12:
            raise ValueError(
                f"with scale={scale!r}, X's largest standard deviation is {deviations.max():.3g}, "
                "which is too far from 1 to train on. Use scale='columns'."
            )
        as_sparse = prefers_sparse(columns.density, X.shape[1])
        return cls(
            Rows(X, scaling, dtype, n_threads, targets=targets, as_sparse=as_sparse),
            n_rows,
            n_rows if weights is None else float(weights.sum()),
            scaling,
            deviations**2,
            Preconditioner.of(X, weights, columns, scaling, dtype, rng),
        )


@dataclass(frozen=True)
class Objective:
    """[sum of losses + frequency_penalty |w|^2 / 2 + amplitude_penalty (|a|^2 + |V|^2) / 2] / n.

    Here n is the rows' total weight. It is called with the preconditioned variables.
    """

    data: TrainingSet
    shape: Shape
    frequency_penalty: float
    amplitude_penalty: float

    def __post_init__(self) -> None:
        for name in ("frequency_penalty", "amplitude_penalty"):
            if getattr(self, name) > 1e12 * self.data.total_weight:
                raise ValueError(
                    f"{name} must be at most 1e12 times the number of rows or the sum of "
                    f"sample_weight, which is {self.data.total_weight:g}"
                )

    def start(self, rng: np.random.Generator) -> Array:
        network = Network.random(self.shape, self.data.variances, rng)
        self.data.preconditioner.from_centred(network)
        return network.parameters.astype(self.data.rows.dtype)

    def network(self, x: Array) -> Network:
        return self.data.preconditioner.to_network(Network(self.shape, x))

    def __call__(self, x: Array) -> tuple[float, Array]:
        network = self.network(x)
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
        self.data.preconditioner.pull_back(gradient)
        return loss, gradient.parameters
