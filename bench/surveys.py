"""`find_periods` on light curves of many kinds, with the defaults, on one thread.

Usage: python bench/surveys.py FOLDER

The folder holds curves.csv.xz, with id, t, mag, err and band, and stars.csv, with id, kind, period,
period2 and tolerance. A period is right within that share of either. An empty one means none.
"""

import sys
import time
from pathlib import Path

import pandas as pd

from shoal import find_periods
from timing import describe_machine


def main() -> None:
    describe_machine()
    folder = Path(sys.argv[1])
    curves = pd.read_csv(folder / "curves.csv.xz")
    stars = pd.read_csv(folder / "stars.csv", index_col="id")
    start = time.process_time()
    found = find_periods(
        curves, time="t", value="mag", error="err", band="band", by="id", n_threads=1
    )
    seconds = (time.process_time() - start) / len(found)
    misses = abs(stars[["period", "period2"]].rdiv(found["period"], axis=0) - 1)
    is_right, is_ok = misses.min(axis=1) < stars["tolerance"], found["status"] == "ok"
    has_period, is_claimed = stars["period"].notna(), found["status"] != "no cycle"
    table = {"curves": 1, "right": is_right, "ok": is_ok, "ok but wrong": is_ok & ~is_right}
    print(pd.DataFrame(table | {"claimed": is_claimed}).groupby(stars["kind"]).sum())
    print(
        f"Of the periodic stars, {is_right[has_period].mean():.1%} are right and "
        f"{is_ok[has_period].mean():.1%} ok. {1 - is_right[is_ok].mean():.1%} of the ok are wrong. "
        f"{is_claimed[~has_period].sum()} false claims. {1000 * seconds:.0f} ms a star."
    )


if __name__ == "__main__":
    main()
