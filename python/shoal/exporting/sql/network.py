"""The outputs of a network of cosines."""

import math
from itertools import groupby

import numpy as np

from shoal._checks import Array
from shoal.exporting.plan import Curve, Input, Plan
from shoal.exporting.sql.columns import Columns
from shoal.exporting.sql.text import case, check_length, interpolated, number, total

_CHARACTERS_A_WEIGHT = 32


class NetworkOutputs:
    def __init__(self, plan: Plan, columns: Columns) -> None:
        n_weights = len(plan.phases) * len(plan.inputs)
        n_weights += 4 * sum(curve.table.size for curve in plan.curves)
        check_length(
            _CHARACTERS_A_WEIGHT * n_weights * (plan.n_outputs if plan.n_outputs > 2 else 1)
        )
        self._plan, self._columns = plan, columns
        self._inputs = {
            place: columns.shared.share(self._input(each))
            for place, each in enumerate(plan.inputs)
            if each.feature.kind != "category"
        }
        hidden: list[list[str]] = [[] for _ in plan.output_weights]
        for unit, amplitude, own, phase in zip(
            plan.units, plan.amplitudes, plan.input_frequencies, plan.phases, strict=True
        ):
            hidden[unit].append(f"{number(amplitude)} * COS{self._angle(own, phase)}")
        self._hidden = [total(cosines) for cosines in hidden]
        if plan.n_outputs > 2:  # A class's probability needs every output.
            self._hidden = list(map(columns.shared.share, self._hidden))

    def combined(self, weights: Array) -> str:
        """The sum of the outputs, times these weights."""
        plan = self._plan
        scales = weights * plan.scales
        terms = [number(float(weights @ plan.offsets))]
        for size, unit in zip(plan.output_weights @ scales, self._hidden, strict=True):
            terms.append(f"{number(size)} * {unit}")
        for power, size in enumerate(plan.polynomial * scales.sum(), start=1):
            terms.append(f"{number(size)} * POWER({self._inputs[0]}, {power})")
        terms += [f"{number(scales.sum())} * {self._curve(curve)}" for curve in plan.curves]
        return total(terms)

    def _curve(self, curve: Curve) -> str:
        def cosine(frequency: float, phase: float) -> str:
            return f"COS({number(frequency)} * {self._inputs[0]} + {number(phase)})"

        x = self._columns.shared.share(cosine(*curve.wave)) if curve.wave else self._inputs[0]
        rows = zip(curve.table.tolist(), curve.frequencies, curve.phases, strict=True)
        knots = curve.knots.tolist()
        return total([f"{interpolated(x, knots, row)} * {cosine(*wave)}" for row, *wave in rows])

    def _angle(self, frequencies: Array, phase: float) -> str:
        """Each category adds one CASE, in place of a product for each of its levels."""
        plan = self._plan
        terms = [
            f"{number(frequencies[place])} * {value}"
            for place, value in self._inputs.items()
            if frequencies[place]
        ]
        places = [place for place in range(len(plan.inputs)) if place not in self._inputs]
        for column, own in groupby(places, lambda place: plan.inputs[place].feature.column):
            shifts = np.zeros(len(plan.schema.categories[column]))
            for place in own:
                each = plan.inputs[place]
                shifts[int(each.feature.value)] = shift = frequencies[place] * each.factor
                phase -= shift * each.centre
            terms.append(self._columns(column).of_level(list(map(number, shifts)), "0e0", "0e0"))
        return total([number(phase), *terms])

    def _input(self, each: Input) -> str:
        place, kind, value = each.feature
        column = self._columns(place)
        if kind == "missing":
            missing, known = "1", "0"
        elif kind == "number":
            missing, known = "NULL" if math.isnan(value) else number(value), column.value
        else:
            missing, known = "0", f"{kind[:3].upper()}({number(math.tau / value)} * {column.value})"
        text = case([(column.is_missing, missing)], known)
        if each.warp:
            origin, knee = map(number, each.warp)
            text = f"SIGN({text} - {origin}) * LN(1 + ABS({text} - {origin}) / {knee})"
        return f"(({text} - {number(each.centre)}) * {number(each.factor)})"
