"""Runs the annealer: once for a number of sweeps, or again and again until a time limit."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from shoal._checks import Array, Seed, check_integer, check_number, check_random_state
from shoal._native import core
from shoal._progress import status
from shoal._threads import resolve_threads
from shoal.annealing.constrained.search import ConstrainedSearch
from shoal.annealing.constrained.structure import Structure
from shoal.annealing.penalties import unpicked
from shoal.annealing.quadratic import OFF, QuadraticModel, check_values
from shoal.annealing.schedule import Schedule
from shoal.gpu import annealer as gpu
from shoal.gpu.device import wants_gpu

_MOST_ENTRIES = 2**33  # in the states that are returned
_MOST_QUENCHING_SWEEPS = 100
# The sweeps between two looks at the clock, or at the progress line, take about this long.
_CHUNK_SECONDS = 0.02
# With a time limit, the first and the second run take at most these shares of the time left.
_FIRST_SHARE, _LONG_SHARE = 0.2, 0.4
# The rest is cut into about this many runs, each from a random share of the schedule in this range.
_N_REHEATS, _REHEAT = 60, (0.1, 0.5)
_GPU_WIDTH = 256  # the chains of those runs. A card could take more, but the host merges each.


@dataclass(frozen=True)
class Annealed:
    """The result of `BoltzmannMachine.anneal`.

    Attributes
    ----------
    states : ndarray of int8, of shape (n_reads, n_units)
        In the machine's coding, lowest energy first. Each has ended with a greedy descent.
    energies : ndarray of shape (n_reads,)
        Their energies, computed in float64.
    beta_range : tuple of two floats
        The first and the last value of 1 / temperature.
    n_sweeps : int
        How many sweeps of single flips each chain made. With a time limit, it is their sum.

    Examples
    --------
    >>> from shoal import BoltzmannMachine
    >>> found = BoltzmannMachine([[0, 1], [1, 0]], coding="binary").anneal(random_state=0)
    >>> found.states[0].tolist(), float(found.energies[0])
    ([1, 1], -1.0)
    """

    states: Array
    energies: Array
    beta_range: tuple[float, float]
    n_sweeps: int

    def in_order(self) -> "Annealed":
        """Sorts the states.

        Returns
        -------
        Annealed
            With the lowest energy first.
        """
        order = np.argsort(self.energies, kind="stable")
        return replace(self, states=self.states[order], energies=self.energies[order])


class AnnealingInterrupted(KeyboardInterrupt):
    """Ctrl-C during `anneal`. Its `result` has the best states so far."""

    result: Annealed


def anneal(
    model: QuadraticModel,
    n_reads: int,
    *,
    n_sweeps: int,
    deadline: float | None,
    beta_range: ArrayLike | None,
    initial: ArrayLike | None,
    verbose: bool,
    random_state: Seed,
    n_threads: int | None,
    device: str,
    is_sorted: bool = True,
) -> Annealed:
    """Checks the arguments, which `BoltzmannMachine.anneal` describes, and runs a `Search`.

    Unless they are sorted, or there is a deadline, the states are in the order of the reads.
    """
    n_reads = check_integer("n_reads", n_reads, 1, _MOST_ENTRIES // model.n_units)
    n_sweeps = check_integer("n_sweeps", n_sweeps, 0)
    schedule = None if beta_range is None else Schedule.given(beta_range)
    if initial is not None:
        initial = model.starts(check_values("initial", initial, model.coding), n_reads)
    rng, n_threads = check_random_state(random_state), resolve_threads(n_threads)
    with status("annealing", verbose) as report:
        search = Search(model, n_reads, rng, n_threads, report, device)
        found = search.run(n_sweeps, deadline, schedule, initial)
    return found.in_order() if is_sorted else found


def deadline_of(time_limit: float | None) -> float | None:
    """On the clock of `time.monotonic`."""
    if time_limit is None:
        return None
    return time.monotonic() + check_number("time_limit", time_limit, positive=True)


class Search:
    """Keeps the lowest `n_reads` states that its runs have ended in. It holds units as 0 or 1."""

    def __init__(
        self,
        model: QuadraticModel,
        n_reads: int,
        rng: np.random.Generator,
        n_threads: int,
        report: Callable[[str], object],
        device: str = "cpu",
    ) -> None:
        w = sparse.csr_array(model.weights)
        self._model, self._n_reads = replace(model, weights=w), n_reads
        self._rng, self._n_threads, self._report = rng, n_threads, report
        coding = getattr(core.Coding, model.coding)
        self._machine = core.SparseMachine(
            w.indptr, w.indices, w.data, model.biases[None], coding, temperature=1.0
        )
        seed, self._finisher = int(rng.integers(2**62)), None
        self._annealer: core.Annealer | gpu.Annealer
        if wants_gpu(device):
            self._annealer = gpu.annealer_for(w, model.biases, model.coding, seed)
            self._width = _GPU_WIDTH
        else:
            self._annealer = core.Annealer(self._machine, may_round=True, seed=seed)
            self._width = self._annealer.chains_per_batch * n_threads
            if self._annealer.is_rounded:  # The last descent must see the couplings as they are.
                self._finisher = core.Annealer(self._machine, False, 0)
        self._states = np.empty((0, model.n_units), np.uint8)
        self._energies = np.empty(0)
        self._schedule, self._n_sweeps, self._sweeps_a_second = Schedule(1.0, 1.0), 0, 0.0
        self._inside: ConstrainedSearch | None = None  # for any penalties of one-hot groups
        self._overhead = 0.0  # the seconds that the last run took, beside its sweeps

    def run(
        self,
        n_sweeps: int,
        deadline: float | None,
        schedule: Schedule | None,
        initial: Array | None,
    ) -> Annealed:
        """`deadline` is on the clock of `time.monotonic`."""
        self._schedule = schedule or self._choose_schedule()
        starts = self._random(self._n_reads) if initial is None else initial
        if schedule is None and n_sweeps and (constrained := unpicked(self._model)):
            structure = Structure(constrained)
            self._inside = ConstrainedSearch(structure, self._rng, self._n_threads, self._report)
        try:
            if deadline is None:
                self._read(starts, n_sweeps, is_given=initial is not None)
            else:
                self._search_until(deadline, n_sweeps, starts, is_given=initial is not None)
        except KeyboardInterrupt:
            self._keep(self._descend(3))
            self._keep(self._from_inside())
            interrupted = AnnealingInterrupted()
            interrupted.result = self._result()
            raise interrupted from None
        return self._result()

    def follow(
        self, betas: Callable[[Schedule], Array], initial: Array | None, rule: "core.Rule | None"
    ) -> Annealed:
        """Makes one sweep at each of the betas for the usual schedule, and no descent."""
        own, annealer = betas(self._choose_schedule()), self._finisher or self._annealer
        annealer.start(self._random(self._n_reads) if initial is None else initial)
        annealer.sweep(own, self._n_threads, rule)
        states = self._coded(annealer.states())
        ends = (float(own[0]), float(own[-1])) if len(own) else (1.0, 1.0)
        return Annealed(states, self._model.energies(states), ends, len(own))

    def _read(self, starts: Array, n_sweeps: int, *, is_given: bool) -> None:
        """Each read is the lower of its single flips, and of its moves inside the penalties."""
        ends, energies = self._anneal(starts, n_sweeps)
        if self._inside:
            self._inside.sweep([own if is_given else None for own in starts], n_sweeps)
            of_others = self._energies_of(others := self._from_inside())
            ends = np.where((of_others < energies)[:, None], others, ends)
            energies = np.minimum(of_others, energies)
        self._states, self._energies = ends, energies

    def _from_inside(self) -> Array:
        """Its states, after a descent that may leave the constraints where that pays."""
        if not (self._inside and self._inside.states):
            return self._states[:0]
        self._annealer.start(np.array(self._inside.states, np.uint8))
        return self._descend(_MOST_QUENCHING_SWEEPS)

    def _choose_schedule(self) -> Schedule:
        """From what it costs to flip each unit in a few local minima."""
        model = self._model
        self._annealer.start(self._random(int(np.clip(2**14 // model.n_units, 2, 16))))
        self._annealer.quench(20, 1)
        states = self._coded(self._annealer.states()).T.astype(float)
        changes = 2 * states - (1 + OFF[model.coding])  # each value, less the one after its flip
        fields = model.weights @ states + model.biases[:, None]
        return Schedule.for_costs((changes * fields).ravel())

    def _search_until(
        self, deadline: float, n_sweeps: int, starts: Array, *, is_given: bool
    ) -> None:
        """A quick run, then one long run, and then many short ones that reheat earlier states.

        Those start by turns from the best state, and from a population that stays diverse. After
        each, the best state takes over whatever parts of their results improve it. If moves
        inside the penalties do better than the quick run, they get the rest of the time instead.
        """

        def left() -> float:
            return deadline - time.monotonic() - self._overhead

        if is_given:
            self._keep(starts.astype(np.uint8))
        share = _FIRST_SHARE / 4 if self._inside else _FIRST_SHARE
        flipped = self._anneal(starts, n_sweeps, share * left())[1].min()
        if inside := self._inside:
            inside.scout(deadline)
            if self._keep(self._from_inside()).min() <= flipped:
                inside.finish(deadline - self._overhead, list(self._states[:is_given]))
                self._keep(self._from_inside())
                return
        if left() <= 0:
            return
        width = self._width
        ends = population = self._anneal(self._random(width), math.inf, _LONG_SHARE * left())[0]
        seconds = max(left() / _N_REHEATS, 4 * self._overhead)
        for number in itertools.count():
            best = self._states[0].copy()
            core.recombine(self._machine, best, ends)
            self._keep(best[None])
            if left() <= self._overhead:
                return
            starts = population if number % 2 else np.tile(best, (width, 1))
            first_share = self._rng.uniform(*_REHEAT)
            ends, _ = self._anneal(starts, math.inf, min(seconds, left()), first_share=first_share)
            if number % 2:
                population = ends

    def _anneal(
        self, starts: Array, n_sweeps: float, seconds: float = math.inf, *, first_share: float = 0.0
    ) -> tuple[Array, Array]:
        """Cools within that many sweeps and seconds, from this share of the schedule on.

        Returns the states that it ends in, and their energies.
        """
        began = time.monotonic()
        self._annealer.start(starts)
        n_done, spent = 0, 0.0
        while spent < seconds and n_done < n_sweeps:
            n_next = max(int(self._sweeps_a_second * min(_CHUNK_SECONDS, seconds / 50)), 1)
            numbers = np.arange(n_done, min(n_done + n_next, n_sweeps))
            by_sweeps = numbers / (n_sweeps - 1) if n_sweeps > 1 else np.ones(1)
            shares = np.maximum(by_sweeps, spent / seconds)
            spent += self._sweep(self._schedule.at(first_share + (1 - first_share) * shares))
            n_done += len(numbers)
        energies = self._keep(ends := self._descend(_MOST_QUENCHING_SWEEPS))
        self._overhead = time.monotonic() - began - spent
        return ends, energies

    def _descend(self, most_sweeps: int) -> Array:
        """Takes the chains down to local minima."""
        self._annealer.quench(most_sweeps, self._n_threads)
        ends = self._annealer.states()
        if self._finisher:
            self._finisher.start(ends)
            self._finisher.quench(most_sweeps, self._n_threads)
            ends = self._finisher.states()
        return ends

    def _sweep(self, betas: Array) -> float:
        """Returns the seconds that it took."""
        began = time.monotonic()
        self._annealer.sweep(betas, self._n_threads)
        self._n_sweeps += len(betas)
        lowest = f", lowest energy {self._energies[0]:.10g}" if len(self._energies) else ""
        self._report(f"{self._n_sweeps:,} sweeps{lowest}")
        seconds = max(time.monotonic() - began, 1e-6)
        self._sweeps_a_second = len(betas) / seconds
        return seconds

    def _keep(self, states: Array) -> Array:
        """Returns their energies. After the first run, a repeat is kept only for want of others."""
        energies = given = self._energies_of(states)
        is_repeat = np.zeros(len(states), bool)
        if len(self._states):
            # Of equal energies the newer comes first, so that the search drifts along plateaus.
            states, energies = np.vstack([states, self._states]), np.r_[energies, self._energies]
            firsts = {row.tobytes(): place for place, row in reversed(list(enumerate(states)))}
            is_repeat = ~np.isin(np.arange(len(states)), list(firsts.values()))
        kept = np.lexsort([energies, is_repeat])[: self._n_reads]
        kept = kept[np.argsort(energies[kept], kind="stable")]
        self._states, self._energies = states[kept], energies[kept]
        return given

    def _energies_of(self, states: Array) -> Array:
        return self._model.energies(self._coded(states))

    def _random(self, n_chains: int) -> Array:
        n_units = self._model.n_units
        bits = self._rng.integers(256, size=(n_chains, -(-n_units // 8)), dtype=np.uint8)
        return np.unpackbits(bits, axis=1, count=n_units)

    def _coded(self, states: Array) -> Array:
        bits = states.view(np.int8)
        return bits if self._model.coding == "binary" else 2 * bits - 1

    def _result(self) -> Annealed:
        beta_range = self._schedule.beta_range
        return Annealed(self._coded(self._states), self._energies, beta_range, self._n_sweeps)
