"""Turns categories and missing values into numbers.

It takes two steps. `coded` replaces each category by its index, and that is the row that an export
takes. `expand` then gives the numeric columns with their gaps filled, a 0/1 flag for each column
that had gaps in training, and a 0/1 column for each category.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from shoal._checks import Array
from shoal._warnings import warn
from shoal.fourier.inputs.scaling import Table

MOST_CATEGORIES = 10_000  # in one column
_MOST_DENSE = 200  # categories in all. With more, the expanded rows are sparse.

Categories = dict[int, list[Any]]  # by the column's position


def find_categories(X: Any) -> Categories:
    if not isinstance(X, pd.DataFrame):
        return {}
    found = {}
    for place, (name, column) in enumerate(X.items()):
        is_declared = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_declared and pd.api.types.infer_dtype(column) not in (
            "string",
            "mixed",
            "mixed-integer",
        ):
            continue
        values = column.dropna().unique().tolist()
        if len(values) > MOST_CATEGORIES:
            raise ValueError(
                f"column {name!r} has {len(values):,} categories, "
                f"but the limit is {MOST_CATEGORIES:,}"
            )
        if not is_declared:
            _question(name, values, column.count())
        if values:
            found[place] = sorted(values, key=lambda value: (isinstance(value, str), value))
    return found


def _question(name: Any, values: list[Any], n_rows: int) -> None:
    is_number = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").notna().to_numpy()
    advice = "or use .astype('category') if they are categories."
    if len(values) > 10 and 0.8 < is_number.mean() < 1:
        stray = values[is_number.argmin()]
        raise ValueError(
            f"column {name!r} holds numbers, but also {stray!r}. Correct that, {advice}"
        )
    if len(values) > 10 and is_number.all():
        warn(f"Column {name!r} holds numbers as text. Convert them, {advice}", UserWarning)
    elif len(values) == n_rows > 20:
        warn(f"Column {name!r} has a different text in each row, so it tells nothing.", UserWarning)


def coded(X: Any, categories: Categories) -> Any:
    """A category that training never saw becomes -1."""
    if not categories and not isinstance(X, pd.DataFrame):
        return X
    frame = X.copy(deep=False) if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    for place, (name, column) in enumerate(list(frame.items())):
        if place in categories:
            codes = pd.Index(categories[place], dtype=object).get_indexer(column.astype(object))
            is_gap = column.isna().to_numpy()
            if (is_new := (codes < 0) & ~is_gap).any():
                warn(
                    f"Column {name!r} holds a category that training never saw in {is_new.sum():,} "
                    f"rows, such as {column.iloc[is_new.argmax()]!r}. "
                    "It counts as none of the others.",
                    UserWarning,
                )
            frame.isetitem(place, np.where(is_gap, np.nan, codes))
        elif column.dtype.kind == "O":
            try:
                frame.isetitem(place, column.to_numpy(float, na_value=np.nan))
            except (TypeError, ValueError) as error:
                raise ValueError(f"column {name!r} must hold numbers: {error}") from None
    return frame


def find_gaps(table: Table) -> Array:
    """The columns that hold a NaN. An infinity is refused."""
    values = table.data if sparse.issparse(table) else table
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(values.sum()):
            return np.zeros(0, int)
    if np.isinf(values).any():
        raise ValueError("X contains infinity. Use NaN for a missing value.")
    if sparse.issparse(table) and np.isnan(values).any():
        raise ValueError(
            "X contains NaN, which a sparse matrix may not. Fill it, or pass an array."
        )
    return np.flatnonzero(np.isnan(values).reshape(len(values), -1).any(axis=0))


@dataclass(frozen=True)
class Encoding:
    categories: Categories
    flagged: Array  # the columns that had gaps
    fills: Array  # each column's mean

    @classmethod
    def fit(cls, table: Table, categories: Categories, weights: Array | None) -> "Encoding":
        """Only the flagged columns' fills are set. The rest follow from the columns' statistics."""
        flagged, fills = find_gaps(table), np.zeros(table.shape[1])
        if flagged.size:
            rows = table[:, flagged] if weights is None else table[weights > 0][:, flagged]
            fills[flagged] = SimpleImputer(keep_empty_features=True).fit(rows).statistics_
        return cls(categories, flagged, fills)

    @property
    def numeric(self) -> Array:
        return np.delete(np.arange(len(self.fills)), list(self.categories))

    @property
    def sources(self) -> Array:
        """The column that each expanded one comes from."""
        sizes = [len(values) for values in self.categories.values()]
        return np.concatenate(
            [self.numeric, self.flagged, np.array([*self.categories], int).repeat(sizes)]
        )

    def expand(self, table: Table, gaps: Array) -> Table:
        """`gaps` are this table's columns that hold a NaN."""
        if not (self.categories or self.flagged.size or gaps.size):
            return table
        table = table.toarray() if sparse.issparse(table) else table
        numbers = table[:, self.numeric]
        parts = [
            np.where(np.isnan(numbers), self.fills[self.numeric], numbers),
            np.isnan(table[:, self.flagged]),
        ]
        if not self.categories:
            return np.hstack(parts)
        codes = np.nan_to_num(table[:, list(self.categories)], nan=-1).astype(int)
        ranges = [np.arange(len(values)) for values in self.categories.values()]
        hot = OneHotEncoder(categories=ranges, handle_unknown="ignore").fit_transform(codes)
        if hot.shape[1] <= _MOST_DENSE:
            return np.hstack([*parts, hot.toarray()])
        return sparse.csr_array(sparse.hstack([sparse.csr_array(np.hstack(parts)), hot]))
