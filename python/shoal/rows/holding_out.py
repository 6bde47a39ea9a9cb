"""Chooses validation rows, and compares a model's loss on them with that of a constant."""

import numpy as np

from shoal._checks import Array
from shoal.losses import Loss
from shoal.rows.base import Block, Rows

_SAMPLE_ROWS = 200_000  # On a cluster, the best constant is that of a sample of this size.


def choose_held(
    classes: Array, weights: Array | None, share: float, rng: np.random.Generator, phase: float = 0
) -> Array:
    """Whether each row is held out. Each class gives up its share, but keeps at least one row.

    Rows without weight are never held. With equal generators, two phases that are at least `share`
    apart hold out different rows.
    """
    order = rng.permutation(len(classes) if weights is None else np.flatnonzero(weights))
    order = order[np.argsort(classes[order], kind="stable")]
    is_held = np.zeros(len(classes), bool)
    # Going through the classes in turn, a row is held whenever the running share passes an integer.
    is_held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + phase)) > 0
    is_first_of_class = np.r_[True, np.diff(classes[order]) > 0]
    is_held[order[is_first_of_class]] = False
    return is_held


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
