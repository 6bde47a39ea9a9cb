"""The scaling that the kernels apply as they read each row."""

from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal.rows.statistics import ColumnStatistics

SCALES = ("columns", "shared", None)


@dataclass(frozen=True)
class Scaling:
    """The network's inputs are (X - shift) * factor. A constant column has a factor of 0."""

    shift: Array
    factor: Array

    @classmethod
    def of(
        cls, columns: ColumnStatistics, scale: str | None, n_numeric: int | None = None
    ) -> "Scaling":
        """Columns past `n_numeric` are 0/1 flags, or the sines and cosines of a date.

        They are left as they are. Standardising would blow up the rare ones.
        """
        is_flag = np.arange(len(columns.mean)) >= (np.inf if n_numeric is None else n_numeric)
        varies = columns.deviation > 0
        divisor: Array | float = 1.0
        if scale == "columns":
            divisor = columns.deviation
        elif scale == "shared" and (shared := varies & ~is_flag).any():
            divisor = columns.high[shared].max() - columns.low[shared].min()
        divisor = np.where(is_flag, 1, divisor)
        deviations = columns.deviation / np.where(varies, divisor, 1)
        if deviations.any() and not 1e-12 < deviations.max() < 1e12:
            raise ValueError(
                f"with scale={scale!r}, X's largest standard deviation is {deviations.max():.3g}, "
                "which is too far from 1 to train on. Use scale='columns'."
            )
        # Centring would fill in sparse data, so there the phases take up the means. A mean that
        # would drown the variation in rounding is still subtracted: its column is dense already.
        is_centred = (abs(columns.mean) / 2 > columns.deviation) | (columns.density > 0.5)
        shift = np.where(is_centred & ~is_flag, columns.mean, 0.0)
        return cls(shift, varies / np.where(varies, divisor, 1))

    @classmethod
    def identity(cls, n_columns: int) -> "Scaling":
        return cls(np.zeros(n_columns), np.ones(n_columns))

    def only(self, is_used: Array) -> "Scaling":
        """The same scaling, with every other column ignored."""
        return Scaling(self.shift, self.factor * is_used)
