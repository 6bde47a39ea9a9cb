"""The linear programs: weights with A @ w >= 1, or whole multiples of A's rows that sum to 0."""

from collections.abc import Callable
from fractions import Fraction
from math import gcd, lcm

import numpy as np
from scipy.optimize import linprog

from shoal._checks import Array
from shoal.boltzmann.separation.budget import Budget, OutOfTime

# A program starts with this many rows, and gains at most this many in each round.
_ROWS_PER_ROUND = 256
_TOLERANCE = 1e-6  # of a margin


def subsample(n: int, most: int = _ROWS_PER_ROUND) -> Array:
    """At most `most` of n rows, the same every time."""
    return np.sort(np.random.default_rng(0).permutation(n)[:most])


def smallest_weights(rows: Array, costs: Array, budget: Budget) -> Array | None:
    """The w of least costs @ |w| with rows @ w >= 1, or None if the solver finds none."""
    program = linprog(
        np.tile(costs, 2),
        A_ub=np.hstack([-rows, rows]),
        b_ub=np.full(len(rows), -1.0),
        options={"time_limit": budget.check(), "presolve": False},
    )
    if program.status == 1:
        raise OutOfTime
    return np.subtract(*np.split(program.x, 2)) if program.status == 0 else None


def cutting_planes(
    rows_of: Callable[[Array], Array],
    chosen: Array,
    violated: Callable[[Array], Array],
    costs: Array,
    budget: Budget,
) -> tuple[Array | None, Array]:
    """Solves a program with too many rows to write down. `violated(w)` names some that w fails.

    Returns the weights or None, and the names of the rows that it took to find that out.
    """
    while (weights := smallest_weights(rows_of(chosen), costs, budget)) is not None:
        more = np.setdiff1d(violated(weights), chosen)
        if more.size == 0:
            break
        chosen = np.concatenate([chosen, more])
    return weights, chosen


def most_violated(margins: Array) -> Array:
    """The places of the lowest margins that are under 1."""
    low = np.flatnonzero(margins < 1 - _TOLERANCE)
    return low[np.argsort(margins[low], kind="stable")[:_ROWS_PER_ROUND]]


def solve(rows: Array, costs: Array, budget: Budget) -> tuple[Array | None, Array]:
    """`cutting_planes` for rows that are all at hand."""
    return cutting_planes(
        lambda chosen: rows[chosen],
        subsample(len(rows)),
        lambda w: most_violated(rows @ w),
        costs,
        budget,
    )


def whole_weights(rows: Array, costs: Array, budget: Budget) -> Array | None:
    """Small whole numbers w with rows @ w >= 1, held as floats."""
    weights, _ = solve(rows, costs, budget)
    if weights is None:
        return None
    # Rounding moves a margin by at most half of its row's absolute sum.
    scale, enough = 1.0, 2 * abs(rows).sum(axis=1).max()
    while scale <= enough:
        whole = np.rint(scale * weights)
        if (rows @ whole).min() >= 1:
            return whole
        scale = np.ceil(1.3 * scale)
    return None


def cancelling_counts(rows: Array, costs: Array, budget: Budget) -> dict[int, int] | None:
    """Positive counts for a few of these whole-numbered rows, whose sum is exactly 0.

    By Gordan's theorem they exist just when no weights do. Rows with low costs are preferred.
    """
    program = linprog(
        costs,
        A_eq=np.vstack([rows.T, np.ones(len(rows))]),
        b_eq=np.append(np.zeros(rows.shape[1]), 1),
        method="highs-ds",
        options={"time_limit": budget.check()},
    )
    if program.status != 0:
        return None
    support = np.flatnonzero(program.x > 1e-12)
    counts = _null_vector(rows[support].T.astype(np.int64).astype(object), budget)
    if counts is None or min(counts) < 0:
        return None
    return {int(row): count for row, count in zip(support, counts, strict=True) if count}


def _null_vector(matrix: Array, budget: Budget) -> list[int] | None:
    """In exact arithmetic, by Bareiss's elimination."""
    previous = 1
    for k in range(matrix.shape[1]):
        budget.check()
        pivots = k + np.flatnonzero(matrix[k:, k])
        if pivots.size == 0:  # Column k depends on those before it.
            x = [Fraction(0)] * matrix.shape[1]
            x[k] = Fraction(1)
            for i in reversed(range(k)):
                x[i] = -sum(matrix[i, j] * x[j] for j in range(i + 1, k + 1)) / matrix[i, i]
            scale = Fraction(lcm(*(v.denominator for v in x)), gcd(*(v.numerator for v in x)))
            return [int(v * scale) for v in x]
        matrix[[k, pivots[0]]] = matrix[[pivots[0], k]]
        top, below = matrix[k, k:], matrix[k + 1 :, k:]
        below[:] = (below * top[0] - np.outer(below[:, 0], top)) // previous
        previous = top[0]
    return None
