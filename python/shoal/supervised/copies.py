"""Finds rows with equal inputs, and merges those that are copies of one another.

Equal rows are not always related. Separate observations are equal by chance where a table has few
possible rows, or one very common row. Holding all of those out would hide a pattern from training
that new rows are sure to show.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr

from shoal._checks import Array
from shoal.rows.base import Block
from shoal.supervised.keys import keys_of, own_keys
from shoal.tables.frames import Table, take_rows

# Rows are equal by chance unless their columns could make this many times more distinct rows.
_LEAST_ROOM = 12
# A row is simply common if it makes up over this share of the table, and has over so many copies.
_COMMON_SHARE, _COMMON_COUNT = 0.1, 20
_SURVEYED_ROWS = 1000


def input_keys(block: Block) -> Array:
    """A key for each row. Rows share one if their X is equal, unless that is likely by chance."""
    keys = keys_of(block.X)
    numbers, distinct = pd.factorize(keys)
    if len(distinct) == len(block):
        return keys
    firsts = np.unique(numbers, return_index=True)[1]
    is_common = np.bincount(numbers) > max(_COMMON_SHARE * len(block), _COMMON_COUNT)
    is_chance = is_common[numbers] | _has_few_possible_rows(block.X, firsts)
    return np.where(is_chance, own_keys(block), keys)


def without_copies(block: Block) -> Block:
    """One row for each set of copies, with their total weight.

    Copies are equal in all but their weight. Where the same inputs also have another target, they
    were observed separately, and all stay.
    """
    parts = input_keys(block), block.groups, block.times, block.exposure, block.offset, block.hidden
    numbers, distinct = pd.factorize(keys_of(*parts))
    if len(distinct) == len(block):
        return block
    targets = keys_of(block.y)
    firsts = np.unique(numbers, return_index=True)[1][numbers]
    disagrees = np.bincount(numbers, targets != targets[firsts]) > 0
    kept_as = np.where(disagrees[numbers], np.arange(len(block)), firsts)
    merged = block.having(weights=np.bincount(kept_as, block.counts, len(block)))
    return merged.where(kept_as == np.arange(len(block)))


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
