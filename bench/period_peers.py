"""Periods of variable stars, beside Astropy and nifty-ls, on one thread.

Usage: python bench/period_peers.py FOLDER

The folder holds curves.csv.gz, with star, band, mjd, mag and magerr, and periods.csv, with star and
period. A period is right if its frequency is within 0.0005 cycles a day. The peers take their
highest peak, on their default grid up to the same frequency.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time
from collections.abc import Callable
from pathlib import Path

import nifty_ls
import numpy as np
import pandas as pd
from astropy.timeseries import LombScargle

from shoal import find_periods
from shoal._checks import Array
from timing import describe_machine

HIGHEST, TOLERANCE = 5, 0.0005
COLUMNS = {"time": "mjd", "value": "mag", "error": "magerr", "band": "band", "by": "star"}


def by_astropy(*series: Array) -> float:
    frequencies, power = LombScargle(*series).autopower(maximum_frequency=HIGHEST)
    return frequencies[np.nanargmax(power)]


def by_nifty(*series: Array) -> float:
    found = nifty_ls.lombscargle(*series, fmax=HIGHEST, nthreads=1)
    return found.freq()[np.nanargmax(found.power)]


def of_each_star(curves: pd.DataFrame, peer: Callable[..., float]) -> pd.Series:
    stars = curves.groupby("star")[["mjd", "mag", "magerr"]]
    return pd.Series({star: peer(*np.ascontiguousarray(own.to_numpy().T)) for star, own in stars})


def eclipsing_binaries(n_stars: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    """Two Gaussian eclipses, the second 20 to 80% as deep, seen on 200 of 1,000 nights."""
    periods, parts = np.exp(rng.uniform(np.log(0.5), np.log(10), n_stars)), []
    for star, period in enumerate(periods):
        days = rng.choice(1000, 200, replace=False) + rng.uniform(-0.15, 0.15, 200)
        phases = (days / period + rng.random() + np.array([[0], [0.5]])) % 1 - 0.5
        dips = np.exp(-((phases / rng.uniform(0.015, 0.05)) ** 2) / 2)
        mag = np.array([0.5, rng.uniform(0.1, 0.4)]) @ dips + rng.normal(0, 0.02, 200)
        parts.append(pd.DataFrame({"star": star, "band": "g", "mjd": days, "mag": mag}))
    return pd.concat(parts).assign(magerr=0.02), pd.Series(periods)


def main() -> None:
    describe_machine("astropy", "nifty-ls")
    folder = Path(sys.argv[1])
    curves = pd.read_csv(folder / "curves.csv.gz")
    truth = pd.read_csv(folder / "periods.csv", index_col="star")["period"]
    green, nights = curves[curves["band"] == "g"], curves.assign(night=(curves["mjd"] + 0.2) // 1)
    one_a_night = nights.sample(frac=1, random_state=0).drop_duplicates(["star", "night"])
    cases = {
        "g band": (green, truth, HIGHEST),
        "g band, no frequency given": (green, truth, None),
        "all five bands": (curves, truth, HIGHEST),
        "all five, no frequency given": (curves, truth, None),
        "one band a night": (one_a_night, truth, HIGHEST),
        "40% of g": (green.groupby("star").sample(frac=0.4, random_state=0), truth, HIGHEST),
        "eclipsing binaries": (*eclipsing_binaries(200, np.random.default_rng(0)), HIGHEST),
    }
    for name, (table, periods, highest) in cases.items():
        start = time.process_time()
        found = find_periods(table, **COLUMNS, max_frequency=highest, n_threads=1)
        seconds = (time.process_time() - start) / len(found)
        is_right = abs(1 / found["period"] - 1 / periods) < TOLERANCE
        is_sure = found["probability"] > 0.95
        print(
            f"{name}: {is_right.mean():.1%} right, in {1000 * seconds:.1f} ms a star; "
            f"{is_sure.mean():.1%} are sure, and of those {is_right[is_sure].mean():.1%} are right"
        )
        for peer in (by_astropy, by_nifty) if name == "g band" else ():
            start = time.process_time()
            is_right = abs(of_each_star(table.sort_values("mjd"), peer) - 1 / periods) < TOLERANCE
            ratio = (time.process_time() - start) / len(found) / seconds
            print(f"  {peer.__name__}: {is_right.mean():.1%} right, in {ratio:.3g} times the time")


if __name__ == "__main__":
    main()
