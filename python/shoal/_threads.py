"""How many threads the kernels use, and keeping NumPy's own threads out of their way."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from shoal._checks import check_integer


@cache
def _n_cores() -> int:
    from joblib import cpu_count  # It knows about affinity and container quotas.

    return int(cpu_count())


def resolve_threads(n_threads: int | None) -> int:
    """-1 is every core. So is None, unless OMP_NUM_THREADS is lower, as in joblib's workers."""
    if n_threads is None:
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return min(_n_cores(), int(limit)) if limit.isdecimal() and int(limit) else _n_cores()
    return _n_cores() if n_threads == -1 else check_integer("n_threads", n_threads, 1, 4096)


class _BlasLimit:
    """OpenBLAS's limit is process-wide, so the first fit sets it and the last to end lifts it."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.n_holders = 0
        self.limiter: Any = None


_blas = _BlasLimit()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _on_a_brief_thread(function: Callable[[], Any]) -> Any:
    """threadpoolctl lets no thread lift an OpenBLAS limit while the thread that set it lives."""
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Idle BLAS threads spin on the kernels' cores, and their count would change the rounding."""
    limit = partial(_controller().limit, limits=1, user_api="blas")
    with _blas.lock:
        if _blas.n_holders == 0:
            _blas.limiter = _on_a_brief_thread(limit)
        _blas.n_holders += 1
    try:
        with limit():  # for libraries such as MKL, whose limit belongs to the calling thread
            yield
    finally:
        with _blas.lock:
            _blas.n_holders -= 1
            if _blas.n_holders == 0:
                _on_a_brief_thread(_blas.limiter.restore_original_limits)
