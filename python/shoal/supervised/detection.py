"""Finds groups, or an order in time, that the user has not declared.

A quick pilot model takes out what smooth curves of the columns explain. Its residuals are then
independent, unless the rows that share some column's value, or that are close in time, have more
in common than the columns say. Only the values are looked at, and never a column's name.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from shoal._checks import Array
from shoal._warnings import warn
from shoal.rows.base import Block, CodedBlock, RawBlock, Rows
from shoal.rows.coding import coded
from shoal.supervised.clusters import cluster_sums, intraclass_correlation
from shoal.supervised.keys import keys_of, own_keys
from shoal.tables.axes import numbers_of
from shoal.tables.schema import Schema

_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000  # of the sample that is examined
_FEWEST_ROWS = 50
_FEWEST_GROUPS_A_CLASS = 5
_FEWEST_GROUPS, _FEWEST_TIMES = 20, 20
# Groups have a few rows each. A category with larger ones is an input like any other.
_LEAST_MEAN_SIZE, _MOST_MEAN_SIZE = 1.5, 60
# A correlation counts if it is this large, and this many standard errors from 0. A category's
# levels get effects of their own in any case, so they are taken for groups only at a larger one.
_LEAST_CORRELATION, _LEAST_IN_A_CATEGORY, _LEAST_SIGNIFICANCE = 0.12, 0.2, 4.5
_LEAST_DESIGN_EFFECT = 1.5  # Groups must also raise the variance of a mean by this factor.
_PILOT_COLUMNS, _PILOT_LEVELS, _PILOT_OUTPUTS = 24, 32, 4
_WAVES_OF_A_NUMBER, _WAVES_OF_A_CYCLE = 4, 12
_LEAST_UNEXPLAINED = 0.002  # Smaller residuals, as a share of the variance, are the pilot's own.


def find_dependence(
    rows: Rows[CodedBlock], schema: Schema, not_groups: Collection[int] = ()
) -> tuple[Rows[CodedBlock], Schema]:
    """Sets the rows' `groups` or `times` from a column, and warns that it has, if they need it.

    X is coded. y is a matrix of numbers or of labels, or a vector of classes. Rows that have groups
    or times already stay as they are. The columns at `not_groups` are not taken for groups.
    """
    if rows.sum(lambda b: b.groups is not None or b.times is not None or sparse.issparse(b.X)):
        return rows, schema
    n_wanted = min(_MOST_ROWS, _MOST_CELLS // schema.n_columns)
    if n_wanted < _FEWEST_ROWS:
        return rows, schema
    rng = np.random.default_rng(0)
    found = rows.gather(n_wanted / rows.count()[0], rng).sum(_examine, schema, n_wanted, not_groups)
    if found is None:
        return rows, schema
    role, column, correlation = found
    label = schema.labels[column]
    if role == "groups":
        finding = f"Rows with the same value in column {label!r} are alike"
        remedy, option = "takes them for groups, and is judged on new ones", "--groups"
        if column not in schema.categories:
            remedy += ". If later rows will repeat these values, naming it gives each its own level"
    else:
        finding = f"Rows that are close in column {label!r} are alike"
        remedy, option = "takes that column for time, and is judged on later rows", "--time"
    warn(
        f"{finding}: their residuals have a correlation of {correlation:.2f}. So the fit {remedy}. "
        f"To confirm that, or to name another column, give {role}= or {option}."
    )
    schema = replace(schema, roles=replace(schema.roles, **{role: label}))
    return _with_roles(rows, schema), schema


def coded_with_dependence(raw: Rows[RawBlock], schema: Schema) -> Rows[CodedBlock]:
    """Codes later rows, with the groups and the times that an earlier fit has found."""

    def grouped(block: RawBlock) -> RawBlock:
        """Small groups share one code, so they are told apart before they are coded."""
        if schema.group_column is None or block.groups is not None:
            return block
        column = pd.DataFrame(schema.select(block.X)).iloc[:, schema.group_column]
        return block.having(groups=np.where(column.isna(), own_keys(block), keys_of(column)))

    return _with_roles(coded(raw.map(grouped), schema), schema)


def _with_roles(rows: Rows[CodedBlock], schema: Schema) -> Rows[CodedBlock]:
    """Gives coded rows the `groups` and `times` that the schema's roles name, if they lack them.

    A row without a group is one of its own, and a row without a time comes first.
    """

    def column_of(block: Block, role: str) -> Array | None:
        label = getattr(schema.roles, role)
        if label is None or getattr(block, role) is not None:
            return None
        return np.asarray(block.X[:, schema.labels.index(label)], float)

    def completed(block: CodedBlock) -> CodedBlock:
        if (codes := column_of(block, "groups")) is not None:
            block = block.having(groups=np.where(np.isnan(codes), own_keys(block), keys_of(codes)))
        if (times := column_of(block, "times")) is not None:
            block = block.having(times=np.nan_to_num(times, nan=np.finfo(float).min))
        return block

    return rows.map(completed)


def _examine(
    block: Block, schema: Schema, n_wanted: int, not_groups: Collection[int]
) -> tuple[str, int, float] | None:
    """The role that a column should have, its position, and the residuals' correlation."""
    rng = np.random.default_rng(0)
    block = block.where(block.counts > 0)
    if len(block) > n_wanted:
        block = block.take(np.sort(rng.choice(len(block), n_wanted, replace=False)))
    block = block.where(
        ~pd.Index(keys_of(block.X)).duplicated()
    )  # Equal rows are a cluster anyway.
    if len(block) < _FEWEST_ROWS:
        return None
    X = np.asarray(block.X, float)
    columns = range(X.shape[1])
    groups = [c for c in columns if c not in not_groups and _may_be_groups(X, c, schema)]
    if block.y.ndim == 1:
        groups = [c for c in groups if _shares_out_the_classes(X[:, c], block.y)]
    times = [c for c in columns if _may_be_times(X, c, schema)]
    if not (groups or times):
        return None
    residuals = _pilot_residuals(X, _targets(block), schema, groups)
    findings = {
        "groups": {column: _within_groups(X, column, schema, residuals) for column in groups},
        "times": {column: _along_time(X[:, column], residuals, rng) for column in times},
    }
    for role, by_column in findings.items():
        clear = {
            column: (correlation / error, correlation)
            for column, (correlation, error) in by_column.items()
            if correlation > _LEAST_SIGNIFICANCE * error
            and correlation
            > (_LEAST_IN_A_CATEGORY if column in schema.categories else _LEAST_CORRELATION)
        }
        if clear:
            best = max(clear, key=lambda column: clear[column])
            return role, best, min(clear[best][1], 1.0)
    return None


def _may_be_groups(X: Array, column: int, schema: Schema) -> bool:
    """Rows on one date are left to the test for time."""
    values = X[:, column]
    sizes = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    if column in schema.cycles or (sizes > 1).sum() < _FEWEST_GROUPS:
        return False
    return bool(sizes.mean() >= _LEAST_MEAN_SIZE and sizes @ sizes / sizes.sum() <= _MOST_MEAN_SIZE)


def _shares_out_the_classes(values: Array, classes: Array) -> bool:
    """Whether a usual row's class has several groups. If not, no new group's could be learned."""
    n_groups = pd.Series(values).groupby(pd.factorize(classes)[0]).transform("nunique")
    return bool(n_groups.median() >= _FEWEST_GROUPS_A_CLASS)


def _may_be_times(X: Array, column: int, schema: Schema) -> bool:
    """Dates, or beside other columns, whole numbers by which the rows are sorted."""
    values = X[:, column]
    if column not in schema.cycles:
        if column in schema.categories or schema.n_columns == 1:
            return False
        is_sorted = (values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all()
        if not (is_sorted and (values == values.round()).all()):
            return False
    return len(np.unique(values)) >= _FEWEST_TIMES


def _within_groups(X: Array, column: int, schema: Schema, residuals: Array) -> tuple[float, float]:
    """The correlation among rows with one value, and its standard error.

    For a number, that between neighbouring values is taken off. A curve that the pilot could not
    follow makes both large, and groups make only the first.
    """
    is_known = ~np.isnan(X[:, column])
    _, numbers, sizes = np.unique(X[is_known, column], return_inverse=True, return_counts=True)
    known = residuals[:, is_known]
    correlation, error = intraclass_correlation(known, numbers)
    if 1 + correlation * (sizes @ sizes / sizes.sum() - 1) < _LEAST_DESIGN_EFFECT:
        return 0.0, error
    if column in schema.categories:
        return correlation, error
    sums, n_pairs = cluster_sums(known, numbers), sizes[:-1] @ sizes[1:]
    of_neighbours = np.vdot(sums[:, :-1], sums[:, 1:]) / n_pairs / (known**2).sum(axis=0).mean()
    return correlation - max(float(of_neighbours), 0), float(np.hypot(error, n_pairs**-0.5))


def _along_time(times: Array, residuals: Array, rng: np.random.Generator) -> tuple[float, float]:
    """The correlation between one row and the next, and its standard error."""
    known = rng.permutation(np.flatnonzero(~np.isnan(times)))  # Rows at one time have no order.
    ordered = residuals[:, known[np.argsort(times[known], kind="stable")]]
    correlation = np.vdot(ordered[:, :-1], ordered[:, 1:]) / (np.vdot(ordered, ordered) or 1)
    return float(correlation), len(known) ** -0.5


def _targets(block: Block) -> Array:
    """Rows by a few outputs, with the known parts of a number's link taken out."""
    y = block.y
    if y.ndim == 1:
        return _indicators(pd.factorize(y)[0], _PILOT_OUTPUTS)
    y = y[:, :_PILOT_OUTPUTS]
    if y.dtype.kind not in "biuf":
        return y == y[0]
    return y if block.offset is None else y - _fitted_line(block.offset, y)


def _fitted_line(x: Array, y: Array) -> Array:
    centred = x - x.mean()
    return np.outer(centred, centred @ y) / (centred @ centred or 1)


def _pilot_residuals(X: Array, y: Array, schema: Schema, candidates: list[int]) -> Array:
    """Outputs by rows, from a ridge regression. It leaves out the categories that may be groups."""
    low, high = np.quantile(y.astype(float), [0.002, 0.998], axis=0)
    y = y.clip(low, high) - y.clip(low, high).mean(axis=0)
    y /= np.where(high > low, y.std(axis=0), 1)
    used = [c for c in range(X.shape[1]) if not (c in candidates and c in schema.categories)]
    bases = [_basis(X, column, schema) for column in used]
    bases = [basis - basis.mean(axis=0) for basis in bases]
    # The columns that say most on their own come first, and there are four rows for each weight.
    bases.sort(key=lambda basis: -((basis.T @ y) ** 2).sum() / (np.vdot(basis, basis) or 1))
    design = np.hstack([np.zeros((len(X), 1)), *bases[:_PILOT_COLUMNS]])[:, : len(X) // 4]
    gram = design.T @ design + np.eye(design.shape[1])
    residuals = y - design @ linalg.cho_solve(linalg.cho_factor(gram), design.T @ y)
    residuals *= residuals.var(axis=0) > _LEAST_UNEXPLAINED
    limits = 3 * residuals.std(axis=0)  # A few outliers must not decide.
    residuals = residuals.clip(-limits, limits)
    return np.ascontiguousarray((residuals - residuals.mean(axis=0)).T)


def _basis(X: Array, column: int, schema: Schema) -> Array:
    """Rows by functions of one column: its commonest levels, or cosines of its rank."""
    if column in schema.categories:
        return _indicators(pd.factorize(X[:, column], use_na_sentinel=False)[0], _PILOT_LEVELS)
    is_missing = np.isnan(X[:, [column]])
    parts = [is_missing] if is_missing.any() else []
    for cycle in [None, *schema.cycles.get(column, [])]:
        _, places, sizes = np.unique(
            numbers_of(X, column, cycle), return_inverse=True, return_counts=True
        )
        ranks = (sizes.cumsum() - sizes / 2) / len(X)
        n_waves = min(_WAVES_OF_A_CYCLE if cycle else _WAVES_OF_A_NUMBER, len(sizes) - 1)
        parts.append(np.cos(np.pi * np.outer(ranks, np.arange(1, n_waves + 1)))[places])
    return np.hstack(parts)


def _indicators(codes: Array, most: int) -> Array:
    """For the commonest of these codes, whether each row has it."""
    commonest = np.argsort(-np.bincount(codes), kind="stable")[:most]
    return (codes[:, None] == commonest).astype(float)
