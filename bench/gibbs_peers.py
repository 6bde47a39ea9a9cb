"""Gibbs updates a second, beside OpenJij and dwave-samplers: dense J ~ N(0, 1/N) at T = 1.

Like the peers, shoal returns each chain's last state; "storing" returns every sweep. shoal is timed
for a whole call, from the weight matrix. The peers' time to convert the model is subtracted.
dwave-samplers runs the same Gibbs rule. OpenJij's single-spin updater is Metropolis.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from functools import partial

import dimod
import numpy as np
import openjij
from dwave.samplers import SimulatedAnnealingSampler

from shoal import BoltzmannMachine
from timing import describe_machine, best_seconds


def compare(n: int, n_chains: int) -> None:
    upper = np.triu(np.random.default_rng(0).normal(0, n**-0.5, (n, n)), 1)
    bqm = dimod.BinaryQuadraticModel(np.zeros(n), -upper, 0, "SPIN")
    dense = openjij.BinaryQuadraticModel(
        dict(bqm.linear), dict(bqm.quadratic), 0, "SPIN", sparse=False
    )
    weights = upper + upper.T

    def run_shoal(sweeps: int, n_threads: int = 1, n_stored: int = 1) -> object:
        return BoltzmannMachine(weights, coding="spin").sample(
            n_stored * n_chains, n_chains=n_chains, burn_in=sweeps - n_stored, n_threads=n_threads
        )

    def run_openjij(sweeps: int) -> object:
        sampler = openjij.SASampler()
        return sampler.sample(dense, schedule=[[1.0, sweeps]], num_reads=n_chains, sparse=False)

    def run_dwave(sweeps: int) -> object:
        return SimulatedAnnealingSampler().sample(
            bqm,
            num_reads=n_chains,
            beta_schedule_type="custom",
            beta_schedule=[1.0],
            num_sweeps_per_beta=sweeps,
            proposal_acceptance_criteria="Gibbs",
        )

    # Each call sweeps for about half a second.
    theirs = int(2e7 / (1 + n / 256) / (n * n_chains))
    ours = theirs * (15 if n_chains > 1 else 4)
    calls = {"shoal": partial(run_shoal, ours), "storing": partial(run_shoal, ours, 1, ours)}
    if n_chains > 1:
        calls["two threads"] = partial(run_shoal, ours, 2)
    for name, run in (("OpenJij", run_openjij), ("dwave", run_dwave)):
        calls |= {name: partial(run, theirs + 1), f"{name} set-up": partial(run, 1)}
    seconds = best_seconds(calls, 10)

    rates = {name: ours / seconds[name] for name in ("shoal", "storing")}
    rates |= {p: theirs / (seconds[p] - seconds[f"{p} set-up"]) for p in ("OpenJij", "dwave")}
    ratio = rates["shoal"] / max(rates["OpenJij"], rates["dwave"])
    line = f"{n:6}{n_chains:8}" + "".join(f"{r * n * n_chains / 1e6:9.1f}" for r in rates.values())
    scaling = f"{seconds['shoal'] / seconds['two threads']:12.2f}x" if n_chains > 1 else ""
    print(f"{line}{ratio:8.1f}x{scaling}", flush=True)


if __name__ == "__main__":
    describe_machine("openjij", "dwave-samplers")
    print("Million updates a second, on one thread.")
    print("     N  chains    shoal  storing  OpenJij    dwave    ratio  two threads")
    for chains in (64, 1):
        for units in (64, 256, 1024):
            compare(units, chains)
