"""shoal's annealer as a dimod sampler."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from shoal._checks import Array, Seed, check_choice, check_integer, check_random_state
from shoal._native import core
from shoal._progress import status
from shoal._text import listed
from shoal._threads import resolve_threads
from shoal._warnings import warn
from shoal.annealing.dimod_models import from_cqm, from_dimod, given_states
from shoal.annealing.given_schedule import GivenSchedule
from shoal.annealing.quadratic import QuadraticModel
from shoal.annealing.search import Annealed, Search, anneal, deadline_of
from shoal.annealing.solving import solve
from shoal.gpu.device import refuse, wants_gpu

try:
    import dimod
except ImportError:
    raise ImportError("AnnealingSampler needs dimod: pip install 'shoal[dimod]'") from None

_PARAMETERS = (
    *("beta_range", "num_reads", "num_sweeps", "num_sweeps_per_beta", "beta_schedule_type", "seed"),
    *("interrupt_function", "beta_schedule", "initial_states", "initial_states_generator"),
    *("randomize_order", "proposal_acceptance_criteria", "time_limit", "n_threads", "device"),
)
_LARGEST_INTEGER = 2**53  # dimod's bound on a variable that was given none
_READS_AT_ONCE = 64  # between two looks at `interrupt_function`


class AnnealingSampler(dimod.Sampler, dimod.Initialized):
    """A `dimod.Sampler` that stands in for dwave-samplers' `SimulatedAnnealingSampler`.

    It has `sample`, `sample_ising` and `sample_qubo`, and runs the same annealer as
    `BoltzmannMachine.anneal`. `sample_cqm` takes constraints. It needs the extra `shoal[dimod]`.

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
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: str = "geometric",
        *,
        seed: Seed = None,
        interrupt_function: Callable[[], object] | None = None,
        beta_schedule: ArrayLike | None = None,
        initial_states: "dimod.typing.SamplesLike | None" = None,
        initial_states_generator: str = "random",
        randomize_order: bool = False,
        proposal_acceptance_criteria: str = "Metropolis",
        time_limit: float | None = None,
        n_threads: int | None = None,
        device: str = "cpu",
        **unknown: object,
    ) -> dimod.SampleSet:
        """Looks for a model's lowest energies by simulated annealing.

        By default it chooses the temperatures, moves inside any penalties of one-hot groups, and
        ends with a descent. A given schedule, order or criterion is followed exactly instead.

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
        num_sweeps_per_beta : int, default 1
            How many of those are made at each temperature.
        beta_schedule_type : {"geometric", "linear", "custom"}, default "geometric"
            How beta rises.
        seed : int or numpy.random.Generator, optional
            The same one gives the same samples, unless there is a time limit.
        interrupt_function : callable, optional
            Called after each read. A true result ends the sampling with the reads so far.
        beta_schedule : array-like, optional
            The betas of a "custom" schedule.
        initial_states : samples-like, optional
            Anything that `dimod.as_samples` takes.
        initial_states_generator : {"random", "tile", "none"}, default "random"
            What to do if there are fewer initial states than reads.
        randomize_order : bool, default False
            Whether each step takes a variable at random, and not the next one.
        proposal_acceptance_criteria : {"Metropolis", "Gibbs"}, default "Metropolis"
            The rule by which a flip is made.
        time_limit : float, optional
            Seconds to go on searching for. Of the schedule, it takes only `beta_range`.
        n_threads : int, optional
            All cores by default.
        device : {"cpu", "gpu"}, default "cpu"
            Where the sweeps run. "gpu" is experimental, and needs the extra `shoal[gpu]`.
        **unknown : object
            Other samplers' keywords, which are ignored with dimod's warning.

        Returns
        -------
        dimod.SampleSet
            A row for each read, in the order of the initial states. With a time limit, the rows
            are the lowest states that were found. Its `info` has the `beta_range`.

        Raises
        ------
        ValueError
            If a bias is not finite, a setting is out of range, or the initial states do not suit
            the model.
        """
        self.remove_unknown_kwargs(**unknown)
        deadline, rng, labels = (
            deadline_of(time_limit),
            check_random_state(seed),
            list(bqm.variables),
        )
        given = GivenSchedule.of(
            beta_schedule_type, beta_range, beta_schedule, num_sweeps, num_sweeps_per_beta
        )
        criterion = str(proposal_acceptance_criteria).capitalize()
        check_choice("proposal_acceptance_criteria", criterion, ["Metropolis", "Gibbs"])
        has_own_rule = criterion == "Gibbs" or bool(randomize_order)
        if wants_gpu(device) and has_own_rule:
            raise refuse("randomize_order" if randomize_order else "the Gibbs criterion")
        if deadline and (has_own_rule or interrupt_function or given.kind != "geometric"):
            raise ValueError("time_limit makes its own runs, and takes only a beta_range for them")
        initial = None
        if initial_states is not None or initial_states_generator != "random":
            parsed = self.parse_initial_states(
                bqm, initial_states, initial_states_generator, num_reads, int(rng.integers(2**31))
            )
            states, num_reads = parsed.initial_states, parsed.num_reads
            initial = states.record.sample[:, [states.variables.index(label) for label in labels]]
        n_reads = check_integer("num_reads", 1 if num_reads is None else num_reads, 1)
        if not labels:
            return dimod.SampleSet.from_samples_bqm((np.empty((n_reads, 0), np.int8), []), bqm)
        model = QuadraticModel.of(**from_dimod(bqm))

        def read(count: int, starts: Array | None) -> Annealed:
            if deadline or (given.is_open and not has_own_rule):
                return anneal(
                    model,
                    count,
                    n_sweeps=given.n_sweeps,
                    deadline=deadline,
                    beta_range=beta_range,
                    initial=starts,
                    verbose=False,
                    random_state=rng,
                    n_threads=n_threads,
                    device=device,
                    is_sorted=False,
                )
            search = Search(model, count, rng, resolve_threads(n_threads), lambda _: None, device)
            rule = core.Rule(criterion == "Gibbs", bool(randomize_order)) if has_own_rule else None
            return search.follow(given.betas, None if starts is None else starts == 1, rule)

        found = _until_interrupted(read, n_reads, initial, interrupt_function)
        info = {"beta_range": list(found.beta_range), "beta_schedule_type": given.kind}
        return dimod.SampleSet.from_samples(
            (found.states, labels), bqm.vartype, found.energies, info
        )

    def sample_cqm(
        self,
        cqm: dimod.ConstrainedQuadraticModel,
        *,
        time_limit: float | None = None,
        num_reads: int | None = None,
        num_sweeps: int = 2000,
        initial_states: "dimod.typing.SamplesLike | None" = None,
        seed: Seed = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> dimod.SampleSet:
        """Looks for the lowest objective that keeps a model's constraints. It proves nothing.

        Its moves keep one-hot groups, permutations and cardinalities, and it weighs the other
        constraints as it goes. Ctrl-C ends the search, and returns the best states so far.

        Parameters
        ----------
        cqm : dimod.ConstrainedQuadraticModel
            Of binary, spin and integer variables. Its constraints may be quadratic, and soft.
        time_limit : float, optional
            Seconds to spend in all. It ends sooner if no state could be better.
        num_reads : int, optional
            How many states to return. By default, the feasible ones of a few runs.
        num_sweeps : int, default 2000
            Without a time limit, how many moves each run tries for each variable.
        initial_states : samples-like, optional
            States to go on from. They need not be feasible. The result is no worse than any.
        seed : int or numpy.random.Generator, optional
            The same one gives the same samples, unless there is a time limit.
        verbose : bool, default False
            Whether to show progress on standard error.
        n_threads : int, optional
            All cores by default. Without a time limit, it never changes the result.

        Returns
        -------
        dimod.SampleSet
            With `is_feasible` and `is_satisfied`, as in dimod, but with no tolerance beyond
            rounding. The best row comes first. Its `info` has the `constraint_labels`, the hard
            constraints that this row breaks as `violated`, and whether it was `interrupted`.

        Raises
        ------
        ValueError
            If a variable is real, a number is not finite, a setting is out of range, or the initial
            states do not suit the model.

        Warns
        -----
        UserWarning
            If no feasible state was found. It names the constraints that failed. Also if the
            objective seems to be unbounded.

        Examples
        --------
        >>> import dimod
        >>> x, y = dimod.Integer("x", upper_bound=9), dimod.Integer("y", upper_bound=9)
        >>> cqm = dimod.ConstrainedQuadraticModel()
        >>> cqm.set_objective(-x * y)
        >>> _ = cqm.add_constraint(2 * x + 3 * y <= 12)
        >>> float(AnnealingSampler().sample_cqm(cqm, seed=0).first.energy)
        -6.0
        """
        deadline, model = deadline_of(time_limit), from_cqm(cqm)
        with status("annealing", verbose) as report:
            found = solve(
                model,
                [] if initial_states is None else given_states(initial_states, cqm, model),
                n_reads=None if num_reads is None else check_integer("num_reads", num_reads, 1),
                n_sweeps=check_integer("num_sweeps", num_sweeps, 1),
                deadline=deadline,
                rng=check_random_state(seed),
                n_threads=resolve_threads(n_threads),
                report=report,
            )
        labels = list(cqm.constraint_labels)
        violated = [labels[row] for row in np.flatnonzero(found.violations[0] * model.is_hard)]
        if violated:
            warn(
                f"No feasible state was found. The nearest breaks {listed(violated)}. The model "
                "may have none, or the search may need a longer time_limit."
            )
        is_huge = abs(found.states[0]) > _LARGEST_INTEGER / 2
        if huge := [cqm.variables[place] for place in np.flatnonzero(is_huge)]:
            warn(f"The objective may be unbounded: {listed(huge)} went to dimod's largest values.")
        return dimod.SampleSet.from_samples(
            (found.states.astype(np.int64), list(cqm.variables)),
            "INTEGER",
            found.energies,
            {
                "constraint_labels": labels,
                "violated": violated,
                "interrupted": found.was_interrupted,
            },
            is_satisfied=found.violations == 0,
            is_feasible=found.is_feasible,
        )


def _until_interrupted(
    read: Callable[[int, Array | None], Annealed],
    n_reads: int,
    initial: Array | None,
    is_interrupted: Callable[[], object] | None,
) -> Annealed:
    if is_interrupted is None:
        return read(n_reads, initial)
    parts, n_kept = [], 0
    for n_kept in range(1, n_reads + 1):
        if (first := n_kept - 1) % _READS_AT_ONCE == 0:
            count = min(_READS_AT_ONCE, n_reads - first)
            parts.append(read(count, None if initial is None else initial[first : first + count]))
        if is_interrupted():
            break
    states, energies = (
        np.vstack([own.states for own in parts]),
        np.hstack([own.energies for own in parts]),
    )
    return replace(parts[0], states=states[:n_kept], energies=energies[:n_kept])
