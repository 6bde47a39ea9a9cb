"""Axes, which place a column's coded values among a list of nodes, and tables over those nodes.

A position is a node's number, plus the fraction of the way to the next node. A `Term` is a table
over one axis or two, which is interpolated linearly along each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from shoal._checks import Array
from shoal._native import core

SECONDS_A_DAY = 86_400


class Cycle(NamedTuple):
    """A date's place in a cycle is floor(((seconds + shift) mod period) / step) / divisor.

    The seconds since 1970 are rounded first, so every export finds exactly the same place.
    """

    title: str
    period: int
    shift: int
    step: int
    divisor: int

    def places(self, days: Array) -> Array:
        seconds = np.floor(days * SECONDS_A_DAY + 0.5) + self.shift
        return np.floor(seconds % self.period / self.step) / self.divisor


# By their names in `Schema.cycles`. 1970 began on a Thursday, and Monday is 0. The year is the mean
# one, so its days can differ by one from the calendar's.
CYCLES = {
    "day": Cycle("hour of day", period=SECONDS_A_DAY, shift=0, step=60, divisor=60),
    "week": Cycle(
        "day of week", 7 * SECONDS_A_DAY, shift=3 * SECONDS_A_DAY, step=SECONDS_A_DAY, divisor=1
    ),
    "year": Cycle("day of year", period=31_556_952, shift=43_200, step=SECONDS_A_DAY, divisor=1),
}


def numbers_of(coded: Array, column: int, cycle: str | None) -> Array:
    """A column of coded rows in float64, or its dates' places in a cycle."""
    numbers = np.ascontiguousarray(coded[:, column], float)
    return CYCLES[cycle].places(numbers) if cycle else numbers


@dataclass(frozen=True, eq=False)
class NumberAxis:
    """A node for each of the ascending knots, and then one for a missing value.

    A value beyond the knots is placed at the nearest one.
    """

    column: int
    knots: Array
    cycle: str | None = None

    @property
    def n_values(self) -> int:
        """The number of nodes that stand for known values. The missing value's node comes next."""
        return len(self.knots)

    @property
    def n_nodes(self) -> int:
        return self.n_values + 1

    def locate(self, coded: Array) -> Array:
        return self.place(numbers_of(coded, self.column, self.cycle))

    def place(self, values: Array) -> Array:
        return core.locate(self.knots, values)

    @property
    def node_values(self) -> Array:
        return np.append(self.knots, np.nan)


@dataclass(frozen=True, eq=False)
class CategoryAxis:
    """A node for each group of levels, one for a missing value, and one for a rare or new level."""

    column: int
    groups: Array  # each level's node
    cycle = None

    @cached_property
    def n_values(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    @property
    def n_nodes(self) -> int:
        return self.n_values + 2

    @cached_property
    def nodes_by_code(self) -> Array:
        """For the codes from 0, and then a missing value, and last of all an unseen level."""
        return np.append(self.groups, [self.n_values, self.n_values + 1])

    def locate(self, coded: Array) -> Array:
        return self.place(coded[:, self.column])

    def place(self, values: Array) -> Array:
        codes = np.where(np.isnan(values), len(self.groups), values).astype(np.intp)
        return self.nodes_by_code[codes].astype(float)

    @property
    def node_values(self) -> Array:
        """A code that each node stands for."""
        return np.append(np.unique(self.groups, return_index=True)[1], [np.nan, -1])


Axis: TypeAlias = NumberAxis | CategoryAxis


@dataclass(frozen=True, eq=False)
class Term:
    axes: tuple[Axis, ...]
    table: Array  # outputs, by the first axis's nodes, and for a pair by the second's
