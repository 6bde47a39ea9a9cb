"""The scikit-learn estimator for networks of ordinal items."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from shoal._checks import Arguments, Array, Seed, check_integer, check_random_state
from shoal._progress import status
from shoal._threads import single_threaded_blas
from shoal.mrf.fit.settings import METHODS
from shoal.mrf.joint import JointModel
from shoal.mrf.kinds import ColumnKind
from shoal.mrf.sample import draws
from shoal.tables.frames import TableLike


@dataclass(eq=False, repr=False)
class OrdinalModel(JointModel):
    """A network of items that are answered on ordered scales, as in a questionnaire.

    P(x) is proportional to exp(the sum of thresholds_i[x_i] + the sum over i < j of
    couplings_ij x_i x_j), where x_i is item i's level, counted from 0. This is the ordinal Markov
    random field of Marsman, van den Bergh and Haslbeck.

    Parameters
    ----------
    method : {"auto", "exact", "pseudolikelihood"}, default "auto"
        "auto" is exact up to about 130,000 states, such as seven items of five levels.
    l2 : float or "auto", default "auto"
        Adds l2 / 2 times each coupling's square to the summed loss. "auto" is 0 with a given `l1`,
        or up to 24 items if a finite estimate exists. Otherwise it is 1.
    l1 : float or "auto", default 0
        Adds l1 times each coupling's size, which gives exact zeros. "auto" chooses it by the
        extended BIC, and then refits the edges that are left without shrinking them.
    gamma : float, default 0.25
        The extended BIC's extra price on an edge. 0 is the plain BIC.
    weighting : {"auto", "relative", "counts"}, default "auto"
        What `sample_weight` means. Only the ratios of "relative" weights matter, as in a survey.
        "counts" are numbers of copies. "auto" is "relative", unless the weights look like a table
        of counts: whole numbers, on rows that are all distinct.
    verbose : bool, default False
        Whether to show progress on standard error.
    random_state : int, Generator or None, default None
        Seeds all sampling, in the fit and in later answers.
    n_threads : int, optional
        All cores by default. It never changes the result.

    Attributes
    ----------
    couplings_ : ndarray of shape (n_items, n_items)
        Symmetric, with a zero diagonal, and read-only. With two levels they are four times those
        of `IsingModel`.
    thresholds_ : list of ndarray
        For each item in turn, one for each level. The first is 0.
    levels_ : dict
        For each column's name, the answers on its scale, lowest first.
    edge_weights_, unknown_edges_ : ndarray, shaped like the couplings
        The couplings, free of the columns' scales, and the pairs that the data cannot tell of.
    predictability_ : Series
        The share of each column's variance that the others explain.
    method_, weighting_, l2_, l1_ : str, str, float, float
        What was used.
    n_iter_, stop_reason_ : int, str
        How the fit ended.

    Examples
    --------
    >>> answers = [[1, 1], [1, 2], [2, 1], [2, 2], [2, 3], [3, 2], [3, 3], [3, None]]
    >>> model = OrdinalModel().fit(answers)
    >>> model.levels_
    {0: [1, 2, 3], 1: [1, 2, 3]}
    """

    _kind = ColumnKind.ORDINAL
    _methods = METHODS
    _fixed_arguments: ClassVar[Arguments] = {
        "synchrony": False,
        "init": "pseudolikelihood",
        "max_iter": 200,
        "tol": 1e-7,
        "callback": None,
    }

    method: str = "auto"
    _: KW_ONLY
    l2: float | str = "auto"
    l1: float | str = 0.0
    gamma: float = 0.25
    weighting: str = "auto"
    verbose: bool = False
    random_state: Seed = None
    n_threads: int | None = None

    def fit(self, S: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fits the thresholds and the couplings.

        Parameters
        ----------
        S : table of shape (n_rows, n_items)
            A column holds numbers in equal steps, an ordered category, or the words of a usual
            scale. NaN, None or "?" is a missing answer. Items may differ in length.
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional
            Survey weights, or counts: see `weighting`.

        Returns
        -------
        OrdinalModel
            The model itself.

        Raises
        ------
        ValueError
            If an argument is out of range, a column is empty or is not a scale of up to 21 levels,
            or there are too many items for the method.
        """
        return self._fit(S, sample_weight, None)

    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> Array:
        """Draws rows from 32 Gibbs chains. If those fail to mix, there is a ConvergenceWarning.

        Parameters
        ----------
        n_samples : int, default 1
            How many rows.
        random_state : int or Generator, optional
            By default, the model's own.

        Returns
        -------
        ndarray of shape (n_samples, n_items)
            The answers, as they stand in `levels_`.

        Raises
        ------
        ValueError
            If `n_samples` is not a positive integer.
        """
        fitted, plan = self._fitted, draws.Plan(check_integer("n_samples", n_samples, 1))
        rng = check_random_state(self.random_state if random_state is None else random_state)
        with single_threaded_blas(), status("sampling", self.verbose) as report:
            rows, _ = draws.draw(fitted.distribution, plan, rng, self._threads, report)
        scales = list(fitted.schema.categories.values())
        has_words = any(isinstance(level, str) for scale in scales for level in scale)
        return np.column_stack(
            [
                np.array(scale, object if has_words else None)[levels - 1]
                for scale, levels in zip(scales, rows.T, strict=True)
            ]
        )
