"""Each recipe's test error with a few seeds, and what each ingredient of BEST_MNIST adds.

Usage: mnist_recipes.py MNIST_FOLDER [THREADS]
"""

import sys

import numpy as np

from shoal.data import read_mnist
from shoal.reproduce import mnist
from timing import describe_machine

# Each is a change to the one before. They are scored on validation rows, after 50 epochs.
STEPS = {
    "10 x 15 on raw pixels, no penalty": {"n_units": 10, "n_elements": 15, "n_components": None}
    | dict.fromkeys(("frequency_penalty", "amplitude_penalty", "noise", "margin"), 0)
    | {"neighbour_noise": 0, "learning_rate": 0.01},
    "20 x 55 on 61 components": {"n_units": 20, "n_elements": 55, "n_components": 61},
    "frequency penalty": {"frequency_penalty": 5},
    "amplitude penalty": {"amplitude_penalty": 0.5},
    "noise": {"noise": 0.2},
    "margin in place of noise": {"noise": 0, "margin": 0.7},
    "both": {"noise": 0.2},
    "half the noise, and noise along neighbours": {"noise": 0.1, "neighbour_noise": 0.8},
}


def main(folder: str, n_threads: str = "1") -> None:
    describe_machine()
    images = X, y, _, _ = read_mnist(folder)

    def report(
        name: str, images: mnist.Images, recipe: str, seeds: range, **settings: object
    ) -> None:
        settings["n_threads"] = int(n_threads)
        runs = [mnist.run(images, recipe, random_state=s, **settings) for s in seeds]
        errors, seconds = [run.test_error for run in runs], np.median([run.seconds for run in runs])
        print(
            f"{name}: {np.mean(errors):.3%} from", *(f"{error:.2%}" for error in errors), end="; "
        )
        print(f"{runs[0].model.n_parameters_:,} parameters, {seconds:.1f} s", flush=True)

    for recipe in reversed(mnist.RECIPES):
        report(recipe, images, recipe, range(10, 15) if recipe == "paper" else range(3))
    settings, split = {"max_iter": 50}, (X[:-10_000], y[:-10_000], X[-10_000:], y[-10_000:])
    for name, change in STEPS.items():
        settings |= change
        report(name, split, "best", range(2), **settings)


if __name__ == "__main__":
    main(*sys.argv[1:])
