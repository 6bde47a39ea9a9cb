"""What an `IsingModel` keeps of its fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from shoal._checks import Array, State
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.mrf.parameters import Parameters
from shoal.mrf.sampling.distribution import Distribution
from shoal.optimize.history import Course
from shoal.tables.schema import Schema


@dataclass(frozen=True)
class Estimation:
    """How the parameters were found, which their standard errors depend on."""

    method: str
    l2: float
    l1: float  # the penalty that chose the edges, even if they were then refitted without it
    varying: Array  # the units that were not constant
    is_unbounded: bool  # whether the estimate would grow for ever
    course: Course
    digest: bytes  # of the training rows

    def to_state(self) -> State:
        return {
            "method": self.method,
            "l2": self.l2,
            "l1": self.l1,
            "varying": self.varying,
            "is_unbounded": self.is_unbounded,
            "course": self.course.to_state(),
            "digest": self.digest,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            method=state["method"],
            l2=state["l2"],
            l1=state["l1"],
            varying=state["varying"],
            is_unbounded=state["is_unbounded"],
            course=Course.from_state(state["course"]),
            digest=state["digest"],
        )


@dataclass(frozen=True)
class FittedIsing:
    schema: Schema
    distribution: Distribution
    offset: float = 0.0  # the energy's constant, in a model that came from elsewhere
    estimation: Estimation | None = None  # None in such a model

    @property
    def couplings(self) -> Array:
        return self._pairwise.weights

    @cached_property
    def _pairwise(self) -> BoltzmannMachine:
        """The fields and the couplings, which a machine holds read-only."""
        return replace(self.distribution.model, potential=None).machine()

    def attributes(self) -> dict[str, object]:
        names = self.schema.labels
        found = self.schema.attributes() | {
            "fields_": self._pairwise.biases,
            "couplings_": self.couplings,
            "levels_": {names[place]: dict(words) for place, words in self.schema.words.items()},
        }
        if (potential := self.distribution.model.potential) is None:
            found["machine_"] = self._pairwise
        else:
            found["potential_"] = potential.copy()
        if estimation := self.estimation:
            found |= {"method_": estimation.method, "l2_": estimation.l2, "l1_": estimation.l1}
            found |= estimation.course.attributes()
        return found

    def to_state(self) -> State:
        state = {
            "schema": self.schema.to_state(),
            "fields": self.distribution.model.fields,
            "couplings": self.distribution.model.couplings,
            "independent_fields": self.distribution.base,
            "seed": self.distribution.seed,
            "offset": self.offset,
            "estimation": self.estimation.to_state() if self.estimation else None,
        }
        if (potential := self.distribution.model.potential) is not None:
            state["potential"] = potential
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = Parameters(state["fields"], state["couplings"], state.get("potential"))
        return cls(
            schema=Schema.from_state(state["schema"]),
            distribution=Distribution(model, state["independent_fields"], state["seed"]),
            offset=state["offset"],
            estimation=Estimation.from_state(state["estimation"]) if state["estimation"] else None,
        )
