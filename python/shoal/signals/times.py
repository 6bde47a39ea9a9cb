"""Times from their origin, and the frequencies that their spacing can resolve."""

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


@dataclass(frozen=True)
class FrequencyBand:
    """The frequencies to search, and what the sampling can resolve, in cycles a record."""

    lowest: float
    highest: float
    usual: float  # Up to here all frequencies are equally likely. A higher one needs more evidence.
    ceiling: float  # No harmonic above this can be told from one below it.
    resolution: float  # the width of a peak, which long breaks in the record make wider than 1
    has_aliases: bool  # whether the times are uneven, or the band is beyond their steps
    nyquist: float | None  # for even sampling, if the band reaches it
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
        step, median, long = steps[((len(steps) - 1) * np.array([0.2, 0.5, 0.9])).astype(int)]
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
        nyquist = float(np.round(1 / step) / 2)
        is_reached = unevenness < 0.1 and 0 < nyquist - highest < 1
        return cls(
            lowest=lowest,
            highest=float(highest),
            usual=float(usual),
            ceiling=float(max(highest, 0.5 / step - 0.25) if is_regular else ceiling),
            resolution=float(1 / np.minimum(steps, 8 * long).sum()),
            has_aliases=highest > lowest and (not is_regular or highest > 0.6 / step),
            nyquist=nyquist if is_reached else None,
            further=float(further) if max_frequency is None and further > 2 * highest else None,
        )

    def log_prior(self, frequencies: Array) -> Array:
        """The log prior density of a cycle's frequency: flat up to `usual`, and then 1 / f."""
        start = float(np.clip(self.usual, self.lowest, self.highest))
        total = start - self.lowest + start * np.log(self.highest / start)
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
