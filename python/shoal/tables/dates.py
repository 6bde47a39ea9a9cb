"""Dates as numbers: their time in days since 1970, and their place in the day, week and year.

Everything is derived from the days alone, in UTC, so that an exported model can do the same. A
date without a time zone counts as UTC.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from shoal._checks import Array

PERIODS = {"day": 1.0, "week": 7.0, "year": 365.2425}  # in days
# Seven daily dates span only six days, and twelve monthly ones only eleven months.
_LEAST_SPAN = 0.85
# Above this length of the mean of the phases' unit vectors, the dates all share one phase. The
# hour by which summer time moves a local midnight stays above it.
_SAME_PHASE = 0.99


def to_days(dates: pd.DatetimeIndex) -> Array:
    """Days since 1970. A missing date is NaN."""
    in_utc = dates if dates.tz is None else dates.tz_convert(None)
    return (in_utc.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def format_days(days: float) -> str:
    """The date and time, for a message."""
    if not abs(days) < 1e9:
        return f"{days:.6g} days"
    moment = np.datetime64(round(days * 86400), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")


def angles(days: Array, period: float) -> Array:
    """How far each date is through a cycle of this period, in radians."""
    return 2 * np.pi * (days % period / period)


@dataclass(frozen=True)
class DateSpan:
    """What a column's dates cover. The spans of two sets of rows add up to that of both."""

    first: float
    last: float
    count: int
    phasors: Array  # for each of `PERIODS`, the sum of exp(i * angle) over the dates

    @classmethod
    def of(cls, days: Array) -> "DateSpan":
        days = days[~np.isnan(days)]
        phasors = [np.exp(1j * angles(days, period)).sum() for period in PERIODS.values()]
        first, last = days.min(initial=np.inf), days.max(initial=-np.inf)
        return cls(first, last, len(days), np.array(phasors))

    def __add__(self, other: "DateSpan") -> "DateSpan":
        return DateSpan(
            first=min(self.first, other.first),
            last=max(self.last, other.last),
            count=self.count + other.count,
            phasors=self.phasors + other.phasors,
        )

    def cycles(self) -> list[str]:
        """The cycles that the dates span, and within which they differ."""
        return [
            name
            for (name, period), phasor in zip(PERIODS.items(), self.phasors, strict=True)
            if self.last - self.first >= _LEAST_SPAN * period
            and abs(phasor) < _SAME_PHASE * self.count
        ]
