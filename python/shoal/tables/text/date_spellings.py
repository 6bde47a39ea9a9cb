"""The ways in which people write a date: patterns that tell one, and formats that pandas reads."""

import re

import pandas as pd

from shoal._checks import Array
from shoal.tables.dates import Moments

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)(?!\d)"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_QUARTER = r"(\d{4})[- ]?Q([1-4])$|Q([1-4])[- ](\d{4})$"
YEAR_LAST = re.compile(rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)({_YEAR})")
_DATE = re.compile(
    rf"{YEAR_LAST.pattern}|\d{{4}}(?P<own>[-/.])\d\d?(?P=own)\d|{_QUARTER}"
    r"|\d{4}[-/M](?:0\d|1[0-2])$|(?:(?:0?\d|1[0-2])[-/]|0\d\.)(?:19|20)\d\d$"
    rf"|(?:{_WEEKDAY})?(?:{_DAY}[-/ ]?{_MONTH},?[-/ ]?|{_MONTH}[-/ ]{_DAY},?[-/ ]){_YEAR}"
    rf"|\d{{4}}[-/ ]{_MONTH}[-/ ]{_DAY}|{_MONTH}(?:-|[ /](?=\d{{4}})){_YEAR}$"
    # A month in another language. Such a column is refused, which beats a category for each day.
    r"|\d\d?\.?[- ](?:de )?[^\W\d]{3,10}\.?[- ](?:de )?(?:19|20)\d\d\b",
    re.IGNORECASE,
)
_DAY_AND_TIME = r"^(?P<day>.*?)(?:[ T,:]+(?P<time>\d\d?(?::\d\d| ?[AaPp][Mm]).*))?$"
_WITH_NAMES = ["%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%d %b %y", "%b %d %y", "%b %y"]
_DAYS = ["%Y %m %d", "%Y %m", "%m %Y", *_WITH_NAMES, *(f.replace("b", "B") for f in _WITH_NAMES)]
_TIMES = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I%p"]
# Whole numbers that may be dates, by their count of digits.
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# The same for parts of a year that are not read: their name, and how many there are.
_PARTS_OF_A_YEAR = {5: ("quarter", 4), 6: ("week", 53), 7: ("day", 366)}


def is_date(cell: str) -> bool:
    return _DATE.match(cell) is not None


def read_clock(cells: pd.Series, day_first: bool | None) -> pd.DatetimeIndex:
    """The day and the time, without any offset. NaT for a cell that is no date."""
    parts = cells.str.extract(_DAY_AND_TIME).astype(object)
    order = "%d %m" if day_first else "%m %d"
    days = parts["day"].map({day: _fields(day) for day in parts["day"].unique()})
    times = parts["time"].fillna("0:00").str.replace(r" (?=[AaPp][Mm])", "", regex=True)
    clock = Moments.parse(times, _TIMES).clock
    formats = [f"{order} %Y", f"{order} %y", *_DAYS]
    return Moments.parse(days, formats).clock + (clock - clock.normalize())


def _fields(day: str) -> str:
    """Its year, month and day, in their own order and parted by spaces."""
    if match := re.match(_QUARTER, day, re.IGNORECASE):
        return f"{match[1] or match[4]} {3 * int(match[2] or match[3]) - 2}"
    bare = re.sub(rf"(?i)^{_WEEKDAY}|(?<=\d)(st|nd|rd|th|m(?=\d))|(?<=sep)t\b", " ", day)
    return " ".join(re.findall(r"\d+|[^\W\d]+", bare)) if is_date(day) else ""


def compact_format(numbers: Array) -> str | None:
    """That of dates written as 202401, 20240131 and so on down to seconds, if all are such."""
    if (form := _COMPACT.get(_length_if_years(numbers))) is None:
        return None
    texts = numbers.astype(int).astype(str)
    # The parser allows one digit where the format has two, which would pass a plain count.
    is_exact = pd.to_datetime(texts, format=form, errors="coerce").strftime(form) == texts
    return form if is_exact.all() else None


def part_of_a_year(numbers: Array) -> str | None:
    """What follows the year in numbers such as 202453, if they jump from one year to the next."""
    name, count = _PARTS_OF_A_YEAR.get(_length_if_years(numbers), (None, 1))
    years, parts = divmod(numbers, 10 ** len(str(count)))
    return name if years.min() < years.max() and 1 <= parts.min() <= parts.max() <= count else None


def _length_if_years(numbers: Array) -> int:
    """The count of all their digits if they are whole, and each begins with a year, or else 0."""
    n_digits = len(f"{numbers.max():.0f}")
    years = numbers // 10.0 ** (n_digits - 4)
    return n_digits if ((years >= 1800) & (years < 2200) & (numbers % 1 == 0)).all() else 0
