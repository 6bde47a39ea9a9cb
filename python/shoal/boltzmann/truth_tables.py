"""Truth tables: binary inputs and the binary outputs that they determine."""

import numpy as np
from numpy.typing import ArrayLike

from shoal._checks import Array, check_finite
from shoal._text import joined


def as_bits(name: str, values: ArrayLike) -> Array:
    """A boolean matrix from columns of 0/1, of -1/+1 or of booleans. A vector is one column."""
    array = check_finite(name, values)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"{name} must be a non-empty matrix, but has shape {array.shape}")
    array = array.reshape(len(array), -1)
    binary = np.isin(array, (0, 1)).all(axis=0) | np.isin(array, (-1, 1)).all(axis=0)
    if not binary.all():
        column = int(binary.argmin())
        label = list(getattr(values, "columns", range(array.shape[1])))[column]
        found = np.unique(array[:, column])
        listed = joined([f"{value:g}" for value in found[:5]], len(found))
        raise ValueError(f"{name} must be 0/1 or -1/+1, but column {label!r} holds {listed}")
    return array == 1


def distinct_rows(
    inputs: Array, outputs: Array, numbers: Array | None = None
) -> tuple[Array, Array]:
    """Where each distinct input first appears, in order, and which of those each row is.

    An error calls the rows by their `numbers`, which are their positions by default.
    """
    if len(inputs) != len(outputs):
        raise ValueError(f"X has {len(inputs)} rows, but Y has {len(outputs)}")
    _, firsts, groups = np.unique(inputs, axis=0, return_index=True, return_inverse=True)
    earliest = firsts[groups.ravel()]
    conflicts = np.flatnonzero((outputs != outputs[earliest]).any(axis=1))
    if conflicts.size:
        pair = [earliest[conflicts[0]], conflicts[0]]
        first, second = pair if numbers is None else numbers[pair]
        raise ValueError(
            f"rows {first} and {second} (counting from 0) have equal inputs "
            "but different outputs, so no function fits the table"
        )
    rows, row_of = np.unique(earliest, return_inverse=True)
    return rows, row_of
