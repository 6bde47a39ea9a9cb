"""What a processor's OpenCL cannot show: races and a card's limits, and NVIDIA's registers."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shoal.gpu.device import source

OCLGRIND = "oclgrind --data-races --uniform-writes --local-mem-size 32768 --max-wgsize 256"
START = """
import sys
import numpy as np
from scipy import sparse
from shoal.gpu import annealer, device, network
source = device.source
device.source = lambda name: source(name).replace(*sys.argv[1:])
card, rng = device.open_device(), np.random.default_rng(0)
"""
# Both ways of launching, with more units of a colour than a group has items.
ANNEALER = """
half = sparse.eye_array(521, k=1) + sparse.eye_array(521, k=-520)
ring = sparse.csr_array(half + half.T)
for units_an_item in (99, 0):
    chains = annealer.Annealer(card, ring, rng.normal(size=521), "spin", 0, units_an_item)
    chains.start(rng.integers(2, size=(33, 521)))
    chains.sweep(np.array([1, np.inf]))
"""
# Every kernel, with several tiles, slabs, spans and runs of rows.
NETWORK = """
network._SHORTEST_SPAN, card.n_compute_units = 17, 1
sizes, n = network.Sizes(3, 17, 4, 2), 37
rows = network.NetworkRows(card, [rng.random((n, 3))], 3, head=network.Head.CROSS_ENTROPY,
    targets=np.arange(n) % 2, weights=np.ones(n), most_scratch=68 * 35)
state = rng.random((5, 68 * 5 + 36)).astype(np.float32)
epoch = network.Epoch(rng.permutation(n), n, np.ones(1), np.ones(1), 0.9)
rows.run_adam(sizes, epoch, state, network.Moves(0.1, 0.1, 0, (np.ones((n, 2), int), np.ones(n))))
rows = network.NetworkRows(card, [rng.random((3, 65))], 65, head=network.Head.SQUARED,
    targets=np.ones((3, 2)), weights=np.ones(3), most_scratch=68 * 35)
rows.loss_and_gradient(network.Sizes(65, 1, 1, 2), rng.random(71), network.Moves())
"""


def first_message(program, right="", wrong=""):
    """After a fault, Oclgrind can take minutes to list its repeats, so it is stopped there."""
    pytest.importorskip("pyopencl", reason="needs PyOpenCL")
    if not shutil.which("oclgrind"):
        pytest.skip("needs the program oclgrind")
    command = [*OCLGRIND.split(), sys.executable, "-c", f"{START}{program}print('clean')"]
    with subprocess.Popen(
        [*command, right, wrong],
        env=os.environ | {"PYOPENCL_CTX": "oclgrind", "PYOPENCL_NO_CACHE": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as child:
        message = next((line.strip() for line in child.stdout if line.strip()), "")
        if message.startswith(("Traceback", "OCLGRIND FATAL")):
            message = child.stdout.read()
        child.kill()
    return message


@pytest.mark.parametrize("program", [ANNEALER, NETWORK], ids=["annealer", "network"])
def test_oclgrind_finds_no_fault(program):
    assert first_message(program) == "clean"


@pytest.mark.parametrize(
    ("program", "right", "wrong", "message"),
    [
        (ANNEALER, "CLK_GLOBAL_MEM_FENCE", "CLK_LOCAL_MEM_FENCE", "data race"),
        (NETWORK, "barrier(CLK_LOCAL_MEM_FENCE);  // The slabs", "//", "data race"),
        (NETWORK, "line < size && k < end", "k < end", "Invalid read"),
        (NETWORK, "a_slab[DEPTH * PITCH]", "a_slab[20000]", "OUT_OF_RESOURCES"),
    ],
    ids=["a local fence", "no barrier", "a read past the end", "too much local memory"],
)
def test_oclgrind_finds_a_planted_fault(program, right, wrong, message):
    assert message in first_message(program, right, wrong)


@pytest.mark.parametrize("name", ["annealer", "network"])
def test_the_source_is_cuda_and_stays_in_registers(name):
    nvidia = pytest.importorskip("nvidia", reason="needs the package nvidia-cuda-nvrtc")
    folder = next(Path(nvidia.__path__[0]).glob("*/lib/libnvrtc.so.*")).parent
    ctypes.CDLL(next(folder.glob("libnvrtc-builtins.so.*")))
    nvrtc, program = ctypes.CDLL(next(folder.glob("libnvrtc.so.*"))), ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source(name).encode(), b"a.cu", 0, None, None)
    options = (ctypes.c_char_p * 2)(b"-arch=sm_90", b"--ptxas-options=-v")
    status, size = nvrtc.nvrtcCompileProgram(program, 2, options), ctypes.c_size_t()
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    report = log.value.decode()
    print(report)
    assert status == 0
    n_kernels = len(re.findall(r"^KERNEL", source(name), re.MULTILINE))
    assert (
        report.count(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") == n_kernels
    )
