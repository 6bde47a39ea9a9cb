"""Finds the rows under a table that are no part of it: notes, and the columns' sums or means."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._warnings import warn
from shoal.tables.meaning import MISSING
from shoal.tables.text import numerals
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Sheet

_MOST_NOTES, _MOST_SUMMARIES = 20, 3
_LEAST_ROWS = 2  # above a summary
# Rows are taken for summaries if the chance that data would match so well is under this.
_MOST_CHANCE = 1e-4
_CHANCE_OF_A_LABEL = 1e-3
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_LEFT_OUT = "are left out. If they are data, pass --skip-footer 0."
_MOST_COLUMNS = 50  # that are looked at


def count_rows_above_notes(grid: Array, numbers: Array, lengths: Array | None) -> int:
    """A note begins with words of its own, and has no other cell, or another count of separators.

    It must also differ from a row with many missing values: by a blank line above it, by having no
    separator at all, or by its words standing in a column of numbers.
    """
    first = max(len(grid) - _MOST_NOTES, 2)
    table = slice(max(first - 100, 1), max(first, (len(grid) + 1) // 2))
    end = len(grid)
    for row in range(len(grid) - 1, first - 1, -1):
        filled = np.flatnonzero(grid[row] != "")
        words = grid[row, filled[0]] if filled.size else ""
        if numerals.is_numeral(words) or words.lower() in MISSING:
            break
        above = grid[table, filled[0]].tolist()
        is_ragged = lengths is not None and lengths[row] != np.median(lengths[table])
        is_alone = len(filled) == 1 < np.median((grid[table] != "").sum(axis=1))
        if words in above or not (is_ragged or is_alone):
            break
        is_apart = numbers[row] > numbers[row - 1] + 1 == numbers[row - 2] + 2
        is_bare = is_ragged and lengths is not None and lengths[row] == 1
        if is_apart or is_bare or sum(map(numerals.is_numeral, above)) * 2 > len(above):
            end = row
    if end < len(grid):
        warn(f"The notes from row {numbers[end]:,} on {_LEFT_OUT}")
    return end


def without_summaries(sheet: Sheet) -> Sheet:
    """Leaves out last rows whose every number is the sum or the mean of the column above."""

    @cache
    def values_of(place: int) -> Array | None:
        with suppress(ValueError):  # A fault is reported if the column is used.
            return cells.values if (cells := Cells(sheet, place)).kind() == "number" else None
        return None

    def is_summary(row: int, end: int) -> bool:
        chance, has_number = 1.0, False
        for place, column in enumerate(sheet.columns[:_MOST_COLUMNS]):
            cell, values = str(column[row]), values_of(place)
            if values is None or not np.isfinite(values[row]):
                do_recur = values is not None or 2 * len(pd.unique(column[:200])) < len(
                    column[:200]
                )
                is_label = do_recur and (column == cell).sum() == 1
                chance *= _CHANCE_OF_A_LABEL if is_label or _TOTAL.fullmatch(cell) else 1
            else:
                step = numerals.last_place(cell, sheet.decimal or ".")
                chance *= _chance_of_number(values[row], values[:end], step)
                has_number = True
            if np.isnan(chance):
                return False
        return has_number and chance < _MOST_CHANCE

    n_rows = len(sheet.rows)
    for end in range(max(n_rows - _MOST_SUMMARIES, _LEAST_ROWS), n_rows):
        if all(is_summary(row, end) for row in range(end, n_rows)):
            warn(f"The sums or means from row {sheet.rows[end]:,} on {_LEFT_OUT}")
            return replace(sheet, columns=[c[:end] for c in sheet.columns], rows=sheet.rows[:end])
    if n_rows and _TOTAL.fullmatch(str(sheet.columns[0][-1])):
        warn(
            f"Row {sheet.rows[-1]:,} is read as data, since it does not hold the columns' sums. "
            "To leave it out, pass --skip-footer 1."
        )
    return sheet


def _chance_of_number(value: float, above: Array, step: float) -> float:
    """How often a value like those above would pass for their summary. NaN if this one does not."""
    if len(known := above[np.isfinite(above)]) < 2:
        return np.nan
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
