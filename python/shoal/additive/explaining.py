"""A fitted additive model as DataFrames, in the columns' own names and units."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from shoal._checks import Array
from shoal.additive.fitted import FittedTerms
from shoal.additive.purity import masses_of_axes
from shoal.rows.base import Block
from shoal.tables.axes import Axis, CategoryAxis, NumberAxis, numbers_of
from shoal.tables.schema import Schema
from shoal.tables.terms import sum_of_terms
from shoal.tables.values import Kind

OTHER_LEVELS = "(other)"  # In a pair, a category's rarer levels share one row of the table.
RARE_LEVELS = "(rare or new)"  # those that the schema does not list


def contributions(fitted: FittedTerms, block: Block) -> tuple[Array, list[str]]:
    """Rows by outputs by parts, and their names: the intercept, the terms, and any known parts."""
    rows = fitted.read(block)
    known = rows.known_parts()
    names = ["intercept", *fitted.names, *known]
    found = np.empty((len(rows.coded), len(fitted.intercept), len(names)))
    found[..., 0] = fitted.intercept
    for place, term in enumerate(fitted.shown, start=1):
        found[..., place] = sum_of_terms([term], rows.coded, block.n_threads)
    for place, part in enumerate(known.values(), start=1 + len(fitted.terms)):
        found[:, 0, place] = part
    return found, names


def explanation(
    fitted: FittedTerms, parts: Array, names: list[str], index: pd.Index
) -> pd.DataFrame:
    """The `contributions` of the rows with this index."""
    n_rows, n_outputs, n_parts = parts.shape
    if n_outputs > 1:
        levels = [index.get_level_values(level).repeat(n_outputs) for level in range(index.nlevels)]
        classes = pd.Index(np.tile(np.asarray(fitted.classes), n_rows), name="class")
        index = pd.MultiIndex.from_arrays([*levels, classes])
    return pd.DataFrame(parts.reshape(-1, n_parts), index, names, copy=False)


def effects(fitted: FittedTerms, coverage: float) -> pd.DataFrame:
    by_axis = masses_of_axes(fitted.masses)
    nodes = {axis: shown_nodes(axis, masses) for axis, masses in by_axis.items()}
    values = {axis: node_values(axis, fitted.schema) for axis in by_axis}
    frames = []
    for name, term, errors, masses in zip(
        fitted.names, fitted.shown, fitted.errors, fitted.masses, strict=True
    ):
        outputs = np.arange(len(fitted.intercept))
        grids = np.meshgrid(outputs, *(nodes[axis] for axis in term.axes), indexing="ij")
        cells = tuple(grid.ravel() for grid in grids)
        columns: dict[str, object] = {"term": name}
        if len(outputs) > 1:
            columns["class"] = np.asarray(fitted.classes)[cells[0]]
        for key, axis, own in zip(("value", "value_2"), term.axes, cells[1:], strict=False):
            columns[key] = pd.Series(values[axis][own], dtype=object)
        effect, margin = term.table[cells], ndtri((1 + coverage) / 2) * errors.table[cells]
        columns |= {"effect": effect, "lower": effect - margin, "upper": effect + margin}
        frames.append(pd.DataFrame(columns | {"share": masses.table[0][cells[1:]]}))
    # The last term is a pair if any is, so it has every column.
    return pd.concat(frames, ignore_index=True)[frames[-1].columns]


def summary(fitted: FittedTerms) -> pd.DataFrame:
    by_axis = masses_of_axes(fitted.masses)
    outputs = np.arange(len(fitted.intercept))
    tables = [
        term.table[np.ix_(outputs, *(shown_nodes(a, by_axis[a]) for a in term.axes))]
        for term in fitted.shown
    ]
    columns = {
        "kind": [_kind(term.axes, fitted.schema) for term in fitted.terms],
        "importance": fitted.importances(),
        "lowest": [table.min() for table in tables],
        "highest": [table.max() for table in tables],
        "parameters": fitted.edfs,
    }
    frame = pd.DataFrame(columns, pd.Index(fitted.names, name="term"))
    return frame.sort_values("importance", ascending=False, kind="stable")


def shown_nodes(axis: Axis, masses: Array) -> Array:
    """Every knot, and the levels and the missing value that some training row had."""
    is_shown = masses > 0
    if isinstance(axis, NumberAxis) and is_shown[: axis.n_values].any():
        is_shown[: axis.n_values] = True
    return np.flatnonzero(is_shown)


def node_values(axis: Axis, schema: Schema) -> Array:
    """What each node stands for, as Python objects. A missing value is None."""
    values = np.full(axis.n_nodes, None)
    if isinstance(axis, CategoryAxis):
        sizes, firsts = np.bincount(axis.groups), dict[int, object]()
        is_ordered = schema.meaning(axis.column).is_ordered
        for level, group in zip(schema.categories[axis.column], axis.groups, strict=True):
            shared = f"{firsts.setdefault(group, level)} to {level}" if is_ordered else OTHER_LEVELS
            values[group] = level if sizes[group] == 1 else shared
        values[-1] = RARE_LEVELS
    else:
        values[: axis.n_values] = [value_of(axis, knot, schema) for knot in axis.knots.tolist()]
    return values


def value_of(axis: Axis, number: float, schema: Schema) -> object:
    """A known number on this axis, in the type that the column had."""
    kind = schema.kinds[axis.column]
    if kind is Kind.DATE and not axis.cycle:
        return pd.Timestamp(np.datetime64(round(number * 86_400_000), "ms"))
    return bool(number) if kind is Kind.TRUTH else number


def reason(fitted: FittedTerms, place: int, coded_row: Array) -> str:
    """The columns of the term in this place, with their values in one row."""
    parts = []
    for axis in fitted.terms[place].axes:
        (number,) = numbers_of(coded_row[None], axis.column, axis.cycle).tolist()
        if np.isnan(number):
            value = None
        elif isinstance(axis, CategoryAxis):
            value = (
                fitted.schema.categories[axis.column][int(number)] if number >= 0 else RARE_LEVELS
            )
        else:
            value = value_of(axis, number, fitted.schema)
        parts.append(f"{fitted.name_of(axis)} = {spelt(value)}")
    return " and ".join(parts)


def spelt(value: object) -> str:
    """A value from `node_values`, in few letters."""
    if value is None:
        return "(missing)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, pd.Timestamp):
        return str(value.floor("s")).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value)


def _kind(axes: tuple[Axis, ...], schema: Schema) -> str:
    if len(axes) == 2:
        return "pair"
    kind = schema.kinds[axes[0].column]
    return "yes/no" if kind is Kind.TRUTH else str(kind)
