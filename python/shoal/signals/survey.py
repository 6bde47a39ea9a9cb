"""`find_periods`: the period of each series in one long table."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._progress import status
from shoal._text import listed
from shoal._threads import resolve_threads
from shoal.signals.candidates import MOST_GROUPS, SURE, find_rivals
from shoal.signals.settings import check_frequency
from shoal.signals.times import Band, middle, since
from shoal.tables import frames, values
from shoal.tables.frames import TableLike
from shoal.tables.values import Kind

_NUMBERS = ["period", "period_error", "probability", "false_alarm", "amplitude"]
_FEWEST_POINTS = 8  # and one more for each band after the first
_MOST_FALSE_ALARM = 0.01


def find_periods(
    frame: TableLike,
    *,
    time: Hashable,
    value: Hashable,
    error: Hashable | None = None,
    band: Hashable | None = None,
    by: Hashable | Sequence[Hashable] | None = None,
    min_frequency: float | None = None,
    max_frequency: float | None = None,
    n_threads: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """The likeliest period of each series in a long table, such as a survey of variable stars.

    A series is taken for one repeating shape, plus noise. A point that lacks a finite time or
    value, a band, or an error above 0 is left out.

    Args:
        frame: a pandas, Polars, Arrow or Dask frame, an Astropy table, or a dictionary of columns.
        time, value: the names of these columns. The times are numbers or dates.
        error: the column with each value's standard error.
        band: the column with each point's filter or instrument. Bands share the period.
        by: the column that names each point's series, or a list of them. Without it, there is one.
        min_frequency, max_frequency: in cycles a day, or for each unit of time. By default, each
            series gets the range that `SpectralRegressor` would search.
        n_threads: by default, every core. On Dask, each partition takes one.
        verbose: whether to show a line of progress.

    Returns:
        A row for each series. `probability` is that of this period against its rivals, if there is
        a cycle, and `false_alarm` is that of there being none. `amplitude` is half of the shape's
        range. `status` is "ok", "ambiguous" if the probability is under 0.95, "no cycle" if the
        false alarm is over 0.01, or else the reason why the series has no result.

    Example:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> days = rng.uniform(0, 300, 60)
        >>> brightness = np.sin(2 * np.pi * days / 2.5) + rng.normal(0, 0.1, 60)
        >>> curves = {"star": ["A"] * 60, "day": days, "mag": brightness}
        >>> found = find_periods(curves, time="day", value="mag", by="star")
        >>> round(float(found.loc["A", "period"]), 2), found.loc["A", "status"]
        (2.5, 'ok')
    """
    keys = [] if by is None else list(by) if isinstance(by, list) else [by]
    bounds = (
        check_frequency("min_frequency", min_frequency),
        check_frequency("max_frequency", max_frequency),
    )
    if min_frequency and max_frequency and min_frequency >= max_frequency:
        raise ValueError("min_frequency must be below max_frequency")
    survey = _Survey(time, value, error, band, keys, *bounds)
    with status("Periods", verbose) as report:
        if frames.is_lazy(frame) and keys:
            return _on_dask(frame, survey, report)
        return survey.run(survey.columns_of(frame), resolve_threads(n_threads), report)


@dataclass(frozen=True)
class _Survey:
    time: Hashable
    value: Hashable
    error: Hashable | None
    band: Hashable | None
    keys: list[Hashable]
    min_frequency: float | None
    max_frequency: float | None

    def names_in(self, present: list[Hashable]) -> list[Hashable]:
        wanted = [self.time, self.value, self.error, self.band, *self.keys]
        names = [name for name in dict.fromkeys(wanted) if name is not None]
        for name in names:
            if name not in present:
                raise ValueError(f"there is no column {name!r}. The columns are {listed(present)}.")
        return names

    def columns_of(self, frame: Any) -> pd.DataFrame:
        # Astropy's own conversion would lose the distinction between its scales of time.
        if not (isinstance(frame, dict) or hasattr(frame, "colnames")):
            frame = pd.DataFrame(frames.as_container(frame))
        columns = {}
        for name in self.names_in(list(frame.keys())):
            column = frames.as_container(frame[name])
            if isinstance(column, np.ndarray):  # FITS files hold bytes, and big-endian numbers.
                column = column.astype(
                    str if column.dtype.kind == "S" else column.dtype.newbyteorder("=")
                )
            columns[name] = frames.plain_column(pd.Series(column, name=name)).reset_index(drop=True)
        return pd.DataFrame(columns)

    def run(
        self, table: pd.DataFrame, n_threads: int, report: Callable[[str], object]
    ) -> pd.DataFrame:
        times, observed = _read_times(table[self.time]), values.read_numbers(table[self.value])
        errors, bands = np.zeros(len(table)), np.zeros(len(table), int)
        is_usable = np.isfinite(times) & np.isfinite(observed)
        if self.error is not None:
            errors = values.read_numbers(table[self.error])
            is_usable &= np.isfinite(errors) & (errors > 0)
        if self.band is not None:
            bands = pd.factorize(table[self.band], sort=True)[0]
            is_usable &= bands >= 0

        index, numbers = pd.RangeIndex(1), np.zeros(len(table), int)
        if self.keys:
            grouped = table.groupby(self.keys, dropna=False, observed=True)
            index, numbers = grouped.size().index, grouped.ngroup().to_numpy()
        order = np.lexsort([times, numbers])
        order = order[is_usable[order]]
        ends = np.searchsorted(numbers[order], np.arange(len(index) + 1))

        def solved(number: int) -> list[object]:
            rows = order[ends[number] : ends[number + 1]]
            try:
                return self._solve(times[rows], observed[rows], errors[rows], bands[rows])
            except ValueError as reason:
                return [np.nan] * len(_NUMBERS) + [str(reason)]

        found: list[list[object]] = []
        with ThreadPoolExecutor(n_threads) as pool:
            step = 32 * n_threads  # Ctrl-C waits only for the series that have been handed out.
            for first in range(0, len(index), step):
                found += pool.map(solved, range(first, min(first + step, len(index))))
                report(f"{len(found):,} of {len(index):,} series")
        result = pd.DataFrame(found, index, [*_NUMBERS, "status"])
        return result.astype(dict.fromkeys(_NUMBERS, float) | {"status": object})

    def _solve(self, times: Array, observed: Array, errors: Array, bands: Array) -> list[object]:
        n_bands = len(np.unique(bands))
        if len(times) < _FEWEST_POINTS + n_bands - 1 or times[0] == times[-1]:
            raise ValueError("too few points")
        if n_bands > MOST_GROUPS:
            raise ValueError(f"over {MOST_GROUPS} bands")
        if (
            len(np.unique(observed)) <= n_bands
            and len(set(zip(bands, observed, strict=True))) == n_bands
        ):
            raise ValueError("constant")
        span = times[-1] - times[0]
        times = (times - times[0]) / span - 0.5
        band = Band.of(times, bands, span, self.min_frequency, self.max_frequency)
        if band.highest <= band.lowest:
            raise ValueError("too few distinct times")
        unit = abs(observed).max()
        rivals = find_rivals(
            times, observed / unit, (errors / unit).clip(max=1e6) ** 2, bands, band
        )
        frequency, probability = rivals.frequencies[0], rivals.probabilities[0]
        error = rivals.errors[0] if probability >= SURE else rivals.spread(frequency)
        verdict = "ok" if probability >= SURE else "ambiguous"
        if rivals.false_alarm > _MOST_FALSE_ALARM:
            verdict = "no cycle"
        period, amplitude = span / frequency, unit * rivals.amplitude
        return [
            period,
            period * error / frequency,
            probability,
            rivals.false_alarm,
            amplitude,
            verdict,
        ]


def _read_times(column: pd.Series) -> Array:
    """Numbers as they are, and dates as days from the middle of them all."""
    if values.kind_of_times(column) is not Kind.DATE:
        return values.read_numbers(column)
    dates = values.read_dates(column)
    return np.full(len(dates), np.nan) if dates.isna().all() else since(middle(dates), dates)


def _on_dask(frame: Any, survey: _Survey, report: Callable[[str], object]) -> pd.DataFrame:
    """Each series is brought into one partition. Only the results come back."""
    import dask

    def solved(part: pd.DataFrame) -> pd.DataFrame:
        return survey.run(survey.columns_of(part), 1, lambda text: None)

    report(f"{frame.npartitions:,} partitions, on Dask")
    parts = frame[survey.names_in(list(frame.columns))].shuffle(survey.keys).to_delayed()
    return pd.concat(dask.compute(*map(dask.delayed(solved), parts))).sort_index()
