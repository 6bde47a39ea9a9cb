"""Brings the containers of other libraries into three forms: NumPy, SciPy sparse and pandas."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from shoal._checks import Array

# Whatever a user may pass: NumPy, SciPy sparse, pandas, Polars, Arrow, Dask, or nested lists.
TableLike: TypeAlias = Any
# A pandas frame or series, a NumPy array of any dtype, or a SciPy sparse matrix.
Table: TypeAlias = Any
# A float32 or float64 NumPy matrix, or a SciPy CSR array without duplicate entries.
Matrix: TypeAlias = Any


def is_lazy(values: object) -> bool:
    """Whether it is a Dask collection. Asking does not import Dask."""
    return hasattr(values, "__dask_graph__") and hasattr(values, "to_delayed")


def as_container(values: TableLike) -> Table:
    """A pandas frame or series, a sparse matrix or a NumPy array, of any shape.

    Polars, Arrow and DuckDB become pandas, and a masked entry becomes NaN. Arrays are not copied.
    """
    if is_lazy(values):
        values = values.compute()
    if isinstance(values, pd.DataFrame | pd.Series) or sparse.issparse(values):
        return values
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    if type(values).__module__.startswith("astropy.") and not hasattr(values, "colnames"):
        values = _from_astropy(values)
    if hasattr(type(values), "collect"):  # a Polars LazyFrame
        values = values.collect()
    if hasattr(type(values), "to_native"):  # Narwhals' wrapper
        return as_container(values.to_native())
    if hasattr(type(values), "to_arrow"):  # Polars
        return _with_orders(_from_arrow(values.to_arrow()), getattr(values, "dtypes", ()))
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _from_arrow(values)
    if hasattr(values, "to_pandas"):
        return values.to_pandas()
    if np.ma.is_masked(values):
        return values.astype(float if values.dtype.kind in "biuf" else object).filled(np.nan)
    if hasattr(values, "columns"):  # a frame of some other library
        return pd.DataFrame(np.asarray(values), columns=list(values.columns))
    array = np.asarray(values)
    return pd.DataFrame(array) if array.dtype.names else array


def _from_arrow(values: TableLike) -> Table:
    """A table or a column. Whole numbers beside a null keep the digits that a float would lose."""
    import pyarrow

    def column_of(array: pyarrow.ChunkedArray) -> pd.Series:
        if array.null_count and array.type in (pyarrow.int64(), pyarrow.uint64()):
            return pd.Series(pd.array(array.to_pandas(integer_object_nulls=True)))
        return array.to_pandas()

    if isinstance(values, pyarrow.Array | pyarrow.ChunkedArray):
        return column_of(values)
    table = pyarrow.table(values)
    frame = table.to_pandas()
    for place, name in enumerate(frame.columns):
        if (
            table.column_names.count(name) == 1
            and table[name].null_count
            and frame.dtypes.iloc[place].kind == "f"
        ):
            frame.isetitem(place, column_of(table[name]).array)
    return frame


def _with_orders(table: pd.DataFrame, dtypes: Iterable[object]) -> pd.DataFrame:
    """Restores the order of each Enum, which older versions of Polars drop on the way to pandas."""
    for place, dtype in enumerate(dtypes if table.ndim == 2 else ()):
        if type(dtype).__name__ == "Enum":
            table.isetitem(place, table.iloc[:, place].cat.as_ordered())
    return table


def as_table(values: TableLike) -> Table:
    """A table with some rows and columns. An array that is not of numbers becomes a frame."""
    table = as_container(values)
    if isinstance(table, pd.DataFrame) and table.size:
        return table
    if isinstance(table, pd.DataFrame):
        table = np.empty(table.shape)
    if table.ndim != 2 or 0 in table.shape:
        check_array(table, dtype=None, accept_sparse=True)  # raises scikit-learn's usual error
    return table if table.dtype.kind in "biufc" else pd.DataFrame(table)


def as_matrix(table: Table) -> Matrix:
    """A table of numbers as the kernels read it. float32 is enough for small integers."""
    if is_sparse_frame(table):
        table = table.sparse.to_coo()
    if isinstance(table, pd.DataFrame):  # scikit-learn would take a column for an attribute.
        table = table.set_axis(range(table.shape[1]), axis=1)
    dtype = getattr(table, "dtype", np.dtype(float))
    is_small = dtype.kind in "biuf" and dtype.itemsize <= 2
    dtypes = [np.float32] if is_small else [np.float64, np.float32]
    matrix = check_array(table, accept_sparse="csr", dtype=dtypes, ensure_all_finite=False)
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix)
        matrix.check_format(full_check=True)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
    return matrix


def is_sparse_frame(table: Table) -> bool:
    """Whether it is a frame of sparse columns of one type, all of which leave out zeros."""
    if not isinstance(table, pd.DataFrame):
        return False
    dtype = table.dtypes.iloc[0]
    return (
        isinstance(dtype, pd.SparseDtype)
        and dtype.subtype.kind in "biuf"
        and dtype.fill_value is not pd.NA
        and dtype.fill_value == 0
        and len(set(table.dtypes)) == 1
    )


def has_numpy_numbers(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def plain_column(column: pd.Series) -> pd.Series:
    """The same values without sparse or Arrow storage, and with periods as their first moments."""
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(column.dtype, pd.ArrowDtype):
        import pyarrow

        return _from_arrow(pyarrow.array(column)).rename(column.name)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    return column


def _from_astropy(values: TableLike) -> np.ma.MaskedArray:
    """A time becomes its modified Julian date, and a span of time its days. A unit is dropped."""
    if hasattr(values, "jd"):
        values = values.mjd if hasattr(values, "mjd") else values.jd
    mask = getattr(values, "mask", False)
    return np.ma.array(np.asarray(getattr(values, "unmasked", values)), mask=np.asarray(mask))


def only_column(values: TableLike) -> pd.Series:
    """The column of a table that has just one, or a vector as a column."""
    table = as_container(values)
    if table.shape[1:] not in ((), (1,)) or 0 in table.shape or table.ndim == 0:
        raise ValueError(f"X must be one column of times, but has shape {table.shape}")
    if isinstance(table, pd.DataFrame):
        return plain_column(table.iloc[:, 0])
    if isinstance(table, pd.Series):
        return plain_column(table)
    return pd.Series(np.ravel(table.toarray() if sparse.issparse(table) else table), name="X")


def take_rows(values: Table, rows: Array | slice) -> Table:
    """Picks rows by position from any container. None stays None."""
    if values is None:
        return None
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]


def stack_rows(parts: list[Table]) -> Table:
    """Joins containers of one kind, end to end. A list of None gives None."""
    if parts[0] is None or len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return pd.concat(parts, ignore_index=True)
    return np.concatenate(parts)
