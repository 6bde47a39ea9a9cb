"""A fitted blend, from the user's table to the links of its predictions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array, State
from shoal.additive.estimators import AdditiveClassifier, AdditiveRegressor
from shoal.additive.fitted import FittedLinks, FittedTerms
from shoal.blend.members import Members
from shoal.exporting.plan import TablePlan
from shoal.supervised.intervals import Intervals, intervals_from_state, intervals_to_state
from shoal.supervised.targets import TargetCoding
from shoal.tables.axes import Term
from shoal.tables.schema import Schema
from shoal.tables.terms import sum_of_terms


@dataclass(frozen=True)
class FittedBlend(FittedLinks):
    """With s for the additive model's share, the link of a prediction for one unit of exposure is

    sharpness * (s * the additive model's link + (1 - s) * stretch * the members' mean) + offset

    except that a known group's lead over a new one counts in full: the members do not read groups.
    """

    schema: Schema
    terms: FittedTerms
    members: Members | None  # None for a table that is too small for them
    additive_share: float
    sharpness: float
    stretch: float
    offset: float
    losses: dict[str, float]  # on held-out rows, of each part and of the blend
    intervals: Intervals | None = None  # for a regressor

    @classmethod
    def of_terms_alone(cls, terms: FittedTerms, loss: float) -> Self:
        losses = {"additive": loss, "networks": np.nan, "blend": loss}
        return cls(terms.schema, terms, None, 1.0, 1.0, 1.0, 0.0, losses, terms.intervals)

    @property
    def targets(self) -> TargetCoding:  # type: ignore[override]
        return self.terms.targets

    @property
    def n_outputs(self) -> int:
        return self.terms.n_outputs

    @property
    def additive_terms(self) -> FittedTerms:
        return self.terms

    @cached_property
    def additive(self) -> AdditiveClassifier | AdditiveRegressor:
        loss = self.targets.loss
        model = AdditiveRegressor() if self.classes is None else AdditiveClassifier()
        if self.classes is None:
            model.set_params(loss=loss.name, **loss.parameters)
        return model._adopt(replace(self.terms, schema=self.schema))

    def unit_links(self, coded: Array, n_threads: int) -> Array:
        links = sum_of_terms(self._weighed_terms, coded, n_threads) + self._intercept
        if self.members:
            links += self._members_factor * self.members.mean_outputs(coded, n_threads)
        return links

    def plan(self) -> TablePlan:
        plan = TablePlan(
            schema=self.schema,
            intercept=self._intercept,
            terms=self._weighed_terms,
            link=self.targets.loss.link,
            classes=self.classes,
            networks=self.members.plans(self._members_factor) if self.members else [],
        )
        terms = self.terms
        return plan.with_link_parts(has_exposure=terms.has_exposure, has_offset=terms.has_offset)

    @property
    def _intercept(self) -> Array:
        return self.sharpness * self.additive_share * self.terms.intercept + self.offset

    @cached_property
    def _weighed_terms(self) -> list[Term]:
        factor, weighed = self.sharpness * self.additive_share, []
        for term in self.terms.terms:
            table = factor * term.table
            if term.axes[0].column == self.schema.group_column:  # Its last node is a new group's.
                table = term.table - (1 - factor) * term.table[:, -1:]
            weighed.append(Term(term.axes, table))
        return weighed

    @property
    def _members_factor(self) -> float:
        return self.sharpness * (1 - self.additive_share) * self.stretch

    def attributes(self) -> dict[str, object]:
        found = self.schema.attributes()
        if self.classes is not None:
            found["classes_"] = self.classes
        n_parameters = self.terms.n_parameters + (self.members.n_parameters if self.members else 0)
        return found | {
            "additive_": self.additive,
            "additive_share_": self.additive_share,
            "n_parameters_": n_parameters,
        }

    def to_state(self) -> State:
        return replace(self.terms, schema=self.schema).to_state() | {
            "blend": {
                "members": self.members.to_state() if self.members else None,
                "additive_share": self.additive_share,
                "sharpness": self.sharpness,
                "stretch": self.stretch,
                "offset": self.offset,
                "losses": self.losses,
                "intervals": intervals_to_state(self.intervals),
            }
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        terms, blend = FittedTerms.from_state(state), dict(state["blend"])
        blend["members"] = blend["members"] and Members.from_state(blend["members"])
        blend["intervals"] = intervals_from_state(blend["intervals"])
        return cls(schema=terms.schema, terms=terms, **blend)
