"""Chooses validation rows, and compares a model's loss on them with that of a constant."""

from collections.abc import Callable

import numpy as np

from shoal._checks import Array
from shoal.losses import Loss
from shoal.rows.base import Block, Rows, Streams
from shoal.rows.copies import copy_groups, copy_keys

_SAMPLE_ROWS = 200_000  # On a cluster, the best constant is that of a sample of this size.
_COMPARED_KEYS = 20_000  # On a cluster, copies are looked for among this many rows.

# Gives a block's class numbers, or None if its targets are not classes.
Classes = Callable[[Block], Array | None]


def split_off(
    rows: Rows, classes: Classes, share: float, streams: Streams, *, parts_copies: bool = False
) -> tuple[Rows, Rows]:
    """The rows to train on, and about this share to score on.

    Copies of a row stay on one side, unless `parts_copies`.
    """

    def at_random(block: Block, rng: np.random.Generator) -> Array:
        groups = np.arange(len(block)) if parts_copies else copy_groups(block)
        return choose_held(groups, classes(block), block.counts, share, rng)

    if rows.is_local or parts_copies or not _has_copies(rows):
        return rows.split(at_random, streams)
    return rows.split(lambda block, _: _held_by_key(block, classes(block), share), streams)


def choose_held(
    groups: Array,
    classes: Array | None,
    counts: Array,
    share: float,
    rng: np.random.Generator,
    phase: float = 0,
) -> Array:
    """Whether each row is held out. Each class gives up its share, but keeps at least one row.

    The rows of a group count as one, and without weight they are never held. With equal
    generators, two phases that are at least `share` apart hold out different rows.
    """
    weights = np.bincount(groups, counts)
    class_of = np.zeros(len(weights), int)
    class_of[groups] = 0 if classes is None else classes
    order = rng.permutation(np.flatnonzero(weights))
    order = order[np.argsort(class_of[order], kind="stable")]
    is_held = np.zeros(len(weights), bool)
    # Going through the classes in turn, a row is held whenever the running share passes an integer.
    is_held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + phase)) > 0
    is_first_of_class = np.r_[True, np.diff(class_of[order]) > 0]
    is_held[order[is_first_of_class]] = False
    return is_held[groups]


def _held_by_key(block: Block, classes: Array | None, share: float) -> Array:
    """A row's own values decide, so that its copies in other blocks go the same way."""
    is_held = (copy_keys(block) < share * 2.0**64) & (block.counts > 0)
    if classes is None:
        return is_held
    keeps_a_row = np.bincount(classes, ~is_held) > 0
    return is_held & keeps_a_row[classes]


def _has_copies(rows: Rows) -> bool:
    """Copies have equal keys, so the rows with the lowest keys include their own copies."""

    def lowest(*keys: Array) -> Array:
        return np.sort(np.concatenate(keys))[:_COMPARED_KEYS]

    keys = rows.sum(lambda block: lowest(copy_keys(block)), join=lowest)
    return bool((keys[1:] == keys[:-1]).any())


def best_constant(rows: Rows, loss: Loss) -> Array:
    """The outputs with the least loss on these rows, among those that ignore X."""
    targets_only = rows.map(lambda block: block.having(X=block.y))
    sample = targets_only.gather(_SAMPLE_ROWS / rows.count()[0], np.random.default_rng(0))
    return sample.sum(lambda block: loss.best_constant(block.y, block.weights))


def constant_losses(rows: Rows, loss: Loss, outputs: Array | None = None) -> Array:
    """Each target's summed loss, if every row gets these outputs, or else the best ones."""
    return rows.sum(
        _constant_losses, loss, best_constant(rows, loss) if outputs is None else outputs
    )


def share_of_loss_explained(losses: Array, of_constant: Array) -> float:
    """The mean over the targets of 1 - loss / the constant's loss. It generalises R squared.

    As in scikit-learn, a constant target scores 1 if it is predicted exactly, and 0 otherwise.
    """
    varies = of_constant > 0
    shares = np.where(varies, 1 - losses / np.where(varies, of_constant, 1), losses <= 0)
    return float(shares.mean())


def _constant_losses(block: Block, loss: Loss, outputs: Array) -> Array:
    return block.counts @ loss.value(block.y, np.tile(outputs, (len(block), 1)))
