"""A fitted additive model, from the user's table to the links of its predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array, State
from shoal._estimator import Fitted
from shoal.additive.examples import read_exposures, refuse_sparse
from shoal.additive.layout import sum_of_terms
from shoal.additive.purity import masses_of_axes, purified
from shoal.additive.scatter import Scatter, scatter_from_state, scatter_to_state
from shoal.exporting.plan import TablePlan
from shoal.losses import Link
from shoal.rows.base import Block
from shoal.rows.targets import ClassCoding, TargetCoding
from shoal.tables.axes import CYCLES, Axis, Term, axis_from_state
from shoal.tables.frames import TableLike
from shoal.tables.missing import columns_with_missing
from shoal.tables.schema import Schema


class FittedLinks(Fitted, ABC):
    """A model whose outputs are the links of its predictions. Two classes have one output."""

    schema: Schema
    targets: TargetCoding
    scatter: Scatter | None

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @abstractmethod
    def unit_links(self, coded: Array, n_threads: int) -> Array:
        """Rows by outputs, for an exposure of 1."""

    @abstractmethod
    def plan(self) -> TablePlan: ...

    @property
    def has_log_link(self) -> bool:
        return self.targets.loss.link is Link.LOG

    @property
    def classes(self) -> Array | None:
        return self.targets.classes if isinstance(self.targets, ClassCoding) else None

    def code(self, X: TableLike) -> Array:
        refuse_sparse(X)
        coded = self.schema.code(X)
        refuse_sparse(coded)
        self.schema.warn_of_new_missing(columns_with_missing(coded), "has the column's mean effect")
        return coded

    def read(self, block: Block) -> tuple[Array, Array | None]:
        """The coded rows and the exposures of a block, whose y is the user's exposure or None."""
        coded = self.code(block.X)
        if block.y is None:
            return coded, None
        return coded, read_exposures(block.y, len(coded), self.targets.loss)

    def links(self, coded: Array, exposures: Array | None, n_threads: int) -> Array:
        """Rows by outputs."""
        links = self.unit_links(coded, n_threads)
        if exposures is not None:
            with np.errstate(divide="ignore"):
                links += np.log(exposures)[:, None]
        return links


@dataclass(frozen=True)
class FittedTerms(FittedLinks):
    """The link of a prediction is the intercept, plus the terms, plus the exposure's logarithm.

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
    scatter: Scatter | None = None  # for a regressor

    @cached_property
    def shown(self) -> list[Term]:
        """The terms as users see them. They differ from `terms` only under `monotonic_cst`."""
        return purified(self.terms, masses_of_axes(self.masses))[0]

    @cached_property
    def names(self) -> list[str]:
        """One for each term. No two are alike, and none is "intercept" or "exposure"."""
        taken = {"intercept", "exposure"} if self.has_log_link else {"intercept"}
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
        link = self.targets.loss.link
        return TablePlan(self.schema, self.intercept, self.terms, link, self.classes)

    def importances(self) -> Array:
        """The mean size of each term's effect on the training rows, and on the outputs."""
        sizes = [
            (abs(term.table) * mass.table).sum()
            for term, mass in zip(self.shown, self.masses, strict=True)
        ]
        return np.array(sizes) / len(self.intercept)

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
            "scatter": scatter_to_state(self.scatter) if self.scatter else None,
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
            scatter=scatter_from_state(state["scatter"]) if state["scatter"] else None,
        )
