"""What the Python benchmarks share."""

import platform
import re
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from shoal import _native


def describe_machine(*peers: str) -> None:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("shoal", *peers))
    print(f"{match[1] if match else platform.machine()}, {_native.ISA} kernels; {versions}")


def time_rounds(calls: dict[str, Callable[[], object]], n_rounds: int) -> dict[str, np.ndarray]:
    """Each call's seconds in each round, after one round to warm up.

    A shared machine's speed changes from second to second. The calls therefore take turns, and a
    ratio should be the median of the rounds' own ratios.
    """
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(n_rounds + 1):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: np.array(seconds[1:]) for name, seconds in times.items()}


def geometric_mean(ratios: ArrayLike) -> float:
    return float(np.exp(np.log(ratios).mean()))
