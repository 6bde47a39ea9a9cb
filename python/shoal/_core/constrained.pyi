from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = ["BATCH_MOVES", "Chains", "Groups", "Objective", "Problem", "Rows", "Sparse"]

class Sparse:
    def __init__(
        self,
        starts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64, "[m, 1]"],
        columns: typing.Annotated[numpy.typing.ArrayLike, numpy.int32, "[m, 1]"],
        values: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
    ) -> None: ...

class Objective:
    def __init__(
        self,
        linear: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        squares: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        couplings: Sparse,
    ) -> None: ...

class Groups:
    def __init__(
        self,
        starts: typing.Annotated[numpy.typing.ArrayLike, numpy.int32, "[m, 1]"],
        counts: typing.Annotated[numpy.typing.ArrayLike, numpy.int32, "[m, 1]"],
        blocks: typing.Annotated[numpy.typing.ArrayLike, numpy.int32, "[m, 1]"],
        is_permutation: typing.Annotated[numpy.typing.ArrayLike, numpy.int32, "[m, 1]"],
        labels: typing.Annotated[numpy.typing.ArrayLike, numpy.int32, "[m, 1]"],
    ) -> None: ...

class Rows:
    def __init__(
        self,
        lows: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        highs: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        tolerances: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        powers: typing.Annotated[numpy.typing.ArrayLike, numpy.int32, "[m, 1]"],
        costs: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        by_variable: Sparse,
        by_row: Sparse,
        products: Sparse,
        product_rows: typing.Annotated[numpy.typing.ArrayLike, numpy.int32, "[m, 1]"],
        product_entries: typing.Annotated[numpy.typing.ArrayLike, numpy.int64, "[m, 1]"],
    ) -> None: ...

class Problem:
    def __init__(
        self,
        lower: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        upper: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, 1]"],
        objective: Objective,
        groups: Groups,
        conflicts: Sparse,
        rows: Rows,
    ) -> None: ...

class Chains:
    @typing.overload
    def __init__(
        self, problem: Problem, seed: typing.SupportsInt | typing.SupportsIndex
    ) -> None: ...
    @typing.overload
    def __init__(
        self,
        distances: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
        seed: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...
    def run(
        self,
        n_batches: typing.SupportsInt | typing.SupportsIndex,
        acceptances: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
        agility: typing.SupportsFloat | typing.SupportsIndex,
        weight_rate: typing.SupportsFloat | typing.SupportsIndex,
        n_threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> None: ...
    def scores(self) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def start(
        self,
        states: typing.Annotated[
            numpy.typing.NDArray[numpy.float64], "[m, n]", "flags.c_contiguous"
        ],
        warmths: typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, 1]"],
    ) -> None: ...
    def states(self) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...

BATCH_MOVES: int = 256
