"""Reads delimited text: its encoding, its separator, and its records."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from charset_normalizer import from_bytes

from shoal._warnings import warn
from shoal.readers import layout
from shoal.tables.text.numerals import is_numeral, read_number
from shoal.tables.text.sheet import Hints, Sheet, check_size

# Of several that would do, the first is taken. It is the least likely to occur within a cell.
_SEPARATORS = "\t;|,"
# Likewise, bytes that are valid UTF-8 are hardly ever anything else.
_ENCODINGS = ["ascii", "utf_8", "utf_32", "utf_16", "cp1252"]
_SAMPLE_LINES = 60


def decoded(data: bytes, encoding: str | None) -> str:
    """The text, in this encoding or else in the first of `_ENCODINGS` that fits.

    charset-normalizer only lists those that fit, since its ranking misjudges short text and signs.
    """
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding") from None
    matches = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None:
        raise ValueError("it is not Unicode or Western text. If it is text, name its --encoding.")
    if match.encoding == "cp1252":
        warn("The file is read as Windows-1252. If its letters are wrong, pass --encoding.")
    return str(match)


def read_delimited(text: str, first_lines: list[str], hints: Hints) -> Sheet:
    if "\0" in text:
        raise ValueError("it holds NUL bytes. If it is text, name its --encoding, as utf-16-le.")
    counts = [line.count(mark) for line in first_lines[:3] for mark in _SEPARATORS]
    check_size(n_columns=max(counts, default=0))
    sample = first_lines[min(hints.skip_rows or 0, len(first_lines) // 2) :][:_SAMPLE_LINES]
    separator = hints.separator or _find_separator(sample)
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    return layout.arrange(_records(_tidied(lines, separator), separator), hints, separator)


def _tidied(lines: Iterable[str], separator: str) -> Iterable[str]:
    """A matrix may be aligned with tabs and spaces, and have a # before its header."""
    if separator != " ":
        return lines
    return (line.replace("\t", " ").strip().lstrip("# ") for line in lines)


def _find_separator(lines: list[str]) -> str:
    """The mark that cuts the most lines into the same number of cells, the header included."""
    votes = {mark: _count_even_lines(lines, mark) for mark in _SEPARATORS}
    if lines and "," not in lines[0] and not is_numeral(lines[0]):
        one_number = (read_number(line.strip(), ",") is not None for line in lines[1:])
        if all(one_number) and len(lines[0].split()) == 1:
            votes[","] = 0  # It is one column, with decimal commas.
    # Spaces separate a matrix, but not the words or the time of day in a single column.
    words = " ".join(lines[len(lines) // 2 :]).split()
    n_spaced = _count_even_lines(lines, " ")
    is_numeric = sum(is_numeral(word.strip('"')) for word in words) * 2 > len(words)
    has_row_labels = n_spaced == len(lines) - 1 and lines[0].startswith('"')
    if is_numeric or (not any(votes.values()) and (n_spaced == len(lines) or has_row_labels)):
        votes[" "] = n_spaced
    return max(votes, key=lambda mark: votes[mark])


def _count_even_lines(lines: list[str], mark: str) -> int:
    """The lines of the records that the mark cuts into the usual number of cells, if over 1."""
    longest = csv.field_size_limit()
    cut = (line[:longest] for line in _tidied(lines, mark))
    reader, rows, ends = csv.reader(cut, delimiter=mark, skipinitialspace=True), [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    # Titles come first, so the later records say what is usual.
    widths = Counter(len(row) for row in rows[-max(3, len(rows) // 2) :])
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    # Cutting within quotation marks leaves one of them at the end of a cell.
    return sum(
        end - start
        for row, (start, end) in zip(rows, pairwise(ends), strict=True)
        if len(row) == usual > 1 and not any(map(_ends_a_quotation, row))
    )


def _ends_a_quotation(cell: str) -> bool:
    return cell.count('"') == 1 and not cell.partition('"')[0][-1:].isdigit()


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the number of its first line. A stray quotation mark is an error."""
    taken: list[str] = []  # the lines of the present record
    has_ended = False

    def watched() -> Iterator[str]:
        nonlocal has_ended
        for line in lines:
            taken.append(line)
            yield line
        has_ended = True

    number = 1
    try:
        for row in csv.reader(watched(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1 and (has_ended or _are_rows(taken, separator)):
                break
            yield number, row
            number += len(taken)
            taken.clear()
    except csv.Error:
        if len(taken) < 2:
            raise
    if taken:
        raise ValueError(
            f"a quotation mark opens in row {number:,}, and takes in the rows after it. Close it, "
            "or remove it."
        )


def _are_rows(lines: list[str], separator: str) -> bool:
    """Whether each line is a whole row, with numbers in the same places as the others."""
    patterns = {
        tuple(is_numeral(cell.strip()) for cell in line.split(separator))
        for line in (lines[0], lines[-1])
    }
    return len(patterns) == 1 and any(patterns.pop())
