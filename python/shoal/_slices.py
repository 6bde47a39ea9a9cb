"""Cuts long arrays into runs of rows, so that temporary copies stay small."""

from collections.abc import Iterator


def slices(n_rows: int, step: int) -> Iterator[slice]:
    return (slice(first, first + step) for first in range(0, n_rows, step))


def row_slices(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows that are long enough for a matrix product, and cheap to copy."""
    return slices(n_rows, max(2048, 2**18 // max(width, 1)))
