"""From the user's X, y, weights and exposures to the rows that an additive model is trained on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from shoal._checks import Array, check_finite, refuse_entries
from shoal.losses import Link, Loss
from shoal.rows import reading
from shoal.rows.base import Block, Rows
from shoal.rows.memory import MemoryRows
from shoal.rows.targets import ClassCoding, TargetCoding
from shoal.tables.frames import TableLike
from shoal.tables.missing import columns_with_missing
from shoal.tables.schema import Schema
from shoal.tables.targets import as_array

MOST_CLASSES = 100
# A regressor's whole-number weights are taken for counts of rows only up to this mean. Larger ones,
# such as towns' populations, say how precise each row is.
_LARGEST_MEAN_COUNT = 5


@dataclass(frozen=True)
class Examples:
    """X is coded, y is encoded for one unit of exposure, and `extra` is the exposures or None."""

    schema: Schema
    targets: TargetCoding
    rows: Rows
    mean_exposure: float | None  # The blocks' exposures have been divided by it.


def read_examples(
    rows: Rows, learn_targets: Callable[[Rows], tuple[TargetCoding, Rows]]
) -> Examples:
    """The blocks' `extra` is the user's exposures, or None."""
    rows = rows.map(_refuse_sparse)
    schema = reading.learn_columns(rows)
    rows = reading.coded(rows, schema).map(_refuse_sparse)
    targets, rows = learn_targets(rows)
    has_classes = isinstance(targets, ClassCoding)
    _check_outputs(targets.n_outputs, has_classes)

    mean_exposure = None
    has_exposure = rows.sum(lambda block: block.extra is not None)
    if has_exposure:
        rows = rows.map(_per_unit_of_exposure, targets.loss).with_weight()
    rows = _as_counts(rows.map(_without_empty_rows), has_classes)
    if has_exposure:
        mean_exposure = float(rows.sum(lambda block: block.counts @ block.extra) / rows.count()[1])
        rows = rows.map(_in_units_of, mean_exposure)

    flagged = rows.sum(lambda block: columns_with_missing(block.X), join=np.union1d)
    schema = replace(schema, flagged=flagged, fills=np.zeros(schema.n_columns))
    return Examples(schema, targets, rows, mean_exposure)


def read_exposures(exposure: TableLike, n_rows: int, loss: Loss) -> Array:
    """One number for each row, or one for them all."""
    if loss.link is not Link.LOG:
        raise ValueError(f"exposure needs the poisson, gamma or tweedie loss, not {loss.name}")
    exposures = check_finite("exposure", as_array(exposure))
    if exposures.ndim == 0:
        exposures = np.full(n_rows, exposures)
    if exposures.shape != (n_rows,):
        raise ValueError(f"exposure must have shape ({n_rows},), not {exposures.shape}")
    refuse_entries("exposure", exposures, exposures < 0, "not be negative")
    return exposures


def refuse_sparse(X: object) -> None:
    if sparse.issparse(X):
        raise TypeError(
            "an additive model does not take sparse data. Pass X.toarray(), or better, give each "
            "category as one column of text."
        )


def sample_of(rows: Rows, n_wanted: int, rng: np.random.Generator) -> MemoryRows:
    """About this many of the rows, at random, in this process."""
    n_rows, _ = rows.count()
    block = rows.gather(min(n_wanted / n_rows, 1), rng).sum(lambda block: block)
    if len(block) > n_wanted:
        block = block.take(np.sort(rng.choice(len(block), n_wanted, replace=False)))
    return MemoryRows(block)


def _refuse_sparse(block: Block) -> Block:
    refuse_sparse(block.X)
    return block


def _check_outputs(n_outputs: int, has_classes: bool) -> None:
    if has_classes and n_outputs < 2:
        raise ValueError("y has only one class, and a classifier needs at least two")
    if has_classes and n_outputs > MOST_CLASSES:
        raise ValueError(f"y has {n_outputs:,} classes, and the most is {MOST_CLASSES}")


def _per_unit_of_exposure(block: Block, loss: Loss) -> Block:
    """A row with no exposure says nothing, so it loses its weight."""
    exposures = read_exposures(block.extra, len(block), loss)
    is_empty = exposures == 0
    is_impossible = is_empty & (block.y[:, 0] > 0) & (block.counts > 0)
    refuse_entries("exposure", exposures, is_impossible, "be above 0 wherever y is")
    weights = block.counts * ~is_empty if is_empty.any() else block.weights
    rates = block.y / np.where(is_empty, 1, exposures)[:, None]
    return block.having(y=rates, weights=weights, extra=exposures)


def _in_units_of(block: Block, mean_exposure: float) -> Block:
    return block.having(y=block.y * mean_exposure, extra=block.extra / mean_exposure)


def _without_empty_rows(block: Block) -> Block:
    if block.weights is None or block.weights.all():
        return block
    return block.take(np.flatnonzero(block.weights))


def _as_counts(rows: Rows, has_classes: bool) -> Rows:
    """The evidence and the bands depend on how many rows there are, so the weights must say that.

    Whole numbers that include 1 are taken for counts. Any others are scaled to sum to Kish's
    effective number of rows, so that their unit does not matter.
    """
    n_rows, total = rows.count()
    n_ones, n_whole, squares = rows.sum(_describe_weights, total / n_rows)
    if n_ones and n_whole == n_rows and (has_classes or total <= _LARGEST_MEAN_COUNT * n_rows):
        return rows
    factor = n_rows / total * n_rows / squares
    return rows.map(lambda block: block.having(weights=block.counts * factor))


def _describe_weights(block: Block, mean: float) -> tuple[int, int, float]:
    counts = block.counts
    relative = counts / mean
    return (
        int((counts == 1).sum()),
        int((counts == counts.round()).sum()),
        float(relative @ relative),
    )
