"""MNIST, from a folder or from OpenML."""

import os
import warnings
from http.client import HTTPException

import numpy as np

from shoal._checks import Array
from shoal.data.idx import read_mnist

_OPENML_ID, _N_TRAINING = 554, 60_000  # mnist_784, which lists the training images first


def load_mnist(directory: str | os.PathLike[str] | None) -> tuple[Array, Array, Array, Array]:
    """As `read_mnist`. Without a folder, scikit-learn downloads the images once, and keeps them."""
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
