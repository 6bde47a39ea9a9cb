"""Finds rows that are copies of one another. A model that has seen one can score on the rest.

Equal rows are not always copies. Separate observations are equal by chance where a table has few
possible rows, or one very common row. Holding all of those out would hide a pattern from training
that new rows are sure to show.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr

from shoal._checks import Array
from shoal._slices import row_slices
from shoal.rows.base import Block
from shoal.tables.frames import Table, take_rows

# Rows are equal by chance unless their columns could make this many times more distinct rows.
_LEAST_ROOM = 12
_MOST_COPIED_SHARE = 0.1  # A row that makes up more of the table than this is simply common.
_SURVEYED_ROWS = 1000
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # any odd number whose bits look random


def copy_keys(block: Block) -> Array:
    """A 64-bit number for each row, which looks random. Only copies share one, in any block."""
    input_keys = _hashes(block.X)
    keys = _mixed(input_keys + _mixed(_hashes(np.asarray(block.y).reshape(len(block), -1))))
    same_input, distinct_inputs = pd.factorize(input_keys)
    if len(distinct_inputs) == len(block):
        return keys
    firsts = np.unique(same_input, return_index=True)[1]
    # Equal inputs with different targets were observed separately.
    disagrees = np.bincount(same_input, keys != keys[firsts][same_input]) > 0
    is_common = np.bincount(same_input) > _MOST_COPIED_SHARE * len(block)
    is_chance = (disagrees | is_common)[same_input] | _has_few_possible_rows(block.X, firsts)
    places = np.arange(len(block), dtype=np.uint64) + np.uint64(block.number << 40)
    return np.where(is_chance, _mixed(keys + _mixed(places)), keys)


def copy_groups(block: Block) -> Array:
    """For each row, a number that it shares with its copies. They count up from the first row."""
    return pd.factorize(copy_keys(block))[0]


def _mixed(keys: Array) -> Array:
    """Spreads each bit over the whole number. Zero stays zero."""
    for shift in (32, 29):
        keys = (keys ^ (keys >> np.uint64(shift))) * _MIXER
    return keys ^ (keys >> np.uint64(32))


def _hashes(table: Table) -> Array:
    """Equal rows of a frame, an array or a sparse matrix get equal numbers."""
    if isinstance(table, pd.DataFrame) or table.dtype.kind not in "biuf":
        return pd.util.hash_pandas_object(pd.DataFrame(table), index=False).to_numpy()
    factors = _mixed(np.arange(1, table.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(table):
        terms = _bits(table.data) * factors[table.indices]
        running = np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])
        return np.diff(running[table.indptr])
    return np.concatenate([_bits(table[rows]) @ factors for rows in row_slices(*table.shape)])


def _bits(values: Array) -> Array:
    bits = np.add(values, 0.0, dtype=float).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
    return bits ^ (bits >> np.uint64(32))


def _has_few_possible_rows(table: Table, distinct: Array) -> bool:
    """Whether the rows at these positions are a good part of all that the columns could make."""
    sample = take_rows(table, distinct[:: len(distinct) // _SURVEYED_ROWS + 1])
    if isinstance(sample, pd.DataFrame):
        columns = [column for _, column in sample.items()]
        sample = np.column_stack(
            [each if each.dtype == np.float64 else pd.factorize(each)[0] for each in columns]
        )
    entries = sparse.coo_array(sample, dtype=float)
    n_rows, n_columns = entries.shape
    cells = pd.DataFrame({"column": entries.col, "value": entries.data}).value_counts()
    columns, values = (cells.index.get_level_values(name) for name in ("column", "value"))
    if np.bincount(columns, values % 1 != 0, 1).max() > max(n_rows / 2, _LEAST_ROOM):
        return False  # A measurement could have taken any number of other values.
    n_zeros = n_rows - np.bincount(columns, cells, n_columns)
    entropy = entr(np.concatenate([cells, n_zeros]) / n_rows).sum()
    return bool(entropy < np.log(_LEAST_ROOM * len(distinct)))
