"""MNIST, from a folder or from OpenML."""

import os
import warnings
from http.client import HTTPException
from pathlib import Path

import numpy as np

from shoal._checks import Array
from shoal.data.idx import read_idx

_OPENML_ID, _N_TRAINING = 554, 60_000  # mnist_784, which lists the training images first


def load_mnist(directory: str | os.PathLike[str] | None) -> tuple[Array, Array, Array, Array]:
    """MNIST, from a folder or else from OpenML.

    Parameters
    ----------
    directory : str, path-like or None
        A folder for `read_mnist`. With None, scikit-learn downloads the images and caches them.

    Returns
    -------
    X_train, y_train, X_test, y_test : ndarray
        As `read_mnist` gives them.

    Raises
    ------
    OSError
        If the download fails, or the folder lacks a file.
    ValueError
        If a file in the folder is damaged.
    """
    if directory is not None:
        return read_mnist(directory)
    from sklearn.datasets import fetch_openml

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A network error")
            X, y = fetch_openml(data_id=_OPENML_ID, return_X_y=True, as_frame=False, n_retries=1)
    except (OSError, HTTPException, ValueError) as error:
        raise OSError(
            f"MNIST could not be fetched from OpenML ({error}). Put its four IDX files in a "
            "folder, and pass --data FOLDER."
        ) from None
    X, y = X.astype(np.float32) / np.float32(255), y.astype(np.uint8)
    return X[:_N_TRAINING], y[:_N_TRAINING], X[_N_TRAINING:], y[_N_TRAINING:]


def read_mnist(directory: str | os.PathLike[str]) -> tuple[Array, Array, Array, Array]:
    """Reads the four IDX files in which MNIST is published.

    Parameters
    ----------
    directory : str or path-like
        Their folder. They have their published names, and may be gzipped.

    Returns
    -------
    X_train : ndarray of float32, of shape (n_images, n_pixels)
        A row for each training image, with pixels from 0 to 1.
    y_train : ndarray of shape (n_images,)
        Their labels.
    X_test, y_test : ndarray
        The same for the test images.

    Raises
    ------
    FileNotFoundError
        If the folder or one of the files is missing.
    ValueError
        If a file is damaged, or the files do not match each other.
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
