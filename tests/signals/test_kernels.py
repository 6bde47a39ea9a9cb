"""The filter, the smoother and the fit against a dense Gaussian process, and the scans."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.stats import multivariate_normal

from shoal._native import core

pytestmark = pytest.mark.kernel

NOISE = np.log([0.05, 0.02, 0.2, 0.03, 0.3, 2.0, 0.2, 0.4])
CYCLE = [7.3, -0.5, 2.0, -0.7, 0.4]
PULSE = [0.3, np.log(0.08), -0.5, 0.2, -3.0]


def setting(harmonics, n_groups, n_pulses, is_even=False, n=70):
    rng = np.random.default_rng(len(harmonics))
    times = np.linspace(-0.5, 0.5, n) if is_even else np.sort(rng.uniform(-0.5, 0.5, n))
    points = times, rng.uniform(0.5, 2, n), np.arange(n) % n_groups
    cycles = [(harmonics, n_pulses, n_groups != 2), ([1], 0, True)]
    gains = [1.0, 0.7, -1.2][:n_groups]
    parameters = np.array([*NOISE, *gains, *CYCLE, *PULSE * n_pulses, 21.7, -1, 0, 0, 6.0])
    covariance = sum(covariances(points, cycles, parameters).values())
    return points, cycles, parameters, rng.multivariate_normal(np.zeros(n), covariance)


def native(points, cycles, values, density=1e-300):
    times, variances, groups = points
    densities = np.full(len(times), density)
    series = core.Series(times, values, variances, densities, groups, groups.max() + 1, 0, 1e9)
    return series, core.SeriesModel(2, cycles)


def covariances(points, cycles, parameters):
    """Each part's, written out from the definition in model.h."""
    times, variances, groups = points
    white, jitter, short, memory, level, slope, slope_memory, trend = np.exp(parameters[:8])
    gains, rest = np.split(parameters[8:], [groups.max() + 1])
    lags, since = abs(times[:, None] - times), times - times[0]
    earlier, fading = np.minimum.outer(since, since), np.exp(-since / slope_memory)
    ends = np.add.outer(fading, fading) - 1 - np.exp(-lags / slope_memory)
    products = np.outer(2 * times, 2 * times)
    parts = {
        "level": 25 + level * earlier + slope * slope_memory * (2 * earlier + slope_memory * ends),
        "short": short * np.exp(-lags / memory),
        "trend": trend * (products + products**2),
        "offsets": 25 * ((groups[:, None] == groups) & (groups > 0)),
        "cycles": 0,
    }
    for harmonics, n_pulses, fades in cycles:
        (frequency, size, exponent, odd, drift), pulses, rest = np.split(
            rest, [5, 5 + 5 * n_pulses]
        )
        rate = 1 / (np.exp(-drift) + 2 / frequency)
        decay = np.exp(-rate * lags) if fades else 1 + 2 * rate * earlier
        for k in harmonics:
            wave = np.cos(2 * np.pi * k * frequency * lags)
            parts["cycles"] += np.exp(size + k % 2 * odd) / k**exponent * wave * decay
        for phase, width, ramp, height, scatter in pulses.reshape(-1, 5):
            edges = np.exp(width) * (1 + np.array([1, -1]) / (1 + np.exp(-ramp)))
            cosines = np.cos(2 * np.pi * (frequency * times - phase))
            shape = np.interp(cosines, np.cos(2 * np.pi * edges), [0, 1])
            parts["cycles"] += np.exp(height) * np.outer(shape, shape)
            parts["scatter"] = np.exp(scatter) * np.diag(shape**2)
    parts = {name: np.outer(gains[groups], gains[groups]) * each for name, each in parts.items()}
    return parts | {"white": np.diag(white * variances + jitter)}


def log_likelihood(points, cycles, parameters, values):
    covariance = sum(covariances(points, cycles, parameters).values())
    return multivariate_normal(cov=covariance).logpdf(values)


def evaluated(series, model, parameters):
    return core.estimate_series(series, model, parameters, np.zeros((len(parameters), 3)), 0, 0, 0)


@pytest.mark.parametrize("is_even", [False, True])
@pytest.mark.parametrize(
    ("harmonics", "n_groups", "n_pulses"),
    [([1], 1, 0), ([1, 2, 5], 3, 1), ([2, 3], 2, 0), ([1], 1, 1)],
)
def test_the_likelihood_and_the_smoothed_states(harmonics, n_groups, n_pulses, is_even):
    points, cycles, parameters, values = setting(harmonics, n_groups, n_pulses, is_even)
    found = evaluated(*native(points, cycles, values), parameters)
    assert found.log_likelihood == pytest.approx(log_likelihood(points, cycles, parameters, values))

    parts, gains = covariances(points, cycles, parameters), parameters[8 + points[2]]
    solved = np.linalg.solve(sum(parts.values()), values)
    states = core.smooth_states(*native(points, cycles, values), parameters)
    np.testing.assert_allclose(gains * states[:, -1], parts["level"] @ solved, atol=1e-7)
    np.testing.assert_allclose(gains * states[:, -3], parts["short"] @ solved, atol=1e-7)
    np.testing.assert_allclose(states[-1], found.state, atol=1e-7)
    last = parts["level"][-1]
    variance = last[-1] - last @ np.linalg.solve(sum(parts.values()), last)
    assert gains[-1] ** 2 * found.state_covariance[-1, -1] == pytest.approx(variance)


def test_a_shape_that_decays_too_far_for_one_scale():
    points, cycles, parameters, values = setting([1, 2], 1, 0, n=300)
    parameters[[9, 13]] = 2000.3, 9
    found = evaluated(*native(points, cycles, values), parameters)
    assert found.log_likelihood == pytest.approx(log_likelihood(points, cycles, parameters, values))


def test_the_fit_reaches_scipys_mode_and_laplaces_evidence():
    points, cycles, start, values = setting([1, 2], 1, 0, n=120)
    free, prior = [0, 2, 3, 9, 10], np.zeros((len(start), 3))
    prior[free] = np.column_stack([start[free], [1, 1.5, 1, 0.5, 1], [1, 1, 0, 0, 0]])
    deviations, loadings = prior[free, 1:].T
    normal = multivariate_normal(start[free], np.diag(deviations**2) + np.outer(loadings, loadings))

    def loss(own):
        parameters = start.copy()
        parameters[free] = own
        return -log_likelihood(points, cycles, parameters, values) - normal.logpdf(own)

    best = minimize(loss, start[free])
    found = core.estimate_series(*native(points, cycles, values), start, prior, 200, 1e-7, -np.inf)
    np.testing.assert_allclose(found.parameters[free], best.x, atol=0.02)
    volume = np.linalg.slogdet(2 * np.pi * found.covariance[np.ix_(free, free)])[1] / 2
    assert found.log_evidence == pytest.approx(volume - best.fun, abs=0.01)
    hessian = approx_fprime(best.x, lambda own: approx_fprime(own, loss, 1e-4), 1e-4)
    assert volume == pytest.approx(-np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2, abs=0.7)


def test_an_outlier_says_nothing_and_three_are_a_jump():
    points, cycles, parameters, values = setting([1], 1, 0)
    kept = np.arange(70) != 40
    without = log_likelihood([each[kept] for each in points], cycles, parameters, values[kept])
    found = evaluated(*native(points, cycles, values + 1000 * ~kept, 1e-30), parameters)
    assert found.log_likelihood == pytest.approx(without + np.log(1e-30))
    series, model = native(points, cycles, values + 1000 * (np.arange(70) >= 40), 1e-30)
    assert np.flatnonzero(evaluated(series, model, parameters).innovations[:, 3]).tolist() == [40]
    levels = core.smooth_states(series, model, parameters)[:, -1]
    assert np.diff(levels)[39] == pytest.approx(1000, abs=5)


def test_the_profile_of_a_frequency():
    points, cycles, parameters, values = setting([1, 2], 1, 0)
    frequencies, expected = np.linspace(6, 9, 11), []
    for frequency in frequencies:
        parameters[9] = frequency
        factor = np.linalg.cholesky(sum(covariances(points, cycles, parameters).values()))
        mean_square = np.mean((np.linalg.solve(factor, values) ** 2).clip(max=9))
        expected.append([-35 * np.log(mean_square) - np.log(factor.diagonal()).sum(), mean_square])
    found = core.profile_series(*native(points, cycles, values), parameters, 9, frequencies)
    np.testing.assert_allclose(found, expected, 1e-7)


def test_mistakes():
    points, cycles, parameters, values = setting([1], 1, 0)
    with pytest.raises(ValueError, match="do not suit"):
        evaluated(*native(points, cycles, values), parameters[1:])
    with pytest.raises(ValueError, match="times must ascend"):
        evaluated(*native([each[::-1] for each in points], cycles, values), parameters)
    with pytest.raises(ValueError, match="harmonics must ascend"):
        evaluated(*native(points, [([2, 1], 0, True), cycles[1]], values), parameters)


@pytest.mark.parametrize(("n_points", "count"), [(1, 1), (7, 129), (60, 10_000)])
def test_the_power_equals_the_direct_sum(n_points, count):
    rng = np.random.default_rng(0)
    times, values = rng.uniform(-0.5, 0.5, n_points), rng.normal(size=n_points)
    expected = abs(np.exp(2j * np.pi * np.outer(np.arange(count) / 4, times)) @ values) ** 2
    np.testing.assert_allclose(core.direct_power(times, values, 0.25, count), expected, 1e-4, 1e-4)


def test_sums_of_harmonics():
    sums = power = np.random.default_rng(0).random(101, np.float32)
    for count in (2, 4, 8):
        sums = core.add_harmonics(sums, power, count)
        places = np.floor(np.outer(range(1, count + 1), range(101)) / count + 0.5).astype(int)
        np.testing.assert_allclose(sums, power[places].sum(axis=0), 1e-5)
