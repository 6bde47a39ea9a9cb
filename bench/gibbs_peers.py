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
from timing import describe_machine, time_rounds
from workloads import random_couplings


def compare(n: int, n_chains: int) -> None:
    weights = random_couplings(n)
    bqm = dimod.BinaryQuadraticModel(np.zeros(n), -np.triu(weights), 0, "SPIN")
    dense = openjij.BinaryQuadraticModel(
        dict(bqm.linear), dict(bqm.quadratic), 0, "SPIN", sparse=False
    )

    def run_shoal(sweeps: int, n_stored: int = 1) -> object:
        return BoltzmannMachine(weights, coding="spin").sample(
            n_stored * n_chains,
            n_chains=n_chains,
            burn_in=sweeps - n_stored,
            n_threads=1,
            tempering=False,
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
    calls = {"shoal": partial(run_shoal, ours), "storing": partial(run_shoal, ours, ours)}
    for name, run in (("OpenJij", run_openjij), ("dwave", run_dwave)):
        calls |= {name: partial(run, theirs + 1), f"{name} set-up": partial(run, 1)}
    seconds = time_rounds(calls, 9)

    rates = {name: ours / seconds[name] for name in ("shoal", "storing")}
    rates |= {p: theirs / (seconds[p] - seconds[f"{p} set-up"]) for p in ("OpenJij", "dwave")}
    ratio = min(np.median(rates["shoal"] / rates[peer]) for peer in ("OpenJij", "dwave"))
    columns = "".join(f"{np.median(rate) * n * n_chains / 1e6:9.1f}" for rate in rates.values())
    print(f"{n:6}{n_chains:8}{columns}{ratio:8.1f}x", flush=True)


if __name__ == "__main__":
    describe_machine("openjij", "dwave-samplers")
    print("Million updates a second, on one thread.")
    print("     N  chains    shoal  storing  OpenJij    dwave    ratio")
    for chains in (64, 1):
        for units in (64, 256, 1024):
            compare(units, chains)
