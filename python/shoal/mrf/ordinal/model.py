"""The scikit-learn estimator for networks of ordinal items."""

from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from shoal._checks import Array, Seed, check_integer, check_random_state
from shoal._progress import status
from shoal._threads import single_threaded_blas
from shoal.mrf.analysis import fit_check
from shoal.mrf.estimation.problem import Settings
from shoal.mrf.items.chains import ItemSampler
from shoal.mrf.items.problem import METHODS, MOST_ITEMS
from shoal.mrf.networks.base import NetworkModel, check_width
from shoal.mrf.observations import Observations
from shoal.mrf.ordinal import fitting
from shoal.mrf.ordinal.fitted import FittedOrdinal
from shoal.mrf.sampling.partition import Estimate
from shoal.optimize.history import Stopping
from shoal.rows.base import Rows
from shoal.rows.opening import open_rows
from shoal.rows.reading import learn_scales
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema

_MOST_ITERATIONS, _TOLERANCE = 200, 1e-7


class OrdinalModel(NetworkModel[FittedOrdinal]):
    """A network of items that are answered on ordered scales, as in a questionnaire.

    P(x) is proportional to exp(the sum of thresholds_i[x_i] + the sum over i < j of
    couplings_ij x_i x_j), where x_i is item i's level, counted from 0. This is the ordinal Markov
    random field of Marsman, van den Bergh and Haslbeck.

    S is a table of rows by items. A column holds numbers in equal steps, an ordered category, or
    the words of a usual scale. NaN, None or "?" is a missing answer. Items may differ in length.

    Args:
        method: "exact" or "pseudolikelihood". "auto" is exact up to about 130,000 states, such as
            seven items of five levels.
        l2: adds l2 / 2 times each coupling's square to the summed loss. "auto" is 0 with a given
            `l1`, or up to 24 items if a finite estimate exists. Otherwise it is 1.
        l1: adds l1 times each coupling's size, which gives exact zeros. "auto" chooses it by the
            extended BIC, and then refits the edges that are left without shrinking them.
        gamma: the extended BIC's extra price on an edge. 0 is the plain BIC.
        verbose: whether to show progress on standard error.
        random_state: seeds all sampling, in the fit and in later answers.
        n_threads: all cores by default. It never changes the result.

    Attributes:
        couplings_: symmetric, with a zero diagonal, and read-only. With two levels they are four
            times those of `IsingModel`.
        thresholds_: for each item in turn, an array with one for each level. The first is 0.
        levels_: for each column's name, the answers on its scale, lowest first.
        method_, l2_, l1_: what was used.
        n_iter_, stop_reason_: how the fit ended.

    Example:
        >>> answers = [[1, 1], [1, 2], [2, 1], [2, 2], [2, 3], [3, 2], [3, 3], [3, None]]
        >>> model = OrdinalModel().fit(answers)
        >>> model.levels_
        {0: [1, 2, 3], 1: [1, 2, 3]}
    """

    _result_type = FittedOrdinal
    _holds_spins = False

    def __init__(
        self,
        method: str = "auto",
        *,
        l2: float | str = "auto",
        l1: float | str = 0.0,
        gamma: float = 0.25,
        verbose: bool = False,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> None:
        self.method = method
        self.l2 = l2
        self.l1 = l1
        self.gamma = gamma
        self.verbose = verbose
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, S: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fits the thresholds and couplings to the rows of S, and returns the model.

        A weight counts as that many copies of its row. `y` is ignored.
        """
        settings, rng = self._settings(), check_random_state(self.random_state)
        rows = open_rows(S, None, sample_weight, n_threads=self.n_threads)
        schema = self._learn_schema(rows)
        data = self._distinct_rows(rows, None, schema)
        with single_threaded_blas():
            fitted = fitting.fit(data, schema, settings, rng, self._threads)
        return self._adopt(fitted)

    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> Array:
        """Rows of answers, as they stand in `levels_`.

        They come from 32 Gibbs chains. If those fail to mix, there is a ConvergenceWarning.
        """
        fitted, n_samples = self._fitted, check_integer("n_samples", n_samples, 1)
        rng = check_random_state(self.random_state if random_state is None else random_state)
        with single_threaded_blas(), status("sampling", self.verbose) as report:
            rows, _ = fitted.distribution.draw(n_samples, rng, self._threads, report)
        scales = list(fitted.schema.categories.values())
        has_words = any(isinstance(level, str) for scale in scales for level in scale)
        return np.column_stack(
            [
                np.array(scale, object if has_words else None)[levels - 1]
                for scale, levels in zip(scales, rows.T, strict=True)
            ]
        )

    def check(self, S: TableLike, sample_weight: ArrayLike | None = None) -> fit_check.FitCheck:
        """Compares the model with these rows, which may be the training rows or others."""
        fitted, n_threads = self._fitted, self._threads
        distribution, schema = fitted.distribution, fitted.schema
        data = self._distinct_rows(S, sample_weight)
        given, rng = data.collect(), np.random.default_rng([distribution.seed, 3])
        was_fitted = data.digest() == fitted.estimation.digest
        log_z = cache(lambda: distribution.log_partition(n_threads).value)
        with single_threaded_blas():
            copies = np.where(given.n_missing > 0, 8, 1)
            rows = given.spins.repeat(copies, axis=0)
            rows = ItemSampler(distribution.model, n_threads).complete(rows, rng)
            completed = Observations.collapse(rows, (given.counts / copies).repeat(copies))
            prediction = fit_check.Prediction(
                rows=rng.permutation(distribution.draw(fit_check.N_SAMPLES, rng, n_threads)[0]),
                log_likelihoods=lambda rows: distribution.model.log_weights(rows) - log_z(),
                n_fitted_pairs=int(np.count_nonzero(fitted.couplings)) // 2 if was_fitted else None,
                n_levels=np.array([len(scale) for scale in schema.categories.values()]),
            )
            return fit_check.compare(given, completed, prediction, schema.labels)

    def _learn_schema(self, rows: Rows) -> Schema:
        check_width(rows, MOST_ITEMS)
        return learn_scales(rows)

    def _settings(self) -> Settings:
        stopping = Stopping(_MOST_ITERATIONS, _TOLERANCE, verbose=self.verbose)
        return Settings.of(self.get_params(), METHODS, stopping)

    def _log_partition(self, method: str) -> Estimate:
        with single_threaded_blas():
            return self._fitted.distribution.log_partition(self._threads)
