"""What the Python benchmarks share."""

import platform
import re
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from statistics import median

from shoal import _native


def describe_machine(*peers: str) -> None:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("shoal", *peers))
    print(f"{match[1] if match else platform.machine()}, {_native.ISA} kernels; {versions}")


def median_seconds(calls: dict[str, Callable[[], object]], n_rounds: int) -> dict[str, float]:
    """Takes the calls in turn, after one round to warm up, so that drift affects all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(n_rounds + 1):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: median(seconds[1:]) for name, seconds in times.items()}
