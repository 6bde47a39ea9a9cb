"""Generated truth tables."""

import numpy as np

from shoal._checks import Array, check_integer


def parity(n_bits: int) -> tuple[Array, Array]:
    """Every row of `n_bits` 0/1 inputs in counting order, and whether it has an odd number on."""
    n_bits = check_integer("n_bits", n_bits, 1, 20)
    X = _digits(np.arange(2**n_bits), n_bits)
    return X, X.sum(axis=1) % 2


def adder(n_bits: int) -> tuple[Array, Array]:
    """The digits of every two numbers of `n_bits`, and those of their sum. Highest first."""
    n_bits = check_integer("n_bits", n_bits, 1, 10)
    both = np.arange(4**n_bits)
    return _digits(both, 2 * n_bits), _digits(np.add(*np.divmod(both, 2**n_bits)), n_bits + 1)


def multiplexer(n_address_bits: int) -> tuple[Array, Array]:
    """Every address followed by every row of data bits, and the bit that the address picks."""
    n_address_bits = check_integer("n_address_bits", n_address_bits, 1, 4)
    n_data = 2**n_address_bits
    rows = np.arange(n_data * 2**n_data)
    X = _digits(rows, n_address_bits + n_data)
    return X, X[rows, n_address_bits + (rows >> n_data)]


def _digits(numbers: Array, n_bits: int) -> Array:
    return numbers[:, None] >> np.arange(n_bits)[::-1] & 1
