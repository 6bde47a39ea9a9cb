"""Two equal eclipses look like one at half the period. Only the shape can tell which is likelier.

An eclipsing binary's dips are mirror-symmetric, and repeat exactly. A pulsating star rises faster
than it falls, or drifts. A planet's transit is far briefer.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from shoal._checks import Array
from shoal.signals import likelihood
from shoal.signals.likelihood import Fit

# The prior of a shape's second harmonic, as a complex multiple of the first. That is real for a
# mirror-symmetric shape, and positive if its dip points up. Each row is a normal distribution for
# either sign: its weight, its real mean, and its real and imaginary deviations. They are fitted to
# 122 binaries and 279 other stars of the All Sky Automated Survey (Richards et al. 2012), but for
# the last two rows. Those are exact sinusoids, and single eclipses.
# Binaries are about half of the periodic stars in most surveys.
_OF_BINARIES = np.array([[0.36, 0.22, 0.093, 0.013], [0.11, 0.67, 0.2, 0.074]])
_OF_OTHERS = np.array(
    [[0.06, 0, 0.038, 0.038], [0.38, 0, 0.2, 0.29], [0.2, 0, 0, 0], [0.035, 0.7, 0.3, 0.04]]
)
# A shape with a memory of fewer periods is seldom a binary's. A record can show ten of its lengths.
_DRIFTING = 300
_BRIEF = 0.03  # of the period. A briefer dip is seldom a star's.


@dataclass(frozen=True)
class Odds:
    """Of a binary, against those in a survey of variable stars, by the way that its dips point."""

    up: float  # as in magnitudes
    down: float


def chance_of_twins(found: Fit, odds: Odds) -> float:
    """The probability that the fit's one cycle is really two equal eclipses."""
    cycle = found.cycles[0]
    if len(cycle.harmonics) == 1:
        start = found.hypothesis.with_cycle(0, replace(cycle, harmonics=(1, 2)))
        found = likelihood.fit(found.series, start, max_iter=0)
    shape = found.shape_of(0)
    # Beside a pulse, the harmonics describe what the star does between its eclipses.
    waves = np.fft.rfft(shape)[1:3] * 2 / len(shape)
    state = found.estimate.state[:4]
    first, second = waves - bool(len(cycle.pulses)) * (state[::2] - 1j * state[1::2]) + 1e-300
    ratio = second * first.conjugate() / first / abs(first)
    variance = max(found.estimate.state_covariance.diagonal()[2:4].mean(), 0)
    error = math.sqrt(variance) / abs(first) + 1e-3

    def density(rows: Array, sides: tuple[float, float] = (1, 1)) -> float:
        weights, means, reals, imaginaries = rows.T
        reals, imaginaries = np.hypot(reals, error), np.hypot(imaginaries, error)
        along = sides @ np.exp(-(((np.array([[1], [-1]]) * ratio.real - means) / reals) ** 2) / 2)
        across = np.exp(-((ratio.imag / imaginaries) ** 2) / 2)
        return float(weights / reals / imaginaries @ (along * across))

    # With the dip upwards, at the first phase, and of height 1.
    middle = round(-np.angle(first * ratio.real) / math.tau * len(shape))
    dip = np.roll(math.copysign(1, ratio.real) * shape, -middle)
    dip = (dip - dip.min()) / (np.ptp(dip) + 1e-300)
    third, half, near = len(dip) // 3, len(dip) // 2, len(dip) // 32
    opposite = dip[half - near : half + near].mean() - (dip[third] + dip[-third]) / 2
    is_alone = ndtr((0.015 - opposite) / (0.005 + error / 4))  # and not beside a shallower one
    is_long = 1 / (1 + (_BRIEF / max(np.mean(dip > 0.5), 1e-3)) ** 4)
    is_steady = 1 / (1 + (_DRIFTING * max(cycle.drift_rate, 0.1) / cycle.frequency) ** 2)
    of_binaries = density(_OF_BINARIES, (odds.up, odds.down)) * is_alone * is_long * is_steady
    return of_binaries / (of_binaries + density(_OF_OTHERS) + 1e-300)
