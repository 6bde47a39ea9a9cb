"""Generated truth tables."""

import numpy as np

from shoal._checks import Array, check_integer


def parity(n_bits: int) -> tuple[Array, Array]:
    """Every row of `n_bits` 0/1 inputs in counting order, and whether it has an odd number on."""
    n_bits = check_integer("n_bits", n_bits, 1, 20)
    X = np.arange(2**n_bits)[:, None] >> np.arange(n_bits)[::-1] & 1
    return X, X.sum(axis=1) % 2
