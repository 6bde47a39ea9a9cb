"""What the Python benchmarks share."""

import platform
import re
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from shoal import _native


def describe_machine(*peers: str) -> None:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("shoal", *peers))
    print(f"{match[1] if match else platform.machine()}, {_native.ISA} kernels; {versions}")


def best_seconds(calls: dict[str, Callable[[], object]], n_rounds: int) -> dict[str, float]:
    """Each call's shortest time. The calls take turns, so that drift affects all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(n_rounds):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: min(seconds) for name, seconds in times.items()}
