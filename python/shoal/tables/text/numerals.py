"""The ways in which people write a number."""

import re
from collections.abc import Collection

import numpy as np

from shoal._checks import Array
from shoal.tables.text.date_spellings import is_date

_DIGITS = r"[.,]?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?"
_CURRENCY = r"[A-Z]{0,2}[$¢£¤¥\u20a0-\u20c0]"
# Accountants put a negative amount in brackets, and the currency inside or outside them.
_NUMBER = re.compile(
    rf"(?P<before>(?:[-+\u2212(]\s?|{_CURRENCY}\s?){{0,3}})(?P<digits>{_DIGITS})"
    rf"(?P<after>(?:\s?[)%]|\s?{_CURRENCY}){{0,2}})"
)
_WITH_SHORT_AFFIX = re.compile(r"[^\w\s]{0,2}\s?\d[\d.,:]*\s?[^\d\s]{0,4}")
_WITH_UNIT = re.compile(
    rf"[-+\u2212]?{_DIGITS}(?P<unit>[^\d.,\s]\D{{0,20}}[23]?)|(?P<code>[A-Z]{{3}}) ?\d+[.,][\d.,]+"
)
_MOST_UNITS = 3  # With more kinds of ending, the cells are addresses or codes.
_SAMPLE = 5000


def is_number(cell: str) -> bool:
    """Whether it is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def is_numeral(cell: str) -> bool:
    """Whether it is a number or a date, in any spelling."""
    return is_number(cell) or is_date(cell)


def read_number(cell: str, decimal: str) -> float | None:
    """None if it is no number with this decimal mark. 12% is 0.12, as a spreadsheet holds it."""
    match = _NUMBER.fullmatch(cell)
    if match is None or not _fits(digits := match["digits"].strip(), decimal):
        return None
    signs = re.findall(r"[-+\u2212(]", match["before"])
    if len(signs) > 1 or ("(" in signs) != (")" in match["after"]):
        return None
    plain = re.sub(rf"[^\d{decimal}eE+-]", "", digits).replace(",", ".")
    value = float(plain) / (100 if "%" in match["after"] else 1)
    return -value if signs and signs != ["+"] else value


def last_place(cell: str, decimal: str) -> float:
    """What 1 in the last digit of this number is worth."""
    mantissa, _, exponent = cell.lower().partition("e")
    n_decimals = len(re.sub(r"\D", "", mantissa.partition(decimal)[2]))
    if "%" in cell:
        n_decimals += 2
    shift = re.match(r"[-+]?\d+", exponent)
    return float(f"1e{(int(shift[0]) if shift else 0) - n_decimals}")


def currency_of(cell: str) -> str | None:
    match = re.search(_CURRENCY, cell)
    return match[0] if match else None


def unit_of(cell: str) -> str | None:
    """The word beside a number, such as "miles" or "EUR"."""
    match = _WITH_UNIT.fullmatch(cell)
    return (match["unit"] or match["code"]) if match else None


def are_measurements(cells: Collection[str]) -> bool:
    """Whether most are numbers with a unit, and too varied to be meant as categories."""
    if len(set(cells)) <= 10:
        return False
    units = [unit.lower() for unit in map(unit_of, cells) if unit]
    if len(units) * 2 > len(cells) and len(set(units)) <= _MOST_UNITS:
        return True
    return sum(bool(_WITH_SHORT_AFFIX.fullmatch(cell)) for cell in cells) * 2 > len(cells)


def decimal_mark(body: Array, separator: str) -> tuple[str | None, bool]:
    """The mark, and whether some cell proves it. None if 1,234 or 1.234 could well be either."""
    marked = {
        ",": _numbers_with(",", body[np.strings.find(body, ",") >= 0]),
        ".": _numbers_with(".", body[:2000].ravel()),
    }
    usual = "," if separator == ";" else "."
    other = "." if usual == "," else ","
    proofs = {mark: _proofs(mark, {*marked[","], *marked["."]}) for mark in ",."}
    if len(proofs[other]) > len(proofs[usual]):
        # A few cells such as 1,2 that recur may be lists. They cannot turn 13.016 into 13016.
        contrary = {cell for cell in marked[usual] if other not in cell}
        n_proofs = len(proofs[other])
        if 4 * n_proofs >= len(marked[other]) or n_proofs >= len(contrary):
            return other, True
        return "." if separator == "," else None, False
    if proofs[usual]:
        return usual, True
    if separator == ";" and marked[","]:
        return ",", False
    return None if marked[other] else ".", False


def _numbers_with(mark: str, cells: Array) -> list[str]:
    """Some of the cells. A random sample cannot fall in step with the columns."""
    if len(cells) > _SAMPLE:
        cells = np.random.default_rng(0).choice(cells, _SAMPLE, replace=False)
    return [
        cell for cell in cells.tolist() if mark in cell and is_number(cell) and not is_date(cell)
    ]


def _proofs(mark: str, cells: set[str]) -> list[str]:
    """The cells that are numbers only if this is the decimal mark."""
    other = "." if mark == "," else ","
    return [
        cell
        for cell in cells
        if read_number(cell, mark) is not None and read_number(cell, other) is None
    ]


def _fits(digits: str, decimal: str) -> bool:
    """Thousands may be set apart by the other mark, a space or an apostrophe."""
    group, point = (r"[,\s'\u2019]", r"\.") if decimal == "." else (r"[.\s'\u2019]", ",")
    whole = rf"[1-9]\d{{0,2}}({group}\d{{3}})+|\d*"
    return bool(re.fullmatch(rf"({whole})({point}\d*)?([eE][-+]?\d+)?", digits))
