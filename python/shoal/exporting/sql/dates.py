"""Reads a date as days since 1970 on the clock of training, or as NULL.

SQLite and DuckDB share no function for this, but each can turn its dates into ISO 8601 text. That
text, and a file's own spellings, are cut into three fields and a time of day.
"""

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.exporting.sql.numbers import is_plain_number, whole_number
from shoal.exporting.sql.shared import SharedValues
from shoal.exporting.sql.text import DIGITS, by_range, case, like_any, number, remainder
from shoal.tables.dates import Moments
from shoal.tables.meaning import Meaning

_FIELD = "'0123456789abcdefghijklmnopqrstuvwxyz'"
_MONTHS = "-jan-feb-mar-apr-may-jun-jul-aug-sep-oct-nov-dec"
_ZONE_DAYS = -25_567, 47_482  # A zone's changes of clock are written out from 1900 to 2100.


def days(text: str, meaning: Meaning, shared: SharedValues) -> str:
    """`text` is trimmed and in lower case. A number is such days already, or as 20240131."""
    is_compact = like_any(text, "[0-9]" * 8, "[0-9]" * 8 + ".0")
    parted = f"SUBSTR({text}, 1, 4) || '-' || SUBSTR({text}, 5, 2) || '-' || SUBSTR({text}, 7, 2)"
    text = shared.share(case([(is_compact, parted)], text))
    rest, fields = text, list[str]()
    for characters in (_FIELD, _FIELD, DIGITS):
        rest = f"LTRIM({rest}, '-/., ')" if fields else rest
        after = f"LTRIM({rest}, {characters})"
        fields.append(shared.share(f"SUBSTR({rest}, 1, LENGTH({rest}) - LENGTH({after}))"))
        rest = after
    time = f"LTRIM({rest}, ' t,')"
    time = shared.share(case([(like_any(time, "?:*"), f"'0' || {time}")], time))
    seconds, zone = map(shared.share, _time_of_day(time))
    year, month, day = map(shared.share, _calendar(fields, meaning.day_first))
    clock = shared.share(f"86400 * {_day_number(year, month, day)} + {seconds}")
    local = case([(f"{zone} = ''", clock)], _on_clock(clock, shared.share(_offset(zone)), meaning))
    bare, (least, most) = f"CAST({text} AS DOUBLE)", map(number, meaning.days)
    near = case([(f"{bare} BETWEEN {least} AND {most}", bare)], "NULL")
    return case([(is_plain_number(text), near)], f"{local} / 86400")


def _calendar(fields: list[str], day_first: bool | None) -> list[str]:
    """The year, the month and the day, as numbers."""
    a, b, c = fields
    orders = [
        (f"{like_any(a, '[0-9]???')}", (a, b, case([(f"{c} = ''", "'1'")], c))),
        (f"{c} = ''", (b, a, case([(f"LENGTH({b}) = 4 OR {like_any(a, '[a-z]*')}", "'1'")], "''"))),
        (like_any(a, "[a-z]*"), (c, a, b)),
        (like_any(b, "[a-z]*"), (c, b, a)),
    ]
    usual = {True: (c, b, a), False: (c, a, b), None: ("''",) * 3}[day_first]
    year, month, day = (
        case([(test, order[k]) for test, order in orders], usual[k]) for k in range(3)
    )
    count = whole_number(year)
    short = f"1969 + {remainder(f'({count} + 31)', 100)}"
    named = (
        f"(NULLIF(INSTR('{_MONTHS}-', '-' || SUBSTR({month} || '??', 1, 3) || '-'), 0) + 3) / 4e0"
    )
    return [
        f"CASE LENGTH({year}) WHEN 4 THEN {count} WHEN 2 THEN {short} END",
        f"COALESCE({whole_number(month)}, {named})",
        whole_number(day),
    ]


def _day_number(year: str, month: str, day: str) -> str:
    by_4, by_100, by_400 = (f"{remainder(year, count)} = 0" for count in (4, 100, 400))
    is_leap = f"{by_4} AND (NOT {by_100} OR {by_400})"
    lengths = [(f"{month} IN (4, 6, 9, 11)", "30"), (f"{month} <> 2", "31"), (is_leap, "29")]
    exists = f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND {case(lengths, '28')}"
    # The year is counted from March, so that a leap day comes last.
    is_early = case([(f"{month} < 3", "1")], "0")
    year = f"({year} - {is_early})"
    count = (
        f"FLOOR(365.25e0 * {year}) - FLOOR({year} / 100) + FLOOR({year} / 400)"
        f" + FLOOR((153 * ({month} + 12 * {is_early} - 3) + 2) / 5) + {day} - 719469"
    )
    return case([(exists, count)], "NULL")


def _time_of_day(time: str) -> tuple[str, str]:
    """Its seconds, and what follows it and any AM or PM, without spaces and colons."""
    has_seconds = like_any(time, "??:??:[0-5][0-9]*")
    after = case([(has_seconds, f"LTRIM(SUBSTR({time}, 9), '.0123456789')")], f"SUBSTR({time}, 6)")
    seconds = f"CAST(SUBSTR({time}, 7, LENGTH({time}) - LENGTH({after}) - 6) AS DOUBLE)"
    hour = f"CAST(SUBSTR({time}, 1, 2) AS DOUBLE)"
    halves = [
        (like_any(time, "*pm*"), f"{remainder(hour, 12)} + 12"),
        (like_any(time, "*am*"), remainder(hour, 12)),
    ]
    total = (
        f"3600 * {case(halves, hour)} + 60 * CAST(SUBSTR({time}, 4, 2) AS DOUBLE)"
        f" + {case([(has_seconds, seconds)], '0')}"
    )
    is_time = like_any(time, "[01][0-9]:[0-5][0-9]*", "2[0-3]:[0-5][0-9]*")
    is_time += f" AND NOT {like_any(time, '*.*.*')}"
    for ignored in (" ", ":", "am", "pm"):
        after = f"REPLACE({after}, '{ignored}', '')"
    return case([(f"{time} = ''", "0"), (is_time, total)], "NULL"), after


def _offset(zone: str) -> str:
    """In seconds ahead of UTC."""
    signed = f"LTRIM({zone}, 'utcgm')"
    hours, minutes = (f"CAST('0' || SUBSTR({signed}, {k}, 2) AS DOUBLE)" for k in (2, 4))
    branches = [(f"{zone} IN ('z', 'utc', 'gmt')", "0")]
    for sign in "+-":
        forms = (sign + "[0-9]" * count for count in (1, 2, 4))
        branches.append((like_any(signed, *forms), f"{sign}(3600 * {hours} + 60 * {minutes})"))
    return case(branches, "NULL")


def _on_clock(clock: str, offset: str, meaning: Meaning) -> str:
    """As `Moments.on_clock`, in seconds."""
    if meaning.zone:
        utc = f"({clock} - {offset})"
        borders, offsets = _changes_of_clock(meaning.zone, meaning.days)
        if len(offsets) == 1:
            return f"({utc} + {number(offsets[0])})"
        results = ["NULL", *map(number, offsets), "NULL"]
        return f"({utc} + {by_range(utc, borders.tolist(), results)})"
    if meaning.local_offsets:
        least, most = map(number, meaning.local_offsets)
        return case([(f"{offset} BETWEEN {least} AND {most}", clock)], "NULL")
    return "NULL"


def _changes_of_clock(zone: str, span: tuple[float, float]) -> tuple[Array, Array]:
    """The seconds in UTC that bound each offset within this span of days, and those offsets."""

    def offsets_at(seconds: Array) -> Array:
        return Moments.of(pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone)).offsets

    first, last = np.clip(span, *_ZONE_DAYS).astype(int)
    midnights = 86_400 * np.arange(first, last + 1)
    changing = midnights[:-1][np.diff(offsets_at(midnights)) != 0]
    seconds = np.union1d(midnights, changing[:, None] + 900 * np.arange(96))
    offsets = offsets_at(seconds)
    starts = np.flatnonzero(np.diff(offsets, prepend=np.nan) != 0)
    return np.append(seconds[starts], seconds[-1]), offsets[starts]
