"""A tree of plain values as a zip file: JSON for its shape, and a .npy member for each array."""

import datetime
import decimal
import io
import json
import math
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from shoal._atomic import FileName, replacing
from shoal._checks import Array

VERSION = 4
# Format 1 stored objects. They are read as dictionaries, with the class's tag under this key.
TAG = "__tag__"
_INDEX = "shoal.json"
# What a damaged file can raise, from the zip directory to the building of a model.
_DAMAGE = (
    zipfile.BadZipFile,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    EOFError,
    RuntimeError,
    ArithmeticError,
    MemoryError,
    OSError,
)


class Contents(NamedTuple):
    version: int
    content: Any


def write(path: FileName, kind: str, tree: object) -> None:
    """Writes the tree. docs/format.md lists the values it may hold; others raise ValueError."""
    arrays: list[Array] = []
    content = _encode(tree, arrays)
    index = json.dumps({"format": kind, "version": VERSION, "content": content}, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), index)
        for number, array in enumerate(arrays):
            entry = zipfile.ZipInfo(f"{number}.npy")
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as member:
                np.save(member, array, allow_pickle=False)


def read(path: FileName, kind: str) -> Contents:
    """The file's tree. Raises ValueError if it is damaged, too new, or not of this kind."""
    with open(path, "rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path} is not a {kind}")
        with reporting_damage(path):
            archive = zipfile.ZipFile(file)
            index = json.loads(_member(archive, _INDEX)) if _INDEX in archive.namelist() else {}
            found = index.get("format")
            if found == kind and index["version"] <= VERSION:
                return Contents(index["version"], _decode(index["content"], archive))
    if found is None:
        raise ValueError(f"{path} is not a {kind}")
    if found != kind:
        raise ValueError(f"{path} is not a {kind}, but a {found}")
    raise ValueError(
        f"{path} has format version {index['version']}, newer than {VERSION}. Upgrade shoal."
    )


@contextmanager
def reporting_damage(path: FileName) -> Iterator[None]:
    """Turns whatever goes wrong with a file's content into one ValueError."""
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"{path} is truncated or damaged: {error}") from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member's bytes, checked by its CRC. A compressed one could be huge, and is refused."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _encode(value: object, arrays: list[Array]) -> object:
    """The value as JSON. Its arrays are appended to `arrays`, and named by their place there."""

    def each(items: Iterable[object]) -> list[object]:
        return [_encode(item, arrays) for item in items]

    match value:
        case np.ndarray() if value.dtype.kind in "OT":
            return {"objects": [value.shape, each(value.ravel().tolist())]}
        case float() if math.isfinite(value):
            return float(value)
        case float():
            return {"float": repr(float(value))}
        case None | bool() | int() | str():
            return value
        case np.ndarray() | np.generic():
            arrays.append(np.asarray(value))
            return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
        case list():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case dict():
            return {"dict": [each(pair) for pair in value.items()]}
        case bytes():
            return {"bytes": value.hex()}
        case datetime.datetime():
            return {"timestamp": value.isoformat()}
        case datetime.date():
            return {"date": value.isoformat()}
        case datetime.time():
            return {"time": value.isoformat()}
        case datetime.timedelta():
            return {"duration": str(value)}
        case uuid.UUID():
            return {"uuid": value.hex}
        case decimal.Decimal():
            return {"decimal": str(value)}
    import pandas as pd  # Checkpoints never come this far, and pandas is slow to import.

    if isinstance(value, pd.Period):
        return {"period": [value.ordinal, value.freqstr]}
    if isinstance(value, pd.Interval):
        return {"interval": each([value.left, value.right, value.closed])}
    raise ValueError(
        f"{value!r}, of type {type(value).__name__}, cannot be saved. Use text or a number."
    )


def _decode(node: Any, archive: zipfile.ZipFile) -> Any:
    def each(items: Iterable[object]) -> list[Any]:
        return [_decode(item, archive) for item in items]

    if isinstance(node, list):
        return each(node)
    if not isinstance(node, dict):
        return node
    ((key, body),) = node.items()
    match key:
        case "object":
            tag, attributes = body
            return {TAG: tag, **dict(zip(attributes, each(attributes.values()), strict=True))}
        case "objects":
            shape, items = body
            return np.fromiter(each(items), object).reshape(shape)
        case "array" | "scalar":
            member = io.BytesIO(_member(archive, f"{body}.npy"))
            array = np.lib.format.read_array(member, allow_pickle=False)
            return array if key == "array" else array[()]
        case "tuple":
            return tuple(each(body))
        case "dict":
            return dict(each(body))
        case "float":
            return float(body)
        case "bytes":
            return bytes.fromhex(body)
        case "date":
            return datetime.date.fromisoformat(body)
        case "time":
            return datetime.time.fromisoformat(body)
        case "uuid":
            return uuid.UUID(body)
        case "decimal":
            return decimal.Decimal(body)
    import pandas as pd

    if key == "timestamp":
        return pd.Timestamp(body)
    if key == "duration":
        return pd.Timedelta(body)
    if key == "period":
        return pd.Period(ordinal=body[0], freq=body[1])
    if key == "interval":
        return pd.Interval(*each(body))
    raise ValueError(f"{key!r} is no kind of value")
