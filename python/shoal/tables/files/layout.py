"""Finds the table among a file's rows: titles, the header, empty rows and a line of totals."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from shoal._checks import Array
from shoal._warnings import warn
from shoal.tables.files.cells import MISSING, decimal_mark, is_numeral
from shoal.tables.files.sheet import TEXT, Hints, Sheet, check_size, numbered

_MOST_TITLES, _SAMPLE = 20, 200
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


def arrange(source: Iterator[tuple[int, list[str]]], hints: Hints, separator: str | None) -> Sheet:
    """`source` gives each row with its number. A workbook has no separator, and ragged rows."""
    blanks: list[int] = []
    grid, numbers, lengths = _gather(source, blanks)
    if not len(grid):
        raise ValueError("it is empty")
    if grid.shape[1] == 1 and hints.header is not True:
        grid, lengths = _split_digits(grid, lengths)
    start = _skip_titles(grid[:_SAMPLE], numbers, lengths if separator else None)
    grid, numbers, lengths = grid[start:], numbers[start:], lengths[start:]
    marks = [k for k, cell in enumerate(grid[-1]) if _TOTAL.fullmatch(cell)]
    if len(grid) > 2 and marks and (grid[:, marks[0]] == grid[-1, marks[0]]).sum() == 1:
        warn(f"Row {numbers[-1]} holds totals, and is left out.", UserWarning)
        grid, numbers, lengths = grid[:-1], numbers[:-1], lengths[:-1]
    filled = grid != ""
    if separator:
        _check_lengths(filled, numbers, lengths)
    is_used = filled.any(axis=0)
    # Without a header, a column is known by its place, so an empty one must keep that.
    if (
        separator
        and not hints.transpose
        and not _has_header(grid[:_SAMPLE, is_used], numbers[0], hints)
    ):
        is_used[: np.flatnonzero(is_used).max(initial=0)] = True
    if not is_used.all():
        grid = grid[:, is_used]
    if hints.transpose:
        grid, numbers = grid.T, np.flatnonzero(is_used) + 1
        check_size(n_columns=grid.shape[1])
    has_header = _has_header(grid[:_SAMPLE], numbers[0], hints)
    body = grid[int(has_header) :]
    names = [" ".join(name.split()) for name in grid[0]] if has_header else [""] * grid.shape[1]
    names = [name or number for name, number in zip(names, numbered(grid.shape[1]), strict=True)]
    columns = list(body.T)
    # pandas and R write their row labels as a first column without a name.
    if has_header and grid[0, 0] == "" and len(set(body[:_SAMPLE, 0])) == len(body[:_SAMPLE]):
        warn("The first column has no name, so it is taken for row labels.", UserWarning)
        names, columns = names[1:], columns[1:]
    decimal, is_sure = (
        decimal_mark(body, separator)
        if separator and not hints.decimal
        else (hints.decimal or ".", True)
    )
    blank = next((row for row in blanks if numbers[0] < row < numbers[-1]), None)
    return Sheet(
        names, columns, numbers[int(has_header) :], has_header, decimal, is_sure, blank_row=blank
    )


def _gather(
    source: Iterator[tuple[int, list[str]]], blanks: list[int]
) -> tuple[Array, Array, Array]:
    """The rows that are not empty, with their numbers and their counts of cells.

    Rows of bare separators go to `blanks`. A lone "" is a missing value in a table of one column.
    """
    blocks, numbers, lengths, n_rows, width = [], [], [], 0, 1
    rows = (each for each in source if each[1])
    while chunk := list(islice(rows, min(2**17 // width + 1, 8 * n_rows + 8))):
        sizes = np.array([len(row) for _, row in chunk])
        n_rows, width = n_rows + len(chunk), max(width, int(sizes.max()))
        check_size(0, n_rows - 1, width)
        block = np.strings.strip(
            np.array([row + [""] * (width - len(row)) for _, row in chunk], TEXT)
        )
        kept = (block != "").any(axis=1) | (
            width == 1 and np.array([row == [""] for _, row in chunk])
        )
        blanks += [chunk[k][0] for k in np.flatnonzero(~kept & (sizes > 1))]
        blocks.append(block if kept.all() else block[kept])
        numbers.append(np.array([number for number, _ in chunk])[kept])
        lengths.append(sizes[kept])
    grid, end = np.zeros((sum(map(len, blocks)), width), TEXT), 0
    while blocks:
        block = blocks.pop(0)
        grid[end : end + len(block), : block.shape[1]], end = block, end + len(block)
    return grid, np.concatenate(numbers or [[]]), np.concatenate(lengths or [[]])


def _split_digits(grid: Array, lengths: Array) -> tuple[Array, Array]:
    """Rows such as 0110 hold a column for each digit. A title may stand above them."""
    is_bits = np.strings.strip(grid[:, 0], "01?") == ""
    first, sizes = is_bits.argmax(), np.strings.str_len(grid[:, 0])
    if not is_bits[first:].all() or first > _MOST_TITLES or sizes[first] < 2:
        return grid, lengths
    # Numbers such as 10 and 100 stay numbers.
    if (
        sizes[first] < 6
        and not (
            (np.strings.lstrip(grid[first:, 0], "0?") != grid[first:, 0]) & (sizes[first:] > 1)
        ).any()
    ):
        return grid, lengths
    check_size(0, len(grid), widest := int(sizes[first:].max()))
    digits = grid[first:, 0].astype(f"S{widest}").view("S1").reshape(-1, widest).astype(TEXT)
    return np.vstack(
        [np.pad(grid[:first], [(0, 0), (0, widest - 1)], constant_values=""), digits]
    ), np.where(is_bits, sizes, 1)


def _kinds(sample: Array) -> tuple[Array, Array]:
    """In the columns of numbers: which cells are numbers, and which are words."""
    sample = sample[:, :_SAMPLE]
    numbers = np.vectorize(is_numeral, [bool])(sample.astype(object))
    words = ~numbers & ~np.isin(np.strings.lower(sample).astype(object), list(MISSING))
    later = slice(min(len(sample) // 2, _MOST_TITLES), None)
    is_numeric = numbers[later].sum(axis=0) > 2 * words[later].sum(axis=0)
    return numbers[:, is_numeric], words[:, is_numeric]


def _skip_titles(sample: Array, numbers: Array, lengths: Array | None) -> int:
    """A title is a leading row that is not data, and is sparse, short, or above a blank row."""
    counts, (has_numbers, has_words) = (sample != "").sum(axis=1), _kinds(sample)
    usual, start = np.median(counts[len(sample) // 2 :]), 0
    is_data = (has_numbers.any(axis=1) & ~has_words.any(axis=1)) | (has_numbers.sum(axis=1) > 1)
    # Above a row of names, even a row with a number in it, such as a date of export, is no data.
    names = np.flatnonzero((counts >= usual) & has_words.all(axis=1) & has_words.any(axis=1))
    for k in range(min(_MOST_TITLES, len(sample) - 2)):
        if is_data[k] and (counts[k] >= usual or not (names > k).any()):
            break
        is_short = lengths is not None and lengths[k] < np.median(lengths[:_SAMPLE]) - 1
        is_sparse = counts[k] * 2 <= usual and (sample[k, 0] != "" or counts[k] + 1 < usual)
        is_apart = numbers[k + 1] > numbers[k] + 1 and k + 1 in names
        if is_apart or (k == start and (is_short or is_sparse)):
            start = k + 1
    return start


def _check_lengths(filled: Array, numbers: Array, lengths: Array) -> None:
    """Separators at the ends of rows do no harm."""
    ends = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    width = max(ends[0], min(lengths[0], ends.max()))
    if (is_odd := (ends > width) | (lengths < width)).any():
        row = is_odd.argmax()
        raise ValueError(
            f"row {numbers[row]:,} has {lengths[row]:,} cells, but row {numbers[0]:,} has {width:,}"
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
