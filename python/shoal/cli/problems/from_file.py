"""Reads the problem of `shoal fit` from a file's cells."""

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal._warnings import warn
from shoal.cli.problems.problem import Problem
from shoal.cli.problems.request import Request
from shoal.losses import RegressionLoss
from shoal.rows.coding import MOST_GROUPS
from shoal.supervised.arguments import open_training_rows
from shoal.supervised.examples import MOST_CLASSES
from shoal.tables.dates import to_days
from shoal.tables.meaning import MISSING
from shoal.tables.source import Source, read_cells
from shoal.tables.survey import MOST_CATEGORIES
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Sheet
from shoal.tables.values import Kind

_RULES = {
    "weight": "Each row needs a weight of 0 or more.",
    "exposure": "An exposure must be above 0, or may be 0 where the target is.",
    "offset": "Each row needs an offset.",
    "groups": "Each row needs a group.",
    "times": "Each row needs a time.",
}


def read_problem(sheet: Sheet, request: Request) -> Problem:
    targets = [Cells(sheet, place) for place in request.targets]
    task, family = request.task_and_family(targets)
    inputs = [place for place in request.inputs if not _has_too_many_groups(sheet, request, place)]
    read = {place: Cells(sheet, place) for place in inputs}
    X = pd.DataFrame(
        {own.name: _input(own, place in request.as_text) for place, own in read.items()}
    )
    labels = None
    if task == "labels":
        columns = [each.bits() for each in targets]
        y = np.column_stack([bits for bits, _ in columns])
        labels = [two_cells for _, two_cells in columns]
    elif task == "regression":
        y = np.column_stack([each.numbers() for each in targets])
        y = y[:, 0] if len(targets) == 1 else y
    else:
        y = _classes(targets[0])
    if request.loss:
        check_targets(request.loss, y, targets, sheet)

    lacks_target = pd.isna(y).reshape(len(y), -1).any(axis=1)
    if lacks_target.all():
        raise ValueError("no row has a value for every target")
    parts = {
        role: read_part(role, Cells(sheet, place), sheet, y)[~lacks_target]
        for role, place in request.roles.items()
    }
    if lacks_target.any():
        first = sheet.rows[lacks_target.argmax()]
        warn(f"{lacks_target.sum():,} rows without a target are left out, from row {first:,}.")
        X, y = X[~lacks_target], y[~lacks_target]
    if task == "labels":
        y = y.astype(int)
    source = Source(
        targets=[each.name for each in targets],
        has_header=sheet.has_header,
        n_columns=len(sheet.names),
        decimal=sheet.decimal,
        labels=labels,
    )
    weights = parts.pop("weight", None)
    rows, _ = open_training_rows(X, y, weights, n_threads=request.n_threads, **parts)
    roles = request.named_roles(sheet.names, inputs)
    return Problem(
        task, family, request, rows, roles, source, {own.name: own.meaning for own in read.values()}
    )


def _has_too_many_groups(sheet: Sheet, request: Request, place: int) -> bool:
    """Whether this column marks more groups than a category may have, and so is no input."""
    if place != request.roles.get("groups") or len(request.inputs) == 1:
        return False
    n_groups = len(set(Cells(sheet, place).texts()))
    return n_groups > MOST_GROUPS or n_groups == len(sheet.rows)


def _input(cells: Cells, as_text: bool) -> pd.Series:
    kind = Kind.CATEGORY if as_text else Kind(cells.kind())
    if kind is Kind.NUMBER:
        advice = "Correct it, name it with --missing, or name the column with --text or --drop."
        column = pd.Series(cells.numbers(advice))
    else:
        column = pd.Series(read_cells(cells, kind))
    if not column.count():
        warn(f"Column {cells.name!r} has no values.")
    if kind is Kind.CATEGORY and (n_levels := len(column.cat.categories)) > MOST_CATEGORIES:
        raise ValueError(
            f"column {cells.name!r} has {n_levels:,} distinct texts, and the limit is "
            f"{MOST_CATEGORIES:,}. Leave it out with --drop."
        )
    return column


def _classes(target: Cells) -> Array:
    labels = target.texts()
    if target.kind() in ("number", "truth"):  # Among words, NA is a label like any other.
        labels[[cell is not None and cell.lower() in MISSING for cell in labels]] = None
    n_classes, n_rows = len(set(labels) - {None}), len(labels)
    most_classes = max(2, min(MOST_CLASSES, n_rows if n_rows <= 100 else n_rows // 2))
    if not 2 <= n_classes <= most_classes:
        raise ValueError(
            f"column {target.name!r} has {n_classes:,} classes in {n_rows:,} rows. It needs 2 to "
            f"{MOST_CLASSES:,}, most of which recur."
        )
    return labels


def read_part(role: str, cells: Cells, sheet: Sheet, y: Array | None = None) -> Array:
    """Reads and checks a column of weights, exposures, offsets, groups or times.

    If the targets `y` are given, the rows that have no target are not checked.
    """
    if role == "groups":
        values = cells.texts()
    elif role == "times" and cells.kind() == "date":
        values = to_days(cells.times(needed=np.zeros(len(sheet.rows), bool)))
    else:
        values = cells.numbers()
    is_wrong = ~(values >= 0) if role in ("weight", "exposure") else pd.isna(values)
    if y is not None:
        is_wrong &= ~pd.isna(y).reshape(len(y), -1).any(axis=1)
    if y is not None and role == "exposure":
        is_wrong |= (values == 0) & (y > 0)
    if is_wrong.any():
        row = is_wrong.argmax()
        found = "nothing" if pd.isna(values[row]) else f"{values[row]:g}"
        raise ValueError(
            f"column {cells.name!r} holds {found} in row {sheet.rows[row]:,}. {_RULES[role]}"
        )
    return values


def check_targets(loss: RegressionLoss, y: Array, targets: list[Cells], sheet: Sheet) -> None:
    """Refuses targets that the loss does not allow. Unlike the estimator, it names their row."""
    for cells, values in zip(targets, y.reshape(len(y), -1).T, strict=True):
        is_wrong = ~np.isnan(values) & ~loss.allows(values)
        if is_wrong.any():
            row = is_wrong.argmax()
            raise ValueError(
                f"column {cells.name!r} holds {values[row]:g} in row {sheet.rows[row]:,}, but the "
                f"{loss.name} loss needs targets that are {loss.allowed_targets}"
            )
