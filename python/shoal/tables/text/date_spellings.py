"""The ways in which people write a date. Each is rewritten as ISO 8601, which pandas then reads."""

import re
from typing import TYPE_CHECKING

from shoal._checks import Array

if TYPE_CHECKING:
    import pandas as pd

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})(?:[a-z]{{0,6}})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)(?![\d])"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"

_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?|\d{4}-\d\d$")
_QUARTER = re.compile(r"(\d{4})-?Q([1-4])$")
YEAR_LAST = re.compile(
    r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)\b"
)
_WITH_MONTH_NAME = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
        rf"{_MONTH}(?:-|[ /](?=\d{{4}})){_YEAR}$",
    )
]
# A month in another language. Such a column is refused, which beats a category for each day.
_FOREIGN = re.compile(r"\d\d?\.?[- ](?:de )?[^\W\d]{3,10}\.?[- ](?:de )?(?:19|20)\d\d\b")
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT) ?([-+\u2212])(\d\d?):?(\d\d)?$", re.IGNORECASE)
_NAMED_ZONE = re.compile(r"\d\d(?: ?[AP]M)? ?(?![AP]M$|UTC$|GMT$)[A-Z]{2,5}$")
# Whole numbers that may be dates, by their count of digits.
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# The same for parts of a year that are not read: their name, and how many there are.
_PARTS_OF_A_YEAR = {5: ("quarter", 4), 6: ("week", 53), 7: ("day", 366)}
_LEAST_YEAR, _MOST_YEAR = 1800, 2199


def is_date(cell: str) -> bool:
    patterns = _YEAR_FIRST, YEAR_LAST, _QUARTER, _FOREIGN, *_WITH_MONTH_NAME
    return any(pattern.match(cell) for pattern in patterns)


def has_short_year(cell: str) -> bool:
    match = _named(cell)
    return match is not None and len(match["year"]) == 2


def has_zone_name(cell: str) -> bool:
    """Such as CST, which is the name of three zones."""
    return _NAMED_ZONE.search(cell) is not None


def as_iso(cell: str, day_first: bool | None) -> str | None:
    """With the year first, or None if it cannot be a date. The time of day stays as it was."""
    # Written after UTC, an offset would be taken in POSIX's sense, which is the opposite one.
    cell = _NAMED_OFFSET.sub(
        lambda match: f"{'+' if match[1] == '+' else '-'}{match[2]:0>2}:{match[3] or '00'}", cell
    )
    if match := YEAR_LAST.match(cell):
        day, month = match.group("first", "second")
        if not day_first:
            day, month = month, day
        year = int(match["year"])
    elif match := _named(cell):
        day, month = match.groupdict().get("day", "1"), _MONTHS.index(match["month"].lower()) + 1
        year = int(match["year"])
        if len(match["year"]) == 2:
            year += 1900 if year >= 69 else 2000  # as in POSIX
    elif match := _QUARTER.match(cell):
        year, month, day = int(match[1]), 3 * int(match[2]) - 2, 1
    else:
        return cell if _YEAR_FIRST.match(cell) else None
    return f"{year:04}-{month:0>2}-{day:0>2}{cell[match.end() :]}" if int(month) <= 12 else None


def read_compact(numbers: Array) -> "pd.DatetimeIndex | None":
    """Dates written as 202401, 20240131 and so on down to seconds, if all the numbers are such."""
    import pandas as pd

    n_digits = _length_if_years(numbers)
    if n_digits not in _COMPACT:
        return None
    if n_digits == 6 and not ((numbers % 100 >= 1) & (numbers % 100 <= 12)).all():
        return None
    texts = numbers.astype(int).astype(str)
    dates = pd.to_datetime(texts, format=_COMPACT[n_digits], errors="coerce")
    # The parser allows one digit where the format has two, which would pass a plain count.
    is_exact = not dates.hasnans and (dates.strftime(_COMPACT[n_digits]) == texts).all()
    return dates if is_exact else None


def part_of_a_year(numbers: Array) -> str | None:
    """What follows the year in numbers such as 202453, if they jump from one year to the next."""
    n_digits = _length_if_years(numbers)
    if n_digits not in _PARTS_OF_A_YEAR:
        return None
    name, count = _PARTS_OF_A_YEAR[n_digits]
    years, parts = divmod(numbers, 10 ** (n_digits - 4))
    return name if years.min() < years.max() and 1 <= parts.min() <= parts.max() <= count else None


def _length_if_years(numbers: Array) -> int:
    """The count of all their digits if they are whole, and each begins with a year, or else 0."""
    n_digits = len(f"{numbers.max():.0f}")
    years = numbers // 10.0 ** (n_digits - 4)
    is_year = (years >= _LEAST_YEAR) & (years <= _MOST_YEAR)
    return n_digits if (is_year & (numbers % 1 == 0)).all() else 0


def _named(cell: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.match(cell) for pattern in _WITH_MONTH_NAME)), None)
