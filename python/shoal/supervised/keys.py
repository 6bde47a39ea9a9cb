"""64-bit keys, which look random and are equal for equal rows, in any block and on any machine."""

import numpy as np
import pandas as pd
from scipy import sparse

from shoal._checks import Array
from shoal._slices import row_slices
from shoal.rows.base import Block
from shoal.tables.frames import TableLike

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # any odd number whose bits look random


def keys_of(*tables: TableLike) -> Array:
    """One for each row of these vectors, frames or matrices together. None is passed over."""
    keys: Array = np.zeros(1, np.uint64)
    for table in tables:
        if table is not None:
            keys = _mixed(_mixed(keys + _MIXER) + _hashes(table))
    return keys


def own_keys(block: Block) -> Array:
    """A key for each row that no other row has."""
    return _mixed(np.arange(1, len(block) + 1, dtype=np.uint64) + np.uint64(block.number << 40))


def _mixed(keys: Array) -> Array:
    """Spreads each bit over the whole number."""
    for shift in (32, 29):
        keys = (keys ^ (keys >> np.uint64(shift))) * _MIXER
    return keys ^ (keys >> np.uint64(32))


def _hashes(table: TableLike) -> Array:
    if isinstance(table, pd.DataFrame | pd.Series) or table.dtype.kind not in "biuf":
        return pd.util.hash_pandas_object(pd.DataFrame(table), index=False).to_numpy()
    if table.ndim == 1:  # A 64-bit integer would lose digits as a float.
        return _bits(table) if table.dtype.kind == "f" else table.astype(np.uint64)
    factors = _mixed(np.arange(1, table.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(table):
        terms = _bits(table.data) * factors[table.indices]
        running = np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])
        return np.diff(running[table.indptr])
    return np.concatenate([_bits(table[rows]) @ factors for rows in row_slices(*table.shape)])


def _bits(values: Array) -> Array:
    bits = np.add(values, 0.0, dtype=float).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
    return bits ^ (bits >> np.uint64(32))
