"""Finds a card through PyOpenCL, holds arrays in its memory, and launches kernels on them."""

import os
import re
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from shoal._checks import Array, check_choice

if TYPE_CHECKING:
    import pyopencl

_ENTRY_BYTES = 4  # Every array holds float32 or uint32.
_MOST_ENTRIES = 2**32 - 2**16  # Kernels count in 32 bits, and a last group may overshoot.


def wants_gpu(device: object) -> bool:
    check_choice("device", device, ["cpu", "gpu"])
    return device == "gpu"


def refuse(setting: str) -> ValueError:
    return ValueError(f"device='gpu' does not take {setting}. Change that, or use device='cpu'.")


def self_check_failure(kernel: str) -> ValueError:
    return ValueError(
        f"on {open_device().name}, {kernel} differs from the CPU's on a small input, so it will "
        "not run. Update the card's driver, or use device='cpu'."
    )


def source(name: str) -> str:
    folder = Path(__file__).parent
    return "".join((folder / f"{own}.cl").read_text("ascii") for own in ("common", name))


def list_devices() -> list[str]:
    """Each starts with the value of PYOPENCL_CTX that chooses it."""
    return [
        f"{place} {own.name.strip()} ({'GPU' if _is_card(own) else 'not a GPU'}, "
        f"{own.global_mem_size / 2**30:.1f} GiB)"
        for place, own in _devices().items()
    ]


@cache
def open_device() -> "Device":
    """The one that PYOPENCL_CTX names, or else a card, and if possible one with its own memory."""
    cl = _pyopencl()
    if choice := os.environ.get("PYOPENCL_CTX"):
        try:
            chosen = cl.choose_devices(interactive=False)[0]
        except (cl.Error, RuntimeError, IndexError) as error:
            raise ValueError(
                f"PYOPENCL_CTX={choice!r} names no device ({error}). `shoal info` lists them."
            ) from None
        return Device(chosen)
    if not (cards := [*filter(_is_card, _devices().values())]):
        raise ValueError(
            "device='gpu' needs a graphics card with an OpenCL driver, and none was found. "
            "`shoal info` lists the devices."
        )
    return Device(max(cards, key=lambda own: (not own.host_unified_memory, own.max_compute_units)))


class Device:
    def __init__(self, device: "pyopencl.Device") -> None:
        self._cl, self._process = _pyopencl(), os.getpid()
        self.name, self.n_compute_units = device.name.strip(), device.max_compute_units
        with self.calling_the_driver():
            self._context = self._cl.Context([device])
            self.queue = self._cl.CommandQueue(self._context)
        self._programs: dict[str, pyopencl.Program] = {}
        self._buffers: weakref.WeakSet[Buffer] = weakref.WeakSet()
        self._allocating = threading.Lock()
        self.memory = device.global_mem_size
        self.largest_array = min(device.max_mem_alloc_size, _ENTRY_BYTES * _MOST_ENTRIES)

    @contextmanager
    def calling_the_driver(self) -> Iterator[None]:
        """A driver finds memory only on first use, so any call may fail. After a fork it hangs."""
        if os.getpid() != self._process:
            raise ValueError(
                "device='gpu' cannot work in a fork of a process that has used it. Start the "
                "process with multiprocessing's 'spawn'."
            )
        try:
            yield
        except self._cl.Error as error:
            raise ValueError(
                f"{self.name} has failed, perhaps for want of free memory. Use device='cpu'. Its "
                f"driver says: {error}"
            ) from None

    def kernels(self, name: str) -> dict[str, "Kernel"]:
        """Those of one `.cl` file. A kernel holds its arguments, so threads must not share one."""
        text, cl = source(name), self._cl
        declared = re.findall(r"^KERNEL\(\w+\)\s+(\w+)\((.*?)\) {", text, re.S | re.M)
        with self.calling_the_driver():
            if name not in self._programs:
                with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                    self._programs[name] = cl.Program(self._context, text).build("-cl-std=CL1.2")
            return {
                own: Kernel(self, cl.Kernel(self._programs[name], own), arguments)
                for own, arguments in declared
            }

    def empty(self, n_entries: int, content: str) -> "Buffer":
        """`content` names the array in the error, if there is no room for it."""
        size = _ENTRY_BYTES * max(n_entries, 1)
        with self.calling_the_driver(), self._allocating:
            used = sum(own.memory.size for own in self._buffers)
            if size > (room := min(self.memory - used, self.largest_array)):
                raise ValueError(
                    f"{content} need {size / 2**20:,.0f} MiB, but {self.name} has room for "
                    f"{room / 2**20:,.0f} MiB in one array. Use device='cpu'."
                )
            buffer = Buffer(self._cl.Buffer(self._context, self._cl.mem_flags.READ_WRITE, size))
            self._buffers.add(buffer)
        return buffer

    def holding(self, array: Array, content: str) -> "Buffer":
        buffer = self.empty(array.size, content)
        self.write(buffer, array)
        return buffer

    def write(self, buffer: "Buffer", array: Array, first: int = 0) -> None:
        """Real numbers become float32, and whole ones uint32."""
        own = np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else np.uint32)
        if own.size:
            with self.calling_the_driver():
                self._cl.enqueue_copy(
                    self.queue, buffer.memory, own, dst_offset=_ENTRY_BYTES * first
                )

    def read(self, buffer: "Buffer", n_entries: int, dtype: type = np.float32) -> Array:
        """Waits for the kernels that have been launched."""
        array: Array = np.empty(n_entries, dtype)
        if n_entries:
            with self.calling_the_driver():
                self._cl.enqueue_copy(self.queue, array, buffer.memory)
        return array

    def wait(self) -> None:
        with self.calling_the_driver():
            self.queue.finish()


@dataclass(eq=False)
class Buffer:
    memory: "pyopencl.Buffer"


class Kernel:
    def __init__(self, device: Device, kernel: "pyopencl.Kernel", declaration: str) -> None:
        """`declaration` is its list of arguments in the source."""
        self._device, self._kernel = device, kernel
        types = {"uint": np.uint32, "float": np.float32}
        kernel.set_scalar_arg_dtypes([types.get(own.split()[0]) for own in declaration.split(",")])
        about = _pyopencl().kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
        self.n_items = kernel.get_work_group_info(about, device.queue.device)[0]

    def __call__(self, n_groups: int, *arguments: Buffer | float) -> None:
        plain = [own.memory if isinstance(own, Buffer) else own for own in arguments]
        with self._device.calling_the_driver():
            self._kernel(self._device.queue, (n_groups * self.n_items,), (self.n_items,), *plain)

    def for_each(self, n_items: int, *arguments: Buffer | float) -> None:
        self(-(-n_items // self.n_items), *arguments)


def _pyopencl() -> ModuleType:
    try:
        import pyopencl
    except ImportError:
        raise ImportError("device='gpu' needs PyOpenCL: pip install 'shoal[gpu]'") from None
    return pyopencl


def _devices() -> dict[str, "pyopencl.Device"]:
    cl = _pyopencl()
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # No driver is installed.
        return {}
    return {
        f"{first}:{second}": device
        for first, platform in enumerate(platforms)
        for second, device in enumerate(platform.get_devices())
    }


def _is_card(device: "pyopencl.Device") -> bool:
    return bool(device.type & _pyopencl().device_type.GPU)
