"""Short fits on part of the rows, scored by their loss on the rest.

Every trial has a fresh start. A unit that a large penalty has emptied never comes back, so a path
from one penalty to the next would end with too few.
"""

from dataclasses import dataclass, replace

import numpy as np

from shoal._checks import Array
from shoal.fourier.inputs.transform import InputTransform
from shoal.fourier.network import Network
from shoal.fourier.settings import Schedule, Settings
from shoal.fourier.training.solving import solve
from shoal.fourier.training.training_set import TrainingSet
from shoal.fourier.training.validation import outputs_for
from shoal.losses import Loss
from shoal.rows.base import Block
from shoal.rows.memory import MemoryRows
from shoal.rows.statistics import ColumnStatistics
from shoal.supervised.clusters import cluster_numbers, effective_count

MOST_FOLDS = 4

# From a random start, Adam gets as far as L-BFGS does in a fraction of the passes over the rows.
_BATCH_SIZE, _RATE = 128, 0.03
_LEAST_STEPS_AN_EPOCH = 8  # An epoch has a fixed cost, so a shorter one still counts as this many.
# Adam reads each row as a dense one and writes every weight at each step, so wide networks skip it.
_MOST_WARMED_PARAMETERS = 200_000
_TRIAL_STEPS, _FINAL_STEPS = 1000, 3000

# A trial's L-BFGS iterations. After a whole warm-up there is little left to gain, and many would
# undo what its noise has done. A small table's warm-up is cut short by its short epochs.
_AFTER_WHOLE_WARM_UP, _AFTER_SHORT_WARM_UP, _WITHOUT_WARM_UP = 3, 20, 150
_LONGER_ITERATIONS = (20, 100, 300, 1000)
_LEAST_CHANGE = 0.005  # of the held-out loss, for longer training to count as a gain or a harm

# The outputs are constant + shrinkage * (the network's - constant), as in `Network.shrunk`.
_SHRINKAGES = np.arange(10, -1, -1) / 10
# What the best of a search's trials seems to gain on pure noise, in all the held-out rows together,
# counted in mean losses. Like the constants of `selection.py`, it is empirical and not derived.
_CHANCE_GAIN = 3


@dataclass(frozen=True)
class _Fold:
    training: TrainingSet
    held: Block
    constant: Array  # the best outputs that ignore X, on the training rows


@dataclass(frozen=True)
class Outcome:
    networks: list[Network]  # one for each fold
    n_iter: int  # the most that any of them has had
    has_converged: bool
    shrinkage: float  # the one that scores best
    losses: Array  # of each held-out row, with that shrinkage
    constant_losses: Array  # of the same rows


class Trials:
    """Fits with one input transform. They all draw the same random numbers.

    `held` says, for each fold, which rows of the `sample` it holds out.
    """

    def __init__(
        self,
        sample: Block,
        held: list[Array],
        transform: InputTransform,
        *,
        loss: Loss,
        settings: Settings,
        seed: int,
    ) -> None:
        self.transform, self.loss = transform, loss
        self._settings, self._seed = settings, seed
        transformed = transform.apply_to_block(sample)
        scored = transformed.having(weights=sample.counts * len(sample) / sample.total_weight)
        self._folds = []
        for is_held in held:
            kept = transformed.where(~is_held)
            constant = loss.best_constant(kept.y, kept.weights)
            self._folds.append(_Fold(self._training_set(kept), scored.where(is_held), constant))
        self.n_rows = self._folds[0].training.n_rows  # that a trial trains on
        clusters = cluster_numbers(sample)
        # The cluster of each of an outcome's losses.
        self.clusters = np.concatenate([clusters[is_held] for is_held in held])

    def run(self, settings: Settings) -> Outcome:
        starts = [
            _start(fold.training, settings, _TRIAL_STEPS, self._generator(number))
            for number, fold in enumerate(self._folds)
        ]
        n_iter = min(settings.stopping.max_iter, _WITHOUT_WARM_UP)
        if is_warmed_up(settings):
            _, n_steps = _epochs_and_steps(self.n_rows, _TRIAL_STEPS)
            is_short = n_steps < 0.9 * _TRIAL_STEPS and not settings.warm_up_noise
            n_iter = _AFTER_SHORT_WARM_UP if is_short else _AFTER_WHOLE_WARM_UP
        return self._train(starts, settings, n_done=0, n_iter=n_iter)

    def lengthen(self, settings: Settings, outcome: Outcome) -> tuple[Outcome, bool]:
        """Trains on until the held-out loss stops falling, and also returns whether it did."""
        for n_iter in _LONGER_ITERATIONS:
            if outcome.has_converged or n_iter <= outcome.n_iter:
                continue
            longer = self._train(outcome.networks, settings, n_done=outcome.n_iter, n_iter=n_iter)
            before, after = outcome.losses.mean(), longer.losses.mean()
            if after > (1 + _LEAST_CHANGE) * before:
                return outcome, True
            if after > (1 - _LEAST_CHANGE) * before:
                return longer, not longer.has_converged
            outcome = longer
        return outcome, False

    def final_start(self, sample: Block, settings: Settings) -> Network:
        """A start like a trial's, from rows of which none is held out."""
        data = self._training_set(self.transform.apply_to_block(sample))
        return _start(data, settings, _FINAL_STEPS, self._generator(MOST_FOLDS))

    def final_shrinkage(self, outcome: Outcome) -> float:
        """The winner's shrinkage, times a James-Stein factor for what it has gained by chance."""
        gains = outcome.constant_losses - outcome.losses
        gain = effective_count(gains, self.clusters) * gains.mean()
        chance_gain = _CHANCE_GAIN * outcome.losses.mean()
        if gain <= chance_gain:
            return 0.0
        return round(float(outcome.shrinkage * (1 - chance_gain / gain)), 1)

    def _generator(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *purpose])

    def _training_set(self, transformed: Block) -> TrainingSet:
        return TrainingSet(
            MemoryRows(transformed),
            self.loss,
            ColumnStatistics.of(transformed.X, transformed.weights),
            scaling=self.transform.final_scaling,
            dtype=self._settings.dtype,
            rng=self._generator(MOST_FOLDS + 1),
            on_gpu=self._settings.on_gpu,
            is_start_quadratic=self._settings.is_start_quadratic,
        )

    def _train(
        self, starts: list[Network], settings: Settings, *, n_done: int, n_iter: int
    ) -> Outcome:
        usual = settings.stopping
        short = replace(settings, stopping=usual.inner(n_iter - n_done, usual.tol))
        networks, has_converged = [], True
        for number, (fold, start) in enumerate(zip(self._folds, starts, strict=True)):
            network, result = solve(fold.training, start, short, self._generator(number, n_iter))
            networks.append(network)
            has_converged &= result.stop_reason != "max_iter"
        losses = np.hstack(list(map(_held_losses, self._folds, networks)))
        best = losses.sum(axis=1).argmin()
        shrinkage = float(_SHRINKAGES[best])
        return Outcome(networks, n_iter, has_converged, shrinkage, losses[best], losses[-1])


def is_warmed_up(settings: Settings) -> bool:
    """Whether L-BFGS starts from a little training by Adam."""
    n_in_a_part = settings.shape.n_parameters / settings.n_parts
    return settings.is_lbfgs_auto and n_in_a_part <= _MOST_WARMED_PARAMETERS


def _epochs_and_steps(n_rows: int, most_steps: int) -> tuple[int, int]:
    n_batches = -(-n_rows // _BATCH_SIZE)
    n_epochs = int(np.clip(most_steps // n_batches, 1, most_steps // _LEAST_STEPS_AN_EPOCH))
    return n_epochs, n_epochs * n_batches


def _start(
    data: TrainingSet, settings: Settings, n_steps: int, rng: np.random.Generator
) -> Network:
    """Parts that are trained apart make different errors, so their mean is better than each."""
    if not is_warmed_up(settings):
        return data.random_network(settings.shape, rng, settings.frequency_scale)
    n_epochs, _ = _epochs_and_steps(data.n_rows, n_steps)
    noise = max(settings.perturbation.noise, settings.warm_up_noise)
    adam = replace(
        settings,
        perturbation=replace(settings.perturbation, noise=noise),
        schedule=Schedule(n_epochs, _BATCH_SIZE, _RATE),
        stopping=settings.stopping.inner(n_epochs, 0),
    )
    shape = replace(settings.shape, n_units=settings.shape.n_units // settings.n_parts)
    parts = [
        solve(data, data.random_network(shape, rng, settings.frequency_scale), adam, rng)[0]
        for _ in range(settings.n_parts)
    ]
    return Network.mean_of(parts)


def _held_losses(fold: _Fold, network: Network) -> Array:
    """The weighted loss of each held-out row, with each of the shrinkages."""
    held, loss = fold.held, fold.training.loss
    change = outputs_for(held, network, fold.training.scaling) - fold.constant
    losses = [loss.value(held.y, fold.constant + each * change).sum(axis=1) for each in _SHRINKAGES]
    return held.counts * np.array(losses)
