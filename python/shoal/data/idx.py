"""Reads IDX files, and the four of them in which MNIST is published."""

import gzip
import os
import zlib
from pathlib import Path

import numpy as np

from shoal._checks import Array
from shoal.readers.idx import parse_idx


def read_idx(path: str | os.PathLike[str]) -> Array:
    """Reads an IDX file, plain or gzipped. A foreign or damaged file raises ValueError.

    Args:
        path: the file. IDX is the format in which MNIST's images and labels are published.

    Returns:
        An array with the shape and the type that the file states.

    Example:
        >>> from pathlib import Path
        >>> size = Path("labels.idx").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 3, 7, 2, 1]))
        >>> read_idx("labels.idx").tolist()
        [7, 2, 1]
    """
    with open(path, "rb") as file:
        # Browsers unpack these downloads without always renaming them, so the name is no guide.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            return parse_idx(stream)
        except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path} is not a valid IDX file: {error}") from None


def read_mnist(directory: str | os.PathLike[str]) -> tuple[Array, Array, Array, Array]:
    """Training images and labels, then test images and labels, from a folder of MNIST's files.

    Each image is one float32 row, with pixels in [0, 1].
    """
    if not Path(directory).is_dir():
        raise FileNotFoundError(
            f"{directory} is not a folder; name the one with MNIST's four files"
        )
    arrays: list[Array] = []
    for part in ("train", "t10k"):
        images_path = _find(Path(directory), f"{part}-images", "idx3-ubyte")
        labels_path = _find(Path(directory), f"{part}-labels", "idx1-ubyte")
        images, labels = read_idx(images_path), read_idx(labels_path)
        if images.ndim != 3 or images.dtype != np.uint8 or images.size == 0:
            raise ValueError(
                f"{images_path} must hold byte images, not {images.dtype} {images.shape}"
            )
        if labels.shape != images.shape[:1]:
            raise ValueError(
                f"{labels_path} must hold {len(images):,} labels, but has shape {labels.shape}"
            )
        rows = images.reshape(len(images), -1)
        if arrays and rows.shape[1] != arrays[0].shape[1]:
            raise ValueError(f"the images in {images_path} differ in size from the training images")
        arrays += [rows / np.float32(255), labels]
    return arrays[0], arrays[1], arrays[2], arrays[3]


def _find(directory: Path, stem: str, kind: str) -> Path:
    files = {path.name.lower(): path for path in directory.iterdir() if path.is_file()}
    for name in (f"{stem}{joint}{kind}{ending}" for joint in "-." for ending in ("", ".gz")):
        if name in files:
            return files[name]
    raise FileNotFoundError(f"{directory} has no {stem}-{kind} or {stem}-{kind}.gz")
