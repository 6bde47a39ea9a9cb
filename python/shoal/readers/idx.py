"""The IDX format: a header that gives the type and the shape, and then big-endian values."""

import math
import struct
from io import BufferedIOBase

import numpy as np

from shoal._checks import Array

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(data: bytes) -> bool:
    return len(data) > 2 and data[:2] == b"\0\0" and data[2] in _DTYPES


def parse_idx(stream: BufferedIOBase) -> Array:
    zeros, code, n_axes = struct.unpack(">HBB", _read(stream, 4, "header"))
    if zeros or code not in _DTYPES:
        raise ValueError("it does not start with an IDX header")
    shape = struct.unpack(f">{n_axes}I", _read(stream, 4 * n_axes, "header"))
    dtype = np.dtype(_DTYPES[code])
    data = _read(stream, math.prod(shape) * dtype.itemsize, "data")
    if stream.read(1):
        raise ValueError(f"it holds more data than its shape {shape} needs")
    return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _read(stream: BufferedIOBase, size: int, part: str) -> bytearray:
    """Reads in pieces, so that a header which claims too much costs no memory."""
    data = bytearray()
    while len(data) < size:
        piece = stream.read(min(size - len(data), 1 << 24))
        if not piece:
            raise ValueError(f"its {part} ends after {len(data):,} of {size:,} bytes")
        data += piece
    return data
