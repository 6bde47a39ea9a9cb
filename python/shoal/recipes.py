"""`FourierClassifier` arguments for MNIST's 60,000 training rows, with pixels in [0, 1].

Each was chosen on the last 10,000 of those rows. None uses the order of the pixels. Penalties weigh
against the summed loss, so scale them with the number of rows. docs/mnist.md has the results.

Examples
--------
>>> from shoal import FourierClassifier, recipes
>>> model = FourierClassifier(**recipes.FAST_MNIST)
>>> model.solver, model.max_iter
('adam', 2)
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shoal._checks import Arguments

# The method as Kubosawa et al. print it: L-BFGS, and a penalty on the frequencies alone. That has
# no optimum and overfits, so the fit is cut short, with the usual warning about max_iter.
PAPER_MNIST: "Arguments" = {
    "n_units": 10,
    "n_elements": 15,
    "scale": None,
    "init": "quadratic",
    "frequency_penalty": 18.0,
    "amplitude_penalty": 0.0,
    "max_iter": 75,
}

# The paper's network on raw pixels, trained with a margin.
MARGIN_MNIST: "Arguments" = {
    "n_units": 10,
    "n_elements": 15,
    "scale": None,
    "solver": "adam",
    "frequency_penalty": 18.0,
    "amplitude_penalty": 1.8,
    "margin": 0.7,
    "max_iter": 30,
}

# The least time to the paper's error.
FAST_MNIST: "Arguments" = {
    "n_units": 32,
    "n_elements": 10,
    "scale": None,
    "solver": "adam",
    "n_components": 48,
    "frequency_penalty": 1.8,
    "amplitude_penalty": 0.6,
    "margin": 0.35,
    "learning_rate": 0.025,
    "max_iter": 2,
}

# The least error within the paper's 118,010 parameters.
BEST_MNIST: "Arguments" = {
    "n_units": 20,
    "n_elements": 55,
    "scale": None,
    "solver": "adam",
    "n_components": 61,
    "frequency_penalty": 5.0,
    "amplitude_penalty": 0.6,
    "noise": 0.1,
    "neighbour_noise": 0.8,
    "margin": 0.65,
    "learning_rate": 0.008,
    "max_iter": 400,
}
