from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = ["Model", "Path", "Scores", "anneal", "sum_missing"]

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
