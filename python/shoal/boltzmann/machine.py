"""A Boltzmann machine with given weights, which are dense or sparse."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from shoal._checks import (
    Array,
    Seed,
    State,
    check_choice,
    check_integer,
    check_number,
    check_random_state,
    is_auto,
)
from shoal._threads import resolve_threads
from shoal._warnings import warn, warn_unconverged
from shoal.annealing import dimod_models
from shoal.annealing.quadratic import OFF, QuadraticModel, Weights, check_values
from shoal.annealing.search import Annealed, anneal, deadline_of
from shoal.boltzmann import weights as matrices
from shoal.boltzmann.inference import (
    METHODS,
    MOST_SWEEPS,
    TOLERANCE,
    Chains,
    FreeMoments,
    FreeUnits,
)
from shoal.boltzmann.moments import Moments, describe_faults
from shoal.boltzmann.states import Clamp
from shoal.boltzmann.tempering import mend_samples

if TYPE_CHECKING:
    from dimod import BinaryQuadraticModel

DEFAULT_CHAINS = 64
DEFAULT_BURN_IN = 500
# Where the sum of |parameters| / T passes this, an energy's rounding reaches about 1e-4 T.
_LARGEST_RESOLVED_ENERGY = 1e12


class BoltzmannMachine:
    """Binary units with P(s) proportional to exp(-E(s) / T), where E(s) = offset - s'Ws / 2 - b.s.

    A machine copies its arrays and never changes. Each parameter is also a read-only attribute.

    Parameters
    ----------
    weights : array-like or SciPy sparse matrix, of shape (n_units, n_units)
        The symmetric matrix W. In binary coding, half of its diagonal is moved into the biases,
        which keeps every energy. In spin coding the diagonal must be zero. A sparse matrix stays
        sparse, and time and memory are then linear in its entries.
    biases : array-like of shape (n_units,), optional
        The vector b; zero by default.
    coding : {"binary", "spin"}
        Whether the units are 0 or 1, or are -1 or +1.
    temperature : float, default 1.0
        T, above 0.
    offset : float, default 0.0
        A constant in every energy, which changes no probability.
    labels : sequence of hashable, optional
        The units' names in `to_dimod`. By default they are numbered from 0.

    Raises
    ------
    ValueError
        If the weights are not square and symmetric, a number is not finite, the shapes disagree,
        or the absolute weights and biases sum to over 1e100 T.

    Examples
    --------
    >>> machine = BoltzmannMachine([[0, 1], [1, 0]], coding="spin")  # two spins that agree
    >>> float(machine.moments().pairs[0, 1].round(3))
    0.762
    >>> float(machine.anneal().energies[0])
    -1.0
    """

    def __init__(
        self,
        weights: ArrayLike | sparse.sparray,
        biases: ArrayLike | None = None,
        *,
        coding: str,
        temperature: float = 1.0,
        offset: float = 0.0,
        labels: Sequence[Hashable] | None = None,
    ) -> None:
        self._temperature = check_number("temperature", temperature, positive=True)
        self._model = QuadraticModel.of(
            weights,
            biases,
            coding=coding,
            offset=offset,
            labels=labels,
            temperature=self.temperature,
        )

    @property
    def weights(self) -> Weights:
        """The matrix W, read-only, with a zero diagonal. A sparse one is a SciPy CSR array."""
        return matrices.read_only(self._model.weights)

    @property
    def biases(self) -> Array:
        """The vector b, which is read-only."""
        return matrices.read_only(self._model.biases)

    @property
    def coding(self) -> str:
        """Either "binary", for units that are 0 or 1, or "spin", for -1 or +1."""
        return self._model.coding

    @property
    def temperature(self) -> float:
        """The temperature T, by which energies are divided in the distribution."""
        return self._temperature

    @property
    def offset(self) -> float:
        """The constant in every energy."""
        return self._model.offset

    @property
    def labels(self) -> Sequence[Hashable]:
        """The units' names, or their numbers from 0 if none were given."""
        return self._model.labels or range(self.n_units)

    @property
    def n_units(self) -> int:
        """The number of units."""
        return self._model.n_units

    def __repr__(self) -> str:
        return (
            f"BoltzmannMachine({self.n_units} units, coding={self.coding!r}, "
            f"temperature={self.temperature!r})"
        )

    def to_state(self) -> State:
        """The machine as plain names and arrays, which is what `shoal.save` writes.

        Returns
        -------
        dict
            `weights`, `biases`, `coding` and `temperature`, and any `offset` and `labels`.
        """
        state: State = {
            "weights": matrices.to_state(self._model.weights),
            "biases": self.biases,
            "coding": self.coding,
            "temperature": self.temperature,
        }
        if self.offset or self._model.labels:
            state |= {"offset": self.offset, "labels": self._model.labels}
        return state

    @classmethod
    def from_state(cls, state: State) -> "BoltzmannMachine":
        """The machine that `to_state` describes.

        Parameters
        ----------
        state : dict
            A result of `to_state`.

        Returns
        -------
        BoltzmannMachine
            A machine with those parameters.

        Raises
        ------
        KeyError
            If an entry is missing.
        ValueError
            If the entries do not describe a valid machine.
        """
        return cls(
            matrices.from_state(state["weights"]),
            state["biases"],
            coding=state["coding"],
            temperature=state["temperature"],
            offset=state.get("offset", 0.0),
            labels=state.get("labels"),
        )

    @classmethod
    def from_dimod(
        cls, bqm: "BinaryQuadraticModel", *, temperature: float = 1.0
    ) -> "BoltzmannMachine":
        """A sparse machine with the energies of a dimod model.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
            The model. The units follow `bqm.variables`, which become their `labels`.
        temperature : float, default 1.0
            T, which dimod's models lack.

        Returns
        -------
        BoltzmannMachine
            Its weights and biases have the opposite signs to dimod's.

        Raises
        ------
        ValueError
            If `bqm` is no such model, has no variables, or has a bias that is not finite.
        """
        return cls(**dimod_models.from_dimod(bqm), temperature=temperature)

    def to_dimod(self) -> "BinaryQuadraticModel":
        """A dimod model with the same energies. The temperature is left out.

        Returns
        -------
        dimod.BinaryQuadraticModel
            Its variables are the `labels`, and its biases have the opposite signs to the machine's.

        Raises
        ------
        ImportError
            If dimod is not installed.
        """
        return dimod_models.to_dimod(self._model)

    def energy(self, states: ArrayLike) -> Array:
        """E(s), not divided by the temperature.

        Parameters
        ----------
        states : array-like of shape (..., n_units)
            In the machine's coding.

        Returns
        -------
        ndarray of shape (...)
            The energy of each state, in float64.

        Raises
        ------
        ValueError
            If a value is not of the coding, or the last axis has the wrong length.
        """
        s = check_values("states", states, self.coding)
        if s.shape[-1:] != (self.n_units,):
            raise ValueError(f"states must have {self.n_units} columns, but has shape {s.shape}")
        return self._model.energies(s)

    def log_partition(self, *, n_threads: int | None = None) -> float:
        """log Z, where Z is the sum of exp(-E / T) over all states.

        Parameters
        ----------
        n_threads : int, optional
            All cores by default.

        Returns
        -------
        float
            The natural logarithm, by exact enumeration.

        Raises
        ------
        ValueError
            If there are over 30 units.
        """
        free = FreeUnits(
            self._model.weights, self._model.biases[None], self.coding, self.temperature
        )
        log_z = float(free.log_partition(resolve_threads(n_threads))[0])
        return log_z - self.offset / self.temperature

    def to_coding(self, coding: str) -> "BoltzmannMachine":
        """The same distribution in another coding.

        Parameters
        ----------
        coding : {"binary", "spin"}
            The new coding.

        Returns
        -------
        BoltzmannMachine
            Its energies differ from this machine's by one constant.

        Raises
        ------
        ValueError
            If the coding is unknown.
        """
        check_choice("coding", coding, OFF)
        if coding == self.coding:
            return self
        w, b = self._model.weights, self._model.biases
        if coding == "binary":
            weights, biases = 4 * w, 2 * (b - w.sum(axis=1))
        else:
            weights, biases = w / 4, b / 2 + w.sum(axis=1) / 4
        return BoltzmannMachine(
            weights,
            biases,
            coding=coding,
            temperature=self.temperature,
            offset=self.offset,
            labels=self._model.labels,
        )

    def moments(
        self,
        method: str = "exact",
        *,
        clamp: Mapping[int, ArrayLike] | None = None,
        n_samples: int = 2**19,
        burn_in: int = DEFAULT_BURN_IN,
        max_iter: int = MOST_SWEEPS,
        tol: float = TOLERANCE,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> Moments:
        """The means of the units, and of the products of their pairs.

        Parameters
        ----------
        method : {"exact", "gibbs", "mean_field", "linear_response", "tap"}, default "exact"
            Enumeration, sampling, or an approximation. "tap" is Thouless, Anderson and Palmer's.
        clamp : dict, optional
            Units that are held fixed: {unit: value}, or {unit: vector} for a batch of patterns.
        n_samples : int, default 524288
            Gibbs draws for each pattern, which 64 chains share equally, rounding up.
        burn_in : int, default 500
            The sweeps that each Gibbs chain discards.
        max_iter : int, default 1000
            The most sweeps of a mean-field or TAP iteration.
        tol : float, default 1e-10
            How closely each unit's probability must satisfy its equation in that iteration.
        random_state : int or numpy.random.Generator, optional
            The seed.
        n_threads : int, optional
            All cores by default. It never changes the result.

        Returns
        -------
        Moments
            It has `means` of shape (n_units,), `pairs` of shape (n_units, n_units), a `status` and
            `converged`. A batch of patterns adds a first axis to each.

        Raises
        ------
        ValueError
            If a setting or the clamp is invalid, "exact" has over 30 free units, or
            "linear_response" has over 4,096 free units of a sparse machine.

        Warns
        -----
        ConvergenceWarning
            If any status is not "converged".
        """
        check_choice("method", method, METHODS)
        clamped = Clamp.parse(clamp, self.n_units, self.coding)
        n_samples = check_integer("n_samples", n_samples, 1, 2**31)
        burn_in = check_integer("burn_in", burn_in, 0)
        n_chains = min(n_samples, DEFAULT_CHAINS)
        free = self._condition(clamped).for_method(method)
        chains = Chains(n_samples, n_chains, burn_in, 1, check_random_state(random_state))
        compute = partial(
            free.moments,
            method,
            resolve_threads(n_threads),
            max_iter=check_integer("max_iter", max_iter, 1),
            tol=check_number("tol", tol),
        )
        find_pairs = None
        if sparse.issparse(self._model.weights):
            # Pairs that would cost extra wait until they are read. They then use the same draws.
            has_pairs = (
                method not in ("gibbs", "mean_field") and free.n_units <= matrices.MOST_DENSE_UNITS
            )
            again = replace(chains, rng=deepcopy(chains.rng))
            result = compute(with_pairs=has_pairs, chains=chains)
            find_pairs = partial(
                _sparse_pairs, self.n_units, result, partial(compute, chains=again)
            )
        else:
            result = compute(chains=chains)
        if faults := describe_faults(result.status):
            warn_unconverged(f"The {method} moments are unreliable: {faults}.")
        if method == "exact" and free.largest_energy() > _LARGEST_RESOLVED_ENERGY:
            warn(
                "The weights or biases are so large beside the temperature that rounding hides "
                "small differences in energy.",
                RuntimeWarning,
            )
        return Moments(result, clamped, find_pairs)

    def sample(
        self,
        n_samples: int,
        *,
        n_chains: int | None = None,
        burn_in: int = DEFAULT_BURN_IN,
        thin: int = 1,
        clamp: Mapping[int, ArrayLike] | None = None,
        initial: ArrayLike | None = None,
        tempering: bool | str = "auto",
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> Array:
        """Draws states by Gibbs sampling, and by parallel tempering if plain chains do not mix.

        Parameters
        ----------
        n_samples : int
            Rows in all, for each pattern.
        n_chains : int, optional
            By default 64, or one for each row of `initial`.
        burn_in : int, default 500
            The sweeps that each chain discards. A sweep updates every free unit in order.
        thin : int, default 1
            The sweeps before each of a chain's samples.
        clamp : dict, optional
            Units that are held fixed: {unit: value}, or {unit: vector} for a batch of patterns.
        initial : array-like of shape (n_units,) or (n_chains, n_units), optional
            The starting states; random by default. Clamped values take precedence.
        tempering : bool or "auto", default "auto"
            "auto" checks the chains with a pilot run, unless `initial` is given. If tempering fails
            too, or would take too long, there is a ConvergenceWarning. False makes no check.
        random_state : int or numpy.random.Generator, optional
            The seed.
        n_threads : int, optional
            All cores by default. It never changes the result.

        Returns
        -------
        ndarray of int8, of shape (n_samples, n_units)
            Row r is from chain r % n_chains. A batch of patterns adds a first axis.

        Raises
        ------
        ValueError
            If a count is out of range, or `clamp` or `initial` does not suit the machine.
        """
        n_samples = check_integer("n_samples", n_samples, 1)
        check_choice("tempering", tempering, ["auto", True, False])
        clamped = Clamp.parse(clamp, self.n_units, self.coding)
        start = None if initial is None else check_values("initial", initial, self.coding)
        if n_chains is None:
            n_chains = len(start) if start is not None and start.ndim == 2 else DEFAULT_CHAINS
        n_chains = check_integer("n_chains", n_chains, 1)
        n_used = min(n_chains, n_samples)
        if start is not None:
            start = self._model.starts(start, n_chains)[:n_used, clamped.free]
        burn_in, thin = check_integer("burn_in", burn_in, 0), check_integer("thin", thin, 1)
        chains = Chains(n_samples, n_used, burn_in, thin, check_random_state(random_state), start)
        n_threads = resolve_threads(n_threads)

        samples = np.empty((len(clamped.values), n_samples, self.n_units), np.int8)
        values = clamped.values.astype(np.int8)[:, None]
        step = max(1, 2**24 // max(1, values.size))  # in pieces, so that Ctrl-C is heard
        for first in range(0, n_samples, step):
            samples[:, first : first + step, clamped.units] = values
        units = self._condition(clamped)
        units.sample_into(samples, clamped.free, chains, n_threads)
        if units.n_units > 1 and (start is None if is_auto(tempering) else tempering):
            mend_samples(units, samples, clamped.free, chains, tempering is True, n_threads)
        return clamped.unbatch(samples)

    def anneal(
        self,
        n_reads: int = DEFAULT_CHAINS,
        *,
        n_sweeps: int = 1000,
        time_limit: float | None = None,
        beta_range: ArrayLike | None = None,
        initial: ArrayLike | None = None,
        verbose: bool = False,
        random_state: Seed = None,
        n_threads: int | None = None,
        device: str = "cpu",
    ) -> Annealed:
        """Looks for low energies by simulated annealing. The machine's temperature plays no part.

        It recognises the penalties of one-hot groups and permutations, and also moves inside them.

        Parameters
        ----------
        n_reads : int, default 64
            How many chains to cool, and how many states to return.
        n_sweeps : int, default 1000
            How often each chain visits every unit while it cools.
        time_limit : float, optional
            Seconds to spend in all. Longer runs then follow the first, and the lowest different
            states of all runs are returned. A seed then no longer fixes them.
        beta_range : tuple of two floats, optional
            The first and the last value of 1 / temperature. By default they are chosen from what it
            costs to flip a unit in a few local minima.
        initial : array-like of shape (n_units,) or (n_reads, n_units), optional
            The starting states; random by default.
        verbose : bool, default False
            Whether to show progress on standard error.
        random_state : int or numpy.random.Generator, optional
            The seed.
        n_threads : int, optional
            All cores by default. Without a time limit, it never changes the result.
        device : {"cpu", "gpu"}, default "cpu"
            Where the sweeps run. "gpu" is experimental, and needs the extra `shoal[gpu]`.

        Returns
        -------
        Annealed
            It has `states` and `energies`, lowest energy first.

        Raises
        ------
        ValueError
            If a setting is out of range, or `initial` does not suit the machine.
        KeyboardInterrupt
            On Ctrl-C. Its `result` is an `Annealed` with the best states so far.
        """
        return anneal(
            self._model,
            n_reads,
            n_sweeps=n_sweeps,
            deadline=deadline_of(time_limit),
            beta_range=beta_range,
            initial=initial,
            verbose=verbose,
            random_state=random_state,
            n_threads=n_threads,
            device=device,
        )

    def _condition(self, clamp: Clamp) -> FreeUnits:
        weights, biases = self._model.weights, self._model.biases[None]
        if clamp.units.size:
            to_free = matrices.submatrix(weights, clamp.units, clamp.free)
            biases = biases[:, clamp.free] + clamp.values @ to_free
            weights = matrices.submatrix(weights, clamp.free, clamp.free)
        return FreeUnits(weights, biases, self.coding, self.temperature)


def _sparse_pairs(n_units: int, found: FreeMoments, compute: Callable[[], FreeMoments]) -> Array:
    """The free units' pairs. If they were left out, the same computation is run again for them."""
    advice = "Use `means`, or multiply the columns that you need of `sample`."
    matrices.check_dense_size(n_units, "`pairs`", advice)
    return found.pairs if found.pairs.size else compute().pairs
