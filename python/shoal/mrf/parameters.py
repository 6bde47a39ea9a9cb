"""Fields and couplings, the penalties on them, and what every way of fitting them returns."""

from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal._slices import row_slices
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.optimize.history import Result, Step


class Coupled(Protocol):
    """What the shared parts of a fit need of an Ising or an ordinal model's parameters."""

    @property
    def couplings(self) -> Array: ...

    def with_couplings(self, couplings: Array) -> Self: ...

    def pack(self) -> Array: ...


Model = TypeVar("Model", bound=Coupled)


@dataclass(frozen=True)
class Parameters:
    """log P(s) = fields.s + s'(couplings)s / 2 + potential[K] - log Z, with K units at +1.

    Gradients take this form too.
    """

    fields: Array
    couplings: Array  # symmetric, with a zero diagonal
    potential: Array | None = None  # only a K-pairwise model has one

    @classmethod
    def uncoupled(cls, fields: Array) -> Self:
        return cls(fields, np.zeros((len(fields), len(fields))))

    @classmethod
    def unpack(cls, x: Array, potential: Array | None = None) -> Self:
        n = int(np.sqrt(2 * len(x)))
        couplings = np.zeros((n, n))
        couplings[upper(n)] = x[n:]
        return cls(x[:n].copy(), couplings + couplings.T, potential)

    def pack(self) -> Array:
        """The fields, and then the couplings in the order of `numpy.triu_indices`."""
        return np.concatenate([self.fields, self.couplings[upper(len(self.fields))]])

    def __reduce__(self) -> tuple[object, tuple[Array, Array | None]]:
        """Packed, they are half the size to send to a worker."""
        return Parameters.unpack, (self.pack(), self.potential)

    def __add__(self, other: "Parameters") -> "Parameters":
        return Parameters(self.fields + other.fields, self.couplings + other.couplings)

    def with_couplings(self, couplings: Array) -> Self:
        return replace(self, couplings=couplings)

    def at_temperature(self, temperature: float) -> "Parameters":
        potential = None if self.potential is None else self.potential / temperature
        return Parameters(self.fields / temperature, self.couplings / temperature, potential)

    def part(self, units: Array) -> "Parameters":
        return Parameters(self.fields[units], self.couplings[np.ix_(units, units)])

    def with_part(self, units: Array, part: "Parameters") -> "Parameters":
        """A copy in which `part` stands for these units."""
        fields, couplings = self.fields.copy(), self.couplings.copy()
        fields[units] = part.fields
        couplings[np.ix_(units, units)] = part.couplings
        return Parameters(fields, couplings)

    def distance(self, other: "Parameters") -> Array:
        """For each unit, the largest difference in its field or couplings."""
        changes = abs(self.couplings - other.couplings).max(axis=1)
        return np.maximum(changes, abs(self.fields - other.fields))

    def log_weights(self, states: Array) -> Array:
        """Minus each row's energy. A unit that is 0 is left out, and so is its row's potential."""
        parts = (states[rows].astype(float) for rows in row_slices(*states.shape))
        logs = np.concatenate(
            [np.einsum("ij,ij->i", s @ self.couplings / 2 + self.fields, s) for s in parts]
        )
        if self.potential is not None:
            logs += np.where(states.all(axis=1), self.potential[n_active(states)], 0)
        return logs

    def native(self) -> object:
        potential = np.empty(0) if self.potential is None else self.potential
        return core.Ising(self.couplings, self.fields, potential)

    def machine(self) -> BoltzmannMachine:
        assert self.potential is None
        return BoltzmannMachine(self.couplings, self.fields, coding="spin")


@dataclass(frozen=True)
class Penalty:
    """l2 / 2 (J - centre)^2 + l1 |J| for each pair, against the summed loss."""

    l2: float = 0.0
    l1: float = 0.0
    centre: Array | float = 0.0
    support: Array | None = None  # a boolean matrix of the pairs that may be coupled
    chosen_by: float = 0.0  # the L1 penalty that left that support

    def ridge(self, couplings: Array) -> tuple[float, Array]:
        """The smooth part, and its gradient."""
        shift = couplings - self.centre
        return self.l2 / 4 * float(np.vdot(shift, shift)), self.l2 * shift


@dataclass(frozen=True)
class Solved(Generic[Model]):
    parameters: Model
    loss: float  # for one row, without the penalty; NaN if the method has none
    result: Result
    unbounded: tuple[int, ...] = ()  # units whose parameters would grow for ever
    bias: float = 0.0  # of a closed form: an estimate of its couplings' relative error

    @classmethod
    def at_once(cls, parameters: Model) -> Self:
        history = [Step(0, np.nan, 0.0, 0, 0.0)]
        result = Result(np.empty(0), np.nan, np.empty(0), "closed_form", 0, history)
        return cls(parameters, np.nan, result)


def n_active(states: Array) -> Array:
    """How many units are +1 in each row."""
    return np.count_nonzero(states > 0, axis=1)


def upper(n_units: int) -> Array:
    """A mask of the pairs with i < j."""
    return ~np.tri(n_units, dtype=bool)
