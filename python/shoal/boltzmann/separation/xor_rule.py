"""Torii's rule for choosing hidden units.

An XOR quadruple is two rows with output 1 and two with output 0 whose inputs have the same sum. No
threshold unit gets all four right. A hidden unit that is on for one row alone breaks every
quadruple that holds that row, so the rule takes the row in most of them, until none is left.
"""

import numpy as np
from scipy.sparse import csr_array

from shoal._checks import Array

# Every pair of rows is listed for every output.
MOST_PAIRS = 2**24
_DIGITS_PER_KEY = 24  # 3^24 * MOST_PAIRS fits an int64


def choose_rows(inputs: Array, outputs: Array) -> list[int]:
    """The rows that get a hidden unit, from boolean matrices with distinct input rows."""
    n_rows = len(inputs)
    pairs, buckets = _list_pairs(inputs, outputs)
    sizes = np.bincount(buckets, minlength=2)
    numbers, marks = np.arange(len(pairs)), np.ones(2 * len(pairs), bool)
    in_bucket = csr_array((marks[::2], (buckets, numbers)), shape=(len(sizes), len(pairs)))
    with_row = csr_array((marks, (pairs.ravel(), numbers.repeat(2))), shape=(n_rows, len(pairs)))

    def tally(some: Array, amounts: Array) -> Array:
        return np.bincount(pairs[some].ravel(), amounts.repeat(2), n_rows).astype(np.int64)

    counts = tally(numbers, sizes[buckets ^ 1])
    alive = np.ones(len(pairs), bool)
    chosen = []
    while counts.any():
        row = int(counts.argmax())
        chosen.append(row)
        broken = with_row[[row]].indices
        broken = broken[alive[broken]]
        alive[broken] = False
        # Rows are distinct, so no two of these pairs share a bucket.
        opposite = in_bucket[buckets[broken] ^ 1].indices
        opposite = opposite[alive[opposite]]
        counts -= tally(broken, sizes[buckets[broken] ^ 1]) + tally(
            opposite, np.ones(len(opposite))
        )
        sizes[buckets[broken]] -= 1
    return chosen


def find_quadruple(inputs: Array, output: Array) -> list[int]:
    """The four rows of one XOR quadruple, or none."""
    pairs, buckets = _list_pairs(inputs, output[:, None])
    return [*pairs[0], *pairs[np.argmax(buckets == buckets[0] ^ 1)]] if len(pairs) else []


def _list_pairs(inputs: Array, outputs: Array) -> tuple[Array, Array]:
    """Pairs of rows that agree on an output and are in some quadruple, and a bucket for each.

    Any pair of bucket k forms a quadruple with any pair of bucket k ^ 1.
    """
    n_rows, n_outputs = outputs.shape
    if n_outputs * n_rows * (n_rows - 1) // 2 > MOST_PAIRS:
        raise ValueError(
            f"X has too many distinct rows for the xor rule: {n_rows:,} rows and {n_outputs} "
            f"outputs make more than {MOST_PAIRS:,} pairs"
        )
    first, second = np.triu_indices(n_rows, 1)
    pair, keys = np.nonzero(outputs[first] == outputs[second])
    first, second = first[pair], second[pair]
    side = outputs[first, keys]
    for start in range(0, inputs.shape[1], _DIGITS_PER_KEY):
        # In base 3, adding two rows carries nothing.
        digits = inputs[:, start : start + _DIGITS_PER_KEY]
        codes = digits @ 3 ** np.arange(digits.shape[1])
        keys = keys * 3 ** digits.shape[1] + codes[first] + codes[second]
        keys = np.unique(keys, return_inverse=True)[1]
    buckets = 2 * keys + side
    opposed = np.bincount(buckets, minlength=2 * keys.max(initial=0) + 2)[buckets ^ 1] > 0
    return np.column_stack([first[opposed], second[opposed]]), buckets[opposed]
