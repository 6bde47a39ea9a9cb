"""Each command's time and peak memory, at a usual size and at ten times that, on one thread."""

import gzip
import os
import subprocess
import sys
import tempfile
import time

WRITE = """
import numpy as np, pandas as pd, sys
from sklearn.datasets import make_friedman1
n, rng = int(sys.argv[1]), np.random.default_rng(0)
X, y = make_friedman1(n, 19, noise=1, random_state=0)
table = pd.DataFrame(X).add_prefix("x").assign(kind=rng.choice([*"abc"], n), y=y)
table.round(4).to_csv("table.csv", index=False)
np.savetxt("bits.txt", rng.integers(2, size=(n, 50)), "%d", "")
X = np.arange(n // 50)[:, None] >> np.arange(12) & 1
np.savetxt("truth.txt", np.c_[X, X.sum(axis=1) % 2], "%d")
t = np.sort(rng.uniform(0, n, n))
pd.DataFrame({"t": t, "v": np.sin(t) + rng.normal(size=n)}).to_csv("series.csv", index=False)
"""
LINES = (
    "fit table.csv --target y -o model",
    "predict model table.csv",
    "export model --format c",
    "ising bits.txt",
    "separate truth.txt --target 13",
    "spectrum series.csv --time t --value v",
)


def measure(line: str) -> None:
    start, quiet = (
        time.perf_counter(),
        {"stdout": subprocess.DEVNULL, "env": os.environ | {"OMP_NUM_THREADS": "1"}},
    )
    process = subprocess.Popen([sys.executable, "-m", "shoal", *line.split()], **quiet)
    peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    print(f"  {line:<42}{time.perf_counter() - start:6.1f} s {peak:6.0f} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for n_rows in (20_000, 200_000):
            print(f"{n_rows:,} rows")
            subprocess.run([sys.executable, "-c", WRITE, str(n_rows)], check=True)
            for line in LINES:
                measure(line)
        print("Refusals")
        with gzip.open("large.gz", "wb", 1) as packed:
            packed.writelines(b"0,1\n" * 2**18 for _ in range(1024))
        with open("long.txt", "w") as file:
            file.write("1\n" * 21_000_000)
        with open("wide.txt", "w") as file:
            file.write(("0,1," * 10_000 + "1\n") * 50)
        for line in ("--help", "ising large.gz", "ising long.txt", "ising wide.txt"):
            measure(line)
