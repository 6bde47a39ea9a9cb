"""Chooses the penalties, the units, the input transform and the iterations on held-out rows.

The search changes one setting at a time, and keeps a change that lowers the held-out loss by enough
standard errors. Its constants are empirical: they were tuned on the tables of bench/suite.py, which
is therefore the check for any change to them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shoal._progress import status
from shoal.fourier.inputs.transform import InputTransform
from shoal.fourier.network import Network
from shoal.fourier.settings import MOST_PARAMETERS, Penalties, Settings
from shoal.fourier.training.trials import MOST_FOLDS, Outcome, Trials, is_warmed_up
from shoal.losses import ClassificationLoss, Loss
from shoal.rows.base import Block
from shoal.supervised.clusters import effective_count
from shoal.supervised.splits import held_in_turn, sample_of_clusters

# The regularisation path: pairs of penalties on the frequencies and the amplitudes, from those for
# noisy tables to those for exact functions.
# Most tables want the second far above the first: a few cosines, of any frequency.
_PATH = (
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
_FIRST, _WITH_STRONG_NOISE = 4, 5  # places on the path
# With fewer training rows, those amplitude penalties would leave no cosine, so they are lowered.
_ROWS_FOR_FULL_PENALTY = 1000
# From the path's best, the two penalties are multiplied by each of these pairs, while that helps.
_STEPS_OFF_PATH = ((3, 0.2), (1, 0.3))
_LEAST_PENALTY, _WEAK_PENALTY, _STRONG_PENALTY = 0.001, 1, 10
_LEAST_AMPLITUDE_FOR_A_LOSS = 20  # times the mean held-out loss
# The standard deviations of the noise that the warm-up may add to the inputs.
_WEAK_NOISE, _STRONG_NOISE = 0.12, 0.3
_WIDE_PARTS = 3  # A wide network has so many times the units.
_LEAST_GAIN_FROM_WIDTH = 0.01  # of the held-out loss

# The best penalty on a summed loss hardly depends on the number of rows, so a sample will do.
MOST_ROWS = 6000
_MOST_WARM_UP_ROWS = 20_000
_ENOUGH_HELD_ROWS = 400  # in all folds together, so a small table gets several
_LEAST_ROWS = 16  # Fewer cannot be split. They are usually a truth table, to be fitted closely.
# With this few inputs, starting frequencies that are so many times higher are tried too.
_FEW_INPUTS = 4
_FREQUENCY_SCALES = (4.0, 16.0)
_LEAST_GAIN = 2.5e-5  # in the mean loss
_HEAVY_SHRINKAGE = 0.7  # A network that scores best with less has overfitted, or found nothing.


@dataclass(frozen=True)
class Chosen:
    """How the final fit is to be made."""

    transform: InputTransform
    settings: Settings  # with each "auto" settled
    start: Network | None = None  # None stands for a random one
    stops_early: bool = False  # whether `max_iter` is where the held-out loss stopped falling
    shrinkage: float = 1.0  # the factor for `Network.shrunk`, where 1 changes nothing


@dataclass(frozen=True)
class _Choice:
    frequency: float  # The two penalties are for rows of weight 1.
    amplitude: float
    frequency_scale: float = 1.0
    noise: float = 0.0  # in the warm-up alone
    n_parts: int = 1  # multiplies the number of units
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
    usable = block.where(block.counts > 0)
    settings_for = partial(_settings_for, settings, usable.total_weight / len(usable))
    sample, seed = sample_of_clusters(usable, MOST_ROWS, rng), int(rng.integers(2**62))
    held = held_in_turn(sample, MOST_FOLDS, _ENOUGH_HELD_ROWS, seed)
    if len(sample) < _LEAST_ROWS or not held or (usable.y == usable.y[0]).all():
        return Chosen(candidates[0], settings_for(_Choice(0.03, 0.03)))

    all_trials = [
        Trials(sample, held, transform, loss=loss, settings=settings, seed=seed)
        for transform in candidates
    ]
    with status("choosing the penalties", settings.stopping.verbose) as report:
        search = _Search(all_trials, settings_for, report)
        best = search.run(settings)
        trials, settings = all_trials[best.transform], settings_for(best)
        if not settings.is_lbfgs_auto:
            return Chosen(trials.transform, settings)

        report("the number of iterations")
        outcome, stops_early = trials.lengthen(settings, search.outcome(best))
        if stops_early:  # More rows take longer to overfit.
            growth = n_rows * len(usable) / len(block) / trials.n_rows
            max_iter = min(int(outcome.n_iter * growth), settings.stopping.max_iter)
            settings = replace(settings, stopping=replace(settings.stopping, max_iter=max_iter))
        start = None
        if is_warmed_up(settings):
            start = trials.final_start(
                sample_of_clusters(usable, _MOST_WARM_UP_ROWS, rng), settings
            )
    return Chosen(trials.transform, settings, start, stops_early, trials.final_shrinkage(outcome))


def _settings_for(settings: Settings, mean_weight: float, choice: _Choice) -> Settings:
    chosen = Penalties(
        frequency=mean_weight * (choice.frequency / choice.frequency_scale**2),
        amplitude=mean_weight * choice.amplitude,
    )
    return replace(
        settings,
        penalties=settings.penalties_with(chosen),
        frequency_scale=choice.frequency_scale,
        warm_up_noise=choice.noise,
        n_parts=choice.n_parts,
        shape=replace(settings.shape, n_units=choice.n_parts * settings.shape.n_units),
    )


class _Search:
    """`trials` has an entry for each input transform."""

    def __init__(
        self,
        trials: list[Trials],
        settings_for: Callable[[_Choice], Settings],
        report: Callable[[str], object],
    ) -> None:
        self._trials = trials
        self._settings_for = settings_for
        self._report = report
        self._outcomes: dict[object, Outcome] = {}
        self._amplitude_factor = min(1, trials[0].n_rows / _ROWS_FOR_FULL_PENALTY) ** (2 / 3)
        self._has_classes = isinstance(trials[0].loss, ClassificationLoss)
        # Classes tell less than numbers do, so they must give evidence for a weaker penalty.
        self._n_sigmas = 0.5 if self._has_classes else 0.0

    def run(self, settings: Settings) -> _Choice:
        """Changes one thing at a time, for as long as the held-out loss falls."""
        pairs = [(frequency, self._amplitude_factor * amplitude) for frequency, amplitude in _PATH]
        best = _Choice(*pairs[_FIRST])
        for number in range(1, len(self._trials)):
            best = self._better(replace(best, transform=number), best, self._n_sigmas / 2)
        if "frequency" in settings.auto_penalties and settings.shape.n_inputs <= _FEW_INPUTS:
            for frequency_scale in _FREQUENCY_SCALES:
                best = self._better(replace(best, frequency_scale=frequency_scale), best, 2)
        path = [replace(best, frequency=first, amplitude=second) for first, second in pairs]
        best = on_path = self._along_path(path)
        if best.frequency_scale > 1:
            # High frequencies come with a weaker penalty, which may be all that was needed.
            plain_path = [replace(each, frequency_scale=1.0) for each in path]
            plain = self._along_path(plain_path)
            if not self._beats(best, plain, 2):
                best, on_path, path = plain, plain, plain_path
        for factors in _STEPS_OFF_PATH:
            best = self._off_path(best, *factors)
        if best != on_path:  # Off the path, a weaker penalty on the frequencies is still untried.
            best = self._off_path(best, 0.2, 1)
        if is_warmed_up(settings):
            # Noise smooths as a penalty does, so strong noise is tried with weak penalties.
            best = self._better(replace(path[_WITH_STRONG_NOISE], noise=_STRONG_NOISE), best, 0.5)
            best = self._better(replace(best, noise=_WEAK_NOISE), best, 0.5)
        return self._widened(best) if settings.is_n_units_auto else best

    def outcome(self, choice: _Choice) -> Outcome:
        settings, place = self._settings_for(choice), choice.transform
        # Choices that differ only in a penalty that the user has given are one trial.
        key = settings.penalties, choice.frequency_scale, choice.noise, choice.n_parts, place
        if key not in self._outcomes:
            self._report(f"{settings.penalties.frequency:g} and {settings.penalties.amplitude:g}")
            self._outcomes[key] = self._trials[place].run(settings)
        return self._outcomes[key]

    def _beats(self, new: _Choice, old: _Choice, n_sigmas: float) -> bool:
        """Whether the new one is better by this many standard errors, and by enough to matter."""
        gains = self.outcome(old).losses - self.outcome(new).losses
        error = gains.std() / effective_count(gains, self._trials[0].clusters) ** 0.5
        return bool(gains.mean() > max(n_sigmas * error, _LEAST_GAIN))

    def _better(self, new: _Choice, old: _Choice, n_sigmas: float) -> _Choice:
        return new if self._beats(new, old, n_sigmas) else old

    def _is_strong_enough(self, option: _Choice, best: _Choice) -> bool:
        """Whether the amplitudes' penalty is in keeping with the noise that is left.

        A short trial has no time to overfit, so it would favour weaker ones than the final fit can
        bear.
        """
        least = (
            _LEAST_AMPLITUDE_FOR_A_LOSS * self._amplitude_factor * self.outcome(best).losses.mean()
        )
        return bool(option.amplitude >= min(least, best.amplitude))

    def _along_path(self, path: list[_Choice]) -> _Choice:
        """Tries stronger penalties. Unless one of those wins, it tries weaker ones."""
        first = path[_FIRST]
        best = self._walk(first, path[:_FIRST][::-1], n_sigmas=0)
        if best == first or self.outcome(best).shrinkage < _HEAVY_SHRINKAGE:
            best = self._walk(best, path[_FIRST + 1 :], self._n_sigmas)
        return best

    def _walk(self, best: _Choice, options: list[_Choice], n_sigmas: float) -> _Choice:
        """Stops at an option that is clearly worse, or at the second in a row that is no better."""
        n_misses = 0
        for option in options:
            if not self._is_strong_enough(option, best):
                break
            if self._beats(option, best, n_sigmas):
                best, n_misses = option, 0
            elif self.outcome(option) is not self.outcome(best):
                n_misses += 1
                if n_misses == 2 or self._beats(best, option, 2):
                    break
        return best

    def _off_path(self, best: _Choice, on_frequency: float, on_amplitude: float) -> _Choice:
        while min(on_frequency * best.frequency, on_amplitude * best.amplitude) >= _LEAST_PENALTY:
            option = replace(
                best,
                frequency=on_frequency * best.frequency,
                amplitude=on_amplitude * best.amplitude,
            )
            if not (
                self._is_strong_enough(option, best) and self._beats(option, best, self._n_sigmas)
            ):
                break
            best = option
        return best

    def _widened(self, best: _Choice) -> _Choice:
        """A network that a strong penalty has kept smooth has no use for more units."""
        wider = replace(best, n_parts=_WIDE_PARTS)
        is_allowed = self._settings_for(wider).shape.n_parameters <= MOST_PARAMETERS
        if not is_allowed or best.frequency >= _STRONG_PENALTY:
            return best
        # The loss of classes hangs on a few rows, which hide a gain that is nearly always there.
        if (
            self._has_classes
            and best.frequency < _WEAK_PENALTY
            and is_warmed_up(self._settings_for(wider))
        ):
            return wider
        needed = (1 - _LEAST_GAIN_FROM_WIDTH) * self.outcome(best).losses.mean()
        is_worthwhile = self.outcome(wider).losses.mean() < needed
        return self._better(wider, best, 0) if is_worthwhile else best
