"""Gathers a file's rows of text into a grid, which is cheap to cut, turn and search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import pyarrow
from pyarrow import compute

from shoal._checks import Array
from shoal.tables.text.sheet import Column, check_size, text_column

TEXT = np.dtypes.StringDType()

# Each row's number in the file, and its cells.
Source = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Grid:
    """Its cells lie end to end in Arrow's memory. Indexing cuts only the matrix of their places."""

    texts: pyarrow.LargeStringArray  # The first is empty, and every empty cell points there.
    places: Array

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: slice | tuple[slice, slice | Array]) -> Self:
        return replace(self, places=self.places[index])

    @property
    def width(self) -> int:
        return int(self.places.shape[1])

    def cells(self) -> Array:
        """As a matrix of TEXT, which is slow and large for a whole file."""
        found = self.texts.take(self.places.ravel()).to_numpy(zero_copy_only=False)
        return found.astype(TEXT).reshape(self.places.shape)

    def columns(self) -> list[Column]:
        return [text_column(self.texts.take(own)) for own in self.places.T]

    def sample_with(self, mark: str, count: int) -> list[str]:
        """Some of the cells that hold it. A random sample cannot fall in step with the columns."""
        has_mark = compute.match_substring(self.texts, mark).to_numpy(zero_copy_only=False)
        found = np.random.default_rng(0).permutation(self.places[has_mark[self.places]])
        return self.texts.take(found[:count]).to_pylist()

    def with_texts(self, more: Sequence[str]) -> Self:
        """They take the places after the present last one."""
        texts = pyarrow.concat_arrays([self.texts, pyarrow.array(more, self.texts.type)])
        return replace(self, texts=texts)


@dataclass(frozen=True)
class Lines:
    """The rows that are not empty."""

    grid: Grid  # padded with empty cells
    numbers: Array  # in the file
    lengths: Array  # how many cells each had

    def __getitem__(self, rows: slice) -> "Lines":
        return Lines(self.grid[rows], self.numbers[rows], self.lengths[rows])


def gather(source: Source) -> tuple[Lines, dict[int, int]]:
    """The rows that are not empty, and the count of cells in each empty row, by its number.

    A lone "" is not empty, but a missing value in a table of one column.
    """
    texts, n_texts = [pyarrow.array([""], pyarrow.large_string())], 1
    blocks: list[Array] = [np.zeros((0, 1), np.int32)]
    numbers, lengths, n_rows, width = [np.zeros(0, int)], [np.zeros(0, int)], 0, 1
    blanks: dict[int, int] = {}
    while True:
        own_numbers, sizes, cells = _next_rows(source, min(2**17 // width + 1, 8 * n_rows + 8))
        if not len(sizes):
            break
        n_rows, width = n_rows + int(np.count_nonzero(sizes)), max(width, int(sizes.max()))
        check_size(0, n_rows - 1, width)
        raw = pyarrow.array(cells, pyarrow.large_string())
        texts.append(compute.utf8_trim_whitespace(raw))
        block = np.zeros((len(sizes), width), np.int32)
        is_filled = compute.binary_length(texts[-1]).to_numpy() > 0
        block[np.arange(width) < sizes[:, None]] = is_filled * (n_texts + np.arange(len(cells)))
        n_texts, is_kept = n_texts + len(cells), np.asarray(block.any(axis=1))
        if width == 1:
            is_kept[sizes == 1] |= compute.binary_length(raw).to_numpy() == 0
        blanks.update(zip(own_numbers[~is_kept].tolist(), sizes[~is_kept].tolist(), strict=True))
        blocks.append(block[is_kept])
        numbers.append(own_numbers[is_kept])
        lengths.append(sizes[is_kept])
    padded = [np.pad(block, [(0, 0), (0, width - block.shape[1])]) for block in blocks]
    grid = Grid(pyarrow.concat_arrays(texts), np.vstack(padded))
    return Lines(grid, np.concatenate(numbers), np.concatenate(lengths)), blanks


def _next_rows(source: Source, count: int) -> tuple[Array, Array, list[str]]:
    """Their numbers, lengths and cells. Keeping their lists would wake the garbage collector."""
    numbers, ends, cells = [], [0], list[str]()
    for number, row in islice(source, count):
        cells += row
        numbers.append(number)
        ends.append(len(cells))
    return np.array(numbers, int), np.diff(ends), cells
