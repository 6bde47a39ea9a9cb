"""The range in which a network does not extrapolate. Beyond it, the cosines go on oscillating."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._state import Stored
from shoal.fourier.inputs.transform import InputTransform
from shoal.rows.statistics import ColumnStatistics, column_ends
from shoal.supervised.novelty import warn_of_far_values
from shoal.tables.frames import Matrix
from shoal.tables.schema import Schema

_OUTWARDS = np.array([[-1], [1]])  # from a row of lower ends, and from a row of upper ends


@dataclass(frozen=True)
class Domain(Stored):
    """For each expanded column: its training range, and the limits past which a value is far."""

    low: Array
    high: Array
    limits: Array  # a row of lower limits, and a row of upper ones

    @classmethod
    def of(
        cls, statistics: ColumnStatistics, transform: InputTransform, frequencies: Array
    ) -> Self:
        """A value is far once it passes its column's range by the width of that range.

        Where the cosines turn a radian sooner, the allowance shrinks, to a tenth at the least.
        `frequencies` are in radians for each scaled unit.
        """
        factor, warp = transform.scaling.factor, transform.warp
        varies = factor > 0
        raw_ends = np.array([statistics.low, statistics.high])
        ends = warp(raw_ends) if warp else raw_ends
        widths = ends[1] * factor - ends[0] * factor
        if varies.any():  # A column that is narrower than most, after scaling, gets their width.
            widths = np.maximum(widths, np.median(widths[varies]))
        allowances = 1.001 * np.clip(1 / np.maximum(frequencies, 1e-30), widths / 10, widths)
        # A column that nearly always holds one value has shown little of its range.
        is_rare = abs(raw_ends - statistics.mean).min(axis=0) < statistics.deviation / 6
        allowances = np.where(is_rare, 8 * widths, allowances)
        if warp:
            allowances[warp.places] = np.minimum(allowances, widths / 4)[warp.places]
        limits = ends + _OUTWARDS * allowances / np.where(varies, factor, 1)
        if warp:  # Undoing a logarithm would carry a limit very far.
            furthest = raw_ends + _OUTWARDS * 1.001 * np.ptp(raw_ends, axis=0)
            limits = warp.undo(limits)
            limits[:, warp.places] = limits.clip(*furthest)[:, warp.places]
        return cls(statistics.low, statistics.high, np.where(varies, limits, _OUTWARDS * np.inf))

    def check(self, expanded: Matrix, schema: Schema) -> None:
        """Warns if any of the table's numbers or dates is far."""
        numeric = slice(len(schema.numeric))
        ends = np.array(column_ends(expanded))[:, numeric]
        trained = np.array([self.low, self.high])[:, numeric]
        warn_of_far_values(schema, schema.numeric, ends, trained, self.limits[:, numeric])
