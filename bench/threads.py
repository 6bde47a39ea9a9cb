"""Two threads against one.

Usage: python bench/threads.py MNIST_FOLDER

The ceiling is what the machine gives two independent one-thread calls, run at the same time. It is
below 2 where the cores are shared with other work, or share their caches or their power.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from shoal import BoltzmannMachine
from shoal.data import read_mnist
from timing import describe_machine, time_rounds
from workloads import make_objective, random_couplings


def compare(name: str, one: Callable[[], object], two: Callable[[], object]) -> None:
    with ThreadPoolExecutor(1) as pool:

        def side_by_side() -> None:
            other = pool.submit(one)
            one()
            other.result()

        seconds = time_rounds({"one": one, "two": two, "side by side": side_by_side}, 150)
    speed_up = np.median(seconds["one"] / seconds["two"])
    ceiling = np.median(2 * seconds["one"] / seconds["side by side"])
    print(f"{name:32}{speed_up:8.2f}x{ceiling:8.2f}x", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    threadpool_limits(1)
    describe_machine()
    print(f"{'':32} speed-up  ceiling")
    images, digits, _, _ = read_mnist(sys.argv[1])
    objectives = [make_objective(images, digits, 15, n_threads) for n_threads in (1, 2)]
    x = objectives[0].start(np.random.default_rng(0))
    compare("MNIST loss and gradient", *(partial(objective, x) for objective in objectives))
    for n, sweeps in ((64, 15_000), (256, 2000), (1024, 400)):
        machine = BoltzmannMachine(random_couplings(n), coding="spin")
        calls = (
            partial(machine.sample, 64, burn_in=sweeps, tempering=False, n_threads=t)
            for t in (1, 2)
        )
        compare(f"Gibbs, 64 chains, N = {n}", *calls)
