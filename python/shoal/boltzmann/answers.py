"""What is asked of a machine that predicts classes or label sets, wherever its fields come from."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np

from shoal._checks import Array
from shoal._estimator import Fitted
from shoal._slices import slices
from shoal._threads import single_threaded_blas
from shoal.boltzmann.inputs import InputCoding
from shoal.boltzmann.labels import LabelCoding
from shoal.boltzmann.posterior import Posterior
from shoal.rows.base import Block
from shoal.rows.opening import answer
from shoal.supervised.scores import score
from shoal.tables.frames import Matrix, TableLike, is_lazy
from shoal.tables.schema import Schema
from shoal.tables.targets import spelt_as_classes

# One of the methods of `Posterior`. It takes the fields and the known outputs.
Question = Callable[[Posterior, Array, Array], Array]


class MachineAnswers(Fitted):
    """X is the user's table, and `known` any labels that are given."""

    schema: Schema
    labels: LabelCoding
    inputs: InputCoding

    SAVED_AS: ClassVar = {
        "labels.values": "label_values",
        "labels.names": "label_names",
        "inputs.shifts": "input_shifts",
        "inputs.factors": "input_factors",
    }

    @property
    @abstractmethod
    def posterior(self) -> Posterior: ...

    def predict(self, X: TableLike, n_threads: int | None, known: TableLike = None) -> Array:
        values = self.labels.values
        empty = np.empty((0, *values.shape[:-1]), values.dtype)
        return _answer(self._predict, X, known, empty, n_threads)

    def predict_proba(self, X: TableLike, n_threads: int | None, known: TableLike = None) -> Array:
        empty = np.empty((0, len(self.labels.values)))
        return _answer(self._predict_proba, X, known, empty, n_threads)

    def label_set_proba(self, X: TableLike, y: TableLike, n_threads: int | None) -> Array:
        def chances(block: Block) -> Array:
            return self._ask(Posterior.probabilities, block, "y")

        return _answer(chances, X, np.nan if y is None else y, np.empty(0), n_threads)

    def score(
        self, X: TableLike, y: TableLike, sample_weight: TableLike, n_threads: int | None
    ) -> float:
        labels, source = self.labels, self.schema.source

        def compare(block: Block) -> tuple[Array, Array]:
            if not labels.is_matrix:
                predicted = self._predict(block.having(y=None))
                return spelt_as_classes(block.y, labels.values, source), predicted
            modes = self._ask(Posterior.modes, block.having(y=None), "y")
            truth = labels.partial_spins("y", block.y, len(modes), source)
            if not truth.all():
                raise ValueError("y must give every label, to be scored")
            return truth > 0, modes > 0

        return score(compare, X, y, sample_weight, has_classes=True, n_threads=n_threads)

    @abstractmethod
    def _fields(self, expanded: Matrix, n_threads: int) -> Array:
        """Rows by the machine's units."""

    def _predict(self, block: Block) -> Array:
        if not self.labels.is_matrix:
            return self.labels.values[self._predict_proba(block).argmax(axis=1)]
        return self.labels.labels(self._ask(Posterior.modes, block, "known") > 0)

    def _predict_proba(self, block: Block) -> Array:
        question = Posterior.classes if self.labels.one_of_k else Posterior.marginals
        chances = self._ask(question, block, "known")
        if self.labels.is_matrix or self.labels.one_of_k:
            return chances
        if len(self.labels.values) == 1:
            return np.ones_like(chances)
        return np.hstack([1 - chances, chances])

    def _ask(self, question: Question, block: Block, name: str) -> Array:
        """The block's y holds any known labels, and `name` is what an error calls them."""
        expanded = self.schema.encode(block.X)
        n_rows = expanded.shape[0]
        known = self.labels.partial_spins(name, block.y, n_rows, self.schema.source)
        posterior = replace(self.posterior, n_threads=block.n_threads)
        with single_threaded_blas():
            answers = [
                question(posterior, self._fields(expanded[rows], block.n_threads), known[rows])
                for rows in slices(n_rows, 2**14)
            ]
        return np.concatenate(answers)


def _answer(
    function: Callable[[Block], Array],
    X: TableLike,
    labels: TableLike,
    empty: Array,
    n_threads: int | None,
) -> Array:
    """Labels for each row go with X's blocks. A single row of them goes to every block."""
    if is_lazy(labels) or (np.ndim(labels) == 2 and np.shape(labels)[0] > 1):
        return answer(function, X, labels, empty=empty, n_threads=n_threads)
    return answer(
        lambda block: function(block.having(y=labels)), X, empty=empty, n_threads=n_threads
    )
