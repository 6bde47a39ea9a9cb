"""Reads a column as numbers, yes and no, dates or text. A cell that does not fit is an error."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute

from shoal._checks import Array
from shoal._text import listed
from shoal._warnings import warn
from shoal.tables.dates import Moments
from shoal.tables.meaning import MISSING, PLAIN, Meaning
from shoal.tables.text import date_spellings, numerals, spellings
from shoal.tables.text.sheet import Sheet, is_text
from shoal.tables.text.spellings import TRUTHS

_PLAIN = "0123456789.+-eE"  # the characters of a number without marks
_MOST_LISTED = 20  # With more distinct values, a column is no list of choices.


class Cells:
    """One column of a sheet. It is read by the `trained` meaning, or else adds to its own."""

    def __init__(self, sheet: Sheet, place: int, trained: Meaning | None = None) -> None:
        self.name = sheet.names[place]
        if sheet.kinds.get(self.name) == "nested":
            raise ValueError(f"column {self.name!r} holds several values in a row. Pass --drop.")
        self._sheet, self._cells, self._trained = sheet, sheet.columns[place], trained
        self.meaning = sheet.meanings.get(self.name, PLAIN) | sheet.meaning
        if trained:
            self.meaning = trained | self.meaning | Meaning(zone=trained.zone)
        self.order = sheet.orders.get(self.name)  # of its levels, if the file gives one

    @cached_property
    def _levels(self) -> tuple[Array, list[str]]:
        """Each row's place among the distinct cells, and those. A missing code becomes empty."""
        if is_text(self._cells):
            codes, values = pd.factorize(self._cells)
            cells = list(map(spellings.tidied, np.asarray(values).tolist()))
        else:
            codes, values = pd.factorize(self._cells, use_na_sentinel=False)
            cells = [str(value).removesuffix(".0") if value == value else "" for value in values]
        missing = set(self.meaning.missing_texts)
        return codes, ["" if cell in missing else cell for cell in cells]

    def _refuse(self, is_wrong: Array, fault: str) -> None:
        if is_wrong.any():
            row = is_wrong.argmax()
            cell = str(self._cells[row])[:60]
            if row == len(is_wrong) - 1 > 0:
                fault += " If that row is no data, pass --skip-footer 1."
            raise ValueError(
                f"column {self.name!r} holds {cell!r} in row {self._sheet.rows[row]:,}, {fault}"
            )

    def kind(self) -> str:
        """ "number", "truth", "date" or "text": as declared, or by what most of the cells are."""
        if self.name in self._sheet.kinds:
            return self._sheet.kinds[self.name]
        if not is_text(self._cells):
            return "truth" if self._cells.dtype.kind == "b" else "number"
        filled = np.flatnonzero(np.asarray(self._cells != "", bool))
        missing = MISSING | {code.lower() for code in self.meaning.missing}
        sample = self._cells[filled[:: len(filled) // 500 + 1]].tolist()
        if not (sample := [cell for cell in sample if cell.lower() not in missing]):
            return "number"
        distinct = {cell.lower() for cell in sample}
        if distinct <= TRUTHS.keys() and distinct - {"0", "1"}:
            return "truth" if spellings.are_truths(self._levels[1]) else "text"
        if sum(map(date_spellings.is_date, sample)) * 2 > len(sample):
            return "date"
        numbers = list(filter(numerals.is_number, sample))
        if len(distinct) <= _MOST_LISTED and (decimal := self._sheet.decimal):
            # In a file with decimal points, a few cells such as 1,2 are lists.
            numbers = [cell for cell in numbers if numerals.read_number(cell, decimal) is not None]
        if len(numbers) == len(sample):
            is_code = all(map(str.isdecimal, sample)) and self._with_leading_zeros() - missing
            return "text" if is_code else "number"
        # A common word is a level in a short list such as 2, 4 and more, but not in a long one.
        cells = self._levels[1]
        is_long = sum(map(numerals.is_number, cells)) > max(_MOST_LISTED, len(cells) / 2)
        is_stray = len(sample) - len(numbers) < min(max(3, len(sample) / 6), len(numbers))
        return "number" if is_long or is_stray or numerals.are_measurements(sample) else "text"

    def _with_leading_zeros(self) -> set[str]:
        """In the whole column, since a rare 007 must not become a 7."""
        texts = pyarrow.array(self._cells)
        return set(
            texts.filter(compute.match_substring_regex(texts, r"^0\d+$")).unique().to_pylist()
        )

    def numbers(self, advice: str = "Correct it, or name it with --missing.") -> Array:
        """Floats, with NaN for a missing value. `advice` ends the error for a cell that is none."""
        values, unit = self.values.copy(), ""
        values[np.isin(values, self.meaning.missing_numbers)] = np.nan
        self._refuse(np.isinf(values), f"which is not a finite number. {advice}")
        has_marks = self._sheet.decimal == ","
        if self._plain_values is None:
            unit = self._unit(np.nan_to_num(values) != 0)
            has_marks |= any(
                cell.strip(_PLAIN) for cell in np.asarray(self._cells[values == values])
            )
        self.meaning |= Meaning(has_marks=has_marks)
        if self._trained and not unit:
            fault = f"which is too large to be without the unit {self._trained.unit!r} of training."
            self._refuse(abs(values) > self._trained.most_bare, fault)
        elif unit and not self._trained:
            span = float(np.nanmin(values)), float(np.nanmax(values))
            self.meaning |= Meaning(unit=unit, span=None if numerals.is_currency(unit) else span)
        return values

    def _unit(self, needs_one: Array) -> str:
        """That of all these rows. A currency changes no number's size, and may be left out."""
        codes, cells = self._levels
        units = np.array([numerals.unit_of(cell) or "" for cell in cells], object)[codes]
        found = [unit for unit, _ in Counter(units[needs_one].tolist()).most_common()] or [""]
        usual = next(filter(numerals.is_currency, found), found[0])
        is_currency, trained = numerals.is_currency(usual), self.meaning.unit
        fault = f"but other rows have {f'the unit {usual!r}' if usual else 'no unit'}."
        self._refuse(needs_one & (units != usual) & ((units != "") | (not is_currency)), fault)
        is_free = (is_currency and not trained) or (trained is None and usual == "%")
        if self._trained and usual not in ("", trained) and not is_free:
            fault = f"with the unit {usual!r}, but in training it had {trained or 'none'!r}."
            self._refuse(units == usual, fault)
        return usual

    @cached_property
    def values(self) -> Array:
        """Each cell's number: NaN if it is missing, and infinity if it is no number."""
        if self._plain_values is not None:
            return self._plain_values
        codes, cells = self._levels
        return np.array([self._value(cell) for cell in cells])[codes]

    @cached_property
    def _plain_values(self) -> Array | None:
        cells, decimal = self._cells, self._sheet.decimal
        if not is_text(cells):
            return cells.astype(float)
        texts = pyarrow.array(cells)
        if decimal != "." and compute.any(compute.match_substring(texts, ".")).as_py():
            return None  # A point may set thousands apart.
        if decimal == ",":
            texts = compute.replace_substring(texts, ",", ".")
        try:
            numbers = compute.if_else(compute.equal(texts, ""), None, texts).cast(pyarrow.float64())
        except pyarrow.ArrowInvalid:
            return None
        return numbers.to_numpy(zero_copy_only=False)

    def _value(self, cell: str) -> float:
        if cell.lower() in MISSING:
            return np.nan
        values = {numerals.read_number(cell, mark) for mark in self._sheet.decimal or ".,"}
        if len(values) > 1:
            raise ValueError(
                f"in column {self.name!r}, the mark in {cell!r} could be for decimals or "
                "thousands. Pass --decimal , or --decimal ."
            )
        return np.inf if (value := values.pop()) is None else value

    def truths(self) -> Array:
        """1 for a yes, 0 for a no, and NaN for a missing value."""
        codes, cells = self._levels
        known = TRUTHS | dict.fromkeys(MISSING, np.nan)
        values = np.array([known.get(cell.lower(), np.inf) for cell in cells])[codes]
        self._refuse(np.isinf(values), "which is neither a yes nor a no.")
        return values

    def bits(self) -> tuple[Array, list[str]]:
        """0, 1 or NaN, and the cells for 0 and 1. Of two words, the later in the alphabet is 1."""
        cells, kind = self.texts(), self.kind()
        values = self.truths() if kind == "truth" else self.numbers() if kind == "number" else cells
        codes, levels = pd.factorize(values, sort=True)
        labels = [cells[(codes == code).argmax()] for code in range(min(len(levels), 20))]
        if not 1 <= len(levels) <= 2:
            raise ValueError(
                f"column {self.name!r} must hold two values, but has {listed(labels) or 'none'}"
            )
        is_all_on = levels.tolist() == [1]
        labels = ["0", *labels] if is_all_on else [*labels, "1"][:2]
        return np.where(codes < 0, np.nan, codes + is_all_on), labels

    def dates(self) -> pd.DatetimeIndex:
        """On their local clock, with NaT for a missing value."""
        moments = self._moments()
        if not (self._trained or self.meaning.zone):
            self.meaning |= moments.meaning()
        return moments.on_clock(self.meaning, self.name)

    def has_offsets(self) -> bool:
        """Whether any of its dates says how far it is from UTC."""
        return not np.isnan(self._moments().offsets).all()

    def _moments(self) -> Moments:
        codes, cells = self._levels
        texts = pd.Series(cells, dtype=object)
        is_known = ~texts.str.lower().isin(MISSING).to_numpy()
        if is_known.any() and all(map(str.isdecimal, texts[is_known])):
            found = date_spellings.compact_format(texts[is_known].to_numpy(float))
            self.meaning = Meaning(date_format=found) | self.meaning
        given = (self.meaning.date_format or "ISO8601").replace("%z", "").strip()
        moments = Moments.parse(texts, dict.fromkeys([given, "ISO8601"]))
        if (is_unread := moments.clock.isna() & is_known).any():
            self.meaning |= Meaning(day_first=self._find_order(texts[is_unread].tolist()))
            clock = date_spellings.read_clock(texts.where(is_unread, ""), self.meaning.day_first)
            moments = moments._replace(clock=moments.clock.where(~is_unread, clock))
            if not re.search(r"\d{4}", cell := cells[is_unread.argmax()]) and clock.notna().any():
                warn(f"Years such as that of {cell!r} are read as 1969 to 2068.")
        self._refuse(
            (moments.clock.isna() & is_known)[codes],
            "which is not a date in numbers or in English. A zone must be an offset, such as "
            "+02:00. Correct it, or pass --date-format, --missing or --text.",
        )
        return moments.take(codes)

    def times(
        self, are_dates: bool | None = None, needed: Array | None = None
    ) -> pd.DatetimeIndex | Array:
        """The times of a series: numbers, or dates in UTC, which may also be written as 20240131.

        `are_dates` says how to take such numbers. If it is None, they tell for themselves.
        Only the rows that are `needed`, which by default are all, must have a time.
        """
        is_date = self.kind() == "date" or (are_dates and self.meaning.date_format)
        times = self._moments().in_utc() if is_date else self.numbers("Times are numbers or dates.")
        is_missing = pd.isna(times)
        is_lacking = is_missing if needed is None else is_missing & needed
        if is_lacking.any():
            row = self._sheet.rows[is_lacking.argmax()]
            raise ValueError(f"column {self.name!r} has no time in row {row:,}")
        if is_date or are_dates is False or is_missing.all() or self.name in self._sheet.kinds:
            return times
        if date_spellings.compact_format(known := times[~is_missing]):
            return self._moments().in_utc()
        if part := date_spellings.part_of_a_year(known):
            warn(
                f"Column {self.name!r} is read as plain numbers. If {known[0]:.0f} is a year and "
                f"a {part}, the periods will be wrong: write dates instead."
            )
        return times

    def _find_order(self, cells: list[str]) -> bool | None:
        """Whether the day comes first in dates such as 31/1/2024. None if there are no such."""
        found = list(filter(None, map(date_spellings.YEAR_LAST.match, cells)))
        if self._sheet.meaning.day_first is not None or not found:
            return self._sheet.meaning.day_first
        is_first_a_day, is_second_a_day = (
            any(int(match[part]) > 12 for match in found) for part in ("first", "second")
        )
        # 31/01/24 may also have its year first.
        if is_first_a_day != is_second_a_day and (is_second_a_day or len(found[0][4]) == 4):
            return is_first_a_day
        usual = self.meaning.day_first
        if usual is None and found[0]["mark"] == ".":
            usual = True
        if is_second_a_day or usual is None:
            raise ValueError(
                f"in column {self.name!r}, dates such as {found[0].string!r} could be read two "
                "ways. Pass --day-first, --month-first or --date-format."
            )
        return usual

    def texts(self, levels: Sequence[Hashable] | None = None) -> Array:
        """Each cell in the spelling of these levels, or else in its commonest. None if missing."""
        (codes, cells), decimal = self._levels, self._sheet.decimal
        if levels is not None:
            found = spellings.find_levels(cells, levels, self.meaning, decimal)
            return np.fromiter(found, object)[codes]
        cells = [self.meaning.spellings.get(c, "" if c == "?" else c) for c in cells]
        sizes = Counter[str]()
        for cell, size in zip(cells, np.bincount(codes).tolist(), strict=True):
            sizes[cell] += size
        del sizes[""]
        self.meaning |= spellings.learn_spellings(self.name, sizes, self.meaning, decimal)
        return np.array([self.meaning.spellings.get(c, c) or None for c in cells], object)[codes]
