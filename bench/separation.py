"""The hidden units that each method of `separate` needs, and the time of a default fit."""

import time

import numpy as np

from shoal import BoltzmannClassifier, separate
from shoal.data import adder, multiplexer, parity
from timing import describe_machine


def main() -> None:
    describe_machine("scipy")
    rng, counts = np.random.default_rng(0), parity(8)[0].sum(axis=1)
    tables = {
        "8-bit parity": parity(8),
        "12-bit parity": parity(12),
        "count of 8, a multiple of 3": (parity(8)[0], counts % 3 == 0),
        "4-bit adder": adder(4),
        "6-input multiplexer": multiplexer(2),
        "random, 8 inputs": (parity(8)[0], rng.integers(2, size=2**8)),
        "random, 9 inputs": (parity(9)[0], rng.integers(2, size=2**9)),
    }
    for name, (X, y) in tables.items():
        start = time.perf_counter()
        n_hidden = separate(X, y).hidden.shape[1]
        searched = time.perf_counter()
        model = BoltzmannClassifier().fit(X, y)
        fitted = time.perf_counter()
        by_rule = separate(X, y, "xor").hidden.shape[1] if len(X) <= 512 else "-"
        print(
            f"{name:<28} XOR rule {by_rule:>3}  cascade {n_hidden:>2} in {searched - start:5.2f} s"
            f"  search and fit {fitted - searched:5.2f} s, {model.score(X, y):.0%} right",
            flush=True,
        )


if __name__ == "__main__":
    main()
