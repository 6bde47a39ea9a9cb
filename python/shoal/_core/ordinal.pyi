from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "MOST_LEVELS",
    "NEVER",
    "Conditionals",
    "Model",
    "NewtonPlan",
    "Path",
    "Scores",
    "anneal",
    "minimise",
    "sum_missing",
]

class Model:
    def __init__(
        self,
        thresholds: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
        couplings: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
    ) -> None: ...

class Scores:
    def __init__(
        self,
        centres: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        spacing: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class Path:
    def __init__(
        self,
        base: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
        betas: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        seed: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...

class NewtonPlan:
    def __init__(
        self,
        l2: typing.SupportsFloat | typing.SupportsIndex,
        l1: typing.SupportsFloat | typing.SupportsIndex,
        support: typing.Annotated[numpy.typing.ArrayLike, numpy.bool, "[m, n]"],
        max_iter: typing.SupportsInt | typing.SupportsIndex,
        tol: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class Conditionals:
    def __init__(
        self,
        rows: typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.c_contiguous"],
        counts: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        scores: Scores,
    ) -> None: ...
    def expand(
        self,
        model: Model,
        with_curvature: bool,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> tuple[
        float,
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    ]: ...
    def minimise(
        self,
        start: Model,
        total: typing.SupportsFloat | typing.SupportsIndex,
        plan: NewtonPlan,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> tuple[
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
        float,
        str,
        int,
        int,
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    ]: ...

def anneal(
    model: Model,
    scores: Scores,
    path: Path,
    rows: typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.c_contiguous"],
    states: typing.Annotated[
        numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"]: ...
def minimise(
    expand: collections.abc.Callable,
    start: Model,
    total: typing.SupportsFloat | typing.SupportsIndex,
    plan: NewtonPlan,
) -> tuple[
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    float,
    str,
    int,
    int,
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
]: ...
def sum_missing(
    model: Model,
    scores: Scores,
    rows: typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.c_contiguous"],
    counts: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
]: ...

MOST_LEVELS: int = 21
NEVER: float = -1000000.0
