"""What a blend asks of the models that it mixes, which are its members.

A member is fitted so that each fold is predicted without it, gives links, and gives a plan.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from shoal._checks import Array
from shoal.exporting.plan import TablePlan
from shoal.supervised.knots import Scale


@dataclass(frozen=True)
class Run:
    """What every step of one fit shares."""

    rng: np.random.Generator
    n_threads: int
    report: Callable[[str], object]  # shows a line of progress


class Member(Protocol):
    @property
    def n_parameters(self) -> int: ...

    def unit_links(self, coded: Array, n_threads: int) -> Array:
        """Rows by outputs."""

    def weighted(self, weight: float) -> Self:
        """Its part in a blend that gives it this weight."""

    def added_to(self, plan: TablePlan) -> TablePlan:
        """The plan whose outputs are those of `plan`, plus this member's."""


Fitted = TypeVar("Fitted", bound=Member, covariant=True)


@dataclass(frozen=True)
class CrossFit(Generic[Fitted]):
    """A member, and what is known from fits that neither saw a fold nor chose anything on it."""

    member: Fitted
    outputs: Array  # such fits by the held rows by outputs, for encoded targets and with no offset
    n_averaged: int = 1  # how many fits like those the member is the mean of


@dataclass(frozen=True)
class Relevance:
    """How much each column mattered to one member, which tells the next what to read."""

    scales: list[Scale]
    importances: Array  # folds by scales, each from a fit without that fold


@dataclass(frozen=True)
class Unfinished(Generic[Fitted]):
    """A member whose folds have been predicted, which is all that the next one needs of it."""

    outputs: Array  # held rows by outputs
    relevance: Relevance
    finish: Callable[[Run], CrossFit[Fitted]]

    @contextmanager
    def finishing(self, run: Run, *, is_beside: bool) -> Iterator[Callable[[], CrossFit[Fitted]]]:
        """Gives a call for the result, which may be found beside the caller's own work.

        It has its own random numbers, so it is the same either way.
        """
        rng, is_over = np.random.default_rng(run.rng.integers(2**62)), threading.Event()
        if not is_beside:
            yield cache(lambda: self.finish(replace(run, rng=rng)))
            return

        def end_if_over(_: str) -> None:
            if is_over.is_set():
                raise CancelledError

        with ThreadPoolExecutor(1) as pool:
            try:
                yield pool.submit(self.finish, Run(rng, run.n_threads, end_if_over)).result
            finally:
                is_over.set()
