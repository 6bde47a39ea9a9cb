"""Times from their origin, and the frequencies that their spacing can resolve."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from shoal._checks import Array

MOST_CYCLES = 2**24  # in a record. The periodogram then takes about 4 GB.
_DAY = pd.Timedelta(days=1)

Times: TypeAlias = pd.DatetimeIndex | Array
Origin: TypeAlias = pd.Timestamp | float


def since(origin: Origin, times: Times) -> Array:
    """In days, for dates. Those without a time zone count as UTC."""
    if not isinstance(origin, pd.Timestamp):
        return np.asarray(times) - origin
    return np.asarray((pd.to_datetime(times, utc=True) - pd.to_datetime(origin, utc=True)) / _DAY)


@dataclass(frozen=True)
class Band:
    """In cycles a record."""

    highest: float
    resolution: float  # the width of a peak, which long breaks in the record make wider than 1
    nyquist: float | None  # for even sampling, if the band reaches it

    @classmethod
    def of(cls, times: Array, wanted: float | None) -> "Band":
        """`times` are sorted, and span 1."""
        steps = np.diff(times)
        steps = steps[steps > 1e-13]
        step, usual = np.quantile(steps, [0.2, 0.5], method="lower")
        if step > 0.8 * usual:  # Even sampling, perhaps with jitter, or by calendar months.
            step = steps[abs(steps / usual - 1) < 0.5].mean()
        # At the Nyquist frequency itself, the sine is zero at every sample.
        highest = min(0.5 / step - 0.25, max(2**18, 3 * len(times)), MOST_CYCLES)
        unevenness = abs(steps / step - np.round(steps / step).clip(1)).max()
        nyquist = np.round(1 / step) / 2
        if wanted is not None:
            highest = min(wanted, 0.5 / step - 0.25) if unevenness < 0.01 else wanted
        if highest > MOST_CYCLES:
            raise ValueError(
                f"max_frequency makes {highest:,.0f} cycles in the record, but the limit is "
                f"{MOST_CYCLES:,}"
            )
        covered = np.minimum(steps, 8 * np.quantile(steps, 0.9, method="lower")).sum()
        is_reached = unevenness < 0.1 and 0 < nyquist - highest < 1
        return cls(float(highest), float(1 / covered), float(nyquist) if is_reached else None)
