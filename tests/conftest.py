import gzip
import os
import signal
import struct
import subprocess
import sys
import warnings

import numpy as np
import pytest
from sklearn.datasets import load_digits

from shoal.cli.main import main


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c():
    """A shell starts its background jobs with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def run_python(tmp_path):
    """Runs a new interpreter outside the checkout."""

    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


@pytest.fixture
def small_mnist(tmp_path):
    """scikit-learn's digits, as a folder of files with MNIST's names."""
    digits = load_digits()
    folder = tmp_path / "mnist"
    folder.mkdir()
    for part, rows in (("train", slice(1500)), ("t10k", slice(1500, None))):
        for name, array in (("images-idx3", 15 * digits.images), ("labels-idx1", digits.target)):
            data = array[rows].astype(np.uint8)
            header = struct.pack(f">HBB{data.ndim}I", 0, 8, data.ndim, *data.shape)
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(header + data.tobytes()))
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. It gives standard output, or with `fails`, the message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)

    def run(line, fails=False):
        monkeypatch.setattr("sys.argv", ["shoal", *line.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        out, errors = capsys.readouterr()
        assert bool(ending.value.code) == fails, (ending.value.code, errors)
        return (
            (ending.value.code if isinstance(ending.value.code, str) else errors.strip())
            if fails
            else out
        )

    return run
