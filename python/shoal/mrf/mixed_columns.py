"""The columns of a mixed network: its nodes, and then its covariates."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shoal._checks import Array, check_choice
from shoal._text import listed
from shoal._warnings import warn
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.identification import refuse_sums
from shoal.mrf.kinds import Column, ColumnKind, as_numbers
from shoal.mrf.parameters.layout import Layout
from shoal.mrf.parameters.mixed import MixedParameters
from shoal.rows.base import Block, Rows
from shoal.rows.memory import MemoryRows
from shoal.tables import frames, missing_codes, spins
from shoal.tables.frames import TableLike
from shoal.tables.missing_codes import Codes
from shoal.tables.schema import Schema
from shoal.tables.values import Kind

# Each node keeps a Hessian by its couplings, of its width times all the statistics, squared.
MOST_STATISTICS, _MOST_CURVATURE = 300, 2**26


@dataclass(frozen=True)
class MixedColumns:
    schema: Schema  # of the table, in its own order
    columns: list[Column]
    missing: dict[Hashable, list[Hashable]]  # each column's codes for a missing value
    layout: Layout

    @classmethod
    def learn(
        cls,
        rows: Rows,
        kinds: Mapping[Hashable, str] | None,
        covariates: Sequence[Hashable] | str | None,
        missing: Codes | None,
    ) -> Self:
        """Brings the rows into this process."""
        table = frames.stack_rows(rows.sum(lambda block: [spins.as_spin_table(block.X)]))
        names = tuple(table.columns) if hasattr(table, "columns") else None
        if table.shape[1] > MOST_STATISTICS:
            raise ValueError(
                f"S may have at most {MOST_STATISTICS} columns, not {table.shape[1]:,}. Each row "
                "is one observation, so it may need transposing."
            )
        given = _series_of(table, names or tuple(range(table.shape[1])))
        if kinds is not None and not isinstance(kinds, Mapping):
            raise ValueError("kinds must be a dictionary, from columns to their kinds")
        kinds = kinds or {}
        last = (
            [covariates] if np.isscalar(covariates) else [] if covariates is None else [*covariates]
        )
        for title, wanted in (("kinds", kinds), ("covariates", last)):
            if strange := [name for name in wanted if name not in given]:
                raise ValueError(f"{title} names {listed(strange)}, which S does not have")
        for name, kind in kinds.items():
            check_choice(f"the kind of {name!r}", kind, [each.value for each in ColumnKind])
        if not (nodes := [name for name in given if name not in last]):
            raise ValueError("every column is a covariate, so the network has no nodes")

        codes = missing_codes.of_each(given, missing)
        known = {name: missing_codes.masked(given[name], codes.get(name, [])) for name in given}
        columns = [
            Column.learn(name, known[name], ColumnKind(kinds[name]) if name in kinds else None)
            for name in dict.fromkeys([*nodes, *last])
        ]
        coded = [column.code(known[column.name]) for column in columns]
        _check_size(columns, len(nodes))
        _refuse_sums(columns, known, coded)
        if n_lacking := (np.array(coded[len(nodes) :]) == 0).any(axis=0).sum():
            if n_lacking == len(table):
                raise ValueError("no row has a value in every covariate")
            warn(f"{n_lacking:,} of {len(table):,} rows lack a covariate, and are left out.")
        has_levels = {column.name: bool(column.levels) for column in columns}
        schema = Schema(
            tuple(Kind.CATEGORY if has_levels[name] else Kind.NUMBER for name in given), names
        )
        return cls(schema, columns, codes, _layout_of(columns, len(nodes), coded))

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The nodes'."""
        return tuple(column.name for column in self.columns[: self.layout.n_nodes])

    @property
    def n_patterns(self) -> float:
        return float(np.prod([column.n_levels or np.inf for column in self.columns], dtype=float))

    def read(self, block: Block) -> Block:
        """With its codes. A row that lacks a covariate gets no weight."""
        labels = self.schema.labels
        given = _series_of(spins.match_columns(spins.as_spin_table(block.X), labels), labels)
        codes = np.column_stack(
            [
                column.code(
                    missing_codes.masked(given[column.name], self.missing.get(column.name, []))
                )
                for column in self.columns
            ]
        )
        is_whole = codes[:, self.layout.n_nodes :].all(axis=1)
        return block.having(X=codes, weights=block.counts * is_whole)

    def uncoupled(self, data: Dataset) -> MixedParameters:
        layout = self.layout
        couplings = np.zeros((len(layout.owners),) * 2)
        return MixedParameters(layout.independent_thresholds(data), couplings, layout)

    def for_refits(self, rows: Array) -> tuple[Array, MixedParameters]:
        """As in `Columns`."""
        return rows, self.uncoupled(Dataset(MemoryRows(Block(rows))))


def _series_of(table: TableLike, names: tuple[Hashable, ...]) -> dict[Hashable, pd.Series]:
    if len(set(names)) < len(names):
        raise ValueError("each column of S needs a name of its own")
    return dict(zip(names, map(pd.Series, spins.each_column(table)), strict=True))


def _check_size(columns: list[Column], n_nodes: int) -> None:
    widths = np.array([column.width for column in columns])
    n_statistics = widths.sum()
    if (
        n_statistics > MOST_STATISTICS
        or (widths[:n_nodes] ** 2).sum() * n_statistics**2 > _MOST_CURVATURE
    ):
        widest = columns[widths.argmax()]
        raise ValueError(
            f"the nominal columns have too many levels, such as the {widest.n_levels} of "
            f"{widest.name!r}. Join some levels, or leave some columns out."
        )


def _refuse_sums(
    columns: list[Column], known: dict[Hashable, pd.Series], coded: list[Array]
) -> None:
    names, numbers = [], []
    for column, codes in zip(columns, coded, strict=True):
        if column.kind is ColumnKind.COUNT:  # Its codes are not linear.
            codes = np.nan_to_num(np.asarray(as_numbers(known[column.name])) + 1 - column.origin)
        if column.width == 1:
            names.append(column.name)
            numbers.append(codes)
    if names:
        schema = Schema((Kind.NUMBER,) * len(names), tuple(names))
        refuse_sums(MemoryRows(Block(np.column_stack(numbers))), schema.describe, fewest=2)


def _layout_of(columns: list[Column], n_nodes: int, coded: list[Array]) -> Layout:
    n_levels = np.array([column.n_levels for column in columns], np.int64)
    scores = [column.scores(codes) for column, codes in zip(columns, coded, strict=True)]
    most = max(n_levels.max(), 2)
    padded = np.vstack([np.pad(own, ((0, 0), (0, most - own.shape[1]))) for own in scores])
    return Layout(np.array([len(own) for own in scores], np.int64), n_levels, n_nodes, padded)
