"""shoal's annealer as a dimod sampler."""

from collections.abc import Mapping

import numpy as np

from shoal._checks import Seed, check_integer, check_random_state
from shoal.annealing.dimod_models import from_dimod
from shoal.annealing.quadratic import QuadraticModel
from shoal.annealing.search import anneal

try:
    import dimod
except ImportError:
    raise ImportError("AnnealingSampler needs dimod: pip install 'shoal[dimod]'") from None

_PARAMETERS = (
    *("beta_range", "num_reads", "num_sweeps", "seed", "initial_states"),
    *("initial_states_generator", "time_limit", "n_threads"),
)


class AnnealingSampler(dimod.Sampler, dimod.Initialized):
    """A `dimod.Sampler` that stands in for dwave-samplers' `SimulatedAnnealingSampler`.

    It has `sample`, `sample_ising` and `sample_qubo`, and runs the same annealer as
    `BoltzmannMachine.anneal`. It needs the extra `shoal[dimod]`.

    Examples
    --------
    >>> samples = AnnealingSampler().sample_ising({"a": 1}, {("a", "b"): -1}, num_reads=10)
    >>> float(samples.first.energy)
    -2.0
    """

    @property
    def parameters(self) -> Mapping[str, list[str]]:
        """The keywords that `sample` takes."""
        return {name: [] for name in _PARAMETERS}

    @property
    def properties(self) -> Mapping[str, object]:
        """dimod asks for these, and this sampler has none."""
        return {}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        beta_range: tuple[float, float] | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        *,
        seed: Seed = None,
        initial_states: "dimod.typing.SamplesLike | None" = None,
        initial_states_generator: str = "random",
        time_limit: float | None = None,
        n_threads: int | None = None,
        **unknown: object,
    ) -> dimod.SampleSet:
        """Looks for a model's lowest energies by simulated annealing.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
            The model.
        beta_range : tuple of two floats, optional
            The first and the last value of 1 / temperature. By default they are chosen.
        num_reads : int, optional
            How many chains to cool. By default 1, or one for each initial state. Up to 16 cost no
            more than one.
        num_sweeps : int, optional
            How often each chain visits every variable; 1,000 by default.
        seed : int or numpy.random.Generator, optional
            The same one gives the same samples, unless there is a time limit.
        initial_states : samples-like, optional
            Anything that `dimod.as_samples` takes.
        initial_states_generator : {"random", "tile", "none"}, default "random"
            What to do if there are fewer initial states than reads.
        time_limit : float, optional
            Seconds to go on searching for.
        n_threads : int, optional
            All cores by default.
        **unknown : object
            Other samplers' keywords, which are ignored with dimod's warning.

        Returns
        -------
        dimod.SampleSet
            A row for each read, lowest energy first. Its `info` has the `beta_range`.

        Raises
        ------
        ValueError
            If a bias is not finite, a setting is out of range, or the initial states do not suit
            the model.
        """
        self.remove_unknown_kwargs(**unknown)
        rng, initial = check_random_state(seed), None
        labels = list(bqm.variables)
        if initial_states is not None or initial_states_generator != "random":
            parsed = self.parse_initial_states(
                bqm, initial_states, initial_states_generator, num_reads, int(rng.integers(2**31))
            )
            given, num_reads = parsed.initial_states, parsed.num_reads
            initial = given.record.sample[:, [given.variables.index(label) for label in labels]]
        n_reads = check_integer("num_reads", 1 if num_reads is None else num_reads, 1)
        n_sweeps = check_integer("num_sweeps", 1000 if num_sweeps is None else num_sweeps, 0)
        if not labels:
            return dimod.SampleSet.from_samples_bqm((np.empty((n_reads, 0), np.int8), []), bqm)
        found = anneal(
            QuadraticModel.of(**from_dimod(bqm)),
            n_reads,
            n_sweeps=n_sweeps,
            time_limit=time_limit,
            beta_range=beta_range,
            initial=initial,
            verbose=False,
            random_state=rng,
            n_threads=n_threads,
        )
        info = {"beta_range": list(found.beta_range)}
        return dimod.SampleSet.from_samples(
            (found.states, labels), bqm.vartype, found.energies, info
        )
