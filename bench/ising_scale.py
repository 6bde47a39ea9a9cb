"""The time and the peak memory of one default fit. Usage: ising_scale.py UNITS ROWS THREADS"""

import resource
import sys
import time

import numpy as np

from shoal import BoltzmannMachine, IsingModel
from timing import describe_machine
from workloads import random_couplings


def peak() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB"


def main(n_units: int, n_rows: int, n_threads: int) -> None:
    describe_machine()
    weights = 0.5 * random_couplings(n_units)
    S = BoltzmannMachine(weights, coding="spin").sample(n_rows, thin=3, random_state=0)
    before, start = peak(), time.perf_counter()
    model = IsingModel(random_state=0, n_threads=n_threads).fit(S)
    fitted = time.perf_counter()
    print(
        f"{model.method_}: {fitted - start:.2f} s, {model.n_evaluations_} evaluations; peak memory "
        f"{peak()}, from {before}; couplings off by {np.std(model.couplings_ - weights):.4f}"
    )
    value, error = model.log_partition()
    print(f"log Z = {value:.2f} +- {error:.2f} in {time.perf_counter() - fitted:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
