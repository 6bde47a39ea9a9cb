"""shoal's annealer as a dimod sampler."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shoal._checks import Seed, check_integer, check_random_state
from shoal.boltzmann.machine import BoltzmannMachine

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

    It has `sample`, `sample_ising` and `sample_qubo`, and calls `BoltzmannMachine.anneal`.

    Example:
        >>> samples = AnnealingSampler().sample_ising({"a": 1}, {("a", "b"): -1}, num_reads=10)
        >>> float(samples.first.energy)
        -2.0
    """

    @property
    def parameters(self) -> Mapping[str, list[str]]:
        """The keywords that `sample` takes."""
        return {name: [] for name in _PARAMETERS}

    @property
    def properties(self) -> Mapping[str, Any]:
        """dimod asks for these, and this sampler has none."""
        return {}

    def sample(
        self,
        bqm: Any,
        beta_range: tuple[float, float] | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        *,
        seed: Seed = None,
        initial_states: Any = None,
        initial_states_generator: str = "random",
        time_limit: float | None = None,
        n_threads: int | None = None,
        **unknown: Any,
    ) -> Any:
        """Returns a `dimod.SampleSet` with a row for each read, lowest energy first.

        Args:
            bqm: a `dimod.BinaryQuadraticModel`.
            beta_range: the first and the last value of 1 / temperature. By default they are chosen.
            num_reads: by default 1, or one for each initial state. Up to 16 cost no more than one.
            num_sweeps: 1,000 by default.
            seed: the same one gives the same samples, unless there is a time limit.
            initial_states: anything that `dimod.as_samples` takes.
            initial_states_generator: where they are too few, "random", "tile" or "none".
            time_limit: seconds to go on searching for.
            n_threads: all cores by default.
            **unknown: other samplers' keywords, which are ignored with dimod's warning.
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
        found = BoltzmannMachine.from_dimod(bqm).anneal(
            n_reads,
            n_sweeps=n_sweeps,
            time_limit=time_limit,
            beta_range=beta_range,
            initial=initial,
            random_state=rng,
            n_threads=n_threads,
        )
        info = {"beta_range": list(found.beta_range)}
        return dimod.SampleSet.from_samples(
            (found.states, labels), bqm.vartype, found.energies, info
        )
