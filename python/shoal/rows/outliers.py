"""Warns of a value, such as 99999, that lies so far out that it sets its whole column's scale."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._warnings import warn
from shoal.rows.base import Block, Rows
from shoal.rows.statistics import ColumnStatistics

# An outlier is this many times further from the median than any ordinary one.
_LEAST_LEAP = 30
_LEAST_ORDINARY_VALUES = 6
_SAMPLED_ROWS = 1024
_MOST_SUSPECTS = 1000


def warn_of_outliers(
    rows: Rows,
    statistics: ColumnStatistics,
    n_columns: int,
    describe: Callable[[int, float], tuple[str, str]],
) -> None:
    """Looks at X's first columns. `describe` gives a column's name, and a value of it as text."""
    suspects = _suspects(statistics, n_columns)
    if not suspects.size:
        return
    sample = rows.gather(_SAMPLED_ROWS / statistics.n_rows, np.random.default_rng(0))
    ends = np.array([statistics.low, statistics.high])[:, suspects]
    found = []
    for column, values, own_ends in zip(
        suspects, sample.sum(_sample, suspects).T, ends.T, strict=True
    ):
        distinct = np.unique(np.append(values, own_ends))
        distances = abs(distinct - np.median(distinct))
        reach = _ordinary_reach(np.sort(distances))
        # Among very many rows, a far value may leave the scale much as it was.
        if reach < 2 * statistics.deviation[column]:
            found.append((column, distinct[distances.argmax()], distinct[distances <= reach]))
    if not found:
        return
    column, outlier, ordinary = found[0]
    name, shown = describe(column, outlier)
    low, high = (describe(column, end)[1] for end in ordinary[[0, -1]])
    others = f" So it is in {len(found) - 1:,} more of the columns." * (len(found) > 1)
    warn(
        f"An outlier may spoil the fit: {name} holds {shown}, and its ordinary values lie from "
        f"about {low} to {high}.{others} If it is a slip or marks a missing value, mend it."
    )


def _suspects(statistics: ColumnStatistics, n_columns: int) -> Array:
    """A few outliers lie many deviations out. Many make a column look two-valued."""
    many = min(6, statistics.n_rows**0.5 / 4)
    with np.errstate(all="ignore"):  # A constant column gives NaN, and is no suspect.
        ends = np.array([statistics.mean - statistics.low, statistics.high - statistics.mean])
        below, above = (ends / statistics.deviation)[:, :n_columns]
        is_suspect = (np.maximum(below, above) > many) | (below * above < 2.2)
    return np.flatnonzero(is_suspect & (statistics.deviation[:n_columns] > 0))[:_MOST_SUSPECTS]


def _sample(block: Block, columns: Array) -> Array:
    usable = np.flatnonzero(block.counts)
    chosen = np.random.default_rng(0).choice(usable, min(len(usable), _SAMPLED_ROWS), replace=False)
    values = block.X[np.sort(chosen)][:, columns]
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def _ordinary_reach(distances: Array) -> float:
    """The last of these ascending distances before a leap, or infinity if there is none."""
    outer = distances[max(len(distances) * 3 // 4, _LEAST_ORDINARY_VALUES) - 1 :]
    leaps = np.flatnonzero(outer[1:] / _LEAST_LEAP > outer[:-1])
    return float(outer[leaps[0]]) if leaps.size else np.inf
