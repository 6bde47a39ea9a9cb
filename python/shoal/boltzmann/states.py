"""The numbering of spins' states, and patterns of clamped units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shoal._checks import Array, check_integer
from shoal.annealing.quadratic import check_values


def all_spins(n_units: int) -> Array:
    """Every state of these -1/+1 units, in counting order."""
    return spins_of(np.arange(2**n_units), n_units).astype(float)


def spins_of(numbers: Array, n_units: int) -> Array:
    """The rows at these places in `all_spins`, as int8."""
    return (2 * (numbers[:, None] >> np.arange(n_units)[::-1] & 1) - 1).astype(np.int8)


def state_numbers(spins: Array) -> Array:
    """Where each row stands in `all_spins`."""
    return ((spins + 1) @ 2.0 ** np.arange(-1, spins.shape[1] - 1)[::-1]).astype(np.int64)


@dataclass(frozen=True)
class Clamp:
    """Patterns of values for some units."""

    units: Array
    free: Array  # the other units, in order
    values: Array  # patterns by clamped units
    is_batch: bool

    @classmethod
    def parse(cls, clamp: Mapping[int, ArrayLike] | None, n_units: int, coding: str) -> "Clamp":
        if clamp is not None and not isinstance(clamp, Mapping):
            raise ValueError(f"clamp must be a dict of unit: value, not a {type(clamp).__name__}")
        columns = {
            check_integer("a unit in clamp", unit, 0, n_units - 1): check_values(
                f"clamp[{unit}]", value, coding
            )
            for unit, value in (clamp or {}).items()
        }
        shapes = {column.shape for column in columns.values()} - {()}
        if len(shapes) > 1 or any(len(shape) > 1 or shape == (0,) for shape in shapes):
            raise ValueError(
                "clamp's values must be numbers, or non-empty vectors of one length, but have "
                f"shapes {sorted(shapes)}"
            )
        is_batch = bool(shapes)
        values = np.empty((shapes.pop()[0] if is_batch else 1, len(columns)))
        for place, column in enumerate(columns.values()):
            values[:, place] = column
        units = np.array(list(columns), dtype=np.int64)
        return cls(units, np.delete(np.arange(n_units), units), values, is_batch)

    def unbatch(self, array: Array) -> Array:
        """Drops the pattern axis, unless the caller gave a batch."""
        return array if self.is_batch else array[0]
