"""Reads a later file for a model that has been fitted already."""

from typing import Any

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._warnings import warn
from shoal.cli.problems.from_file import check_targets, read_exposures
from shoal.rows.base import Rows
from shoal.rows.opening import open_rows
from shoal.tables.files.cells import MISSING, Cells
from shoal.tables.files.sheet import Sheet


def read_inputs(model: Any, sheet: Sheet) -> tuple[pd.DataFrame, dict[str, Array]]:
    """X, and the `exposure` argument for `predict`, if the model and the file both have one."""
    X, source = model.schema_.read_sheet(sheet), model.schema_.source
    if source and source.exposure:
        if cells := _cells_named(source.exposure, source.settle(sheet)):
            return X, {"exposure": read_exposures(cells, sheet)}
        warn(
            f"There is no column {source.exposure!r}, so each row gets an exposure of 1.",
            UserWarning,
        )
    return X, {}


def read_known_rows(model: Any, sheet: Sheet) -> Rows | None:
    """The rows that have the model's one target, or None if the file has none."""
    source = model.schema_.source
    target = _cells_named(source.targets[0], source.settle(sheet)) if source else None
    if target is None:
        return None
    X, exposure = read_inputs(model, sheet)
    if source.exposure and not exposure:
        raise ValueError(f"the scores need the exposures, in a column {source.exposure!r}")
    if hasattr(model, "classes_"):
        y = _classes(target, model.classes_, sheet)
    else:
        y = target.numbers()
        check_targets(model._fitted.targets.loss, y, [target], sheet)
        if source.exposure:
            read_exposures(Cells(source.settle(sheet), sheet.find(source.exposure)), sheet, y)
    known = np.flatnonzero(pd.notna(y))
    if not known.size:
        return None
    rows = open_rows(X, y, extra=exposure.get("exposure"), n_threads=model.n_threads)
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
