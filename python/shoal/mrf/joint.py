"""What the estimators of spins and of ordinal items share: a joint distribution to score."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin

from shoal._checks import Array, check_random_state
from shoal._progress import status
from shoal._threads import single_threaded_blas
from shoal.mrf.analysis import predictions
from shoal.mrf.analysis.fit_check import FitCheck
from shoal.mrf.columns import Columns
from shoal.mrf.data.dataset import Dataset
from shoal.mrf.data.weights import read_weights
from shoal.mrf.estimator import NetworkModel
from shoal.mrf.fit.fitting import fit_network
from shoal.mrf.fitted import FittedNetwork
from shoal.mrf.kinds import ColumnKind
from shoal.mrf.sample.distribution import Distribution
from shoal.mrf.sample.partition import Estimate
from shoal.optimize.journal import CheckpointLike, open_journal
from shoal.rows.base import Block, Rows
from shoal.rows.opening import answer, open_rows
from shoal.tables.frames import TableLike


class JointModel(DensityMixin, NetworkModel[FittedNetwork]):
    """A subclass says which kind its columns have."""

    _result_type = FittedNetwork
    _kind: ClassVar[ColumnKind]

    def score(
        self,
        S: TableLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        return_error: bool = False,
    ) -> float | Estimate:
        """The mean log-likelihood of a row, in natural logarithms, with missing values summed out.

        It is exact up to 30 spins, or eight million ordinal states. Beyond them, log Z comes from
        annealed importance sampling.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            Rows with the columns of the fit.
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional
            As in `fit`.
        return_error : bool, default False
            Whether to give the standard error of the computation too.

        Returns
        -------
        float or (float, float)
            The mean, or the mean and that error, which is 0 for an exact sum.

        Raises
        ------
        ValueError
            If S has other columns or values than the fit had.
        """
        data, distribution = self._dataset(S, sample_weight, "counts"), self._fitted.distribution
        log_z = self._log_partition("auto")  # Workers get it with the distribution.
        with single_threaded_blas():
            value, variance = data.rows.sum(_share_of_score, distribution, log_z.value, data.total)
        if not return_error:
            return value
        return Estimate(value, float(np.hypot(log_z.standard_error, np.sqrt(variance))))

    def score_samples(self, S: TableLike) -> Array:
        """Each row's log-likelihood, with its missing values summed out.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            Rows with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_rows,)
            Natural logarithms.

        Raises
        ------
        ValueError
            If S has other columns or values than the fit had.
        """
        code, distribution = self._fitted.columns.code, self._fitted.distribution
        log_z = self._log_partition("auto").value

        def log_likelihoods(block: Block) -> Array:
            rows = code(block.X)
            with single_threaded_blas():
                logs, _ = distribution.log_likelihoods(rows, log_z, block.n_threads)
            return logs

        return answer(log_likelihoods, S, empty=np.empty(0), n_threads=self.n_threads)

    def check(self, S: TableLike, sample_weight: ArrayLike | None = None) -> FitCheck:
        """Compares the model's means, pairs, triplets and totals with those of some rows.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            The training rows, or others. The model fills in any missing values.
        sample_weight : array of shape (n_rows,), optional
            As in `fit`.

        Returns
        -------
        FitCheck
            Print it for a summary, or call its `plot`.

        Raises
        ------
        ValueError
            If S has other columns or values than the fit had.
        """
        fitted, data = self._fitted, self._dataset(S, sample_weight, self.weighting)
        with single_threaded_blas():
            return predictions.check(fitted, data, self._threads)

    def _learn_columns(self, rows: Rows) -> Columns:
        return Columns.learn(rows, self._kind)

    def _fit(
        self, S: TableLike, sample_weight: ArrayLike | None, checkpoint: CheckpointLike
    ) -> Self:
        settings, rng = self._settings(), check_random_state(self.random_state)
        rows = open_rows(S, None, sample_weight, n_threads=self.n_threads)
        columns = self._learn_columns(rows)
        coded, weighting = read_weights(rows, columns, self.weighting)
        data, arguments = Dataset.read(coded), self.get_params()
        del arguments["weighting"]  # The rows' digest has what comes of it.
        with (
            single_threaded_blas(),
            open_journal(checkpoint, arguments, data.rows.digest, rng) as journal,
        ):
            settings = replace(settings, stopping=replace(settings.stopping, journal=journal))
            fitted = fit_network(data, columns, settings, weighting, rng, self._threads)
        return self._adopt(fitted)

    def _log_partition(self, method: str) -> Estimate:
        distribution = self._fitted.distribution
        is_slow = not distribution.is_small
        with single_threaded_blas(), status("log Z", self.verbose and is_slow) as report:
            report("annealing")
            return distribution.log_partition(method, self._threads)


def _share_of_score(
    block: Block, distribution: Distribution, log_z: float, total: float
) -> tuple[float, float]:
    """The block's part of the mean log-likelihood, and of that mean's variance."""
    logs, errors = distribution.log_likelihoods(block.X, log_z, block.n_threads)
    shares = block.counts / total
    return float(shares @ logs), float(((shares * errors) ** 2).sum())
