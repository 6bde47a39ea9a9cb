"""Cools chains inside a model's constraints, for a number of moves or until a time limit."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.annealing.constrained.structure import Structure

# Cooling melts a state, and then takes a falling share of its uphill moves. These are shares of the
# cooling, and of the moves. A run from a given state begins further on, and colder.
_PLACES, _ACCEPTANCES = [0, 0.02, 1], [0.2, 0.02, 5e-5]
# Within a time limit, later runs stay between these multiples of the share at which the first
# one froze.
_FOCUS, _FIRST_RUN = (3, 0.7), 0.15  # The second is that run's share of the time.
_WARM_PLACE, _WARMTH = 0.5, 0.01
# A run then takes no uphill move, and only the constraints' weights drive it on. That suits tight
# schedules better than any temperature. These are its shares of the run: at first, and after a run
# in which it did not, or did, improve on the cooling. Without such weights it is a last descent.
_FIRST_WEIGHING, _WEIGHINGS, _DESCENT = 0.4, (0.1, 0.9), 0.02
_LATER_RUNS = 3  # for each thread
_CHUNKS, _CHUNK_SECONDS = 100, (0.001, 0.02)  # After each, the clock and the acceptance are set.
_FIRST_RATE = 1e4  # batches a second, until it has been measured
# The least rates at which the temperature and the weights adapt, and their least sums in a run.
_AGILITY, _TEMPERATURE_RANGE = 0.003, 30
_WEIGHT_RATE, _WEIGHING_RATE, _WEIGHT_RANGE = 0.002, 0.03, 30
_FEWEST_MOVES = 50  # in a sweep
_MOST_TOGETHER = 64  # chains, unless there are more threads


class ConstrainedSearch:
    """Each run adds a chain's best state to `states`. Ctrl-C does so too, before it goes on up."""

    def __init__(
        self,
        structure: Structure,
        rng: np.random.Generator,
        n_threads: int,
        report: Callable[[str], object],
    ) -> None:
        self._structure = structure
        self._rng, self._n_threads, self._report = rng, n_threads, report
        self._chains = None
        if self._structure.n_variables:
            self._chains = self._structure.chains(int(rng.integers(2**62)))
            self._least = self._structure.least_objective
        self._rate, self._best = _FIRST_RATE, (math.inf, math.inf)
        self._weighing = _FIRST_WEIGHING if self._structure.has_rows else _DESCENT
        self._acceptances, self._frozen_at = _ACCEPTANCES, _ACCEPTANCES[-1]
        self.states: list[Array] = []

    @property
    def is_solved(self) -> bool:
        """Whether no state can be better than the best so far."""
        return self._best <= (0, self._least) if self._chains else bool(self.states)

    def sweep(self, starts: Sequence[Array | None], n_sweeps: int) -> None:
        """A run from each, or from a random state for None. A sweep is a move for each variable."""
        self._run(starts, n_sweeps * max(self._structure.n_variables, _FEWEST_MOVES), math.inf)

    def scout(self, deadline: float) -> None:
        """Short runs that show where the problem freezes. The clock is `time.monotonic`."""
        now = time.monotonic()
        self._run([None] * self._n_threads, math.inf, now + _FIRST_RUN * (deadline - now))
        focus = np.multiply(self._frozen_at, _FOCUS).clip(_ACCEPTANCES[2] / 2, _ACCEPTANCES[1])
        self._acceptances = [_ACCEPTANCES[0], *focus]

    def finish(self, deadline: float, given: Sequence[Array], n_runs: int = 0) -> None:
        """At least so many runs in all, some from the given states, share the time that is left."""
        count = max(n_runs - len(self.states), len(given), _LATER_RUNS * self._n_threads)
        count = 0 if self.is_solved and len(self.states) >= n_runs else count
        # Even one given state gets half of the runs, since it may be far ahead of the others.
        warm = [given[k % len(given)] for k in range(max(len(given), count // 2))] if given else []
        self._run([*warm, *[None] * (count - len(warm))], math.inf, deadline)

    def _run(self, starts: Sequence[Array | None], n_moves: float, deadline: float) -> None:
        width = self._n_threads if deadline < math.inf else max(self._n_threads, _MOST_TOGETHER)
        for first in range(0, len(starts), width):
            now, n_left = time.monotonic(), math.ceil((len(starts) - first) / width)
            self._cool(starts[first : first + width], n_moves, now + (deadline - now) / n_left)

    def _cool(self, starts: Sequence[Array | None], n_moves: float, deadline: float) -> None:
        structure, chains = self._structure, self._chains
        states = np.array([structure.start(own, self._rng) for own in starts], float)
        if chains is None:
            self.states += map(structure.original, states)
            return
        is_warm = np.array([own is not None for own in starts])
        chains.start(states, np.where(is_warm, _WARMTH, 1))
        n_batches, cooling = n_moves / core.constrained.BATCH_MOVES, 1 - self._weighing
        try:
            seconds = deadline - time.monotonic()
            cooled = self._advance(
                chains, cooling * n_batches, cooling * seconds, _WARM_PLACE * is_warm
            )
            if (
                structure.has_rows
            ):  # The weights that suit a temperature are far from those for none.
                chains.start(chains.states(), np.ones(len(starts)))
            seconds = deadline - time.monotonic()
            weighed = self._advance(
                chains, (1 - cooling) * n_batches, seconds, np.full(len(starts), np.nan)
            )
        finally:
            self.states += map(structure.original, chains.states())
        if structure.has_rows and deadline < math.inf:
            self._weighing = _WEIGHINGS[weighed < cooled or weighed[0] > 0]

    def _advance(
        self, chains: "core.constrained.Chains", n_batches: float, seconds: float, firsts: Array
    ) -> tuple[float, ...]:
        """Cools each chain from its first place on, or for NaN, weighs. Gives the best score."""
        n_done, spent, began = 0, 0.0, time.monotonic()
        least_rate = _WEIGHING_RATE if np.isnan(firsts[0]) else _WEIGHT_RATE
        scores = [*map(tuple, chains.scores().tolist())]
        while spent < seconds and n_done < n_batches and max(scores) > (0, self._least):
            places = firsts + (1 - firsts) * max(n_done / n_batches, spent / seconds)
            acceptances = np.nan_to_num(
                np.exp(np.interp(places, _PLACES, np.log(self._acceptances)))
            )
            n_in_all = min(n_batches, self._rate * seconds)
            n_uphill = (
                n_in_all * core.constrained.BATCH_MOVES * math.prod(self._acceptances[1:]) ** 0.5
            )
            agility = max(_AGILITY, min(_TEMPERATURE_RANGE / n_uphill, 0.1))
            weight_rate = max(least_rate, min(_WEIGHT_RANGE / n_in_all, 0.1))
            n_next = math.ceil(n_in_all / _CHUNKS)
            if seconds < math.inf:
                n_next = math.ceil(self._rate * np.clip(seconds / _CHUNKS, *_CHUNK_SECONDS))
            chains.run(n_next, acceptances, agility, weight_rate, self._n_threads)
            before, spent, n_done = spent, time.monotonic() - began, n_done + n_next
            self._rate = 0.7 * self._rate + 0.3 * n_next / max(spent - before, 1e-6)
            last, scores = min(scores), [*map(tuple, chains.scores().tolist())]
            if min(scores) < last and acceptances.all():
                self._frozen_at = float(acceptances.max())
            self._best = min(self._best, *scores)
            self._report(self._progress())
        return min(scores)

    def _progress(self) -> str:
        if n_broken := self._best[0]:
            return f"{len(self.states):,} runs, at best {n_broken:,.0f} constraints broken"
        return f"{len(self.states):,} runs, feasible"
