"""`find_periods`: the period of each series in one long table."""

import re
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._progress import status
from shoal._text import listed
from shoal._threads import resolve_threads
from shoal.signals.candidates import MOST_FALSE_ALARM, find_cycle
from shoal.signals.clocks import clock_of, unit_of
from shoal.signals.eclipses import Odds
from shoal.signals.likelihood import Hypothesis, fit
from shoal.signals.series import MOST_GROUPS, Series, are_codes, without_copies
from shoal.signals.settings import check_frequency
from shoal.signals.shapes import Shapes
from shoal.signals.times import FrequencyBand, middle, since
from shoal.tables import frames, values
from shoal.tables.frames import TableLike
from shoal.tables.values import Kind

if TYPE_CHECKING:
    import dask.dataframe

_NUMBERS = ["period", "period_error", "probability", "false_alarm", "amplitude"]
_ODDS_OF_BINARY = {True: Odds(2, 0), False: Odds(0, 2), None: Odds(0.3, 0.3)}  # by `magnitudes`
_FEWEST_POINTS = 8  # and one more for each band after the first


class SurveyInterrupted(KeyboardInterrupt):
    """Ctrl-C during `find_periods`. In its `result`, an unfinished series is "interrupted"."""

    result: pd.DataFrame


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
    magnitudes: bool | None = None,
    n_threads: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """The likeliest period of each series in a long table, such as a survey of variable stars.

    A series is taken for one repeating shape, which may drift, on a wandering level and correlated
    noise. "No cycle" has that level and noise too. A point that lacks a finite time or value, a
    band, or an error above 0 is left out, and so is a copy of another.

    Parameters
    ----------
    frame : table
        A pandas, Polars, Arrow or Dask frame, an Astropy table, or a dictionary of columns.
    time, value : column name
        The times are numbers or dates.
    error : column name, optional
        Each value's standard error. Only their ratios matter, as their scale is fitted.
    band : column name, optional
        Each point's filter or instrument. Bands share the period.
    by : column name or list of them, optional
        What names each point's series. Without it, the table is one series.
    min_frequency, max_frequency : float, optional
        In cycles for each unit of time, or a day for dates. By default, each series gets the range
        that `SpectralRegressor` would search.
    magnitudes : bool, optional
        True if an eclipse raises the values, and False if it lowers them, as it does fluxes. That
        helps to tell two equal eclipses from one pulsation. By default it is True if the name of
        `value` has "mag", False if it has "flux", and otherwise either way may be a dip.
    n_threads : int, optional
        All cores by default. On Dask, each partition takes one.
    verbose : bool, default False
        Whether to show a line of progress.

    Returns
    -------
    pandas.DataFrame
        A row for each series, indexed by `by`, with these columns:

        - `period`, `period_error`: in the unit of time, or in days. An ambiguous period's error
          covers its aliases.
        - `probability`: that of this period among the candidates, if there is a cycle.
        - `false_alarm`: the probability that there is no cycle, at even prior odds.
        - `amplitude`: half of the shape's range, in the unit of the values.
        - `status`: "no cycle" if the false alarm is over 0.01, else "ambiguous" if the probability
          is under 0.95, and else "ok". For a series with no result, it gives the reason.

    Raises
    ------
    ValueError
        If a column is missing or cannot be read, or the two frequencies are not positive and in
        order. A fault in one series only sets its `status`.
    KeyboardInterrupt
        At Ctrl-C. Unless the frame is Dask's, its `result` has the series that were finished.

    Examples
    --------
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
    if magnitudes not in (True, False, None):
        raise ValueError(f"magnitudes must be True, False or None, not {magnitudes!r}")
    magnitudes = are_magnitudes(value) if magnitudes is None else magnitudes
    survey = _Survey(time, value, error, band, keys, min_frequency, max_frequency, magnitudes)
    survey = survey.in_unit(_unit_of_times(frame, time))
    with status("Periods", verbose) as report:
        if frames.is_lazy(frame) and keys:
            return _on_dask(frame, survey, report)
        return survey.run(survey.columns_of(frame), resolve_threads(n_threads), report)


def are_magnitudes(name: Hashable) -> bool | None:
    """What a column's name says, if anything."""
    text = str(name).lower()
    return False if "flux" in text else True if re.search("mag(?!e|net)", text) else None


@dataclass(frozen=True)
class _Survey:
    """The arguments of `find_periods`, and its work on one pandas frame."""

    time: Hashable
    value: Hashable
    error: Hashable | None
    band: Hashable | None
    keys: list[Hashable]
    min_frequency: float | None
    max_frequency: float | None
    magnitudes: bool | None

    def in_unit(self, unit: str | None) -> Self:
        """With the frequencies checked, and as plain numbers for this unit of time."""
        lowest = check_frequency("min_frequency", self.min_frequency, unit)
        highest = check_frequency("max_frequency", self.max_frequency, unit)
        if lowest and highest and lowest >= highest:
            raise ValueError("min_frequency must be below max_frequency")
        return replace(self, min_frequency=lowest, max_frequency=highest)

    def names_in(self, present: list[Hashable]) -> list[Hashable]:
        wanted = [self.time, self.value, self.error, self.band, *self.keys]
        names = [name for name in dict.fromkeys(wanted) if name is not None]
        for name in names:
            if name not in present:
                raise ValueError(f"there is no column {name!r}. The columns are {listed(present)}.")
        return names

    def columns_of(self, frame: TableLike) -> pd.DataFrame:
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
        errors, bands = np.ones(len(table)), np.zeros(len(table), int)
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

        def as_frame() -> pd.DataFrame:
            rest = [[np.nan] * len(_NUMBERS) + ["interrupted"]] * (len(index) - len(found))
            result = pd.DataFrame(found + rest, index, [*_NUMBERS, "status"])
            return result.astype(dict.fromkeys(_NUMBERS, float) | {"status": object})

        pool, step = ThreadPoolExecutor(n_threads), 64 * n_threads
        try:
            for first in range(0, len(index), step):
                for row in pool.map(solved, range(first, min(first + step, len(index)))):
                    found.append(row)
                report(f"{len(found):,} of {len(index):,} series")
        except KeyboardInterrupt:
            interruption = SurveyInterrupted()
            interruption.result = as_frame()
            raise interruption from None
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return as_frame()

    def _solve(self, times: Array, observed: Array, errors: Array, bands: Array) -> list[object]:
        """One series' row of the result. The text of a ValueError becomes its status."""
        kept = without_copies(times, observed, bands)
        kept = kept[~are_codes(observed[kept])] if kept.size else kept
        times, observed, errors = times[kept], observed[kept], errors[kept]
        labels, bands = np.unique(bands[kept], return_inverse=True)
        n_bands = len(labels)
        if len(times) < _FEWEST_POINTS + n_bands - 1 or times[0] == times[-1]:
            raise ValueError("too few points")
        if n_bands > MOST_GROUPS:
            raise ValueError(f"over {MOST_GROUPS} bands")
        has_few_values = len(np.unique(observed)) <= n_bands  # a quick test, before the full one
        if has_few_values and len(set(zip(bands, observed, strict=True))) == n_bands:
            raise ValueError("constant")
        span = times[-1] - times[0]
        times = (times - times[0]) / span - 0.5
        searched = FrequencyBand.of(times, bands, span, self.min_frequency, self.max_frequency)
        if searched.highest <= searched.lowest:
            raise ValueError("too few distinct times")
        variances = (errors / np.median(errors)).clip(1e-6, 1e6) ** 2
        series = Series.of(times, observed, variances, bands, searched)
        null = fit(series, Hypothesis.without_cycles(series, None))
        found = find_cycle(null, Shapes(), binaries=_ODDS_OF_BINARY[self.magnitudes])[0]
        frequency, error, verdict = found.frequencies[0], found.errors[0], "ok"
        if found.is_ambiguous:
            error, verdict = found.rms_error(frequency), "ambiguous"
        if found.false_alarm > MOST_FALSE_ALARM:
            verdict = "no cycle"
        period, amplitude = span / frequency, series.scale * found.amplitude
        period_error = period * error / frequency
        return [period, period_error, found.probabilities[0], found.false_alarm, amplitude, verdict]


def _unit_of_times(frame: TableLike, name: Hashable) -> str | None:
    is_local = isinstance(frame, dict | pd.DataFrame) or hasattr(frame, "colnames")
    if not is_local or name not in list(frame.keys()):
        return None
    kind = getattr(getattr(frame[name], "dtype", None), "kind", None)
    return unit_of(clock_of(frame[name]), has_days=kind in ("M", "m"))


def _read_times(column: pd.Series) -> Array:
    """Numbers as they are, and dates as days from the middle of them all."""
    if values.kind_of_times(column) is not Kind.DATE:
        return values.read_numbers(column)
    dates = values.read_dates(column)
    return np.full(len(dates), np.nan) if dates.isna().all() else since(middle(dates), dates)


def _on_dask(
    frame: "dask.dataframe.DataFrame", survey: _Survey, report: Callable[[str], object]
) -> pd.DataFrame:
    """Each series is brought into one partition. Only the results come back."""
    import dask

    def solved(part: pd.DataFrame) -> pd.DataFrame:
        return survey.run(survey.columns_of(part), 1, lambda text: None)

    report(f"{frame.npartitions:,} partitions, on Dask")
    parts = frame[survey.names_in(list(frame.columns))].shuffle(survey.keys).to_delayed()
    return pd.concat(dask.compute(*map(dask.delayed(solved), parts))).sort_index()
