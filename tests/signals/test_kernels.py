"""The scan and the evidence for a shape, against dense float64 models."""

import numpy as np
import pytest

from shoal._native import core

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize(("n_points", "count"), [(1, 1), (7, 129), (60, 10_000)])
def test_the_power_equals_the_direct_sum(n_points, count):
    rng = np.random.default_rng(0)
    times, values = rng.uniform(-0.5, 0.5, n_points), rng.normal(size=n_points)
    expected = abs(np.exp(2j * np.pi * np.outer(np.arange(count) / 4, times)) @ values) ** 2
    np.testing.assert_allclose(core.direct_power(times, values, 0.25, count), expected, 1e-4, 1e-4)


def evidence(times, values, variances, groups, prior, frequency, n_rounds):
    """The same rounds of reweighting, with the design written out."""
    waves = np.exp(2j * np.pi * frequency * np.outer(times, np.arange(1, len(prior) + 1))) * prior
    shared = np.stack([waves.real, waves.imag], axis=2).reshape(len(times), -1)
    design = [shared]
    for group in range(groups.max() + 1):
        is_own = (groups == group)[:, None]
        design += [is_own, 0.3 * is_own * shared[:, :2]] if groups.max() else [is_own]
    design, n = np.hstack(design), len(times)
    variance = 0.25
    weights = 1 / (1 + (values / 5) ** 2) / variances / variance
    for _ in range(n_rounds):
        hessian = design.T * weights @ design + np.eye(design.shape[1])
        fit = np.linalg.solve(hessian, design.T @ (weights * values))
        squares, solved = (values - design @ fit) ** 2 / variances, variance
        effective_dof = (1 - 1 / np.diag(np.linalg.cholesky(hessian)) ** 2).sum()
        for _ in range(2):
            t_weights = 1 / (4 * variance + squares)
            variance = (
                t_weights @ squares / t_weights.sum() / max(1 - effective_dof / n, 1 / n) + 1e-3
            )
        weights = 5 / (4 * variance + squares) / variances
    twice = 5 * np.log1p(squares / 4 / variance).sum() + n * np.log(variance) + fit @ fit
    return -(twice + np.linalg.slogdet(hessian)[1] + effective_dof * np.log(solved / variance)) / 2


@pytest.mark.parametrize("sizes", [[9], [50], [21, 1, 14]])
@pytest.mark.parametrize("n_harmonics", [0, 1, 6, 13])
def test_the_evidence_for_a_shape(sizes, n_harmonics):
    rng, n = np.random.default_rng(n_harmonics), sum(sizes)
    times, variances = rng.uniform(-0.5, 0.5, n), rng.uniform(0.5, 3, n)
    values = np.sin(2 * np.pi * 9876.5 * times) + 0.2 * rng.standard_t(3, n)
    prior, groups = np.arange(1.0, n_harmonics + 1) ** -1.5, np.repeat(range(len(sizes)), sizes)
    series = core.GroupedSeries(times, values, variances, np.cumsum(sizes))
    for frequency in (9876.5, 123.4):
        expected = evidence(times, values, variances, groups, prior, frequency, 3)
        assert core.score_shape(series, prior, frequency, 3)[0] == pytest.approx(expected, 1e-8)


def test_the_best_candidate_has_the_planted_frequency_and_amplitude():
    rng = np.random.default_rng(0)
    times = rng.uniform(-0.5, 0.5, 64)
    values = 1.4 * np.sin(2 * np.pi * 321.7 * times) + 0.1 * rng.normal(size=64)
    series = core.GroupedSeries(times, values, np.ones(64), np.array([64]))
    power = core.direct_power(times, values, 0.25, 4001)
    table, log_null = core.find_candidates(series, power, 0.25, 2, 1000, 200)
    frequency, error, log_mass, amplitude = table[0]
    assert (abs(frequency - 321.7) < 3 * error < 0.05, log_mass > log_null + 50) == (True, True)
    assert amplitude == pytest.approx(1.4, abs=0.05)
    with pytest.raises(ValueError, match="cover the band"):
        core.find_candidates(series, power, 0.25, 2, 2000, 200)
