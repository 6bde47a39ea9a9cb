"""A fitted `BoltzmannClassifier`, from the user's table to the probabilities of its outputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from shoal._checks import Array, State
from shoal._warnings import warn
from shoal.boltzmann.answers import MachineAnswers
from shoal.boltzmann.inputs import InputCoding
from shoal.boltzmann.labels import LabelCoding
from shoal.boltzmann.learning.task import Penalties
from shoal.boltzmann.learning.weights import Layout, Weights
from shoal.boltzmann.posterior import Posterior
from shoal.boltzmann.states import state_numbers
from shoal.optimize.history import Course
from shoal.tables.frames import Matrix
from shoal.tables.schema import Schema


@dataclass(frozen=True)
class FittedClassifier(MachineAnswers):
    schema: Schema
    labels: LabelCoding
    inputs: InputCoding
    weights: Weights  # for coded inputs, at a temperature of 1
    published: Weights  # for expanded columns, at the user's temperature
    posterior: Posterior
    penalties: Penalties
    inference: str
    solver: str
    is_function: bool
    learned_rows: Array | None  # the state numbers of a table that was learned by heart
    error: float
    exact_error: float | None
    course: Course

    def attributes(self) -> dict[str, object]:
        found = self.schema.attributes() | self.course.attributes()
        return found | {
            "classes_": self.labels.values,
            "n_hidden_": self.posterior.layout.n_hidden,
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

    def to_state(self) -> State:
        layout = self.posterior.layout
        return {
            "schema": self.schema.to_state(),
            "label_values": self.labels.values,
            "label_names": self.labels.names,
            "input_shifts": self.inputs.shifts,
            "input_factors": self.inputs.factors,
            "weights": self.weights.to_state(),
            "published": self.published.to_state(),
            "n_hidden": layout.n_hidden,
            "is_coupled": layout.coupled,
            "most_exact_units": self.posterior.most_exact_units,
            "is_cascade": self.posterior.is_cascade,
            "input_penalty": self.penalties.inputs,
            "coupling_penalty": self.penalties.couplings,
            "inference": self.inference,
            "solver": self.solver,
            "is_function": self.is_function,
            "learned_rows": self.learned_rows,
            "error": self.error,
            "exact_error": self.exact_error,
            "course": self.course.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        labels = LabelCoding(state["label_values"], state["label_names"])
        weights = Weights.from_state(state["weights"])
        layout = Layout(
            n_inputs=len(weights.input_weights),
            n_hidden=state["n_hidden"],
            n_outputs=labels.n_outputs,
            coupled=state["is_coupled"],
            one_of_k=labels.one_of_k,
        )
        return cls(
            schema=Schema.from_state(state["schema"]),
            labels=labels,
            inputs=InputCoding(state["input_shifts"], state["input_factors"]),
            weights=weights,
            published=Weights.from_state(state["published"]),
            posterior=Posterior(
                layout, weights.couplings, state["most_exact_units"], state["is_cascade"]
            ),
            penalties=Penalties(state["input_penalty"], state["coupling_penalty"]),
            inference=state["inference"],
            solver=state["solver"],
            is_function=state["is_function"],
            learned_rows=state["learned_rows"],
            error=state["error"],
            exact_error=state["exact_error"],
            course=Course.from_state(state["course"]),
        )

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
                "another value.",
                UserWarning,
            )
        elif (
            self.learned_rows is not None
            and not np.isin(row_numbers(inputs), self.learned_rows).all()
        ):
            warn(
                "The model learned its table by heart, so it only guesses at rows that the "
                "table lacks, and too surely. For noisy data, fit with an input_penalty.",
                UserWarning,
            )


def row_numbers(inputs: Array) -> Array:
    """A number for each row of two-valued inputs."""
    return state_numbers(np.where(inputs > 0, 1, -1))
