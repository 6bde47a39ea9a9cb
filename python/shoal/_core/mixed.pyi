from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "NEVER",
    "Conditionals",
    "Curvature",
    "Layout",
    "Model",
    "NewtonPlan",
    "Penalty",
    "advance",
    "edge_gains",
    "minimise",
    "pair_covariances",
]

class Layout:
    def __init__(
        self,
        widths: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        n_levels: typing.Annotated[numpy.typing.NDArray[numpy.int64], "[m, 1]"],
        n_nodes: typing.SupportsInt | typing.SupportsIndex,
        scores: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
    ) -> None: ...

class Model:
    def __init__(
        self,
        thresholds: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
        couplings: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
    ) -> None: ...

class Penalty:
    def __init__(
        self,
        l2: typing.SupportsFloat | typing.SupportsIndex,
        l1: typing.SupportsFloat | typing.SupportsIndex,
        support: typing.Annotated[numpy.typing.ArrayLike, numpy.bool, "[m, n]"],
    ) -> None: ...

class NewtonPlan:
    def __init__(
        self,
        penalty: Penalty,
        max_iter: typing.SupportsInt | typing.SupportsIndex,
        tol: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class Curvature:
    def __init__(self) -> None: ...

class Conditionals:
    @typing.overload
    def __init__(
        self,
        rows: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"],
        counts: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        layout: Layout,
    ) -> None: ...
    @typing.overload
    def __init__(
        self,
        rows: typing.Annotated[numpy.typing.NDArray[numpy.int8], "[m, n]", "flags.c_contiguous"],
        counts: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        layout: Layout,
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
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    ]: ...
    def minimise(
        self,
        start: Model,
        total: typing.SupportsFloat | typing.SupportsIndex,
        plan: NewtonPlan,
        curvature: Curvature,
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
    def moments(
        self, model: Model
    ) -> tuple[
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
        typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    ]: ...

def advance(
    layout: Layout,
    model: Model,
    rows: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"],
    states: typing.Annotated[
        numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.writeable", "flags.c_contiguous"
    ],
    n_sweeps: typing.SupportsInt | typing.SupportsIndex,
    seed: typing.SupportsInt | typing.SupportsIndex,
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> None: ...
def edge_gains(
    layout: Layout, at: Model, expansion: tuple
) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
def minimise(
    expand: collections.abc.Callable,
    layout: Layout,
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
def pair_covariances(
    layout: Layout,
    model: Model,
    statistics: typing.Annotated[
        numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
    ],
    rests: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"],
    counts: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    n_threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
    typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"],
]: ...

NEVER: float = -1000000.0
