"""The scikit-learn estimator for inverse Ising problems."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shoal._checks import Array, Seed, check_choice, check_integer, check_random_state, is_auto
from shoal._progress import status
from shoal._threads import single_threaded_blas
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.boltzmann.mixing import Diagnostics
from shoal.boltzmann.weights import as_dense
from shoal.mrf.analysis import thermodynamics, uncertainty
from shoal.mrf.analysis.landscape import Landscape, descend, explore
from shoal.mrf.columns import Columns
from shoal.mrf.fit.settings import SPIN_METHODS
from shoal.mrf.fitted import FittedNetwork
from shoal.mrf.joint import JointModel
from shoal.mrf.kinds import ColumnKind
from shoal.mrf.parameters.base import new_seed
from shoal.mrf.parameters.spins import NotPairwiseError, SpinParameters
from shoal.mrf.sample import draws
from shoal.mrf.sample.distribution import Distribution
from shoal.mrf.sample.partition import Estimate
from shoal.optimize.history import Callback
from shoal.optimize.journal import CheckpointLike
from shoal.rows.base import Block
from shoal.rows.opening import answer
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema
from shoal.tables.values import Kind

if TYPE_CHECKING:
    import dimod


@dataclass(eq=False, repr=False)
class IsingModel(JointModel):
    """Fits P(s) proportional to exp(fields.s + the sum over i < j of couplings_ij s_i s_j).

    Whatever the table's coding, the model is for units of -1 and +1.

    Parameters
    ----------
    method : {"auto", "exact", "pseudolikelihood", "linear_response", "tap", "gibbs"}
        "auto", the default, is exact up to 24 units, and pseudo-likelihood beyond. If sampling
        shows that fit to be far from the data, it goes on to "gibbs".
    l2 : float or "auto", default "auto"
        Adds l2 / 2 times each coupling's square to the summed loss. "auto" is 0 with a given `l1`,
        or up to 24 units if a finite estimate exists. Otherwise it is 1.
    l1 : float or "auto", default 0
        Adds l1 times each coupling's size, which gives exact zeros. "auto" chooses it by the
        extended BIC, and then refits the edges that are left without shrinking them. It needs the
        exact or the pseudo-likelihood method.
    gamma : float, default 0.25
        The extended BIC's extra price on an edge. 0 is the plain BIC.
    synchrony : bool, default False
        Whether to add a potential on the number of units at +1, which gives the K-pairwise model
        of Tkačik et al. (2014). The method must be "auto", "exact" or "gibbs".
    init : str, default "pseudolikelihood"
        The method whose fit "gibbs" starts from.
    max_iter : int, default 1000
        The most iterations.
    tol : float, default 1e-6
        About how far a parameter may be left from the optimum. Methods that sample stop at a
        fraction of a standard error instead.
    weighting : {"auto", "relative", "counts"}, default "auto"
        What `sample_weight` means. Only the ratios of "relative" weights matter, as in a survey.
        "counts" are numbers of copies. "auto" is "relative", unless the weights look like a table
        of counts: whole numbers, on rows that are all distinct.
    verbose : bool, default False
        Whether to show progress on standard error.
    callback : callable, optional
        Called with each `shoal.optimize.Step`. A true result stops the fit.
    random_state : int, Generator or None, default None
        Seeds all sampling, in the fit and in later answers.
    n_threads : int, optional
        All cores by default. It never changes the result.

    Attributes
    ----------
    fields_ : ndarray of shape (n_units,)
        Read-only.
    couplings_ : ndarray of shape (n_units, n_units)
        Symmetric, with a zero diagonal, and read-only.
    potential_ : ndarray of shape (n_units + 1,)
        With `synchrony`, the term in log P(s) for each number of units at +1.
    edge_weights_, unknown_edges_ : ndarray, shaped like the couplings
        The couplings, free of the columns' scales, and the pairs that the data cannot tell of.
    predictability_ : Series
        The share of each column's variance that the others explain.
    method_, weighting_, l2_, l1_ : str, str, float, float
        What was used.
    levels_ : dict
        For each column that is not 0/1, -1/+1 or yes/no, {value: -1 or +1}.
    n_iter_, n_evaluations_, history_, stop_reason_ : int, int, list of Step, str
        How the fit went.

    Examples
    --------
    >>> votes = [["y", "y"]] * 3 + [["y", "n"], ["n", "y"]] + [["n", "n"]] * 3
    >>> model = IsingModel().fit(votes)
    >>> round(float(model.couplings_[0, 1]), 3)  # positive, since the two tend to agree
    0.549
    >>> model.predict_proba([["y", None]]).round(2).tolist()
    [[1.0, 0.75]]
    """

    _kind = ColumnKind.BINARY
    _methods = SPIN_METHODS

    method: str = "auto"
    _: KW_ONLY
    l2: float | str = "auto"
    l1: float | str = 0.0
    gamma: float = 0.25
    synchrony: bool = False
    init: str = "pseudolikelihood"
    max_iter: int = 1000
    tol: float = 1e-6
    weighting: str = "auto"
    verbose: bool = False
    callback: Callback | None = None
    random_state: Seed = None
    n_threads: int | None = None

    @cached_property
    def machine_(self) -> BoltzmannMachine:
        """The same model as a `BoltzmannMachine`. One with `synchrony` has none."""
        return self._pairwise("machine_").machine()  # A pairwise fit has set the attribute itself.

    @classmethod
    def from_machine(cls, machine: BoltzmannMachine, **settings: object) -> Self:
        """A model with the machine's distribution, as if it had been fitted.

        Parameters
        ----------
        machine : BoltzmannMachine
            Its temperature goes into the parameters.
        **settings : object
            The constructor's arguments, such as `random_state`.

        Returns
        -------
        IsingModel
            It gives every answer but standard errors and the bootstrap.

        Raises
        ------
        ValueError
            If it is not a machine, or has over 10,000 units.
        """
        if not isinstance(machine, BoltzmannMachine):
            raise ValueError(f"machine must be a BoltzmannMachine, not a {type(machine).__name__}")
        names = None if isinstance(machine.labels, range) else tuple(machine.labels)
        return cls().set_params(**settings)._take_over(machine, names)

    @classmethod
    def from_dimod(cls, bqm: "dimod.BinaryQuadraticModel", **settings: object) -> Self:
        """The model in which P(s) is proportional to exp(-bqm.energy(s)).

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
            The units follow its `variables`.
        **settings : object
            The constructor's arguments, such as `random_state`.

        Returns
        -------
        IsingModel
            It gives every answer but standard errors and the bootstrap.

        Raises
        ------
        ValueError
            If it has over 10,000 variables.
        """
        machine = BoltzmannMachine.from_dimod(bqm)
        return cls().set_params(**settings)._take_over(machine, tuple(machine.labels))

    def fit(
        self,
        S: TableLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Fits the fields and the couplings.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            A column holds two numbers, booleans or two words. NaN, None or "?" is a missing value.
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional
            Survey weights, or counts: see `weighting`.
        checkpoint : path or Checkpoint, optional
            A file in which progress is kept, and from which it is resumed.

        Returns
        -------
        IsingModel
            The model itself.

        Raises
        ------
        ValueError
            If an argument is out of range, a column is empty or has a third value, there are too
            many units for the method, or the checkpoint is of another fit.
        """
        return self._fit(S, sample_weight, checkpoint)

    def log_partition(self, method: str = "auto") -> Estimate:
        """log Z, where Z is the sum of exp(-energy) over all states.

        In a model from dimod or from a machine, that is its source's energy, with any constant,
        and over its temperature.

        Parameters
        ----------
        method : {"auto", "exact", "ais"}, default "auto"
            "ais" is annealed importance sampling. "auto" is exact up to 30 units.

        Returns
        -------
        (float, float)
            The `value`, and the `standard_error` of its computation.

        Raises
        ------
        ValueError
            If the method is unknown, or is "exact" for over 30 units.
        """
        offset = self._fitted.offset
        check_choice("method", method, ["auto", "exact", "ais"])
        value, standard_error = self._log_partition(method)
        return Estimate(value - offset, standard_error)

    def predict_proba(self, S: TableLike) -> Array:
        """Each entry's probability of being +1, given the observed entries of its row.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            Rows with missing values.

        Returns
        -------
        ndarray of shape (n_rows, n_units)
            An observed entry gets 0 or 1.

        Raises
        ------
        ValueError
            If S has other columns or values than the fit had.
        """
        schema, distribution = self._fitted.schema, self._fitted.distribution

        def chances(block: Block) -> Array:
            with single_threaded_blas():
                means = distribution.conditional_means(schema.spins(block.X), block.n_threads)
            return (1 + means) / 2

        return answer(chances, S, empty=np.empty((0, schema.n_columns)), n_threads=self.n_threads)

    def standard_errors(
        self,
        S: TableLike,
        sample_weight: ArrayLike | None = None,
        *,
        n_resamples: int = 200,
        blocks: int | ArrayLike | None = None,
    ) -> uncertainty.StandardErrors:
        """The standard errors of the fields and the couplings.

        An exact fit uses its observed information, unless it has survey weights. Any other uses the
        Bayesian bootstrap.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            The rows of the fit, which the model does not keep.
        sample_weight : array of shape (n_rows,), optional
            The weights of the fit.
        n_resamples : int, default 200
            How many refits a bootstrap makes.
        blocks : int or array of shape (n_rows,), optional
            For a time series, the length of the runs of rows to resample whole, or else each row's
            trial. Without it, the rows must be independent of one another.

        Returns
        -------
        StandardErrors
            Its `fields` and `couplings` are shaped like the model's.

        Raises
        ------
        ValueError
            If the rows are not those of the fit, or it had an L1 penalty or no finite estimate.
        """
        fitted, data = self._fitted, self._dataset(S, sample_weight)
        n_resamples = check_integer("n_resamples", n_resamples, 2)
        if not fitted.was_fitted_to(data):
            raise ValueError("standard errors need the same S and sample_weight as the fit")
        are_plain = blocks is None and self.weighting_ == "counts"
        with single_threaded_blas():
            return uncertainty.standard_errors(
                fitted,
                data,
                blocks=None if are_plain else self._resampler(S, sample_weight, blocks),
                n_resamples=n_resamples,
                n_threads=self._threads,
                verbose=self.verbose,
            )

    def entropy(self) -> Estimate:
        """The model's entropy, in natural logarithms. It is exact up to 24 units.

        Returns
        -------
        (float, float)
            The `value`, and the `standard_error` of its computation, which leaves out the
            uncertainty of the fit itself.
        """
        with single_threaded_blas():
            return thermodynamics.entropy(self._fitted, self._threads)

    def heat_capacity(self, temperatures: ArrayLike | None = None) -> pd.DataFrame:
        """The variance of the energy over T^2, in the model whose energy is divided by T.

        It is exact up to 24 units. The fitted model is the one at T = 1.

        Parameters
        ----------
        temperatures : array of shape (n_temperatures,), optional
            By default, 25 from 0.8 to 2.

        Returns
        -------
        DataFrame
            A row for each temperature, with `heat_capacity` and its `standard_error`.

        Raises
        ------
        ValueError
            If a temperature is under 1e-6, or there are over 1,000.
        """
        with single_threaded_blas(), status("heat capacity", self.verbose) as report:
            report("tempering")
            return thermodynamics.heat_capacity(self._fitted, temperatures, self._threads)

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_chains: int = 32,
        burn_in: int = 500,
        thin: int | str = "auto",
        tempering: bool | str = "auto",
        return_diagnostics: bool = False,
        random_state: Seed = None,
    ) -> Array | tuple[Array, Diagnostics]:
        """Draws rows from Gibbs chains. If those fail to mix, there is a ConvergenceWarning.

        Parameters
        ----------
        n_samples : int, default 1
            How many rows.
        n_chains : int, default 32
            At least 4. They start far apart, and are compared by split R-hat.
        burn_in : int, default 500
            The sweeps that each chain discards.
        thin : int or "auto", default "auto"
            The sweeps between two samples. "auto" tries longer runs if the chains do not mix.
        tempering : bool or "auto", default "auto"
            Whether to use parallel tempering. "auto" does so if longer runs do not mix either.
        return_diagnostics : bool, default False
            Whether to give R-hat and the effective sample sizes too.
        random_state : int or Generator, optional
            By default, the model's own.

        Returns
        -------
        samples : int8 ndarray of shape (n_samples, n_units)
            -1 and +1. Row r is from chain r % n_chains.
        diagnostics : Diagnostics
            Only with `return_diagnostics`.

        Raises
        ------
        ValueError
            If an argument is out of range.
        """
        distribution = self._fitted.distribution
        check_choice("tempering", tempering, ["auto", True, False])
        plan = draws.Plan(
            check_integer("n_samples", n_samples, 1),
            check_integer("n_chains", n_chains, 4),
            check_integer("burn_in", burn_in, 0),
            None if is_auto(thin) else check_integer("thin", thin, 1),
            None if is_auto(tempering) else bool(tempering),
        )
        rng = check_random_state(self.random_state if random_state is None else random_state)
        with single_threaded_blas(), status("sampling", self.verbose) as report:
            rows, diagnostics = draws.draw(distribution, plan, rng, self._threads, report)
        return (rows, diagnostics) if return_diagnostics else rows

    def landscape(self) -> Landscape:
        """Every local minimum of the energy, with its basin and the barriers around it.

        Returns
        -------
        Landscape
            The minima, lowest energy first.

        Raises
        ------
        ValueError
            If there are over 24 units, or over 4,096 minima.
        """
        return explore(self._fitted.spins, self._fitted.schema)

    def descend(self, S: TableLike) -> Array:
        """The local minimum of the energy that steepest descent reaches from each row.

        Parameters
        ----------
        S : table of shape (n_rows, n_units)
            Complete rows, of any number of units.

        Returns
        -------
        int8 ndarray of shape (n_rows, n_units)
            -1 and +1.

        Raises
        ------
        ValueError
            If a value is missing, or S has other columns or values than the fit had.
        """
        schema, model = self._fitted.schema, self._fitted.spins
        return answer(
            lambda block: descend(model, schema.spins(block.X, complete=True)),
            S,
            empty=np.empty((0, schema.n_columns), np.int8),
            n_threads=self.n_threads,
        )

    def to_dimod(self) -> "dimod.BinaryQuadraticModel":
        """The same energies in dimod's form, whose signs are the opposite.

        Returns
        -------
        dimod.BinaryQuadraticModel
            Of spins, named as the columns are.

        Raises
        ------
        ValueError
            If the model has `synchrony`, or two columns have one name.
        """
        fitted, model = self._fitted, self._pairwise("to_dimod")
        if len(set(names := fitted.schema.labels)) < len(names):
            raise ValueError("dimod needs a different name for each column")
        return BoltzmannMachine(
            model.couplings, model.fields, coding="spin", offset=fitted.offset, labels=names
        ).to_dimod()

    def _pairwise(self, name: str) -> SpinParameters:
        if (model := self._fitted.spins).potential is not None:
            raise NotPairwiseError(
                f"{name} has no place for the potential that synchrony=True adds. The model's own "
                "sample and score include it."
            )
        return model

    def _take_over(self, machine: BoltzmannMachine, names: tuple[Hashable, ...] | None) -> Self:
        """Adopts parameters that were not fitted here."""
        spins, temperature = machine.to_coding("spin"), machine.temperature
        advice = "The BoltzmannMachine itself can sample and anneal."
        weights = as_dense(spins.weights, "An IsingModel", advice, SpinParameters.limits.units)
        model = SpinParameters(spins.biases / temperature, weights / temperature)
        all_on = np.ones(model.n_units)
        offset = (float(machine.energy(all_on) - spins.energy(all_on)) + spins.offset) / temperature
        seed = new_seed(check_random_state(self.random_state))
        distribution = Distribution(model, np.zeros_like(model.thresholds), seed)
        columns = Columns(Schema((Kind.TRUTH,) * model.n_units, names))
        return self._adopt(FittedNetwork(columns, distribution, offset=offset))
