"""A cosine network's sizes and parameters."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from shoal._checks import Array
from shoal._native import core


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

    def native(self) -> Any:
        return core.Shape(*astuple(self))


class Network:
    """Named views of one flat vector of parameters, which is the form that the kernels take.

    hidden[u] = sum_k amplitudes[u, k] * cos(frequencies[u, k] @ x + phases[u, k])
    outputs = hidden @ output_weights + output_biases
    """

    def __init__(self, shape: Shape, parameters: Array) -> None:
        self.shape = shape
        self.parameters = parameters
        d, units, elements, outputs = (
            shape.n_inputs,
            shape.n_units,
            shape.n_elements,
            shape.n_outputs,
        )
        n = units * elements
        self.frequencies = parameters[: n * d].reshape(units, elements, d)
        self.phases = parameters[n * d : n * (d + 1)].reshape(units, elements)
        self.amplitudes = parameters[n * (d + 1) : n * (d + 2)].reshape(units, elements)
        self.output_weights = parameters[n * (d + 2) : -outputs].reshape(units, outputs)
        self.output_biases = parameters[-outputs:]

    def __getstate__(self) -> dict[str, Any]:
        return {"shape": self.shape, "parameters": self.parameters}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Network.__init__(self, **state)

    def __repr__(self) -> str:
        return f"Network({self.shape})"

    def reach(self, variances: Array) -> float:
        """A bound on any output's standard deviation, for inputs with these variances."""
        swings = np.minimum(abs(self.frequencies) @ np.sqrt(variances), 1)
        return float(((abs(self.amplitudes) * swings).sum(axis=1) @ abs(self.output_weights)).max())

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
