"""What a row's weight means.

A weight says how much a row matters, and its unit has no effect. How much the rows are worth as
evidence is measured from their residuals, by `design_effect`. The one table whose weights are
numbers of observations is a table of counts, which is known by its shape, and is written out.
"""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from shoal._checks import Array, check_finite, refuse_entries
from shoal.rows.base import Block, Rows
from shoal.supervised.keys import keys_of
from shoal.tables.targets import read_targets

ClassWeight: TypeAlias = dict[Any, float] | str | None

MOST_WRITTEN_ROWS = 200_000
# Were each row one observation, it would have this many twins on average, equal in X and in y.
# With more, and yet none to be seen, the twins must have been counted together.
_LEAST_EXPECTED_TWINS = 0.2


def write_out_counts(rows: Rows) -> Rows:
    """A table of counts becomes a row for each observation. Any other table stays as it is.

    The total weight of each X and y does not change. Past `MOST_WRITTEN_ROWS`, a row stands for
    several observations.
    """
    n_rows, total = rows.count()
    if not rows.sum(lambda block: block.weights is not None) or n_rows > MOST_WRITTEN_ROWS:
        return rows
    cells = pd.concat(rows.sum(_cells)).query("weight > 0")
    by_input = cells.groupby("X")["weight"]
    chance_of_twin = (cells["y"].value_counts(normalize=True) ** 2).sum()
    n_expected = (by_input.transform("size") - 1).mean() * chance_of_twin
    if not n_expected >= _LEAST_EXPECTED_TWINS or cells.duplicated(["X", "y"]).any():
        return rows
    # Counts may come as shares of their total, but each X was observed at least once.
    unit = max(min(by_input.sum().min(), 1), total / MOST_WRITTEN_ROWS)
    return rows.map(_written_out, unit)


def with_class_weights(rows: Rows, classes: Array, class_weight: ClassWeight) -> Rows:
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


def design_effect(weighted_squares: float, squares_with_weights: float) -> float:
    """The rows are worth their total weight divided by this, if they are independent.

    For weights w and residuals r, the arguments are the sums of (w r)^2 and of w r^2. Weights that
    are unrelated to the residuals give Kish's effective number of rows, and inverse variances give
    the rows' own number.
    """
    return weighted_squares / squares_with_weights if weighted_squares > 0 else 1.0


def _cells(block: Block) -> list[pd.DataFrame]:
    targets = read_targets("y", block.y, len(block), allow_matrix=True)
    inputs = keys_of(block.X, block.groups, block.times, block.exposure, block.offset)
    return [pd.DataFrame({"X": inputs, "y": keys_of(targets), "weight": block.counts})]


def _written_out(block: Block, unit: float) -> Block:
    n_pieces = np.maximum(np.round(block.counts / unit), 1).astype(int)
    pieces = block.having(weights=block.counts / n_pieces)
    return pieces.take(np.arange(len(block)).repeat(n_pieces))


def _divided(block: Block, mean: float) -> Block:
    if block.weights is None and mean == 1:
        return block
    return block.having(weights=block.counts / mean)
