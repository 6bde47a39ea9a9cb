"""A fitted additive model as DataFrames, in the columns' own names and units."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from shoal._checks import Array
from shoal.additive.fitted import FittedTerms
from shoal.additive.purity import masses_of_axes
from shoal.tables.axes import Axis, CategoryAxis, NumberAxis, numbers_of
from shoal.tables.derived import Score, WordScore
from shoal.tables.schema import Schema
from shoal.tables.values import Kind

OTHER_LEVELS = "(other)"  # In a pair, a category's rarer levels share one row of the table.
ANY_ROW = "(any row)"
RARE_LEVELS = "(rare or new)"  # those that the schema does not list


def effects(fitted: FittedTerms, coverage: float) -> pd.DataFrame:
    by_axis = masses_of_axes(fitted.masses)
    nodes = {axis: shown_nodes(axis, masses) for axis, masses in by_axis.items()}
    values = {axis: node_values(axis, fitted.schema) for axis in by_axis}
    frames = []
    for name, (place, *_) in fitted.parts.items():
        if fitted.score_of(place):
            frames.append(score_effects(fitted, name, coverage))
            continue
        term, errors, masses = fitted.shown[place], fitted.errors[place], fitted.masses[place]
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


def score_effects(fitted: FittedTerms, name: str, coverage: float) -> pd.DataFrame:
    """The rows of `effects` for words or a cross. The first has what a row gets in any case."""
    places, score = fitted.parts[name], fitted.score_of(fitted.parts[name][0])
    assert score
    slopes, constant = np.empty((score.width, score.width)), np.zeros(score.width)
    for own, term in zip(slopes, (fitted.shown[place] for place in places), strict=True):
        (axis,) = term.axes
        assert isinstance(axis, NumberAxis)
        own[:] = (term.table[:, -2] - term.table[:, 0]) / np.ptp(axis.knots)
        constant += term.table[:, 0] - own * axis.knots[0]
    effect = np.vstack([constant, score.weights @ slopes]).T
    margin = ndtri((1 + coverage) / 2) * np.outer(np.hypot.reduce(abs(slopes)), [0, *score.errors])
    columns: dict[str, object] = {"term": name}
    if score.width > 1:
        columns["class"] = np.repeat(np.asarray(fitted.classes), effect.shape[1])
    columns["value"] = pd.Series(
        [ANY_ROW, *_labels_of(score, fitted.schema)] * score.width, dtype=object
    )
    bands = {"effect": effect, "lower": effect - margin, "upper": effect + margin}
    columns |= {key: own.ravel() for key, own in bands.items()}
    return pd.DataFrame(columns | {"share": np.tile([1, *score.shares], score.width)})


def _labels_of(score: Score, schema: Schema) -> list[str]:
    if isinstance(score, WordScore):
        return [token.replace("\n", "(first)").strip(" ") for token in score.tokens]
    levels = [["(missing)", RARE_LEVELS, *map(str, schema.categories[k])] for k in score.sources]
    digits = score.keys[:, None] // score.strides % score.radices
    return [" × ".join(own[k] for own, k in zip(levels, row, strict=True)) for row in digits]


def summary(fitted: FittedTerms) -> pd.DataFrame:
    by_axis, importances = masses_of_axes(fitted.masses), fitted.importances()
    outputs, rows = np.arange(len(fitted.intercept)), {}
    for name, places in fitted.parts.items():
        # A score's outermost knots lie far beyond the training rows.
        inner = slice(1, -1) if fitted.score_of(places[0]) else slice(None)
        tables = [
            term.table[np.ix_(outputs, *(shown_nodes(a, by_axis[a])[inner] for a in term.axes))]
            for term in (fitted.shown[place] for place in places)
        ]
        rows[name] = {
            "kind": _kind(fitted.terms[places[0]].axes, fitted.schema),
            "importance": importances[places].sum(),
            "lowest": min(table.min() for table in tables),
            "highest": max(table.max() for table in tables),
            "parameters": fitted.edfs[places].sum(),
        }
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")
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
    kind = schema.kinds[axis.column] if axis.column < schema.n_columns else None
    if kind is Kind.DATE and not axis.cycle:
        return pd.Timestamp(np.datetime64(round(number * 86_400_000), "ms"))
    return bool(number) if kind is Kind.TRUTH else number


def reasons(fitted: FittedTerms, name: str, coded: Array) -> list[str]:
    """For each row, the columns of the term with this name, with their values."""
    place = fitted.parts[name][0]
    if fitted.score_of(place):
        return [name] * len(coded)
    parts = []
    for axis in fitted.terms[place].axes:
        numbers, places = np.unique(numbers_of(coded, axis.column, axis.cycle), return_inverse=True)
        own = fitted.name_of(axis)
        texts = [f"{own} = {spelt(_value(axis, each, fitted.schema))}" for each in numbers.tolist()]
        parts.append(np.array(texts, object)[places])
    return [*map(" and ".join, zip(*parts, strict=True))]


def _value(axis: Axis, number: float, schema: Schema) -> object:
    if number != number:
        return None
    if isinstance(axis, CategoryAxis):
        return schema.categories[axis.column][int(number)] if number >= 0 else RARE_LEVELS
    return value_of(axis, number, schema)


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
    if axes[0].column in schema.origins:
        return schema.origins[axes[0].column][0].title
    kind = schema.kinds[axes[0].column]
    return "yes/no" if kind is Kind.TRUTH else str(kind)
