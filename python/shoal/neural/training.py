"""Trains the networks in stages. Each fold is left out by two of them, which are scored on it.

On a cluster, the networks form teams, each of which visits every block in a stage. The teams start
at different workers, so they train side by side.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.losses import Loss
from shoal.neural.ensemble import Architecture, Ensemble
from shoal.neural.recipe import Recipe
from shoal.optimize.journal import Journal, RunState
from shoal.rows.base import Block, Rows, present
from shoal.supervised.decoding import with_offsets
from shoal.supervised.members import CrossFit, Run
from shoal.supervised.replicates import N_REPLICATES, loss_of_mean
from shoal.supervised.scores import loss_weights, row_losses
from shoal.supervised.splits import Folds

_FEWEST_STAGES, _MOST_SEEN_IN_A_STAGE = 12, 200_000
# Training ends once the loss has been this much above its best, after this share of the stages.
_CLEAR_RISE, _PATIENCE = 0.03, 0.25
# A cycle of the learning rate is followed by one twice as long, if the last sixth of the training
# so far has still cut their loss by this factor. Where the targets follow rules, that is 0.93 or
# less, and on the benchmark's noisy tables it is 0.97 or more.
_STILL_FALLING, _MOST_CYCLES = 0.955, 3
_DIVERGED = 1e300  # stands for the loss of a stage whose outputs are not finite
# The rows that each network has in the kernel's state.
_PARAMETERS, _AVERAGE, _N_STATE_ROWS = 0, 3, 4


class SetLoss(Protocol):
    """A loss of all of a row's outputs together, whose targets are rows too."""

    def values(self, targets: Array, outputs: Array, /) -> Array: ...

    def kernel(self) -> core.LabelSets: ...


@dataclass(frozen=True)
class _Stage:
    recipe: Recipe
    loss: Loss | SetLoss
    number: int
    steps_a_row: float  # in one stage
    cycle: range  # the steps of its cycle of the learning rate
    seed: int


@dataclass
class _Progress:
    """What passes from one block to the next."""

    state: Array  # networks by their four rows by parameters
    n_steps_done: int = 0
    first: int = 0  # the number of the first of these networks


def train_networks(
    recipe: Recipe,
    folds: Folds,
    loss: Loss | SetLoss,
    other_outputs: Array,
    *,
    run: Run,
    journal: Journal | None,
) -> CrossFit[Ensemble]:
    """The networks, and each held row's outputs from the replicates that have not seen it.

    The networks are those of the stage with the least held-out loss: their own, or that of their
    mean with the other member's `other_outputs`. A fold's outputs are those of the stage that the
    other folds would choose.
    """
    rows, held, n_networks = folds.rows, folds.held, N_REPLICATES * folds.count
    start = np.array(
        [recipe.start(network // N_REPLICATES, run.rng) for network in range(n_networks)]
    )
    progress = _Progress(np.zeros((n_networks, _N_STATE_ROWS, start.shape[1]), np.float32))
    progress.state[:, _PARAMETERS] = progress.state[:, _AVERAGE] = start
    seed = int(run.rng.integers(2**62))
    kept, judged = start, start
    scores = np.zeros((0, 2, folds.count))  # stages, alone and other_outputs, by folds
    if journal and (saved := journal.begin(start.ravel(), [recipe.n_steps])):
        progress.state, progress.n_steps_done, kept, judged, scores = saved

    n_stages = max(_FEWEST_STAGES, recipe.n_steps * recipe.batch_size // _MOST_SEEN_IN_A_STAGE)
    steps_a_row = recipe.n_steps / n_stages / recipe.n_rows
    steps_a_stage = rows.sum(_steps_in_a_stage, steps_a_row)
    mean_weight = rows.sum(lambda block: loss_weights(block).sum()) / recipe.n_rows
    rows = rows.map(_as_kernel_rows, recipe, mean_weight)
    held_positions = _within_reach(recipe.architecture, rows, folds)

    def fold_losses(outputs: Array) -> Array:
        if isinstance(loss, Loss):
            losses = row_losses(loss, held.y, with_offsets(held, outputs))
        else:
            losses = loss.values(held.y, outputs)
        return np.bincount(present(held.folds), loss_weights(held) * losses)

    def saved_state() -> RunState:
        return [progress.state.copy(), progress.n_steps_done, kept, judged, scores]

    while not _is_over(scores, n_stages):
        first, end = _cycle_of(len(scores), n_stages)
        run.report(f"training {n_networks} networks, stage {len(scores) + 1} of {end}")
        cycle = range(first * steps_a_stage, end * steps_a_stage)
        stage = _Stage(recipe, loss, len(scores), steps_a_row, cycle, seed)
        progress = _train_a_stage(rows, progress, stage)
        averages = progress.state[:, _AVERAGE].copy()
        replicates = _held_outputs(recipe.ensemble(averages), held_positions, folds, run.n_threads)
        with np.errstate(invalid="ignore"):
            both = replicates, (replicates + other_outputs) / 2
            by_fold = np.array([loss_of_mean(fold_losses, own, n_networks) for own in both])
        is_finite = np.isfinite(by_fold).all()
        scores = np.concatenate([scores, [np.where(is_finite, by_fold, _DIVERGED)]])
        if is_finite:
            totals = scores.sum(axis=2, keepdims=True)
            kept = averages if totals.min(axis=1).argmin() == len(scores) - 1 else kept
            is_best = (totals - scores).min(axis=1).argmin(axis=0) == len(scores) - 1
            judged = np.where(is_best.repeat(N_REPLICATES)[:, None], averages, judged)
        if journal:
            journal.offer(saved_state, is_final=_is_over(scores, n_stages))
    replicates = _held_outputs(recipe.ensemble(judged), held_positions, folds, run.n_threads)
    return CrossFit(recipe.ensemble(kept), replicates, n_networks)


def _cycle_of(stage: int, n_stages: int) -> tuple[int, int]:
    """The first stage of its cycle, and that of the next. The first cycle has `n_stages`."""
    length = n_stages << ((stage // n_stages + 1).bit_length() - 1)
    return length - n_stages, 2 * length - n_stages


def _is_over(scores: Array, n_stages: int) -> bool:
    if not (n_done := len(scores)):
        return False
    alone, totals = scores[:, 0].sum(axis=1), scores.sum(axis=2).min(axis=1)
    if _cycle_of(n_done, n_stages)[0] == n_done:
        is_falling = alone.min() < _STILL_FALLING * alone[: 5 * n_done // 6].min()
        return not is_falling or n_done >= (2**_MOST_CYCLES - 1) * n_stages
    # A later cycle starts with a rise, since the rate goes up again.
    n_since_best = n_done - 1 - int(totals.argmin())
    is_rising = (
        n_since_best >= _PATIENCE * n_stages and totals[-1] > (1 + _CLEAR_RISE) * totals.min()
    )
    return is_rising and n_done < n_stages


def _within_reach(architecture: Architecture, rows: Rows, folds: Folds) -> Array:
    """The held rows' positions. A number beyond a fold's training rows counts as the nearest."""
    positions, last = architecture.positions(folds.held.X), architecture.n_nodes - 1
    numbers = positions[:, : architecture.n_curves]

    def ends(block: Block) -> Array:
        """For each fold, the lowest position of the other rows, negated, and the highest."""
        own, parts = np.minimum(present(block.folds), folds.count), []
        for part in range(folds.count + 1):
            kept = block.X[own == part, : architecture.n_curves]
            parts.append(
                [-kept.min(axis=0, initial=last), (kept * (kept < last)).max(axis=0, initial=0)]
            )
        return np.array([np.delete(parts, fold, axis=0).max(axis=0) for fold in range(folds.count)])

    for fold, (least, most) in enumerate(rows.sum(ends, join=np.maximum)):
        is_own = folds.is_held_in(fold)[:, None] & (numbers < last)
        numbers[is_own] = numbers.clip(-least, np.maximum(most, -least))[is_own]
    return positions


def _held_outputs(networks: Ensemble, positions: Array, folds: Folds, n_threads: int) -> Array:
    """Replicates by rows by outputs."""
    outputs = np.empty((N_REPLICATES, len(positions), networks.architecture.n_outputs))
    for fold, weights in enumerate(np.split(networks.weights, folds.count)):
        is_own, replicates = folds.is_held_in(fold), Ensemble(networks.architecture, weights)
        outputs[:, is_own] = replicates.outputs(positions[is_own], n_threads).swapaxes(0, 1)
    return outputs


def _steps_in_a_stage(block: Block, steps_a_row: float) -> int:
    return int(np.ceil(steps_a_row * len(block)))


def _as_kernel_rows(block: Block, recipe: Recipe, mean_weight: float) -> Block:
    return block.having(
        X=recipe.architecture.positions(block.X),
        y=block.y.astype(np.float32).ravel(),
        weights=(loss_weights(block) / mean_weight).astype(np.float32),
        offset=(np.zeros(len(block)) if block.offset is None else block.offset).astype(np.float32),
    )


def _train_a_stage(rows: Rows, progress: _Progress, stage: _Stage) -> _Progress:
    n_networks = len(progress.state)
    teams = np.array_split(np.arange(n_networks), min(rows.n_workers, n_networks))
    starts = [_Progress(progress.state[own], progress.n_steps_done, own[0]) for own in teams]
    ends = rows.fold(_train_on_block, starts, stage)
    return _Progress(np.concatenate([end.state for end in ends]), ends[0].n_steps_done)


def _train_on_block(block: Block, progress: _Progress, stage: _Stage) -> _Progress:
    recipe, n_networks, first = stage.recipe, len(progress.state), progress.first
    n_steps = _steps_in_a_stage(block, stage.steps_a_row)
    steps = progress.n_steps_done + np.arange(1, n_steps + 1)
    state = progress.state.copy()
    if len(block) and np.ptp(present(block.folds)):  # Each network has some rows here.
        count = n_steps * recipe.batch_size
        rows = [_next_rows(block, first + k, stage, count) for k in range(n_networks)]
        rng = np.random.default_rng([stage.seed, block.number, stage.number, first])
        core.train_networks(
            recipe.architecture.kernel(),
            block.cached("recipe", recipe.kernel),
            recipe.jittered(block.X, rng),
            block.y,
            block.counts,
            present(block.offset),
            stage.loss.kernel(),
            np.array(rows),
            recipe.rates(steps - stage.cycle.start, len(stage.cycle)),
            rng.integers(2**32, size=n_networks, dtype=np.uint32),
            state.reshape(n_networks * _N_STATE_ROWS, -1),
            block.n_threads,
        )
    return _Progress(state, progress.n_steps_done + n_steps, first)


def _next_rows(block: Block, network: int, stage: _Stage, count: int) -> Array:
    """This stage's part of an endless run of epochs.

    The rows are shuffled once. Each epoch goes round them from its own start, with its own stride.
    """
    fold = network // N_REPLICATES

    def shuffled() -> Array:
        rng = np.random.default_rng([stage.seed, block.number, fold])
        return rng.permutation(np.flatnonzero(block.folds != fold))

    own, start = block.cached(("rows", fold), shuffled), stage.number * count
    n_rows, parts = len(own), []
    for epoch in range(start // n_rows, -(-(start + count) // n_rows)):
        rng = np.random.default_rng([stage.seed, block.number, network, epoch])
        shift, stride = rng.integers(n_rows, size=2).tolist()
        while math.gcd(stride, n_rows) != 1:
            stride += 1
        steps = np.arange(max(start, epoch * n_rows), min(start + count, (epoch + 1) * n_rows))
        parts.append(own[(shift + stride * (steps % n_rows)) % n_rows])
    return np.concatenate(parts)
