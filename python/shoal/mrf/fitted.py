"""What a network estimator keeps of its fit."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from shoal._checks import Array, State
from shoal._estimator import Fitted
from shoal._state import Stored, plain
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.mrf.columns import Columns
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.observations import Observations
from shoal.mrf.edge_weights import Dependence, edge_weights
from shoal.mrf.graph import Graph
from shoal.mrf.mixed_columns import MixedColumns
from shoal.mrf.parameters.base import Parameters
from shoal.mrf.parameters.joint import JointParameters
from shoal.mrf.parameters.mixed import MixedParameters
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.mrf.parameters.spins import SpinParameters
from shoal.mrf.sample.distribution import Distribution
from shoal.optimize.history import Trace
from shoal.tables.schema import Schema

_N_CHAINS, _N_DRAWS = 128, 128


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
    # Files before format 4 have none of these.
    unknown: Array = field(default_factory=lambda: np.zeros((0, 2), int))  # pairs of varying units
    dependence: Dependence | None = None
    weighting: str = "counts"

    SAVED_AS: ClassVar = {"trace": "course"}


class FittedGraph(Fitted):
    """What the analyses of a graph need."""

    columns: Columns | MixedColumns
    model: Parameters
    estimation: Estimation | None

    @property
    @abstractmethod
    def dependence(self) -> Dependence: ...

    @property
    @abstractmethod
    def couplings(self) -> Array:
        """One for each pair of nodes, as tables report them."""

    @property
    def schema(self) -> Schema:
        return self.columns.schema

    @cached_property
    def edge_weights(self) -> Array:
        return _read_only(edge_weights(self.model.layout, self.dependence.correlations))

    @cached_property
    def is_unknown(self) -> Array:
        """For each pair, whether the data say nothing of its edge."""
        found = np.zeros((self.model.n_units,) * 2, bool)
        if self.estimation:
            found[np.setdiff1d(np.arange(len(found)), self.estimation.varying)] = True
            found[tuple(self.estimation.unknown.T)] = True
        return _read_only((found | found.T) & ~np.eye(len(found), dtype=bool))

    @property
    def graph(self) -> Graph:
        layout = self.model.layout
        return Graph(self.columns.names, self.edge_weights, layout.is_signed, self.is_unknown)

    def was_fitted_to(self, data: Dataset) -> bool:
        return self.estimation is not None and data.digest() == self.estimation.digest

    def attributes(self) -> dict[str, object]:
        found = self.schema.attributes()
        if estimation := self.estimation:
            found |= {"method_": estimation.method, "l2_": estimation.l2, "l1_": estimation.l1}
            found |= {"weighting_": estimation.weighting} | estimation.trace.attributes()
        return found


@dataclass(frozen=True)
class FittedMixed(FittedGraph):
    columns: MixedColumns
    model: MixedParameters
    estimation: Estimation

    @property
    def dependence(self) -> Dependence:
        assert self.estimation.dependence is not None
        return self.estimation.dependence

    @property
    def couplings(self) -> Array:
        """The columns have no unit in common, so these are the edge weights."""
        return self.edge_weights

    def attributes(self) -> dict[str, object]:
        columns = self.columns.columns
        return super().attributes() | {
            "kinds_": {column.name: column.kind.value for column in columns},
            "levels_": {column.name: list(column.levels) for column in columns if column.levels},
            "nodes_": list(self.columns.names),
        }

    def to_state(self) -> State:
        state = super().to_state()
        del state["model"]["layout"]  # The columns have it.
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = state["model"] | {"layout": state["columns"]["layout"]}
        return super().from_state(state | {"model": model})


@dataclass(frozen=True)
class FittedNetwork(FittedGraph):
    """Of spins, or of ordinal items."""

    columns: Columns
    distribution: Distribution
    estimation: Estimation | None = None  # None in a model that came from elsewhere
    offset: float = 0.0  # the energy's constant, in such a model

    @property
    def model(self) -> JointParameters:  # type: ignore[override]
        return self.distribution.model

    @cached_property
    def dependence(self) -> Dependence:
        """Without the training rows, the model's own samples stand in for them."""
        if self.estimation and self.estimation.dependence:
            return self.estimation.dependence
        model, base = self.model, self.distribution.base
        rng = np.random.default_rng([self.distribution.seed, 5])
        starts = model.draw_independent(base, model.blank(_N_CHAINS), rng)
        rows = model.run_chains(starts, _N_DRAWS, _N_DRAWS, 1, rng, 1)
        return Dependence.of(model, base, Dataset.of(Observations.collapse(rows), 1), 1)

    @property
    def couplings(self) -> Array:
        return _read_only(self.model.couplings)

    @property
    def spins(self) -> SpinParameters:
        """The parameters, for the analyses that take binary columns alone."""
        assert isinstance(self.distribution.model, SpinParameters)
        return self.distribution.model

    def attributes(self) -> dict[str, object]:
        schema, model = self.schema, self.model
        found = super().attributes() | {"couplings_": self.couplings}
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
