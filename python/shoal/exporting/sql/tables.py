"""The outputs of an additive model or a blend.

A curve is a CASE. A pair has too many cells for that: SQLite takes quadratic time in the number of
constants that it computes with. So its table is kept as text of a fixed width, and read by SUBSTR.
A row lies between one even node and one odd node of an axis, and with a separate text for the even
and the odd ones, no cell is written twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from shoal._checks import Array
from shoal.exporting.plan import LayerPlan, TablePlan
from shoal.exporting.sql.columns import Column, Columns
from shoal.exporting.sql.text import (
    by_range,
    case,
    check_length,
    interpolated,
    number,
    remainder,
    total,
)
from shoal.tables.axes import CYCLES, Axis, CategoryAxis, NumberAxis

_CELL_WIDTH = 24


@dataclass(frozen=True)
class _Half:
    """The even or the odd nodes of a number's axis, or all those of a category's."""

    nodes: Array
    index: str  # the place among them of the one that is next to the row
    weight: str | None  # of that node; None stands for 1


class TableOutputs:
    def __init__(self, plan: TablePlan, columns: Columns) -> None:
        n_tables = len(plan.intercept)
        n_cells = sum(term.table.size for term in plan.terms)
        n_weights = sum(
            sum(term.table.size for term in own.inputs)
            + sum(matrix.size for matrix, _ in own.layers)
            for own in plan.networks
        )
        check_length(_CELL_WIDTH * (n_cells * max(n_tables - 1, 1) + n_weights * n_tables))
        self._plan, self._columns = plan, columns
        self._read, self._halves = cache(self._read_axis), cache(self._split_axis)
        self._networks = [self._network(network) for network in plan.networks]

    def combined(self, weights: Array) -> str:
        """The sum of the outputs, times these weights."""
        plan = self._plan
        weights = weights[-len(plan.intercept) :]
        terms = [number(float(weights @ plan.intercept))]
        for term in plan.terms:
            table, axis = np.tensordot(weights, term.table, 1), term.axes[0]
            # Many classes have many curves on each axis, which then share the search of its knots.
            if len(term.axes) == 1 and len(weights) == 1:
                terms.append(self._curve(axis, table))
            else:
                terms.append(self._looked_up(term.axes, table, []))
        for outputs in self._networks:
            terms += [f"{number(w)} * {own}" for w, own in zip(weights, outputs, strict=True) if w]
        if plan.offset is not None:
            terms.append(f"{number(float(weights[0]))} * {self._columns.required(plan.offset)}")
        return total(terms)

    def _network(self, network: LayerPlan) -> list[str]:
        """Its outputs. A table has a row for each first cosine, with its weights in and out."""
        shared = self._columns.shared
        (first, phases), (second, later_phases), (last, biases) = network.layers
        inputs = [self._looked_up(t.axes, table, []) for t in network.inputs for table in t.table]
        named = ",\n".join(f"{own} AS {shared.prefix}i{k}" for k, own in enumerate(inputs))
        phase, *weights = shared.columns_of_table(1 + len(inputs) + second.shape[1])
        products = [f"{weights[k]} * {shared.prefix}i{k}" for k in range(len(inputs))]
        outgoing = weights[len(inputs) :]
        # The LIMIT keeps SQLite from computing the cosine again for each sum.
        source = (
            f"(SELECT COS{total([phase, *products])} AS {phase}, {','.join(outgoing)}\n"
            f"FROM (SELECT {named}{shared.fence}) AS i CROSS JOIN w LIMIT {len(phases)}) AS h"
        )
        cosines = [
            f"COS(SUM({phase} * {weight}) + {number(own)})"
            for weight, own in zip(outgoing, later_phases, strict=True)
        ]
        outputs = [
            total(
                [number(bias), *(f"{number(w)} * {c}" for w, c in zip(own, cosines, strict=True))]
            )
            for own, bias in zip(last.T, biases, strict=True)
        ]
        return shared.aggregate(
            outputs, list(map(number, phases)), np.hstack([first.T, second]), source
        )

    def _read_axis(self, axis: Axis) -> Column:
        column = self._columns(axis.column)
        if not axis.cycle:
            return column
        cycle = CYCLES[axis.cycle]
        seconds = f"(FLOOR({column.value} * 86400 + 0.5e0) + {cycle.shift})"
        within = remainder(seconds, cycle.period)
        place = f"(FLOOR({within} / {number(cycle.step)}) / {number(cycle.divisor)})"
        return Column(self._columns.shared.share(place), column.is_missing)

    def _curve(self, axis: Axis, values: Array) -> str:
        column, texts = self._read(axis), list(map(number, values))
        if isinstance(axis, CategoryAxis):
            return column.of_level([texts[group] for group in axis.groups], *texts[-2:])
        known = interpolated(column.value, axis.knots.tolist(), values[:-1].tolist())
        return case([(column.is_missing, texts[-1])], known)

    def _split_axis(self, axis: Axis) -> list[_Half]:
        column, share = self._read(axis), self._columns.shared.share
        nodes = np.arange(axis.n_nodes)
        if isinstance(axis, NumberAxis):
            halves = []
            for parity in (0, 1):
                own = nodes[parity::2]
                borders = axis.knots[parity + 1 :: 2][: len(own) - 1].tolist()
                known = by_range(column.value, borders, list(map(str, range(len(borders) + 1))))
                index = case([(column.is_missing, str(len(own) - 1))], known)
                weight = self._curve(axis, (nodes % 2 == parity).astype(float))
                halves.append(_Half(own, share(index), share(weight)))
            return halves
        index = column.of_level(list(map(str, axis.groups)), *map(str, nodes[-2:]))
        return [_Half(nodes, share(index), None)]

    def _looked_up(self, axes: Sequence[Axis], table: Array, chosen: list[_Half]) -> str:
        """The table's value, given the halves that have been `chosen` on the first axes."""
        if len(chosen) == len(axes):
            cells = table[np.ix_(*(half.nodes for half in chosen))]
            strides = [cells[0].size, 1][: len(axes)]
            place = " + ".join(
                f"{k} * {half.index}" for k, half in zip(strides, chosen, strict=True)
            )
            values = cells.ravel().tolist()
            if self._columns.shared.dialect == "postgresql":  # Its SUBSTR counts from the start.
                return f"(CAST('{{{','.join(map(repr, values))}}}' AS FLOAT8[]))[1 + {place}]"
            text = "".join(f"{cell:{_CELL_WIDTH}.16e}" for cell in values)
            return f"CAST(SUBSTR('{text}', 1 + {_CELL_WIDTH} * ({place}), {_CELL_WIDTH}) AS DOUBLE)"
        parts = []
        for half in self._halves(axes[len(chosen)]):
            value = self._looked_up(axes, table, [*chosen, half])
            parts.append(f"{half.weight} * {value}" if half.weight else value)
        return total(parts)
