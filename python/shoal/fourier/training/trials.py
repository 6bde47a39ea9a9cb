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
from shoal.rows.base import Block, stack_blocks
from shoal.rows.memory import MemoryRows
from shoal.rows.statistics import ColumnStatistics
from shoal.supervised.clusters import cluster_numbers, effective_count
from shoal.supervised.splits import held_in_turn

_ENOUGH_HELD_ROWS = 400  # in all folds together
_MOST_FOLDS = 4

# From a random start, Adam gets as far as L-BFGS does in a fraction of the passes over the rows.
_BATCH_SIZE, _RATE = 128, 0.03
_LEAST_STEPS_AN_EPOCH = 8  # An epoch has a fixed cost, so a shorter one still counts as this many.
# Adam reads each row as a dense one and writes every weight at each step, so wide networks skip it.
_MOST_WARMED_PARAMETERS = 200_000
_TRIAL_STEPS, _FINAL_STEPS = 1000, 3000

# A trial's L-BFGS iterations. After a whole warm-up there is little left to gain, and many would
# undo what its noise has done. A small table's warm-up is cut short by its short epochs.
_AFTER_WHOLE_WARM_UP, _AFTER_SHORT_WARM_UP, _FROM_COLD = 3, 20, 150
_LONGER_ITERATIONS = (20, 100, 300, 1000)
_LEAST_CHANGE = 0.005  # of the held-out loss, for longer training to count as a gain or a harm

_TRUSTS = np.arange(10, -1, -1) / 10
_CHANCE_GAIN = 3  # in all the held-out rows together, counted in mean losses


@dataclass(frozen=True)
class Fold:
    training: TrainingSet
    held: Block
    constant: Array  # the best outputs that ignore X, on the training rows


@dataclass(frozen=True)
class Outcome:
    networks: list[Network]  # one for each fold
    n_iter: int  # the most that any of them has had
    has_converged: bool
    trust: float  # the share of the way from a constant to the networks that scores best
    losses: Array  # of each held-out row, at that share
    constant_losses: Array  # of the same rows
    clusters: Array  # their numbers

    @property
    def final_trust(self) -> float:
        """The best of many trials seems to gain a little even on noise, so that is discounted."""
        mean_loss = self.losses.mean()
        gains = self.constant_losses - self.losses
        gain = effective_count(gains, self.clusters) * gains.mean()
        chance_gain = _CHANCE_GAIN * mean_loss
        return round(float(self.trust * (1 - chance_gain / gain)), 1) if gain > chance_gain else 0.0


def held_rows(sample: Block, seed: int) -> list[Array]:
    """Which rows each fold holds out. A small table gets several folds."""
    return held_in_turn(sample, _MOST_FOLDS, _ENOUGH_HELD_ROWS, seed)


@dataclass(frozen=True)
class Trials:
    """Fits with one input transform. They all draw the same random numbers."""

    transform: InputTransform
    loss: Loss
    seed: int

    def folds(self, sample: Block, held: list[Array], settings: Settings) -> list[Fold]:
        transformed = self.transform.apply_to_block(sample)
        relative_weights = sample.counts * len(sample) / sample.total_weight
        folds = []
        for is_held in held:
            kept = transformed.take(np.flatnonzero(~is_held))
            folds.append(
                Fold(
                    training=self._training_set(kept, settings),
                    held=transformed.having(weights=relative_weights).take(np.flatnonzero(is_held)),
                    constant=self.loss.best_constant(kept.y, kept.weights),
                )
            )
        return folds

    def run(self, folds: list[Fold], settings: Settings) -> Outcome:
        starts = [
            _start(fold.training, settings, _TRIAL_STEPS, self._generator(number))
            for number, fold in enumerate(folds)
        ]
        n_iter = min(settings.stopping.max_iter, _FROM_COLD)
        if is_warmed_up(settings):
            _, n_steps = _epochs_and_steps(folds[0].training, _TRIAL_STEPS)
            is_short = n_steps < 0.9 * _TRIAL_STEPS and not settings.warm_up_noise
            n_iter = _AFTER_SHORT_WARM_UP if is_short else _AFTER_WHOLE_WARM_UP
        return self._train(folds, starts, settings, n_done=0, n_iter=n_iter)

    def lengthen(
        self, folds: list[Fold], settings: Settings, outcome: Outcome
    ) -> tuple[Outcome, bool]:
        """Trains on until the held-out loss stops falling, and also returns whether it did."""
        for n_iter in _LONGER_ITERATIONS:
            if outcome.has_converged or n_iter <= outcome.n_iter:
                continue
            longer = self._train(
                folds, outcome.networks, settings, n_done=outcome.n_iter, n_iter=n_iter
            )
            before, after = outcome.losses.mean(), longer.losses.mean()
            if after > (1 + _LEAST_CHANGE) * before:
                return outcome, True
            if after > (1 - _LEAST_CHANGE) * before:
                return longer, not longer.has_converged
            outcome = longer
        return outcome, False

    def final_start(self, sample: Block, settings: Settings) -> Network:
        """A start like a trial's, from rows of which none is held out."""
        data = self._training_set(self.transform.apply_to_block(sample), settings)
        return _start(data, settings, _FINAL_STEPS, self._generator(_MOST_FOLDS))

    def _generator(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def _training_set(self, transformed: Block, settings: Settings) -> TrainingSet:
        return TrainingSet(
            MemoryRows(transformed),
            self.loss,
            ColumnStatistics.of(transformed.X, transformed.weights),
            scaling=self.transform.final_scaling,
            dtype=settings.dtype,
            rng=self._generator(_MOST_FOLDS + 1),
        )

    def _train(
        self,
        folds: list[Fold],
        starts: list[Network],
        settings: Settings,
        *,
        n_done: int,
        n_iter: int,
    ) -> Outcome:
        usual = settings.stopping
        short = replace(settings, stopping=usual.inner(n_iter - n_done, usual.tol))
        networks, has_converged = [], True
        for number, (fold, start) in enumerate(zip(folds, starts, strict=True)):
            network, result = solve(fold.training, start, short, self._generator(number, n_iter))
            networks.append(network)
            has_converged &= result.stop_reason != "max_iter"
        losses = np.hstack(list(map(_held_losses, folds, networks)))
        clusters = cluster_numbers(
            stack_blocks([fold.held.having(X=fold.held.y) for fold in folds])
        )
        best = losses.sum(axis=1).argmin()
        return Outcome(
            networks,
            n_iter,
            has_converged,
            float(_TRUSTS[best]),
            losses[best],
            losses[-1],
            clusters,
        )


def is_warmed_up(settings: Settings) -> bool:
    """Whether L-BFGS starts from a little training by Adam."""
    n_in_a_part = settings.shape.n_parameters / settings.n_parts
    return settings.is_course_auto and n_in_a_part <= _MOST_WARMED_PARAMETERS


def _epochs_and_steps(data: TrainingSet, most_steps: int) -> tuple[int, int]:
    n_batches = -(-data.n_rows // _BATCH_SIZE)
    n_epochs = int(np.clip(most_steps // n_batches, 1, most_steps // _LEAST_STEPS_AN_EPOCH))
    return n_epochs, n_epochs * n_batches


def _start(
    data: TrainingSet, settings: Settings, n_steps: int, rng: np.random.Generator
) -> Network:
    """Parts that are trained apart make different errors, so their mean is better than each."""
    if not is_warmed_up(settings):
        return data.random_network(settings.shape, rng, settings.sharpness)
    n_epochs, _ = _epochs_and_steps(data, n_steps)
    noise = max(settings.perturbation.noise, settings.warm_up_noise)
    adam = replace(
        settings,
        perturbation=replace(settings.perturbation, noise=noise),
        schedule=Schedule(n_epochs, _BATCH_SIZE, _RATE),
        stopping=settings.stopping.inner(n_epochs, 0),
    )
    shape = replace(settings.shape, n_units=settings.shape.n_units // settings.n_parts)
    parts = [
        solve(data, data.random_network(shape, rng, settings.sharpness), adam, rng)[0]
        for _ in range(settings.n_parts)
    ]
    return Network.mean_of(parts)


def _held_losses(fold: Fold, network: Network) -> Array:
    """The weighted loss of each held-out row, at each of the trusts."""
    held, loss = fold.held, fold.training.loss
    change = outputs_for(held, network, fold.training.scaling) - fold.constant
    losses = [loss.value(held.y, fold.constant + trust * change).sum(axis=1) for trust in _TRUSTS]
    return held.counts * np.array(losses)
