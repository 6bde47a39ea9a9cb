"""The scikit-learn estimator for inverse Ising problems."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils import Tags

from shoal._checks import Array, Seed, check_choice, check_integer, check_random_state, is_auto
from shoal._estimator import Estimator
from shoal._progress import status
from shoal._threads import resolve_threads, single_threaded_blas
from shoal._warnings import warn
from shoal.boltzmann.inference import MOST_ENUMERATED_UNITS
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.ising import dimod_models
from shoal.ising.analysis import fit_check, uncertainty
from shoal.ising.analysis.landscape import Landscape, descend, explore
from shoal.ising.dataset import Dataset
from shoal.ising.fitted import Estimation, FittedIsing
from shoal.ising.fitting import whole_fit
from shoal.ising.fitting.methods import Solver
from shoal.ising.parameters import Parameters
from shoal.ising.sampling import draws
from shoal.ising.sampling.distribution import Distribution
from shoal.ising.sampling.mixing import Diagnostics
from shoal.ising.sampling.partition import Estimate
from shoal.optimize.history import Callback, Course
from shoal.optimize.journal import CheckpointLike, checkpointing
from shoal.rows.base import Block, Rows, all_parts
from shoal.rows.opening import answer, open_rows
from shoal.rows.reading import learn_spins
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema
from shoal.tables.values import Kind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_UNITS = 10_000


class IsingModel(DensityMixin, Estimator[FittedIsing]):
    """Fits P(s) proportional to exp(fields.s + the sum over i < j of couplings_ij s_i s_j).

    S is a table of rows by units. A column holds two numbers, booleans or two words, and NaN, None
    or "?" for a missing value. Whatever the coding, the model is for -1/+1 units.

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
        levels_: for each column that is not 0/1, -1/+1 or yes/no, {value: -1 or +1}.
        n_iter_, n_evaluations_, history_, stop_reason_: the course of the fit.
    """

    _result_type = FittedIsing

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    @classmethod
    def from_machine(cls, machine: BoltzmannMachine, **settings: Any) -> Self:
        """The machine's distribution, as if fitted. Its temperature goes into the parameters."""
        if not isinstance(machine, BoltzmannMachine):
            raise ValueError(f"machine must be a BoltzmannMachine, not a {type(machine).__name__}")
        spins, temperature = machine.to_coding("spin"), machine.temperature
        model = Parameters(spins.biases / temperature, spins.weights / temperature)
        all_on = np.ones(machine.n_units)
        offset = float(machine.energy(all_on) - spins.energy(all_on)) / temperature
        return cls(**settings)._take_over(model, None, offset)

    @classmethod
    def from_dimod(cls, bqm: Any, **settings: Any) -> Self:
        """P(s) proportional to exp(-bqm.energy(s)). The units follow `bqm.variables`."""
        model, offset, names = dimod_models.from_dimod(bqm)
        return cls(**settings)._take_over(model, names, offset)

    def fit(
        self,
        S: TableLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """A weight counts as that many copies of its row. `y` is ignored.

        `checkpoint` names a file in which progress is kept, and from which it is resumed.
        """
        arguments = self.get_params()
        settings = whole_fit.Settings.of(arguments)
        rng = settings.solver.rng
        schema, data = _read_first(open_rows(S, None, sample_weight, n_threads=self.n_threads))

        def data_forms() -> Iterator[object]:
            yield data.rows.contents(lambda block: [block.X, block.weights])
            yield data.rows.contents(all_parts)  # as format 1 had it on a cluster

        with (
            single_threaded_blas(),
            checkpointing(checkpoint, arguments, data_forms, rng) as journal,
        ):
            settings = replace(settings, stopping=replace(settings.stopping, journal=journal))
            fit = whole_fit.run(data, settings, schema)
        estimation = Estimation(
            method=fit.method,
            l2=fit.penalty.l2,
            l1=fit.penalty.l1 or fit.penalty.chosen_by,
            varying=fit.varying,
            is_unbounded=bool(fit.solved.unbounded),
            course=Course.of(fit.solved.result),
            digest=data.digest(),
        )
        distribution = Distribution(fit.parameters, fit.independent, int(rng.integers(2**62)))
        return self._adopt(FittedIsing(schema, distribution, estimation=estimation))

    def score(
        self,
        S: TableLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        return_error: bool = False,
    ) -> Any:
        """The mean log-likelihood in nats, with missing values summed out.

        It is exact up to 30 units. `return_error` gives (value, the computation's standard error).
        """
        data, distribution = self._dataset(S, sample_weight), self._fitted.distribution
        log_z = self._log_partition("auto")  # Workers get it with the distribution.
        with single_threaded_blas():
            value, variance = data.rows.sum(_share_of_score, distribution, log_z.value, data.total)
        if not return_error:
            return value
        return Estimate(value, float(np.hypot(log_z.standard_error, np.sqrt(variance))))

    def score_samples(self, S: TableLike) -> Array:
        """Each row's log-likelihood."""
        schema, distribution = self._fitted.schema, self._fitted.distribution
        log_z = self._log_partition("auto").value

        def log_likelihoods(block: Block) -> Array:
            spins = schema.spins(block.X)
            with single_threaded_blas():
                logs, _ = distribution.log_likelihoods(spins, log_z, block.n_threads)
            return logs

        return answer(log_likelihoods, S, empty=np.empty(0), n_threads=self.n_threads)

    def log_partition(self, method: str = "auto") -> Estimate:
        """(log Z, its standard error), by "exact" or by "ais", annealed importance sampling.

        Z is the sum of exp(-energy). In a model from dimod or from a machine, that is its source's
        energy, with any constant, and over its temperature.
        """
        offset = self._fitted.offset
        check_choice("method", method, ["auto", "exact", "ais"])
        value, standard_error = self._log_partition(method)
        return Estimate(value - offset, standard_error)

    def predict_proba(self, S: TableLike) -> Array:
        """Each entry's probability of being +1, given its row's observed ones. Those get 0 or 1."""
        schema, distribution = self._fitted.schema, self._fitted.distribution

        def chances(block: Block) -> Array:
            with single_threaded_blas():
                means = distribution.conditional_means(schema.spins(block.X), block.n_threads)
            return (1 + means) / 2

        return answer(chances, S, empty=np.empty((0, schema.n_columns)), n_threads=self.n_threads)

    def standard_errors(
        self, S: TableLike, sample_weight: ArrayLike | None = None, *, n_resamples: int = 200
    ) -> uncertainty.StandardErrors:
        """Needs the rows and weights of the fit, which the model does not keep.

        An exact fit uses its observed information, and any other `n_resamples` bootstrap refits.
        The rows must be independent of one another.
        """
        data = self._dataset(S, sample_weight)
        distribution, estimation = self._fitted.distribution, self._fitted.estimation
        n_resamples = check_integer("n_resamples", n_resamples, 2)
        if estimation is None or data.digest() != estimation.digest:
            raise ValueError("standard errors need the same S and sample_weight as the fit")
        with single_threaded_blas():
            return uncertainty.standard_errors(
                distribution.model,
                estimation,
                data,
                n_resamples=n_resamples,
                solver=Solver(np.random.default_rng([distribution.seed, 4]), self._threads),
                verbose=self.verbose,
            )

    def check(self, S: TableLike, sample_weight: ArrayLike | None = None) -> fit_check.FitCheck:
        """Compares the model with these rows, which may be the training rows or others."""
        fitted, data = self._fitted, self._dataset(S, sample_weight)
        was_fitted = fitted.estimation is not None and data.digest() == fitted.estimation.digest
        with single_threaded_blas():
            return fit_check.compare(
                fitted.distribution, data.collect(), fitted.schema.labels, was_fitted, self._threads
            )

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
        model, base = distribution.model, distribution.base
        with single_threaded_blas(), status("sampling", self.verbose) as report:
            rows, diagnostics = draws.draw(model, base, plan, rng, self._threads, report)
        if not diagnostics.mixed:
            advice = "a larger thin" if diagnostics.n_temperatures > 1 else "tempering=True"
            warn(f"The samples are unreliable, as the chains are {diagnostics}. Try {advice}.")
        return (rows, diagnostics) if return_diagnostics else rows

    def landscape(self) -> Landscape:
        """Every local minimum of the energy, with basins and barriers, for at most 24 units."""
        return explore(self._fitted.distribution.model, self._fitted.schema)

    def descend(self, S: TableLike) -> Array:
        """The local minimum that steepest descent reaches from each row, at any size."""
        schema, model = self._fitted.schema, self._fitted.distribution.model
        return answer(
            lambda block: descend(model, schema.spins(block.X, complete=True)),
            S,
            empty=np.empty((0, schema.n_columns), np.int8),
            n_threads=self.n_threads,
        )

    def to_frame(self) -> pd.DataFrame:
        """The couplings, with the columns' names on both axes."""
        names = list(self._fitted.schema.labels)
        return pd.DataFrame(self._fitted.machine.weights, names, names, copy=True)

    def to_dimod(self) -> Any:
        """A spin BinaryQuadraticModel with the same energies. dimod's signs are the opposite."""
        fitted = self._fitted
        return dimod_models.to_dimod(fitted.distribution.model, fitted.offset, fitted.schema.labels)

    def plot_couplings(self, ax: "Axes | None" = None) -> "Axes":
        """The matrix of couplings, in colour."""
        from shoal.ising.analysis.plots import plot_couplings

        return plot_couplings(self._fitted.machine.weights, self._fitted.schema.labels, ax)

    @property
    def _threads(self) -> int:
        return resolve_threads(self.n_threads)

    def _log_partition(self, method: str) -> Estimate:
        """Without the energy's constant, which no probability depends on."""
        distribution = self._fitted.distribution
        is_slow = len(distribution.base) > MOST_ENUMERATED_UNITS
        with single_threaded_blas(), status("log Z", self.verbose and is_slow) as report:
            report("annealing")
            return distribution.log_partition(method, self._threads)

    def _take_over(
        self, model: Parameters, names: tuple[Hashable, ...] | None, offset: float
    ) -> Self:
        """Adopts parameters that were not fitted here."""
        n_units = len(model.fields)
        seed = int(check_random_state(self.random_state).integers(2**62))
        distribution = Distribution(model, np.zeros(n_units), seed)
        return self._adopt(
            FittedIsing(Schema((Kind.TRUTH,) * n_units, names), distribution, offset)
        )

    def _dataset(self, S: TableLike, sample_weight: ArrayLike | None) -> Dataset:
        schema = self._fitted.schema
        return Dataset.read(open_rows(S, None, sample_weight, n_threads=self.n_threads), schema)


def _read_first(rows: Rows) -> tuple[Schema, Dataset]:
    n_units = max(rows.sum(lambda block: block.X.shape[1:], join=max), default=0)
    if n_units > MOST_UNITS:
        raise ValueError(
            f"S may have at most {MOST_UNITS:,} columns, not {n_units:,}. "
            "Each row is one observation, so it may need transposing."
        )
    schema = learn_spins(rows)
    return schema, Dataset.read(rows, schema)


def _share_of_score(
    block: Block, distribution: Distribution, log_z: float, total: float
) -> tuple[float, float]:
    """The block's part of the mean log-likelihood, and of that mean's variance."""
    logs, errors = distribution.log_likelihoods(block.X, log_z, block.n_threads)
    shares = block.counts / total
    return float(shares @ logs), float(((shares * errors) ** 2).sum())
