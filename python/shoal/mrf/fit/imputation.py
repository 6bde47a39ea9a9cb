"""Rows with missing values as weighted complete rows, for the methods that need those.

A row that lacks few values becomes all of its completions, each weighted by its probability under
the current model. Any other becomes the states of some Gibbs chains.
"""

import numpy as np
from scipy.special import softmax

from shoal._checks import Array
from shoal.mrf.data.dataset import Dataset, collapsed, observations_of
from shoal.mrf.data.observations import Observations
from shoal.mrf.parameters.base import IMPUTING_SWEEPS, Parameters, new_seed
from shoal.mrf.parameters.joint import JointParameters
from shoal.mrf.parameters.ordinal import OrdinalParameters
from shoal.rows.base import Block

_MOST_LISTED = 30  # missing values in a row
_MOST_CHAINS = 32  # for a row, on average


class Completer:
    """Its chains stay with their blocks. On a cluster, those of a lost worker start again."""

    def __init__(
        self, data: Dataset, model: Parameters, base: Array, rng: np.random.Generator
    ) -> None:
        """The chains begin at each unit's likeliest level under the base, or else at a draw."""
        self._rows = data.rows.map(Block.having)  # New blocks have empty caches.
        self._rng = rng
        self._plan: _Plan
        if isinstance(model, JointParameters):
            self._plan = model.codes, model.codes[base.argmax(axis=1)], model.limits.imputed_entries
        else:
            first = model.draw_independent(base, np.zeros((1, len(base))), rng)[0]
            self._plan = np.empty(0), first, OrdinalParameters.limits.imputed_entries
        # Whether every completion is listed, so that nothing is left to chance.
        self.is_exact = self._rows.sum(_is_exact, self._plan, join=min)

    def complete(self, model: Parameters, n_draws: int = 1) -> Dataset:
        seeds = [] if self.is_exact else [new_seed(self._rng) for _ in range(n_draws)]
        return Dataset(self._rows.map(_complete, self._plan, model, seeds))


class _BlockCompleter:
    def __init__(self, data: Observations, codes: Array, first: Array, most_entries: int) -> None:
        """Without the `codes` that every column may take, no completions are listed."""
        n_missing, most_rows = data.n_missing, most_entries // data.n_units
        self._whole = data.select(n_missing == 0)
        budget = max(most_rows, 4 * len(data.counts))
        n_rows = np.bincount(n_missing, minlength=_MOST_LISTED)[:_MOST_LISTED]
        n_completions = n_rows * float(len(codes)) ** np.arange(_MOST_LISTED)
        is_listed = n_missing < np.searchsorted(n_completions.cumsum(), budget, side="right")
        if not (is_listed.all() and len(codes)):  # Chance is in play anyway. Chains are cheaper.
            is_listed &= n_missing <= (1 if len(codes) else 0)
        self._listed = [
            _completions(data.select(n_missing == count), count, codes)
            for count in np.unique(n_missing[is_listed & (n_missing > 0)])
        ]

        rest = data.select(~is_listed)
        self.is_exact = not len(rest.counts)
        # Chains are shared out by weight, at least one to a row.
        shares = rest.counts / (rest.total or 1)
        n_chains = min(most_rows // 4, _MOST_CHAINS * len(rest.counts))
        copies = np.ceil(shares * max(n_chains, len(rest.counts)) - 1e-9).astype(int).clip(1)
        self._chain_rows = rest.codes.repeat(copies, axis=0)
        self._chain_counts = (rest.counts / copies).repeat(copies)
        self._states = np.where(self._chain_rows == 0, first, self._chain_rows)

    def complete(self, model: Parameters, seeds: list[int], n_threads: int) -> tuple[Array, Array]:
        """Complete rows and their counts. The chains give one draw for each seed."""
        codes, counts = [self._whole.codes], [self._whole.counts]
        for own_counts, states in self._listed:
            assert isinstance(model, JointParameters)
            chances = softmax(model.log_weights(states).reshape(len(own_counts), -1), axis=1)
            codes.append(states)
            counts.append((chances * own_counts[:, None]).ravel())
        for seed in [] if self.is_exact else seeds:
            model.advance(self._chain_rows, self._states, IMPUTING_SWEEPS, seed, n_threads)
            codes.append(self._states.copy())
            counts.append(self._chain_counts / len(seeds))
        return np.vstack(codes), np.concatenate(counts)


_Plan = tuple[Array, Array, int]  # the arguments of a `_BlockCompleter`, after its rows


def _completer_of(block: Block, plan: _Plan) -> _BlockCompleter:
    return block.cached("completer", lambda: _BlockCompleter(observations_of(block), *plan))


def _is_exact(block: Block, plan: _Plan) -> bool:
    return _completer_of(block, plan).is_exact


def _complete(block: Block, plan: _Plan, model: Parameters, seeds: list[int]) -> Block:
    own_seeds = [seed + block.number for seed in seeds]
    codes, counts = _completer_of(block, plan).complete(model, own_seeds, block.n_threads)
    return collapsed(block.having(X=codes, weights=counts))


def _completions(rows: Observations, n_missing: int, codes: Array) -> tuple[Array, Array]:
    """The counts of rows that all lack this many values, and every completion of each in turn."""
    choices = codes[np.indices((len(codes),) * n_missing).reshape(n_missing, -1).T]
    states = rows.codes.repeat(len(choices), axis=0)
    states[states == 0] = np.tile(choices.ravel(), len(rows.counts))
    return rows.counts, states
