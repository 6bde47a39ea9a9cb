"""Reads a column as numbers, yes and no, dates or text. A cell that does not fit is an error."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shoal._checks import Array
from shoal._text import listed
from shoal._warnings import warn
from shoal.tables.text import date_spellings, numerals
from shoal.tables.text.sheet import TEXT, Sheet

if TYPE_CHECKING:
    import pandas as pd

MISSING = frozenset(("", "?", "na", "n/a", "#n/a", "nan", "null"))
TRUTHS = dict.fromkeys(("yes", "y", "true", "t", "1"), 1.0) | dict.fromkeys(
    ("no", "n", "false", "f", "0"), 0.0
)
_MOST_LISTED = 20  # With more distinct values, a column is no list of choices.


def are_truths(cells: Iterable[str]) -> bool:
    """Whether each is a yes, a no or missing. Letters such as f, n and t are three categories."""
    words = {cell.lower() for cell in cells} - MISSING
    return words <= TRUTHS.keys() and not (words >= {"f", "n"} or words >= {"t", "y"})


class Cells:
    """One column of a sheet."""

    def __init__(self, sheet: Sheet, place: int) -> None:
        self.name = sheet.names[place]
        if self.name in sheet.nested:
            raise ValueError(
                f"column {self.name!r} holds several values in each row. Leave it out with --drop."
            )
        self._sheet = sheet
        self._cells = sheet.columns[place]
        self.day_first: bool | None = None  # how `dates` read them, if that was in question

    @cached_property
    def _levels(self) -> tuple[Array, list[str]]:
        """Each row's place among the distinct cells, and those cells."""
        import pandas as pd

        if self._cells.dtype.kind == "T":
            codes, cells = pd.factorize(self._cells.astype(object))
            return codes, [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in cells]
        codes, values = pd.factorize(self._cells, use_na_sentinel=False)
        return codes, [str(value).removesuffix(".0") if value == value else "" for value in values]

    def _refuse(self, is_wrong: Array, fault: str) -> None:
        if is_wrong.any():
            row = is_wrong.argmax()
            cell = str(self._cells[row])[:60]
            raise ValueError(
                f"column {self.name!r} holds {cell!r} in row {self._sheet.rows[row]:,}, {fault}"
            )

    def kind(self) -> str:
        """ "number", "truth", "date" or "text", by what most of the cells are."""
        if self.name in self._sheet.categorical:
            return "text"
        if self._cells.dtype.kind != "T":
            return "truth" if self._cells.dtype.kind == "b" else "number"
        filled = np.flatnonzero(self._cells != "")
        sample = self._cells[filled[:: len(filled) // 500 + 1]].tolist()
        if not (sample := [cell for cell in sample if cell.lower() not in MISSING]):
            return "number"
        distinct = {cell.lower() for cell in sample}
        if distinct <= TRUTHS.keys() and distinct - {"0", "1"}:
            return "truth" if are_truths(self._levels[1]) else "text"
        if sum(map(date_spellings.is_date, sample)) * 2 > len(sample):
            return "date"
        numbers = list(filter(numerals.is_number, sample))
        if len(distinct) <= _MOST_LISTED and (decimal := self._sheet.decimal):
            # In a file with decimal points, a few cells such as 1,2 are lists.
            numbers = [cell for cell in numbers if numerals.read_number(cell, decimal) is not None]
        # In a short list of values such as 2, 4 and more, a common word is no stray.
        n_words = len(sample) - len(numbers)
        is_listed = len(distinct) <= _MOST_LISTED and n_words >= max(3, len(sample) / 6)
        if len(numbers) > n_words and not is_listed:
            is_code = all(map(str.isdecimal, sample)) and any(c[0] == "0" and c[1:] for c in sample)
            return "text" if is_code else "number"
        # Such as 12 kg. They are refused as numbers, which beats a category for each.
        return "number" if numerals.are_measurements(sample) else "text"

    def numbers(self, advice: str = "") -> Array:
        """Floats, with NaN for a missing value. `advice` ends the error for a cell that is none."""
        values = self._plain_numbers()
        if values is None:
            codes, cells = self._levels
            values = np.array([self._number(cell) for cell in cells])[codes]
            self._check_currencies(cells)
        is_wrong = np.isinf(values)
        if is_wrong.any():
            unit = numerals.unit_of(str(self._cells[is_wrong.argmax()]))
            fault = f"with the unit {unit!r}" if unit else "which is not a finite number"
            self._refuse(is_wrong, f"{fault}.{advice}")
        return values

    def numbers_if_any(self) -> Array | None:
        """The numbers, or None if the column is of another kind or has a faulty cell."""
        try:
            return self.numbers() if self.kind() == "number" else None
        except ValueError:
            return None

    def _check_currencies(self, cells: list[str]) -> None:
        signs = sorted(set(filter(None, map(numerals.currency_of, cells))))
        if len(signs) > 1:
            raise ValueError(f"column {self.name!r} mixes the currencies {listed(signs)}")

    def _plain_numbers(self) -> Array | None:
        cells = self._cells
        if cells.dtype.kind != "T":
            return cells.astype(float)
        # NumPy would read 1_000 as a number, and take any point for a decimal point.
        misleading = "_" if self._sheet.decimal == "." else "_."
        if any((np.strings.find(cells, mark) >= 0).any() for mark in misleading):
            return None
        if self._sheet.decimal == ",":
            cells = np.strings.replace(cells, ",", ".")
        try:
            with np.errstate(over="ignore"):
                return np.where(cells == "", np.array("nan", TEXT), cells).astype(float)
        except ValueError:
            return None

    def _number(self, cell: str) -> float:
        """The cell's value: NaN if it is missing, and infinity if it is not a number."""
        if cell.lower() in MISSING:
            return np.nan
        decimal = self._sheet.decimal
        if decimal is None and set(cell) & set(",.") and numerals.is_number(cell):
            raise ValueError(
                f"in column {self.name!r}, the mark in {cell!r} could be for decimals or "
                "thousands. Pass --decimal , or --decimal ."
            )
        value = numerals.read_number(cell, decimal or ".")
        return np.inf if value is None else value

    def truths(self) -> Array:
        """1 for a yes, 0 for a no, and NaN for a missing value."""
        codes, cells = self._levels
        known = TRUTHS | dict.fromkeys(MISSING, np.nan)
        values = np.array([known.get(cell.lower(), np.inf) for cell in cells])[codes]
        self._refuse(np.isinf(values), "which is neither a yes nor a no")
        return values

    def bits(self) -> tuple[Array, list[str]]:
        """0, 1 or NaN, and the cells for 0 and 1. Of two words, the later in the alphabet is 1."""
        import pandas as pd

        cells, kind = self.texts(), self.kind()
        values = cells
        if kind in ("truth", "number"):
            values = self.truths() if kind == "truth" else self.numbers()
        is_known = ~pd.isna(values)
        levels, firsts, codes = np.unique(values[is_known], return_index=True, return_inverse=True)
        labels = cells[is_known][firsts].tolist()
        if not 1 <= len(levels) <= 2:
            raise ValueError(
                f"column {self.name!r} must hold two values, not {listed(labels) or 'none'}"
            )
        if len(levels) == 1 and levels[0] == 1:
            codes, labels = codes + 1, ["0", *labels]
        elif len(levels) == 1:
            labels = [*labels, "1"]
        bits = np.full(len(cells), np.nan)
        bits[is_known] = codes
        return bits, labels

    def dates(self) -> "pd.DatetimeIndex":
        """The dates in UTC, with NaT for a missing value."""
        codes, cells = self._levels
        is_known = np.array([cell.lower() not in MISSING for cell in cells])
        spelt = [cell if date_spellings.is_date(cell) else None for cell in cells]
        dates = _parse_dates(spelt, "ISO8601")
        if (dates.isna() & is_known).any():
            self._check_spellings(codes, cells)
            self.day_first = self._find_order(cells)
            spelt = [date_spellings.as_iso(cell, self.day_first) for cell in cells]
            dates = _parse_dates(spelt, "ISO8601")
        if (dates.isna() & is_known).any():
            dates = _parse_dates(spelt, "mixed")  # It is slow, but knows times such as 3:15 PM.
        self._refuse(
            (dates.isna() & is_known)[codes], "which is not a date in numbers or in English"
        )
        return dates[codes].tz_localize(None)

    def times(
        self, are_dates: bool | None = None, needed: Array | None = None
    ) -> "pd.DatetimeIndex | Array":
        """The times of a series: numbers, or dates, which may also be written as 20240131.

        `are_dates` says how to take such numbers. If it is None, they tell for themselves.
        Only the rows that are `needed`, which by default are all, must have a time.
        """
        import pandas as pd

        kind = self.kind()
        times = self.dates() if kind == "date" else self.numbers(" Times are numbers or dates.")
        is_missing = pd.isna(times)
        is_lacking = is_missing if needed is None else is_missing & needed
        if is_lacking.any():
            row = self._sheet.rows[is_lacking.argmax()]
            raise ValueError(f"column {self.name!r} has no time in row {row:,}")
        if kind == "date" or are_dates is False or is_missing.all():
            return times
        filled = np.where(is_missing, times[is_missing.argmin()], times)
        dates = date_spellings.read_compact(filled)
        if dates is None and (part := date_spellings.part_of_a_year(filled)):
            warn(
                f"Column {self.name!r} is read as plain numbers. If {filled[0]:.0f} is a year and "
                f"a {part}, the periods will be wrong: write dates instead.",
                UserWarning,
            )
        return times if dates is None else dates.where(~is_missing)

    def _check_spellings(self, codes: Array, cells: list[str]) -> None:
        has_zone_name = np.array(list(map(date_spellings.has_zone_name, cells)))
        self._refuse(has_zone_name[codes], "whose zone must be an offset, such as +02:00")
        if short := next(filter(date_spellings.has_short_year, cells), None):
            warn(
                f"In column {self.name!r}, two-digit years such as that of {short!r} are read as "
                "1969 to 2068.",
                UserWarning,
            )

    def _find_order(self, cells: list[str]) -> bool | None:
        """Whether the day comes first in dates such as 31/1/2024. None if there are no such."""
        found = list(filter(None, map(date_spellings.YEAR_LAST.match, cells)))
        if short := [match for match in found if len(match["year"]) == 2]:
            raise ValueError(
                f"column {self.name!r} holds {short[0].string!r}. Write years with four digits."
            )
        if self._sheet.day_first is not None or not found:
            return self._sheet.day_first
        is_first_a_day, is_second_a_day = (
            any(int(match[part]) > 12 for match in found) for part in ("first", "second")
        )
        if is_first_a_day != is_second_a_day:
            return is_first_a_day
        usual = self._sheet.usual_day_first
        if usual is None and found[0]["mark"] == ".":
            usual = True
        if is_first_a_day or usual is None:
            raise ValueError(
                f"in column {self.name!r}, dates such as {found[0].string!r} could be read two "
                "ways. Pass --day-first or --month-first."
            )
        return usual

    def texts(self, known: Sequence[Hashable] | None = None) -> Array:
        """The cells as typed, with None for an empty one or a lone question mark.

        Spellings of one value become its commonest one, or its spelling among those `known`.
        """
        codes, cells = self._levels
        words = {cell.lower() for cell in cells} - MISSING
        is_truth = bool(words) and words <= TRUTHS.keys() and are_truths(map(str, known or cells))
        spellings: dict[str | float, Counter[str]] = defaultdict(Counter)
        for cell, count in zip(cells, np.bincount(codes).tolist(), strict=True):
            spellings[self._meaning(cell, is_truth)][cell] += count
        usual: dict[str | float, Hashable] = {
            key: each.most_common(1)[0][0] for key, each in spellings.items()
        }
        exact = {str(value): value for value in known or []}
        usual |= {self._meaning(text, is_truth): value for text, value in exact.items()}
        for key, each in spellings.items():
            if isinstance(key, str) and len(each) > 1 and known is None:
                warn(
                    f"In column {self.name!r}, {' and '.join(map(repr, each))} count as one.",
                    UserWarning,
                )
        values = [exact.get(cell, usual[self._meaning(cell, is_truth)]) for cell in cells]
        return np.array([None if value in ("", "?") else value for value in values], object)[codes]

    def _meaning(self, cell: str, is_truth: bool) -> str | float:
        """A key that the spellings of one value share.

        Case tells short codes apart, such as the genotypes Aa and aa, and 007 is not 7.
        """
        if is_truth:
            return TRUTHS.get(cell.lower(), -1.0)
        if re.fullmatch(rf"-?(0|[1-9]\d{{0,14}})([{self._sheet.decimal or '.'}]0+)?", cell):
            return float(cell.replace(",", "."))
        return (
            unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")
            if len(cell) > 2
            else cell
        )


def _parse_dates(texts: list[str | None], form: str) -> "pd.DatetimeIndex":
    import pandas as pd

    index = pd.Index(texts, dtype=object)
    return pd.to_datetime(index, format=form, yearfirst=True, utc=True, errors="coerce")
