import numpy as np


def finite_differences(function, x, step=1e-6):
    """Central differences, with the last axis running over the entries of x."""
    slopes = [(function(x + e) - function(x - e)) / (2 * step) for e in step * np.eye(len(x))]
    return np.stack(slopes, axis=-1)
