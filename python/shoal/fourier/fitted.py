"""A fitted Fourier network, from the user's table to its outputs."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from shoal._checks import Array
from shoal._estimator import Fitted
from shoal.fourier.inputs.domain import Domain
from shoal.fourier.inputs.transform import InputTransform
from shoal.fourier.kernels import gradients
from shoal.fourier.kernels.passes import KernelRows
from shoal.fourier.network import Network
from shoal.fourier.settings import Penalties
from shoal.optimize.history import Trace
from shoal.rows.base import Block
from shoal.supervised.target_coding import TargetCoding
from shoal.tables.frames import Matrix
from shoal.tables.schema import Schema


@dataclass(frozen=True)
class FittedNetwork(Fitted):
    """The fields that default to None are absent while the fit runs, and after Ctrl-C."""

    schema: Schema
    targets: TargetCoding
    transform: InputTransform
    network: Network
    domain: Domain
    scale: str | None  # the estimator's argument at the time
    penalties: Penalties
    loss: float | None = None
    trace: Trace | None = None
    validation_errors: Array | None = None
    importances: Array | None = None
    pruning_scores: tuple[float, float] | None = None  # None unless the network has been pruned
    was_interrupted: bool = False

    SAVED_AS: ClassVar = {
        "trace": "course",
        "penalties.frequency": "frequency_penalty",
        "penalties.amplitude": "amplitude_penalty",
    }

    @property
    def n_parameters(self) -> int:
        """How many weights a prediction needs. Those that pruning has removed are zeros."""
        network, components = self.network, self.transform.components
        if self.pruning_scores is None:
            return network.shape.n_parameters + (0 if components is None else components.size)
        n_projecting = 0 if components is None else components[network.used_inputs()].size
        return int(np.count_nonzero(network.parameters)) + n_projecting

    def outputs(self, block: Block) -> Array:
        """The network's outputs in float64, for a block whose X is the user's table."""
        expanded = self._expand(self.schema.code(block.X))
        return self._outputs(self.transform.apply(expanded, block.n_threads), block.n_threads)

    def input_gradient(self, block: Block) -> Array:
        coded = self.schema.code(block.X)
        expanded = self._expand(coded)
        inputs = self.transform.apply(expanded, block.n_threads)
        along_inputs = gradients.jacobian(self.network, inputs, self.transform.final_scaling)
        along_features = self.transform.pull_back(along_inputs, expanded)
        along_columns = self.schema.column_slopes(along_features, coded)
        return self.targets.slopes(along_columns, self._outputs(inputs, block.n_threads))

    def with_columns(self, order: Array) -> Self:
        """For expanded rows whose columns are those at these places. The schema is unchanged."""
        is_projected, domain = self.transform.components is not None, self.domain
        return replace(
            self,
            transform=self.transform.with_columns(order),
            network=self.network if is_projected else self.network.with_inputs(order),
            domain=Domain(domain.low[order], domain.high[order], domain.limits[:, order]),
        )

    def attributes(self) -> dict[str, object]:
        found = self.schema.attributes() | self.targets.attributes()
        found |= {
            "warp_": self.transform.warp,
            "scaling_": self.transform.scaling,
            "components_": self.transform.components,
            "network_": self.network,
            "domain_": self.domain,
            "scale_": self.scale,
            "frequency_penalty_": self.penalties.frequency,
            "amplitude_penalty_": self.penalties.amplitude,
            "n_parameters_": self.n_parameters,
        }
        optional = {
            "loss_": self.loss,
            "validation_errors_": self.validation_errors,
            "feature_importances_": self.importances,
            "pruning_scores_": self.pruning_scores,
        }
        found |= {name: value for name, value in optional.items() if value is not None}
        if self.trace:
            found |= self.trace.attributes()
        if self.was_interrupted:
            found["stop_reason_"] = "interrupted"
        return found

    def _expand(self, coded: Matrix) -> Matrix:
        expanded = self.schema.expand(coded)
        self.domain.check(expanded, self.schema)
        return expanded

    def _outputs(self, inputs: Matrix, n_threads: int) -> Array:
        dtype = self.network.parameters.dtype
        kernel = KernelRows(inputs, self.transform.final_scaling, dtype, n_threads)
        outputs = kernel.predict(self.network).astype(np.float64, copy=False)
        is_finite = np.isfinite(outputs).all(axis=1)
        if not is_finite.all():
            raise ValueError(f"row {is_finite.argmin()} of X is so large that it overflows {dtype}")
        return outputs
