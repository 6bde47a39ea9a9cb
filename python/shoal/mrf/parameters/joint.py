"""Networks of discrete columns alone, whose joint distribution can be summed and annealed."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from shoal._checks import Array, State
from shoal.mrf.data.observations import Observations
from shoal.mrf.parameters.base import Parameters, new_seed
from shoal.mrf.parameters.layout import NEVER, Layout


@dataclass(frozen=True)
class Limits:
    """How much work suits a set of kernels. Those of spins enumerate some 500 times as fast."""

    units: int
    auto_fit_states: float  # in a Newton step, up to which method="auto" is exact
    fit_states: float  # the same, for method="exact"
    summed_states: float  # past which log Z is annealed
    imputed_entries: int  # that the completions of a block's rows may hold
    burn_in: int  # the sweeps before a chain's first sample
    thins: tuple[int, ...]  # the sweeps between samples, tried in turn until the chains mix


class MissingSums(NamedTuple):
    """Sums over all the ways of completing some rows. The features are in the order of `pack`."""

    logs: Array  # for each row, the log of its completions' summed weights
    features: Array  # the sum over the rows of count * conditional mean
    covariance: Array  # and of count * conditional covariance
    means: Array | None = None  # rows by units; only the kernel of spins gives them


class JointParameters(Parameters):
    """log P(x) = the sum of thresholds[i, x_i] + v'(couplings)v / 2 - log Z, for the scores v.

    The codes are int8.
    """

    limits: ClassVar[Limits]
    level_scores: Array  # units by levels
    codes: Array  # of the levels, in their order
    potential: Array | None = None  # a further term for each number of spins at +1
    spacing: float = 1.0  # what a step of 1 in a code adds to its score

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        return Layout.of_scores(np.broadcast_to(self.level_scores, self.thresholds.shape).copy())

    @property
    def n_units(self) -> int:
        return len(self.couplings)

    @property
    def edges(self) -> Array:
        return self.couplings != 0

    def within(self, support: Array) -> Self:
        return self.with_couplings(self.couplings * support)

    @abstractmethod
    def with_packed(self, x: Array) -> Self: ...

    @abstractmethod
    def is_free(self) -> Array:
        """Which entries of `pack` a fit may move. The others are redundant, or NEVER."""

    @abstractmethod
    def part(self, units: Array) -> Self: ...

    @abstractmethod
    def with_part(self, units: Array, part: Self) -> Self:
        """A copy in which `part` stands for these units."""

    @abstractmethod
    def to_state(self, base: Array) -> State: ...

    @abstractmethod
    def places(self, rows: Array) -> Array:
        """Each code's level, counted from 0."""

    @abstractmethod
    def scores(self, rows: Array) -> Array:
        """Each code's score. That of a missing value is 0."""

    @abstractmethod
    def log_weights(self, rows: Array) -> Array:
        """Minus the energy of each complete row."""

    @abstractmethod
    def feature_sums(self, rows: Observations, n_threads: int) -> Array:
        """The gradient of complete rows' summed log weights, by `pack`. It is constant."""

    @abstractmethod
    def sum_missing(self, rows: Array, counts: Array | None, n_threads: int) -> MissingSums:
        """Every row must lack a value. With no `counts`, the features are left out."""

    @abstractmethod
    def anneal(
        self,
        rows: Array,
        states: Array,
        base: Array,
        betas: Array,
        seed: int,
        n_threads: int,
        *,
        with_means: bool = False,
    ) -> tuple[Array, Array | None]:
        """One Gibbs sweep at each beta, on the path from the base at 0 to the model at 1.

        Each row has an equal share of the chains in `states`, which move in place, and only where
        the row is missing. Returns their log importance weights, and the means of spins if asked.
        """

    @property
    def is_taken(self) -> Array:
        """For each unit and level, whether it has any probability."""
        return self.thresholds > NEVER / 2

    def blank(self, n_rows: int = 1) -> Array:
        """Rows in which every value is missing. Summed out, one gives log Z."""
        return np.zeros((n_rows, self.n_units), np.int8)

    def n_completions(self, rows: Array) -> Array:
        """For each row. A vast number is cut down to one that a float holds."""
        return np.exp(np.minimum((rows == 0) @ np.log(self.is_taken.sum(axis=1)), 600)).round()

    def log_partition(self, n_threads: int) -> float:
        """log Z, by visiting every state."""
        return float(self.sum_missing(self.blank(), None, n_threads).logs[0])

    def conditionals(self, scores: Array) -> Array:
        """Rows by units by levels: each level's probability, given the other units' scores."""
        fields = (scores @ self.couplings)[..., None]
        return softmax(self.thresholds + fields * self.level_scores, axis=2)

    def draw_independent(self, base: Array, rows: Array, rng: np.random.Generator) -> Array:
        states, missing = np.array(rows, order="C"), np.nonzero(rows == 0)
        below = softmax(base, axis=1).cumsum(axis=1)[:, :-1]
        uniforms = rng.random((len(missing[1]), 1))
        states[missing] = self.codes[(below[missing[1]] <= uniforms).sum(axis=1)]
        return states

    def graded_states(self, n_states: int, rng: np.random.Generator) -> Array:
        """They run from all units at their lowest level to all at their highest."""
        is_taken = self.is_taken
        ranks = rng.binomial(is_taken.sum(axis=1) - 1, np.linspace(0, 1, n_states)[:, None])
        return self.codes[(is_taken.cumsum(axis=1) <= ranks[..., None]).sum(axis=2)]

    def dispersed_states(self, base: Array, n_states: int, rng: np.random.Generator) -> Array:
        """Starts for chains: half are drawn from the base, and half are `graded_states`."""
        states = self.draw_independent(base, self.blank(n_states), rng)
        states[1::2] = self.graded_states(n_states // 2, rng)
        return states

    def run_chains(
        self,
        starts: Array,
        n_draws: int,
        burn_in: int,
        thin: int,
        rng: np.random.Generator,
        n_threads: int,
    ) -> Array:
        """`n_draws` from a Gibbs chain at each start. Row r is from chain r % len(starts)."""
        states, draws = starts.copy(), np.empty((n_draws, *starts.shape), np.int8)
        for number, draw in enumerate(draws):
            n_sweeps = thin + (0 if number else burn_in)
            self.advance(self.blank(), states, n_sweeps, new_seed(rng), n_threads)
            draw[:] = states
        return draws.reshape(-1, self.n_units)
