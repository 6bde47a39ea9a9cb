"""Pools the levels of a category that are worth only a row or two.

Such a level has no effect that could be told from noise, and its text may name a person. The schema
forgets it, so that it is coded as -1 like a level that training never saw. What these rows have in
common is thus learned for new levels too.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._warnings import warn
from shoal.rows.base import Block, Rows, SomeBlock
from shoal.supervised.keys import keys_of
from shoal.tables.meaning import MOST_RARE_ROWS, Meaning
from shoal.tables.schema import Schema

_MANY = 20  # With half as many distinct values, or fewer, a column measures nothing.
_LEAST_COMMON_SHARE = 0.2  # of the rows. So a tiny table, such as one of logic, keeps its levels.


def pool_rare_levels(
    rows: Rows[SomeBlock], schema: Schema, counted: Rows | None = None
) -> tuple[Rows[SomeBlock], Schema]:
    """The levels of an ordered category are a scale, and all stay.

    If equal rows have been merged, which depends on their targets, `counted` are the rows before.
    """
    columns = [column for column in schema.categories if not schema.meaning(column).is_ordered]
    if not columns:
        return rows, schema
    n_levels = {column: len(schema.categories[column]) for column in columns}
    n_rows, sizes = (counted or rows).sum(_sizes, schema, n_levels)
    categories, meanings, new_codes = dict(schema.categories), dict(schema.meanings), {}
    for column, own in zip(columns, sizes, strict=True):
        is_kept = (own > MOST_RARE_ROWS) | (own >= _LEAST_COMMON_SHARE * n_rows)
        if is_kept.all():
            continue
        categories[column] = [categories[column][code] for code in np.flatnonzero(is_kept)]
        share = float(own[~is_kept].sum() / n_rows)
        meanings[column] = schema.meaning(column) | Meaning(pooled_share=share)
        new_codes[column] = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), np.nan)
    if not new_codes:
        return rows, schema
    schema = replace(schema, categories=categories, meanings=dict(sorted(meanings.items())))
    return rows.map(_recoded, new_codes), schema


def warn_of_empty_categories(schema: Schema) -> None:
    used = {schema.group_column, *(column for own in schema.derived for column in own.sources)}
    for column, levels in schema.categories.items():
        if not levels and column not in used:
            warn(
                f"No value of {schema.describe([column])} is in more than {MOST_RARE_ROWS} rows, "
                "so it has no effect."
            )


def _sizes(block: Block, schema: Schema, n_levels: dict[int, int]) -> tuple[int, tuple[Array, ...]]:
    X = _observations(block.where(block.counts > 0), schema)
    return len(X), tuple(
        np.bincount(_places(X[:, column], count), minlength=count + 1)[:count]
        for column, count in n_levels.items()
    )


def _observations(block: Block, schema: Schema) -> Array:
    """X without its copies, if equal rows always agree on the target and on some measurement.

    That is decided for all the rows at once. Level by level, being pooled would tell the target.
    """
    keys = keys_of(block.X, block.groups, block.times)
    firsts = np.flatnonzero(~pd.Index(keys).duplicated())
    if len(firsts) == len(block):
        return block.X
    targets = keys_of(block.y)
    columns = [targets[firsts], *block.X[firsts][:, schema.numeric].T]
    is_measured = any(2 * len(pd.unique(column)) > max(len(firsts), _MANY) for column in columns)
    do_agree = len(pd.unique(keys_of(keys, targets))) == len(firsts)
    return block.X[firsts] if is_measured and do_agree else block.X


def _recoded(block: SomeBlock, new_codes: dict[int, Array]) -> SomeBlock:
    X = block.X.copy(order="K")
    for column, codes in new_codes.items():
        X[:, column] = codes[_places(X[:, column], len(codes) - 1)]
    return block.having(X=X)


def _places(codes: Array, n_levels: int) -> Array:
    """A missing value comes after the levels."""
    return np.nan_to_num(codes, nan=n_levels).astype(np.intp)
