"""A fitted model whose outputs are links, from the user's table to its answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from shoal._checks import Array
from shoal._estimator import Fitted
from shoal.exporting.plan import TablePlan
from shoal.losses import Link
from shoal.rows.base import Block
from shoal.rows.opening import answer, open_rows
from shoal.supervised.arguments import read_link_part
from shoal.supervised.examples import check_link_parts, refuse_sparse
from shoal.supervised.intervals import Intervals, Query
from shoal.supervised.members import Member
from shoal.supervised.novelty import warn_of_far_values
from shoal.supervised.scores import score
from shoal.supervised.target_coding import TargetCoding
from shoal.tables.axes import Term
from shoal.tables.frames import TableLike
from shoal.tables.missing import columns_with_missing
from shoal.tables.schema import Schema
from shoal.tables.targets import spelt_as_classes


class Inputs(NamedTuple):
    """Rows to predict, once they have been read."""

    coded: Array
    exposures: Array | None
    offsets: Array | None

    def known_parts(self) -> dict[str, Array]:
        """What each of the two adds to the link, if it is there."""
        with np.errstate(divide="ignore"):
            logs = None if self.exposures is None else np.log(self.exposures)
        both = {"exposure": logs, "offset": self.offsets}
        return {name: part for name, part in both.items() if part is not None}


class FittedLinks(Fitted, ABC):
    """Two classes have one output, the second's log odds.

    Each answer takes the user's table, and as `given`, any exposure and offset that came with it.
    """

    schema: Schema
    targets: TargetCoding
    intercept: Array  # for each output
    has_exposure: bool  # whether the fit was given one
    has_offset: bool
    intervals: Intervals | None  # for a regressor

    @property
    @abstractmethod
    def ranges(self) -> tuple[Array, Array, Array]:
        """The numbers and dates that varied, their lowest and highest values, and their limits."""

    @abstractmethod
    def novelty(self, coded: Array) -> Array:
        """The variance that each row's new levels, new gaps and far values add to its link."""

    @abstractmethod
    def unit_links(self, coded: Array, n_threads: int) -> Array:
        """Rows by outputs, for an exposure of 1 and an offset of 0."""

    @abstractmethod
    def plan(self) -> TablePlan: ...

    @abstractmethod
    def contributions(self, block: Block) -> tuple[Array, Sequence[Hashable]]:
        """Rows by outputs by the parts of the link, and their names. The intercept comes first."""

    @abstractmethod
    def curves(self) -> list[tuple[str, Term, Array]]:
        """The name, the term and the nodes' shares of the rows, for the table's own columns."""

    @property
    def has_log_link(self) -> bool:
        return self.targets.loss.link is Link.LOG

    @property
    def classes(self) -> Array | None:
        return self.targets.classes

    def plan_of(self, intercept: Array, *members: Member) -> TablePlan:
        plan = TablePlan(self.schema, intercept, [], self.targets.loss.link, self.classes)
        for member in members:
            plan = member.added_to(plan)
        return plan.with_link_parts(has_exposure=self.has_exposure, has_offset=self.has_offset)

    def read(self, block: Block) -> Inputs:
        refuse_sparse(block.X)
        coded = self.schema.code(block.X)
        refuse_sparse(coded)
        exposures, offsets = (
            read_link_part(role, block, self.schema, len(coded), is_needed=is_needed)
            for role, is_needed in (("exposure", self.has_exposure), ("offset", self.has_offset))
        )
        check_link_parts(
            self.targets, has_exposure=exposures is not None, has_offset=offsets is not None
        )
        missing = columns_with_missing(coded[:, : self.schema.n_columns])
        self.schema.warn_of_new_missing(missing, "has the column's mean effect")
        columns, trained, limits = self.ranges
        ends = np.array([np.fmin.reduce(coded), np.fmax.reduce(coded)])[:, columns]
        warn_of_far_values(self.schema, columns, ends, trained, limits)
        return Inputs(coded, exposures, offsets)

    def links(self, rows: Inputs, n_threads: int) -> Array:
        """Rows by outputs."""
        links = self.unit_links(rows.coded, n_threads)
        for part in rows.known_parts().values():
            links += part[:, None]
        return links

    def predict(self, X: TableLike, n_threads: int | None, **given: TableLike) -> Array:
        return self._answer(self._predictions, X, n_threads, given)

    def predict_proba(self, X: TableLike, n_threads: int | None, **given: TableLike) -> Array:
        return self._answer(_probabilities, X, n_threads, given)

    def decision_function(self, X: TableLike, n_threads: int | None, **given: TableLike) -> Array:
        return self._answer(_decisions, X, n_threads, given)

    def explain(self, X: TableLike, n_threads: int | None, **given: TableLike) -> pd.DataFrame:
        """The `contributions`. With many classes, each row of X has one for each class."""

        def explained(block: Block) -> list[tuple[Array, Sequence[Hashable], object]]:
            return [(*self.contributions(block), getattr(block.X, "index", None))]

        found = open_rows(X, n_threads=n_threads, **given).sum(explained)
        parts = np.concatenate([own for own, *_ in found]) if len(found) > 1 else found[0][0]
        indexes = [index for *_, index in found if isinstance(index, pd.Index)]
        index = indexes[0].append(indexes[1:]) if indexes else pd.RangeIndex(len(parts))
        n_rows, n_outputs, n_parts = parts.shape
        if n_outputs > 1:
            levels = [index.get_level_values(k).repeat(n_outputs) for k in range(index.nlevels)]
            classes = pd.Index(np.tile(np.asarray(self.classes), n_rows), name="class")
            index = pd.MultiIndex.from_arrays([*levels, classes])
        return pd.DataFrame(parts.reshape(-1, n_parts), index, found[0][1], copy=False)

    def quantiles(
        self, X: TableLike, shares: Array, n_threads: int | None, **given: TableLike
    ) -> Array:
        """Rows by two quantiles of a regression's target."""

        def bounds(block: Block) -> Array:
            assert self.intervals
            rows, groups = self.read(block), self.schema.group_column
            coded = rows.coded
            query = Query(
                coded,
                self.links(rows, block.n_threads)[:, 0],
                np.ones(len(coded)) if rows.exposures is None else rows.exposures,
                self.novelty(coded),
                np.zeros(len(coded), bool) if groups is None else coded[:, groups] >= 0,
            )
            return self.intervals.bounds(query, shares)

        return answer(bounds, X, empty=np.empty((0, 2)), n_threads=n_threads, **given)

    def score(
        self,
        X: TableLike,
        y: TableLike,
        sample_weight: TableLike,
        n_threads: int | None,
        **given: TableLike,
    ) -> float:
        """The accuracy, or for a regression, R squared."""

        def compare(block: Block) -> tuple[Array, Array]:
            predicted = self._predictions(self.links(self.read(block), block.n_threads))
            return spelt_as_classes(block.y, self.classes, self.schema.source), predicted

        has_classes = self.classes is not None
        return score(
            compare, X, y, sample_weight, has_classes=has_classes, n_threads=n_threads, **given
        )

    def _predictions(self, links: Array) -> Array:
        if self.classes is None:
            return self.targets.loss.link.predictions(links[:, 0])
        likeliest = links.argmax(axis=1) if links.shape[1] > 1 else (links[:, 0] > 0).astype(int)
        return self.classes[likeliest]

    def _answer(
        self,
        convert: Callable[[Array], Array],
        X: TableLike,
        n_threads: int | None,
        given: dict[str, TableLike],
    ) -> Array:
        """For a Dask collection, the links are converted lazily."""

        def converted(block: Block) -> Array:
            return convert(self.links(self.read(block), block.n_threads))

        empty = convert(np.empty((0, len(self.intercept))))
        return answer(converted, X, empty=empty, n_threads=n_threads, **given)


def _decisions(links: Array) -> Array:
    return links if links.shape[1] > 1 else links[:, 0]


def _probabilities(links: Array) -> Array:
    return softmax(links, axis=1) if links.shape[1] > 1 else expit(np.hstack([-links, links]))
