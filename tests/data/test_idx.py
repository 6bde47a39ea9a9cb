import gzip
import struct

import numpy as np
import pytest
from sklearn.datasets import load_digits

from shoal import read_idx
from shoal.data import read_mnist

BYTES = bytes([0, 0, 8, 2, 0, 0, 0, 2, 0, 0, 0, 3, 1, 2, 3, 4, 5, 255])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["file", "file.gz"])
def test_reads_plain_and_gzipped_files_whatever_their_names(tmp_path, pack, name):
    (tmp_path / name).write_bytes(pack(BYTES))
    array = read_idx(tmp_path / name)
    assert array.tolist() == [[1, 2, 3], [4, 5, 255]]
    assert array.flags.writeable


@pytest.mark.parametrize(("code", "letter"), [(9, "b"), (11, "h"), (12, "i"), (13, "f"), (14, "d")])
def test_every_type(tmp_path, code, letter):
    (tmp_path / "file").write_bytes(struct.pack(f">HBBI2{letter}", 0, code, 1, 2, -100, 7))
    array = read_idx(tmp_path / "file")
    assert (array.tolist(), array.dtype) == ([-100, 7], np.dtype(letter))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "header ends after 0 of 4"),
        (b"<html></html>", "does not start with an IDX header"),
        (BYTES[:-1], "data ends after 5 of 6"),
        (BYTES + b"\0", "more data than its shape"),
        (BYTES[:4] + b"\xff" * 8, "data ends after 0 of"),
        (gzip.compress(BYTES)[:-10], "ended before"),
        (gzip.compress(BYTES)[:-8] + bytes(8), "CRC check failed"),
    ],
    ids=range(7),
)
def test_damage_is_named(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=f"file is not a valid IDX file: .*{message}"):
        read_idx(tmp_path / "file")


def test_mnist_under_its_other_names(small_mnist):
    packed = small_mnist / "train-images-idx3-ubyte.gz"
    (small_mnist / "Train-Images.idx3-ubyte").write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    X, y, X_test, y_test = read_mnist(small_mnist)
    digits = load_digits()
    np.testing.assert_allclose(np.r_[X, X_test], digits.data * 15 / 255, rtol=1e-6)
    np.testing.assert_array_equal(np.r_[y, y_test], digits.target)


def test_mnist_with_wrong_or_missing_files(small_mnist):
    (small_mnist / "t10k-labels-idx1-ubyte.gz").replace(small_mnist / "train-labels-idx1-ubyte.gz")
    with pytest.raises(ValueError, match="must hold 1,500 labels"):
        read_mnist(small_mnist)
    with pytest.raises(FileNotFoundError, match="has no train-images-idx3-ubyte"):
        read_mnist(small_mnist.parent)
