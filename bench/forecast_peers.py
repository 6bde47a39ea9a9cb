"""Forecasts beside statsforecast's AutoETS, for monthly series, and its MSTL, on one thread.

Usage: python bench/forecast_peers.py FILE

The file is JSON in xz: a list of series, each with its `kind`, its `values` at even steps, its
seasons' `periods`, and a `horizon`. So many last values are held out. MASE is the mean absolute
error over that of repeating the first period in the past, and the interval score is M4's.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import lzma
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from statsforecast.models import MSTL, AutoETS

from shoal import SpectralRegressor
from shoal._checks import Array
from timing import describe_machine

Forecast = tuple[Array, Array, Array]  # and its lower and upper limits


def by_shoal(past: Array, periods: list[float] | None, horizon: int) -> Forecast:
    model = SpectralRegressor(periods=periods).fit(np.arange(len(past)), past)
    later = len(past) + np.arange(horizon)
    return model.predict(later), *model.predict_interval(later)


def by_shoal_unaided(past: Array, periods: list[float], horizon: int) -> Forecast:
    return by_shoal(past, None, horizon)


def by_statsforecast(past: Array, periods: list[float], horizon: int) -> Forecast:
    lengths = [round(period) for period in periods]
    model = AutoETS(season_length=12) if lengths == [12] else MSTL(season_length=lengths)
    found = model.forecast(past, horizon, level=[95])
    return found["mean"], found["lo-95"], found["hi-95"]


def scores(method: Callable[..., Forecast], series: dict) -> dict[str, float]:
    past, truth = np.split(np.array(series["values"], float), [-series["horizon"]])
    start = time.process_time()
    mean, lower, upper = method(past, series["periods"], len(truth))
    seconds, lag = time.process_time() - start, round(series["periods"][0])
    scale = abs(past[lag:] - past[:-lag]).mean()
    misses = (lower - truth).clip(0) + (truth - upper).clip(0)
    return {
        "MASE": abs(mean - truth).mean() / scale,
        "interval score": (upper - lower + 40 * misses).mean() / scale,
        "seconds": seconds,
        "coverage": np.mean(misses == 0),
    }


def main() -> None:
    describe_machine("statsforecast")
    warnings.simplefilter("ignore")
    with lzma.open(sys.argv[1]) as file:
        every = json.load(file)
    methods = by_statsforecast, by_shoal, by_shoal_unaided
    for method in methods:  # The first call imports what it needs.
        scores(method, every[0])
    rows = [[scores(method, series) for method in methods] for series in every]
    kinds = [series["kind"] for series in every]
    peer, *ours = (pd.DataFrame(list(own), kinds) for own in zip(*rows, strict=True))
    print(f"statsforecast: coverage {peer['coverage'].mean():.3f}, {peer['seconds'].sum():.1f} s")
    for method, own in zip(methods[1:], ours, strict=True):
        logs = np.log(own / peer).assign(coverage=own["coverage"])
        table = logs.groupby(level=0).mean()
        table.loc["all"] = logs.mean()
        table.iloc[:, :3] = np.exp(table.iloc[:, :3])
        table.insert(2, "speed", 1 / table.pop("seconds"))
        print(f"\n{method.__name__}, as geometric means of ratios to the peer\n{table.round(3)}")
        print(f"speed by the total time: {peer['seconds'].sum() / own['seconds'].sum():.1f}")


if __name__ == "__main__":
    main()
