"""Reads an IDX file from a path."""

import gzip
import os
import zlib

from shoal._checks import Array
from shoal.readers.idx import parse_idx


def read_idx(path: str | os.PathLike[str]) -> Array:
    """Reads an IDX file, the format in which MNIST's images and labels are published.

    Parameters
    ----------
    path : str or path-like
        The file, which may be gzipped.

    Returns
    -------
    ndarray
        With the shape and the type that the file states.

    Raises
    ------
    ValueError
        If the file is damaged, or is not in this format.
    OSError
        If it cannot be opened.

    Examples
    --------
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
