"""A fitted additive model, from the user's table to the links of its predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Self

import numpy as np
from scipy.stats import qmc

from shoal._checks import Array, State
from shoal._state import plain, rebuilt
from shoal.additive.purity import masses_of_axes, purified
from shoal.exporting.plan import TablePlan
from shoal.rows.base import Block
from shoal.supervised.intervals import Intervals
from shoal.supervised.links import FittedLinks
from shoal.supervised.novelty import novelty_variances
from shoal.supervised.target_coding import TargetCoding
from shoal.tables.axes import CYCLES, Axis, NumberAxis, Term
from shoal.tables.derived import Score
from shoal.tables.schema import Schema
from shoal.tables.terms import Layout, TermSum, side_by_side, sum_of_terms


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
    edfs: Array  # each term's effective degrees of freedom
    has_exposure: bool
    has_offset: bool
    intervals: Intervals | None = None

    @cached_property
    def ranges(self) -> tuple[Array, Array, Array]:
        """The numbers and dates that varied, their lowest and highest values, and their limits.

        A value is far once it passes its column's range by the width of that range.
        """
        curves = [term.axes[0] for term in self.terms if len(term.axes) == 1]
        axes = [a for a in curves if isinstance(a, NumberAxis) and a.n_values > 1 and not a.cycle]
        axes = [axis for axis in axes if axis.column < self.schema.n_columns]
        ends = np.reshape([axis.knots[[0, -1]] for axis in axes], (-1, 2)).T
        with np.errstate(over="ignore"):
            limits = ends + 1.001 * (ends - ends[::-1])
        return np.array([axis.column for axis in axes], int), ends, limits

    @cached_property
    def shown(self) -> list[Term]:
        """The terms as users see them. They differ from `terms` only under `monotonic_cst`."""
        return purified(self.terms, masses_of_axes(self.masses))[0]

    @cached_property
    def parts(self) -> dict[str, list[int]]:
        """The places of the terms under each name. A score has a term for each output.

        No name is that of another part of the link.
        """
        taken = {"intercept", "exposure"} if self.has_log_link else {"intercept"}
        taken |= {"offset"} if self.has_offset else set()
        parts: dict[str, list[int]] = {}
        name = ""
        for place, term in enumerate(self.terms):
            if self.schema.origins.get(term.axes[0].column, (None, 0))[1]:
                parts[name].append(place)
                continue
            name = wanted = " × ".join(map(self.name_of, term.axes))
            number = 1
            while name in taken or name in parts:
                number += 1
                name = f"{wanted} ({number})"
            parts[name] = [place]
        return parts

    @property
    def names(self) -> list[str]:
        return list(self.parts)

    def name_of(self, axis: Axis) -> str:
        names = self.schema.names
        sources = self.schema.sources_of(axis.column)
        name = " × ".join(
            f"x{column}" if names is None else str(names[column]) for column in sources
        )
        if axis.column in self.schema.origins:
            return f"{name} ({self.schema.origins[axis.column][0].title})"
        return f"{name} ({CYCLES[axis.cycle].title})" if axis.cycle else name

    def score_of(self, place: int) -> Score | None:
        """The words or the cross of the term in this place, if it has them."""
        derived, _ = self.schema.origins.get(self.terms[place].axes[0].column, (None, 0))
        return derived if isinstance(derived, Score) else None

    @property
    def n_parameters(self) -> int:
        return len(self.intercept) + sum(term.table.size for term in self.terms)

    def novelty(self, coded: Array) -> Array:
        return novelty_variances(coded, self.schema, self.shown, self.masses, self.errors)

    @cached_property
    def _sum(self) -> TermSum:
        return TermSum(self.terms)

    def unit_links(self, coded: Array, n_threads: int) -> Array:
        return self._sum(coded, n_threads) + self.intercept

    def plan(self) -> TablePlan:
        return self.plan_of(np.zeros_like(self.intercept), self)

    def added_to(self, plan: TablePlan) -> TablePlan:
        intercept, terms = plan.intercept + self.intercept, plan.terms + self.terms
        return replace(plan, intercept=intercept, terms=terms)

    def weighted(self, weight: float, of_columns: Mapping[int, float] | None = None) -> Self:
        """A known group's lead over a new one keeps its full size.

        A term with one of the columns in `of_columns` gets that column's weight instead.
        """
        terms, own = [], of_columns or {}
        for term in self.terms:
            table = next((own[a.column] for a in term.axes if a.column in own), weight) * term.table
            if term.axes[0].column == self.schema.group_column:  # Its last node is a new group's.
                table = term.table - (1 - weight) * term.table[:, -1:]
            terms.append(Term(term.axes, table))
        return replace(self, intercept=weight * self.intercept, terms=terms)

    def shapley_values(self, locate: Callable[[Axis], Array], n_rows: int) -> tuple[Array, Array]:
        """The mean link, and rows by outputs by coded columns, were the columns independent.

        `locate` gives the rows' positions on an axis. Each column of a pure pair has half of it.
        """
        terms, means = purified(self.terms, masses_of_axes(self.masses))
        found = np.zeros((self.schema.n_coded, n_rows, len(self.intercept)))
        for term in terms:
            layout, positions = Layout.of([term.axes], term.axes), tuple(map(locate, term.axes))
            share = layout.evaluate(side_by_side([term]), positions, n_rows, 1).T / len(term.axes)
            for axis in term.axes:
                found[axis.column] += share
        return self.intercept + means, np.moveaxis(found, 0, -1)

    def drawn(self, count: int, rng: np.random.Generator) -> dict[tuple[int, str | None], Array]:
        """Sobol's points in the training distribution of each column, by the column and cycle."""
        # The draws follow the columns' values, and not their order in the table.
        curves = [own for own in self.masses if len(own.axes) == 1]
        curves.sort(key=lambda own: own.table.ravel()[:99].round(9).tolist())
        sobol = qmc.Sobol(min(len(curves), qmc.Sobol.MAXDIM), rng=rng)
        points, found = sobol.random_base2((count - 1).bit_length())[:count], {}
        for curve, shares in zip(curves, cycle(points.T)):
            (axis,), below = curve.axes, curve.table[0].cumsum()
            nodes = np.searchsorted(below, below[-1] * shares, "right")
            found[axis.column, axis.cycle] = axis.node_values[nodes]
        return found

    def contributions(self, block: Block) -> tuple[Array, list[str]]:
        rows = self.read(block)
        known = rows.known_parts()
        names = ["intercept", *self.parts, *known]
        found = np.empty((len(rows.coded), len(self.intercept), len(names)))
        found[..., 0] = self.intercept
        for place, own in enumerate(self.parts.values(), start=1):
            terms = [self.shown[k] for k in own]
            found[..., place] = sum_of_terms(terms, rows.coded, block.n_threads)
        for place, part in enumerate(known.values(), start=1 + len(self.parts)):
            found[:, 0, place] = part
        return found, names

    def curves(self) -> list[tuple[str, Term, Array]]:
        return [
            (name, self.shown[place], self.masses[place].table[0])
            for name, (place, *_) in self.parts.items()
            if len(axes := self.terms[place].axes) == 1 and axes[0].column < self.schema.n_columns
        ]

    def importances(self) -> Array:
        return importances(self.shown, self.masses)

    def attributes(self) -> dict[str, object]:
        found = self.schema.attributes()
        if self.classes is not None:
            found["classes_"] = self.classes
        by_column = np.zeros(self.schema.n_columns)
        for term, importance in zip(self.terms, self.importances(), strict=True):
            for axis in term.axes:
                sources = list(self.schema.sources_of(axis.column))
                by_column[sources] += importance / len(term.axes) / len(sources)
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
            "axes": plain(axes),
            "terms": terms,
            "freedoms": self.edfs,
            "has_exposure": self.has_exposure,
            "has_offset": self.has_offset,
            "intervals": plain(self.intervals),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        axes = rebuilt(list[Axis], state["axes"])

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
            edfs=state["freedoms"],
            has_exposure=state["has_exposure"],
            has_offset=state["has_offset"],
            intervals=rebuilt(Intervals | None, state["intervals"]),
        )


def importances(terms: list[Term], masses: list[Term]) -> Array:
    """The mean size of each centred term's effect on the training rows, and on the outputs."""
    sizes = [(abs(term.table) * mass.table).sum() for term, mass in zip(terms, masses, strict=True)]
    return np.array(sizes) / len(terms[0].table)
