"""The scikit-learn estimator for inverse Ising problems."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from shoal._checks import Array, Seed, check_choice, check_integer, check_random_state, is_auto
from shoal._progress import status
from shoal._threads import single_threaded_blas
from shoal._warnings import warn
from shoal.boltzmann.inference import MOST_ENUMERATED_UNITS
from shoal.boltzmann.machine import BoltzmannMachine
from shoal.boltzmann.weights import as_dense
from shoal.mrf.analysis import fit_check, predictions, thermodynamics, uncertainty
from shoal.mrf.analysis.landscape import Landscape, descend, explore
from shoal.mrf.dataset import Dataset
from shoal.mrf.estimation.problem import Settings
from shoal.mrf.fitted import Estimation, FittedIsing
from shoal.mrf.fitting import whole_fit
from shoal.mrf.fitting.methods import IsingProblem
from shoal.mrf.networks.base import NetworkModel, check_width
from shoal.mrf.networks.refitting import Refitter, Repeats
from shoal.mrf.parameters import Parameters
from shoal.mrf.resampling import Resampler
from shoal.mrf.sampling import draws
from shoal.mrf.sampling.distribution import Distribution
from shoal.mrf.sampling.mixing import Diagnostics
from shoal.mrf.sampling.partition import Estimate
from shoal.optimize.history import Callback, Course
from shoal.optimize.journal import CheckpointLike, checkpointing
from shoal.rows.base import Block, Rows, all_parts
from shoal.rows.opening import answer, open_rows
from shoal.rows.reading import learn_spins
from shoal.tables.frames import TableLike
from shoal.tables.schema import Schema
from shoal.tables.values import Kind

MOST_UNITS = 10_000


class NotPairwiseError(ValueError, AttributeError):
    """A K-pairwise model was asked for a form that has only fields and couplings."""


class IsingModel(NetworkModel[FittedIsing]):
    """Fits P(s) proportional to exp(fields.s + the sum over i < j of couplings_ij s_i s_j).

    S is a table of rows by units. A column holds two numbers, booleans or two words, and NaN, None
    or "?" for a missing value. Whatever the coding, the model is for -1/+1 units.

    Args:
        method: "exact", "pseudolikelihood", "linear_response", "tap" or "gibbs". "auto" is exact up
            to 24 units, and pseudo-likelihood beyond. If sampling shows that fit to be far from the
            data, it goes on to "gibbs".
        l2: adds l2 / 2 times each coupling's square to the summed loss. "auto" is 0 with a given
            `l1`, or up to 24 units if a finite estimate exists. Otherwise it is 1.
        l1: adds l1 times each coupling's size, which gives exact zeros. "auto" chooses it by the
            extended BIC, and then refits the edges that are left without shrinking them. It needs
            the exact or the pseudo-likelihood method.
        gamma: the extended BIC's extra price on an edge. 0 is the plain BIC.
        synchrony: whether to add a potential on the number of units at +1, which gives the
            K-pairwise model of Tkačik et al. (2014). The method must be "exact" or "gibbs".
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
        potential_: with `synchrony`, the term in log P(s) for 0, 1, ... N units at +1.
        method_, l2_, l1_: what was used.
        levels_: for each column that is not 0/1, -1/+1 or yes/no, {value: -1 or +1}.
        n_iter_, n_evaluations_, history_, stop_reason_: the course of the fit.

    Example:
        >>> votes = [["y", "y"]] * 3 + [["y", "n"], ["n", "y"]] + [["n", "n"]] * 3
        >>> model = IsingModel().fit(votes)
        >>> round(float(model.couplings_[0, 1]), 3)  # positive, since the two tend to agree
        0.549
        >>> model.predict_proba([["y", None]]).round(2).tolist()
        [[1.0, 0.75]]
    """

    _result_type = FittedIsing
    _holds_spins = True

    def __init__(
        self,
        method: str = "auto",
        *,
        l2: float | str = "auto",
        l1: float | str = 0.0,
        gamma: float = 0.25,
        synchrony: bool = False,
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
        self.synchrony = synchrony
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.callback = callback
        self.random_state = random_state
        self.n_threads = n_threads

    @cached_property
    def machine_(self) -> BoltzmannMachine:
        """The same model as a `BoltzmannMachine`. One with `synchrony` has none."""
        return self._pairwise("machine_").machine()  # A pairwise fit has set the attribute itself.

    @classmethod
    def from_machine(cls, machine: BoltzmannMachine, **settings: Any) -> Self:
        """The machine's distribution, as if fitted. Its temperature goes into the parameters."""
        if not isinstance(machine, BoltzmannMachine):
            raise ValueError(f"machine must be a BoltzmannMachine, not a {type(machine).__name__}")
        names = None if isinstance(machine.labels, range) else tuple(machine.labels)
        return cls(**settings)._take_over(machine, names)

    @classmethod
    def from_dimod(cls, bqm: Any, **settings: Any) -> Self:
        """P(s) proportional to exp(-bqm.energy(s)). The units follow `bqm.variables`."""
        machine = BoltzmannMachine.from_dimod(bqm)
        return cls(**settings)._take_over(machine, tuple(machine.labels))

    def fit(
        self,
        S: TableLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Fits the fields and couplings to the rows of S, and returns the model.

        A weight counts as that many copies of its row. `y` is ignored.

        `checkpoint` names a file in which progress is kept, and from which it is resumed.
        """
        arguments = self.get_params()
        plan = whole_fit.Plan.of(arguments)
        rows = open_rows(S, None, sample_weight, n_threads=self.n_threads)
        schema = self._learn_schema(rows)
        data = Dataset.read(rows, schema)

        def data_forms() -> Iterator[object]:
            yield data.rows.contents(lambda block: [block.X, block.weights])
            yield data.rows.contents(all_parts)  # as format 1 had it on a cluster

        with (
            single_threaded_blas(),
            checkpointing(checkpoint, arguments, data_forms, plan.rng) as journal,
        ):
            stopping = replace(plan.settings.stopping, journal=journal)
            plan = replace(plan, settings=replace(plan.settings, stopping=stopping))
            fit = whole_fit.run(data, plan, schema)
        estimation = Estimation(
            method=fit.method,
            l2=fit.penalty.l2,
            l1=fit.penalty.l1 or fit.penalty.chosen_by,
            varying=fit.varying,
            is_unbounded=bool(fit.solved.unbounded),
            course=Course.of(fit.solved.result),
            digest=data.digest(),
        )
        distribution = Distribution(fit.parameters, fit.independent, int(plan.rng.integers(2**62)))
        return self._adopt(FittedIsing(schema, distribution, estimation=estimation))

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
        self,
        S: TableLike,
        sample_weight: ArrayLike | None = None,
        *,
        n_resamples: int = 200,
        blocks: int | ArrayLike | None = None,
    ) -> uncertainty.StandardErrors:
        """The standard errors of the parameters, as `.fields` and `.couplings`.

        It needs the rows and weights of the fit, which the model does not keep.

        An exact fit uses its observed information, and any other `n_resamples` bootstrap refits.
        The rows must be independent of one another, unless `blocks` is given. For a time series,
        that is the length of the runs of rows to resample whole, or else each row's trial.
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
                IsingProblem(data, np.random.default_rng([distribution.seed, 4]), self._threads),
                blocks=None if blocks is None else self._resampler(S, sample_weight, blocks),
                n_resamples=n_resamples,
                verbose=self.verbose,
            )

    def check(self, S: TableLike, sample_weight: ArrayLike | None = None) -> fit_check.FitCheck:
        """Compares the model with these rows, which may be the training rows or others."""
        fitted, data = self._fitted, self._dataset(S, sample_weight)
        was_fitted = fitted.estimation is not None and data.digest() == fitted.estimation.digest
        with single_threaded_blas():
            return predictions.check(
                fitted.distribution, data.collect(), fitted.schema.labels, was_fitted, self._threads
            )

    def entropy(self) -> Estimate:
        """(The model's entropy in nats, the computation's standard error).

        It is exact up to 24 units. The error leaves out the uncertainty of the fit itself.
        """
        with single_threaded_blas():
            return thermodynamics.entropy(self._fitted.distribution, self._threads)

    def heat_capacity(self, temperatures: ArrayLike | None = None) -> pd.DataFrame:
        """The variance of the energy over T^2, in the model whose energy is divided by T.

        The table has a row for each temperature, by default 0.8 to 2, with `heat_capacity` and its
        `standard_error`. It is exact up to 24 units. The fitted model is the one at T = 1.
        """
        with single_threaded_blas(), status("heat capacity", self.verbose) as report:
            report("tempering")
            return thermodynamics.heat_capacity(
                self._fitted.distribution, temperatures, self._threads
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

    def to_dimod(self) -> Any:
        """A spin BinaryQuadraticModel with the same energies. dimod's signs are the opposite."""
        fitted, model = self._fitted, self._pairwise("to_dimod")
        if len(set(names := fitted.schema.labels)) < len(names):
            raise ValueError("dimod needs a different name for each column")
        return BoltzmannMachine(
            model.couplings, model.fields, coding="spin", offset=fitted.offset, labels=names
        ).to_dimod()

    def _pairwise(self, name: str) -> Parameters:
        model = self._fitted.distribution.model
        if model.potential is not None:
            raise NotPairwiseError(
                f"{name} has no place for the potential that synchrony=True adds. The model's own "
                "sample and score include it."
            )
        return model

    def _learn_schema(self, rows: Rows) -> Schema:
        check_width(rows, MOST_UNITS)
        return learn_spins(rows)

    def _settings(self) -> Settings:
        return whole_fit.Plan.of(self.get_params() | {"random_state": 0}).settings

    def _refitting(self, cases: Resampler, method: str, n_times: int) -> tuple[Refitter, Repeats]:
        if self.synchrony:
            raise NotPairwiseError(
                "bootstrap and compare refit a pairwise model, whose couplings are not those of "
                "synchrony=True. Use standard_errors, or a model without synchrony."
            )
        return super()._refitting(cases, method, n_times)

    def _log_partition(self, method: str) -> Estimate:
        """Without the energy's constant, which no probability depends on."""
        distribution = self._fitted.distribution
        is_slow = len(distribution.base) > MOST_ENUMERATED_UNITS
        with single_threaded_blas(), status("log Z", self.verbose and is_slow) as report:
            report("annealing")
            return distribution.log_partition(method, self._threads)

    def _take_over(self, machine: BoltzmannMachine, names: tuple[Hashable, ...] | None) -> Self:
        """Adopts parameters that were not fitted here."""
        spins, temperature, n_units = (
            machine.to_coding("spin"),
            machine.temperature,
            machine.n_units,
        )
        advice = "The BoltzmannMachine itself can sample and anneal."
        weights = as_dense(spins.weights, "An IsingModel", advice, MOST_UNITS)
        model = Parameters(spins.biases / temperature, weights / temperature)
        all_on = np.ones(n_units)
        offset = (float(machine.energy(all_on) - spins.energy(all_on)) + spins.offset) / temperature
        seed = int(check_random_state(self.random_state).integers(2**62))
        distribution = Distribution(model, np.zeros(n_units), seed)
        return self._adopt(
            FittedIsing(Schema((Kind.TRUTH,) * n_units, names), distribution, offset)
        )

    def _dataset(self, S: TableLike, sample_weight: ArrayLike | None) -> Dataset:
        schema = self._fitted.schema
        return Dataset.read(open_rows(S, None, sample_weight, n_threads=self.n_threads), schema)
