"""A fitted blend for label sets, from the user's table to its machine's fields."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from shoal._checks import Array, State
from shoal.blend.members import Members
from shoal.boltzmann.answers import MachineAnswers
from shoal.boltzmann.favourites import Favourites
from shoal.boltzmann.inputs import InputCoding
from shoal.boltzmann.labels import LabelCoding
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.boltzmann.posterior import Posterior
from shoal.tables.frames import Matrix
from shoal.tables.schema import Schema

_MOST_EXACT_LABELS = 12


@dataclass(frozen=True)
class FittedLabels(MachineAnswers):
    """A label's field is its linear one, plus `members_factor` times the members' mean output."""

    schema: Schema
    labels: LabelCoding
    inputs: InputCoding
    weights: Weights  # for the coded inputs, when they are dense
    members: Members | None  # None for a table that is too small for them
    columns: Array  # those of the expanded columns that the members read
    members_factor: float
    favourites: Favourites | None
    linear_share: float
    losses: dict[str, float]  # on held-out rows, of each part and of the blend

    @property
    def posterior(self) -> Posterior:  # type: ignore[override]
        return posterior_of(self.weights.couplings, self.favourites)

    def _fields(self, expanded: Matrix, n_threads: int) -> Array:
        fields = self.inputs.fields(self.weights, expanded)
        if self.members:
            read = dense_columns(expanded, self.columns)
            fields += self.members_factor * self.members.mean_outputs(read, n_threads)
        return fields

    def attributes(self) -> dict[str, object]:
        n_labels = self.labels.n_outputs
        n_parameters = self.weights.input_weights.size + n_labels * (n_labels + 1) // 2
        return self.schema.attributes() | {
            "classes_": self.labels.values,
            "couplings_": self.weights.couplings.copy(),
            "linear_share_": self.linear_share,
            "n_parameters_": n_parameters + (self.members.n_parameters if self.members else 0),
        }

    def to_state(self) -> State:
        return {
            "schema": self.schema.to_state(),
            "label_values": self.labels.values,
            "label_names": self.labels.names,
            "input_shifts": self.inputs.shifts,
            "input_factors": self.inputs.factors,
            "weights": self.weights.to_state(),
            "members": self.members.to_state() if self.members else None,
            "columns": self.columns,
            "members_factor": self.members_factor,
            "favourites": vars(self.favourites) if self.favourites else None,
            "linear_share": self.linear_share,
            "losses": self.losses,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            schema=Schema.from_state(state["schema"]),
            labels=LabelCoding(state["label_values"], state["label_names"]),
            inputs=InputCoding(state["input_shifts"], state["input_factors"]),
            weights=Weights.from_state(state["weights"]),
            members=Members.from_state(state["members"]) if state["members"] else None,
            columns=state["columns"],
            members_factor=state["members_factor"],
            favourites=Favourites(**state["favourites"]) if state["favourites"] else None,
            linear_share=state["linear_share"],
            losses=state["losses"],
        )


def posterior_of(couplings: Array, favourites: Favourites | None = None) -> Posterior:
    layout = Layout(0, 0, len(couplings), coupled=False, one_of_k=False)
    return Posterior(layout, couplings, _MOST_EXACT_LABELS, is_cascade=False, favourites=favourites)


def dense_columns(matrix: Matrix, columns: Array) -> Array:
    part = matrix[:, columns]
    return np.asarray(part.toarray() if sparse.issparse(part) else part, float)
