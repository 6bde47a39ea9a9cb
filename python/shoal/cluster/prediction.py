"""Predictions as lazy Dask arrays, with the blocks of the rows."""

from typing import Any

import dask
import dask.array
import numpy as np
from sklearn.utils.validation import check_is_fitted

from shoal._checks import Array
from shoal.cluster.blocks import row_blocks, travelling


def lazily(method: str, model: Any, X: Any, *, known: None = None) -> Any:
    check_is_fitted(model)
    if known is not None:
        raise ValueError("known labels cannot be distributed. Use map_blocks, or a local array.")
    shared, empty, blocks = (
        dask.delayed(travelling(model), traverse=False),
        _empty(method, model),
        row_blocks(X),
    )
    sizes = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(blocks)
    parts = [
        dask.array.from_delayed(
            dask.delayed(_answer)(shared, method, block, empty),
            (size, *empty.shape[1:]),
            empty.dtype,
        )
        for block, size in zip(blocks, sizes, strict=True)
    ]
    return dask.array.concatenate(parts)


def _answer(model: Any, method: str, rows: Any, empty: Array) -> Array:
    return getattr(model, method)(rows) if rows.shape[0] else empty


def _empty(method: str, model: Any) -> Array:
    """The method's answer for no rows."""
    if hasattr(model, "fields_"):
        return np.empty((0, len(model.fields_)) if method == "predict_proba" else 0)
    if not hasattr(model, "classes_"):
        return np.empty((0, *model.target_mean_.shape))
    classes = model.classes_
    if method == "predict":
        return np.empty((0, *classes.shape[:-1]), classes.dtype)
    return np.empty(0 if method == "decision_function" and len(classes) == 2 else (0, len(classes)))
