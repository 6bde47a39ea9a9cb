"""Levels, seasons and events that a forecast must carry, and its intervals."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.time import Time

import shoal
from shoal import SpectralRegressor
from shoal.signals.times import later_times


def noise(n, deviation, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, n)


@pytest.mark.parametrize("n_new", [3, 12, 200])
def test_a_new_level_is_no_outlier(n_new):
    t = np.arange(407.0)
    truth = 100 + 10 * np.sin(2 * np.pi * t / 7) + 100 * (t >= 400 - n_new)
    model = SpectralRegressor(periods=[7]).fit(t[:400], truth[:400] + noise(400, 2))
    np.testing.assert_allclose(model.predict(t), truth, atol=5)


@pytest.mark.parametrize("periods", [None, [24, 168]])
def test_a_weekly_batch_job_is_a_pulse(periods):
    t = np.arange(168 * 9.0)
    truth = 100 + 20 * np.sin(2 * np.pi * t / 24) + 300 * (t % 168 == 48)
    model = SpectralRegressor(periods=periods).fit(t[:-168], (truth + noise(len(t), 5))[:-168])
    np.testing.assert_allclose(model.predict(t[-168:]), truth[-168:], rtol=0.06)
    (pulse,) = model.pulses().itertuples()
    assert (pulse.period, pulse.time, pulse.duration) == pytest.approx((168, 1224, 1), abs=0.6)


def test_a_yearly_sale():
    days = pd.date_range("2020-01-01", "2024-12-31")
    truth = 100 + 20 * (days.day_of_week > 4) + 300 * ((days.month == 11) & (days.day == 11))
    past = days.year < 2024
    model = SpectralRegressor(periods=["7D", "365.25D"])
    model.fit(days[past], (truth + noise(len(days), 5))[past])
    np.testing.assert_allclose(model.predict(days[~past]), truth[~past], rtol=0.1)
    assert model.pulses()["time"].dt.round("D").item() == pd.Timestamp("2023-11-11")


def test_naming_the_period_helps_with_regular_gaps():
    hours = pd.date_range("2024-01-01", periods=24 * 42, freq="h")
    hours = hours[(hours.hour >= 6) & (hours.hour < 22)]
    shape = np.array([0, 8, 20, 10, 6, 8, 16, 12, 6, 6, 10, 20, 16, 8, 4, 0])[hours.hour - 6] + 50
    y = shape + noise(len(hours), 1)
    models = [SpectralRegressor(periods=own).fit(hours[:-64], y[:-64]) for own in ("1D", None)]
    named, found = (np.std(model.predict(hours[-64:]) - shape[-64:]) for model in models)
    assert named < min(0.4, found + 0.05)


@pytest.mark.parametrize("periods", [None, 12])
@pytest.mark.parametrize("kind", ["additive", "multiplicative"])
def test_the_kind_of_season_is_chosen(kind, periods):
    t = np.arange(168.0)
    level, shape = 100 + 3 * t, np.tile([-3.0, -2, 0, 1, 2, 4, 5, 3, 0, -2, -4, -4], 14)
    shape_and_noise = shape + noise(168, 0.3)
    y = level + 10 * shape_and_noise if kind == "additive" else level * np.exp(shape_and_noise / 20)
    model = SpectralRegressor(periods=periods).fit(t[:156], y[:156])
    assert model.seasonality_ == kind
    np.testing.assert_allclose(model.predict(t[156:]), y[156:], rtol=0.06)


def test_a_forecast_has_the_latest_shape_and_the_past_its_own():
    t = np.arange(1000.0)
    truth = (1 + t / 250) * np.sin(2 * np.pi * t / 10 + t / 500)
    model = SpectralRegressor(periods=10).fit(t[:980], (truth + noise(1000, 0.2))[:980])
    np.testing.assert_allclose(model.predict(t), truth, atol=0.45)


def test_a_random_walks_intervals_grow_like_the_root_of_the_horizon():
    ratios, inside, horizons = [], [], np.array([1, 25, 100])
    for seed in range(40):
        y = noise(600, 1, seed).cumsum()
        model = SpectralRegressor().fit(np.arange(500), y[:500])
        mean, deviations = model.predict(499 + horizons, return_std=True)
        assert mean[0] == pytest.approx(y[499], abs=1)
        ratios.append(deviations / horizons**0.5)
        lower, upper = model.predict_interval(np.arange(500, 600))
        inside.append(np.mean((lower < y[500:]) & (y[500:] < upper)))
    np.testing.assert_allclose(np.median(ratios, axis=0), 1, atol=0.25)
    assert np.mean(inside) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("seed", range(4))
def test_rain_has_no_cycle_and_its_mean_is_kept(seed):
    rng, t = np.random.default_rng(seed), np.arange(1000.0)
    y = (rng.random(1000) < 0.4) * rng.gamma(2, 3, 1000).round(1)
    model = SpectralRegressor().fit(t, y)
    assert (model.n_terms_, model.predict(t).mean()) == (0, pytest.approx(y.mean(), rel=0.1))


def test_astropys_units_and_scales(tmp_path):
    t = np.sort(np.random.default_rng(0).uniform(0, 100, 300))
    y = np.sin(2 * np.pi * t / 7) + noise(300, 0.1)
    model = SpectralRegressor(periods=[168 * units.hour], max_frequency=0.1 / units.hour)
    shoal.save(model.fit(t * units.day, y), tmp_path / "m")
    model = shoal.load(tmp_path / "m")
    assert (model.spectrum()["period"][0], model.max_frequency_) == pytest.approx((7, 2.4))
    np.testing.assert_allclose(model.predict(24 * t * units.hour), model.predict(t), atol=1e-9)
    assert model.score(24 * t * units.hour, y) > 0.95
    with pytest.raises(ValueError, match="does not suit"):
        model.predict(t * units.meter)
    with pytest.raises(ValueError, match="periods has a unit"):
        SpectralRegressor(periods=7 * units.day).fit(t, y)

    moments = Time(60_000 + t / 2000, format="mjd", scale="tdb")  # The scales are 69 s apart.
    model = SpectralRegressor().fit(moments, y)
    np.testing.assert_allclose(model.predict(moments.utc), model.predict(moments), atol=1e-4)
    with pytest.raises(ValueError, match="missing"):
        SpectralRegressor().fit(np.ma.masked_less(t, 1), y)


@pytest.mark.parametrize(
    ("times", "later"),
    [
        (pd.date_range("2023-01-31", periods=12, freq="ME"), ["2024-01-31", "2024-02-29"]),
        (pd.to_datetime(["2022-12-30", "2023-01-30", "2023-02-28"]), ["2023-03-30", "2023-04-30"]),
        (pd.date_range("2023-01-01", periods=8, freq="QS"), ["2025-01-01", "2025-04-01"]),
        (pd.bdate_range("2024-01-01", periods=9), ["2024-01-12", "2024-01-15"]),
        (pd.date_range("2024-03-01", "2024-03-30", tz="CET"), ["2024-03-31", "2024-04-01"]),
        (pd.Index([3.0, 1, 2, 2, 7]), ["8.0", "9.0"]),
    ],
)
def test_the_next_times(times, later):
    found = later_times(pd.Series(times), 2)
    found = found.dt.tz_localize(None) if found.dtype.kind == "M" else found
    assert found.astype(str).tolist() == later


def test_the_command_writes_and_plots_a_forecast(run):
    months, t = pd.date_range("2015-01-01", periods=108, freq="MS"), np.arange(108)
    truth = 50 + t / 4 + 5 * np.sin(2 * np.pi * t / 12)
    pd.DataFrame({"month": months, "=v": truth + noise(108, 0.2)})[:96].to_csv("a.csv", index=False)
    line = "spectrum a.csv --time month --value =v"
    run(f"{line} --horizon 12 -o f.csv --plot f.png")
    found = pd.read_csv("f.csv", parse_dates=["month"])
    assert found["month"].tolist() == months[96:].tolist()
    np.testing.assert_allclose(found["'=v"], truth[96:], atol=0.7)
    assert (found["'=v lower"] < found["'=v"]).all()
    shown = run(f"{line} --horizon 12 -o m").split("forecast\n")[1]
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(shown), parse_dates=["month"]), found)
    np.testing.assert_allclose(shoal.load("m").predict(found[["month"]]), found["'=v"])
    assert len(json.loads(run(f"{line} --horizon 3 --json"))["forecast"]["=v upper"]) == 3
    assert "pass --horizon" in run(f"{line} -o g.csv", fails=True)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("deviation", [0.3, 1])
def test_opening_hours_are_a_cycle_and_no_jumps(deviation, seed):
    t = np.arange(360.0)
    truth = 20 + 10 * ((t % 24 >= 9) & (t % 24 < 17))
    y = truth[:336] + noise(336, deviation, seed)
    model = SpectralRegressor().fit(t[:336], y)
    np.testing.assert_allclose(model.predict(t[336:]), truth[336:], atol=2 * deviation)
    found = shoal.find_periods({"t": t[:336], "y": y}, time="t", value="y").iloc[0]
    assert found.period == pytest.approx(24, rel=0.01)
    assert found.status != "no cycle"


def test_a_total_that_starts_anew_each_month():
    days = pd.date_range("2020-01-01", periods=1096)
    model = SpectralRegressor().fit(days, 10 * days.day + noise(1096, 3))
    assert model.predict(pd.to_datetime(["2023-01-15"])) == pytest.approx(150, abs=20)


def test_a_named_sawtooth():
    t = np.arange(200.0)
    model = SpectralRegressor(periods=[50]).fit(t, t % 50 + noise(200, 1))
    assert model.predict([205, 230]) == pytest.approx([5, 30], abs=4)


def test_intervals_hold_the_zeros_of_closed_days():
    t = np.arange(400)
    y = 100 * np.random.default_rng(0).poisson(100, 400) * (t % 7 < 5)
    lower, upper = SpectralRegressor().fit(t[:200], y[:200]).predict_interval(t[200:])
    assert ((lower == 0) == (y[200:] == 0)).all()
    assert np.mean((lower <= y[200:]) & (y[200:] <= upper)) > 0.92


@pytest.mark.parametrize("code", [99.99, -999])
def test_a_run_of_codes_is_no_new_level(code):
    t = np.arange(100.0)
    y = np.where(t < 96, 15 + np.sin(t) + noise(100, 0.2), code)
    with pytest.warns(UserWarning, match="code for a missing value"):
        model = SpectralRegressor().fit(t, y)
    assert model.predict([105]) == pytest.approx(15 + np.sin(105), abs=0.4)


def test_durations_and_quantities_are_one_clock():
    days = np.sort(np.random.default_rng(0).uniform(0, 100, 100))
    y, forms = np.sin(2 * np.pi * days / 3), [days * 24 * units.h, pd.to_timedelta(days, "D")]
    for fitted, later in (forms, forms[::-1]):
        assert SpectralRegressor().fit(fitted, y).score(later, y) > 0.999


def test_doubt_of_twice_the_period_does_not_widen_an_interval():
    y = 100 + np.tile([10, -10, 12, -12], 6) + noise(24, 1)
    with pytest.warns(UserWarning, match="in doubt"):
        model = SpectralRegressor().fit(np.arange(24.0), y)
    assert np.ptp(model.predict_interval([27])) < 10


def test_the_commands_forecast_names_its_zone(run):
    hours = pd.date_range("2024-03-01", "2024-03-30", freq="h", tz="America/New_York")
    pd.DataFrame({"t": hours, "y": noise(len(hours), 1)}).to_csv("a.csv", index=False)
    assert "2024-03-30 05:00:00+00:00" in run("spectrum a.csv --time t --value y --horizon 1")
