"""What the two additive estimators share: fitting and explaining."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shoal._checks import Array, check_coverage, check_random_state
from shoal._progress import status
from shoal._threads import resolve_threads, single_threaded_blas
from shoal.additive import explaining
from shoal.additive.fitted import FittedTerms
from shoal.additive.settings import Interactions, Monotony, Structure
from shoal.additive.training.fitting import fit_terms
from shoal.exporting.plan import TablePlan
from shoal.losses import Loss
from shoal.rows.base import Block
from shoal.rows.opening import open_rows
from shoal.supervised.estimators import TableEstimator
from shoal.supervised.examples import read_examples
from shoal.supervised.members import Run
from shoal.supervised.opening import Given, open_training_rows
from shoal.supervised.weights import ClassWeight
from shoal.tables.schema import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class AdditiveEstimator(TableEstimator[FittedTerms]):
    """What the classifier and the regressor share."""

    _result_type = FittedTerms

    interactions: Interactions
    monotonic_cst: Monotony

    def effects(self, coverage: float = 0.95) -> pd.DataFrame:
        """Every term's whole table, with a confidence band of this coverage at each value.

        The columns are `term`, `value`, `effect`, `lower`, `upper`, and `share`, which is the part
        of the training rows that lie at or next to the value. A pair adds `value_2`, and more than
        two classes add `class`. A missing value is None. Between two listed numbers the effect is
        a straight line, and beyond the outermost it is flat.
        """
        return explaining.effects(self._fitted, check_coverage(coverage))

    def summary(self) -> pd.DataFrame:
        """One row for each term, with the most important first.

        `importance` is the mean size of the term's effect on the training rows, and `lowest` and
        `highest` are its range. `parameters` is its effective number of parameters: about 1 for a
        straight line, and about 0 for a column that was found to be of no use.
        """
        return explaining.summary(self._fitted)

    def plot_effects(
        self, terms: str | Sequence[str] | None = None, *, ax: "Axes | None" = None
    ) -> "Figure":
        """A panel for each of these terms, or by default for the twelve most important.

        A curve has its 95% band, and the density of the training rows beneath it. `ax` is for a
        single term.
        """
        from shoal.additive.plots import plot_effects

        return plot_effects(self._fitted, terms, ax)

    def plot_explanation(
        self,
        row: ArrayLike,
        *,
        exposure: float | None = None,
        offset: float | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The terms that move this one row's prediction most, as bars with their 95% intervals.

        With more than two classes, it shows the score of the predicted class.
        """
        from shoal.additive.plots import plot_explanation

        return plot_explanation(self._fitted, row, exposure, offset, ax)

    def to_plan(self) -> TablePlan:
        """The description from which `shoal.export` writes each format."""
        return self._fitted.plan()

    def _fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        loss: Loss,
        class_weight: ClassWeight,
        **given: Given,
    ) -> Self:
        def paired_columns(schema: Schema) -> set[int]:
            pairs = Structure.of(self.interactions, None, schema).named_pairs
            return {column for pair in pairs for column in pair}

        rng, n_threads = check_random_state(self.random_state), resolve_threads(self.n_threads)
        with single_threaded_blas(), status("Additive model", self.verbose) as report:
            rows, roles = open_training_rows(X, y, sample_weight, n_threads=n_threads, **given)
            examples = read_examples(rows, roles, loss, class_weight, paired_columns)
            structure = Structure.of(self.interactions, self.monotonic_cst, examples.schema)
            return self._adopt(fit_terms(examples, structure, Run(rng, n_threads, report)))

    def _explain(self, X: ArrayLike, **given: ArrayLike | None) -> pd.DataFrame:
        fitted = self._fitted

        def explained(block: Block) -> list[tuple[Array, list[str], object]]:
            return [(*explaining.contributions(fitted, block), getattr(block.X, "index", None))]

        found = open_rows(X, n_threads=self.n_threads, **given).sum(explained)
        parts = np.concatenate([own for own, *_ in found]) if len(found) > 1 else found[0][0]
        indexes = [index for *_, index in found if isinstance(index, pd.Index)]
        index = indexes[0].append(indexes[1:]) if indexes else pd.RangeIndex(len(parts))
        return explaining.explanation(fitted, parts, found[0][1], index)
