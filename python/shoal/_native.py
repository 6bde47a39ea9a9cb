"""Picks the extension module for this processor. No other file imports one."""

import os
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = ["AVAILABLE", "BEST_SUPPORTED", "BUILT", "FORCED", "ISA", "choose", "core"]

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


def choose(best_supported: str, built: tuple[str, ...], forced: str) -> str:
    """The best instruction set that is built, that the processor runs, and that `forced` allows."""
    supported = _up_to(best_supported)
    available = [name for name in supported if name in built]
    if not available:
        raise ImportError(
            f"shoal was built for {', '.join(built)}, but this processor stops at "
            f"{best_supported}. Install it again without SHOAL_ISAS."
        )
    if not forced:
        if available[-1] != best_supported and built[-1] not in supported:
            _warn_of_slower(available[-1], best_supported)
        return available[-1]
    allowed = [name for name in _up_to(forced) if name in built] if forced in supported else []
    if not allowed:
        raise ImportError(
            f"SHOAL_ISA is {forced!r}, but this build and processor offer {', '.join(available)}"
        )
    if allowed[-1] != forced:
        _warn_of_slower(allowed[-1], forced)
    return allowed[-1]


def _up_to(last: str) -> tuple[str, ...]:
    return INSTRUCTION_SETS[: INSTRUCTION_SETS.index(last) + 1]


def _warn_of_slower(used: str, missing: str) -> None:
    warnings.warn(
        f"This build of shoal has no {missing} kernels, so it runs the slower {used} ones. "
        "Install it again with SHOAL_ISAS=all to build them.",
        RuntimeWarning,
        stacklevel=2,
    )


BEST_SUPPORTED: str = import_module("shoal._cpu").BEST
BUILT = tuple(name for name in INSTRUCTION_SETS if find_spec(f"shoal._core_{name}"))
AVAILABLE = tuple(name for name in _up_to(BEST_SUPPORTED) if name in BUILT)
FORCED = os.environ.get("SHOAL_ISA", "").strip().lower()
ISA = choose(BEST_SUPPORTED, BUILT, FORCED)

# Never pickle an object from this module: its name holds the instruction set.
if TYPE_CHECKING:
    import shoal._core as core
else:
    core = import_module(f"shoal._core_{ISA}")
