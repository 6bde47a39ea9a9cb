"""Argument checks. Each error names the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
# A fitted model, or a part of one, as plain names, numbers, text and arrays. See docs/format.md.
State: TypeAlias = dict[str, Any]
# An estimator's arguments by name, as `get_params` gives them, before they are checked.
Arguments: TypeAlias = dict[str, Any]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def check_integer(name: str, value: object, least: int, most: int = 2**62) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{name} must be an integer, not {value!r}")
    number = int(value)
    if not least <= number <= most:
        bound = f"at least {least:,}" if number < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {bound}, not {number:,}")
    return number


def check_number(
    name: str, value: object, *, positive: bool = False, most: float = math.inf
) -> float:
    """A finite number that is not negative, or is `positive`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not 0 <= number < math.inf or (positive and number == 0):
        bound = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be a finite number {bound}, not {value!r}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:g}, not {value!r}")
    return number


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    value = value.item() if isinstance(value, np.generic) else value
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def check_finite(name: str, values: ArrayLike) -> Array:
    """`values` as a float64 array, which may share their memory."""
    try:
        if hasattr(values, "toarray"):
            raise TypeError("it is sparse, so pass its .toarray()")
        array = np.asarray(values)
        if array.dtype.kind not in "biufO" or np.ma.is_masked(values):
            raise TypeError(
                f"it holds {'masked' if np.ma.is_masked(values) else array.dtype} values"
            )
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    refuse_entries(name, array, ~np.isfinite(array), "be finite")
    return array


def refuse_entries(name: str, array: Array, wrong: Array, rule: str) -> None:
    """Raises an error that shows the first entry marked `wrong`, if there is one."""
    if wrong.any():
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        entry = f"{name}[{', '.join(map(str, place))}]" if place else "it"
        raise ValueError(f"{name} must {rule}, but {entry} is {array[place]:.15g}")


def check_coverage(coverage: float) -> float:
    if check_number("coverage", coverage, positive=True) >= 1:
        raise ValueError(f"coverage must be under 1, not {coverage}")
    return float(coverage)


def check_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = check_finite("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), not {weights.shape}")
    refuse_entries("sample_weight", weights, weights < 0, "not be negative")
    if not weights.any():
        raise ValueError("sample_weight must have a non-zero weight, but all are zero")
    return weights


def check_random_state(random_state: Seed) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(check_integer("random_state", random_state, 0, 2**128))
