"""A line search for the strong Wolfe conditions that tolerates noise and non-finite values."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from shoal._checks import Array

DECREASE = 1e-4
CURVATURE = 0.9
MOST_TRIALS = 25
MOST_NON_FINITE_TRIALS = 100


@dataclass(frozen=True)
class Trial:
    """A point on the line. A non-finite loss or gradient makes `loss` infinite."""

    step: float
    loss: float
    slope: float
    x: Array
    gradient: Array


def search(
    evaluate: Callable[[float], Trial], start: Trial, step: float, noise: float
) -> tuple[Trial, bool]:
    """Returns the point found, and whether any trial was non-finite.

    Losses within `noise` of each other count as equal, and the slopes then decide, as in Hager and
    Zhang's approximate conditions. If no trial meets the conditions, the point is the lowest one
    that is clearly below the start, or else `start` itself.
    """
    low, high, before = start, None, start
    n_trials = n_non_finite = 0
    while n_trials < MOST_TRIALS and n_non_finite < MOST_NON_FINITE_TRIALS:
        trial = evaluate(step)
        n_trials += trial.loss < math.inf
        n_non_finite += trial.loss == math.inf
        ceiling = min(start.loss + DECREASE * step * start.slope, low.loss) + noise
        if trial.loss > ceiling:
            high = trial
        elif abs(trial.slope) <= -CURVATURE * start.slope:
            return trial, n_non_finite > 0
        else:
            if trial.slope * (step - low.step) > 0:
                high = low
            before, low = low, trial

        if high is None:
            guess = _minimum(before, low, noise)
            stride = step - before.step
            ahead = (guess - step) / stride
            step += stride * (min(max(ahead, 1.1), 4) if ahead > 0 else 4)
        elif (low.x == high.x).all():
            break
        else:
            width = high.step - low.step
            share = (
                0.25 if high.loss == math.inf else (_minimum(low, high, noise) - low.step) / width
            )
            step = low.step + width * (0.5 if math.isnan(share) else min(max(share, 0.05), 0.9))
    return low if low.loss < start.loss - noise else start, n_non_finite > 0


def _minimum(a: Trial, b: Trial, noise: float) -> float:
    """Where the cubic through two trials has its minimum, or NaN."""
    width = b.step - a.step
    if abs(b.loss - a.loss) <= noise:  # Only the slopes carry information.
        bend = (b.slope - a.slope) / width
        return a.step - a.slope / bend if bend > 0 else math.nan
    mixed = a.slope + b.slope - 3 * (b.loss - a.loss) / width
    square = mixed * mixed - a.slope * b.slope
    if not square >= 0:
        return math.nan
    root = math.copysign(math.sqrt(square), width)
    denominator = b.slope - a.slope + 2 * root
    return b.step - width * (b.slope + root - mixed) / denominator if denominator else math.nan
