"""Dates as numbers: their time in days since 1970, and their place in the day, week and year.

A table's dates are counted on their local clock, so that nine in the morning is the same place in
the day all year. Everything else is derived from those days, and an export needs no time zones.
"""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.tables.meaning import Meaning

PERIODS = {"day": 1.0, "week": 7.0, "year": 365.2425}  # in days
# Seven daily dates span only six days, and twelve monthly ones only eleven months.
_LEAST_SPAN = 0.85
# Above this length of the mean of the phases' unit vectors, the dates all share one phase. The
# hour by which summer time moves a local midnight stays above it.
_SAME_PHASE = 0.99
# An offset follows a time of day. After UTC or GMT it is still ahead of them, unlike POSIX's.
_OFFSET = re.compile(
    r"(?P<time>\d(?::\d\d|T\d{4,6})(?:\.\d+)?(?: ?[AP]M)?) ?(?=[ZUG+\u2212-])(?:Z|UTC|GMT)? ?"
    r"(?:(?P<sign>[-+\u2212])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?\s*$",
    re.IGNORECASE,
)


class Moments(NamedTuple):
    """Dates as they were given."""

    clock: pd.DatetimeIndex  # without a zone
    offsets: Array  # in seconds ahead of UTC, or NaN where none was given
    zone: str | None = None

    @classmethod
    def of(cls, dates: pd.DatetimeIndex) -> "Moments":
        if dates.tz is None:
            return cls(dates, np.full(len(dates), np.nan))
        clock = dates.tz_localize(None)
        zone = getattr(dates.tz, "key", getattr(dates.tz, "zone", None))  # zoneinfo's, or pytz's
        offsets = np.asarray((clock - dates.tz_convert(None)).total_seconds())
        return cls(clock, offsets, "UTC" if str(dates.tz) == "UTC" else zone)

    @classmethod
    def parse(cls, texts: pd.Series, formats: Iterable[str] = ("ISO8601",)) -> "Moments":
        """Each text by the first of pandas' formats that fits it, or else as NaT."""
        places, distinct = pd.factorize(texts.array)  # A missing one's place is -1.
        plain = [*(str(text).strip() for text in distinct.tolist()), ""]
        offsets, signs = np.full(len(plain), np.nan), set()
        for place, found in enumerate(map(_OFFSET.search, plain)):
            if found:
                seconds = 3600 * int(found["hours"] or 0) + 60 * int(found["minutes"] or 0)
                offsets[place] = -seconds if found["sign"] not in ("+", None) else seconds
                plain[place] = _OFFSET.sub(r"\g<time>", plain[place])
                signs.add(found["sign"])
        clock = np.full(len(plain), np.datetime64("NaT", "us"))
        for form in formats:
            # pandas would also take "now" for a date, and any four digits for ISO 8601.
            start = re.compile(r"\d{4}(?:\D\d|\d{4})" if form == "ISO8601" else r"\D*\d")
            unread = [k for k in np.flatnonzero(np.isnat(clock)).tolist() if start.match(plain[k])]
            own = np.array([plain[k] for k in unread], object)
            clock[unread] = pd.to_datetime(own, format=form, errors="coerce", utc=True).tz_localize(
                None
            )
        zone = "UTC" if signs == {None} else None
        return cls(pd.DatetimeIndex(clock[places]), offsets[places], zone)

    def take(self, rows: Array) -> "Moments":
        return Moments(self.clock[rows], self.offsets[rows], self.zone)

    def meaning(self) -> Meaning:
        given = self.offsets[~np.isnan(self.offsets)]
        if self.zone or not given.size:
            return Meaning(zone=self.zone)
        return Meaning(offsets=(float(given.min()), float(given.max())))

    def in_utc(self) -> pd.DatetimeIndex:
        """A date without an offset counts as UTC."""
        return self.clock - np.nan_to_num(self.offsets).astype("timedelta64[s]")

    def on_clock(self, meaning: Meaning, name: Hashable) -> pd.DatetimeIndex:
        """On the clock of training. A date without an offset is on that clock already."""
        has_offset = ~np.isnan(self.offsets)
        if meaning.zone and has_offset.any():
            moved = self.in_utc().tz_localize("UTC").tz_convert(meaning.zone).tz_localize(None)
            return moved.where(has_offset, self.clock)
        least, most = meaning.local_offsets or (np.inf, np.inf)
        if (is_foreign := (self.offsets < least) | (self.offsets > most)).any():
            had = "no time zone"
            if meaning.offsets:
                had = f"UTC{meaning.offsets[0] / 3600:+g}, in a zone that was not named"
            raise ValueError(
                f"column {name!r} holds a date at UTC{self.offsets[is_foreign][0] / 3600:+g}, but "
                f"in training its dates had {had}. Give them on that clock, without a zone, or fit "
                "with a zone: by .dt.tz_localize, or by --zone."
            )
        return self.clock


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
