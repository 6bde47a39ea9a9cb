"""Shapes, aliases, groups, outliers and seasons."""

import datetime

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.optimize import curve_fit

import shoal
from shoal import SpectralRegressor

IN_DOUBT = "leave the period in doubt"


def nights(rng, count=120, jitter=0.12):
    return rng.choice(900, count, replace=False) + rng.uniform(-jitter, jitter, count)


def sawtooth(t, period):
    return sum(np.sin(2 * np.pi * k * t / period) / k for k in range(1, 5))


def eclipses(t, period):
    phases = (t / period + np.array([[0], [0.5]])) % 1 - 0.5
    return np.array([1, 0.5]) @ np.exp(-((phases / 0.03) ** 2) / 2)


@pytest.mark.parametrize("is_even", [False, True])
def test_a_cycles_harmonics_share_its_frequency_and_match_scipy(is_even):
    rng = np.random.default_rng(0)
    t, period = (np.arange(300.0), 17.3) if is_even else (nights(rng), 0.6137)
    y = sawtooth(t, period) + 0.1 * rng.normal(size=len(t))
    model = SpectralRegressor(trend=0).fit(t, y)
    table = model.spectrum()
    assert (table["harmonic"].tolist(), set(table["cycle"])) == ([1, 2, 3, 4], {1})
    np.testing.assert_allclose(table["frequency"] / table["harmonic"], table["frequency"][0], 1e-12)

    def curve(t, frequency, level, *parts):
        angles = 2 * np.pi * frequency * np.outer(t, range(1, 5)) + parts[4:]
        return level + np.cos(angles) @ parts[:4]

    start = [table["frequency"][0], 0, *table["amplitude"], *table["phase"]]
    best, covariance = curve_fit(curve, t - model.origin_, y, start)
    error = table["frequency_error"][0]
    assert table["frequency"][0] == pytest.approx(best[0], abs=0.6 * error)
    assert error == pytest.approx(covariance[0, 0] ** 0.5, rel=0.3)
    assert model.candidates().iloc[0].tolist() == pytest.approx([period, 0, 1], abs=0.02)
    assert SpectralRegressor(harmonics=6).fit(t, y).spectrum()["harmonic"].max() == 6
    assert set(SpectralRegressor(4, harmonics=1).fit(t, y).spectrum()["harmonic"]) == {1}


@pytest.mark.parametrize("seed", range(3))
def test_two_eclipses_make_one_period(seed):
    rng = np.random.default_rng(seed)
    t = nights(rng, 200)
    model = SpectralRegressor().fit(t, eclipses(t, 1.7) + 0.04 * rng.normal(size=200))
    assert model.spectrum().query("harmonic == 1")["period"].item() == pytest.approx(1.7, 1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spacing", ["random", "even"])
def test_two_campaigns_leave_the_period_in_doubt_and_the_errors_say_so(seed, spacing):
    rng = np.random.default_rng(seed)
    days = rng.uniform(0, 5, 300) if spacing == "random" else np.tile(np.linspace(0, 5, 150), 2)
    t = days + 365 * (np.arange(300) >= 150)
    with pytest.warns(UserWarning, match=IN_DOUBT):
        model = SpectralRegressor().fit(t, np.sin(2 * np.pi * t / 0.83) + rng.normal(0, 0.3, 300))
    term, candidates = model.spectrum().iloc[0], model.candidates()
    assert abs(term["period"] - 0.83) < 3.2 * term["period_error"]
    assert candidates["probability"][abs(candidates["period"] - 0.83) < 2e-4].item() > 0.02
    between = np.linspace(170, 190, 300)
    lower, upper = model.predict_interval(between)
    truth = np.sin(2 * np.pi * between / 0.83)
    assert np.mean((lower < truth) & (truth < upper)) > 0.9


def test_a_yearly_cycle_seen_only_in_summers():
    t = np.flatnonzero(abs(np.arange(2900) % 365.25 - 195) < 45)
    y = np.sin(2 * np.pi * t / 365.25) + np.random.default_rng(1).normal(0, 0.3, len(t))
    with pytest.warns(UserWarning, match=IN_DOUBT):
        candidates = SpectralRegressor().fit(t, y).candidates()
    assert sorted(candidates["period"][:2]) == pytest.approx([182.6, 365.25], abs=1)


@pytest.mark.filterwarnings(f"ignore:.*{IN_DOUBT}")
def test_a_cycle_that_is_faster_than_the_nights():
    rng = np.random.default_rng(0)
    t = nights(rng, jitter=0.05)
    y = np.sin(2 * np.pi * t / 0.57) + rng.normal(0, 0.3, 120)
    assert SpectralRegressor().fit(t, y).spectrum()["period"][0] == pytest.approx(0.57, 1e-4)
    slow = SpectralRegressor(min_frequency=0.1, max_frequency=0.5).fit(t, y)
    assert slow.candidates()["period"].between(2, 10).all()
    for seed in range(2):
        rng = np.random.default_rng(seed)
        t = np.arange(200) + rng.normal(0, 0.12, 200)
        with pytest.warns(UserWarning, match=r"0\.57.*max_frequency"):
            SpectralRegressor().fit(t, np.sin(2 * np.pi * t / 0.57) + rng.normal(0, 0.3, 200))


def test_drifting_noise_at_uneven_times_has_no_terms():
    rng, counts = np.random.default_rng(0), []
    for _ in range(8):
        t = np.sort(nights(rng, 300))
        y = np.cumsum(np.sqrt(np.diff(t, prepend=-1)) * rng.normal(size=300)) + rng.normal(size=300)
        counts.append(SpectralRegressor().fit(t, y).n_terms_)
    assert sum(counts) == 0


@pytest.mark.parametrize(("outlier", "slope"), [(-8000, 0), (1e300, 0), (15, 0.2)])
def test_outliers_are_left_out(outlier, slope):
    t = np.arange(200.0)
    y = np.sin(2 * np.pi * t / 7) + slope * t + np.random.default_rng(0).normal(0, 0.3, 200)
    y[[5, 177]] = outlier
    with pytest.warns(UserWarning, match="2 values, such as"):
        model = SpectralRegressor().fit(t, y)
    assert model.spectrum()["period"].tolist() == pytest.approx([7], abs=0.02)
    assert model.noise_std_ == pytest.approx(0.3, abs=0.05)


def test_a_drifting_cycle_is_one_term_beside_a_faint_one():
    rng, t = np.random.default_rng(0), np.arange(3000)
    drifting = 3 * np.sin(2 * np.pi * t / 25 + 0.1 * rng.normal(size=3000).cumsum())
    y = drifting + 0.3 * np.sin(2 * np.pi * t / 3.1) + 0.1 * rng.normal(size=3000)
    periods = SpectralRegressor().fit(t, y).spectrum().query("harmonic == 1")["period"]
    assert periods.tolist() == pytest.approx([25, 3.1], rel=0.03)


def test_groups_share_the_cycle(tmp_path):
    rng = np.random.default_rng(0)
    t, bands = nights(rng, 90), rng.choice([*"gri"], 90)
    offsets, gains = (pd.Series(each, [*"gri"]) for each in ([17, 16, 25], [1.3, 1, 0.7]))
    y = offsets[bands].to_numpy() + gains[bands].to_numpy() * sawtooth(t, 0.6137)
    model = SpectralRegressor().fit(t, y + 0.05 * rng.normal(size=90), groups=bands)
    assert model.spectrum().query("harmonic == 1")["period"].item() == pytest.approx(0.6137, 1e-5)
    np.testing.assert_allclose(model.gains_, gains[model.groups_], 0.07)
    assert model.score(t, y, groups=bands) > 0.9999
    shoal.save(model, tmp_path / "m")
    later = np.linspace(900, 901, 50)
    found = shoal.load(tmp_path / "m").predict(later, groups="i")
    np.testing.assert_allclose(found, 25 + 0.7 * sawtooth(later, 0.6137), atol=0.1)
    for groups, message in ((None, "must give each point"), ("z", "none of")):
        with pytest.raises(ValueError, match=message):
            model.predict(later, groups=groups)

    curve = model.plot_folded(t, y, groups=bands).lines[1]
    assert np.ptp(curve.get_ydata()) == pytest.approx(1.3 * np.ptp(sawtooth(later, 0.6137)), 0.1)
    legend = model.plot_fit(t, y, groups=bands).get_legend()
    assert "range of the fit" in [text.get_text() for text in legend.texts]
    widths = [bar.get_width() for bar in model.plot_candidates().patches]
    assert widths == model.candidates()["probability"][:8].tolist()
    pyplot.close("all")


@pytest.mark.parametrize("level", [40, 1])
def test_known_periods_that_multiply_beat_last_week(level, tmp_path):
    t = pd.date_range("2024-01-01", periods=24 * 7 * 9, freq="h")
    angles = 2 * np.pi * t.hour.to_numpy() / 24
    means = (
        level
        * np.exp(np.sin(angles) + np.cos(2 * angles) / 2)
        * np.where(t.day_of_week > 4, 0.5, 1)
    )
    y, n = np.random.default_rng(0).poisson(means), 24 * 7 * 8
    periods = [datetime.timedelta(hours=24), "7D"]
    model = SpectralRegressor(periods=periods, seasonality="auto").fit(t[:n], y[:n])
    assert model.seasonality_ == "multiplicative"
    assert model.spectrum().query("harmonic == 1")["period"].tolist() == pytest.approx([1, 7])
    shoal.save(model, tmp_path / "m")
    found = shoal.load(tmp_path / "m").predict(t[n:])
    assert np.std(found - y[n:]) < 0.8 * np.std(y[n - 168 : n] - y[n:])
    assert found.mean() == pytest.approx(means[n:].mean(), 0.12)
    lower, upper = model.predict_interval(t[n:])
    assert (lower.min() >= 0, np.mean((lower <= y[n:]) & (y[n:] <= upper)) > 0.9) == (True, True)


def test_monthly_seasons_have_all_six_harmonics_and_stay_additive():
    shape, t = np.array([3.0, 0, 1, 0, 5, 5, 2, 9, 0, 1, 4, 2]), np.arange(120)
    y = 3 + np.tile(shape, 10) + t / 10 + np.random.default_rng(0).normal(0, 0.1, 120)
    model = SpectralRegressor(periods=12, seasonality="auto").fit(t[:96], y[:96])
    assert (model.seasonality_, model.n_terms_) == ("additive", 6)
    np.testing.assert_allclose(model.predict(t[96:]), y[96:], atol=0.4)


@pytest.mark.parametrize("dtype", ["timestamp[us][pyarrow]", "datetime64[ns]", "datetime64[s]"])
def test_any_way_of_marking_a_gap_over_any_span(dtype):
    days = np.arange(-100_000, 100_000, 500)
    times = pd.Series(days.astype("M8[D]")).astype(dtype)
    y, weights = np.sin(days / 1000), np.ones(400)
    times[3], y[[3, 4]], weights[[3, 4]] = None, np.nan, np.nan
    model = SpectralRegressor().fit(times, y, weights)
    assert model.spectrum()["period"].tolist() == pytest.approx([2000 * np.pi])
    assert model.score(times, y, weights) == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"harmonics": 0}, "harmonics must be"),
        ({"min_frequency": 0.3, "max_frequency": 0.2}, "must be below"),
        ({"periods": [200]}, "longer than the record"),
        ({"periods": [1.5]}, "under two time steps"),
        ({"periods": [7, 7.01]}, "too near another"),
        ({"periods": ["7D"]}, "the times are numbers"),
        ({"periods": ["7"]}, "no duration"),
        ({"periods": [5, 7], "n_terms": 1}, "needs a term"),
        ({"seasonality": "multiplicative"}, "not negative"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(ValueError, match=message):
        SpectralRegressor(**settings).fit(np.arange(50), np.sin(np.arange(50)))


def test_bands_that_are_observed_minutes_apart():
    rng = np.random.default_rng(0)
    t, bands = np.add.outer(nights(rng, 50), np.arange(5) / 1200).ravel(), np.arange(250) % 5
    y = bands + sawtooth(t, 0.6137) + rng.normal(0, 0.1, 250)
    model = SpectralRegressor().fit(t, y, groups=bands)
    assert (model.spectrum()["harmonic"].tolist(), model.max_frequency_ < 20) == (
        [1, 2, 3, 4],
        True,
    )


@pytest.mark.parametrize("seasonality", ["additive", "auto"])
def test_a_constant_at_a_few_repeated_times(seasonality):
    t = np.repeat([0, 1, 3], 14)
    model = SpectralRegressor(seasonality=seasonality).fit(t, np.full(42, 3e-150))
    assert (model.n_terms_, model.predict([5])) == (0, pytest.approx(3e-150, 1e-9, 0))


def test_a_cycle_is_not_doubled_to_reach_another():
    rng = np.random.default_rng(0)
    for _ in range(5):
        t = rng.uniform(0, 100, 300)
        waves = np.cos(2 * np.pi * np.outer(t, [0.11, 0.387, 0.828]) + rng.uniform(0, 7, 3))
        table = (
            SpectralRegressor().fit(t, waves @ [1, 0.7, 0.5] + rng.normal(0, 0.3, 300)).spectrum()
        )
        assert table["frequency"][0] == pytest.approx(0.11, abs=0.001)
        assert table["harmonic"].tolist() == [1, 1, 1]
