"""A machine with clamped inputs. Its other units are the hidden ones, and then the outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from shoal._checks import Array
from shoal._state import Stored


@dataclass(frozen=True)
class Weights(Stored):
    input_weights: Array  # inputs by units
    biases: Array
    couplings: Array

    SAVED_AS: ClassVar = {"input_weights": "inputs"}

    def fields(self, inputs: Array) -> Array:
        fields = inputs @ self.input_weights
        fields += self.biases
        return fields

    def __add__(self, other: "Weights") -> "Weights":
        """Gradients take this form too, and are added up."""
        return Weights(
            self.input_weights + other.input_weights,
            self.biases + other.biases,
            self.couplings + other.couplings,
        )


@dataclass(frozen=True)
class Layout:
    """Which weights a machine has. As a vector, they are in the order of `Weights`."""

    n_inputs: int
    n_hidden: int
    n_outputs: int
    coupled: bool  # whether the hidden units are coupled to one another
    one_of_k: bool  # whether just one output is on, which makes their couplings redundant

    @property
    def n_units(self) -> int:
        return self.n_hidden + self.n_outputs

    @property
    def n_uncoupled(self) -> int:
        """The hidden units that can be summed out in closed form."""
        return 0 if self.coupled and self.n_hidden > 1 else self.n_hidden

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        i, j = np.triu_indices(self.n_units, 1)
        absent = (j < self.n_uncoupled) | (self.one_of_k & (i >= self.n_hidden))
        return i[~absent], j[~absent]

    @property
    def size(self) -> int:
        return (self.n_inputs + 1) * self.n_units + len(self.pairs[0])

    def pack(self, weights: Weights) -> Array:
        parts = weights.input_weights.ravel(), weights.biases, weights.couplings[self.pairs]
        return np.concatenate(parts)

    def unpack(self, vector: Array) -> Weights:
        n_first = (self.n_inputs + 1) * self.n_units
        first = vector[:n_first].reshape(-1, self.n_units)  # the input weights, then the biases
        upper = np.zeros((self.n_units, self.n_units))
        upper[self.pairs] = vector[n_first:]
        return Weights(first[:-1], first[-1], upper + upper.T)
