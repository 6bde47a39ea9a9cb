"""Sparse sampling and annealing on one thread, beside dwave-samplers and OpenJij.

    python bench/anneal_peers.py sweeps GSET_FOLDER   # 64 reads of 1,000 sweeps
    python bench/anneal_peers.py lattice
    python bench/anneal_peers.py limits GSET_FOLDER

The folder holds G1.txt.gz and the like, and best.csv with the best known cuts. shoal is timed for a
whole call from a SciPy matrix. The peers' time to convert the model is subtracted.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import csv
import resource
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from shoal import BoltzmannMachine
from timing import describe_machine


def graphs(folder: str) -> Iterator[tuple[str, sparse.coo_array, int]]:
    """Each one's name, its edges' weights once, and its best known cut."""
    for row in csv.DictReader(Path(folder, "best.csv").read_text().splitlines()):
        i, j, weights = np.loadtxt(Path(folder, f"{row['name']}.txt.gz"), int, skiprows=1).T
        shape = (int(row["nodes"]),) * 2
        yield (
            row["name"],
            sparse.coo_array((1.0 * weights, (i - 1, j - 1)), shape),
            int(row["best_cut"]),
        )


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def peers(machine: BoltzmannMachine, beta: float | None) -> dict[str, Callable[[int], Any]]:
    """Each takes a number of sweeps. Without a beta, they anneal by their own schedules."""
    import openjij
    from dwave.samplers import SimulatedAnnealingSampler

    bqm = machine.to_dimod()
    model = openjij.BinaryQuadraticModel(
        dict(bqm.linear), dict(bqm.quadratic), 0, "SPIN", sparse=True
    )
    theirs = {"beta_range": (beta, beta)} if beta else {}
    own = {"beta_min": beta, "beta_max": beta} if beta else {}
    return {
        "dwave": lambda n: SimulatedAnnealingSampler().sample(
            bqm, num_reads=64, num_sweeps=n, **theirs
        ),
        "OpenJij": lambda n: openjij.SASampler().sample(model, num_reads=64, num_sweeps=n, **own),
    }


def sweeps(folder: str, *kinds: str) -> None:
    """`kinds` may limit it to "whole" or to "real" couplings."""
    for is_real in (kind == "real" for kind in kinds or ("whole", "real")):
        for name, half, _ in graphs(folder):
            if is_real:
                half.data *= np.random.default_rng(0).normal(size=half.nnz)
            weights, total = -(half + half.T), half.sum()

            def ours(seed: int, weights: Any = weights) -> Any:
                machine = BoltzmannMachine(weights, coding="spin")
                return machine.anneal(random_state=seed, n_threads=1)

            runs = [timed(ours, seed) for seed in range(5)]
            seconds = np.median([run[0] for run in runs])
            line = f"{name}{' real' if is_real else ''}: shoal {seconds:.3f} s"
            line += f", mean cut {(total - runs[0][1].energies.mean()) / 2:.1f}"
            for peer, run in peers(BoltzmannMachine(weights, coding="spin"), None).items():
                (setup, _), (whole, samples) = timed(run, 2), timed(run, 1002)
                cut = (total - samples.record.energy.mean()) / 2
                line += (
                    f"; {peer} {whole - setup:.2f} s ({(whole - setup) / seconds:.0f}x), {cut:.1f}"
                )
            print(line, flush=True)


def lattice() -> None:
    """A 256 by 256 torus near its critical temperature, with equal and with random couplings."""
    ring = sparse.eye_array(256, k=1) + sparse.eye_array(256, k=-255)
    half = sparse.kronsum(ring, ring).tocsr()
    uneven = half.copy()
    uneven.data *= np.random.default_rng(0).uniform(0.5, 1.5, half.nnz)

    def ours(half: Any) -> object:
        machine = BoltzmannMachine(half + half.T, coding="spin", temperature=2.5)
        return machine.sample(64, burn_in=499, n_threads=1, tempering=False)

    rates = [500 / np.median([timed(ours, each)[0] for _ in range(3)]) for each in (half, uneven)]
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
    for name, each, rate in zip(("equal", "real"), (half, uneven), rates, strict=True):
        line = f"{name}: shoal {1e3 / rate:.2f} ms a sweep of 64 chains"
        for peer, run in peers(BoltzmannMachine(each + each.T, coding="spin"), 0.4).items():
            seconds = (timed(run, 62)[0] - timed(run, 2)[0]) / 60
            line += f"; {peer} {1e3 * seconds:.0f} ms ({seconds * rate:.0f}x)"
        print(line, flush=True)


def limits(folder: str) -> None:
    for name, half, best in graphs(folder):
        machine = BoltzmannMachine(-(half + half.T), coding="spin")
        for seconds, n_seeds in ((1, 10), (10, 3)) if name in ("G1", "G22") else ((60, 1),):
            runs = (
                machine.anneal(time_limit=seconds, random_state=k, n_threads=1)
                for k in range(n_seeds)
            )
            cuts = [int(half.sum() - run.energies[0]) // 2 for run in runs]
            print(f"{name} in {seconds} s: {cuts}, and the best known is {best}", flush=True)


if __name__ == "__main__":
    describe_machine("dwave-samplers", "openjij")
    {"sweeps": sweeps, "lattice": lattice, "limits": limits}[sys.argv[1]](*sys.argv[2:])
