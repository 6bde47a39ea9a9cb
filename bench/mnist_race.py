"""FAST_MNIST against a 784-512-10 network in PyTorch: one thread, from arrays to 1.84% error.

The peer's batch size and rate are those with the least validation error after two epochs. It then
gets the fewest epochs whose mean test error over three seeds is at most 1.84%.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
from functools import partial
from itertools import count, product

import numpy as np

import rectifier
from shoal import FourierClassifier, recipes
from shoal.data import read_mnist
from timing import describe_machine, time_rounds

TARGET, SEEDS = 0.0184, range(3)


def main(folder: str) -> None:
    describe_machine("torch")
    X, y, X_test, y_test = read_mnist(folder)

    def validation_error(choice: dict[str, float]) -> float:
        model = rectifier.train(X[:-10_000], y[:-10_000], [512], epochs=2, seed=0, **choice)
        return rectifier.error(model, X[-10_000:], y[-10_000:])

    grid = product((128, 256, 512), (0.005, 0.01, 0.02))
    choice = min(({"batch_size": b, "rate": r} for b, r in grid), key=validation_error)
    for epochs in count(1):
        peer = partial(rectifier.train, X, y, [512], epochs=epochs, **choice)
        errors = [rectifier.error(peer(seed=seed), X_test, y_test) for seed in SEEDS]
        print(f"PyTorch, {choice}, {epochs} epochs:", *(f"{e:.2%}" for e in errors), flush=True)
        if np.mean(errors) <= TARGET:
            break

    def ours(seed: int = 0) -> FourierClassifier:
        return FourierClassifier(**recipes.FAST_MNIST, random_state=seed, n_threads=1).fit(X, y)

    print("shoal:", *(f"{1 - ours(seed).score(X_test, y_test):.2%}" for seed in SEEDS))
    mine, theirs = time_rounds({"shoal": ours, "peer": partial(peer, seed=0)}, 7).values()
    print(
        f"{np.median(mine):.2f} s against {np.median(theirs):.2f} s: "
        f"{np.median(theirs / mine):.1f}x"
    )


if __name__ == "__main__":
    main(sys.argv[1])
