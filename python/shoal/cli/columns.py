"""From a sheet to a model's X and y, alike for fitting and predicting.

A model that a command fitted has `table_`, a dictionary of how its columns were read.
docs/format.md lists its keys.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._warnings import warn
from shoal.fourier.encoding import MOST_CATEGORIES, Encoding, coded, find_categories, find_gaps
from shoal.tables.files.cells import GAPS, Column
from shoal.tables.files.sheet import Sheet, listed

MOST_NUMBERED_CLASSES = 20


def read_column(column: Column, kind: str, known: list[Any] | None = None) -> Any:
    """A date becomes days since 1970."""
    if kind == "text":
        return column.texts(known)
    if kind == "date":
        return np.asarray((column.dates() - pd.Timestamp(0)) / pd.Timedelta(days=1))
    return column.truths() if kind == "truth" else column.numbers()


def training_inputs(
    sheet: Sheet, places: Sequence[int], as_text: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """X, and the start of `table_`."""
    if not places:
        raise ValueError("no column is left to learn from")
    declared, values, kinds = {sheet.find(name) for name in as_text}, {}, {}
    day_first = None
    for place in places:
        column = Column(sheet, place)
        kinds[column.name] = kind = "text" if place in declared else column.kind()
        advice = " Correct it, or name the column with --text or --drop."
        values[column.name] = cells = (
            column.numbers(advice) if kind == "number" else read_column(column, kind)
        )
        day_first = day_first if column.day_first is None else column.day_first
        if pd.isna(cells).all():
            warn(f"Column {column.name!r} has no values.", UserWarning)
        if kind == "text":
            values[column.name] = cells = pd.Categorical(cells)
            if (count := len(cells.categories)) > MOST_CATEGORIES or count == len(cells) > 20:
                raise ValueError(
                    f"column {column.name!r} has {count:,} distinct texts in {len(cells):,} "
                    f"rows. The limit is {MOST_CATEGORIES:,}, and some must recur. "
                    "Leave it out with --drop."
                )
    table = {"kinds": kinds, "has_header": sheet.has_header, "n_columns": len(sheet.names)}
    return pd.DataFrame(values), table | {"decimal": sheet.decimal, "day_first": day_first}


def later_inputs(sheet: Sheet, model: Any) -> Any:
    """By name, or else by position, for a model that was fitted without names."""
    table = getattr(model, "table_", {})
    encoding = table.get("encoding") or getattr(model, "encoding_", None)
    categories = encoding.categories if encoding else {}
    names = list(table.get("kinds") or getattr(model, "feature_names_in_", []))
    n_inputs, n_given = len(names) or model.n_features_in_, len(sheet.names)
    is_by_position = not names or (
        not table.get("has_header", True) and n_given != table["n_columns"]
    )
    if is_by_position and n_given != n_inputs:
        raise ValueError(
            f"the model's {n_inputs:,} columns have no names, and the file has {n_given:,}"
        )
    places = range(n_inputs) if is_by_position else sheet.find_all(names)
    values = {}
    for k, place in enumerate(places):
        column = Column(sheet, place)
        usual = "text" if k in categories else "truth" if column.kind() == "truth" else "number"
        kind = table["kinds"][names[k]] if table else usual
        values[names[k] if names else k] = read_column(column, kind, categories.get(k))
    frame = pd.DataFrame(values)
    return expanded(frame, table["encoding"]) if "encoding" in table else frame


def fit_encoding(X: pd.DataFrame) -> Encoding:
    categories = find_categories(X)
    codes = coded(X, categories).to_numpy(float)
    encoding = Encoding.fit(codes, categories, None)
    encoding.fills[:] = pd.DataFrame(codes).mean().fillna(0)
    return encoding


def expanded(X: pd.DataFrame, encoding: Encoding) -> Any:
    codes = coded(X, encoding.categories).to_numpy(float)
    return encoding.expand(codes, find_gaps(codes))


def infer_task(targets: list[Column]) -> str:
    """Whole numbers are classes if they are few, and each recurs."""
    if len(targets) > 1:
        is_binary = (
            len({c for c in set(t.texts()) if c and c.lower() not in GAPS}) <= 2 for t in targets
        )
        return "labels" if all(is_binary) else "regression"
    if targets[0].kind() == "date":
        raise ValueError(
            f"column {targets[0].name!r} holds dates. "
            "To take them as classes, pass --task classification."
        )
    if targets[0].kind() != "number":
        return "classification"
    values = targets[0].numbers(" Correct it, or pass --task classification.")
    known = values[~np.isnan(values)]
    few = max(2, min(MOST_NUMBERED_CLASSES, len(known) // 5))
    return (
        "classification"
        if (known % 1 == 0).all() and len(np.unique(known)) <= few
        else "regression"
    )


def as_bits(column: Column) -> tuple[Array, list[str]]:
    """0, 1 or NaN, and the cells for 0 and 1. Of two words, the later in the alphabet is 1."""
    cells, kind = column.texts(), column.kind()
    order = read_column(column, kind) if kind in ("truth", "number") else cells
    is_known = ~pd.isna(order)
    levels, firsts, codes = np.unique(order[is_known], return_index=True, return_inverse=True)
    labels = cells[is_known][firsts].tolist()
    if not 1 <= len(levels) <= 2:
        raise ValueError(
            f"column {column.name!r} must hold two values, not {listed(labels) or 'none'}"
        )
    is_on = len(levels) == 1 and levels[0] == 1
    bits = np.full(len(cells), np.nan)
    bits[is_known] = codes + is_on
    return bits, labels if len(labels) == 2 else ["0", *labels] if is_on else [*labels, "1"]


def spin_table(sheet: Sheet, places: Sequence[int]) -> pd.DataFrame:
    """For `IsingModel`, which reads two-valued columns itself."""
    if not places:
        raise ValueError("no column is left")
    columns = [Column(sheet, place) for place in places]
    kinds = (column.kind() for column in columns)
    return pd.DataFrame(
        {
            column.name: column.texts()
            if kind in ("text", "date")
            else column.truths()
            if kind == "truth"
            else column.numbers()
            for column, kind in zip(columns, kinds, strict=True)
        }
    )
