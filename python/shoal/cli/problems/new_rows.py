"""Reads a file of new rows for a fitted model, for `shoal predict` and `shoal explain`."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from shoal._checks import Array
from shoal.cli.problems.from_file import check_targets, read_part
from shoal.rows.base import Rows
from shoal.rows.opening import open_rows
from shoal.tables.meaning import MISSING
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Sheet


def read_inputs(
    model: BaseEstimator, sheet: Sheet, y: Array | None = None
) -> tuple[pd.DataFrame, dict[str, Array]]:
    """X, and the `exposure` and `offset` arguments for `predict`, from the model's own columns."""
    schema, parts = model.schema_, {}
    X, sheet = schema.read_sheet(sheet), schema.with_conventions(sheet)
    for role in ("exposure", "offset"):
        if not getattr(model._fitted, f"has_{role}", False):
            continue
        name = getattr(schema.roles, role)
        name = role if name is None else name  # A model that was given an array knows no name.
        if not (cells := _cells_named(name, sheet)):
            neutral = "1, for the rate" if role == "exposure" else "0, to leave it out"
            raise ValueError(
                f"the model was fitted with an {role}, so the file needs a column {name!r}. It may "
                f"hold {neutral}."
            )
        parts[role] = read_part(role, cells, sheet, y)
    return X, parts


def read_known_rows(model: BaseEstimator, sheet: Sheet) -> Rows | None:
    """The rows that have the model's one target, or None if the file has none."""
    schema, source = model.schema_, model.schema_.source
    target = _cells_named(source.targets[0], schema.with_conventions(sheet)) if source else None
    if target is None:
        return None
    if hasattr(model, "classes_"):
        y = _classes(target, model.classes_, sheet)
    else:
        y = target.numbers()
        check_targets(model._fitted.targets.loss, y, [target], sheet)
    X, parts = read_inputs(model, sheet, y)
    known = np.flatnonzero(pd.notna(y))
    if not known.size:
        return None
    rows = open_rows(X, y, n_threads=model.n_threads, **parts)
    return rows.map(lambda block: block.take(known))


def _cells_named(name: str, sheet: Sheet) -> Cells | None:
    return Cells(sheet, sheet.find(name)) if sheet.has(name) else None


def _classes(target: Cells, classes: Array, sheet: Sheet) -> Array:
    by_text = {str(label): label for label in classes.tolist()}
    texts = target.texts(list(by_text))
    for row, text in zip(sheet.rows, texts, strict=True):
        if text is not None and text not in by_text and text.lower() not in MISSING:
            raise ValueError(
                f"column {target.name!r} holds {text!r} in row {row:,}, which is none of the "
                "model's classes"
            )
    return np.array([by_text.get(text) for text in texts], object)
