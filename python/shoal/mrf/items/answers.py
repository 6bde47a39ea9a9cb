"""Rows of ordinal answers, wherever they live, and the sums over them that the fits need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal._slices import row_slices
from shoal.mrf.distinct_rows import DistinctRows
from shoal.mrf.items.parameters import NEVER, ItemParameters, Scores
from shoal.rows.base import Block


@dataclass(frozen=True)
class Margins:
    """How often each item took each level. Completions of the rows keep those of the original."""

    counts: Array  # items by levels
    scores: Scores

    @classmethod
    def of(cls, rows: DistinctRows, n_levels: int, spacing: float = 1.0) -> Self:
        counts = rows.rows.sum(_level_counts, n_levels)
        counts[~counts.any(axis=1), 0] = 1  # A resample may lack all of an item's answers.
        return cls(counts, Scores(counts @ np.arange(n_levels) / counts.sum(axis=1), spacing))

    @cached_property
    def uncoupled(self) -> ItemParameters:
        shares = self.counts / self.counts.sum(axis=1, keepdims=True)
        thresholds = np.log(shares, out=np.full(shares.shape, NEVER), where=shares > 0)
        return ItemParameters(thresholds, np.zeros((len(shares),) * 2), self.scores)


class Answers:
    """Distinct rows of levels, which are counted from 1."""

    def __init__(self, distinct: DistinctRows, margins: Margins) -> None:
        self.distinct = distinct
        self.margins = margins
        self.rows, self.n_units, self.total = distinct.rows, distinct.n_units, distinct.total

    @property
    def has_missing(self) -> bool:
        return self.distinct.has_missing

    @cached_property
    def covariance(self) -> Array:
        """Of the items' scores. A missing answer counts as its item's mean."""
        return self.rows.sum(_score_products, self.margins.scores) / self.total


def conditionals_of(block: Block, scores: Scores) -> Any:
    """The block as the pseudo-likelihood kernel holds it. No answer may be missing."""
    return block.cached(
        "conditionals",
        lambda: core.ordinal.Conditionals(block.X - 1, block.counts, scores.native()),
    )


def _level_counts(block: Block, n_levels: int) -> Array:
    n_items, width = block.X.shape[1], n_levels + 1
    counts = np.zeros(n_items * width)
    for rows in row_slices(*block.X.shape):
        cells = block.X[rows] + width * np.arange(n_items)
        counts += np.bincount(cells.ravel(), block.counts[rows].repeat(n_items), len(counts))
    return counts.reshape(n_items, width)[:, 1:]


def _score_products(block: Block, scores: Scores) -> Array:
    products = np.zeros((block.X.shape[1],) * 2)
    for rows in row_slices(*block.X.shape):
        part = scores.of(block.X[rows])
        products += (part.T * block.counts[rows]) @ part
    return products
