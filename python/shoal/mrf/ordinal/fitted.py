"""What an `OrdinalModel` keeps of its fit."""

from dataclasses import dataclass
from typing import Self

from shoal._checks import Array, State
from shoal.mrf.fitted import Estimation
from shoal.mrf.items.parameters import ItemParameters, Scores
from shoal.mrf.ordinal.distribution import ItemDistribution
from shoal.tables.schema import Schema


@dataclass(frozen=True)
class FittedOrdinal:
    schema: Schema
    distribution: ItemDistribution
    estimation: Estimation

    @property
    def couplings(self) -> Array:
        view = self.distribution.model.couplings.view()
        view.flags.writeable = False
        return view

    def attributes(self) -> dict[str, object]:
        scales, estimation = self.schema.categories.values(), self.estimation
        thresholds = self.distribution.model.plain_thresholds()
        return self.schema.attributes() | {
            "couplings_": self.couplings,
            "thresholds_": [
                own[: len(scale)] for own, scale in zip(thresholds, scales, strict=True)
            ],
            "levels_": dict(zip(self.schema.labels, map(list, scales), strict=True)),
            "method_": estimation.method,
            "l2_": estimation.l2,
            "l1_": estimation.l1,
            "n_iter_": estimation.course.n_iter,
            "stop_reason_": estimation.course.stop_reason,
        }

    def to_state(self) -> State:
        model = self.distribution.model
        return {
            "schema": self.schema.to_state(),
            "thresholds": model.thresholds,
            "couplings": model.couplings,
            "centres": model.scores.centres,
            "independent_thresholds": self.distribution.base,
            "seed": self.distribution.seed,
            "estimation": self.estimation.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = ItemParameters(state["thresholds"], state["couplings"], Scores(state["centres"]))
        return cls(
            schema=Schema.from_state(state["schema"]),
            distribution=ItemDistribution(model, state["independent_thresholds"], state["seed"]),
            estimation=Estimation.from_state(state["estimation"]),
        )
