"""A fitted additive model, from the user's table to the links of its predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from shoal._checks import Array, State
from shoal._estimator import Fitted
from shoal.additive.examples import check_link_parts, refuse_sparse
from shoal.additive.purity import masses_of_axes, purified
from shoal.exporting.plan import TablePlan
from shoal.losses import Link
from shoal.rows.base import Block
from shoal.supervised.intervals import Intervals, Query, intervals_from_state, intervals_to_state
from shoal.supervised.novelty import novelty_variances, warn_of_far_values
from shoal.supervised.opening import read_link_part
from shoal.supervised.targets import ClassCoding, TargetCoding
from shoal.tables.axes import CYCLES, Axis, NumberAxis, Term, axis_from_state
from shoal.tables.missing import columns_with_missing
from shoal.tables.schema import Schema
from shoal.tables.terms import sum_of_terms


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
    """A model whose outputs are the links of its predictions. Two classes have one output."""

    schema: Schema
    targets: TargetCoding
    intervals: Intervals | None

    @property
    @abstractmethod
    def additive_terms(self) -> "FittedTerms":
        """The model itself, or its additive part."""

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @abstractmethod
    def unit_links(self, coded: Array, n_threads: int) -> Array:
        """Rows by outputs, for an exposure of 1 and an offset of 0."""

    @abstractmethod
    def plan(self) -> TablePlan: ...

    @property
    def has_log_link(self) -> bool:
        return self.targets.loss.link is Link.LOG

    @property
    def classes(self) -> Array | None:
        return self.targets.classes if isinstance(self.targets, ClassCoding) else None

    def read(self, block: Block) -> Inputs:
        """The block holds the user's table, and any exposure and offset that came with it."""
        refuse_sparse(block.X)
        coded, terms = self.schema.code(block.X), self.additive_terms
        refuse_sparse(coded)
        exposures, offsets = (
            read_link_part(role, block, self.schema, len(coded), is_needed=is_needed)
            for role, is_needed in (("exposure", terms.has_exposure), ("offset", terms.has_offset))
        )
        check_link_parts(
            self.targets, has_exposure=exposures is not None, has_offset=offsets is not None
        )
        self.schema.warn_of_new_missing(columns_with_missing(coded), "has the column's mean effect")
        columns, trained, limits = terms.ranges
        ends = np.array([np.fmin.reduce(coded), np.fmax.reduce(coded)])[:, columns]
        warn_of_far_values(self.schema, columns, ends, trained, limits)
        return Inputs(coded, exposures, offsets)

    def links(self, rows: Inputs, n_threads: int) -> Array:
        """Rows by outputs."""
        links = self.unit_links(rows.coded, n_threads)
        for part in rows.known_parts().values():
            links += part[:, None]
        return links

    def bounds(self, rows: Inputs, shares: Array, n_threads: int) -> Array:
        """For each row of a regression, these two quantiles of its target."""
        assert self.intervals
        terms, coded, groups = self.additive_terms, rows.coded, self.schema.group_column
        query = Query(
            coded,
            self.links(rows, n_threads)[:, 0],
            np.ones(len(coded)) if rows.exposures is None else rows.exposures,
            novelty_variances(coded, self.schema, terms.shown, terms.masses, terms.errors),
            np.zeros(len(coded), bool) if groups is None else coded[:, groups] >= 0,
        )
        return self.intervals.bounds(query, shares)


@dataclass(frozen=True)
class FittedTerms(FittedLinks):
    """The link of a prediction is the intercept, plus the terms, plus `Inputs.known_parts`.

    Two classes have one output, the second's log odds. The curves come first, in the order of their
    columns, and then the pairs.
    """

    schema: Schema
    targets: TargetCoding
    intercept: Array  # for each output
    terms: list[Term]
    masses: list[Term]  # each node's share of the training rows
    errors: list[Term]  # the standard errors of `shown`
    freedoms: Array  # each term's effective number of parameters
    has_exposure: bool  # whether the fit was given one
    has_offset: bool
    intervals: Intervals | None = None  # for a regressor

    @property
    def additive_terms(self) -> "FittedTerms":
        return self

    @cached_property
    def ranges(self) -> tuple[Array, Array, Array]:
        """The numbers and dates that varied, their lowest and highest values, and their limits.

        A value is far once it passes its column's range by the width of that range.
        """
        curves = [term.axes[0] for term in self.terms if len(term.axes) == 1]
        axes = [a for a in curves if isinstance(a, NumberAxis) and a.n_values > 1 and not a.cycle]
        ends = np.reshape([axis.knots[[0, -1]] for axis in axes], (-1, 2)).T
        with np.errstate(over="ignore"):
            limits = ends + 1.001 * (ends - ends[::-1])
        return np.array([axis.column for axis in axes], int), ends, limits

    @cached_property
    def shown(self) -> list[Term]:
        """The terms as users see them. They differ from `terms` only under `monotonic_cst`."""
        return purified(self.terms, masses_of_axes(self.masses))[0]

    @cached_property
    def names(self) -> list[str]:
        """One for each term. No two are alike, and none is that of another part of the link."""
        taken = {"intercept", "exposure"} if self.has_log_link else {"intercept"}
        taken |= {"offset"} if self.has_offset else set()
        names = []
        for term in self.terms:
            name = wanted = " × ".join(map(self.name_of, term.axes))
            number = 1
            while name in taken:
                number += 1
                name = f"{wanted} ({number})"
            taken.add(name)
            names.append(name)
        return names

    def name_of(self, axis: Axis) -> str:
        names = self.schema.names
        name = f"x{axis.column}" if names is None else str(names[axis.column])
        return f"{name} ({CYCLES[axis.cycle].title})" if axis.cycle else name

    @property
    def n_outputs(self) -> int:
        return len(self.intercept)

    @property
    def n_parameters(self) -> int:
        return self.n_outputs + sum(term.table.size for term in self.terms)

    def unit_links(self, coded: Array, n_threads: int) -> Array:
        return sum_of_terms(self.terms, coded, n_threads) + self.intercept

    def plan(self) -> TablePlan:
        plan = TablePlan(
            self.schema, self.intercept, self.terms, self.targets.loss.link, self.classes
        )
        return plan.with_link_parts(has_exposure=self.has_exposure, has_offset=self.has_offset)

    def importances(self) -> Array:
        return importances(self.shown, self.masses)

    def attributes(self) -> dict[str, object]:
        found = self.schema.attributes()
        if self.classes is not None:
            found["classes_"] = self.classes
        by_column = np.zeros(self.schema.n_columns)
        for term, importance in zip(self.terms, self.importances(), strict=True):
            np.add.at(by_column, [axis.column for axis in term.axes], importance / len(term.axes))
        return found | {
            "term_names_": self.names,
            "intercept_": self.intercept if len(self.intercept) > 1 else float(self.intercept[0]),
            "feature_importances_": by_column / (by_column.sum() or 1),
            "n_parameters_": self.n_parameters,
        }

    def to_state(self) -> State:
        axes = list(dict.fromkeys(axis for term in self.terms for axis in term.axes))
        places = {axis: place for place, axis in enumerate(axes)}
        terms = [
            {
                "axes": [places[axis] for axis in term.axes],
                "table": term.table,
                "masses": masses.table,
                "errors": errors.table,
            }
            for term, masses, errors in zip(self.terms, self.masses, self.errors, strict=True)
        ]
        return {
            "schema": self.schema.to_state(),
            "targets": self.targets.to_state(),
            "intercept": self.intercept,
            "axes": [axis.to_state() for axis in axes],
            "terms": terms,
            "freedoms": self.freedoms,
            "has_exposure": self.has_exposure,
            "has_offset": self.has_offset,
            "intervals": intervals_to_state(self.intervals),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        axes = [axis_from_state(axis) for axis in state["axes"]]

        def terms_of(key: str) -> list[Term]:
            return [
                Term(tuple(axes[place] for place in term["axes"]), term[key])
                for term in state["terms"]
            ]

        return cls(
            schema=Schema.from_state(state["schema"]),
            targets=TargetCoding.from_state(state["targets"]),
            intercept=state["intercept"],
            terms=terms_of("table"),
            masses=terms_of("masses"),
            errors=terms_of("errors"),
            freedoms=state["freedoms"],
            has_exposure=state["has_exposure"],
            has_offset=state["has_offset"],
            intervals=intervals_from_state(state["intervals"]),
        )


def importances(terms: list[Term], masses: list[Term]) -> Array:
    """The mean size of each centred term's effect on the training rows, and on the outputs."""
    sizes = [(abs(term.table) * mass.table).sum() for term, mass in zip(terms, masses, strict=True)]
    return np.array(sizes) / len(terms[0].table)
