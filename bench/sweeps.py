"""Each Gibbs sweep in the core, on the cases that the others are for. It prints ns an update.

python bench/sweeps.py
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from shoal._native import core
from shoal.boltzmann.inference import FreeUnits
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.mrf.parameters.spins import SpinParameters
from timing import describe_machine, time_rounds

N_UNITS, N_UPDATES = 144, 3_000_000
RNG = np.random.default_rng(0)


def symmetric(values: np.ndarray) -> np.ndarray:
    return np.triu(values, 1) + np.triu(values, 1).T


def sweeps(couplings: np.ndarray, fields: np.ndarray, n_chains: int) -> dict[str, Callable]:
    n_sweeps = N_UPDATES // N_UNITS // n_chains
    states = np.full((n_chains, N_UNITS), -1, np.int8)

    def sample(weights: object, kernel: core.SweepKernel) -> None:
        machine = FreeUnits(weights, fields[None], "spin", 1.0).native()
        plan = core.GibbsPlan(n_chains, n_chains, n_sweeps, 1, 0, np.empty((0, 0)), kernel)
        core.sample(machine, plan, np.arange(N_UNITS), states.copy(), 1)

    spins = SpinParameters(fields, couplings)
    centres = np.full(N_UNITS, 0.5)
    items = OrdinalParameters(np.column_stack([-fields, fields]), couplings, centres, spacing=2.0)
    plan = core.ChainPlan(n_sweeps, 1, 1, 0)
    return {
        "flip": partial(sample, couplings, core.SweepKernel.flip),
        "lookup": partial(sample, couplings, core.SweepKernel.lookup),
        "sparse": partial(sample, sparse.csr_array(couplings), core.SweepKernel.fastest),
        "persistent": lambda: core.run_chains(spins.native(), plan, states.copy(), states + 0, 1),
        "tempering": lambda: spins.advance(spins.blank(), states.copy(), n_sweeps, 0, 1),
        "ordinal": lambda: items.advance(items.blank(), states + 2, n_sweeps, 0, 1),
    }


def main() -> None:
    describe_machine()
    noise, no_fields = symmetric(RNG.normal(size=(N_UNITS, N_UNITS))), np.zeros(N_UNITS)
    ring = np.roll(np.eye(12), 1, axis=0) + np.roll(np.eye(12), -1, axis=0)
    lattice = np.kron(ring, np.eye(12)) + np.kron(np.eye(12), ring)
    cases = {
        "dense, 1 chain": (noise / 12, no_fields, 1),
        "dense, 64 chains": (noise / 12, no_fields, 64),
        "rare spikes, 128 chains": (noise / 60, no_fields - 2, 128),
        "lattice, real couplings": (0.4 * lattice * noise, no_fields, 64),
        "lattice, equal couplings": (0.4 * lattice, no_fields, 64),
    }
    for name, case in cases.items():
        times = time_rounds(sweeps(*case), 5)
        cells = (f"{own} {1e9 * np.median(each) / N_UPDATES:.2f}" for own, each in times.items())
        print(f"{name:<26}", *cells, sep="  ")


if __name__ == "__main__":
    main()
