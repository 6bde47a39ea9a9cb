"""What the two additive estimators share: fitting, explaining and exporting."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from shoal._checks import Array, Seed, check_number, check_random_state
from shoal._estimator import Estimator
from shoal._progress import status
from shoal._threads import resolve_threads, single_threaded_blas
from shoal.additive import explaining
from shoal.additive.examples import read_examples
from shoal.additive.fitted import FittedTerms
from shoal.additive.settings import Interactions, Monotony, Structure
from shoal.additive.training.design import Run
from shoal.additive.training.fitting import fit_terms
from shoal.exporting.plan import TablePlan
from shoal.rows.base import Block, Rows
from shoal.rows.opening import answer, open_rows
from shoal.rows.targets import TargetCoding

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class AdditiveEstimator(Estimator[FittedTerms]):
    """A subclass says how its targets are coded, and turns the links into predictions."""

    _result_type = FittedTerms

    interactions: Interactions
    monotonic_cst: Monotony
    random_state: Seed
    n_threads: int | None
    verbose: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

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
        self, row: ArrayLike, *, exposure: float | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """The terms that move this one row's prediction most, as bars with their 95% intervals.

        With more than two classes, it shows the score of the predicted class.
        """
        from shoal.additive.plots import plot_explanation

        return plot_explanation(self._fitted, row, exposure, ax)

    def to_plan(self) -> TablePlan:
        """The description from which `shoal.export` writes each format."""
        fitted = self._fitted
        link = fitted.targets.loss.link
        return TablePlan(fitted.schema, fitted.intercept, fitted.terms, link, fitted.classes)

    def _learn_targets(self, rows: Rows) -> tuple[TargetCoding, Rows]:
        """The coding of these training rows' targets, and the rows with y encoded."""
        raise NotImplementedError

    def _fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        exposure: ArrayLike | None,
    ) -> Self:
        rng, n_threads = check_random_state(self.random_state), resolve_threads(self.n_threads)
        with single_threaded_blas(), status("Additive model", self.verbose) as report:
            rows = open_rows(X, y, sample_weight, extra=exposure, n_threads=n_threads)
            examples = read_examples(rows, self._learn_targets)
            structure = Structure.of(self.interactions, self.monotonic_cst, examples.schema)
            return self._adopt(fit_terms(examples, structure, Run(rng, n_threads, report)))

    def _from_links(
        self, X: ArrayLike, exposure: ArrayLike | None, convert: Callable[[Array], Array]
    ) -> Array:
        """Converts the links of X's predictions. For a Dask collection, that is done lazily."""
        fitted = self._fitted

        def converted(block: Block) -> Array:
            return convert(fitted.links(*fitted.read(block), block.n_threads))

        empty = convert(np.empty((0, len(fitted.intercept))))
        return answer(converted, X, exposure, empty=empty, n_threads=self.n_threads)

    def _explain(self, X: ArrayLike, exposure: ArrayLike | None) -> pd.DataFrame:
        fitted = self._fitted

        def explained(block: Block) -> list[tuple[Array, object]]:
            parts = explaining.contributions(fitted, block)
            return [(parts, getattr(block.X, "index", None))]

        found = open_rows(X, exposure, n_threads=self.n_threads).sum(explained)
        parts = np.concatenate([own for own, _ in found]) if len(found) > 1 else found[0][0]
        indexes = [index for _, index in found if isinstance(index, pd.Index)]
        index = indexes[0].append(indexes[1:]) if indexes else pd.RangeIndex(len(parts))
        return explaining.explanation(fitted, parts, index)


def check_coverage(coverage: float) -> float:
    if check_number("coverage", coverage, positive=True) >= 1:
        raise ValueError(f"coverage must be under 1, such as 0.95, not {coverage!r}")
    return float(coverage)
