"""The ways in which people write a number."""

import re
from collections.abc import Collection

import numpy as np

from shoal._checks import Array
from shoal.tables.meaning import DAYS
from shoal.tables.text.date_spellings import is_date

_DIGITS = r"[.,]?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?"
_CURRENCY = re.compile(
    r"[A-Z]{0,2}[$¢£¤¥\u20a0-\u20c0]|Rs\.?|[A-Z]{3}(?= ?\d+[.,])"
    r"|(?:kr|zł|Kč|Ft|Rp|RM|AUD|BRL|CAD|CHF|CNY|EUR|GBP|INR|JPY|USD)\b"
)
# Accountants put a negative amount in brackets, and the currency inside or outside them.
_NUMBER = re.compile(
    rf"(?P<before>(?:[-+\u2212(]\s?|(?P<currency>{_CURRENCY.pattern})\s?){{0,3}})"
    rf"(?P<digits>{_DIGITS})(?P<after>\)?\s?(?P<unit>[^\d.,\s)][^\d\s)]{{0,20}}[23]?)?\)?)"
)
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_MOST_UNITS = 3  # With more kinds of ending, the cells are addresses or codes.
SAMPLE = 5000


def unit_of(cell: str) -> str | None:
    """What stands beside a number, such as "%", "kg", "$" or nothing. None if it is no number."""
    if match := _NUMBER.fullmatch(cell):
        return (match["currency"] or "") + (match["unit"] or "")
    return DAYS if _DURATION.fullmatch(cell) else None


def is_currency(unit: str) -> bool:
    return _CURRENCY.fullmatch(unit) is not None


def is_number(cell: str) -> bool:
    """Whether it is a plain number, an amount or a percentage, with either decimal mark."""
    match = _NUMBER.fullmatch(cell)
    return match is not None and (match["unit"] in (None, "%") or is_currency(match["unit"]))


def is_numeral(cell: str) -> bool:
    """Whether it is a number or a date, in any spelling."""
    return is_number(cell) or is_date(cell)


def read_number(cell: str, decimal: str) -> float | None:
    """None if it is no number with this decimal mark. 12% is 0.12, as a spreadsheet holds it."""
    if match := _DURATION.fullmatch(cell):
        return float(np.array(match.groups("0"), float) @ [86_400, 3600, 60, 1]) / 86_400
    match = _NUMBER.fullmatch(cell)
    if match is None or not _fits(digits := match["digits"].strip(), decimal):
        return None
    signs = re.findall(r"[-+\u2212(]", match["before"])
    if len(signs) > 1 or ("(" in signs) != (")" in match["after"]):
        return None
    plain = re.sub(rf"[^\d{decimal}eE+-]", "", digits).replace(",", ".")
    value = float(plain) / (100 if match["unit"] == "%" else 1)
    return -value if signs and signs != ["+"] else value


def last_place(cell: str, decimal: str) -> float:
    """What 1 in the last digit of this number is worth."""
    found = re.search(rf"\d(?:[{decimal}](\d*))?(?:[eE]([-+]?\d+))?\D*$", cell)
    decimals, exponent = found.groups("") if found else ("", "")
    return float(f"1e{int(exponent or 0) - len(decimals) - 2 * ('%' in cell)}")


def are_measurements(cells: Collection[str]) -> bool:
    """Whether most are numbers with a unit, and too varied to be meant as categories."""
    units = list(filter(None, map(unit_of, cells)))
    return len(set(cells)) > 10 and len(units) * 2 > len(cells) and len(set(units)) <= _MOST_UNITS


def decimal_mark(head: Array, with_commas: list[str], separator: str) -> tuple[str | None, bool]:
    """The mark, and whether some cell proves it. None if 1,234 or 1.234 could well be either.

    `head` has a table's first rows, and `with_commas` such cells from all of it.
    """
    sample = [*with_commas, *head[: SAMPLE // head.shape[1] + 20].flat]
    numbers = [cell for cell in sample if _NUMBER.fullmatch(cell) and not is_date(cell)]
    marked = {mark: [cell for cell in numbers if mark in cell] for mark in ",."}
    read = {
        mark: {cell for cell in numbers if read_number(cell, mark) is not None} for mark in ",."
    }
    usual, other = ",." if separator == ";" else ".,"
    if (n_proofs := len(read[other] - read[usual])) > len(read[usual] - read[other]):
        # A few cells such as 1,2 that recur may be lists. They cannot turn 13.016 into 13016.
        if n_proofs >= min(len(marked[other]) / 4, len({*marked[usual]} - {*marked[other]})):
            return other, True
        return "." if separator == "," else None, False
    if read[usual] - read[other]:
        return usual, True
    # Beside 500, the last zero of 2.500 looks like that of a whole number.
    has_zero = np.isin(head[:200].astype(object), [cell for cell in marked["."] if cell[-1] == "0"])
    is_whole = np.strings.isdecimal(head[:200]) & (np.strings.str_len(head[:200]) == 3)
    is_open = marked[","] or marked[other] or (has_zero.any(axis=0) & is_whole.any(axis=0)).any()
    return None if is_open else ".", False


def _fits(digits: str, decimal: str) -> bool:
    """Thousands may be set apart by the other mark, a space or an apostrophe."""
    group, point = (r"[,\s'\u2019]", r"\.") if decimal == "." else (r"[.\s'\u2019]", ",")
    whole = rf"[1-9]\d{{0,2}}({group}\d{{3}})+|\d*"
    return bool(re.fullmatch(rf"({whole})({point}\d*)?([eE][-+]?\d+)?", digits))
