"""Chooses the penalties and the number of free hidden units, by the loss on held-out rows.

The rows are in clusters, and their weights have a mean of 1.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.learning.examples import collapsed
from shoal.boltzmann.learning.preconditioner import Axes
from shoal.boltzmann.learning.settings import Settings
from shoal.boltzmann.learning.solvers import initial_weights, learn_optimum
from shoal.boltzmann.learning.task import Penalties, Task, row_losses
from shoal.boltzmann.learning.weights import Weights
from shoal.rows.base import Block
from shoal.supervised.clusters import cluster_numbers
from shoal.supervised.splits import held_in_turn

HIDDEN_LADDER = (0, 4, 16, 64)
N_FOLDS = 5
# Folds are used until they hold this many rows in all.
_ENOUGH_HELD_OUT = 1000
_STEP = 4.0  # Penalties are powers of this.
_LOWEST_POWER = -5
_TRIAL_ITERATIONS, _TRIAL_TOLERANCE = 100, 0.1
# A neighbouring penalty must lower the held-out loss by this share.
_LEAST_GAIN = 1e-3


@dataclass(frozen=True)
class Choice:
    n_hidden: int
    penalties: Penalties
    losses: Array  # of each held-out row
    fits: list[Weights]  # one for each fold


def folds_of(block: Block, n_class_units: int, rng: np.random.Generator) -> list[Array]:
    """Which rows each fold holds out. The last `n_class_units` of y, if any, give a row's class."""
    units = block.y[:, block.y.shape[1] - n_class_units :] > 0
    by_class = block.having(y=units @ np.arange(1, n_class_units + 1))
    return held_in_turn(by_class, N_FOLDS, _ENOUGH_HELD_OUT, int(rng.integers(2**62)))


class Search:
    """`make_task(block, n_hidden)` gives the task to fit. A given penalty is not searched."""

    def __init__(
        self,
        block: Block,
        folds: list[Array],
        *,
        axes: Axes,
        make_task: Callable[[Block, int], Task],
        settings: Settings,
        report: Callable[[str], object],
    ) -> None:
        self._parts = [(collapsed(block.where(~held)), block.where(held)) for held in folds]
        rows = np.concatenate([np.zeros(0, int), *map(np.flatnonzero, folds)])
        self._counts, self._clusters = block.counts[rows], cluster_numbers(block)[rows]
        self._total = block.total_weight
        self._axes = axes
        self._make_task = make_task
        self._given = settings.penalties
        self._rng = settings.rng
        self._stopping = settings.stopping.inner(_TRIAL_ITERATIONS, _TRIAL_TOLERANCE)
        self._report = report

    def run(self, sizes: tuple[int, ...]) -> Choice:
        """Climbs through these numbers of hidden units, while each is clearly better."""
        if not self._parts:
            return Choice(sizes[0], self._penalties(1, 1), np.empty(0), [])
        best = None
        for n_hidden in sizes:
            tasks = [self._make_task(kept, n_hidden) for kept, _ in self._parts]
            candidate = self._open(tasks, best.penalties.couplings if best else 1)
            if best and self._gain(best, candidate)[0] < 0:
                break
            has_couplings = len(tasks[0].layout.pairs[0]) > 0
            candidate = self._tune(
                tasks, candidate, ["inputs", "couplings"] if has_couplings else ["inputs"]
            )
            if best:
                gain, error = self._gain(best, candidate)
                if gain <= max(2 * error, 10 * _LEAST_GAIN * self._score(best)):
                    break
            best = candidate
        assert best
        return best

    def _penalties(self, inputs: float, couplings: float) -> Penalties:
        return replace(Penalties(inputs, couplings), **self._given)

    def _score(self, choice: Choice) -> float:
        return float(np.average(choice.losses, weights=self._counts[: len(choice.losses)]))

    def _gain(self, best: Choice, candidate: Choice) -> tuple[float, float]:
        """How much lower the candidate's loss is on the folds that it ran, and its error."""
        n = len(candidate.losses)
        gains, counts = best.losses[:n] - candidate.losses, self._counts[:n]
        mean = np.average(gains, weights=counts)
        by_cluster = np.bincount(self._clusters[:n], counts * (gains - mean))
        return mean, float(np.linalg.norm(by_cluster) / counts.sum())

    def _open(self, tasks: list[Task], couplings: float) -> Choice:
        """The first fits of one size."""
        starts = [initial_weights(task, self._rng) for task in tasks]
        if not tasks[0].layout.n_hidden:
            return self._try(tasks, self._penalties(_STEP**3, couplings), starts)
        # A strong penalty would silence hidden units before they have found anything. One fold
        # therefore scouts upwards from a weak one.
        scout = self._try(tasks[:1], self._penalties(_STEP, couplings), starts)
        scout = self._tune(tasks[:1], scout, ["inputs"])
        if len(tasks) == 1:
            return scout
        return self._try(tasks, scout.penalties, scout.fits + starts[1:])

    def _tune(self, tasks: list[Task], best: Choice, names: list[str]) -> Choice:
        """Moves one penalty at a time along its grid, while that helps."""
        low, high = _STEP**_LOWEST_POWER, 1000 * self._total
        tried, moved = {best.penalties}, True
        while moved:
            moved = False
            for name, factor in itertools.product(names, (_STEP, 1 / _STEP)):
                while name not in self._given:
                    value = getattr(best.penalties, name) * factor
                    penalties = replace(best.penalties, **{name: value})
                    if penalties in tried or not low <= value <= high:
                        break
                    tried.add(penalties)
                    candidate = self._try(tasks, penalties, best.fits, best)
                    if self._gain(best, candidate)[0] <= _LEAST_GAIN * self._score(best):
                        break
                    best, moved = candidate, True
        return best

    def _try(
        self,
        tasks: list[Task],
        penalties: Penalties,
        starts: list[Weights],
        best: Choice | None = None,
    ) -> Choice:
        """Skips the remaining folds once it is clearly behind `best`."""
        choice = Choice(tasks[0].layout.n_hidden, penalties, np.empty(0), [])
        self._report(
            f"{choice.n_hidden} hidden units, "
            f"penalties {penalties.inputs:.3g} and {penalties.couplings:.3g}"
        )
        for task, start, (_, held) in zip(tasks, starts, self._parts, strict=False):
            task = replace(task, penalties=penalties)
            weights = learn_optimum(task, self._axes, start, self._stopping).weights
            losses = np.append(choice.losses, row_losses(held, weights, task.inference))
            choice = replace(choice, losses=losses, fits=[*choice.fits, weights])
            if best:
                gain, error = self._gain(best, choice)
                if gain < -3 * error:
                    break
        return choice
