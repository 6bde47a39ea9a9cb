"""Finds the table among a file's rows: below its titles, and without its empty rows and margins."""

from collections.abc import Callable
from dataclasses import replace
from itertools import dropwhile

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn
from shoal.readers import ending
from shoal.readers.grid import Grid, Lines, Source, gather
from shoal.tables.meaning import MISSING
from shoal.tables.text import numerals
from shoal.tables.text.numerals import is_numeral
from shoal.tables.text.sheet import UNNAMED, Hints, Sheet, check_size, numbered
from shoal.tables.text.spellings import tidied

_MOST_TITLES, _SAMPLE = 20, 200
_MOST_DIGITS = 15  # in a number. A longer row of ones and zeros holds bits.


def arrange(source: Source, hints: Hints, separator: str | None) -> Sheet:
    """The table among these numbered rows. A workbook has no separator, and may be ragged."""
    lines, blanks = gather(dropwhile(lambda row: row[0] <= (hints.skip_rows or 0), source))
    lines = lines[: -hints.skip_footer if hints.skip_footer else None]
    if not len(lines.grid):
        raise ValueError("it is empty")
    if lines.grid.width == 1 and not (hints.header or hints.separator):
        lines = _split_digits(lines, hints.wants_one_column)
    grid, numbers = _table_among(lines, hints, separator)

    sample = grid[:_SAMPLE].cells()
    has_header = _has_header(sample, numbers[0], hints)
    names, n_header_rows = numbered(grid.width), 0
    if has_header:
        names, n_header_rows = _read_header(sample, numbers, hints.header_rows)
        names = [name or UNNAMED.format(place) for place, name in enumerate(names)]
    body, rows = grid[n_header_rows:], numbers[n_header_rows:]
    inner_blanks = {row: size for row, size in blanks.items() if numbers[0] < row < numbers[-1]}
    if body.width == 1 and not hints.transpose:
        body, rows = _with_empty_cells(body, rows, list(inner_blanks))
        inner_blanks = {}
    decimal: str | None = hints.decimal or "."
    is_sure = True
    if separator and not hints.decimal:
        head = body[: max(_SAMPLE, numerals.SAMPLE // body.width + 20)].cells()
        decimal, is_sure = numerals.decimal_mark(
            head, body.sample_with(",", numerals.SAMPLE), separator
        )
    blank_row = next((row for row, size in inner_blanks.items() if size > 1), None)
    sheet = Sheet(names, body.columns(), rows, has_header, decimal, is_sure, blank_row=blank_row)
    return ending.without_summaries(sheet) if hints.skip_footer is None else sheet


def _table_among(lines: Lines, hints: Hints, separator: str | None) -> tuple[Grid, Array]:
    """The cells of the header and the data, and their rows' numbers."""
    if separator and hints.header is not False:
        lines = _with_room_for_row_labels(lines)
    if hints.skip_rows is None:
        lines = lines[_count_titles(lines, bool(separator)) :]
    if hints.skip_footer is None:
        tail = lines[-_SAMPLE:]
        lengths = tail.lengths if separator else None
        n_above = ending.count_rows_above_notes(tail.grid.cells(), tail.numbers, lengths)
        lines = lines[: len(lines.grid) - len(tail.grid) + n_above]
    grid, numbers = lines.grid, lines.numbers
    is_filled = grid.places > 0
    is_used = np.asarray(is_filled.any(axis=0))
    if separator:
        _check_lengths(is_filled, numbers, lines.lengths)
        # Without a header, a column is known by its place, so an empty one must keep that.
        if not (hints.transpose or _has_header(grid[:_SAMPLE, is_used].cells(), numbers[0], hints)):
            is_used[: np.flatnonzero(is_used).max(initial=0)] = True
    if not is_used.all():
        grid = grid[:, is_used]
    if hints.transpose:
        check_size(n_columns=len(grid))
        return replace(grid, places=grid.places.T), np.flatnonzero(is_used) + 1
    return grid, numbers


def _split_digits(lines: Lines, wants_one_column: Callable[[], bool] | None) -> Lines:
    """Rows such as 0110 hold a column for each digit. A title may stand above them."""
    if (np.strings.strip(lines.grid[-1:].cells(), "01?") != "").any():
        return lines
    cells = lines.grid.cells()[:, 0]
    is_bits, sizes = np.strings.strip(cells, "01?") == "", np.strings.str_len(cells)
    first = is_bits.argmax()
    if not is_bits[first:].all() or first > _MOST_TITLES or sizes[first] < 2:
        return lines
    # No number begins with 0. Those such as 10 and 100 stay numbers, as do 100000 and 110000 if
    # they have a name above them.
    rows = cells[first:]
    could_be_numbers = not ((np.strings.lstrip(rows, "0?") != rows) & (sizes[first:] > 1)).any()
    most_digits = _MOST_DIGITS if first and wants_one_column is None else 5
    if could_be_numbers and sizes[first] <= most_digits:
        return lines
    if wants_one_column and wants_one_column():
        return lines
    widest = int(sizes[first:].max())
    check_size(0, len(cells), widest)
    letters = rows.astype(f"S{widest}").view("S1").reshape(-1, widest)
    digits = np.zeros(letters.shape, np.int32)
    for place, letter in enumerate((b"0", b"1", b"?"), len(lines.grid.texts)):
        digits[letters == letter] = place
    titles = np.pad(lines.grid.places[:first], [(0, 0), (0, widest - 1)])
    grid = replace(lines.grid.with_texts([*"01?"]), places=np.vstack([titles, digits]))
    return Lines(grid, lines.numbers, np.where(is_bits, sizes, 1))


def _with_room_for_row_labels(lines: Lines) -> Lines:
    """R's write.table gives its row labels no cell in the header, which is then one too short."""
    places, lengths = lines.grid.places, lines.lengths
    if not (
        len(places) > 2 and (lengths[1:] == lengths[0] + 1).all() and any(places[1:_SAMPLE, -1])
    ):
        return lines
    names, labels = lines.grid[:1].cells()[0], lines.grid[1:_SAMPLE, :1].cells()[:, 0]
    if any(map(is_numeral, names)) or not _are_distinct(labels):
        return lines
    are_counted = all(map(str.isdecimal, labels)) and (lengths[0] > 1 or labels[0] == "1")
    if are_counted or (lengths[0] > 1 and not any(map(is_numeral, labels))):
        places[0], lengths[0] = [0, *places[0, :-1]], lengths[0] + 1
    return lines


def _are_distinct(cells: Array) -> bool:
    return len(set(cells.tolist())) == len(cells)


def _read_header(sample: Array, numbers: Array, n_rows: int | None) -> tuple[list[str], int]:
    """The names, and how many rows they take. A second row has units, or is under group names."""
    first, second = ([tidied(name) for name in row] for row in sample[[0, 1 % len(sample)]])
    if n_rows is None and len(sample) > 2 and sample[2, 0].startswith('{"ImportId"'):
        return first, 3  # Qualtrics puts each question under its name, and then its identifier.
    has_numbers, has_words = _kinds(sample)
    is_wide = len(sample) > 3 and has_numbers.shape[1] > 1
    count = n_rows or 1 + bool(is_wide and has_words[1].any() and not has_numbers[1].any())
    if count > 1 and not n_rows:
        warn(f"Row {numbers[1]} is taken for a header. If not, pass --header-rows 1.")
    for names in (first, second):
        if count == 1 or (all(names[1:]) and _are_distinct(np.array(names))):
            return names, count
    return [f"{group} {name}".strip() for group, name in zip(first, second, strict=True)], count


def _with_empty_cells(body: Grid, rows: Array, blanks: list[int]) -> tuple[Grid, Array]:
    """In a table of one column, an empty line is a missing value, unless all are double-spaced."""
    if not blanks or (len(rows) > 2 and (np.diff(rows) == 2).all()):
        return body, rows
    gaps = np.searchsorted(rows, blanks)
    return replace(body, places=np.insert(body.places, gaps, 0, axis=0)), np.insert(
        rows, gaps, blanks
    )


def _kinds(sample: Array) -> tuple[Array, Array]:
    """In the columns of numbers: which cells are numbers, and which are words."""
    sample = sample[:, :_SAMPLE]
    numbers = np.vectorize(is_numeral, [bool])(sample.astype(object))
    words = ~numbers & ~np.isin(np.strings.lower(sample).astype(object), list(MISSING))
    later = slice(min(len(sample) // 2, _MOST_TITLES), None)
    is_numeric = numbers[later].sum(axis=0) > 2 * words[later].sum(axis=0)
    return numbers[:, is_numeric], words[:, is_numeric]


def _count_titles(lines: Lines, has_lengths: bool) -> int:
    """Counts the titles: leading rows that are no data, and sparse, short or above a blank row."""
    sample, numbers, lengths = lines.grid[:_SAMPLE].cells(), lines.numbers, lines.lengths
    counts, (has_numbers, has_words) = (sample != "").sum(axis=1), _kinds(sample)
    usual, start = np.median(counts[len(sample) // 2 :]), 0
    is_data = (has_numbers.any(axis=1) & ~has_words.any(axis=1)) | (has_numbers.sum(axis=1) > 1)
    # Above a row of names, even a row with a number in it, such as a date of export, is no data.
    names = np.flatnonzero((counts >= usual) & has_words.all(axis=1) & has_words.any(axis=1))
    for k in range(min(_MOST_TITLES, len(sample) - 2)):
        if is_data[k] and (counts[k] >= usual or not (names > k).any()):
            break
        is_short = has_lengths and lengths[k] < np.median(lengths[:_SAMPLE]) - 1
        is_sparse = counts[k] * 2 <= usual and (sample[k, 0] != "" or counts[k] + 1 < usual)
        is_apart = numbers[k + 1] > numbers[k] + 1 and k + 1 in names
        if is_apart or (k == start and (is_short or is_sparse)):
            start = k + 1
    return start


def _check_lengths(filled: Array, numbers: Array, lengths: Array) -> None:
    """Refuses a row with too few or too many cells. Spare separators at its end are allowed."""
    ends = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    width = max(ends[0], min(lengths[0], ends.max()))
    if (is_odd := (ends > width) | (lengths < width)).any():
        row = is_odd.argmax()
        raise ValueError(
            f"row {numbers[row]:,} has {lengths[row]:,} cells, but row {numbers[0]:,} has {width:,}"
            ". Correct it, or pass --separator, --skip-rows or --skip-footer."
        )


def _has_header(sample: Array, number: int, hints: Hints) -> bool:
    if hints.header is not None or not sample.size:
        return bool(hints.header)
    first, (has_numbers, has_words) = sample[0], _kinds(sample)
    # pandas numbers its unnamed columns from 0.
    counted = first[int(first[0] == "") :].tolist()
    if len(counted) > 2 and counted == [str(k) for k in range(len(counted))]:
        cells = set(sample[1:].ravel().tolist())
        if first[0] and all(map(str.isdecimal, cells)) and not cells <= {"0", "1"}:
            raise ValueError(f"row {number} could be names or data. Pass --header or --no-header.")
        return True
    recurs = (np.strings.lower(sample[1:]) == np.strings.lower(first)).any(axis=0)[first != ""]
    if not has_numbers.size:
        return bool(recurs.sum() * 2 <= recurs.size)
    if has_words[0].any() and has_words[0].sum() < has_numbers[0].sum():
        raise ValueError(
            f"row {number} has both words and numbers above numbers. Correct it, or pass --header."
        )
    return bool(has_words[0].any())
