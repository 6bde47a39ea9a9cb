"""Solves a constrained model: picks the search, and checks each state against the model itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shoal._checks import Array
from shoal.annealing.constrained.model import ConstrainedModel
from shoal.annealing.constrained.search import ConstrainedSearch
from shoal.annealing.constrained.structure import Structure
from shoal.annealing.search import AnnealingInterrupted, Search

_USUAL_READS = 8


@dataclass(frozen=True)
class Solutions:
    """A row for each state. Feasible ones come first, and then those that break least."""

    states: Array
    energies: Array  # with the soft constraints' costs
    violations: Array  # by constraint
    is_feasible: Array
    was_interrupted: bool


def solve(
    model: ConstrainedModel,
    given: Sequence[Array],
    *,
    n_reads: int | None,
    n_sweeps: int,
    deadline: float | None,
    rng: np.random.Generator,
    n_threads: int,
    report: Callable[[str], object],
) -> Solutions:
    """With no `n_reads`, infeasible states are left out unless they are all that there is."""
    structure, was_interrupted = Structure(model), False
    count = max(n_reads or _USUAL_READS, len(given))
    if qubo := structure.as_qubo():
        # Random states follow any that are given, to fill the kernel's lanes.
        starts = rng.integers(2, size=(max(count, 64), qubo.n_units))
        starts[: len(given)] = np.reshape(
            [structure.start(own, rng) for own in given], (-1, qubo.n_units)
        )
        try:
            found = Search(qubo, len(starts), rng, n_threads, report).run(
                n_sweeps, deadline, None, starts == 1
            )
        except AnnealingInterrupted as interruption:
            found, was_interrupted = interruption.result, True
        states = list(map(structure.original, found.in_order().states[:count]))
    else:
        search = ConstrainedSearch(structure, rng, n_threads, report)
        try:
            if deadline is None:
                search.sweep([*given, *[None] * (count - len(given))], n_sweeps)
            else:
                search.scout(deadline)
                search.finish(deadline, given, n_reads or 0)
        except KeyboardInterrupt:
            if not search.states:
                raise
            was_interrupted = True
        states = search.states
    return _ranked(model, [*states, *given], n_reads, len(states), was_interrupted)


def _ranked(
    model: ConstrainedModel,
    states: list[Array],
    n_reads: int | None,
    n_found: int,
    was_interrupted: bool,
) -> Solutions:
    violations = np.array([*map(model.violations, states)]).reshape(len(states), -1)
    energies = np.array([*map(model.energy, states, violations)])
    n_broken = (violations[:, model.is_hard] > 0).sum(axis=1)
    order = np.lexsort([energies, n_broken])[: n_reads or n_found]
    if n_reads is None and not n_broken[order[0]]:
        order = order[n_broken[order] == 0]
    return Solutions(
        np.array(states)[order],
        energies[order],
        violations[order],
        n_broken[order] == 0,
        was_interrupted,
    )
