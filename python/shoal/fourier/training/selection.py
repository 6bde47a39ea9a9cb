"""Chooses the penalties, the size, the input transform and the length on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shoal._progress import status
from shoal.fourier.inputs.transform import InputTransform
from shoal.fourier.network import Network
from shoal.fourier.settings import MOST_PARAMETERS, Penalties, Settings
from shoal.fourier.training.trials import Fold, Outcome, Trials, held_rows, is_warmed_up
from shoal.losses import ClassificationLoss, Loss
from shoal.rows.base import Block
from shoal.supervised.clusters import effective_count
from shoal.supervised.splits import sample_of_clusters

# Pairs of penalties on the frequencies and the amplitudes, from noisy tables to exact functions.
# Most tables want the second far above the first: a few cosines, which are free to bend.
_LADDER = (
    (300, 30),
    (100, 30),
    (30, 30),
    (10, 30),
    (3, 15),
    (0.3, 10),
    (0.03, 10),
    (0.03, 3),
    (0.01, 1),
    (0.003, 0.3),
    (0.001, 0.03),
    (0.001, 0.003),
)
_FIRST_RUNG, _NOISY_RUNG = 4, 5
# Fewer training rows than this could not pay for any cosine, so their amplitudes cost less.
_ROWS_FOR_FULL_PRICE = 1000
# From the best rung, the two penalties are multiplied by each of these pairs, while that helps.
_SIDE_STEPS = ((3, 0.2), (1, 0.3))
_LEAST_PENALTY, _WEAK_PENALTY, _STRONG_PENALTY = 0.001, 1, 10
_LEAST_AMPLITUDE_FOR_A_LOSS = 20  # times the mean held-out loss
# The standard deviations of the noise that the warm-up may add to the inputs.
_WEAK_NOISE, _STRONG_NOISE = 0.12, 0.3
_GROWTH, _LEAST_GAIN_FROM_GROWTH = 3, 0.01  # The second is a share of the held-out loss.

# The best penalty on a summed loss hardly depends on the number of rows, so a sample will do.
MOST_ROWS = 6000
_MOST_WARM_UP_ROWS = 20_000
_LEAST_ROWS = 16  # Fewer cannot be split. They are usually a truth table, to be fitted closely.
# With this few inputs, starting frequencies that are so many times higher are tried too.
_FEW_INPUTS = 4
_SHARPNESSES = (4.0, 16.0)
_LEAST_GAIN = 2.5e-5  # in the mean loss
_LEAST_FULL_TRUST = 0.7  # A network that scores best at less has overfitted, or found nothing.


@dataclass(frozen=True)
class Chosen:
    """How the final fit is to be made."""

    transform: InputTransform
    settings: Settings  # with each "auto" settled
    start: Network | None = None  # None stands for a random one
    is_cut_short: bool = False  # whether `max_iter` is where the held-out loss stopped falling
    trust: float = 1.0  # The outputs keep this share of their distance from a constant.


@dataclass(frozen=True)
class _Choice:
    frequency: float  # The two penalties are for rows of weight 1.
    amplitude: float
    sharpness: float = 1.0
    noise: float = 0.0  # in the warm-up alone
    growth: int = 1  # multiplies the number of units
    transform: int = 0  # its place among the candidates


def choose(
    block: Block,
    loss: Loss,
    candidates: list[InputTransform],
    settings: Settings,
    n_rows: int,
    rng: np.random.Generator,
) -> Chosen:
    """`block` holds expanded rows with encoded targets: all `n_rows`, or a sample of them."""
    usable = block if block.counts.all() else block.take(np.flatnonzero(block.counts))
    settle = partial(_settled, settings, usable.total_weight / len(usable))
    sample, seed = sample_of_clusters(usable, MOST_ROWS, rng), int(rng.integers(2**62))
    held = held_rows(sample, seed)
    if len(sample) < _LEAST_ROWS or not held or (usable.y == usable.y[0]).all():
        return Chosen(candidates[0], settle(_Choice(0.03, 0.03)))

    all_trials = [Trials(transform, loss, seed) for transform in candidates]
    all_folds = [trials.folds(sample, held, settings) for trials in all_trials]
    with status("choosing the penalties", settings.stopping.verbose) as report:
        search = _Search(all_trials, all_folds, settle, report)
        best = search.run(settings)
        trials, folds = all_trials[best.transform], all_folds[best.transform]
        settings = settle(best)
        if not settings.is_course_auto:
            return Chosen(trials.transform, settings)

        report("the number of iterations")
        outcome, is_cut_short = trials.lengthen(folds, settings, search.outcome(best))
        if is_cut_short:  # More rows take longer to overfit.
            growth = n_rows * len(usable) / len(block) / folds[0].training.n_rows
            max_iter = min(int(outcome.n_iter * growth), settings.stopping.max_iter)
            settings = replace(settings, stopping=replace(settings.stopping, max_iter=max_iter))
        start = None
        if is_warmed_up(settings):
            start = trials.final_start(
                sample_of_clusters(usable, _MOST_WARM_UP_ROWS, rng), settings
            )
    return Chosen(trials.transform, settings, start, is_cut_short, outcome.final_trust)


def _settled(settings: Settings, mean_weight: float, choice: _Choice) -> Settings:
    chosen = Penalties(
        frequency=mean_weight * (choice.frequency / choice.sharpness**2),
        amplitude=mean_weight * choice.amplitude,
    )
    return replace(
        settings,
        penalties=settings.penalties_with(chosen),
        sharpness=choice.sharpness,
        warm_up_noise=choice.noise,
        n_parts=choice.growth,
        shape=replace(settings.shape, n_units=choice.growth * settings.shape.n_units),
    )


class _Search:
    """`trials` and `folds` have an entry for each input transform."""

    def __init__(
        self,
        trials: list[Trials],
        folds: list[list[Fold]],
        settle: Callable[[_Choice], Settings],
        report: Callable[[str], object],
    ) -> None:
        self._trials = trials
        self._folds = folds
        self._settle = settle
        self._report = report
        self._outcomes: dict[object, Outcome] = {}
        self._price = min(1, folds[0][0].training.n_rows / _ROWS_FOR_FULL_PRICE) ** (2 / 3)
        self._has_classes = isinstance(trials[0].loss, ClassificationLoss)
        # Classes tell less than numbers do, so they must give evidence for a weaker penalty.
        self._n_errors = 0.5 if self._has_classes else 0.0

    def run(self, settings: Settings) -> _Choice:
        """Changes one thing at a time, for as long as the held-out loss falls."""
        pairs = [(frequency, self._price * amplitude) for frequency, amplitude in _LADDER]
        best = _Choice(*pairs[_FIRST_RUNG])
        for number in range(1, len(self._trials)):
            if self._beats(option := replace(best, transform=number), best, self._n_errors / 2):
                best = option
        if "frequency" in settings.auto_penalties and settings.shape.n_inputs <= _FEW_INPUTS:
            for sharpness in _SHARPNESSES:
                if self._beats(option := replace(best, sharpness=sharpness), best, 2):
                    best = option
        ladder = [replace(best, frequency=first, amplitude=second) for first, second in pairs]
        best = rung = self._along_ladder(ladder)
        if best.sharpness > 1:
            # A sharp start comes with a weaker penalty, which may be all that was needed.
            blunt_ladder = [replace(each, sharpness=1.0) for each in ladder]
            blunt = self._along_ladder(blunt_ladder)
            if not self._beats(best, blunt, 2):
                best, rung, ladder = blunt, blunt, blunt_ladder
        for factors in _SIDE_STEPS:
            best = self._sideways(best, *factors)
        if best != rung:  # Off the ladder, a weaker penalty on the frequencies is still untried.
            best = self._sideways(best, 0.2, 1)
        if is_warmed_up(settings):
            # Noise smooths as a penalty does, so strong noise is tried with weak penalties.
            if self._beats(option := replace(ladder[_NOISY_RUNG], noise=_STRONG_NOISE), best, 0.5):
                best = option
            if self._beats(option := replace(best, noise=_WEAK_NOISE), best, 0.5):
                best = option
        return self._widened(best) if settings.is_size_auto else best

    def outcome(self, choice: _Choice) -> Outcome:
        settings, place = self._settle(choice), choice.transform
        # Choices that differ only in a penalty that the user has given are one trial.
        key = settings.penalties, choice.sharpness, choice.noise, choice.growth, place
        if key not in self._outcomes:
            self._report(f"{settings.penalties.frequency:g} and {settings.penalties.amplitude:g}")
            self._outcomes[key] = self._trials[place].run(self._folds[place], settings)
        return self._outcomes[key]

    def _beats(self, new: _Choice, old: _Choice, n_errors: float) -> bool:
        """Whether the new one is better by this many standard errors, and by enough to matter."""
        gains = self.outcome(old).losses - self.outcome(new).losses
        error = gains.std() / effective_count(gains, self.outcome(new).clusters) ** 0.5
        return bool(gains.mean() > max(n_errors * error, _LEAST_GAIN))

    def _is_strong_enough(self, option: _Choice, best: _Choice) -> bool:
        """Whether the amplitudes' penalty is in keeping with the noise that is left.

        A short trial has no time to overfit, so it would favour weaker ones than the final fit can
        bear.
        """
        least = _LEAST_AMPLITUDE_FOR_A_LOSS * self._price * self.outcome(best).losses.mean()
        return bool(option.amplitude >= min(least, best.amplitude))

    def _along_ladder(self, ladder: list[_Choice]) -> _Choice:
        """Tries stronger penalties. Unless one of those wins, it tries weaker ones."""
        first = ladder[_FIRST_RUNG]
        best = self._walk(first, ladder[:_FIRST_RUNG][::-1], n_errors=0)
        if best == first or self.outcome(best).trust < _LEAST_FULL_TRUST:
            best = self._walk(best, ladder[_FIRST_RUNG + 1 :], self._n_errors)
        return best

    def _walk(self, best: _Choice, rungs: list[_Choice], n_errors: float) -> _Choice:
        """Stops at a rung that is clearly worse, or at the second in a row that is no better."""
        n_misses = 0
        for option in rungs:
            if not self._is_strong_enough(option, best):
                break
            if self._beats(option, best, n_errors):
                best, n_misses = option, 0
            elif self.outcome(option) is not self.outcome(best):
                n_misses += 1
                if n_misses == 2 or self._beats(best, option, 2):
                    break
        return best

    def _sideways(self, best: _Choice, on_frequency: float, on_amplitude: float) -> _Choice:
        while min(on_frequency * best.frequency, on_amplitude * best.amplitude) >= _LEAST_PENALTY:
            option = replace(
                best,
                frequency=on_frequency * best.frequency,
                amplitude=on_amplitude * best.amplitude,
            )
            if not (
                self._is_strong_enough(option, best) and self._beats(option, best, self._n_errors)
            ):
                break
            best = option
        return best

    def _widened(self, best: _Choice) -> _Choice:
        """A network that a strong penalty has kept smooth has no use for more units."""
        wider = replace(best, growth=_GROWTH)
        is_allowed = self._settle(wider).shape.n_parameters <= MOST_PARAMETERS
        if not is_allowed or best.frequency >= _STRONG_PENALTY:
            return best
        # The loss of classes hangs on a few rows, which hide a gain that is nearly always there.
        if (
            self._has_classes
            and best.frequency < _WEAK_PENALTY
            and is_warmed_up(self._settle(wider))
        ):
            return wider
        needed = (1 - _LEAST_GAIN_FROM_GROWTH) * self.outcome(best).losses.mean()
        is_worthwhile = self.outcome(wider).losses.mean() < needed
        return wider if is_worthwhile and self._beats(wider, best, 0) else best
