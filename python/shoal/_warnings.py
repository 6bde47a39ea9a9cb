"""Warnings that point at the user's line."""

import inspect
import warnings


def warn(message: str, category: type[Warning] | None = None) -> None:
    """Issues scikit-learn's ConvergenceWarning, unless another category is given."""
    if category is None:
        from sklearn.exceptions import ConvergenceWarning

        category = ConvergenceWarning
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("shoal."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
