"""Picks the extension module for this processor. No other file imports one."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")

BEST_SUPPORTED: str = import_module("shoal._cpu").BEST
BUILT = tuple(name for name in INSTRUCTION_SETS if find_spec(f"shoal._core_{name}"))
AVAILABLE = tuple(
    name for name in INSTRUCTION_SETS[: INSTRUCTION_SETS.index(BEST_SUPPORTED) + 1] if name in BUILT
)
FORCED = os.environ.get("SHOAL_ISA", "").strip().lower()

if not AVAILABLE:
    raise ImportError(
        f"shoal was built for {', '.join(BUILT)}, but this processor stops at {BEST_SUPPORTED}. "
        "Install it again without SHOAL_ISAS."
    )
if FORCED and FORCED not in AVAILABLE:
    raise ImportError(
        f"SHOAL_ISA is {FORCED!r}, but this build and processor offer {', '.join(AVAILABLE)}"
    )

ISA = FORCED or AVAILABLE[-1]
# Never pickle an object from this module: its name holds the instruction set.
core: Any = import_module(f"shoal._core_{ISA}")
