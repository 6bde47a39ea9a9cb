"""A cosine network's sizes and parameters."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate

import numpy as np
from numpy.typing import DTypeLike

from shoal._checks import Array, State
from shoal._native import core
from shoal._state import Stored


@dataclass(frozen=True)
class Shape:
    n_inputs: int
    n_units: int
    n_elements: int
    n_outputs: int

    @property
    def n_parameters(self) -> int:
        n_cosines = self.n_units * self.n_elements
        return n_cosines * (self.n_inputs + 2) + (self.n_units + 1) * self.n_outputs

    def native(self) -> core.Shape:
        return core.Shape(self.n_inputs, self.n_units, self.n_elements, self.n_outputs)


class Network(Stored):
    """Named views of one flat vector of parameters, which is the form that the kernels take.

    hidden[u] = sum_k amplitudes[u, k] * cos(frequencies[u, k] @ x + phases[u, k])
    outputs = hidden @ output_weights + output_biases
    """

    def __init__(self, shape: Shape, parameters: Array) -> None:
        self.shape = shape
        self.parameters = parameters
        n_cosines = shape.n_units * shape.n_elements
        sizes = [n_cosines * shape.n_inputs, n_cosines, n_cosines, shape.n_units * shape.n_outputs]
        first, second, third, fourth = accumulate(sizes)
        by_cosine = shape.n_units, shape.n_elements
        self.frequencies = parameters[:first].reshape(*by_cosine, shape.n_inputs)
        self.phases = parameters[first:second].reshape(by_cosine)
        self.amplitudes = parameters[second:third].reshape(by_cosine)
        self.output_weights = parameters[third:fourth].reshape(shape.n_units, shape.n_outputs)
        self.output_biases = parameters[fourth:].reshape(shape.n_outputs)

    def __reduce__(self) -> tuple[type["Network"], tuple[Shape, Array]]:
        """Pickled one by one, the views would no longer share their memory."""
        return Network, (self.shape, self.parameters)

    def to_state(self) -> State:
        return asdict(self.shape) | {"parameters": self.parameters}

    @classmethod
    def from_state(cls, state: State) -> "Network":
        shape = Shape(state["n_inputs"], state["n_units"], state["n_elements"], state["n_outputs"])
        return cls(shape, state["parameters"])

    def copy(self) -> "Network":
        return Network(self.shape, self.parameters.copy())

    def with_inputs(self, order: Array) -> "Network":
        """The same function of its inputs in another order."""
        network = self.copy()
        network.frequencies[:] = self.frequencies[..., order]
        return network

    def shrunk(self, factor: float, constant: Array) -> "Network":
        """A network whose outputs are `constant + factor * (these outputs - constant)`."""
        network = self.copy()
        network.output_weights *= factor
        network.output_biases[:] = constant + factor * (self.output_biases - constant)
        return network

    def used_inputs(self) -> Array:
        """Whether each input has a frequency that is not zero."""
        return np.array(self.frequencies.any(axis=(0, 1)))

    def __repr__(self) -> str:
        return f"Network({self.shape})"

    def deviation_bound(self, variances: Array) -> float:
        """A bound on any output's standard deviation, for inputs with these variances."""
        cosine_bounds = np.minimum(abs(self.frequencies) @ np.sqrt(variances), 1)
        unit_bounds = (abs(self.amplitudes) * cosine_bounds).sum(axis=1)
        return float((unit_bounds @ abs(self.output_weights)).max())

    @classmethod
    def mean_of(cls, networks: Sequence["Network"]) -> "Network":
        """One network with all their units, whose outputs are the mean of theirs."""
        first, count = networks[0], len(networks)
        shape = replace(first.shape, n_units=count * first.shape.n_units)
        mean = cls.zeros(shape, first.parameters.dtype)
        for name in ("frequencies", "phases", "amplitudes", "output_weights"):
            getattr(mean, name)[:] = np.concatenate([getattr(each, name) for each in networks])
        # Sharing the division between the two layers keeps their penalty least.
        mean.amplitudes /= count**0.5
        mean.output_weights /= count**0.5
        mean.output_biases[:] = np.mean([each.output_biases for each in networks], axis=0)
        return mean

    @classmethod
    def zeros(cls, shape: Shape, dtype: DTypeLike) -> "Network":
        return cls(shape, np.zeros(shape.n_parameters, dtype))

    @classmethod
    def random(cls, shape: Shape, variances: Array, rng: np.random.Generator) -> "Network":
        """A start at which each cosine's argument varies by about a radian over the rows."""
        network = cls.zeros(shape, float)
        spread = (variances > 0) / np.sqrt(variances.sum() or 1)
        network.frequencies[:] = spread * rng.normal(size=network.frequencies.shape)
        network.phases[:] = rng.uniform(-np.pi, np.pi, network.phases.shape)
        network.amplitudes[:] = rng.normal(0, shape.n_elements**-0.5, network.amplitudes.shape)
        network.output_weights[:] = rng.normal(0, shape.n_units**-0.5, network.output_weights.shape)
        return network
