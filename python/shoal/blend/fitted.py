"""A fitted blend, from the user's table to the links of its predictions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from shoal._checks import Array, State
from shoal._state import plain, rebuilt
from shoal.additive.member import FittedTerms, as_estimator
from shoal.blend.reasons import Reasons
from shoal.exporting.plan import TablePlan
from shoal.neural.member import Ensemble
from shoal.rows.base import Block
from shoal.supervised.decoding import reported_metric
from shoal.supervised.intervals import Intervals
from shoal.supervised.links import FittedLinks
from shoal.supervised.members import Member
from shoal.tables.axes import Term
from shoal.tables.schema import Schema


@dataclass(frozen=True)
class FittedBlend(FittedLinks):
    """With s for the additive model's share, the link of a prediction for one unit of exposure is

    (s * the additive model's link + (1 - s) * target_scale * the networks' mean) / T + constant

    except that a known group's lead over a new one counts in full: the networks do not read groups.
    Nor do they read a monotone column, whose terms count in full too, before the division by T.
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
    signs: dict[int, int] = field(default_factory=dict)  # of the monotone columns

    def __post_init__(self) -> None:
        """The additive model stands for the blend in all but its links."""
        for name in ("targets", "intercept", "has_exposure", "has_offset"):
            object.__setattr__(self, name, getattr(self.terms, name))

    @classmethod
    def of_terms_alone(cls, terms: FittedTerms, loss: float, signs: dict[int, int]) -> Self:
        losses = {"additive": loss, "networks": np.nan, "blend": loss}
        return cls(terms.schema, terms, None, 1.0, 1.0, 1.0, 0.0, losses, terms.intervals, signs)

    @property
    def metric(self) -> str:
        """What the `losses` are."""
        return reported_metric(self.targets.loss)

    @property
    def ranges(self) -> tuple[Array, Array, Array]:
        return self.terms.ranges

    def curves(self) -> list[tuple[str, Term, Array]]:
        return self.terms.curves()

    def novelty(self, coded: Array) -> Array:
        return self.terms.novelty(coded)

    @cached_property
    def reasons(self) -> Reasons:
        """It has the members with their weights, whose links and the constant are the blend's."""
        scale, networks = self.inverse_temperature, self.networks
        terms = self.terms.weighted(scale * self.share, dict.fromkeys(self.signs, scale))
        weight = scale * (1 - self.share) * self.target_scale
        return Reasons(terms, networks and networks.weighted(weight), self.constant)

    @property
    def members(self) -> list[Member]:
        terms, networks = self.reasons.terms, self.reasons.networks
        return [terms, networks] if networks else [terms]

    def contributions(self, block: Block) -> tuple[Array, Sequence[Hashable]]:
        rows, names = self.read(block), self.schema.names
        known = rows.known_parts()
        parts = [part[:, None, None] for part in known.values()]
        given = names or tuple(f"x{column}" for column in range(self.schema.n_columns))
        labels = [f"{own} (2)" if own in ("intercept", *known) else own for own in given]
        found = np.concatenate([self.reasons.of(rows.coded, block.n_threads), *parts], axis=2)
        return found, ["intercept", *labels, *known]

    def unit_links(self, coded: Array, n_threads: int) -> Array:
        first, *others = (member.unit_links(coded, n_threads) for member in self.members)
        return sum(others, first + self.constant)

    def plan(self) -> TablePlan:
        return self.plan_of(np.full(len(self.intercept), self.constant), *self.members)

    @cached_property
    def _additive(self) -> object:
        return as_estimator(replace(self.terms, schema=self.schema), self.signs)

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
                "signs": self.signs,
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
            signs=blend["signs"],
        )
