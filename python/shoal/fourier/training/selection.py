"""Chooses the penalties and the size on held-out rows.

Every trial has a fresh start. A unit that a large penalty has emptied never comes back, so a path
from one penalty to the next would end with too few.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from shoal._checks import Array
from shoal._progress import status
from shoal.fourier.kernels.passes import Rows, Targets
from shoal.fourier.settings import MOST_PARAMETERS, Settings
from shoal.fourier.training import solving
from shoal.fourier.training.monitor import Monitor, row_losses
from shoal.fourier.training.objective import TrainingSet
from shoal.fourier.training.solving import Labelled
from shoal.optimize.history import Stopping

LADDER = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
_FEW_ROWS = 16  # Fewer cannot be split. They are usually a truth table, to be fitted closely.
# The best penalty on a summed loss hardly depends on the number of rows, so a sample will do.
MOST_ROWS = 6000
_SHARE, _ENOUGH_HELD = 0.25, 400
_FEW_INPUTS, _SHARPER = 4, (4.0, 16.0)


@dataclass(frozen=True)
class _Choice:
    frequency: float  # The penalties are for rows of weight 1.
    amplitude: float
    sharpness: float = 1.0
    growth: int = 1
    table: int = 0


def choose(
    tables: list[TrainingSet], settings: Settings, rng: np.random.Generator
) -> tuple[int, Settings]:
    """Walks along one setting at a time, for as long as the held rows' loss falls.

    `tables` are forms of the same rows. The number of the best is returned too.
    """
    data, is_auto, weights = tables[0], settings.auto_penalties, tables[0].targets.weights
    if not any(is_auto):
        return 0, settings
    rows = np.arange(data.n_rows) if weights is None else np.flatnonzero(weights)
    mean_weight = data.total_weight / len(rows)

    def settled(choice: _Choice) -> Settings:
        own = mean_weight * np.array([choice.frequency / choice.sharpness**2, choice.amplitude])
        frequency, amplitude = np.where(is_auto, own, settings.penalties).tolist()
        shape = replace(settings.shape, n_units=choice.growth * settings.shape.n_units)
        return replace(
            settings, penalties=(frequency, amplitude), sharpness=choice.sharpness, shape=shape
        )

    if len(rows) > MOST_ROWS:
        rows = np.sort(rng.choice(rows, MOST_ROWS, replace=False))
    with status("choosing the penalties", settings.stopping.verbose) as report:
        can_split = len(rows) >= _FEW_ROWS and data.targets.vary()
        if not can_split or not (trials := _Trials(tables, rows, settled, rng, report)).folds:
            return 0, settled(_Choice(0.03, 0.03))
        # Classes tell less than numbers do, so they must give more evidence for leaving the start.
        best, doubt = (
            (_Choice(10, 3), 1.0) if data.targets.values.ndim == 1 else (_Choice(3, 3), 0.0)
        )
        for option in [replace(best, table=number) for number in range(1, len(tables))]:
            best = option if trials.beats(option, best, 0.5 * doubt) else best
        if is_auto[0] and settings.shape.n_inputs <= _FEW_INPUTS:
            for option in [replace(best, sharpness=each) for each in _SHARPER]:
                best = option if trials.beats(option, best, 2) else best
        for name in compress(("frequency", "amplitude"), is_auto):
            best = _walk(trials, best, name, 1.5 if name == "amplitude" else doubt)
        for wider in [replace(best, growth=each) for each in (2, 4) * settings.is_size_auto]:
            fits = settled(wider).shape.n_parameters <= MOST_PARAMETERS
            if not (fits and trials.is_full(best) and trials.beats(wider, best, 2)):
                break
            best = wider
    return best.table, settled(best)


def _walk(trials: "_Trials", start: _Choice, name: str, n_errors: float) -> _Choice:
    place, best = LADDER.index(getattr(start, name)), start
    for rungs in (LADDER[:place][::-1], LADDER[place + 1 :]):
        for option in [replace(start, **{name: rung}) for rung in rungs]:  # type: ignore[arg-type]
            if not trials.beats(option, best, n_errors):
                break
            best = option
        if best != start:
            break
    return best


def _split(
    data: TrainingSet, whole: Labelled, is_held: Array, rng: np.random.Generator
) -> tuple[TrainingSet, Rows, Targets]:
    held = whole.take(np.flatnonzero(is_held))
    part = solving.subset(data, whole.take(np.flatnonzero(~is_held)), rng)
    return part, Rows(held.X, data.scaling, data.dtype, data.n_threads), held.targets


class _Trials:
    """Short fits on the same folds, from the same seeds."""

    def __init__(
        self,
        tables: list[TrainingSet],
        rows: Array,
        settled: Callable[[_Choice], Settings],
        rng: np.random.Generator,
        report: Callable[[str], object],
    ) -> None:
        self._seed, self._settled, self._report = int(rng.integers(2**62)), settled, report
        self._results: dict[_Choice, tuple[Array, float]] = {}
        self._has_classes = tables[0].targets.values.ndim == 1
        self.folds = []
        wholes = [Labelled(data.X, data.targets).take(rows) for data in tables]
        for fold in range(min(int(np.ceil(_ENOUGH_HELD / _SHARE / len(rows))), 4)):
            order = np.random.default_rng(self._seed)
            is_held = solving.choose_held(wholes[0].targets, _SHARE, order, fold * _SHARE)
            if is_held.any():
                self.folds.append(
                    [_split(*pair, is_held, rng) for pair in zip(tables, wholes, strict=True)]
                )

    def beats(self, new: _Choice, old: _Choice, n_errors: float) -> bool:
        """By this many standard errors, and by enough to matter."""
        gains = self._run(old)[0] - self._run(new)[0]
        # With few mistakes among the classes, a sharper fit would win without being any better.
        spread = max(gains.std(), 0.25 * self._has_classes)
        return bool(gains.mean() > max(n_errors * spread / len(gains) ** 0.5, 5e-5))

    def is_full(self, choice: _Choice) -> bool:
        return self._run(choice)[1] > 0.75

    def _run(self, choice: _Choice) -> tuple[Array, float]:
        """Each held row's loss, and the share of the cosines that are in use."""
        if choice not in self._results:
            settings = self._settled(choice)
            self._report("{:g} and {:g}".format(*settings.penalties))
            usual = settings.stopping
            short = replace(
                settings, stopping=Stopping(min(usual.max_iter, 150), max(usual.tol, 1e-2))
            )
            losses = []
            for fold, forms in enumerate(self.folds):
                part, rows, targets = forms[choice.table]
                rng = np.random.default_rng([self._seed, fold])
                start = part.random_network(settings.shape, rng, settings.sharpness)
                network = solving.run(part, start, short, Monitor(), rng)[0]
                weights = 1 if targets.weights is None else targets.weights
                losses.append(weights * row_losses(rows.predict(network), targets)[1])
            sizes = (
                abs(network.amplitudes) * np.linalg.norm(network.output_weights, axis=1)[:, None]
            )
            self._results[choice] = np.concatenate(losses), np.mean(sizes > 0.02 * sizes.max())
        return self._results[choice]
