"""shoal info"""

import platform

import shoal
from shoal.cli.common import print_facts


def info() -> None:
    """Show the version, and which kernels this processor runs.

    SHOAL_ISA forces lower ones. Example: SHOAL_ISA=baseline shoal info
    """
    from shoal import _native, _threads

    print(f"shoal {shoal.__version__}")
    forced = ", set by SHOAL_ISA" if _native.FORCED else ""
    print_facts(
        {
            "kernels": f"{_native.ISA} ({_native.core.VECTOR_BITS}-bit vectors{forced})",
            "available": ", ".join(_native.AVAILABLE),
            "threads": _threads.resolve_threads(None),
            "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        }
    )
