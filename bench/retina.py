"""Fits retinal cells, with and without a potential: python bench/retina.py salamander_retina.npz"""

import sys
import time
import warnings

import numpy as np

from shoal import IsingModel
from timing import describe_machine

describe_machine()
warnings.filterwarnings("ignore", "No finite estimate")
spikes = np.load(sys.argv[1])["spikes"]
for n_cells in (100, 160):
    rng = np.random.default_rng(0)
    cells, repeats = np.sort(rng.permutation(160)[:n_cells]), rng.permutation(297)
    train, test = (
        spikes[part][:, :, cells].reshape(-1, n_cells) for part in np.split(repeats[:210], 2)
    )
    counts = np.bincount(train.sum(axis=1).astype(int), minlength=n_cells + 1)
    seen = counts / len(train)
    for synchrony in (False, True):
        for seed in range(3 if n_cells == 100 else 1):
            start = time.perf_counter()
            model = IsingModel(synchrony=synchrony, random_state=seed, n_threads=1).fit(train)
            seconds = time.perf_counter() - start
            rows = model.sample(1_000_000, thin=20)
            drawn = np.bincount((rows > 0).sum(axis=1), minlength=n_cells + 1) / len(rows)
            misses = (
                abs(drawn - seen)[counts >= 100]
                / np.sqrt(seen * (1 - seen) / len(train))[counts >= 100]
            )
            print(
                f"{n_cells} cells, synchrony={synchrony}: {seconds:.1f} s, {model.score(test):.3f} "
                f"nats, P(K) off by at most {misses.max():.1f} standard errors",
                flush=True,
            )
