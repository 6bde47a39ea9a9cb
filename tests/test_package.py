import re
import shutil
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import shoal
from shoal import _native

ROOT = Path(__file__).parents[1]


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


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/cpuinfo")
def test_the_probe_agrees_with_the_operating_system():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    expected = "baseline"
    if flags >= {"avx2", "fma", "bmi1", "bmi2"}:
        expected = "avx512" if flags >= {"avx512bw", "avx512dq", "avx512vl"} else "avx2"
    assert expected == _native.BEST_SUPPORTED


DATA_OF_PAGES = {
    "docs/supreme-court.md": ["binary/scotus.dat"],
    "docs/questionnaires.md": ["ordinal/wenchuan.csv", "ordinal/bfi.csv"],
    "docs/annealing.md": ["gset/G22.txt.gz"],
    "docs/spikes.md": ["binary/salamander_retina.npz"],
}


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in DATA_OF_PAGES.get(page, []):
        if not (path := ROOT.parent / "shared/data" / name).exists():
            pytest.skip(f"the data file {path.name} is not here")
        shutil.copy(path, tmp_path)
    namespace = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(code, namespace)
    pyplot.close("all")
    for link in re.findall(r"\]\((?!http)([^)#]+)", (ROOT / page).read_text("utf-8")):
        assert ((ROOT / page).parent / link).exists()
