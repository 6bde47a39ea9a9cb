"""What a row's weight means.

A weight says how much a row matters, and its unit has no effect. How much the rows are worth as
evidence is measured from their residuals, by `design_effect`. The one table whose weights are
numbers of observations is a table of counts, which is known by its shape, and is written out.
"""

from collections.abc import Hashable
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from sklearn.utils.class_weight import compute_sample_weight

from shoal._checks import Array, check_finite, refuse_entries
from shoal.rows.base import Block, Rows, SomeBlock
from shoal.supervised.keys import keys_of
from shoal.tables.targets import read_targets

ClassWeight: TypeAlias = dict[Hashable, float] | str | None

_N_BINS = 160  # of half an octave each
MOST_WRITTEN_ROWS = 200_000
_COMPARED_WEIGHTS, _MOST_DIVISIONS = 100, 1000
# Were each row one observation, it would have this many duplicates on average, equal in X and in y.
# With more, and yet none to be seen, the duplicates must have been counted together.
_LEAST_EXPECTED_DUPLICATES = 0.2


def write_out_counts(rows: Rows[SomeBlock]) -> Rows[SomeBlock]:
    """A table of counts becomes a row for each observation. Any other table stays as it is.

    The total weight of each X and y does not change. Past `MOST_WRITTEN_ROWS`, a row stands for
    several observations.
    """
    n_rows, total = rows.count()
    if not rows.sum(lambda block: block.weights is not None) or n_rows > MOST_WRITTEN_ROWS:
        return rows
    cells = pd.concat(rows.sum(_cells)).query("weight > 0")
    by_input = cells.groupby("X")["weight"]
    sizes = cells["y"].value_counts().to_numpy(float)
    chance_of_duplicate = sizes @ (sizes - 1) / max(len(cells) * (len(cells) - 1), 1)
    n_expected = (by_input.transform("size") - 1).mean() * chance_of_duplicate
    if not n_expected >= _LEAST_EXPECTED_DUPLICATES or cells.duplicated(["X", "y"]).any():
        return rows
    # Counts may come as shares of their total, and each X was observed at least once.
    unit = min(1, _common_divisor(cells["weight"].to_numpy()), by_input.sum().min())
    return rows.map(_written_out, max(unit, total / MOST_WRITTEN_ROWS))


def with_class_weights(
    rows: Rows[SomeBlock], classes: Array, class_weight: ClassWeight
) -> Rows[SomeBlock]:
    """y holds places among the `classes`. "balanced" gives each class the same total weight."""
    if class_weight is None:
        return rows
    totals = rows.sum(lambda block: np.bincount(block.y, block.counts, len(classes)))
    is_present, factors = totals > 0, np.zeros(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors[is_present] = totals.sum() / (is_present.sum() * totals[is_present])
    else:
        factors = check_finite("class_weight", compute_sample_weight(class_weight, classes))
        refuse_entries("class_weight", factors, factors < 0, "not be negative")
    weighed = rows.map(lambda block: block.having(weights=factors[block.y] * block.counts))
    return weighed.with_weight()


def with_mean_weight_of_1(rows: Rows) -> Rows:
    """Rows without weight are left out."""
    rows = rows.map(lambda block: block.where(block.counts > 0))
    n_rows, total = rows.count()
    return rows.map(_divided, total / n_rows)


def squares_by_weight(weights: Array, squares: Array) -> Array:
    """What `design_effect` needs to know of some rows, whose mean weight is about 1.

    For bins of like weights w, it sums 1, w, w^2, r^2 and w r^2, where r is a residual.
    Results can be added.
    """
    has_weight = weights > 0
    weights, squares = weights[has_weight], squares[has_weight]
    bins = np.clip(2 * np.log2(weights) + _N_BINS / 2, 0, _N_BINS - 1).astype(np.intp)
    summed = None, weights, weights**2, squares, weights * squares
    return np.array([np.bincount(bins, own, _N_BINS) for own in summed])


def design_effect(by_weight: Array) -> float:
    """Independent rows are worth their total weight divided by this: sum(w^2 v) / sum(w v).

    A row's variance v is a power of its weight, which is fitted to all the squared residuals, since
    those of the few heaviest rows cannot be trusted. Weights that are unrelated to the residuals
    give Kish's effective number of rows, and inverse variances give the rows' own number.
    """
    counts, totals, squared_totals, squares, weighted = by_weight[:, by_weight[0] > 0]
    logs = np.log(totals / counts)
    logs -= counts @ logs / counts.sum()
    if len(counts) == 1 or not 0 < weighted.sum() < np.inf:
        return float(squared_totals.sum() / totals.sum())
    # This is the likelihood of a gamma regression, with its constant at its best.
    best = minimize_scalar(lambda power: squares @ np.exp(-power * logs), bounds=(-3, 3))
    variances = best.fun / counts.sum() * np.exp(best.x * logs)
    # Where the fit hugs the heavy rows, the noise is the larger for it.
    return float(squared_totals @ variances / min(totals @ variances, weighted.sum()))


def _cells(block: Block) -> list[pd.DataFrame]:
    targets = read_targets("y", block.y, len(block), allow_matrix=True)
    inputs = keys_of(block.X, block.groups, block.times, block.exposure, block.offset)
    return [pd.DataFrame({"X": inputs, "y": keys_of(targets), "weight": block.counts})]


def _common_divisor(weights: Array) -> float:
    """The largest number of which all are multiples, or infinity if none is worth finding."""
    ratios = np.unique(weights)[:_COMPARED_WEIGHTS] / weights.min()
    multiples = np.outer(np.arange(1, _MOST_DIVISIONS + 1), ratios)
    are_whole = (abs(multiples - multiples.round()) < 1e-6).all(axis=1)
    return float(weights.min() / (1 + are_whole.argmax())) if are_whole.any() else np.inf


def _written_out(block: SomeBlock, unit: float) -> SomeBlock:
    n_pieces = np.maximum(np.round(block.counts / unit), 1).astype(int)
    pieces = block.having(weights=block.counts / n_pieces)
    return pieces.take(np.arange(len(block)).repeat(n_pieces))


def _divided(block: Block, mean: float) -> Block:
    if block.weights is None and mean == 1:
        return block
    return block.having(weights=block.counts / mean)
