"""A fingerprint of data or settings. Saved files hold these, so the recipe must never change."""

import hashlib
from typing import Any

import numpy as np


def digest(value: Any) -> str:
    """The SHA-256 of a number, a text, an array, a sparse matrix, a frame, or a list of those."""
    if isinstance(value, list | tuple):
        return digest("".join(map(digest, value)))
    if hasattr(value, "columns"):  # As one array, mixed columns would become Python objects.
        return digest([column for _, column in value.items()])
    if hasattr(value, "indptr"):
        row_starts, columns = value.indptr.astype(np.int64), value.indices.astype(np.int64)
        return digest([value.shape, row_starts, columns, value.data])
    if np.ndim(value):
        array = np.asarray(value)
        total = hashlib.sha256(f"{array.shape}{array.dtype.str}".encode())
        for rows in np.array_split(array, array.nbytes // 2**24 + 1):
            holds_objects = array.dtype.kind in "OT"
            total.update(repr(rows.tolist()).encode() if holds_objects else rows.tobytes())
        return total.hexdigest()
    if isinstance(value, np.random.Generator | np.random.RandomState):
        value = type(value).__name__
    elif isinstance(value, np.generic):
        value = value.item()
    return hashlib.sha256(repr(value).encode()).hexdigest()
