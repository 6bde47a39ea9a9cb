"""A tree of values as a zip file: JSON for its shape, and a .npy member for each array."""

import datetime
import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shoal._checks import Array
from shoal.storage.atomic import FileName, replacing

VERSION = 1
_INDEX = "shoal.json"
# What a damaged file can raise, from the zip directory to the building of objects.
_DAMAGE = (
    zipfile.BadZipFile,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    EOFError,
    RuntimeError,
    OverflowError,
    MemoryError,
    OSError,
)


def write(path: FileName, kind: str, tree: Any, classes: Mapping[str, type]) -> None:
    """An object of one of the `classes` is kept as its attributes, under that class's tag."""
    arrays: list[Array] = []
    content = _encode(tree, {cls: tag for tag, cls in classes.items()}, arrays)
    index = json.dumps({"format": kind, "version": VERSION, "content": content}, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), index)
        for number, array in enumerate(arrays):
            with archive.open(
                zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=array.nbytes > 2**30
            ) as member:
                np.save(member, array, allow_pickle=False)


def read(path: FileName, kind: str, classes: Mapping[str, type]) -> Any:
    with open(path, "rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path} is not a {kind}")
        try:
            archive = zipfile.ZipFile(file)
            index = json.loads(_member(archive, _INDEX)) if _INDEX in archive.namelist() else {}
            if index.get("format") != kind:
                fault = f"is not a {kind}" + f", but a {index.get('format')}" * ("format" in index)
            elif index["version"] > VERSION:
                fault = (
                    f"has format version {index['version']}, newer than {VERSION}. Upgrade shoal."
                )
            else:
                return _decode(index["content"], classes, archive)
        except _DAMAGE as error:
            fault = f"is truncated or damaged: {error}"
    raise ValueError(f"{path} {fault}")


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Reading checks the CRC. Without compression, no member can outgrow the file."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _encode(value: Any, tags: dict[type, str], arrays: list[Array]) -> Any:
    def each(items: Any) -> list[Any]:
        return [_encode(item, tags, arrays) for item in items]

    if type(value) in tags:
        state = (
            value.__getstate__()
            if "__getstate__" in vars(type(value))
            else getattr(value, "__dict__", None)
        )
        state = value._asdict() if state is None else state
        return {"object": [tags[type(value)], dict(zip(state, each(state.values()), strict=True))]}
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
        case pd.Interval():
            return {"interval": each([value.left, value.right, value.closed])}
    raise ValueError(
        f"{value!r}, of type {type(value).__name__}, cannot be saved. Use text or a number."
    )


def _decode(node: Any, classes: Mapping[str, type], archive: zipfile.ZipFile) -> Any:
    def each(items: Any) -> list[Any]:
        return [_decode(item, classes, archive) for item in items]

    if not isinstance(node, dict):
        return each(node) if isinstance(node, list) else node
    ((tag, body),) = node.items()
    match tag:
        case "object":
            cls, state = classes[body[0]], dict(zip(body[1], each(body[1].values()), strict=True))
            if issubclass(cls, tuple):
                return cls(**state)
            made: Any = object.__new__(cls)
            if "__setstate__" in vars(cls):
                made.__setstate__(state)
            else:
                vars(made).update(state)
            return made
        case "objects":
            return np.fromiter(each(body[1]), object).reshape(body[0])
        case "array" | "scalar":
            array = np.lib.format.read_array(
                io.BytesIO(_member(archive, f"{body}.npy")), allow_pickle=False
            )
            return array if tag == "array" else array[()]
        case "tuple":
            return tuple(each(body))
        case "dict":
            return dict(each(body))
        case "interval":
            return pd.Interval(*each(body))
    readers: dict[str, Any] = {
        "float": float,
        "bytes": bytes.fromhex,
        "timestamp": pd.Timestamp,
        "date": datetime.date.fromisoformat,
    }
    return readers[tag](body)
