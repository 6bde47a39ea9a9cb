"""File readers and generated problems."""

from shoal.data.idx import read_idx, read_mnist
from shoal.data.problems import parity

__all__ = ["parity", "read_idx", "read_mnist"]
