"""Reads the user's times, values, weights and groups as the points of a series."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shoal._checks import Array, check_finite, check_sample_weight
from shoal._text import listed
from shoal._warnings import warn
from shoal.signals.clocks import DAYS, clock_of
from shoal.signals.series import MOST_GROUPS, are_codes, without_copies
from shoal.signals.times import Origin, middle, since
from shoal.tables import frames
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema
from shoal.tables.targets import as_array
from shoal.tables.values import Kind


@dataclass(frozen=True)
class Points:
    """Those that have a value and a weight, in order of time, and without copies."""

    schema: Schema
    clock: str | None
    origin: Origin
    span: float
    times: Array  # from the origin, as shares of the span
    values: Array
    weights: Array
    groups: Array  # each point's place among the `labels`
    labels: Array | None  # None if no groups were given
    has_days: bool  # whether the times are dates or durations

    @classmethod
    def of(cls, X: TableLike, y: TableLike, sample_weight: TableLike, groups: TableLike) -> Self:
        """Whatever else a point without a value holds is ignored."""
        table = frames.as_container(X)
        values, is_used = read_values(y, len(frames.only_column(table)))
        weights = np.ones(len(values))
        if sample_weight is not None:
            given = as_array(sample_weight)
            if given.shape == values.shape:
                given = np.where(is_used, given, 0)
            checked = check_sample_weight(given, len(values))
            weights = weights if checked is None else checked / checked.max()
        is_used &= weights > 1e-100
        if not is_used.any():
            raise ValueError("y must have values at two different times or more")
        if (codes := np.flatnonzero(is_used)[are_codes(values[is_used])]).size:
            warn(f"y holds {values[codes[0]]:.7g}, which is taken for a code for a missing value.")
            is_used[codes] = False
        # Those rows borrow a time, so that a message still counts the rows as the user does.
        rows = np.where(is_used, np.arange(len(values)), is_used.argmax())
        table = table if is_used.all() else frames.take_rows(table, rows)
        schema = Schema.of_times(table)
        times = schema.times(table)[is_used]
        if times.min() == times.max():
            raise ValueError("y must have values at two different times or more")

        codes, labels = np.zeros(len(times), int), None
        if groups is not None:
            codes, labels = pd.factorize(_labels(groups, len(values))[is_used], sort=True)
            if (codes < 0).any():
                raise ValueError(
                    f"groups has no value in row {np.flatnonzero(is_used)[codes.argmin()]}"
                )
            if len(labels) > MOST_GROUPS:
                raise ValueError(f"there are {len(labels):,} groups, and the most is {MOST_GROUPS}")
        are_durations = frames.only_column(table).dtype.kind == "m"
        has_days = schema.kinds[0] is Kind.DATE or are_durations
        origin = middle(times)
        offsets = since(origin, times)
        order, span = np.argsort(offsets, kind="stable"), float(np.ptp(offsets))
        order = order[without_copies(offsets[order], values[is_used][order], codes[order])]
        values, weights = values[is_used][order], weights[is_used][order]
        return cls(
            schema,
            clock_of(X) or (DAYS if are_durations else None),
            origin,
            span,
            offsets[order] / span,
            values,
            weights,
            codes[order],
            labels,
            has_days,
        )

    @property
    def n_groups(self) -> int:
        return 1 if self.labels is None else len(self.labels)


def read_values(y: TableLike, n_times: int) -> tuple[Array, Array]:
    """The values, with 0 for those that are missing, and which of them are known."""
    values = as_array(y)
    if values.shape not in ((n_times,), (n_times, 1)):
        raise ValueError(
            f"y must have one value for each of {n_times} times, not shape {values.shape}"
        )
    values = values.ravel()
    is_known = ~pd.isna(values)
    return check_finite("y", np.where(is_known, values, np.zeros_like(values))), is_known


def read_groups(groups: TableLike, labels: Array | None, n_times: int) -> Array:
    """Each later point's place among a fitted model's `labels`."""
    if labels is None:
        if groups is not None:
            raise ValueError("groups was given, but the model was fitted without any")
        return np.zeros(n_times, int)
    if groups is None:
        raise ValueError(f"groups must give each point one of {listed(labels.tolist())}")
    given = _labels(groups, n_times)
    places = pd.Index(labels).get_indexer(given)
    if (places < 0).any():
        raise ValueError(
            f"groups holds {given[places.argmin()]!r}, which is none of {listed(labels.tolist())}"
        )
    return places


def _labels(groups: TableLike, n_times: int) -> Array:
    """One label may stand for every point."""
    labels = as_array(groups)
    if labels.shape not in ((), (n_times,), (n_times, 1)):
        raise ValueError(
            f"groups must have a label for each of {n_times} times, not {labels.shape}"
        )
    labels = labels.astype(str) if labels.dtype.kind == "S" else labels
    return np.broadcast_to(labels.ravel(), n_times).astype(object)
