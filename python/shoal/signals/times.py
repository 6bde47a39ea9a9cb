"""Times from their origin, and the frequencies that their spacing can resolve."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from shoal._checks import Array

MOST_CYCLES = 2**24  # in a record. The periodogram then takes about 4 GB.
_DAY = pd.Timedelta(days=1)
_MOST_YEARS = 250  # A difference in nanoseconds overflows at 292 years.
# Uneven times can show a cycle that is faster than their steps. By default, the search goes on to
# this many times the frequency that even steps would allow, or to this many cycles in the record.
_FURTHER, _MOST_FURTHER_CYCLES = 32, 2**16

Times: TypeAlias = pd.DatetimeIndex | Array
Origin: TypeAlias = pd.Timestamp | float


def middle(times: Times) -> Origin:
    if not isinstance(times, pd.DatetimeIndex):
        return float(times.min() / 2 + times.max() / 2)
    first, last = times.min(), times.max()
    if last.year - first.year > _MOST_YEARS:
        first, last = first.as_unit("us"), last.as_unit("us")
    return first + (last - first) / 2


def since(origin: Origin, times: Times) -> Array:
    """In days, for dates. Those without a time zone count as UTC."""
    if not isinstance(origin, pd.Timestamp):
        return np.asarray(times) - origin
    dates, start = pd.to_datetime(times, utc=True), pd.to_datetime(origin, utc=True)
    years = max(start.year - dates.min().year, dates.max().year - start.year) if len(dates) else 0
    if years > _MOST_YEARS:
        dates, start = dates.as_unit("us"), start.as_unit("us")
    return np.asarray((dates - start) / _DAY)


def later_times(times: pd.Series, count: int) -> pd.Series:
    """The next ones after the last. They go by months or by working days, if these do."""
    known = pd.Index(times).unique().sort_values()
    step = (known[1:] - known[:-1]).to_series().median()
    if not isinstance(known, pd.DatetimeIndex):
        return pd.Series(known[-1] + step * np.arange(1, count + 1), name=times.name)
    months = step / _DAY / (365.25 / 12)
    if round(months) and abs(months - round(months)) < 0.09:
        is_end = known.is_month_end.all()
        step = pd.offsets.MonthEnd(round(months))
        step = step if is_end else pd.DateOffset(months=round(months), day=int(known.day.max()))
    elif step == _DAY and len(known) > 5 and known.day_of_week.max() < 5:
        step = pd.offsets.BusinessDay()
    elif step >= _DAY and not step % _DAY:
        step = pd.DateOffset(days=step.days)  # It keeps the hour when the clocks change.
    return pd.Series(pd.date_range(known[-1], periods=count + 1, freq=step)[1:], name=times.name)


@dataclass(frozen=True)
class FrequencyBand:
    """The frequencies to search, and what the sampling can resolve, in cycles a record."""

    lowest: float
    highest: float
    usual: float  # Up to here all frequencies are equally likely. A higher one needs more evidence.
    ceiling: float  # No harmonic above this can be told from one below it.
    is_regular: bool  # whether most steps are about equal
    has_aliases: bool  # whether the times are uneven, or the band is beyond their steps
    further: float | None  # for nearly even sampling, the end of a wider search that was not made

    @classmethod
    def of(
        cls,
        times: Array,
        groups: Array,
        span: float,
        min_frequency: float | None,
        max_frequency: float | None,
    ) -> "FrequencyBand":
        """`times` are sorted, and have been divided by their `span`."""
        steps = _steps(times, groups)
        step, median = steps[((len(steps) - 1) * np.array([0.2, 0.5])).astype(int)]
        is_even = step > 0.8 * median  # perhaps with jitter, or by calendar months
        if is_even:
            step = steps[abs(steps / median - 1) < 0.5].mean()
        unevenness = abs(steps / step - np.round(steps / step).clip(1)).max()
        # At the Nyquist frequency itself, the sine is zero at every sample.
        usual = min(0.5 / step - 0.25, max(2**18, 3 * len(times)), MOST_CYCLES)
        grid = step if unevenness < 0.01 else _common_divisor(steps)
        ceiling = 0.5 / grid - 0.25
        further = max(min(_FURTHER * usual, _MOST_FURTHER_CYCLES, ceiling), usual)

        is_usual = abs(steps / median - 1) < 0.25
        is_regular = is_even and is_usual.mean() > 0.7 and steps[is_usual].sum() > 0.1
        highest = usual if is_regular else further
        if max_frequency is not None:
            highest = usual = _checked_highest(max_frequency * span, span, ceiling)
        lowest = 2.0 if min_frequency is None else max(min_frequency * span, 0.5)
        if min_frequency is not None and lowest >= highest:
            raise ValueError(
                f"min_frequency must be below max_frequency, which is {highest / span:.6g}"
            )
        return cls(
            lowest=lowest,
            highest=float(highest),
            usual=float(usual),
            ceiling=float(max(highest, 0.5 / step - 0.25) if is_regular else ceiling),
            is_regular=bool(is_regular),
            has_aliases=highest > lowest and (not is_regular or highest > 0.6 / step),
            further=float(further) if max_frequency is None and further > 2 * highest else None,
        )

    def log_prior(self, frequencies: Array | float) -> Array:
        """The log prior density of a cycle's frequency: flat up to `usual`, and then 1 / f."""
        start = min(max(self.usual, self.lowest), self.highest)
        total = start - self.lowest + start * math.log(self.highest / start)
        return -np.log(np.maximum(frequencies / start, 1) * max(total, 1))


def _steps(times: Array, groups: Array) -> Array:
    """The time steps, ascending. Groups that are observed at nearly one moment make one visit."""
    steps = np.diff(times)
    is_kept, changes_group = steps > 1e-13, np.diff(groups) != 0
    if changes_group.any():
        order = np.argsort(groups, kind="stable")
        own_steps = np.diff(times[order])[np.diff(groups[order]) == 0]
        shortest = 0.02 * np.quantile(own_steps, 0.2) if own_steps.size else 0
        is_kept &= ~changes_group | (steps > shortest) | (steps == steps.max())
    return np.sort(steps[is_kept])


def _checked_highest(wanted: float, span: float, ceiling: float) -> float:
    if wanted < 2:
        raise ValueError(
            f"max_frequency must allow two cycles in the record, which is {2 / span:.3g}"
        )
    if min(wanted, ceiling) > MOST_CYCLES:
        raise ValueError(
            f"max_frequency makes {wanted:,.0f} cycles in the record, but the limit is "
            f"{MOST_CYCLES:,}"
        )
    return min(wanted, ceiling)


def _common_divisor(steps: Array) -> float:
    """The longest step that divides all these ascending ones, or else a very short one."""
    grid = steps[0]
    for _ in range(40):
        misses = abs(steps - grid * np.round(steps / grid))
        misses = misses[misses > 1e-6 * grid + 1e-11]
        if not misses.size:
            return float(grid)
        if (grid := misses[0]) < 1e-3 * steps[0]:
            break
    return 1e-12
