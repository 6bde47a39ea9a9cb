"""The scikit-learn estimator for inverse Ising problems."""

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from shoal._checks import (
    Array,
    Seed,
    check_choice,
    check_integer,
    check_number,
    check_random_state,
    check_sample_weight,
    is_auto,
)
from shoal._lazy import on_cluster
from shoal._threads import resolve_threads, single_threaded_blas
from shoal._warnings import warn
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.ising import dimod_models
from shoal.ising.analysis import fit_check
from shoal.ising.analysis.landscape import Landscape, descend, explore
from shoal.ising.columns import Columns, as_table
from shoal.ising.fitting import uncertainty, whole_fit
from shoal.ising.fitting.methods import METHODS, Solver
from shoal.ising.observations import Observations
from shoal.ising.parameters import Parameters
from shoal.ising.sampling import draws
from shoal.ising.sampling.distribution import Distribution
from shoal.ising.sampling.mixing import Diagnostics
from shoal.ising.sampling.partition import Estimate
from shoal.optimize.history import Callback, Stopping
from shoal.optimize.journal import Checkpoint, checkpointing
from shoal.storage.atomic import FileName

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_UNITS = 10_000


class IsingModel(DensityMixin, BaseEstimator):
    """Fits P(s) proportional to exp(fields.s + the sum over i < j of couplings_ij s_i s_j).

    S is a table of rows by units. A column holds 0/1, -1/+1, booleans or two-valued text, and NaN,
    None or "?" for a missing value. Whatever the coding, the model is for -1/+1 units.

    Args:
        method: "exact", "pseudolikelihood", "linear_response", "tap" or "gibbs". "auto" is exact up
            to 24 units, and pseudo-likelihood beyond.
        l2: adds l2 / 2 times each coupling's square to the summed loss. "auto" is 0 with a given
            `l1`, or up to 24 units if a finite estimate exists. Otherwise it is 1.
        l1: adds l1 times each coupling's size, which gives exact zeros. "auto" chooses it by the
            extended BIC, and then refits the edges that are left without shrinking them. It needs
            the exact or the pseudo-likelihood method.
        gamma: the extended BIC's extra price on an edge. 0 is the plain BIC.
        init: the method whose fit "gibbs" starts from.
        max_iter: the most iterations.
        tol: about how far a parameter may be left from the optimum. Methods that sample stop at a
            fraction of a standard error instead.
        verbose: whether to show progress on standard error.
        callback: called with each `shoal.optimize.Step`. A true result stops the fit.
        random_state: seeds all sampling, in the fit and in later answers, but for `sample`.
        n_threads: all cores by default. It never changes the result.

    Attributes:
        fields_, couplings_: the latter is symmetric, with a zero diagonal. Both are read-only.
        machine_: the same model as a `BoltzmannMachine`.
        method_, l2_, l1_: what was used.
        levels_: for each column of other text than yes and no, {word: -1 or +1}.
        n_iter_, n_evaluations_, history_, stop_reason_: the course of the fit.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        l2: float | str = "auto",
        l1: float | str = 0.0,
        gamma: float = 0.25,
        init: str = "pseudolikelihood",
        max_iter: int = 1000,
        tol: float = 1e-6,
        verbose: bool = False,
        callback: Callback | None = None,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> None:
        self.method = method
        self.l2 = l2
        self.l1 = l1
        self.gamma = gamma
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.callback = callback
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_distribution")

    @classmethod
    def from_machine(cls, machine: BoltzmannMachine, **settings: Any) -> Self:
        """The machine's distribution, as if fitted. Its temperature goes into the parameters."""
        if not isinstance(machine, BoltzmannMachine):
            raise ValueError(f"machine must be a BoltzmannMachine, not a {type(machine).__name__}")
        spins, T = machine.to_coding("spin"), machine.temperature
        model = Parameters(spins.biases / T, spins.weights / T)
        offset = (machine.energy(ones := np.ones(machine.n_units)) - spins.energy(ones)) / T
        return cls(**settings)._adopt(model, Columns.numbered(machine.n_units), float(offset))

    @classmethod
    def from_dimod(cls, bqm: Any, **settings: Any) -> Self:
        """P(s) proportional to exp(-bqm.energy(s)). The units follow `bqm.variables`."""
        model, offset, names = dimod_models.from_dimod(bqm)
        columns = replace(Columns.numbered(len(names)), names=names)
        return cls(**settings)._adopt(model, columns, offset)

    @on_cluster("ising", "fit")
    def fit(
        self,
        S: Any,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        checkpoint: Checkpoint | FileName | None = None,
    ) -> Self:
        """A weight counts as that many copies of its row. `y` is ignored.

        `checkpoint` names a file in which progress is kept, and from which it is resumed.
        """
        settings, table = self._settings(), as_table(S)
        if table.shape[1] > MOST_UNITS:
            raise ValueError(
                f"S may have at most {MOST_UNITS:,} columns, not {table.shape[1]:,}. "
                "Each row is one observation, so it may need transposing."
            )
        self.__dict__.pop("_distribution", None)
        validate_data(self, table, skip_check_array=True)
        columns, counts = Columns.fit(table), check_sample_weight(sample_weight, len(table))
        data = Observations.collapse(columns.spins(table), counts)
        self._learn(data, columns, settings, checkpoint, (data.spins, data.counts))
        self._digest = _digest(data)
        return self

    def _learn(
        self,
        data: Observations,
        columns: Columns,
        settings: whole_fit.Settings,
        checkpoint: Checkpoint | FileName | None,
        identity: object,
    ) -> None:
        keeping = checkpointing(checkpoint, self.get_params(), identity, settings.solver.rng)
        with single_threaded_blas(), keeping:
            fit = whole_fit.run(data, settings, columns)
        self._fit: whole_fit.Fit | None = fit
        self._digest, result = b"", fit.solved.result
        self.method_, self.l2_ = fit.method, fit.penalty.l2
        self.l1_ = fit.penalty.l1 or fit.penalty.chosen_by
        self.n_iter_, self.n_evaluations_ = result.n_iter, result.n_evaluations
        self.history_, self.stop_reason_ = result.history, result.stop_reason
        self._keep(fit.parameters, columns, fit.independent, 0.0, settings.solver.rng)

    @on_cluster("ising", "score")
    def score(
        self,
        S: Any,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        return_error: bool = False,
    ) -> Any:
        """The mean log-likelihood in nats, with missing values summed out.

        It is exact up to 30 units. `return_error` gives (value, the computation's standard error).
        """
        data = self._observations(S, sample_weight)
        with single_threaded_blas():
            logs, errors = self._distribution.log_likelihoods(data.spins, self._threads)
        shares = data.counts / data.total
        if not return_error:
            return float(shares @ logs)
        error = np.hypot(self.log_partition().standard_error, np.linalg.norm(shares * errors))
        return Estimate(float(shares @ logs), float(error))

    @on_cluster("prediction", "lazily")
    def score_samples(self, S: Any) -> Array:
        """Each row's log-likelihood."""
        spins = self._spins(S)
        with single_threaded_blas():
            return self._distribution.log_likelihoods(spins, self._threads)[0]

    def log_partition(self, method: str = "auto") -> Estimate:
        """(log Z, its standard error), by "exact" or by "ais", annealed importance sampling."""
        check_is_fitted(self)
        check_choice("method", method, ["auto", "exact", "ais"])
        with single_threaded_blas():
            return self._distribution.log_partition(method, self._threads)

    @on_cluster("prediction", "lazily")
    def predict_proba(self, S: Any) -> Array:
        """Each entry's probability of being +1, given its row's observed ones. Those get 0 or 1."""
        spins = self._spins(S)
        with single_threaded_blas():
            return (1 + self._distribution.conditional_means(spins, self._threads)) / 2

    def standard_errors(
        self, S: Any, sample_weight: ArrayLike | None = None, *, n_resamples: int = 200
    ) -> uncertainty.StandardErrors:
        """Needs the rows and weights of the fit, which the model does not keep.

        An exact fit uses its observed information, and any other `n_resamples` bootstrap refits.
        The rows must be independent of one another.
        """
        data = self._observations(S, sample_weight)
        n_resamples = check_integer("n_resamples", n_resamples, 2)
        if self._fit is None or _digest(data) != self._digest:
            raise ValueError("standard errors need the same S and sample_weight as the fit")
        solver = Solver(np.random.default_rng([self._distribution.seed, 4]), self._threads)
        with single_threaded_blas():
            return uncertainty.standard_errors(self._fit, data, n_resamples, solver, self.verbose)

    def check(self, S: Any, sample_weight: ArrayLike | None = None) -> fit_check.FitCheck:
        """Compares the model with these rows, which may be the training rows or others."""
        data = self._observations(S, sample_weight)
        names, was_fitted = self._columns.names, _digest(data) == self._digest
        with single_threaded_blas():
            return fit_check.compare(self._distribution, data, names, was_fitted, self._threads)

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
        """Rows of -1 and +1, as int8. Row r is from chain r % n_chains.

        If the chains do not mix, each "auto" lets the sampler try longer runs, and then parallel
        tempering. If they still do not, it gives a ConvergenceWarning.
        """
        check_is_fitted(self)
        check_choice("tempering", tempering, ["auto", True, False])
        plan = draws.Plan(
            check_integer("n_samples", n_samples, 1),
            check_integer("n_chains", n_chains, 4),
            check_integer("burn_in", burn_in, 0),
            None if is_auto(thin) else check_integer("thin", thin, 1),
            None if is_auto(tempering) else bool(tempering),
        )
        rng = check_random_state(self.random_state if random_state is None else random_state)
        model, base = self._distribution.model, self._distribution.base
        with single_threaded_blas():
            rows, diagnostics = draws.draw(model, base, plan, rng, self._threads)
        if not diagnostics.mixed:
            advice = "a larger thin" if diagnostics.n_temperatures > 1 else "tempering=True"
            warn(f"The samples are unreliable, as the chains are {diagnostics}. Try {advice}.")
        return (rows, diagnostics) if return_diagnostics else rows

    def landscape(self) -> Landscape:
        """Every local minimum of the energy, with basins and barriers, for at most 24 units."""
        check_is_fitted(self)
        return explore(self._distribution.model, self._columns)

    def descend(self, S: Any) -> Array:
        """The local minimum that steepest descent reaches from each row, at any size."""
        spins = self._spins(S, complete=True)
        return descend(self._distribution.model, spins)

    def to_frame(self) -> pd.DataFrame:
        """The couplings, with the columns' names on both axes."""
        check_is_fitted(self)
        names = list(self._columns.names)
        return pd.DataFrame(self.couplings_, names, names, copy=True)

    def to_dimod(self) -> Any:
        """A spin BinaryQuadraticModel with the same energies. dimod's signs are the opposite."""
        check_is_fitted(self)
        return dimod_models.to_dimod(self._distribution.model, self._offset, self._columns.names)

    def plot_couplings(self, ax: "Axes | None" = None) -> "Axes":
        from shoal.ising.analysis.plots import plot_couplings

        check_is_fitted(self)
        return plot_couplings(self.couplings_, self._columns.names, ax)

    @property
    def _threads(self) -> int:
        return resolve_threads(self.n_threads)

    def _settings(self) -> whole_fit.Settings:
        check_choice("method", self.method, ["auto", *METHODS])
        check_choice("init", self.init, METHODS[:-1])
        l2, l1 = (
            None if is_auto(value) else check_number(name, value, most=1e30)
            for name, value in (("l2", self.l2), ("l1", self.l1))
        )
        if l1 != 0 and self.method not in ("auto", "exact", "pseudolikelihood"):
            raise ValueError(f"l1 needs method 'exact' or 'pseudolikelihood', not {self.method!r}")
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}")
        max_iter, tol = check_integer("max_iter", self.max_iter, 0), check_number("tol", self.tol)
        return whole_fit.Settings(
            None if self.method == "auto" else self.method,
            l2,
            l1,
            check_number("gamma", self.gamma),
            self.init,
            Stopping(max_iter, tol, self.callback, self.verbose),
            Solver(check_random_state(self.random_state), self._threads),
        )

    def _adopt(self, model: Parameters, columns: Columns, offset: float) -> Self:
        self._keep(model, columns, 0 * model.fields, offset, check_random_state(self.random_state))
        self._fit, self._digest, self.n_features_in_ = None, b"", len(model.fields)
        return self

    def _keep(
        self,
        model: Parameters,
        columns: Columns,
        base: Array,
        offset: float,
        rng: np.random.Generator,
    ) -> None:
        self.machine_ = model.machine()
        self.fields_, self.couplings_ = self.machine_.biases, self.machine_.weights
        self._columns, self._offset = columns, offset
        self.levels_ = {k: dict(v) for k, v in zip(columns.names, columns.words, strict=True) if v}
        self._distribution = Distribution(model, base, int(rng.integers(2**62)))

    def _spins(self, S: Any, *, complete: bool = False) -> Array:
        check_is_fitted(self)
        return self._columns.read(S, complete=complete)

    def _observations(self, S: Any, sample_weight: ArrayLike | None) -> Observations:
        spins = self._spins(S)
        return Observations.collapse(spins, check_sample_weight(sample_weight, len(spins)))


def _digest(data: Observations) -> bytes:
    """The same for the same rows in any order."""
    bits = np.packbits(data.spins > 0), data.n_gaps, data.counts.astype(np.float32)
    return hashlib.sha256(b"".join(part.tobytes() for part in bits)).digest()
