"""Generated truth tables."""

import numpy as np

from shoal._checks import Array, check_integer


def parity(n_bits: int) -> tuple[Array, Array]:
    """The truth table of parity.

    Parameters
    ----------
    n_bits : int
        The number of inputs, from 1 to 20.

    Returns
    -------
    X : ndarray of shape (2**n_bits, n_bits)
        Every row of 0/1 inputs, in counting order.
    y : ndarray of shape (2**n_bits,)
        1 where an odd number of inputs are 1, and else 0.

    Raises
    ------
    ValueError
        If `n_bits` is not an integer in that range.
    """
    n_bits = check_integer("n_bits", n_bits, 1, 20)
    X = _digits(np.arange(2**n_bits), n_bits)
    return X, X.sum(axis=1) % 2


def adder(n_bits: int) -> tuple[Array, Array]:
    """The truth table of the sum of two binary numbers.

    Parameters
    ----------
    n_bits : int
        The digits of each number, from 1 to 10.

    Returns
    -------
    X : ndarray of shape (4**n_bits, 2 * n_bits)
        The digits of one number and then of the other, highest first.
    Y : ndarray of shape (4**n_bits, n_bits + 1)
        The digits of their sum, highest first.

    Raises
    ------
    ValueError
        If `n_bits` is not an integer in that range.
    """
    n_bits = check_integer("n_bits", n_bits, 1, 10)
    both = np.arange(4**n_bits)
    return _digits(both, 2 * n_bits), _digits(np.add(*np.divmod(both, 2**n_bits)), n_bits + 1)


def multiplexer(n_address_bits: int) -> tuple[Array, Array]:
    """The truth table of a multiplexer, whose address picks one of its data bits.

    Parameters
    ----------
    n_address_bits : int
        From 1 to 4. There are 2**n_address_bits data bits.

    Returns
    -------
    X : ndarray of shape (2**n_inputs, n_inputs)
        Every row of 0/1 inputs, in counting order: the address, and then the data bits.
    y : ndarray of shape (2**n_inputs,)
        The data bit that the address picks.

    Raises
    ------
    ValueError
        If `n_address_bits` is not an integer in that range.
    """
    n_address_bits = check_integer("n_address_bits", n_address_bits, 1, 4)
    n_data = 2**n_address_bits
    rows = np.arange(n_data * 2**n_data)
    X = _digits(rows, n_address_bits + n_data)
    return X, X[rows, n_address_bits + (rows >> n_data)]


def _digits(numbers: Array, n_bits: int) -> Array:
    return numbers[:, None] >> np.arange(n_bits)[::-1] & 1
