"""A fitted blend for label sets, from the user's table to its machine's fields."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal.boltzmann.answers import MachineAnswers
from shoal.boltzmann.frequent_sets import FrequentSets
from shoal.boltzmann.inputs import InputCoding
from shoal.boltzmann.labels import LabelCoding
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.boltzmann.posterior import Posterior
from shoal.exporting.plan import TablePlan
from shoal.neural.ensemble import Ensemble
from shoal.tables.frames import Matrix, TableLike
from shoal.tables.schema import Schema

_MOST_EXACT_LABELS = 12


@dataclass(frozen=True)
class FittedLabels(MachineAnswers):
    """A label's field is its linear one, plus `networks_factor` times the networks' mean output."""

    schema: Schema
    labels: LabelCoding
    inputs: InputCoding
    weights: Weights  # for the coded inputs, when they are dense
    networks: Ensemble | None  # None for a table that is too small for them
    columns: Array  # those of the expanded columns that the networks read
    networks_factor: float
    frequent_sets: FrequentSets | None
    share: float  # of the linear fields
    losses: dict[str, float]  # on held-out rows, of each part and of the blend

    SAVED_AS: ClassVar = MachineAnswers.SAVED_AS | {
        "networks": "members",
        "networks_factor": "members_factor",
        "frequent_sets": "favourites",
        "share": "linear_share",
    }

    metric = "composite log loss"

    @property
    def posterior(self) -> Posterior:
        return posterior_of(self.weights.couplings, self.frequent_sets)

    def decision_function(self, X: TableLike, n_threads: int | None) -> Array:
        chances = self.predict_proba(X, n_threads).clip(1e-15, 1 - 1e-15)
        return np.log(chances) - np.log1p(-chances)

    def plan(self) -> TablePlan:
        raise ValueError("a model of label sets cannot be exported. Use shoal.save.")

    def _fields(self, expanded: Matrix, n_threads: int) -> Array:
        fields = self.inputs.fields(self.weights, expanded)
        if self.networks:
            read = dense_columns(expanded, self.columns)
            fields += self.networks_factor * self.networks.unit_links(read, n_threads)
        return fields

    def attributes(self) -> dict[str, object]:
        n_labels = self.labels.n_outputs
        n_parameters = self.weights.input_weights.size + n_labels * (n_labels + 1) // 2
        return self.schema.attributes() | {
            "classes_": self.labels.values,
            "couplings_": self.weights.couplings.copy(),
            "linear_share_": self.share,
            "n_parameters_": n_parameters + (self.networks.n_parameters if self.networks else 0),
        }


def posterior_of(couplings: Array, frequent_sets: FrequentSets | None = None) -> Posterior:
    layout = Layout(0, 0, len(couplings), coupled=False, one_of_k=False)
    return Posterior(
        layout, couplings, _MOST_EXACT_LABELS, is_cascade=False, frequent_sets=frequent_sets
    )


def dense_columns(matrix: Matrix, columns: Array) -> Array:
    part = matrix[:, columns]
    return np.asarray(part.toarray() if sparse.issparse(part) else part, float)
