"""`find_periods`, and the commands for periods."""

import io
import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from astropy import units
from astropy.table import MaskedColumn, QTable
from astropy.time import Time

import shoal
from shoal import SpectralRegressor, find_periods
from shoal.signals import survey as survey_module

COLUMNS = {"time": "mjd", "value": "mag", "error": "err", "band": "band", "by": "star"}


def survey(n_stars, n_points, noise, seed=0):
    rng = np.random.default_rng(seed)
    periods, stars = 1 / rng.uniform(0.3, 3, n_stars), np.repeat(range(n_stars), n_points)
    days = 55_000 + rng.integers(600, size=len(stars)) + rng.uniform(-0.1, 0.1, len(stars))
    bands, angles = rng.choice([*"gr"], len(stars)), 2 * np.pi * days / periods[stars]
    mag = np.sin(angles) + 0.4 * np.sin(2 * angles) + 3 * (bands == "g")
    mag += noise * rng.normal(size=len(stars))
    columns = {"star": stars, "band": bands, "mjd": days, "mag": mag, "err": noise}
    return pd.DataFrame(columns).sample(frac=1, random_state=0, ignore_index=True), periods


CURVES, PERIODS = survey(6, 60, 0.1)


def test_periods_and_their_errors():
    curves, periods = survey(60, 60, 0.1)
    found = find_periods(curves, **COLUMNS, max_frequency=4)
    assert (found.index.name, (found["status"] == "ok").mean() > 0.9) == ("star", True)
    assert np.std(
        ((found["period"] - periods) / found["period_error"])[found["status"] == "ok"]
    ) == pytest.approx(1, abs=0.35)
    np.testing.assert_allclose(found["amplitude"], 1.21, atol=0.15)


def test_the_probabilities_are_calibrated():
    curves, periods = survey(300, 24, 0.35)
    found = find_periods(curves, **COLUMNS, max_frequency=4)
    is_right = abs(1 / found["period"] - 1 / periods) < 5e-4
    assert 0.3 < is_right.mean() < 0.9
    for is_sure in (False, True):
        own = (found["probability"] > 0.6) == is_sure
        # The evidence is tempered for real data, so on ideal data it errs towards doubt.
        assert -0.05 < is_right[own].mean() - found["probability"][own].mean() < 0.25


def test_a_bad_star_gets_a_status_and_spoils_no_other():
    rng = np.random.default_rng(0)
    first = CURVES[CURVES["star"] == 0]
    bad = {
        "too few points": first[:4],
        "constant": first.assign(mag=5.0),
        "no cycle": first.assign(mag=rng.normal(size=60)),
        "max_frequency must allow": first.assign(mjd=rng.random(60) / 10),
        "ok": first.assign(mag=np.r_[-9999, np.inf, np.nan, first["mag"][3:]]),
    }
    more = [rows.assign(star=10 + k) for k, rows in enumerate([*bad.values(), first.assign(err=0)])]
    found = find_periods(pd.concat([CURVES, *more]), **COLUMNS, max_frequency=4)
    assert all(map(str.startswith, found["status"][6:], [*bad, "too few points"]))
    assert found["period"][14] == pytest.approx(PERIODS[0], 1e-4)
    pd.testing.assert_frame_equal(found[:6], find_periods(CURVES, **COLUMNS, max_frequency=4))
    with pytest.raises(ValueError, match="no column 'magerr'"):
        find_periods(CURVES, time="mjd", value="mag", error="magerr")


def as_astropy(curves):
    table = QTable({name: curves[name].to_numpy(">f8") for name in ("star", "err")})
    table["band"], table["mjd"] = curves["band"].to_numpy("S1"), Time(curves["mjd"], format="mjd")
    table["mag"], table["err"] = MaskedColumn(curves["mag"]), table["err"] * units.mag
    table.add_row(table[0])
    table["mag"][-1] = np.ma.masked
    return table


@pytest.mark.parametrize(
    "form",
    [
        pl.from_pandas,
        as_astropy,
        lambda curves: curves.to_dict("list"),
        lambda curves: dd.from_pandas(curves, npartitions=4),
        lambda curves: curves.assign(mjd=pd.to_datetime(curves["mjd"], unit="D")),
    ],
)
def test_any_container_and_any_number_of_threads(form):
    expected = find_periods(CURVES, **COLUMNS, n_threads=1)
    np.testing.assert_allclose(expected["period"], PERIODS, 1e-4)
    found = find_periods(form(CURVES), **COLUMNS, n_threads=3)
    np.testing.assert_allclose(found.iloc[:, :5], expected.iloc[:, :5], 1e-5, 1e-12)


def test_the_estimator_takes_astropys_times_and_masks():
    table = as_astropy(CURVES[CURVES["star"] == 0])
    table["mag"].data.data[-1] = 1e9
    model = SpectralRegressor().fit(table["mjd"], table["mag"], groups=table["band"])
    assert model.candidates()["period"][0] == pytest.approx(PERIODS[0], 1e-4)
    assert model.groups_.tolist() == ["g", "r"]


def test_a_long_series_and_progress(capsys):
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 100, 25_000)
    series = {"t": t, "y": np.sin(20 * t) + 5 * rng.normal(size=25_000)}
    found = find_periods(series, time="t", value="y", verbose=True)
    assert found["period"].item() == pytest.approx(np.pi / 10, 1e-3)
    assert "1 of 1 series" in capsys.readouterr().err


def test_the_commands(run):
    CURVES.assign(star="=s" + CURVES["star"].astype(str)).to_csv("c.csv", index=False, sep=";")
    line = "periods c.csv --time MJD --value mag --error err --band band --by star"
    found = pd.read_csv(io.StringIO(run(line)), index_col="star").sort_index()
    assert found.index[0] == "'=s0"
    np.testing.assert_allclose(found["period"], PERIODS, 1e-4)
    assert json.loads(run(f"{line} --json"))["status"] == ["ok"] * 6

    first = CURVES[CURVES["star"] == 0]
    first.to_csv("s.csv", index=False)
    line = "spectrum s.csv --time mjd --value mag --group band --harmonics 2 --min-frequency 0.2"
    facts = json.loads(run(f"{line} --json --plot s.png -o m"))
    assert facts["candidates"][0]["period"] == pytest.approx(PERIODS[0], 1e-4)
    predicted = pd.read_csv(io.StringIO(run("predict m s.csv")))
    assert np.std(predicted["mag"].to_numpy() - first["mag"]) < 0.12

    days = pd.date_range("2024-01-01", periods=70)
    sales = np.where(days.day_of_week > 4, 5, 10) * np.exp(np.arange(70) / 50)
    pd.DataFrame({"day": days, "sales": sales}).to_csv("d.csv", index=False)
    run("spectrum d.csv --time day --value sales --period 7D --seasonality multiplicative -o m")
    np.testing.assert_allclose(shoal.load("m").predict(days), sales, 1e-6)


def nightly(rng, count=200):
    return np.sort(rng.choice(2000, count, replace=False) + rng.uniform(0, 0.2, count))


def result(t, values, name="v", **settings):
    return find_periods({"t": t, name: values}, time="t", value=name, **settings).iloc[0]


def test_quasars_and_supernovae_have_no_cycle():
    for rng in map(np.random.default_rng, range(10)):
        t = nightly(rng)
        walk = rng.multivariate_normal(np.zeros(200), np.exp(-abs(t[:, None] - t) / 200))
        assert result(t, walk + rng.normal(0, 0.2, 200))["status"] == "no cycle"
        t = np.sort(rng.uniform(1, 90, 30))
        assert result(t, t / 25 - np.log(t) + rng.normal(0, 0.03, 30))["status"] == "no cycle"


def test_a_cycle_on_a_slope():
    t = nightly(rng := np.random.default_rng(0))
    found = result(t, np.sin(2 * np.pi * t / 7.3) + t / 300 + rng.normal(0, 0.3, 200))
    assert found["period"] == pytest.approx(7.3, 1e-3)


def test_a_mira_with_uneven_maxima_is_not_doubled():
    periods = []
    for rng in map(np.random.default_rng, range(6)):
        t = np.sort(rng.uniform(0, 2600, 600))
        t = t[t % 365 < 230]
        late, height = (
            np.interp(t, np.arange(13) * 220, rng.normal(*s, 13)) for s in [(0, 8), (2, 0.3)]
        )
        y = height * (1 + np.cos(2 * np.pi * (t - late) / 220)) + rng.normal(0, 0.03, len(t))
        periods.append(result(t, y)["period"])
    np.testing.assert_allclose(periods, 220, 0.03)


def test_equal_eclipses_leave_doubt_and_unequal_ones_none():
    rng = np.random.default_rng(0)
    t, noise = np.sort(rng.uniform(0, 900, 400)), rng.normal(0, 0.03, 400)
    first, second = np.exp(-((((t / 2.6 + [[0], [0.5]]) % 1 - 0.5) / 0.025) ** 2) / 2) / 2
    for name, sign in (("mag", 1), ("flux", -1)):
        found = result(t, 12 + sign * (first + second) + noise, name)
        assert (found["period"], found["status"]) == (pytest.approx(2.6, 1e-3), "ambiguous")
        assert found["period_error"] > 0.2
    flashes = result(t, 12 + first + second + noise, "mag", magnitudes=False)
    assert (flashes["period"], flashes["status"]) == (pytest.approx(1.3, 1e-3), "ok")
    found = result(t, 12 + first + 0.7 * second + noise, "mag")
    assert (found["period"], found["status"]) == (pytest.approx(2.6, 1e-3), "ok")


@pytest.mark.parametrize("swing", [0, 0.002])
def test_a_transit_is_no_outlier(swing):
    rng, t = np.random.default_rng(0), np.arange(0, 80, 0.0204)
    y = 1 - 0.0012 * ((t - 3) % 10.05 < 0.1) + swing * (t / 80) ** 2 + rng.normal(0, 1e-4, len(t))
    found = result(t, y, "flux")
    assert (found["period"], found["probability"] > 0.9) == (pytest.approx(10.05, 1e-3), True)
    assert found["false_alarm"] < 1e-6


def test_a_wandering_phase_widens_the_error():
    t, scores = np.arange(600.0), []
    for rng in map(np.random.default_rng, range(20)):
        y = np.sin(2 * np.pi * t / 25 + rng.normal(0, 0.1, 600).cumsum()) + rng.normal(0, 0.3, 600)
        found = result(t, y)
        scores.append((found["period"] - 25) / found["period_error"])
    assert 0.4 < np.median(np.abs(scores)) < 1.2  # It is 0.67 for a normal error.


def test_copies_and_codes_change_nothing():
    rng = np.random.default_rng(0)
    t, noise = np.sort(rng.uniform(0, 300, 60)), rng.normal(0, 0.1, 60)
    pd.testing.assert_series_equal(result(np.tile(t, 3), np.tile(noise, 3)), result(t, noise))
    assert SpectralRegressor().fit(np.tile(t, 3), np.tile(noise, 3)).n_terms_ == 0
    y = np.where(np.arange(60) % 12 == 5, 99.99, np.sin(2 * np.pi * t / 2.5) + noise)
    found = result(t, y)
    assert (found["period"], found["amplitude"]) == pytest.approx((2.5, 1), abs=0.06)
    hourly = result(24 * t * units.hour, y, max_frequency=1 / units.day)
    assert hourly["period"] == pytest.approx(60, 1e-3)


def test_ctrl_c_keeps_the_finished_series(run, monkeypatch):
    solve, calls = survey_module._Survey._solve, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return solve(*arguments)

    monkeypatch.setattr(survey_module._Survey, "_solve", interrupted)
    CURVES.to_csv("c.csv", index=False)
    line = "periods c.csv --time mjd --value mag --band band --by star --threads 1 -o p.csv"
    assert "3 of 6 series done" in run(line, fails=True)
    found = pd.read_csv("p.csv")
    assert (found["status"] == "interrupted").tolist() == [False] * 3 + [True] * 3
    np.testing.assert_allclose(found["period"][:3], PERIODS[found["star"][:3]], 1e-4)


def test_a_drifting_cycle_is_not_taken_for_a_high_harmonic():
    rng, t = np.random.default_rng(0), np.arange(3000)
    y = (1 + 0.5 * np.sin(t / 170)) * np.sin(t / 20 + 0.02 * rng.normal(size=3000).cumsum())
    found = find_periods({"t": t, "y": y + rng.normal(0, 0.2, 3000)}, time="t", value="y")
    assert found["period"].item() < 2.1 * 40 * np.pi
