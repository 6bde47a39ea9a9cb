"""Trains the members in stages. Each leaves out a fold of its own, on which it is then scored.

On a cluster, a stage visits the blocks in turn, and carries the members from one to the next.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal.additive.training.design import Run
from shoal.additive.training.folds import Folds
from shoal.additive.training.objective import row_losses, row_weights
from shoal.ensemble.members import Members
from shoal.ensemble.recipe import Recipe
from shoal.ensemble.set_loss import SetLoss
from shoal.losses import Loss
from shoal.optimize.journal import Journal, RunState
from shoal.rows.base import Block, Rows

_FEWEST_STAGES, _MOST_SEEN_IN_A_STAGE = 12, 200_000
# Training ends once the loss has been this much above its best, after this share of the stages.
_CLEAR_RISE, _PATIENCE = 0.03, 0.25
# The rows that each member has in the kernel's state.
_PARAMETERS, _AVERAGE, _N_STATE_ROWS = 0, 3, 4


@dataclass(frozen=True)
class _Stage:
    recipe: Recipe
    loss: Loss | SetLoss
    number: int
    steps_a_row: float  # in one stage
    n_steps: int  # in all the stages
    seed: int


@dataclass
class _Progress:
    """What passes from one block to the next."""

    state: Array  # members by their four rows by parameters
    n_steps_done: int = 0


def train_members(
    recipe: Recipe,
    rows: Rows,
    folds: Folds,
    loss: Loss | SetLoss,
    *,
    run: Run,
    journal: Journal | None,
) -> tuple[Members, Array]:
    """The members, and for each held row, the outputs of the one that has not seen it."""
    start = np.array([recipe.start(run.rng) for _ in range(folds.count)])
    progress = _Progress(np.zeros((folds.count, _N_STATE_ROWS, start.shape[1]), np.float32))
    progress.state[:, _PARAMETERS] = progress.state[:, _AVERAGE] = start
    seed = int(run.rng.integers(2**62))
    kept, scores = start, []
    if journal and (saved := journal.begin(start.ravel(), [recipe.n_steps])):
        progress.state, progress.n_steps_done, kept, scores = saved

    n_stages = max(_FEWEST_STAGES, recipe.n_steps * recipe.batch_size // _MOST_SEEN_IN_A_STAGE)
    steps_a_row = recipe.n_steps / n_stages / recipe.n_rows
    n_steps = n_stages * rows.sum(_steps_in_a_stage, steps_a_row)
    mean_weight = rows.sum(lambda block: row_weights(block).sum()) / recipe.n_rows
    rows = rows.map_with(
        [folds.numbers], lambda block, own: _as_kernel_rows(block, own.y, recipe, mean_weight)
    )
    held_positions = recipe.architecture.positions(folds.held.X)

    def saved_state() -> RunState:
        return [progress.state.copy(), progress.n_steps_done, kept, list(scores)]

    while not _is_over(scores, n_stages):
        run.report(f"training {folds.count} networks, stage {len(scores) + 1} of {n_stages}")
        stage = _Stage(recipe, loss, len(scores), steps_a_row, n_steps, seed)
        progress = rows.fold(_train_on_block, progress, stage)
        averages = progress.state[:, _AVERAGE].copy()
        outputs = _held_outputs(recipe.members(averages), held_positions, folds, run.n_threads)
        losses = loss.values if isinstance(loss, SetLoss) else partial(row_losses, loss)
        score = row_weights(folds.held) @ losses(folds.held.y, outputs)
        scores.append(float(np.nan_to_num(score, nan=np.inf, posinf=np.inf)))
        # The members' mean overfits later than each one does, so one stage past the best is kept.
        if len(scores) <= np.argmin(scores) + 2 and scores[-1] < np.inf:
            kept = averages
        if journal:
            journal.offer(saved_state, is_final=_is_over(scores, n_stages))
    members = recipe.members(kept)
    return members, _held_outputs(members, held_positions, folds, run.n_threads)


def _is_over(scores: list[float], n_stages: int) -> bool:
    if not scores or len(scores) == n_stages:
        return bool(scores)
    n_since_best = len(scores) - 1 - int(np.argmin(scores))
    return n_since_best >= _PATIENCE * n_stages and scores[-1] > (1 + _CLEAR_RISE) * min(scores)


def _held_outputs(members: Members, positions: Array, folds: Folds, n_threads: int) -> Array:
    outputs = np.empty((len(positions), members.architecture.n_outputs))
    for fold, weights in enumerate(members.weights):
        is_own = folds.of_held == fold
        alone = Members(members.architecture, weights[None])
        outputs[is_own] = alone.outputs(positions[is_own], n_threads)[:, 0]
    return outputs


def _steps_in_a_stage(block: Block, steps_a_row: float) -> int:
    return int(np.ceil(steps_a_row * len(block)))


def _as_kernel_rows(block: Block, folds: Array, recipe: Recipe, mean_weight: float) -> Block:
    return block.having(
        X=recipe.architecture.positions(block.X),
        y=block.y.astype(np.float32).ravel(),
        weights=(row_weights(block) / mean_weight).astype(np.float32),
        extra=folds,
    )


def _train_on_block(block: Block, progress: _Progress, stage: _Stage) -> _Progress:
    recipe, n_members = stage.recipe, len(progress.state)
    n_steps = _steps_in_a_stage(block, stage.steps_a_row)
    steps = progress.n_steps_done + np.arange(1, n_steps + 1)
    state = progress.state.copy()
    if len(block) and block.extra.min() < block.extra.max():  # Each member has some rows here.
        count = n_steps * recipe.batch_size
        rows = [_next_rows(block, member, stage, count) for member in range(n_members)]
        rng = np.random.default_rng([stage.seed, block.number, stage.number])
        core.train_members(
            recipe.architecture.kernel(),
            block.cached("recipe", recipe.kernel),
            recipe.jittered(block.X, rng),
            block.y,
            block.weights,
            stage.loss.kernel(),
            np.array(rows),
            recipe.rates(steps, stage.n_steps),
            rng.integers(2**32, size=n_members, dtype=np.uint32),
            state.reshape(n_members * _N_STATE_ROWS, -1),
            block.n_threads,
        )
    return _Progress(state, progress.n_steps_done + n_steps)


def _next_rows(block: Block, member: int, stage: _Stage, count: int) -> Array:
    """This stage's part of an endless run of epochs, each of which has its own random order."""
    own = block.cached(("rows", member), lambda: np.flatnonzero(block.extra != member))
    first_epoch, skipped = divmod(stage.number * count, len(own))
    epochs = range(first_epoch, first_epoch + -(-(skipped + count) // len(own)))
    orders = [
        np.random.default_rng([stage.seed, block.number, member, epoch]).permutation(own)
        for epoch in epochs
    ]
    return np.concatenate(orders)[skipped : skipped + count]
