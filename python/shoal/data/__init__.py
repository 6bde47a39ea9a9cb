"""Data to try the models on: MNIST, truth tables and a small font."""

from shoal.data.font import letters
from shoal.data.idx import read_idx
from shoal.data.mnist import load_mnist, read_mnist
from shoal.data.problems import adder, multiplexer, parity

__all__ = ["adder", "letters", "load_mnist", "multiplexer", "parity", "read_idx", "read_mnist"]
