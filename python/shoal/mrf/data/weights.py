"""What a row's weight means: a number of copies, or a share of a population."""

from typing import Protocol

import numpy as np

from shoal._checks import check_choice
from shoal._warnings import warn
from shoal.mrf.data.observations import distinct
from shoal.rows.base import Block, Rows


class Reader(Protocol):
    """A network's columns."""

    @property
    def n_patterns(self) -> float:
        """How many different rows there could be."""

    def read(self, block: Block) -> Block:
        """The block with its codes."""


def read_weights(rows: Rows, columns: Reader, weighting: str) -> tuple[Rows, str]:
    """The coded rows, and whether their weights are "counts" or "relative".

    Relative ones are scaled to sum to Kish's effective number of rows.
    """
    check_choice("weighting", weighting, ["auto", "counts", "relative"])
    coded = rows.map(columns.read)
    if weighting == "counts":
        return coded, "counts"
    least, largest = coded.sum(_extremes, join=lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))
    if least == largest == 1:
        return coded, "counts"
    if weighting == "auto" and not coded.sum(_has_fractions_or_copies):
        # A table of counts lists most patterns, or else many that were seen just once.
        n_rows, n_ones = coded.count()[0], coded.sum(lambda block: int((block.counts == 1).sum()))
        is_sparse_table = 4 * n_ones >= n_rows and columns.n_patterns < np.inf
        if is_sparse_table or 2 * n_rows >= columns.n_patterns:
            return coded, "counts"
        warn(
            "The weights are whole numbers on distinct rows, but are taken as survey weights. "
            "Pass weighting='counts' if they count copies, or 'relative' to confirm this."
        )
    total, squares = coded.sum(_sums, largest)
    return coded.map(_scaled, total / squares / largest), "relative"


def _extremes(block: Block) -> tuple[float, float]:
    if block.weights is None:
        return 1.0, 1.0
    positive = block.weights[block.weights > 0]
    return float(positive.min(initial=np.inf)), float(positive.max(initial=0))


def _has_fractions_or_copies(block: Block) -> bool:
    rows = block.X[block.counts > 0]
    return bool((block.counts % 1).any() or (len(rows) and len(distinct(rows)[0]) < len(rows)))


def _sums(block: Block, unit: float) -> tuple[float, float]:
    shares = block.counts / unit
    return float(shares.sum()), float(shares @ shares)


def _scaled(block: Block, factor: float) -> Block:
    return block.having(weights=factor * block.counts)
