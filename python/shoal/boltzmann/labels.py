"""From the user's classes or label sets to the machine's output units, and back."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from shoal._checks import Array, refuse_entries
from shoal.boltzmann.truth_tables import as_bits
from shoal.rows.base import Block, Rows, SomeBlock
from shoal.rows.coding import learn_classes
from shoal.tables import spins
from shoal.tables.frames import TableLike, as_container
from shoal.tables.source import Source
from shoal.tables.targets import as_array, read_targets

MOST_OUTPUTS = 1024


@dataclass(frozen=True)
class LabelCoding:
    """One unit for two classes, a one-of-K group for more, or a unit for each label of a matrix."""

    values: Array  # the classes, or for each label, its values for off and on
    names: list[Hashable] | None = None  # of a DataFrame's labels

    @classmethod
    def learn(cls, rows: Rows[SomeBlock]) -> tuple["LabelCoding", Rows[SomeBlock]]:
        """The coding, and the rows with y as a vector of classes or a matrix of labels."""
        names = rows.sum(_label_names, join=lambda first, _: first)
        given, rows = rows, rows.map(_read_labels)
        n_axes, are_bits = rows.sum(_kind_of_labels, join=min)
        if n_axes == 1:
            coding = cls(learn_classes(rows))
        elif are_bits:
            coding = cls(_two_numbers(rows, names), names)
        else:
            coding = cls(_two_values(given), names)
        if coding.n_outputs > MOST_OUTPUTS:
            raise ValueError(
                f"y may hold at most {MOST_OUTPUTS:,} classes or labels, not {coding.n_outputs:,}"
            )
        return coding, rows

    @property
    def is_matrix(self) -> bool:
        return self.values.ndim == 2

    @property
    def one_of_k(self) -> bool:
        return not self.is_matrix and len(self.values) > 2

    @property
    def n_outputs(self) -> int:
        return len(self.values) if self.is_matrix or self.one_of_k else 1

    def spins(self, y: Array) -> Array:
        """The output units' values for training rows, as -1.0 and 1.0."""
        if not self.is_matrix:
            return np.where(y[:, None] == self.values[-self.n_outputs :], 1.0, -1.0)
        if _may_be_bits(y) and (self.values[:, 1] == 1).all():
            return np.where(y == 1, 1.0, -1.0)
        found = self._read_texts(y, self.values)
        refuse_entries("y", found, found == 0, "give every label")
        return found.astype(float)

    def labels(self, is_on: Array) -> Array:
        """From a boolean matrix to y's own values."""
        return np.where(is_on, self.values[:, 1], self.values[:, 0])

    def partial_spins(
        self, name: str, labels: TableLike, n_rows: int, source: Source | None
    ) -> Array:
        """Rows by labels, with 0 where `labels` has NaN. One row serves for all.

        A model from a command also takes the labels by the names and the words of its file.
        """
        shape = n_rows, self.n_outputs
        if labels is None:
            return np.broadcast_to(np.int8(0), shape)
        if not self.is_matrix:
            raise ValueError(f"{name} is for a model fitted to a matrix of labels, not to classes")
        is_one_row = isinstance(labels, Mapping | pd.Series)
        table = pd.DataFrame([dict(labels)]) if is_one_row else as_container(labels)
        if isinstance(table, pd.DataFrame):
            table = self._in_order(name, table, source)
        array = np.array(as_array(table), ndmin=2)
        if array.shape not in (shape, (1, self.n_outputs)):
            raise ValueError(
                f"{name} must have shape {shape}, or be one row, but has shape {array.shape}"
            )
        if array.dtype.kind not in "biuf" or self.values.dtype.kind not in "biuf":
            pairs = source.labels if source and source.labels else self.values
            return np.broadcast_to(self._read_texts(array, pairs), shape)
        numbers = array.astype(float)
        is_off, is_on = numbers == self.values[:, 0], numbers == self.values[:, 1]
        is_wrong = ~(is_off | is_on | np.isnan(numbers))
        refuse_entries(name, numbers, is_wrong, "hold y's two values or NaN")
        return np.broadcast_to(is_on.astype(np.int8) - is_off, shape)

    def _in_order(self, name: str, frame: pd.DataFrame, source: Source | None) -> pd.DataFrame:
        """A column for each label. Those that the frame lacks are NaN."""
        if self.names is None and set(frame.columns) <= set(range(self.n_outputs)):
            return frame.reindex(columns=range(self.n_outputs))
        names = self.names or (source.targets if source else None)
        if names is None or list(frame.columns) == names:
            return frame
        for column in frame.columns:
            if column not in names:
                raise ValueError(f"{name} has a column {column!r}, which is not a label")
        return frame.reindex(columns=names)

    def _read_texts(self, table: Array, pairs: Sequence[Sequence[object]] | Array) -> Array:
        words = {place: spins.words_for(off, on) for place, (off, on) in enumerate(pairs)}
        return spins.read_spins(table, words, self.names or range(self.n_outputs))


def _label_names(block: Block) -> list[Hashable] | None:
    return list(block.y.columns) if hasattr(block.y, "columns") else None


def _read_labels(block: SomeBlock) -> SomeBlock:
    labels = read_targets("y", block.y, len(block), allow_matrix=True)
    return block.having(y=column_or_1d(labels, warn=True) if labels.shape[1:] == (1,) else labels)


def _kind_of_labels(block: Block) -> tuple[int, bool]:
    return block.y.ndim, _may_be_bits(block.y)


def _may_be_bits(y: Array) -> bool:
    return y.dtype.kind in "biuf" and bool(y.min() >= -1 and y.max() <= 1)


def _two_numbers(rows: Rows, names: list[Hashable] | None) -> Array:
    def ends(block: Block) -> list[Array]:
        as_bits("y", pd.DataFrame(block.y, columns=names))  # It refuses a third value.
        return [block.y.min(axis=0), block.y.max(axis=0)]

    all_ends = np.array(rows.sum(ends))
    as_bits("y", pd.DataFrame(all_ends, columns=names))  # The blocks must agree on off's value.
    low = all_ends.min(axis=0)
    # A label that is always on takes its other value from the rest.
    off = np.where(low == 1, min(low.min(), 0), low)
    return np.column_stack([off, np.ones(len(off))]).astype(all_ends.dtype)


def _two_values(given: Rows) -> Array:
    """Each label's first spellings of off and on. It is read as `IsingModel` reads a column."""
    spellings = given.sum(_spellings_of_labels, join=spins.join_spellings)
    words = spins.learn_words(spellings)
    values = np.empty((len(spellings), 2), object)
    for place, own in enumerate(column.first for column in spellings):
        signs = spins.signs_of(words.get(place))
        # A value that a label never takes is spelt as in the other labels, or else as 0 or 1.
        by_sign: dict[int | None, object] = {-1: 0, 1: 1}
        if not own.keys() <= signs.keys() or len(own) < 2:
            for other in spellings:
                by_sign |= {signs.get(level): text for level, text in other.first.items()}
        by_sign |= {signs.get(level): text for level, text in own.items()}
        values[place] = by_sign[-1], by_sign[1]
    are_numbers = all(isinstance(value, Real) for value in values.flat)
    return np.array(values.tolist()) if are_numbers else values


def _spellings_of_labels(block: Block) -> list[spins.Spellings]:
    return spins.find_spellings(spins.as_spin_table(block.y))
