"""Times as users give them, and the frequencies that their spacing can resolve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shoal._checks import Array, check_finite

MOST_CYCLES = 2**24  # in a record. The periodogram then takes about 4 GB.
_DAY = pd.Timedelta(days=1)


def read_times(X: Any) -> Any:
    """A DatetimeIndex, or a float64 vector. Durations become days."""
    if np.ndim(X) == 2 and np.shape(X)[1] == 1:
        X = X.iloc[:, 0] if isinstance(X, pd.DataFrame) else np.asarray(X)[:, 0]
    if np.ndim(X) != 1 or len(X) == 0:
        raise ValueError(f"X must be one column of times, but has shape {np.shape(X)}")
    index = pd.Index(X).infer_objects()
    if index.hasnans:
        raise ValueError(f"X has no time in row {index.isna().argmax()}")
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        return index
    if index.inferred_type in ("string", "date", "datetime"):
        dates = pd.to_datetime(index, format="ISO8601", utc=True, errors="coerce")
        if dates.hasnans:
            row = dates.isna().argmax()
            raise ValueError(
                f"X holds {index[row]!r} in row {row}. Text must be dates such as 2024-01-31; "
                "convert anything else with pandas.to_datetime or pandas.to_numeric."
            )
        return dates.tz_localize(None)
    return check_finite("X", index / _DAY if isinstance(index, pd.TimedeltaIndex) else index)


def since(origin: Any, times: Any) -> Array:
    """In days, for dates. Those without a time zone count as UTC."""
    has_dates = isinstance(origin, pd.Timestamp)
    if has_dates != isinstance(times, pd.DatetimeIndex):
        raise ValueError(f"X must hold {'dates' if has_dates else 'numbers'}, as it did in fit")
    if not has_dates:
        return times - origin
    return np.asarray((pd.to_datetime(times, utc=True) - pd.to_datetime(origin, utc=True)) / _DAY)


@dataclass(frozen=True)
class Band:
    """In cycles a record."""

    highest: float
    resolution: float  # the width of a peak, which long gaps make wider than 1
    nyquist: float | None  # for even sampling, if the band reaches it

    @classmethod
    def of(cls, times: Array, wanted: float | None) -> "Band":
        """`times` are sorted, and span 1."""
        gaps = np.diff(times)
        gaps = gaps[gaps > 1e-13]
        step, usual = np.quantile(gaps, [0.2, 0.5], method="lower")
        if step > 0.8 * usual:  # Even sampling, perhaps with jitter, or by calendar months.
            step = gaps[abs(gaps / usual - 1) < 0.5].mean()
        # At the Nyquist frequency itself, the sine is zero at every sample.
        highest = min(0.5 / step - 0.25, max(2**18, 3 * len(times)), MOST_CYCLES)
        unevenness, nyquist = (
            abs(gaps / step - np.round(gaps / step).clip(1)).max(),
            np.round(1 / step) / 2,
        )
        if wanted is not None:
            highest = min(wanted, 0.5 / step - 0.25) if unevenness < 0.01 else wanted
        if highest > MOST_CYCLES:
            raise ValueError(
                f"max_frequency makes {highest:,.0f} cycles in the record, but the limit is "
                f"{MOST_CYCLES:,}"
            )
        covered = np.minimum(gaps, 8 * np.quantile(gaps, 0.9, method="lower")).sum()
        is_reached = unevenness < 0.1 and 0 < nyquist - highest < 1
        return cls(float(highest), float(1 / covered), float(nyquist) if is_reached else None)
