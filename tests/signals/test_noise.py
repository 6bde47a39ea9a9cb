import numpy as np
import pytest

from shoal.signals.noise import Noise, Series, fit_noise
from shoal.signals.periodogram import Transform


def make_series(n):
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(-0.5, 0.5, n).round(2))  # Some are equal.
    return Series(times, rng.normal(size=n), rng.uniform(0.2, 2, n))


def covariance(series, strength, memory):
    distances = abs(series.times[:, None] - series.times)
    return strength * np.exp(-distances / memory) + np.diag(1 / series.weights)


@pytest.mark.parametrize("strength", [0, 0.5, 1000])
def test_the_bands_equal_the_full_covariance(strength):
    series = make_series(90)
    noise, full, y = Noise(series, strength, 0.1), covariance(series, strength, 0.1), series.values
    np.testing.assert_allclose(noise.solve(y), np.linalg.solve(full, y), atol=1e-9)
    assert noise.log_determinant == pytest.approx(np.linalg.slogdet(full)[1])
    head, carry = noise.whiten(y[None, :40])
    white = np.c_[head, noise.whiten(y[None, 40:], 40, carry)[0]][0]
    np.testing.assert_allclose(white, np.linalg.solve(np.linalg.cholesky(full), y), atol=1e-9)


def test_the_memory_is_recovered():
    series = make_series(1500)
    y = np.linalg.cholesky(covariance(series, 3, 0.02)) @ series.values
    noise = fit_noise(series, y, Noise(series))
    assert (noise.strength, noise.memory) == pytest.approx((3, 0.02), rel=0.5)


@pytest.mark.parametrize("highest", [0.5, 37.3, 100])
def test_the_transform_equals_the_direct_sum(highest):
    series = make_series(50)
    transform = Transform(series.times, highest)
    waves = np.exp(
        2j * np.pi * np.arange(transform.size)[:, None] / transform.density * series.times
    )
    np.testing.assert_allclose(
        transform.power(series.values), abs(waves @ series.values) ** 2, atol=0.01
    )
