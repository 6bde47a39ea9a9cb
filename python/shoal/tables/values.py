"""Tells what one pandas column holds, and reads it as numbers, dates or category numbers."""

from collections.abc import Hashable, Sequence
from enum import StrEnum

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._warnings import warn
from shoal.tables.dates import to_days

_DAY = pd.Timedelta(days=1)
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
    return pd.api.types.infer_dtype(column.dropna()) if column.count() else "empty"


def kind_of(column: pd.Series) -> Kind | None:
    """The kind that the values' type gives, or None if there are no values."""
    content = content_of(column)
    return None if content == "empty" else _KINDS.get(content, Kind.CATEGORY)


def kind_of_times(column: pd.Series) -> Kind:
    """Times are numbers or dates, so text is taken for dates."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    return Kind.DATE if kind_of(column) in (Kind.DATE, Kind.CATEGORY) else Kind.NUMBER


def are_iso_dates(texts: pd.Series) -> bool:
    """Whether each of these texts is a date such as 2024-01-31, perhaps with a time."""
    if not all(part.str.fullmatch(_ISO_DATE).all() for part in (texts[:1], texts)):
        return False
    return not _parse_iso(texts).hasnans


def read_numbers(column: pd.Series) -> Array:
    """float64, with NaN for a missing value. A duration or a time of day is counted in days."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    content = content_of(column)
    if content == "empty":
        return np.full(len(column), np.nan)
    if content == "time":
        column = column.map(str, na_action="ignore")
    if content in ("timedelta64", "timedelta", "time"):
        return np.asarray(pd.to_timedelta(column) / _DAY, float)
    if content == "complex" or _KINDS.get(content) is Kind.DATE:
        found = "complex ones" if content == "complex" else "dates"
        raise ValueError(f"column {column.name!r} must hold real numbers, but holds {found}")
    try:
        return column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {column.name!r} must hold numbers: {error}") from None


def read_dates(column: pd.Series) -> pd.DatetimeIndex:
    """From dates of any type, or from ISO 8601 text. A missing one is NaT."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    index = pd.Index(column, dtype=column.dtype).infer_objects()
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        return index
    dates = _parse_iso(column)
    is_unread = dates.isna() & column.notna().to_numpy()
    if is_unread.any():
        row = is_unread.argmax()
        raise ValueError(
            f"column {column.name!r} holds {column.iloc[row]!r} in row {row}. Text must be dates "
            "such as 2024-01-31; convert anything else with pandas.to_datetime or "
            "pandas.to_numeric."
        )
    return dates


def read_days(column: pd.Series) -> Array:
    """Dates as days since 1970. Numbers are taken to be such days already."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if content_of(column) in ("timedelta64", "timedelta", "time", "boolean"):
        raise ValueError(f"column {column.name!r} must hold dates, as it did in training")
    if kind_of(column) in (Kind.NUMBER, None):
        return read_numbers(column)
    return to_days(read_dates(column))


def read_codes(column: pd.Series, levels: Sequence[Hashable]) -> Array:
    """Each value's place among the levels. A missing one is NaN, and one not among them is -1."""
    places, distinct = pd.factorize(column)  # A missing value's place is -1.
    found = pd.Index(levels, dtype=object).get_indexer(pd.Index(distinct, dtype=object))
    codes, is_missing = np.append(found, -1)[places], places < 0
    is_new = (codes < 0) & ~is_missing
    if is_new.any():
        warn(
            f"Column {column.name!r} holds a category that training never saw in {is_new.sum():,} "
            f"rows, such as {column[is_new].head(1).item()!r}. It counts as none of the others.",
            UserWarning,
        )
    return np.where(is_missing, np.nan, codes)


def _parse_iso(column: pd.Series) -> pd.DatetimeIndex:
    values = pd.Index(column, dtype=object)
    return pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce").tz_localize(None)
