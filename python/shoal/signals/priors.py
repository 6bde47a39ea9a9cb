"""The priors of the model's parameters, which cpp/shoal/signals/model.h defines.

Each is normal. Its row has the mean, the deviation, and the loading on a factor that the variances
of the noise share. A deviation of 0 fixes it. Values are in spreads of the series.
"""

from dataclasses import dataclass

import numpy as np

from shoal._checks import Array

# The places of the parameters: the noise's, a cycle's and a pulse's.
WHITE, JITTER, SHORT, SHORT_MEMORY, LEVEL, SLOPE, SLOPE_MEMORY, TREND, GAINS = range(9)
FREQUENCY, SHAPE, EXPONENT, ODD_SHARE, DRIFT, PULSES = range(6)
PHASE, HALF_WIDTH, RAMP, HEIGHT, SCATTER, PULSE_SIZE = range(6)
NOISE_VARIANCES = [WHITE, JITTER, SHORT, LEVEL, SLOPE]
MEAN, DEVIATION, LOADING = range(3)
# The noise's priors count time in mean steps, and the model in records.
POWERS_OF_STEP = np.array([0, 0, 0, 1, -1, -2, 1, 0])


@dataclass(frozen=True)
class Priors:
    noise: Array
    cycle: Array


# For regular times. They were tuned on forecasts of the M3, M4 and tourism competitions.
REGULAR = Priors(
    noise=np.array(
        [
            [-4.0, 1.5, 3],  # white
            [-4.0, 1.5, 3],  # jitter
            [-4.0, 1.5, 3],  # short
            [1.0, 1.5, 0],  # its memory
            [-6.5, 2.0, 3],  # level
            [-9.5, 2.0, 3],  # slope
            [2.7, 1.2, 0],  # its memory
            [-1.5, 0, 0],  # trend
        ]
    ),
    cycle=np.array([[0, 0, 0], [-2.0, 2.0, 0], [2.0, 1.0, 0], [0, 1.0, 0], [-1.5, 1.5, 1.5]]),
)
# For uneven times, from one of which to the next far less wanders. They were tuned on light curves.
UNEVEN = Priors(
    noise=np.array(
        [
            [-4.0, 2.0, 3],
            [-3.5, 2.0, 3],
            [-4.3, 1.5, 3],
            [0.9, 1.5, 0],
            [-10.0, 2.0, 3],
            [-11.9, 3.5, 3],
            [2.5, 1.0, 0],
            [-2.0, 0, 0],
        ]
    ),
    cycle=np.array([[0, 0, 0], [-0.5, 1.3, 0], [2.5, 0.4, 0], [0, 0.7, 0], [-4.4, 2.3, 1.5]]),
)
PULSE = np.array([[0, 0, 0], [0, 0.5, 0], [-0.5, 1.5, 0], [4.0, 2.5, 0], [-2.0, 3.0, 0]])
SHAPE_BESIDE_PULSE = -5.0, 4.0, 0  # The pulse may be all that there is.
GAIN_DEVIATION = 0.3
FLAT_TREND = np.log(1e3)  # the variance of a polynomial whose degree was given
# Against a sinusoid: of any other shape, of each of its harmonics, and of each of its pulses.
LOG_ODDS_OF_SHAPE, LOG_ODDS_OF_HARMONIC, LOG_ODDS_OF_PULSE = -1.5, -0.25, -2.5
