"""Tells what one pandas column holds, and reads it as numbers, dates or category numbers."""

from collections.abc import Hashable, Mapping
from enum import StrEnum

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._warnings import warn
from shoal.tables.dates import Moments, to_days
from shoal.tables.meaning import DAYS, MOST_RARE_ROWS, Meaning

_DAY = pd.Timedelta(days=1)
_DURATIONS = ("timedelta64", "timedelta", "time")
_ISO_DATE = r"\s*\d{4}-\d\d-\d\d([T ]\d.*)?\s*"


class Kind(StrEnum):
    """What a column holds. The values are the words that the commands print."""

    NUMBER = "number"
    CATEGORY = "text"
    TRUTH = "truth"  # yes or no
    DATE = "date"


# By the names that pandas.api.types.infer_dtype gives. Any other content is a category.
_KINDS = {
    "boolean": Kind.TRUTH,
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], Kind.DATE),
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "integer-na"], Kind.NUMBER),
    **dict.fromkeys(["decimal", "complex", "timedelta64", "timedelta", "time"], Kind.NUMBER),
}


def content_of(column: pd.Series) -> str:
    """pandas' name for the type of the values that are not missing, or "empty" if all are."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "categorical"
    is_missing = pd.isna(column.array)
    if is_missing.all():
        return "empty"
    return pd.api.types.infer_dtype(column.dropna() if is_missing.any() else column)


def kind_of(column: pd.Series) -> Kind | None:
    """The kind that the values' type gives, or None if there are no values."""
    content = content_of(column)
    return None if content == "empty" else _KINDS.get(content, Kind.CATEGORY)


def is_duration(column: pd.Series) -> bool:
    return content_of(column) in _DURATIONS


def kind_of_times(column: pd.Series) -> Kind:
    """Times are numbers or dates, so text is taken for dates."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    return Kind.DATE if kind_of(column) in (Kind.DATE, Kind.CATEGORY) else Kind.NUMBER


def are_iso_dates(texts: pd.Series) -> bool:
    """Whether each of these texts is a date such as 2024-01-31, perhaps with a time."""
    if not all(part.str.fullmatch(_ISO_DATE).all() for part in (texts[:1], texts)):
        return False
    return not Moments.parse(texts).clock.hasnans


def read_numbers(column: pd.Series) -> Array:
    """float64, with NaN for a missing value. A duration or a time of day is counted in days."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    content = content_of(column)
    if content == "empty":
        return np.full(len(column), np.nan)
    if content == "time":
        column = column.map(str, na_action="ignore")
    if content in _DURATIONS:
        return np.asarray(pd.to_timedelta(column) / _DAY, float)
    if content == "complex" or _KINDS.get(content) is Kind.DATE:
        found = "complex ones" if content == "complex" else "dates"
        raise ValueError(f"column {column.name!r} must hold real numbers, but holds {found}")
    try:
        return column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {column.name!r} must hold numbers: {error}") from None


def read_amounts(column: pd.Series, meaning: Meaning) -> Array:
    """Numbers or durations, if they can be in the unit of training. A missing code becomes NaN."""
    numbers = read_numbers(column)
    numbers = np.where(np.isin(numbers, meaning.missing_numbers), np.nan, numbers)
    if is_duration(column):
        if meaning.unit not in (DAYS, None):
            raise ValueError(
                f"column {column.name!r} holds durations, but in training it held numbers. "
                "Convert it to their unit."
            )
    elif (is_large := abs(numbers) > meaning.most_bare).any():
        raise ValueError(
            f"column {column.name!r} holds {numbers[is_large][0]:.15g}, which is too large to be "
            f"without the unit {meaning.unit!r} of training."
        )
    return numbers


def read_moments(column: pd.Series) -> Moments:
    """From dates of any type, or from ISO 8601 text. A missing one is NaT."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    index = pd.Index(column, dtype=column.dtype).infer_objects()
    if isinstance(index, pd.PeriodIndex | pd.DatetimeIndex):
        return Moments.of(index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index)
    moments = Moments.parse(column)
    is_unread = moments.clock.isna() & column.notna().to_numpy()
    if is_unread.any():
        row = is_unread.argmax()
        raise ValueError(
            f"column {column.name!r} holds {column.iloc[row]!r} in row {row}. Text must be dates "
            "such as 2024-01-31; convert anything else with pandas.to_datetime or "
            "pandas.to_numeric."
        )
    return moments


def read_dates(column: pd.Series) -> pd.DatetimeIndex:
    """As instants, for a series: in their zone if they have one, and else in UTC."""
    moments = read_moments(column)
    in_utc = moments.in_utc()
    return (
        in_utc.tz_localize("UTC").tz_convert(column.dt.tz)
        if hasattr(column.dtype, "tz")
        else in_utc
    )


def read_days(column: pd.Series, meaning: Meaning) -> Array:
    """Dates as days since 1970 on the training clock. Numbers are such days, or as 20240131."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if is_duration(column) or content_of(column) == "boolean":
        raise ValueError(f"column {column.name!r} must hold dates, as it did in training")
    if kind_of(column) not in (Kind.NUMBER, None):
        return to_days(read_moments(column).on_clock(meaning, column.name))
    days, (least, most) = read_numbers(column), meaning.days
    days = np.where(np.isin(days, meaning.missing_numbers), np.nan, days)
    if (is_far := (days < least) | (days > most)).any():
        digits = pd.Series([f"{number:.15g}" for number in days[is_far]])
        dates = Moments.parse(digits.where(digits.str.len() == 8), ["%Y%m%d"]).clock
        if dates.hasnans:
            raise ValueError(
                f"column {column.name!r} must hold dates, but holds {digits[dates.isna().argmax()]}"
                ". As days since 1970, that is far from those of training. Write it as a date."
            )
        days[is_far] = to_days(dates)
    return days


def read_codes(column: pd.Series, levels: Mapping[Hashable, int], pooled_share: float) -> Array:
    """Each value's place among the levels. A missing one is NaN, and any other is -1.

    The training rows had this share of others, and about so many more give no warning.
    """
    places, distinct = pd.factorize(column.array)  # A missing value's place is -1.
    codes = np.array([*(levels.get(value, -1) for value in distinct.tolist()), np.nan])[places]
    is_new = codes < 0
    if is_new.sum() > 2 * pooled_share * len(codes) + MOST_RARE_ROWS * (pooled_share > 0):
        found = "never saw, or too rarely to keep," if pooled_share else "never saw"
        warn(
            f"Column {column.name!r} holds a category that training {found} in {is_new.sum():,} "
            f"rows, such as {column[is_new].head(1).item()!r}. It counts as none of the others."
        )
    return codes
