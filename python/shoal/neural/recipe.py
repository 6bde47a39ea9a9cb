"""What the networks look like for a given table, where they start, and how fast they learn.

The constants were chosen together, on other splits of the benchmark's tables and on twelve more.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri, softmax

from shoal._checks import Array
from shoal._native import core
from shoal.neural.ensemble import SLOT_WIDTH, Architecture, Ensemble
from shoal.supervised.knots import Scale
from shoal.tables.axes import Axis, CategoryAxis, NumberAxis

_COLUMNS_READ, _ROWS_A_COLUMN = (32, 256), 8
_MOST_LEVELS = 1024
_LEVELS_A_SLOT, _MOST_SLOTS_A_CATEGORY = 16, 3
_ROWS_OF_A_RARE_LEVEL = 30
# In each stage, about this many of a level's rows pass for an unseen level, which is thus learned.
_ROWS_AS_UNSEEN = 4
_N_KNOTS, _N_WAVES, _WIDTHS = 48, 24, (96, 64)

_USUAL_ROWS = 7500  # A table of this size gets its style's steps, in batches of 64 rows.
_WARM_UP_STEPS, _STEADY_SHARE = 30, 0.5
_MOMENTUM, _SQUARE_DECAY = 0.9, 0.98
_AVERAGED_SHARE = 0.12  # The weights' running average reaches back over this share of the steps.


@dataclass(frozen=True)
class Style:
    """What differs between the kinds of target."""

    n_usual_steps: int  # for a table of the usual size
    dropout: float
    decay: float  # of the weights, for a rate of 1
    widths: tuple[int, ...] | None = None  # if not the usual ones
    rate: float = 0.014  # AdamW's highest
    noise: float = 0.0  # on each number's place on its scale, which runs from 0 to 1
    smoothness: float = 1.1  # The k-th cosine of a curve learns k ** -smoothness times as fast.


CLASSES, NUMBERS = Style(1000, 0.04, decay=0.08), Style(1300, 0.015, decay=0.07)
TWO_CLASSES = replace(CLASSES, smoothness=0.7)  # A yes or a no more often turns on a threshold.
LABELS = Style(270, 0.35, widths=(128,), rate=0.009, decay=1.0, noise=0.05)


@dataclass(frozen=True, eq=False)
class Recipe:
    """Each of a number's four inputs is a series of cosines, along a scale from 0 to 1.

    The first starts as the number itself, tamed, and the others as random smooth curves.
    """

    architecture: Architecture
    base: Array  # for each number's slot, its first input's starting value at each knot
    gains: Array  # for each fold, each slot's starting gain. With 0, its networks never read it.
    level_counts: list[Array]  # for each category's slot, the rows that have each level
    intercept: Array  # the best constant outputs
    style: Style
    n_rows: int

    @classmethod
    def of(
        cls,
        scales: list[Scale],
        importances: Array,
        is_read: Array,
        intercept: Array,
        style: Style,
        n_rows: int,
    ) -> Self:
        """`importances` and `is_read` are folds by scales. Some scale must be read."""
        chosen = sorted(np.flatnonzero(is_read.any(axis=0)), key=lambda k: scales[k].places is None)
        slots: list[Axis] = []
        base, sources, level_counts = [], [], []
        for place in chosen:
            scale = scales[place]
            if scale.places is None:
                count = min(1 + (scale.axis.n_values - 1) // _LEVELS_A_SLOT, _MOST_SLOTS_A_CATEGORY)
                levels = scale.coarse(_MOST_LEVELS)
                assert isinstance(levels, CategoryAxis)
                own: list[Axis] = [levels] * count
                # The rarer levels that share one input count as one rare level.
                sizes = np.bincount(levels.groups, scale.masses * n_rows) / np.bincount(
                    levels.groups
                )
                level_counts += [sizes] * count
            else:
                axis, values = _number_slot(scale)
                own = [axis]
                base.append(values)
            slots += own
            sources += [place] * len(own)
        gains = np.zeros((len(is_read), len(slots)))
        for row, relevance, is_own in zip(
            gains, importances[:, sources], is_read[:, sources], strict=True
        ):
            row[is_own] = (relevance[is_own] / (relevance[is_own].mean() or 1) + 0.2) ** 0.3
            row /= np.sqrt(np.mean(row**2))
        architecture = Architecture(slots, _N_KNOTS + 1, style.widths or _WIDTHS, len(intercept))
        return cls(
            architecture,
            np.reshape(base, (-1, _N_KNOTS)),
            gains,
            level_counts,
            intercept,
            style,
            n_rows,
        )

    @property
    def batch_size(self) -> int:
        return 64 * max(round((self.n_rows / _USUAL_ROWS) ** 0.3), 1)

    @property
    def n_steps(self) -> int:
        """The rows that a network sees grow about as the root of the table's, but include all."""
        size = self.n_rows / _USUAL_ROWS
        usual = self.style.n_usual_steps
        n_seen = max(64 * usual * size ** (0.5 if size < 1 else 0.6), self.n_rows)
        return int(n_seen / self.batch_size)

    def rates(self, steps: Array, n_steps: int) -> Array:
        """For these steps, counted from 1, with Adam's corrections for starting from zero."""
        corners = [0, min(_WARM_UP_STEPS, _STEADY_SHARE * n_steps), _STEADY_SHARE * n_steps]
        schedule = np.interp(steps, [*corners, n_steps + 1], [0, 1, 1, 0])
        corrections = np.sqrt(1 - _SQUARE_DECAY**steps) / (1 - _MOMENTUM**steps)
        return (self.style.rate * schedule * corrections).astype(np.float32)

    def start(self, fold: int, rng: np.random.Generator) -> Array:
        """The first parameters of a network that leaves out this fold."""
        architecture, intercept = self.architecture, self.intercept
        parameters = architecture.zeros(_N_WAVES + 1)
        curves, levels, gains, layers = architecture.parts(parameters, _N_WAVES + 1)
        amplitudes = _frequencies()[:, None] ** -np.array([1.7, 1.2, 0.7])
        amplitudes *= 1.3 / np.linalg.norm(amplitudes[:-1], axis=0)
        for slot in range(architecture.n_curves):
            own = curves[:, SLOT_WIDTH * slot + 1 : SLOT_WIDTH * (slot + 1)]
            own[:] = amplitudes * rng.normal(size=own.shape)
        for table, counts in zip(levels, self.level_counts, strict=True):
            # A rare level starts near 0, and a missing or an unseen one at 0.
            sizes = 0.7 * np.sqrt(counts / (counts + _ROWS_OF_A_RARE_LEVEL))
            table[:-2] = sizes[:, None] * rng.normal(size=table[:-2].shape)
        n_inputs = SLOT_WIDTH * len(architecture.slots)
        gains[:n_inputs] = np.repeat(self.gains[fold], SLOT_WIDTH)

        (first, _), *hidden, (last, biases) = layers
        first[:n_inputs] = rng.normal(0, (2 / n_inputs) ** 0.5, first[:n_inputs].shape)
        first[gains == 0] = 0  # Neither then has a gradient, so both stay at 0.
        for matrix, _ in hidden:
            matrix[:] = rng.normal(0, 1 / len(matrix) ** 0.5, matrix.shape)
        for _, phases in layers[:-1]:
            phases[:] = rng.uniform(-np.pi, np.pi, len(phases))
        last[:, : len(intercept)] = rng.normal(
            0, 0.2 / len(last) ** 0.5, (len(last), len(intercept))
        )
        biases[: len(intercept)] = intercept
        return parameters

    def kernel(self) -> core.NetworkRecipe:
        speeds, decays = (self.architecture.zeros(_N_WAVES + 1) for _ in range(2))
        fast, fading = (self.architecture.parts(each, _N_WAVES + 1) for each in (speeds, decays))
        speeds[:], decays[:] = 1, self.style.decay
        fast.curves[:] = _frequencies()[:, None] ** -self.style.smoothness
        fast.gains[:], fading.gains[:] = 9, 0
        for number, ((matrix, biases), (_, of_biases)) in enumerate(
            zip(fast.layers, fading.layers, strict=True)
        ):
            matrix[:] = 0.5 if number else 1
            biases[:], of_biases[:] = 3, 0
        return core.NetworkRecipe(
            _waves(),
            self._base_curves(),
            speeds,
            decays,
            self.batch_size,
            _MOMENTUM,
            _SQUARE_DECAY,
            1 - 1 / max(_AVERAGED_SHARE * self.n_steps, 1),
            self.style.dropout,
            self._smoothing(),
        )

    def jittered(self, positions: Array, rng: np.random.Generator) -> Array:
        """With some levels passed off as unseen, or else with the style's noise.

        The noise needs every slot to hold a number that is not missing.
        """
        if self.style.noise:
            noise = rng.standard_normal(positions.shape, np.float32) * (self.style.noise * _N_KNOTS)
            return np.clip(positions + noise, 0, _N_KNOTS - 1)
        if not self.level_counts:
            return positions
        architecture, positions, draws = self.architecture, positions.copy(), {}
        for slot, counts in enumerate(self.level_counts, architecture.n_curves):
            axis = architecture.slots[slot]
            if axis not in draws:  # A category's slots lose their level together.
                draws[axis] = rng.random(len(positions), np.float32)
            sizes = np.append(counts, [np.inf, np.inf])[positions[:, slot].astype(np.intp)]
            positions[draws[axis] < _ROWS_AS_UNSEEN / np.maximum(sizes, 1), slot] = axis.n_nodes - 1
        return positions

    def ensemble(self, parameters: Array) -> Ensemble:
        """Those with these rows of parameters."""
        base = self._base_curves()
        n_amplitudes = (_N_WAVES + 1) * base.shape[1]
        amplitudes = parameters[:, :n_amplitudes].reshape(len(parameters), _N_WAVES + 1, -1)
        curves = (base + _waves() @ amplitudes).reshape(len(parameters), -1)
        weights = np.hstack([curves, parameters[:, n_amplitudes:]])
        for own in weights if self.level_counts else ():
            tables = self.architecture.parts(own, _N_KNOTS + 1).levels
            for table, counts in zip(tables, self.level_counts, strict=True):
                table[:-2][counts < _ROWS_AS_UNSEEN + 0.5] = table[-1]  # They always passed for it.
        return Ensemble(self.architecture, weights)

    def _smoothing(self) -> float:
        """Of class labels. It is less with a rare class, whose probability it would swamp."""
        scores = self.intercept if len(self.intercept) > 1 else np.append(0, self.intercept)
        return 0.015 * len(scores) * float(softmax(scores).min())

    def _base_curves(self) -> Array:
        architecture = self.architecture
        curves = architecture.parts(architecture.zeros(_N_KNOTS + 1), _N_KNOTS + 1).curves
        curves[:-1, : SLOT_WIDTH * len(self.base) : SLOT_WIDTH] = self.base.T
        return curves


def columns_to_read(scales: list[Scale], importances: Array, n_rows: int) -> Array:
    """Whether to read each: all that vary, or if they are too many, those that clearly matter."""
    order = np.argsort(-importances, kind="stable")
    varying = [place for place in order if _varies(scales[place], n_rows)]
    most = int(np.clip(n_rows // _ROWS_A_COLUMN, *_COLUMNS_READ))
    if len(varying) > most:
        explained = np.cumsum(importances[varying] ** 2)
        varying = varying[: min(1 + int(np.searchsorted(explained, 0.95 * explained[-1])), most)]
    return np.isin(np.arange(len(scales)), varying)


def _varies(scale: Scale, n_rows: int) -> bool:
    """To the networks, all rare levels are the same."""
    is_all_rare = (
        scale.places is None and scale.masses.max(initial=0) * n_rows < _ROWS_AS_UNSEEN + 0.5
    )
    return scale.axis.n_values > 1 and not is_all_rare


def _frequencies() -> Array:
    """Of the waves. The last is not a wave, but a missing value's own input."""
    return np.append(np.arange(1.0, _N_WAVES + 1), 1)


def _waves() -> Array:
    """Nodes by waves."""
    waves = np.zeros((_N_KNOTS + 1, _N_WAVES + 1), np.float32)
    waves[:-1, :-1] = np.cos(np.pi * np.outer(np.linspace(0, 1, _N_KNOTS), _frequencies()[:-1]))
    waves[-1, -1] = 1
    return waves


def _number_slot(scale: Scale) -> tuple[NumberAxis, Array]:
    """Knots that are evenly spaced on the scale, and at each, a mix of two standard scores."""
    axis, places, shares = scale.axis, scale.places, scale.masses / scale.masses.sum()
    assert isinstance(axis, NumberAxis)
    assert places is not None

    def standardised(values: Array) -> Array:
        values = values / abs(values).max()
        values = values - shares @ values
        return values / max(np.sqrt(shares @ values**2), 1e-300)

    normal_scores = ndtri((shares.cumsum() - shares / 2).clip(1e-4, 1 - 1e-4))
    tamed = standardised(normal_scores + standardised(axis.knots).clip(-4, 4)).clip(-5, 5)
    even = np.linspace(0, 1, _N_KNOTS)
    knots = np.interp(even, places, axis.knots)
    for place in range(1, _N_KNOTS):  # Values that nearly coincide can give equal knots.
        knots[place] = max(knots[place], np.nextafter(knots[place - 1], np.inf))
    return NumberAxis(axis.column, knots, axis.cycle), np.interp(even, places, tamed)
