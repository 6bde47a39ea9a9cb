"""Learns a `Schema` from training rows, and turns those rows into numbers with it."""

from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from shoal._checks import Array
from shoal.rows.base import Block, CodedBlock, ExpandedBlock, RawBlock, Rows, present
from shoal.rows.outliers import warn_of_outliers
from shoal.rows.statistics import ColumnStatistics, column_statistics
from shoal.tables import frames, scales, spins, values
from shoal.tables.frames import Table
from shoal.tables.missing import columns_with_missing, known_sums
from shoal.tables.schema import Roles, Schema
from shoal.tables.survey import Survey
from shoal.tables.values import Kind

MOST_GROUPS = 10_000  # With more, numbers that name groups stay numbers.
_MOST_INDICATORS = 10_000  # for one category, in a model that gives each level a column


def code_columns(
    rows: Rows[RawBlock], roles: Roles, *, prefer_numbers: bool = False
) -> tuple[Schema, Rows[CodedBlock]]:
    """The table's schema, and the coded rows. Numbers that name groups become a category."""
    if roles.groups is not None and not prefer_numbers:
        few = rows.sum(_some_groups, join=lambda *both: np.union1d(*both)[: MOST_GROUPS + 1])
        if len(few) <= MOST_GROUPS:
            rows = rows.map(_with_category, roles.groups)
    schema = replace(learn_columns(rows, prefer_numbers=prefer_numbers), roles=roles)
    return schema, coded(rows, schema)


def learn_columns(rows: Rows[RawBlock], *, prefer_numbers: bool = False) -> Schema:
    """The first step: each column's kind and levels, which is enough for `coded`."""
    survey = rows.sum(lambda block: Survey.of(block.X))
    return survey.schema(prefer_numbers=prefer_numbers)


def coded(rows: Rows[RawBlock], schema: Schema) -> Rows[CodedBlock]:
    return rows.map(lambda block: CodedBlock.of(block, X=schema.code(block.X)))


def learn_missing(
    coded: Rows[CodedBlock], schema: Schema
) -> tuple[Schema, Rows[ExpandedBlock], ColumnStatistics]:
    """The second step, on coded rows whose weights are final: the rule for missing values.

    Returns the whole schema, the expanded rows, and their statistics.
    """
    for column, levels in schema.categories.items():
        if len(levels) > _MOST_INDICATORS:
            raise ValueError(
                f"{schema.describe([column])} has {len(levels):,} categories that recur, but this "
                f"model takes {_MOST_INDICATORS:,}. An additive model or a blend takes more."
            )
    flagged = coded.sum(lambda block: columns_with_missing(block.X), join=np.union1d)
    # A category whose levels were all rare gets the flag too, so that each column has a feature.
    empty = [column for column, levels in schema.categories.items() if not levels]
    flagged, fills = np.union1d(flagged, np.array(empty, int)), np.zeros(schema.n_columns)
    if flagged.size:
        sums, counts = coded.sum(lambda block: known_sums(block.X, block.weights, flagged))
        fills[flagged] = sums / np.maximum(counts, 1)
    schema = replace(schema, flagged=flagged, fills=fills)
    rows = coded.map(lambda block: ExpandedBlock.of(block, X=schema.expand(block.X, flagged)))
    statistics = column_statistics(rows)

    def describe(place: int, value: float) -> tuple[str, str]:
        column = int(schema.numeric[place])
        return schema.describe([column]), schema.spell(column, value)

    warn_of_outliers(rows, statistics, len(schema.numeric), describe)
    return schema.with_means(statistics.mean), rows, statistics


def expanded(rows: Rows[CodedBlock], schema: Schema) -> Rows[ExpandedBlock]:
    """Any later coded rows, such as those for validation."""
    return rows.map(lambda block: ExpandedBlock.of(block, X=schema.expand(block.X)))


def learn_spins(rows: Rows) -> Schema:
    """The schema of a table whose columns are all two-valued."""
    names, spellings = rows.sum(_spellings, spins.find_spellings, join=_join_spellings)
    return Schema((Kind.TRUTH,) * len(spellings), names, words=spins.learn_words(spellings))


def learn_scales(rows: Rows) -> Schema:
    """The schema of a table whose columns are all ordinal items."""
    names, spellings = rows.sum(_spellings, spins.all_spellings, join=_join_spellings)
    levels = list(map(scales.scale_of, names or range(len(spellings)), spellings))
    return Schema((Kind.CATEGORY,) * len(levels), names, categories=dict(enumerate(levels)))


def count_levels(rows: Rows) -> list[int]:
    """How many different values each column has, up to a few more than any scale may have."""
    _, spellings = rows.sum(_spellings, spins.all_spellings, join=_join_spellings)
    return [len(column.first) for column in spellings]


def learn_classes(rows: Rows) -> Array:
    """The classes, in order. y must have been read as a vector."""

    def classes(block: Block) -> Array:
        check_classification_targets(block.y)
        return np.unique(block.y)

    return rows.sum(classes, join=np.union1d)


_Spelt = tuple[tuple[Hashable, ...] | None, list[spins.Spellings]]


def _spellings(block: Block, find: Callable[[Table], list[spins.Spellings]]) -> _Spelt:
    table = spins.as_spin_table(block.X)
    names = tuple(table.columns) if hasattr(table, "columns") else None
    return names, find(table)


def _join_spellings(first: _Spelt, second: _Spelt) -> _Spelt:
    return first[0], spins.join_spellings(first[1], second[1])


def _some_groups(block: Block) -> Array:
    return np.unique(present(block.groups))[: MOST_GROUPS + 1]


def _with_category(block: RawBlock, label: Hashable) -> RawBlock:
    if values.kind_of(frames.plain_column(block.X[label])) is not Kind.NUMBER:
        return block
    return block.having(X=block.X.astype({label: "category"}))
