"""File readers and generated problems."""

from shoal.data.font import letters
from shoal.data.idx import read_idx, read_mnist
from shoal.data.mnist import load_mnist
from shoal.data.problems import adder, multiplexer, parity

__all__ = ["adder", "letters", "load_mnist", "multiplexer", "parity", "read_idx", "read_mnist"]
