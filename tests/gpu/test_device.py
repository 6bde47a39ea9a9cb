"""Finding a device, its memory, and the check that each kernel makes on first use."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from shoal import BoltzmannMachine, FourierRegressor
from shoal.fourier.kernels import on_gpu
from shoal.gpu import annealer
from shoal.gpu import device as devices

ANNEAL = "import shoal; shoal.BoltzmannMachine([[0]], coding='spin').anneal(device='gpu')"


def test_a_processors_opencl_never_stands_in_for_a_card(device, monkeypatch):
    monkeypatch.setenv("PYOPENCL_CTX", "")
    monkeypatch.setattr(devices, "_is_card", lambda _: False)
    with pytest.raises(ValueError, match="needs a graphics card"):
        devices.open_device.__wrapped__()


def test_a_card_with_its_own_memory_comes_before_an_integrated_one(device, monkeypatch):
    cards = {
        "0:0": SimpleNamespace(type=4, host_unified_memory=1, max_compute_units=96),
        "1:0": SimpleNamespace(type=4, host_unified_memory=0, max_compute_units=28),
    }
    monkeypatch.delenv("PYOPENCL_CTX", raising=False)
    monkeypatch.setattr(devices, "_devices", lambda: cards)
    monkeypatch.setattr(devices, "Device", lambda card: card)
    assert devices.open_device.__wrapped__() is cards["1:0"]


def test_a_fork_and_a_drivers_failure_are_named(device, monkeypatch):
    monkeypatch.setattr(devices, "source", lambda name: "not C")
    with pytest.raises(ValueError, match=r"has failed.*BUILD_PROGRAM_FAILURE"):
        device.kernels("broken")
    monkeypatch.setattr(device, "_process", -1)
    with pytest.raises(ValueError, match="spawn"):
        device.empty(1, "the rows")


def test_no_driver_and_a_wrong_choice_are_named(device, run_python, tmp_path, monkeypatch):
    monkeypatch.delenv("PYOPENCL_CTX", raising=False)
    done = run_python("-c", ANNEAL, OCL_ICD_VENDORS=str(tmp_path))
    assert "needs a graphics card with an OpenCL driver" in done.stderr
    monkeypatch.setenv("PYOPENCL_CTX", "nothing")
    with pytest.raises(ValueError, match="PYOPENCL_CTX='nothing' names no device"):
        devices.open_device.__wrapped__()


def test_the_extra_is_named(monkeypatch, run):
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    with pytest.raises(ImportError, match=r"shoal\[gpu\]"):
        devices.open_device.__wrapped__()
    assert "shoal[gpu]" in json.loads(run("info --json"))["devices"]


def test_info_lists_the_devices(device, run):
    assert any(device.name in line for line in json.loads(run("info --json"))["devices"])


def test_a_problem_that_is_too_large_is_refused(device, monkeypatch):
    annealer.check_against_cpu(device)
    on_gpu.check_against_cpu(device)
    monkeypatch.setattr(device, "memory", 2**21)
    with pytest.raises(ValueError, match="the reads need 4 MiB"):
        BoltzmannMachine(np.zeros((1024, 1024)), coding="spin").anneal(2**15, device="gpu")
    model = FourierRegressor(frequency_penalty=1, amplitude_penalty=1, device="gpu")
    with pytest.raises(ValueError, match="the rows need 4 MiB"):
        model.fit(np.random.default_rng(0).random((2**15, 32)), np.arange(2**15))


@pytest.mark.parametrize(
    ("module", "right", "wrong"),
    [
        (annealer, "fields[chain] += coupling", "fields[chain] += 2 * coupling"),
        (annealer, "-beta * cost", "-1.3f * beta * cost"),
        (annealer, "get_group_id(0) % n_shares * ITEMS", "0"),
        (annealer, "if (gains) atomic_or", "if (0) atomic_or"),
        (on_gpu, "value += noise * radius", "value += 2 * noise * radius"),
        (on_gpu, "value += multiples[row]", "value -= multiples[row]"),
        (on_gpu, "(adds ? sums[at] : 0.0f)", "0.0f"),
        (on_gpu, "error * error / 2", "error * error"),
        (on_gpu, "+ pull) / batch_size", ") / batch_size"),
    ],
)
def test_a_kernel_that_differs_from_the_cpu_refuses_to_run(
    device, monkeypatch, module, right, wrong
):
    source = devices.source
    monkeypatch.setattr(devices, "source", lambda name: source(name).replace(right, wrong))
    with pytest.raises(ValueError, match="differs from the CPU's on a small input"):
        module.check_against_cpu(devices.open_device.__wrapped__())
