"""The function that training minimises."""

from dataclasses import dataclass, field

import numpy as np

from shoal._checks import Array
from shoal.fourier.kernels.perturbed import Perturbation
from shoal.fourier.network import Network, Shape
from shoal.fourier.settings import Penalties
from shoal.fourier.training.training_set import TrainingSet


@dataclass(frozen=True)
class Objective:
    """[sum of losses + frequency_penalty |w|^2 / 2 + amplitude_penalty (|a|^2 + |V|^2) / 2] / n.

    Here n is the rows' total weight. It is called with the preconditioned variables.
    """

    data: TrainingSet
    shape: Shape
    penalties: Penalties
    perturbation: Perturbation = field(default_factory=Perturbation)
    is_active: Array | None = None  # units by elements. The other cosines are zero, and stay so.

    def __post_init__(self) -> None:
        for name in ("frequency", "amplitude"):
            if getattr(self.penalties, name) > 1e12 * self.data.total_weight:
                raise ValueError(
                    f"{name}_penalty must be at most 1e12 times the number of rows or the sum of "
                    f"sample_weight, which is {self.data.total_weight:g}"
                )

    def start(self, rng: np.random.Generator) -> Array:
        return self.variables(self.data.random_network(self.shape, rng))

    def variables(self, network: Network) -> Array:
        return self.data.preconditioner.from_network(network).parameters

    def network(self, x: Array) -> Network:
        return self.data.preconditioner.to_network(Network(self.shape, x))

    def __call__(self, x: Array) -> tuple[float, Array]:
        loss, gradient = self.loss_and_gradient(self.network(x))
        self.data.preconditioner.pull_back(gradient)
        return loss, gradient.parameters

    def loss_and_gradient(self, network: Network) -> tuple[float, Network]:
        """The same in the network's own weights, without the preconditioner."""
        summed_loss, summed_gradient = self.data.loss_and_gradient(network, self.perturbation)
        loss = summed_loss / self.data.n_rows
        mean_gradient = summed_gradient / self.data.n_rows
        gradient = Network(self.shape, mean_gradient.astype(self.data.dtype, copy=False))
        for penalty, weights, slopes in (
            (self.penalties.frequency, network.frequencies, gradient.frequencies),
            (self.penalties.amplitude, network.amplitudes, gradient.amplitudes),
            (self.penalties.amplitude, network.output_weights, gradient.output_weights),
        ):
            strength = penalty / self.data.total_weight
            precise = weights.astype(np.float64, copy=False).ravel()
            loss += strength / 2 * float(precise @ precise)
            slopes += strength * weights
        if self.is_active is not None:
            gradient.amplitudes *= self.is_active
        return loss, gradient
