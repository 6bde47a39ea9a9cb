import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import curve_fit
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from shoal import SpectralRegressor

TONES = ((0.11, 1.0), (0.37, 0.7), (0.83, 0.5))


def three_tones(seed, n=300, noise=0.5):
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 100, n)
    y = sum(size * np.cos(2 * np.pi * f * t + rng.uniform(0, 7)) for f, size in TONES)
    return t, y + noise * rng.normal(size=n)


def test_three_tones_are_counted_and_their_errors_cover_the_truth():
    tables = [SpectralRegressor().fit(*three_tones(seed)).spectrum() for seed in range(20)]
    right = pd.concat([table.sort_values("frequency") for table in tables if len(table) == 3])
    assert len(right) >= 3 * 19
    truth = np.tile(TONES, (len(right) // 3, 1))
    misses = (right[["frequency", "amplitude"]] - truth).to_numpy()
    scores = misses / right[["frequency_error", "amplitude_error"]].to_numpy()
    np.testing.assert_allclose(scores.std(axis=0), 1, atol=0.25)


@pytest.mark.parametrize("n", [15, 300])
def test_noise_has_no_terms(n):
    rng = np.random.default_rng(0)
    models = [SpectralRegressor().fit(rng.random(n), rng.normal(size=n)) for _ in range(20)]
    assert sum(model.n_terms_ == 0 for model in models) >= 19


@pytest.mark.parametrize("poles", [[0.6], [0.95], [1.0], [0.9, 0.9]])
@pytest.mark.parametrize("has_seasons", [False, True])
def test_correlated_noise_has_no_terms(poles, has_seasons):
    rng, t = np.random.default_rng(0), np.arange(1500)
    kept, counts = t % 100 < (60 if has_seasons else 100), []
    for _ in range(5):
        y = lfilter([1], np.poly(poles), rng.normal(size=len(t)))
        counts.append(SpectralRegressor().fit(t[kept], y[kept]).n_terms_)
    assert sum(counts) <= 1


def test_a_faint_tone_is_found_under_a_random_walk():
    rng, t = np.random.default_rng(0), np.arange(2000)
    model = SpectralRegressor().fit(t, rng.normal(size=2000).cumsum() + 0.4 * np.sin(t))
    assert model.spectrum()["period"].tolist() == pytest.approx([2 * np.pi], abs=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("wander", [0.02, 0.1])
def test_a_drifting_cycle_gives_few_terms(seed, wander):
    rng, t = np.random.default_rng(seed), np.arange(3000)
    y = np.sin(2 * np.pi * t / 25 + wander * rng.normal(size=3000).cumsum())
    table = SpectralRegressor().fit(t, y + 0.2 * rng.normal(size=3000)).spectrum()
    assert 1 <= len(table) <= 6
    assert table["period"][0] == pytest.approx(25, rel=0.05)


@pytest.mark.parametrize("is_even", [False, True])
@pytest.mark.parametrize(
    ("start", "length", "speed"),
    [(0, 100, 1.759), (0, 20, 2 * np.pi), (1.7e9, 200, 2 * np.pi / 5), (0, 60, 1), (0, 1e-9, 3e10)],
)
def test_a_clean_tone_is_exact_and_stays_so(is_even, start, length, speed):
    shares = np.linspace(0, 1, 300) if is_even else np.random.default_rng(0).random(300)
    t = start + length * shares
    model = SpectralRegressor().fit(t[:, None], np.sin(speed * t))
    (term,) = model.spectrum().itertuples()
    assert (term.frequency, term.amplitude) == pytest.approx((speed / 2 / np.pi, 1), rel=1e-6)
    later = np.array([start + 2 * length])
    assert model.predict(later) == pytest.approx(np.sin(speed * later), abs=1e-5)


def test_weights_and_errors_match_scipy():
    rng = np.random.default_rng(0)
    t, spread = rng.uniform(0, 50, 200), rng.uniform(0.1, 2, 200)
    y = 3 + 0.1 * t + np.cos(2 * t + 1) + spread * rng.normal(size=200)
    model = SpectralRegressor().fit(t, y, spread**-2)

    def curve(t, frequency, amplitude, phase, level, slope):
        return amplitude * np.cos(2 * np.pi * frequency * t + phase) + level + slope * t

    term, names = model.spectrum().iloc[0], ["frequency", "amplitude", "phase"]
    found = [*term[names], *model.trend_]
    best, covariance = curve_fit(curve, t - model.origin_, y, found, spread)
    expected = np.diag(covariance) ** 0.5  # The model does not know that the noise is white.
    assert (abs(found - best) < 2 * expected).all()
    ratios = term[[f"{name}_error" for name in names]] / expected[:3]
    assert ratios.between(0.9, 1.8).all()


@pytest.mark.filterwarnings("ignore:These times leave the period in doubt")
def test_forecast_intervals_cover():
    inside = []
    for seed in range(10):
        t, y = three_tones(seed, 400)
        lower, upper = (
            SpectralRegressor().fit(t[t < 70], y[t < 70]).predict_interval(t[t > 70], 0.9)
        )
        inside.append(np.mean((lower < y[t > 70]) & (y[t > 70] < upper)))
    assert np.mean(inside) == pytest.approx(0.9, abs=0.04)


def test_forecast_intervals_allow_for_a_wandering_trend():
    rng, t, inside = np.random.default_rng(0), np.arange(600), []
    for _ in range(12):
        y = 0.001 * rng.normal(size=600).cumsum().cumsum() + np.sin(t) + 0.1 * rng.normal(size=600)
        lower, upper = SpectralRegressor().fit(t[:500], y[:500]).predict_interval(t[500:])
        inside.append(np.mean((lower < y[500:]) & (y[500:] < upper)))
    assert np.mean(inside) > 0.8


@pytest.mark.parametrize(
    "form",
    [
        lambda days: days,
        lambda days: pd.DataFrame({"day": days.tz_localize("Asia/Tokyo")}),
        lambda days: days.to_numpy().astype("M8[D]")[:, None],
        lambda days: list(days.date),
        lambda days: pd.Series(days.strftime("%Y-%m-%d")),
        lambda days: days - days[0],
        lambda days: days.to_period("D"),
    ],
)
def test_dates_give_days_and_missing_values_are_skipped(form):
    days, t = pd.date_range("2020-01-01", periods=400), np.arange(400)
    y = np.where(t % 50 < 9, np.nan, np.cos(2 * np.pi * t / 7) + (t / 100) ** 2)
    model = pickle.loads(pickle.dumps(SpectralRegressor().fit(form(days), y)))
    assert model.spectrum()["period"].tolist() == pytest.approx([7], 1e-5)
    assert model.score(form(days), y) == pytest.approx(1, 1e-4)


@pytest.mark.parametrize("max_frequency", [None, 10])
def test_even_sampling_stays_below_nyquist(max_frequency):
    t = np.delete(np.arange(200), [5, 6, 90])
    model = SpectralRegressor(max_frequency=max_frequency).fit(t, np.sin(2 * np.pi * 0.7 * t))
    assert model.spectrum()["frequency"].tolist() == pytest.approx([0.3])
    assert model.max_frequency_ < 0.5


@pytest.mark.parametrize("n", [40, 41])
@pytest.mark.parametrize("has_dates", [False, True])
def test_quarterly_seasons_reach_the_nyquist_frequency(n, has_dates):
    t = pd.date_range("2000-01-01", periods=60, freq="QS") if has_dates else np.arange(60)
    y = np.tile([3.0, 0, 1, 0], 15)
    model = SpectralRegressor().fit(t[:n], y[:n] + np.random.default_rng(0).normal(0, 0.1, n))
    np.testing.assert_allclose(model.spectrum()["amplitude"], [1, 1], atol=0.1)
    np.testing.assert_allclose(model.predict(t[n:]), y[n:], atol=0.2)
    assert model.predict(t[n:], return_std=True)[1].max() < 0.2


def test_an_overwhelming_outlier_is_named():
    t = np.arange(200)
    with pytest.warns(UserWarning, match="One value, 50,"):
        SpectralRegressor().fit(t, np.where(t == 70, 50, np.sin(t)))


def test_a_slow_tone_is_kept():
    rng, t = np.random.default_rng(0), np.arange(300)
    model = SpectralRegressor().fit(t, np.sin(2 * np.pi * t / 110) + 0.1 * rng.normal(size=300))
    assert model.spectrum()["period"].tolist() == pytest.approx([110], rel=0.02)


@pytest.mark.parametrize("speed", [1, 0.31, 2.4])
def test_an_exact_sinusoid_is_not_doubled(speed):
    table = SpectralRegressor().fit(np.arange(400), np.sin(speed * np.arange(400))).spectrum()
    assert table["period"].tolist() == pytest.approx([2 * np.pi / speed])


def test_the_tides_close_cycles_are_not_one_that_drifts():
    hours, periods = np.arange(24 * 60.0), np.array([12.4206, 12, 23.934, 25.819, 12.658])
    y = np.cos(2 * np.pi * hours[:, None] / periods + periods) @ [1, 0.4, 0.3, 0.25, 0.2]
    model = SpectralRegressor().fit(hours, y + np.random.default_rng(0).normal(0, 0.05, len(y)))
    np.testing.assert_allclose(model.spectrum()["period"], periods, 3e-3)


def test_a_long_series_shows_a_faint_cycle_beside_a_strong_one():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 5000, 20_000)
    y = np.sin(t) + 0.08 * np.sin(2.7 * t) + rng.normal(size=20_000)
    table = SpectralRegressor().fit(t, y).spectrum()
    assert (
        abs(table["frequency"] - np.array([1, 2.7]) / 2 / np.pi) < 3 * table["frequency_error"]
    ).all()
    assert table["frequency_error"][0] == pytest.approx(6**0.5 / np.pi / 5000 / 20_000**0.5, 0.5)


def test_two_campaigns_far_apart():
    rng = np.random.default_rng(0)
    t = np.r_[rng.uniform(0, 10, 150), rng.uniform(200, 210, 150)]
    table = SpectralRegressor().fit(t, np.sin(9 * t) + 0.05 * rng.normal(size=300)).spectrum()
    assert table["frequency"].tolist() == pytest.approx([9 / 2 / np.pi], abs=1e-3)


@pytest.mark.filterwarnings("ignore:.*in doubt")
def test_given_sizes_and_stops():
    t, y = three_tones(0)
    model = SpectralRegressor(5, trend=2).fit(t, y)
    assert (len(model.spectrum()), len(model.trend_)) == (5, 3)
    assert SpectralRegressor(callback=lambda step: step.iteration == 2).fit(t, y).n_terms_ == 2
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        SpectralRegressor(max_iter=1).fit(t, y)
    assert SpectralRegressor().fit([10, 11, 28], [0.7] * 3).predict([500]) == pytest.approx(0.7)
    order = t.argsort()
    scores = cross_val_score(SpectralRegressor(), t[order, None], y[order], cv=TimeSeriesSplit(2))
    assert scores[-1] > 0.6


def test_plots_keep_names_as_text():
    t, y = three_tones(0)
    X, y = pd.DataFrame({"$\\a$": pd.Timestamp(0) + pd.to_timedelta(t, "D")}), pd.Series(y)
    model, figure = SpectralRegressor().fit(X, y), Figure()
    top, bottom = figure.subplots(2)
    assert model.plot_fit(X, y, ax=top) is top
    assert model.plot_spectrum(ax=bottom).texts[0].get_text().startswith("9.")
    figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({}, np.ones((5, 2)), range(5), "one column"),
        ({}, [1, np.nan, 3], range(3), "no time in row 1"),
        ({}, [1, 2, 3], [1, np.inf, 3], r"y\[1\] is inf"),
        ({}, [1, 2, 3], [1, 2], "one value for each"),
        ({}, [1, 2, 3], ["a", "b", "c"], "real numbers"),
        ({}, [1, 1, 1], range(3), "two different times"),
        ({}, [1, 2, 3], [np.nan] * 3, "two different times"),
        ({}, ["01/02/2024"] * 3, range(3), "2024-01-31"),
        ({"n_terms": 2}, range(5), range(5), "at least 9 points"),
        ({"max_frequency": 0.01}, range(50), range(50), "two cycles"),
        ({"max_frequency": 1e9}, np.arange(50) ** 0.5, range(50), "the limit is"),
        ({"trend": "linear"}, range(5), range(5), "trend must be an integer"),
    ],
)
def test_mistakes(settings, X, y, message):
    model = SpectralRegressor(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict([1])
