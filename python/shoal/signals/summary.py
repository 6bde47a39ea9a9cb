"""Turns a fit into what a fitted model keeps: terms as of the last point, and curves around them.

The curves are piecewise linear, so that an export can repeat them exactly. Inside the record they
follow the smoothed states, and outside it those states' decay.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solveh_banded

from shoal._checks import Array
from shoal.exporting.plan import Curve
from shoal.signals import priors
from shoal.signals.likelihood import Fit, pulse_edge
from shoal.signals.terms import Terms
from shoal.signals.uncertainty import Noise

_MOST_KNOTS, _MOST_GAPS = 513, 256
_TOLERANCE = 0.05  # of the one-step error's deviation, for what a curve may leave out
_MEMORIES = np.array([*np.arange(0.1, 1, 0.1), *np.geomspace(1, 12, 16)])  # knots of a decay
_SAME_TIME = 1e-9  # in records
_FURTHEST = 10  # records beyond the ends, within which a cycle's decay must show for it to be kept


def terms_of(found: Fit, order: list[int]) -> Terms:
    """The cycles are numbered by their places in `order`."""
    hypothesis, state = found.hypothesis, found.estimate.state
    rows = [
        (k * cycle.frequency, *pair, order.index(place), k)
        for place, cycle in enumerate(found.cycles)
        for k, pair in zip(
            cycle.harmonics, state[_wave_states(found, place)].reshape(-1, 2), strict=True
        )
    ]
    table = np.reshape(rows, (-1, 5))
    trend = state[_trend_states(found)] * 2.0 ** np.arange(hypothesis.n_trend + 1)
    return Terms(trend, table[:, :3], table[:, 3].astype(int), table[:, 4].astype(int))


def covariance_of(found: Fit) -> Array:
    """Of the trend, the terms' rows, the pulses' heights, the short noise and the slope.

    It includes what the errors of the frequencies do to the rest.
    """
    hypothesis, estimate = found.hypothesis, found.estimate
    n_states, n_cycles = len(estimate.state), len(found.cycles)
    places = [hypothesis.first_parameter(place) + priors.FREQUENCY for place in range(n_cycles)]
    joint = block_diag(estimate.state_covariance, np.zeros((n_cycles, n_cycles)))
    derivatives = np.hstack([estimate.state_derivatives[places], np.eye(n_cycles)])
    of_frequencies = estimate.covariance[np.ix_(places, places)]
    np.fill_diagonal(of_frequencies, np.square(found.frequency_errors))
    joint += derivatives.T @ of_frequencies @ derivatives

    chosen, factors = _trend_states(found), [2.0**k for k in range(hypothesis.n_trend + 1)]
    pulses: list[int] = []
    for place, cycle in enumerate(found.cycles):
        waves = _wave_states(found, place)
        for k, first in zip(cycle.harmonics, range(waves.start, waves.stop, 2), strict=True):
            chosen += [n_states + place, first, first + 1]
            factors += [k, 1, 1]
        pulses += range(waves.stop, waves.stop + len(cycle.pulses))
    chosen += [*pulses, n_states - 3, n_states - 2]
    factors += [1] * (len(pulses) + 2)
    return joint[np.ix_(chosen, chosen)] * np.outer(factors, factors)


def offsets_of(found: Fit) -> Array:
    """The first group's is 0."""
    return np.append(
        0, found.estimate.state[:-3][len(found.estimate.state) - 2 - len(found.series.gains) :]
    )


def pulses_of(found: Fit) -> list[Curve]:
    return [
        Curve(
            knots=pulse_edge(pulse),
            table=np.array([[0, found.estimate.state[_wave_states(found, place).stop + k]]]),
            frequencies=np.zeros(1),
            phases=np.zeros(1),
            wave=(math.tau * cycle.frequency, -math.tau * float(pulse[priors.PHASE])),
        )
        for place, cycle in enumerate(found.cycles)
        for k, pulse in enumerate(cycle.pulses)
    ]


def curves_of(found: Fit) -> list[Curve]:
    """What the level and each cycle's shape differ by, at other times, from the terms."""
    times, states, last = found.series.times, found.states, found.estimate.state
    tolerance = _TOLERANCE * math.sqrt(found.variance)
    knots, smooth = _projected(times, states)
    curves = [_level(found, knots, smooth, tolerance)]
    for place, cycle in enumerate(found.cycles):
        own, rate = _wave_states(found, place), cycle.drift_rate * cycle.fades
        inside = _thinned(knots, smooth[:, own], tolerance)
        does_decay = np.linalg.norm(last[own]) * rate * _FURTHEST > tolerance
        beyond = _distances(times, [1 / rate] if does_decay else [])
        kept = np.exp(-rate * beyond)[:, None]
        own_knots, table = _extended(*inside, beyond, states[0, own] * kept, last[own] * kept)
        frequencies = np.repeat(math.tau * cycle.frequency * np.array(cycle.harmonics), 2)
        phases = np.tile([0, -math.pi / 2], len(cycle.harmonics))
        curves.append(Curve(own_knots, (table - last[own]).T, frequencies, phases))
    return [curve for curve in curves if np.linalg.norm(curve.table, axis=0).max() > tolerance]


def noise_of(found: Fit, white: float) -> Noise:
    """`white` is what the series' `variances` would have for a point of mean weight."""
    series, hypothesis = found.series, found.hypothesis
    noise, steps = np.exp(hypothesis.noise), np.diff(series.times)
    longest = np.sort(np.argsort(steps, kind="stable")[-_MOST_GAPS:])
    step = float(np.median(steps[steps > 0]))
    longest = longest[steps[longest] > 2 * step]
    drifts = [
        (cycle.drift_rate * cycle.fades, 2 * cycle.drift_rate * variance)
        for cycle in found.cycles
        for variance in cycle.variances.tolist()
    ]
    scatters = [math.exp(pulse[priors.SCATTER]) for own in found.cycles for pulse in own.pulses]
    gain = found.mean_gain
    return Noise(
        white=float(white * noise[priors.WHITE] / gain**2),
        jitter=float((noise[priors.JITTER] + series.least_variance) / gain**2),
        short=float(noise[priors.SHORT]),
        short_memory=float(noise[priors.SHORT_MEMORY]),
        level=float(noise[priors.LEVEL]),
        slope=float(noise[priors.SLOPE]),
        slope_memory=float(noise[priors.SLOPE_MEMORY]),
        drifts=np.reshape(drifts, (-1, 2)),
        scatters=np.array(scatters),
        step=step,
        gaps=np.column_stack([series.times[longest], series.times[longest + 1]]),
        missed=0.0,
        zero_scale=0.0,
        latest=_latest_variance(found),
    )


def _latest_variance(found: Fit) -> float:
    """The mean square of the standardised innovations, in which later ones count for more."""
    squares = found.scores.clip(-5, 5) ** 2
    weights = np.exp(-np.arange(len(squares))[::-1] / max(len(squares) / 5, 20))
    return float((weights @ squares + 3) / (weights.sum() + 3))  # The model's own 1 counts thrice.


def _wave_states(found: Fit, place: int) -> slice:
    first = found.hypothesis.states_of(place).start
    return slice(first, first + 2 * len(found.cycles[place].harmonics))


def _trend_states(found: Fit) -> list[int]:
    """The level stands for the polynomial's constant."""
    first = sum(cycle.n_states for cycle in found.cycles)
    return [len(found.estimate.state) - 1, *range(first, first + found.hypothesis.n_trend)]


def _level(found: Fit, knots: Array, smooth: Array, tolerance: float) -> Curve:
    """With the short noise, as far as that lasts from one knot to the next."""
    memory, slope_memory = np.exp(
        found.hypothesis.noise[[priors.SHORT_MEMORY, priors.SLOPE_MEMORY]]
    )
    steps = np.diff(knots)
    widest = np.maximum(np.append(steps, 0), np.append(0, steps))
    inside = smooth[:, -1] + smooth[:, -3] / np.cosh((widest / memory).clip(max=50))
    beyond = _distances(found.series.times, [memory, slope_memory])

    def forecast(state: Array, direction: int) -> Array:
        of_slope = direction * slope_memory * -np.expm1(-beyond / slope_memory)
        return (state[-1] + state[-2] * of_slope + state[-3] * np.exp(-beyond / memory))[:, None]

    last = found.estimate.state
    before, after = forecast(found.states[0], -1), forecast(last, 1)
    knots, table = _extended(*_thinned(knots, inside[:, None], tolerance), beyond, before, after)
    return Curve(knots, (table - last[-1]).T, np.zeros(1), np.zeros(1))


def _distances(times: Array, memories: list[float]) -> Array:
    """Those of the knots beyond an end of the record, where these memories fade."""
    nearest = 0.01 / len(times)
    found = np.unique(np.outer(memories, _MEMORIES).clip(nearest))
    return np.append(nearest, found[np.diff(found, prepend=nearest) > nearest])


def _extended(
    knots: Array, table: Array, beyond: Array, before: Array, after: Array
) -> tuple[Array, Array]:
    """With rows at these distances `beyond` the two ends."""
    knots = np.concatenate([knots[0] - beyond[::-1], knots, knots[-1] + beyond])
    return knots, np.vstack([before[::-1], table, after])


def _projected(times: Array, states: Array) -> tuple[Array, Array]:
    """Knots at some of the times, and the least-squares piecewise-linear fit of each state."""
    distinct = times[np.diff(times, prepend=-1) > _SAME_TIME]
    knots = distinct[
        np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_KNOTS)).round().astype(int)
    ]
    if len(knots) == len(times):
        return knots, states
    places = np.interp(times, knots, np.arange(len(knots)))
    lows = places.astype(int).clip(max=len(knots) - 2)
    shares = np.column_stack([1 - (places - lows), places - lows])
    hats = sparse.csr_array(
        (shares.ravel(), (lows[:, None] + [0, 1]).ravel(), 2 * np.arange(len(times) + 1))
    )
    diagonal = np.bincount(hats.indices, hats.data**2)
    below = np.bincount(lows, shares.prod(axis=1), len(knots))
    return knots, solveh_banded([diagonal, below], hats.T @ states, lower=True)


def _thinned(knots: Array, table: Array, tolerance: float) -> tuple[Array, Array]:
    """Drops every other knot, for as long as the curve stays near the first one."""
    kept = np.arange(len(knots))
    while len(kept) > 2:
        fewer = np.append(kept[:-1:2], kept[-1])
        places = np.interp(knots, knots[fewer], np.arange(len(fewer)))
        lows = places.astype(int).clip(max=len(fewer) - 2)
        low, high = table[fewer[lows]], table[fewer[lows + 1]]
        misses = low + (places - lows)[:, None] * (high - low) - table
        if np.square(misses).sum() > len(knots) * tolerance**2:
            break
        kept = fewer
    return knots[kept], table[kept]
