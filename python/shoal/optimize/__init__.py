"""Optimisers. They know no model: an objective is one call, parameters -> (loss, gradient)."""

from shoal.optimize.history import Result, Step
from shoal.optimize.lbfgs import minimize

__all__ = ["Result", "Step", "minimize"]
