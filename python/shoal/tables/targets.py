"""Reads y, from any container, as a NumPy array."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_array, column_or_1d

from shoal._checks import Array
from shoal.tables import frames
from shoal.tables.frames import TableLike
from shoal.tables.meaning import PLAIN
from shoal.tables.source import Source
from shoal.tables.values import Kind


def as_array(values: TableLike) -> Array:
    """The values in NumPy's nearest type. Among numbers a missing one is NaN, and else None."""
    values = frames.as_container(values)
    if sparse.issparse(values):
        return values.toarray()
    if isinstance(values, pd.Series):
        return _column_as_array(values)
    if not isinstance(values, pd.DataFrame):
        return values
    columns = [_column_as_array(column) for _, column in values.items()]
    return np.column_stack(columns) if columns else np.empty(values.shape)


def _column_as_array(column: pd.Series) -> Array:
    column = frames.plain_column(column)
    if frames.has_numpy_numbers(column.dtype) or column.dtype.kind in "mM":
        return column.to_numpy()
    known = column.dropna().astype(object).infer_objects()
    if not frames.has_numpy_numbers(known.dtype):
        return column.astype(object).to_numpy(object, na_value=None)
    if len(known) == len(column):
        return known.to_numpy()
    return column.astype(object).to_numpy(float, na_value=np.nan)


def read_targets(name: str, y: TableLike, n_rows: int, *, allow_matrix: bool) -> Array:
    """A vector, or a matrix if that is allowed, with a row for each of X's and nothing missing."""
    if y is None:
        raise ValueError(f"this estimator requires {name} to be passed, but the target y is None")
    targets = as_array(y)
    if targets.dtype == object and pd.isna(targets).any():
        row = np.argwhere(pd.isna(np.atleast_1d(targets)))[0, 0]
        raise ValueError(f"{name} contains NaN or None, in row {row}")
    if allow_matrix:
        targets = check_array(targets, ensure_2d=False, dtype=None, input_name=name)
    else:
        targets = column_or_1d(targets, warn=True)
        assert_all_finite(targets, input_name=name)
    if len(targets) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows:,} and {len(targets):,}"
        )
    return targets


def spelt_as_classes(y: TableLike, classes: Array | None, source: Source | None) -> Array:
    """y in the classes' spelling. A command keeps "1" as text, but pandas reads it as a number."""
    labels = as_array(y)
    if source is None or classes is None or classes.dtype != object or labels.ndim != 1:
        return labels
    column = pd.Series(labels, name=source.targets[0])
    return source.retype(column, Kind.CATEGORY, classes.tolist(), PLAIN).to_numpy(object)


def class_numbers(name: str, labels: Array, classes: Array) -> Array:
    """Each label's place among the classes. Any other label is an error."""
    found, places = np.unique(labels, return_inverse=True)
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    for label in found.tolist():
        if label not in numbers:
            raise ValueError(f"{name} holds {label!r}, which is not among the model's classes")
    return np.array([numbers[label] for label in found.tolist()])[places]
