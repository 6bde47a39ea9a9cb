"""Warnings that point at the user's line."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("shoal."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_unconverged(message: str) -> None:
    """Issues scikit-learn's ConvergenceWarning. Its import is slow, and waits until then."""
    from sklearn.exceptions import ConvergenceWarning

    warn(message, ConvergenceWarning)
