"""Finds the rows under a table that are no part of it: notes, and the columns' sums or means."""

import re
from dataclasses import replace

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn
from shoal.tables.text import numerals
from shoal.tables.text.cells import MISSING, Cells
from shoal.tables.text.sheet import Sheet

_MOST_NOTES, _MOST_SUMMARIES = 20, 3
_LEAST_ROWS = 3  # above a summary
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
# Rows are taken for summaries if the chance that data would match so well is under this.
_MOST_CHANCE = 1e-4
_CHANCE_OF_A_LABEL = 1e-3
# Any bit passes for a rounded mean, so a table of bits would otherwise be read to its last column.
_MOST_SILENT_COLUMNS = 10


def count_rows_above_notes(grid: Array, numbers: Array, lengths: Array | None) -> int:
    """A note begins with words, and has far fewer cells than the table, or another number of them.

    It must also differ from a row with many missing values: by a blank line above it, by having no
    separator at all, or by its words standing in a column of numbers.
    """
    first = max(len(grid) - _MOST_NOTES, 2)
    table = slice(max(first - 100, 1), max(first, (len(grid) + 1) // 2))
    if len(grid) <= first:
        return len(grid)
    usual_count = np.median((grid[table] != "").sum(axis=1))
    end = len(grid)
    for row in range(len(grid) - 1, first - 1, -1):
        filled = np.flatnonzero(grid[row] != "")
        if not filled.size or _is_value(grid[row, filled[0]]):
            break
        is_ragged = lengths is not None and lengths[row] != np.median(lengths[table])
        if not (is_ragged or len(filled) * 2 <= usual_count):
            break
        above = grid[table, filled[0]].tolist()
        if (
            numbers[row] > numbers[row - 1] + 1 == numbers[row - 2] + 2
            or (is_ragged and lengths is not None and lengths[row] == 1)
            or sum(map(numerals.is_numeral, above)) * 2 > len(above)
        ):
            end = row
    if end < len(grid):
        warn(f"The notes from row {numbers[end]:,} on are left out.", UserWarning)
    return end


def _is_value(cell: str) -> bool:
    return numerals.is_numeral(cell) or cell.lower() in MISSING


def has_total_label(grid: Array) -> bool:
    """Whether the last row, and no other, has a cell such as Total."""
    places = [place for place, cell in enumerate(grid[-1]) if _TOTAL.fullmatch(cell)]
    return len(grid) > 2 and bool(places) and (grid[:, places[0]] == grid[-1, places[0]]).sum() == 1


def without_summaries(sheet: Sheet) -> Sheet:
    """Leaves out last rows whose every number is the sum or the mean of the column above."""
    most = min(_MOST_SUMMARIES, len(sheet.rows) - _LEAST_ROWS)
    # For each count of last rows, the chance that rows of data would have matched so far.
    chances = {count: np.ones(count) for count in range(most, 0, -1)}
    has_numbers = dict.fromkeys(chances, False)
    surely_data, n_of_numbers = _first_rows(sheet, -most), 0
    for place, column in enumerate(sheet.columns):
        tells_nothing = all(each.max() == 1 for each in chances.values())
        if not chances or (tells_nothing and n_of_numbers >= _MOST_SILENT_COLUMNS):
            return sheet
        values = Cells(surely_data, place).numbers_if_any()
        n_of_numbers += values is not None
        for count in list(chances):
            last = column[-count:].tolist()
            if values is None:
                chances[count] *= [_chance_of_text(cell, column) for cell in last]
                continue
            between = [_number(cell, sheet) for cell in column[-most:-count].tolist()]
            above = np.append(values, between)
            chances[count] *= [_chance_of_number(cell, above, sheet) for cell in last]
            has_numbers[count] |= all(map(numerals.is_number, last))
            if np.isnan(chances[count]).any():
                del chances[count]
    for count, each in chances.items():
        if has_numbers[count] and each.max() < _MOST_CHANCE:
            warn(f"The sums or means from row {sheet.rows[-count]:,} on are left out.", UserWarning)
            return _first_rows(sheet, -count)
    return sheet


def _first_rows(sheet: Sheet, end: int) -> Sheet:
    return replace(sheet, columns=[column[:end] for column in sheet.columns], rows=sheet.rows[:end])


def _number(cell: str, sheet: Sheet) -> float:
    value = numerals.read_number(cell, sheet.decimal or ".")
    return np.nan if value is None else value


def _chance_of_text(cell: str, column: Array) -> float:
    """A label is rare in a column whose other cells recur."""
    sample = column[:200].tolist()
    is_label = 2 * len(set(sample)) < len(sample) and (column == cell).sum() <= 1
    return _CHANCE_OF_A_LABEL if is_label else 1.0


def _chance_of_number(cell: str, above: Array, sheet: Sheet) -> float:
    """How often a value like those above would pass for their summary. NaN if this one does not."""
    value, known = _number(cell, sheet), above[~np.isnan(above)]
    if np.isnan(value) or len(known) < _LEAST_ROWS:
        return 1.0 if _is_value(cell) else _CHANCE_OF_A_LABEL
    step = numerals.last_place(cell, sheet.decimal or ".")
    with np.errstate(over="ignore", invalid="ignore"):
        total, spread = known.sum(), np.ptp(known)
        # A sum may have been taken before the numbers above it were rounded.
        slack = step * np.sqrt(len(known)) if (known % 1).any() and step < 1 else step / 2
        for summary, tolerance in ((total, slack), (total / len(known), 0.6 * step)):
            tolerance += 1e-12 * abs(known).sum()
            if abs(value - summary) <= tolerance:
                share = np.mean(abs(known - summary) <= tolerance)
                reach = max(spread, abs(summary - known.mean()), tolerance)
                return min(max(share, 4 * tolerance / reach), 1.0)
    return np.nan
