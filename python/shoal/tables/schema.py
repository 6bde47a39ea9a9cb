"""The one path from a user's table to numbers.

A `Schema` is learned once, from the training table, and is saved with the model. A later table
goes through two steps:

1. `code` gives one number for each column: a category's index, 1 or 0 for yes or no, a date's days
   since 1970, and NaN for a missing value. This is the row that an exported model takes.
2. `expand` gives what a model is trained on. `features` lists those columns.

A model of two-valued columns calls `spins` instead, a model of ordinal items `levels`, and a
model of one column of times `times`.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from shoal._checks import Array, check_finite
from shoal._state import Stored
from shoal._text import listed, plural
from shoal._warnings import warn
from shoal.tables import dates, frames, scales, spins, values
from shoal.tables.derived import Cross, Derived
from shoal.tables.frames import Matrix, Table, TableLike
from shoal.tables.meaning import PLAIN, Meaning
from shoal.tables.missing import columns_with_missing
from shoal.tables.source import Source, read_cells, restore_missing_level
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Sheet
from shoal.tables.values import Kind

_IS_READ = "shoal: read by its schema"  # marks a frame whose cells have been placed already
_MOST_DENSE_LEVELS = 200  # in all columns together. With more, the expanded rows are sparse.


class Feature(NamedTuple):
    """One expanded column, as a function of the coded value x of the table's `column`.

    "number" is x, or `value` if x is missing. "missing" is 1 if x is missing. "category" is 1 if x
    equals `value`. "cosine" and "sine" are those of 2 pi x / `value`, or 0 if x is missing.
    """

    column: int
    kind: Literal["number", "missing", "cosine", "sine", "category"]
    value: float


@dataclass(frozen=True)
class Roles:
    """The labels of the columns that say something about the rows, or None where no column does.

    `groups` and `times` are among the schema's columns. `exposure` and `offset` are not: a table
    has them as well, and `Schema.code` passes over them.
    """

    groups: Hashable = None
    times: Hashable = None
    exposure: Hashable = None
    offset: Hashable = None

    @property
    def of_link(self) -> dict[str, Hashable]:
        """The exposure's and the offset's labels, where there are any."""
        both = {"exposure": self.exposure, "offset": self.offset}
        return {role: label for role, label in both.items() if label is not None}


class Model(BaseEstimator):
    """Stands in for an estimator when scikit-learn checks a table. Its name is in the errors."""


@dataclass(frozen=True, eq=False)
class Schema(Stored):
    """How a model reads a table. A fitted estimator has one as `schema_`.

    The dictionaries are keyed by a column's position, in ascending order.

    Attributes
    ----------
    kinds : tuple of Kind
        Each column's kind: "number", "text", "truth" (yes or no) or "date".
    names : tuple or None
        The columns' labels, or None if the training table was an array.
    categories : dict of int to list
        Each category column's levels, in their order if they have one. Rare ones are left out.
    cycles : dict of int to list of str
        For each date column, those of "day", "week" and "year" that the training dates spanned.
    words : dict of int to dict
        For a two-valued column that has words or numbers of its own, {value: -1 or +1}.
    flagged : ndarray of int
        The columns that had missing values in training.
    fills : ndarray of shape (n_columns,)
        Each column's mean, which stands in for a missing value in `expand`.
    source : Source or None
        For a model from a command, the targets and the conventions of its training file.
    roles : Roles
        The labels of the columns that hold the groups, the times, the exposure and the offset.
    meanings : dict of int to Meaning
        The zone, unit, order, spellings and missing codes of each column that has any.
    derived : tuple
        For an additive model or a blend, the words, numbers and crosses that it reads from the
        categories. Their columns follow the table's own, and count as further positions.

    Examples
    --------
    >>> import pandas as pd
    >>> from shoal.tables.survey import Survey
    >>> table = pd.DataFrame({"area": [72.5, 90.0], "town": ["Ely", "Ayr"]})
    >>> schema = Survey.of(table).schema()
    >>> schema.categories
    {1: ['Ayr', 'Ely']}
    >>> schema.code(table).tolist()
    [[72.5, 1.0], [90.0, 0.0]]
    """

    kinds: tuple[Kind, ...]
    names: tuple[Hashable, ...] | None = None
    categories: dict[int, list[Hashable]] = field(default_factory=dict)
    cycles: dict[int, list[str]] = field(default_factory=dict)
    words: dict[int, spins.Words] = field(default_factory=dict)
    flagged: Array = field(default_factory=lambda: np.zeros(0, int))
    fills: Array = field(default_factory=lambda: np.zeros(0))
    source: Source | None = None
    roles: Roles = field(default_factory=Roles)
    meanings: dict[int, Meaning] = field(default_factory=dict)
    derived: tuple[Derived, ...] = ()

    @classmethod
    def of_times(cls, X: TableLike) -> Self:
        """Learn the schema of one column of times.

        Parameters
        ----------
        X : array-like of shape (n_rows,) or (n_rows, 1)
            Numbers or dates. Text is taken for dates.

        Returns
        -------
        Schema
            It has one column.

        Raises
        ------
        ValueError
            If X is empty, or is not one column.
        """
        table = frames.as_container(X)
        kind = values.kind_of_times(frames.only_column(table))
        names = tuple(table.columns) if isinstance(table, pd.DataFrame) else None
        if kind is not Kind.DATE:
            return cls((kind,), names)
        return cls((kind,), names, cycles={0: []}, meanings={0: Meaning(zone="UTC")})

    @property
    def n_columns(self) -> int:
        """The number of the table's columns, before they are expanded."""
        return len(self.kinds)

    @cached_property
    def origins(self) -> dict[int, tuple[Derived, int]]:
        """For each derived position, what it comes from, and which of that one's columns it is."""
        each = [(own, k) for own in self.derived for k in range(own.width)]
        return dict(enumerate(each, self.n_columns))

    @property
    def n_coded(self) -> int:
        """The number of columns that `code` gives."""
        return self.n_columns + len(self.origins)

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """The names, or else the positions."""
        return tuple(range(self.n_columns)) if self.names is None else self.names

    @property
    def group_column(self) -> int | None:
        """The position of the column whose levels are the groups, if a category's are."""
        place = None if self.roles.groups is None else self.labels.index(self.roles.groups)
        return place if place in self.categories else None

    @cached_property
    def feature_names(self) -> Array | None:
        """The names as scikit-learn keeps them, which it does only if they are all text."""
        if self.names is None or not all(isinstance(name, str) for name in self.names):
            return None
        return np.array(self.names, object)

    @cached_property
    def numeric(self) -> Array:
        """The columns that are not categories. They are the first of the expanded columns."""
        return np.delete(np.arange(self.n_columns), list(self.categories))

    @cached_property
    def features(self) -> list[Feature]:
        """The expanded columns, in order."""
        fills = self.fills.tolist()
        found = [Feature(column, "number", fills[column]) for column in self.numeric.tolist()]
        return found + self._derived_features

    @cached_property
    def _derived_features(self) -> list[Feature]:
        found = [Feature(column, "missing", 0) for column in self.flagged.tolist()]
        for column, cycles in self.cycles.items():
            for period in (dates.PERIODS[cycle] for cycle in cycles):
                found += [Feature(column, "cosine", period), Feature(column, "sine", period)]
        for column, levels in self.categories.items():
            found += [Feature(column, "category", code) for code in range(len(levels))]
        return found

    @cached_property
    def sources(self) -> Array:
        """The column that each expanded one comes from."""
        derived = np.array([feature.column for feature in self._derived_features], int)
        return np.concatenate([self.numeric, derived])

    def sources_of(self, column: int) -> tuple[int, ...]:
        """Give the table's columns that a coded one comes from.

        Parameters
        ----------
        column : int
            Its position in the result of `code`.

        Returns
        -------
        tuple of int
            The position itself, unless it is a derived one.
        """
        return self.origins[column][0].sources if column in self.origins else (column,)

    def meaning(self, column: int) -> Meaning:
        """Give what is recorded of one column.

        Parameters
        ----------
        column : int
            Its position.

        Returns
        -------
        Meaning
            The defaults, if nothing is.
        """
        return self.meanings.get(column, PLAIN)

    def describe(self, columns: Iterable[int]) -> str:
        """Name some columns, for a message.

        Parameters
        ----------
        columns : iterable of int
            Their positions.

        Returns
        -------
        str
            Such as "columns 'age', 'town'".
        """
        labels = self.labels
        names = [labels[column] for column in columns]
        return f"{plural('column', len(names))} {listed(names)}"

    def spell(self, column: int, coded: float) -> str:
        """Write one value, for a message.

        Parameters
        ----------
        column : int
            The position of a column of numbers or dates.
        coded : float
            The value, as `code` gives it.

        Returns
        -------
        str
            The number, or the date.
        """
        return dates.format_days(coded) if column in self.cycles else f"{coded:.6g}"

    def with_means(self, expanded_means: Array) -> Self:
        """Complete `fills`, for the columns that had no missing value in training.

        Parameters
        ----------
        expanded_means : ndarray of shape (n_features,)
            The means of the expanded training rows.

        Returns
        -------
        Schema
            A copy with those fills.
        """
        fills = self.fills.copy()
        fills[self.numeric] = expanded_means[: len(self.numeric)]
        fills[self.flagged] = self.fills[self.flagged]
        return replace(self, fills=fills)

    def encode(self, X: TableLike) -> Matrix:
        """Turn a table into the columns that a model is trained on: `code`, and then `expand`.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            An array, a sparse matrix or a frame, with the training table's columns.

        Returns
        -------
        ndarray or sparse array of shape (n_rows, n_features)
            A column for each of `features`.

        Raises
        ------
        ValueError
            If `code` or `expand` does.
        """
        return self.expand(self.code(X))

    def code(self, X: TableLike) -> Matrix:
        """Turn a table into one number for each cell. An array of floats is not copied.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            An array, a sparse matrix or a frame, with the training table's columns.

        Returns
        -------
        ndarray or sparse array of shape (n_rows, n_coded)
            Floats: a category's index, or -1 if it was rare or absent in training; 1 or 0 for yes
            or no; a date's days since 1970 on its local clock; and NaN for a missing value.

        Raises
        ------
        ValueError
            If the columns are not the model's, or a value does not suit its column's kind.
        """
        table = self.select(X)
        is_frame = isinstance(table, pd.DataFrame) and not frames.is_sparse_frame(table)
        has_records = self.categories or (self._checked and not sparse.issparse(table))
        if not (is_frame or has_records):
            return frames.as_matrix(table)
        frame = pd.DataFrame(table.toarray() if sparse.issparse(table) else table, copy=False)
        is_read = is_frame and table.attrs.get(_IS_READ, False)
        is_plain = [
            frames.has_numpy_numbers(dtype) and place not in self._checked
            for place, dtype in enumerate(frame.dtypes.tolist())
        ]
        if all(is_plain):
            return frames.as_matrix(frame.to_numpy())
        matrix, read = np.empty(frame.shape, order="F"), {}
        for place, (_, column) in enumerate(frame.items()):
            if is_plain[place]:
                matrix[:, place] = column.to_numpy()
            else:
                read[place], matrix[:, place] = self._code_column(place, column, is_read)
        if not self.derived:
            return matrix
        return np.hstack([matrix, *(_derive(own, matrix, read) for own in self.derived)])

    @cached_property
    def _level_indexes(self) -> dict[int, dict[Hashable, int]]:
        return {
            place: {level: k for k, level in enumerate(levels)}
            for place, levels in self.categories.items()
        }

    @cached_property
    def _checked(self) -> set[int]:
        """The columns in which even plain numbers are not taken as they are."""
        found = {*self.categories, *self.cycles}
        found |= {place for place, own in self.meanings.items() if own.missing or own.unit}
        truths = {place for place, kind in enumerate(self.kinds) if kind is Kind.TRUTH}
        return found | truths if self.source else found

    def other_column(self, X: TableLike, label: Hashable) -> Array | None:
        """Read a column of numbers that is not among the schema's, such as an exposure.

        Parameters
        ----------
        X : table
            Only a frame can have such a column.
        label : hashable
            The column's label.

        Returns
        -------
        ndarray of shape (n_rows,) or None
            None if X lacks the column.

        Raises
        ------
        ValueError
            If the column does not hold numbers.
        """
        table = frames.as_container(X)
        if not isinstance(table, pd.DataFrame):
            return None
        if not self.source:
            return values.read_numbers(table[label]) if label in table.columns else None
        names = Sheet.of_names(list(map(str, table.columns)))
        if not names.has(str(label)):
            return None
        column = frames.plain_column(table.iloc[:, names.find(label)])
        return values.read_numbers(self.source.retype(column, Kind.NUMBER, [], Meaning(unit=None)))

    def expand(self, coded: Matrix, missing: Array | None = None) -> Matrix:
        """Turn coded rows into the `features`. Rows that need no change are not copied.

        Parameters
        ----------
        coded : ndarray or sparse array of shape (n_rows, n_columns)
            The result of `code`.
        missing : ndarray of int, optional
            The columns that hold a NaN, if the caller knows them. Otherwise they are found, with a
            warning for any that had none in training.

        Returns
        -------
        ndarray or sparse array of shape (n_rows, n_features)
            It is sparse if the categories have over 200 levels in all, or if sparse rows need no
            change.

        Raises
        ------
        ValueError
            If `missing` is not given, and the rows hold an infinity, or are sparse and hold a NaN.
        """
        if missing is None:
            missing = columns_with_missing(coded)
            self.warn_of_new_missing(missing, "counts as the mean, or as no category")
        if not (missing.size or self._derived_features or self.categories):
            return coded
        if sparse.issparse(coded):
            coded = coded.toarray()
        numbers = coded[:, self.numeric]
        parts = [
            np.where(np.isnan(numbers), self.fills[self.numeric], numbers),
            np.isnan(coded[:, self.flagged]),
        ]
        for column, cycles in self.cycles.items():
            for cycle in cycles:
                angles = dates.angles(coded[:, [column]].astype(float), dates.PERIODS[cycle])
                parts += [np.nan_to_num(np.cos(angles)), np.nan_to_num(np.sin(angles))]
        if not self.categories:
            return np.hstack(parts)
        indicators = self._indicators(coded)
        if indicators.shape[1] <= _MOST_DENSE_LEVELS:
            return np.hstack([*parts, indicators.toarray()])
        return sparse.hstack([sparse.csr_array(np.hstack(parts)), indicators], format="csr")

    def column_slopes(self, slopes: Array, coded: Matrix) -> Array:
        """Turn derivatives along the features into derivatives along the table's own columns.

        Parameters
        ----------
        slopes : ndarray of shape (n_rows, n_outputs, n_features)
            The derivatives along the features.
        coded : ndarray or sparse array of shape (n_rows, n_columns)
            The result of `code`.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs, n_columns)
            A date's is for one day. That of a category or of a missing value is NaN.
        """
        result = np.full((*slopes.shape[:2], self.n_columns), np.nan)
        result[..., self.numeric] = slopes[..., : len(self.numeric)]
        for place, feature in enumerate(self._derived_features, len(self.numeric)):
            if feature.kind in ("cosine", "sine"):
                days = coded[:, [feature.column]]
                days = days.toarray() if sparse.issparse(days) else days
                angles = dates.angles(days.astype(float), feature.value)
                turning = -np.sin(angles) if feature.kind == "cosine" else np.cos(angles)
                rate = 2 * np.pi / feature.value
                result[..., feature.column] += slopes[..., place] * rate * turning
        if not sparse.issparse(coded):
            result.swapaxes(1, 2)[np.isnan(coded)] = np.nan
        return result

    def spins(self, S: TableLike, *, complete: bool = False) -> Array:
        """Read two-valued columns as spins.

        Parameters
        ----------
        S : table of shape (n_rows, n_columns)
            A frame's columns are matched by name, in any order.
        complete : bool, default=False
            Whether a missing value is an error.

        Returns
        -------
        ndarray of int8, of shape (n_rows, n_columns)
            -1, +1, and 0 for a missing value.

        Raises
        ------
        ValueError
            If the columns are not the model's, or one holds a value other than its two.
        """
        table = spins.match_columns(spins.as_spin_table(S), self.labels)
        found = spins.read_spins(table, self.words, self.labels)
        if complete and not found.all():
            row, column = np.argwhere(found == 0)[0]
            raise ValueError(
                f"a state needs every unit, but row {row} has no value in {self.describe([column])}"
            )
        return found

    def levels(self, S: TableLike) -> Array:
        """Read ordinal items as their places on their scales.

        Parameters
        ----------
        S : table of shape (n_rows, n_columns)
            A frame's columns are matched by name, in any order.

        Returns
        -------
        ndarray of int8, of shape (n_rows, n_columns)
            Counted from 1, with 0 for a missing answer.

        Raises
        ------
        ValueError
            If the columns are not the model's, or an answer is not on its scale.
        """
        table = spins.match_columns(spins.as_spin_table(S), self.labels)
        return scales.read_levels(table, list(self.categories.values()), self.labels)

    def times(self, X: TableLike) -> pd.DatetimeIndex | Array:
        """Read the one column of times.

        Parameters
        ----------
        X : array-like of shape (n_rows,) or (n_rows, 1)
            Numbers or dates, as in training. A model from a command also takes a wider frame.

        Returns
        -------
        DatetimeIndex or ndarray of shape (n_rows,)
            Dates stay dates, since days since 1970 would round away the steps of a fast signal.

        Raises
        ------
        ValueError
            If X is not one column of the training kind, or a time is missing or infinite.
        """
        table = frames.as_container(X)
        if self.source and self.names and isinstance(table, pd.DataFrame) and table.shape[1] > 1:
            table = self.select(table)
        column = frames.only_column(table)
        if column.hasnans:
            raise ValueError(f"X has no time in row {column.isna().argmax()}: it is missing")
        has_dates = self.kinds[0] is Kind.DATE
        is_text = values.content_of(column) == "string"
        if self.source and (is_text or (has_dates and column.dtype.kind in "iu")):
            column = pd.Series(
                self.source.cells(column, self.meaning(0)).times(has_dates), name=column.name
            )
        if has_dates != (values.kind_of_times(column) is Kind.DATE):
            raise ValueError(f"X must hold {'dates' if has_dates else 'numbers'}, as it did in fit")
        return (
            values.read_dates(column)
            if has_dates
            else check_finite("X", values.read_numbers(column))
        )

    def with_conventions(self, sheet: Sheet) -> Sheet:
        """Give a file the training file's decimal mark, where its own is open.

        Parameters
        ----------
        sheet : Sheet
            The file's cells.

        Returns
        -------
        Sheet
            The same cells. Nothing changes unless the model is from a command.
        """
        source = self.source
        if source is None:
            return sheet
        decimal = sheet.decimal if sheet.is_decimal_sure else source.decimal or sheet.decimal
        return replace(sheet, decimal=decimal)

    def read_sheet(self, sheet: Sheet) -> pd.DataFrame:
        """Read the model's columns from a file, each as its kind.

        Parameters
        ----------
        sheet : Sheet
            The file's cells. Columns are matched by name, or by position if the model knows none.

        Returns
        -------
        DataFrame of shape (n_rows, n_columns)
            A table that `code` takes.

        Raises
        ------
        ValueError
            If a column is absent, or a cell does not suit its kind. The message names the row.
        """
        source, sheet = self.source, self.with_conventions(sheet)
        names = None if self.names in (None, tuple(range(self.n_columns))) else self.names
        has_other_layout = source and not source.has_header and len(sheet.names) != source.n_columns
        if names is not None and not has_other_layout:
            places = sheet.find_all(names)
        elif len(places := sheet.others([])) != self.n_columns:
            raise ValueError(
                f"the model's {self.n_columns:,} columns have no names, and the file has "
                f"{len(places):,}"
            )
        columns = {}
        for own, (place, kind) in enumerate(zip(places, self.kinds, strict=True)):
            cells = Cells(sheet, place, self.meaning(own))
            if kind is Kind.DATE or (not source and kind is not Kind.CATEGORY):
                kind = _kind_in_file(cells, kind)
            columns[self.labels[own]] = read_cells(cells, kind, self.categories.get(own))
        frame = pd.DataFrame(columns)
        frame.attrs[_IS_READ] = True
        return frame

    def attributes(self) -> dict[str, object]:
        """Give the fitted attributes that every estimator takes from its schema.

        Returns
        -------
        dict
            `schema_`, `n_features_in_`, and `feature_names_in_` if the names are all text.
        """
        found: dict[str, object] = {"schema_": self, "n_features_in_": self.n_columns}
        if self.feature_names is not None:
            found["feature_names_in_"] = self.feature_names
        return found

    def select(self, X: TableLike) -> Table:
        """Give the model's columns. Only a model from a command picks them out of a wider table.

        Parameters
        ----------
        X : table
            An array, a sparse matrix or a frame.

        Returns
        -------
        ndarray, sparse array or DataFrame
            The columns as they were given, in the model's order.

        Raises
        ------
        ValueError
            If the columns are not the model's.
        """
        table = frames.as_table(X)
        if self.source and isinstance(table, pd.DataFrame):
            places = self.source.find_columns(self.labels, table)
            if places is not None:
                return table.iloc[:, places]
            if not self.source.has_header and table.shape[1] == self.n_columns:
                return table
        is_frame = isinstance(table, pd.DataFrame)
        if is_frame and self.roles.of_link:
            table = table.drop(columns=list(self.roles.of_link.values()), errors="ignore")
        if is_frame and tuple(table.columns.tolist()) == self.names:
            return table
        if table.shape[1] == self.n_columns and not is_frame and self.feature_names is None:
            return table
        if is_frame and self.names and self.feature_names is None:
            _check_labels(self.names, tuple(table.columns))
        model = Model()
        model.n_features_in_ = self.n_columns
        if self.feature_names is not None:
            model.feature_names_in_ = self.feature_names
        return validate_data(model, table, reset=False, skip_check_array=True)

    def _code_column(self, place: int, column: pd.Series, is_read: bool) -> tuple[pd.Series, Array]:
        """The column in the spellings of training, and its numbers."""
        kind, levels, meaning = (
            self.kinds[place],
            self.categories.get(place, []),
            self.meaning(place),
        )
        column = frames.plain_column(column)
        is_bare = (
            kind is not Kind.CATEGORY and not is_read and values.kind_of(column) is Kind.NUMBER
        )
        if self.source and not is_read:
            column = restore_missing_level(column, levels, place in self.flagged)
            column = self.source.retype(column, kind, levels, meaning)
        elif kind is Kind.TRUTH and not is_bare:
            column = Source([]).retype(column, kind, levels, meaning)  # It may say yes and no.
        if kind is Kind.CATEGORY:
            return column, values.read_codes(
                column, self._level_indexes[place], meaning.pooled_share
            )
        if kind is Kind.DATE:
            return column, values.read_days(column, meaning)
        numbers = values.read_amounts(column, meaning) if is_bare else values.read_numbers(column)
        return column, numbers

    def _indicators(self, coded: Array) -> sparse.csr_array:
        """A 0/1 column for each level. A missing or an unseen value has a 0 in all of them."""
        sizes = np.array([len(levels) for levels in self.categories.values()])
        codes = coded[:, list(self.categories)]
        is_known = codes >= 0
        columns = (codes + (sizes.cumsum() - sizes))[is_known].astype(np.int64)
        row_starts = np.concatenate([[0], is_known.sum(axis=1).cumsum()])
        shape = (len(coded), sizes.sum())
        return sparse.csr_array((np.ones(len(columns)), columns, row_starts), shape=shape)

    def warn_of_new_missing(self, missing: Array, treatment: str) -> None:
        """Warn of missing values in columns that had none in training.

        Parameters
        ----------
        missing : ndarray of int
            The columns that hold a NaN.
        treatment : str
            What becomes of such a value, to follow "Each" in the message.
        """
        new = np.setdiff1d(missing, self.flagged) if missing.size else missing
        if new.size:
            labels = self.labels
            warn(
                "X has missing values in columns that had none in training: "
                f"{listed([labels[column] for column in new])}. Each {treatment}."
            )


def _derive(derived: Derived, coded: Array, read: dict[int, pd.Series]) -> Array:
    if isinstance(derived, Cross):
        return derived.of_codes(coded)
    places, texts = pd.factorize(read[derived.column])
    return derived.of_texts([*map(str, texts), ""])[places]


def _kind_in_file(cells: Cells, kind: Kind) -> Kind:
    """A file may give numbers for dates, and to a model from Python, yes and no for numbers."""
    found = Kind(cells.kind())
    if found is Kind.TRUTH and kind is Kind.NUMBER:
        return found
    return Kind.NUMBER if found is Kind.NUMBER and not cells.meaning.date_format else kind


def _check_labels(trained: tuple[Hashable, ...], given: tuple[Hashable, ...]) -> None:
    """scikit-learn compares only names that are text. pandas' default labels say nothing."""
    default = tuple(range(len(trained)))
    if given not in (trained, default) and (trained != default or set(given) == set(default)):
        raise ValueError(
            f"X must have the columns {listed(trained)} in that order, as in fit, but has "
            f"{listed(given)}"
        )
