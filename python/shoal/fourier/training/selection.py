"""Chooses the penalties, the size and the input transform on held-out rows.

Every trial has a fresh start. A unit that a large penalty has emptied never comes back, so a path
from one penalty to the next would end with too few.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal.fourier.inputs.transform import InputTransform
from shoal.fourier.network import Network
from shoal.fourier.settings import MOST_PARAMETERS, Penalties, Settings
from shoal.fourier.training.solving import solve
from shoal.fourier.training.training_set import TrainingSet
from shoal.fourier.training.validation import held_in_block, outputs_for
from shoal.losses import ClassificationLoss, Loss
from shoal.rows.base import Block
from shoal.rows.memory import MemoryRows
from shoal.rows.statistics import ColumnStatistics

LADDER = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
# The best penalty on a summed loss hardly depends on the number of rows, so a sample will do.
MOST_ROWS = 6000
_LEAST_ROWS = 16  # Fewer cannot be split. They are usually a truth table, to be fitted closely.
_HELD_SHARE = 0.25
_ENOUGH_HELD_ROWS = 400  # in all folds together
_MOST_FOLDS = 4
# With this few inputs, starting frequencies that are so many times higher are tried too.
_FEW_INPUTS = 4
_SHARPNESSES = (4.0, 16.0)


@dataclass(frozen=True)
class _Choice:
    frequency: float  # The two penalties are for rows of weight 1.
    amplitude: float
    sharpness: float = 1.0
    growth: int = 1  # multiplies the number of units
    transform: int = 0  # its place among the candidates


@dataclass(frozen=True)
class _Fold:
    training: TrainingSet
    held: Block


@dataclass(frozen=True)
class _Outcome:
    losses: Array  # of each held-out row
    share_in_use: float  # of the cosines


def choose(
    block: Block,
    loss: Loss,
    candidates: list[InputTransform],
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[InputTransform, Settings]:
    """The best of the candidates, and the settings with each "auto" settled.

    `block` holds expanded rows with encoded targets.
    """
    usable = np.arange(len(block)) if block.weights is None else np.flatnonzero(block.weights)
    settle = partial(_settled, settings, block.total_weight / len(usable))
    if len(usable) > MOST_ROWS:
        usable = np.sort(rng.choice(usable, MOST_ROWS, replace=False))
    sample = block.take(usable)
    weighted_targets = block.y if block.weights is None else block.y[block.weights > 0]
    if len(sample) < _LEAST_ROWS or (weighted_targets == weighted_targets[0]).all():
        return candidates[0], settle(_Choice(0.03, 0.03))
    with status("choosing the penalties", settings.stopping.verbose) as report:
        seed = int(rng.integers(2**62))
        mean_weight = block.total_weight / len(block)
        make_fold = partial(
            _make_fold, loss=loss, mean_weight=mean_weight, settings=settings, rng=rng
        )
        folds = [
            [make_fold(sample, is_held, transform) for transform in candidates]
            for is_held in _held_rows(sample, seed)
        ]
        if not folds:
            return candidates[0], settle(_Choice(0.03, 0.03))
        best = _search(_Trials(folds, settle, seed, report), settings, len(candidates))
    return candidates[best.transform], settle(best)


def _settled(settings: Settings, mean_weight: float, choice: _Choice) -> Settings:
    chosen = Penalties(
        frequency=mean_weight * (choice.frequency / choice.sharpness**2),
        amplitude=mean_weight * choice.amplitude,
    )
    return replace(
        settings,
        penalties=settings.penalties_with(chosen),
        sharpness=choice.sharpness,
        shape=replace(settings.shape, n_units=choice.growth * settings.shape.n_units),
    )


def _held_rows(sample: Block, seed: int) -> list[Array]:
    """Which rows each fold holds out. A small table gets several folds."""
    n_folds = min(int(np.ceil(_ENOUGH_HELD_ROWS / _HELD_SHARE / len(sample))), _MOST_FOLDS)
    folds = [
        held_in_block(sample, np.random.default_rng(seed), _HELD_SHARE, phase=fold * _HELD_SHARE)
        for fold in range(n_folds)
    ]
    return [is_held for is_held in folds if is_held.any()]


def _make_fold(
    sample: Block,
    is_held: Array,
    transform: InputTransform,
    *,
    loss: Loss,
    mean_weight: float,
    settings: Settings,
    rng: np.random.Generator,
) -> _Fold:
    transformed = transform.apply_to_block(sample)
    kept = transformed.take(np.flatnonzero(~is_held))
    held = transformed.take(np.flatnonzero(is_held))
    training = TrainingSet(
        MemoryRows(kept),
        loss,
        ColumnStatistics.of(kept.X, kept.weights),
        scaling=transform.final_scaling,
        dtype=settings.dtype,
        rng=rng,
    )
    return _Fold(training, held.having(weights=held.counts / mean_weight))


class _Trials:
    """Short fits on the same folds, from the same seeds. `folds` is folds by input transforms."""

    def __init__(
        self,
        folds: list[list[_Fold]],
        settle: Callable[[_Choice], Settings],
        seed: int,
        report: Callable[[str], object],
    ) -> None:
        self.settle = settle
        self.has_classes = isinstance(folds[0][0].training.loss, ClassificationLoss)
        self._folds = folds
        self._seed = seed
        self._report = report
        self._outcomes: dict[_Choice, _Outcome] = {}

    def beats(self, new: _Choice, old: _Choice, n_errors: float) -> bool:
        """Whether the new one is better by this many standard errors, and by enough to matter."""
        gains = self.outcome(old).losses - self.outcome(new).losses
        spread = gains.std()
        if self.has_classes:  # With few mistakes, a sharper fit would win without being better.
            spread = max(spread, 0.25)
        return bool(gains.mean() > max(n_errors * spread / len(gains) ** 0.5, 5e-5))

    def outcome(self, choice: _Choice) -> _Outcome:
        if choice not in self._outcomes:
            self._outcomes[choice] = self._run(choice)
        return self._outcomes[choice]

    def _run(self, choice: _Choice) -> _Outcome:
        settings = self.settle(choice)
        self._report(f"{settings.penalties.frequency:g} and {settings.penalties.amplitude:g}")
        usual = settings.stopping
        short = usual.inner(min(usual.max_iter, 150), max(usual.tol, 1e-2))
        losses = []
        for number, by_transform in enumerate(self._folds):
            fold = by_transform[choice.transform]
            training, held = fold.training, fold.held
            rng = np.random.default_rng([self._seed, number])
            start = training.random_network(settings.shape, rng, settings.sharpness)
            network, _ = solve(training, start, replace(settings, stopping=short), rng)
            outputs = outputs_for(held, network, training.scaling)
            _, smooth_errors = training.loss.validation_errors(held.y, outputs)
            losses.append(held.counts * smooth_errors)
        return _Outcome(np.concatenate(losses), _share_in_use(network))


def _share_in_use(network: Network) -> float:
    sizes = abs(network.amplitudes) * np.linalg.norm(network.output_weights, axis=1)[:, None]
    return float(np.mean(sizes > 0.02 * sizes.max()))


def _search(trials: _Trials, settings: Settings, n_transforms: int) -> _Choice:
    """Changes one setting at a time, for as long as the held-out loss falls."""
    # Classes tell less than numbers do, so they must give more evidence for leaving the start.
    best = _Choice(10, 3) if trials.has_classes else _Choice(3, 3)
    n_errors = 1.0 if trials.has_classes else 0.0

    for number in range(1, n_transforms):
        if trials.beats(option := replace(best, transform=number), best, n_errors / 2):
            best = option
    if "frequency" in settings.auto_penalties:
        if settings.shape.n_inputs <= _FEW_INPUTS:
            for sharpness in _SHARPNESSES:
                if trials.beats(option := replace(best, sharpness=sharpness), best, 2):
                    best = option
        ladder = [replace(best, frequency=rung) for rung in LADDER]
        best = _walk(trials, ladder, best, n_errors)
    if "amplitude" in settings.auto_penalties:
        ladder = [replace(best, amplitude=rung) for rung in LADDER]
        best = _walk(trials, ladder, best, 1.5)
    if settings.is_size_auto:
        for growth in (2, 4):
            wider = replace(best, growth=growth)
            is_allowed = trials.settle(wider).shape.n_parameters <= MOST_PARAMETERS
            is_full = is_allowed and trials.outcome(best).share_in_use > 0.75
            if not (is_full and trials.beats(wider, best, 2)):
                break
            best = wider
    return best


def _walk(trials: _Trials, ladder: list[_Choice], start: _Choice, n_errors: float) -> _Choice:
    """Goes down the ladder while that helps. If the first step down does not, it goes up."""
    place, best = ladder.index(start), start
    for rungs in (ladder[:place][::-1], ladder[place + 1 :]):
        for option in rungs:
            if not trials.beats(option, best, n_errors):
                break
            best = option
        if best != start:
            break
    return best
