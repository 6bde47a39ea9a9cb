import numpy as np
import pandas as pd
import pytest

from reference.calculus import finite_differences
from shoal import BoltzmannClassifier, FourierRegressor
from shoal.tables.dates import DateSpan, to_days

HOURS = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=24 * 7 * 10, freq="h")})
IS_WEEKEND = HOURS["when"].dt.day_of_week >= 5
IS_DAYTIME = HOURS["when"].dt.hour.between(8, 17)
LAST_WEEK = slice(-24 * 7, None)


@pytest.mark.parametrize(
    ("frequency", "n_dates", "zone", "cycles"),
    [
        ("min", 600, None, []),
        ("h", 24, None, ["day"]),
        ("D", 7, None, ["week"]),
        ("D", 200, None, ["week"]),
        ("D", 400, "Europe/London", ["week", "year"]),
        ("W", 60, None, ["year"]),
        ("5h", 2000, None, ["day", "week", "year"]),
    ],
)
def test_the_cycles_that_the_dates_span(frequency, n_dates, zone, cycles):
    days = to_days(pd.date_range("2023-01-01", periods=n_dates, freq=frequency, tz=zone))
    assert DateSpan.of(days).cycles() == cycles
    assert (DateSpan.of(days[:3]) + DateSpan.of(days[3:])).cycles() == cycles


def test_next_weeks_pattern_is_foreseen():
    demand = 10.0 + 5 * (IS_DAYTIME & ~IS_WEEKEND) - 3 * IS_WEEKEND
    past = slice(LAST_WEEK.start)
    model = FourierRegressor(4, 4, random_state=0).fit(HOURS[past], demand[past], times="when")
    assert model.score(HOURS[LAST_WEEK], demand[LAST_WEEK]) > 0.95
    labels = pd.DataFrame({"weekend": IS_WEEKEND, "daytime": IS_DAYTIME})
    machine = BoltzmannClassifier(0, input_penalty=0.1, coupling_penalty=1)
    machine.fit(HOURS[past], labels[past])
    assert machine.score(HOURS[LAST_WEEK], labels[LAST_WEEK]) > 0.97


def test_a_dates_slope_includes_its_cycles():
    model = FourierRegressor(2, 2, frequency_penalty=1, amplitude_penalty=1, dtype="float64")
    model.set_params(tol=0.1, random_state=0).fit(HOURS, IS_DAYTIME + 0.5 * IS_WEEKEND)
    day = to_days(pd.DatetimeIndex(HOURS["when"][[31]]))
    expected = finite_differences(lambda x: model.predict(pd.DataFrame({"when": x})), day, 1e-4)
    np.testing.assert_allclose(model.input_gradient(HOURS[31:32]), expected, rtol=1e-4)
