"""A fitted blend, from the user's table to the links of its predictions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array, State
from shoal._state import plain, rebuilt
from shoal.additive.member import FittedTerms, as_estimator
from shoal.exporting.plan import TablePlan
from shoal.neural.member import Ensemble
from shoal.supervised.decoding import reported_metric
from shoal.supervised.intervals import Intervals
from shoal.supervised.links import FittedLinks
from shoal.supervised.members import Member
from shoal.tables.schema import Schema


@dataclass(frozen=True)
class FittedBlend(FittedLinks):
    """With s for the additive model's share, the link of a prediction for one unit of exposure is

    (s * the additive model's link + (1 - s) * target_scale * the networks' mean) / T + constant

    except that a known group's lead over a new one counts in full: the networks do not read groups.
    """

    schema: Schema
    terms: FittedTerms
    networks: Ensemble | None  # None for a table that is too small for them
    share: float
    inverse_temperature: float  # 1 / T, which calibrates a classifier
    target_scale: float
    constant: float
    losses: dict[str, float]  # on held-out rows, of each member and of the blend
    intervals: Intervals | None = None

    def __post_init__(self) -> None:
        """The additive model stands for the blend in all but its links."""
        for name in ("targets", "intercept", "has_exposure", "has_offset"):
            object.__setattr__(self, name, getattr(self.terms, name))

    @classmethod
    def of_terms_alone(cls, terms: FittedTerms, loss: float) -> Self:
        losses = {"additive": loss, "networks": np.nan, "blend": loss}
        return cls(terms.schema, terms, None, 1.0, 1.0, 1.0, 0.0, losses, terms.intervals)

    @property
    def metric(self) -> str:
        """What the `losses` are."""
        return reported_metric(self.targets.loss)

    @property
    def ranges(self) -> tuple[Array, Array, Array]:
        return self.terms.ranges

    def novelty(self, coded: Array) -> Array:
        return self.terms.novelty(coded)

    @cached_property
    def members(self) -> list[Member]:
        """With their weights, so that their links add up to the blend's, less its constant."""
        scale = self.inverse_temperature
        members: list[Member] = [self.terms.weighted(scale * self.share)]
        if self.networks:
            members.append(self.networks.weighted(scale * (1 - self.share) * self.target_scale))
        return members

    def unit_links(self, coded: Array, n_threads: int) -> Array:
        first, *others = (member.unit_links(coded, n_threads) for member in self.members)
        return sum(others, first + self.constant)

    def plan(self) -> TablePlan:
        return self.plan_of(np.full(len(self.intercept), self.constant), *self.members)

    @cached_property
    def _additive(self) -> object:
        return as_estimator(replace(self.terms, schema=self.schema))

    def attributes(self) -> dict[str, object]:
        found = self.schema.attributes()
        if self.classes is not None:
            found["classes_"] = self.classes
        return found | {
            "additive_": self._additive,
            "additive_share_": self.share,
            "n_parameters_": sum(member.n_parameters for member in self.members),
        }

    def to_state(self) -> State:
        return replace(self.terms, schema=self.schema).to_state() | {
            "blend": {
                "members": plain(self.networks),
                "additive_share": self.share,
                "sharpness": self.inverse_temperature,
                "stretch": self.target_scale,
                "offset": self.constant,
                "losses": self.losses,
                "intervals": plain(self.intervals),
            }
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        terms, blend = FittedTerms.from_state(state), state["blend"]
        return cls(
            schema=terms.schema,
            terms=terms,
            networks=blend["members"] and Ensemble.from_state(blend["members"]),
            share=blend["additive_share"],
            inverse_temperature=blend["sharpness"],
            target_scale=blend["stretch"],
            constant=blend["offset"],
            losses=blend["losses"],
            intervals=rebuilt(Intervals | None, blend["intervals"]),
        )
