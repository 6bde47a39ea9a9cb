"""A fitted `BoltzmannClassifier`, from the user's table to the probabilities of its outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from shoal._checks import Array
from shoal._warnings import warn
from shoal.boltzmann.answers import MachineAnswers
from shoal.boltzmann.inputs import InputCoding
from shoal.boltzmann.labels import LabelCoding
from shoal.boltzmann.learning.task import Penalties
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.boltzmann.posterior import Posterior
from shoal.boltzmann.states import state_numbers
from shoal.optimize.history import Trace
from shoal.tables.frames import Matrix
from shoal.tables.schema import Schema


@dataclass(frozen=True)
class FittedClassifier(MachineAnswers):
    schema: Schema
    labels: LabelCoding
    inputs: InputCoding
    weights: Weights  # for coded inputs, at a temperature of 1
    published: Weights  # for expanded columns, at the user's temperature
    n_hidden: int
    is_coupled: bool  # whether the hidden units are coupled to one another
    most_exact_units: int
    is_cascade: bool
    penalties: Penalties
    inference: str
    solver: str
    is_function: bool
    learned_rows: Array | None  # the state numbers of a table that was learned by heart
    error: float
    exact_error: float | None
    trace: Trace

    SAVED_AS: ClassVar = MachineAnswers.SAVED_AS | {
        "trace": "course",
        "penalties.inputs": "input_penalty",
        "penalties.couplings": "coupling_penalty",
    }

    @cached_property
    def posterior(self) -> Posterior:
        labels, weights = self.labels, self.weights
        sizes = len(weights.input_weights), self.n_hidden, labels.n_outputs
        layout = Layout(*sizes, self.is_coupled, labels.one_of_k)
        return Posterior(layout, weights.couplings, self.most_exact_units, self.is_cascade)

    def attributes(self) -> dict[str, object]:
        found = self.schema.attributes() | self.trace.attributes()
        return found | {
            "classes_": self.labels.values,
            "n_hidden_": self.n_hidden,
            "input_weights_": self.published.input_weights,
            "biases_": self.published.biases,
            "couplings_": self.published.couplings,
            "inference_": self.inference,
            "solver_": self.solver,
            "input_penalty_": self.penalties.inputs,
            "coupling_penalty_": self.penalties.couplings,
            "is_function_": self.is_function,
            "error_": self.error,
            "exact_error_": self.exact_error,
        }

    def _fields(self, expanded: Matrix, n_threads: int) -> Array:
        if not self.is_function:
            return self.inputs.fields(self.weights, expanded)
        inputs = self.inputs.apply(expanded.toarray() if sparse.issparse(expanded) else expanded)
        self._warn_of_new_rows(inputs)
        return self.weights.fields(inputs)

    def _warn_of_new_rows(self, inputs: Array) -> None:
        """A function says nothing of the rows that its table lacked."""
        is_strange = (abs(abs(inputs) - 1) > 1e-6).any(axis=0) & (self.inputs.factors != 0)
        if is_strange.any():
            column = self.schema.describe([self.schema.sources[is_strange.argmax()]])
            warn(
                f"The model learned a function of two-valued columns, but {column} of X now holds "
                "another value."
            )
        elif (
            self.learned_rows is not None
            and not np.isin(row_numbers(inputs), self.learned_rows).all()
        ):
            warn(
                "The model learned its table by heart, so it only guesses at rows that the "
                "table lacks, and too surely. For noisy data, fit with an input_penalty."
            )


def row_numbers(inputs: Array) -> Array:
    """A number for each row of two-valued inputs."""
    return state_numbers(np.where(inputs > 0, 1, -1))
