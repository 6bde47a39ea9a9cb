import platform
import sys
from pathlib import Path

import pytest

import shoal
from shoal import _native


def test_every_public_name_resolves():
    assert [getattr(shoal, name).__name__.split(".")[-1] for name in shoal.__all__] == shoal.__all__


def test_importing_loads_only_what_is_needed(run_python):
    script = (
        "import sys, shoal.cli.main; assert 'numpy' not in sys.modules;"
        "shoal.BoltzmannMachine([[0]], coding='spin').sample(1);"
        "assert 'sklearn' not in sys.modules"
    )
    result = run_python("-c", script)
    assert result.returncode == 0, result.stderr


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="reads x86's /proc/cpuinfo"
)
def test_the_probe_agrees_with_the_operating_system():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    expected = "baseline"
    if flags >= {"avx2", "fma", "bmi1", "bmi2"}:
        expected = "avx512" if flags >= {"avx512bw", "avx512dq", "avx512vl"} else "avx2"
    assert expected == _native.BEST_SUPPORTED
