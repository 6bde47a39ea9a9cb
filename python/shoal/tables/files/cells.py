"""Reads a column as numbers, yes and no, dates or text. A cell that does not fit is an error."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shoal._checks import Array
from shoal._text import listed
from shoal._warnings import warn
from shoal.tables.files.sheet import TEXT, Sheet

if TYPE_CHECKING:
    import pandas as pd

MISSING = frozenset(("", "?", "na", "n/a", "#n/a", "nan", "null"))
TRUTHS = dict.fromkeys(("yes", "y", "true", "t", "1"), 1.0) | dict.fromkeys(
    ("no", "n", "false", "f", "0"), 0.0
)
_NUMERAL = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?")
_DECORATED = re.compile(r"[^\w\s]{0,2}\s?\d[\d.,:]*\s?[^\d\s]{0,4}")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_DATE = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d\d?|\d{{4}}-\d\d$|{_YEAR_LAST.pattern.replace('2(', '3(')}"
    r"|(\d\d?\.?[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    r"\.?[ -](\d\d?,? )?\d{4}",
    re.IGNORECASE,
)


def is_numeral(cell: str) -> bool:
    """Whether it is a number or a date, in any spelling."""
    return bool(_NUMERAL.fullmatch(cell) or _DATE.match(cell))


def decimal_mark(body: Array, separator: str) -> tuple[str | None, bool]:
    """The mark, and whether some cell proves it. None if 1,234 or 1.234 could well be either."""
    commas, points = (
        [c for c in _some(body, mark) if _NUMERAL.fullmatch(c) and not _DATE.match(c)]
        for mark in ",."
    )
    if any(not _fits(cell, ".") for cell in commas) and all(_fits(cell, ",") for cell in commas):
        return ",", True
    if any(_fits(cell, ".") and not _fits(cell, ",") for cell in commas + points):
        return ".", True
    if separator == ";":
        return "," if commas else None if points else ".", False
    return None if commas else ".", False


def _some(body: Array, mark: str) -> list[str]:
    cells = body[np.strings.find(body, mark) >= 0] if mark == "," else body[:2000].ravel()
    return [cell for cell in cells[:: len(cells) // 5000 + 1].tolist() if mark in cell]


def _fits(cell: str, decimal: str) -> bool:
    group, point = (r"[,\s]", r"\.") if decimal == "." else (r"[.\s]", ",")
    return bool(
        re.fullmatch(
            rf"[-+\u2212]?([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)({point}\d*)?([eE][-+]?\d+)?", cell
        )
    )


class Cells:
    """One column of a sheet."""

    def __init__(self, sheet: Sheet, place: int) -> None:
        self.name = sheet.names[place]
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
            return (
                "truth"
                if {c.lower() for c in self._levels[1]} <= TRUTHS.keys() | MISSING
                else "text"
            )
        if sum(bool(_DATE.match(cell)) for cell in sample) * 2 > len(sample):
            return "date"
        n_numbers = sum(bool(_NUMERAL.fullmatch(cell)) for cell in sample)
        # In a short list of values such as 2, 4 and more, a common word is no stray.
        is_listed = len(distinct) <= 20 and len(sample) - n_numbers >= max(3, len(sample) / 6)
        if n_numbers * 2 > len(sample) and not is_listed:
            is_code = all(map(str.isdecimal, sample)) and any(c[0] == "0" and c[1:] for c in sample)
            return "text" if is_code else "number"
        # Such as $5 or 12 kg. They are refused as numbers, which beats a category for each.
        n_decorated = sum(bool(_DECORATED.fullmatch(cell)) for cell in sample)
        return "number" if n_decorated * 2 > len(sample) and len(distinct) > 10 else "text"

    def numbers(self, advice: str = "") -> Array:
        """NaN is a missing value."""
        values = self._plain_numbers()
        if values is None:
            codes, cells = self._levels
            values = np.array([self._number(cell) for cell in cells])[codes]
        self._refuse(np.isinf(values), f"which is not a finite number.{advice}")
        return values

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
        """Infinite, if it is no number."""
        if cell.lower() in MISSING:
            return np.nan
        decimal = self._sheet.decimal
        if decimal is None and set(cell) & set(",.") and _NUMERAL.fullmatch(cell):
            raise ValueError(
                f"in column {self.name!r}, the mark in {cell!r} could be for decimals or "
                "thousands. Pass --decimal , or --decimal ."
            )
        if not (_NUMERAL.fullmatch(cell) and _fits(cell, decimal or ".")):
            return np.inf
        plain = re.sub(r"[.\s]" if decimal == "," else r"[,\s]", "", cell)
        return float(plain.replace(",", ".").replace("\u2212", "-"))

    def truths(self) -> Array:
        """0, 1 or NaN."""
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
        """A DatetimeIndex in UTC, where NaT is a missing value."""
        import pandas as pd

        codes, cells = self._levels
        texts = pd.Index(
            [None if cell.lower() in MISSING else cell for cell in cells], dtype=object
        )
        is_date = np.array([bool(_DATE.match(cell)) for cell in cells])
        dates = pd.to_datetime(
            texts.where(is_date, None), format="ISO8601", utc=True, errors="coerce"
        )
        if (dates.isna() & is_date).any():
            spelt = texts.where(is_date, None).map(self._year_first(cells), na_action="ignore")
            dates = pd.to_datetime(spelt, format="ISO8601", utc=True, errors="coerce")
            if (dates.isna() & is_date).any():
                dates = pd.to_datetime(
                    spelt, format="mixed", yearfirst=True, utc=True, errors="coerce"
                )
        self._refuse((dates.isna() & texts.notna())[codes], "which is not a date")
        return dates[codes].tz_localize(None)

    def times(self) -> "pd.DatetimeIndex | Array":
        """The times of a series: dates, which may also be written as 20240131, or numbers."""
        import pandas as pd

        kind = self.kind()
        times = self.dates() if kind == "date" else self.numbers(" Times are numbers or dates.")
        is_missing = pd.isna(times)
        if is_missing.any():
            row = self._sheet.rows[is_missing.argmax()]
            raise ValueError(f"column {self.name!r} has no time in row {row:,}")
        if kind == "number" and ((times > 1.8e7) & (times < 2.2e7) & (times % 1 == 0)).all():
            dates = pd.to_datetime(times.astype(int).astype(str), format="%Y%m%d", errors="coerce")
            return times if dates.hasnans else dates
        return times

    def _year_first(self, cells: list[str]) -> Callable[[str], str | None]:
        """A function that rewrites this column's dates such as 31/1/2024."""
        found = [match for cell in cells if (match := _YEAR_LAST.match(cell))]
        if short := [match for match in found if len(match[4]) == 2]:
            raise ValueError(
                f"column {self.name!r} holds {short[0].string!r}. Write years with four digits."
            )
        day_first = self._sheet.day_first
        if day_first is None and found:
            day, month = (any(int(match[k]) > 12 for match in found) for k in (1, 3))
            usual = self._sheet.usual_day_first
            usual = True if usual is None and found[0][2] == "." else usual
            if day == month and (day or usual is None):
                raise ValueError(
                    f"in column {self.name!r}, dates such as {found[0].string!r} could be read two "
                    "ways. Pass --day-first or --month-first."
                )
            day_first = day if day != month else usual
        self.day_first = day_first

        def rewrite(cell: str) -> str | None:
            if not (match := _YEAR_LAST.match(cell)):
                return cell
            day, month = (match[1], match[3]) if day_first else (match[3], match[1])
            return (
                f"{match[4]}-{month:0>2}-{day:0>2}{cell[match.end() :]}"
                if int(month) <= 12
                else None
            )

        return rewrite

    def texts(self, known: Sequence[Hashable] | None = None) -> Array:
        """The cells as typed, with None for an empty one or a lone question mark.

        Spellings of one value become its commonest one, or its spelling among those `known`.
        """
        codes, cells = self._levels
        is_truth = {
            cell.lower() for cell in [*cells, *map(str, known or [])]
        } <= TRUTHS.keys() | MISSING
        is_truth = is_truth and any(cell.lower() in TRUTHS for cell in cells)
        spellings: dict[Any, Counter[str]] = defaultdict(Counter)
        for cell, count in zip(cells, np.bincount(codes).tolist(), strict=True):
            spellings[self._meaning(cell, is_truth)][cell] += count
        usual: dict[Any, Any] = {key: each.most_common(1)[0][0] for key, each in spellings.items()}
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
        """Case tells short codes apart, such as the genotypes Aa and aa. 007 is not 7."""
        if is_truth:
            return TRUTHS.get(cell.lower(), -1.0)
        if re.fullmatch(rf"-?(0|[1-9]\d{{0,14}})([{self._sheet.decimal or '.'}]0+)?", cell):
            return float(cell.replace(",", "."))
        return (
            unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")
            if len(cell) > 2
            else cell
        )
