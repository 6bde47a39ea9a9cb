"""How an estimator takes in X: checks, column names, categories and gaps."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_X_y, validate_data

from shoal._checks import Array
from shoal._warnings import warn
from shoal.fourier.encoding import Categories, Encoding, coded, find_gaps
from shoal.fourier.inputs.scaling import Table

NO_TARGETS = object()


def read_table(
    model: BaseEstimator, X: Any, y: Any, categories: Categories, reset: bool
) -> tuple[Table, Array]:
    """Float arrays are not copied, and small integers become float32, which holds them."""
    source = getattr(X, "dtype", None)
    column_types = np.array(getattr(X, "dtypes", source), object).ravel()
    if any(getattr(each, "kind", "") in ("M", "m") for each in column_types):
        raise ValueError("X holds dates or durations. Turn them into numbers first.")
    if hasattr(X, "columns"):
        validate_data(model, X, reset=reset, skip_check_array=True)
    small = isinstance(source, np.dtype) and source.kind in "biuf" and source.itemsize <= 2
    options = {
        "accept_sparse": "csr",
        "dtype": [np.float32] if small else [np.float64, np.float32],
        "ensure_all_finite": False,
        "estimator": model,
    }
    rows = coded(np.ma.filled(X.astype(float), np.nan) if np.ma.is_masked(X) else X, categories)
    if y is NO_TARGETS:
        table, y = check_array(rows, **options), []
    else:
        table, y = check_X_y(
            rows, y, multi_output=model.__sklearn_tags__().target_tags.multi_output, **options
        )
    if not hasattr(X, "columns"):
        validate_data(model, table, reset=reset, skip_check_array=True)
    if sparse.issparse(table):
        table = sparse.csr_array(table)
        table.check_format(full_check=True)
        if not table.has_canonical_format:
            table = table.copy()
            table.sum_duplicates()
    return table, np.asarray(y)


def expand_later(model: BaseEstimator, encoding: Encoding, table: Table) -> Table:
    """Expands rows other than those that the encoding was fitted on."""
    gaps = find_gaps(table)
    if (new := np.setdiff1d(gaps, encoding.flagged)).size:
        names = getattr(model, "feature_names_in_", np.arange(table.shape[1]))[new].tolist()
        warn(
            f"X has gaps in columns that had none in training: {str(names[:8])[1:-1]}"
            f"{' and more' * (len(names) > 8)}. Each counts as the mean, or as no category.",
            UserWarning,
        )
    return encoding.expand(table, gaps)
