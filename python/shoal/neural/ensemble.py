"""Networks that share one `Architecture`, and whose outputs are averaged."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from shoal._checks import Array, State
from shoal._native import core
from shoal._slices import row_slices
from shoal._state import Stored, plain, rebuilt
from shoal.exporting.plan import LayerPlan, TablePlan
from shoal.tables.axes import Axis, NumberAxis, Term

# As in cpp/shoal/neural/network.h, which describes the layout. Saved files depend on both.
SLOT_WIDTH, PADDING = 4, 16


class Parts(NamedTuple):
    """Views of one network's vector."""

    curves: Array  # nodes or waves, by the numbers' inputs
    levels: list[Array]  # for each category's slot, its nodes by its inputs
    gains: Array
    layers: list[tuple[Array, Array]]  # a matrix of inputs by outputs, and the biases


@dataclass(frozen=True, eq=False)
class Architecture:
    slots: list[Axis]  # The numbers' come first, and all have `n_nodes` nodes.
    n_nodes: int
    widths: tuple[int, ...]  # of the layers of cosines
    n_outputs: int

    @cached_property
    def n_curves(self) -> int:
        return sum(isinstance(axis, NumberAxis) for axis in self.slots)

    @cached_property
    def n_levels(self) -> list[int]:
        return [axis.n_nodes for axis in self.slots[self.n_curves :]]

    def kernel(self) -> core.NetworkShape:
        counts, widths = (np.array(each, np.int64) for each in (self.n_levels, self.widths))
        return core.NetworkShape(self.n_curves, self.n_nodes, counts, widths, self.n_outputs)

    def positions(self, coded: Array) -> Array:
        """Rows by slots."""
        found = np.empty((len(coded), len(self.slots)), np.float32)
        for part in row_slices(*found.shape):
            found[part] = np.transpose([axis.locate(coded[part]) for axis in self.slots])
        return found

    def zeros(self, n_curve_rows: int) -> Array:
        """A network's vector, whose curves are given at this many nodes or waves."""
        return np.zeros(sum(map(math.prod, self._shapes(n_curve_rows))), np.float32)

    def parts(self, vector: Array, n_curve_rows: int) -> Parts:
        shapes = self._shapes(n_curve_rows)
        pieces = np.split(vector, np.cumsum(list(map(math.prod, shapes)))[:-1])
        curves, levels, gains, *layers = map(np.reshape, pieces, shapes)
        tables = np.split(levels, np.cumsum(self.n_levels, dtype=int))[:-1]
        return Parts(curves, tables, gains, [(layer[:-1], layer[-1]) for layer in layers])

    def _shapes(self, n_curve_rows: int) -> list[tuple[int, ...]]:
        widths = [_padded(SLOT_WIDTH * len(self.slots)), *self.widths, _padded(self.n_outputs)]
        return [
            (n_curve_rows, _padded(SLOT_WIDTH * self.n_curves)),
            (_padded(SLOT_WIDTH * sum(self.n_levels)) // SLOT_WIDTH, SLOT_WIDTH),
            (widths[0],),
            *((height + 1, width) for height, width in pairwise(widths)),
        ]


@dataclass(frozen=True, eq=False)
class Ensemble(Stored):
    architecture: Architecture
    weights: Array  # float32, with a row for each network
    factor: float = 1.0  # on their mean, in a blend

    def outputs(self, positions: Array, n_threads: int) -> Array:
        """Rows by networks by outputs."""
        found = core.predict_networks(
            self.architecture.kernel(), self.weights, positions, n_threads
        )
        return found.reshape(len(positions), len(self.weights), self.architecture.n_outputs)

    def unit_links(self, coded: Array, n_threads: int) -> Array:
        """Rows by outputs, in float64. The memory in use does not grow with the number of rows."""
        means = np.empty((len(coded), self.architecture.n_outputs))
        for part in row_slices(len(coded), len(self.architecture.slots) // n_threads):
            outputs = self.outputs(self.architecture.positions(coded[part]), n_threads)
            means[part] = outputs.mean(axis=1, dtype=float)
        return self.factor * means

    def weighted(self, weight: float) -> Self:
        return replace(self, factor=weight * self.factor)

    def added_to(self, plan: TablePlan) -> TablePlan:
        architecture, plans = self.architecture, []
        n_slots, n_curves = len(architecture.slots), architecture.n_curves
        for weights in self.weights.astype(float):
            curves, levels, gains, layers = architecture.parts(weights, architecture.n_nodes)
            tables = [*curves.T.reshape(-1, SLOT_WIDTH, len(curves))[:n_curves]]
            tables += [table.T for table in levels]
            inputs = [
                Term((axis,), table * own[:, None])
                for axis, table, own in zip(
                    architecture.slots, tables, gains.reshape(-1, SLOT_WIDTH), strict=False
                )
            ]
            layers[0] = layers[0][0][: SLOT_WIDTH * n_slots], layers[0][1]
            matrix, biases = (part[..., : architecture.n_outputs] for part in layers[-1])
            share = self.factor / len(self.weights)
            plans.append(LayerPlan(inputs, [*layers[:-1], (share * matrix, share * biases)]))
        return replace(plan, networks=[*plan.networks, *plans])

    @cached_property
    def n_parameters(self) -> int:
        return int(np.count_nonzero(self.weights))

    def to_state(self) -> State:
        return plain(self.architecture) | {"weights": self.weights}

    @classmethod
    def from_state(cls, state: State) -> Self:
        architecture = {key: value for key, value in state.items() if key != "weights"}
        return cls(rebuilt(Architecture, architecture), state["weights"])


def _padded(count: int) -> int:
    return -(-count // PADDING) * PADDING
