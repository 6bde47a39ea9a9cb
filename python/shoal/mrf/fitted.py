"""What a network estimator keeps of its fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

from shoal._checks import Array, State
from shoal._estimator import Fitted
from shoal._state import Stored, plain
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.mrf.columns import Columns
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.mrf.parameters.spins import SpinParameters
from shoal.mrf.sample.distribution import Distribution
from shoal.optimize.history import Trace
from shoal.tables.schema import Schema


@dataclass(frozen=True)
class Estimation(Stored):
    """How the parameters were found, which their standard errors depend on."""

    method: str
    l2: float
    l1: float  # the penalty that chose the edges, even if they were then refitted without it
    varying: Array  # the units that were not constant
    is_unbounded: bool  # whether the estimate would grow for ever
    trace: Trace
    digest: bytes  # of the training rows

    SAVED_AS: ClassVar = {"trace": "course"}


@dataclass(frozen=True)
class FittedNetwork(Fitted):
    columns: Columns
    distribution: Distribution
    estimation: Estimation | None = None  # None in a model that came from elsewhere
    offset: float = 0.0  # the energy's constant, in such a model

    @property
    def schema(self) -> Schema:
        return self.columns.schema

    @property
    def couplings(self) -> Array:
        return _read_only(self.distribution.model.couplings)

    @property
    def spins(self) -> SpinParameters:
        """The parameters, for the analyses that take binary columns alone."""
        assert isinstance(self.distribution.model, SpinParameters)
        return self.distribution.model

    def was_fitted_to(self, data: Dataset) -> bool:
        return self.estimation is not None and data.digest() == self.estimation.digest

    def attributes(self) -> dict[str, object]:
        schema, model = self.schema, self.distribution.model
        found = schema.attributes() | {"couplings_": self.couplings}
        if isinstance(model, SpinParameters):
            found["fields_"] = _read_only(model.fields)
            found["levels_"] = {schema.labels[k]: dict(own) for k, own in schema.words.items()}
            if model.potential is None:
                found["machine_"] = self._machine
            else:
                found["potential_"] = model.potential.copy()
        elif isinstance(model, OrdinalParameters):
            own = zip(model.uncentred_thresholds(), self.columns.n_levels, strict=True)
            found["thresholds_"] = [thresholds[:n_levels] for thresholds, n_levels in own]
            found["levels_"] = {schema.labels[k]: list(own) for k, own in schema.categories.items()}
        if estimation := self.estimation:
            found |= {"method_": estimation.method, "l2_": estimation.l2, "l1_": estimation.l1}
            found |= estimation.trace.attributes()
        return found

    @cached_property
    def _machine(self) -> BoltzmannMachine:
        return self.spins.machine()

    def to_state(self) -> State:
        distribution = self.distribution
        return {
            "schema": self.schema.to_state(),
            **distribution.model.to_state(distribution.base),
            "seed": distribution.seed,
            "estimation": plain(self.estimation),
            **({"offset": self.offset} if self.columns.are_spins else {}),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        columns = Columns(Schema.from_state(state["schema"]))
        model, base = (SpinParameters if columns.are_spins else OrdinalParameters).from_state(state)
        estimation = Estimation.from_state(state["estimation"]) if state["estimation"] else None
        distribution = Distribution(model, base, state["seed"])
        return cls(columns, distribution, estimation, state.get("offset", 0.0))


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
