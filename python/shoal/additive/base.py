"""What the two additive estimators share: fitting and explaining."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import pandas as pd
from numpy.typing import ArrayLike

from shoal._checks import check_coverage, check_random_state
from shoal._progress import status
from shoal._threads import resolve_threads, single_threaded_blas
from shoal.additive import explaining
from shoal.additive.fitted import FittedTerms
from shoal.additive.settings import Interactions, Monotony, Structure
from shoal.additive.training.fitting import fit_terms
from shoal.exporting.plan import TablePlan
from shoal.losses import Loss
from shoal.supervised.arguments import Given, open_training_rows
from shoal.supervised.estimators import TableEstimator
from shoal.supervised.examples import read_examples
from shoal.supervised.members import Run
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
        """Every term's whole table, with a confidence band at each value.

        Between two listed numbers the effect is a straight line, and beyond the outermost it is
        flat.

        Parameters
        ----------
        coverage : float
            How often the band holds the true effect.

        Returns
        -------
        DataFrame
            The columns are `term`, `value`, `effect`, `lower`, `upper`, and `share`, which is the
            part of the training rows that lie at or next to the value. A pair adds `value_2`, and
            more than two classes add `class`. A missing value is None.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If the coverage is not between 0 and 1.
        """
        return explaining.effects(self._fitted, check_coverage(coverage))

    def summary(self) -> pd.DataFrame:
        """One row for each term, with the most important first.

        Returns
        -------
        DataFrame
            `importance` is the mean size of the term's effect on the training rows, and `lowest`
            and `highest` are its range. `parameters` is its effective degrees of freedom: about 1
            for a straight line, and about 0 for a column that was found to be of no use.

        Raises
        ------
        NotFittedError
            Before `fit`.
        """
        return explaining.summary(self._fitted)

    def plot_effects(
        self, terms: str | Sequence[str] | None = None, *, ax: "Axes | None" = None
    ) -> "Figure":
        """Draws a panel for each term. A curve has its 95% band, and the rows' density beneath it.

        Parameters
        ----------
        terms : str or list of str, optional
            By default, the twelve most important.
        ax : matplotlib.axes.Axes, optional
            Where to draw a single term.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If a name is not among `term_names_`, or there is no room for so many.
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
        """Draws the terms that move one row's prediction most, with their 95% intervals.

        With more than two classes, it shows the score of the predicted class.

        Parameters
        ----------
        row : Series, dict or table of one row
            With the columns that `fit` had.
        exposure : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named. With 1, the result
            is a rate.
        offset : array-like or float, optional
            Needed if the fit had one, unless X holds the column that it named.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The bars.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            If there is more than one row, or it does not match the training table.
        """
        from shoal.additive.plots import plot_explanation

        return plot_explanation(self._fitted, row, exposure, offset, ax)

    def to_plan(self) -> TablePlan:
        """The description from which `shoal.export` writes each format.

        Returns
        -------
        TablePlan
            The model's tables and weights.

        Raises
        ------
        NotFittedError
            Before `fit`.
        """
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
