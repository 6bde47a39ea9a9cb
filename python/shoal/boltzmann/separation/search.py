"""The search for a cascade with few hidden units. Inputs and outputs are -1 or +1.

An attempt grows a cascade one unit at a time, on a view of the table, and then prunes it. A view is
`inputs @ mixing`: counts of groups of interchangeable inputs, the relevant columns, or all columns.
"""

import math
from collections.abc import Iterator

import numpy as np

from shoal._checks import Array
from shoal.boltzmann.separation import symmetry
from shoal.boltzmann.separation.budget import Budget, OutOfTime
from shoal.boltzmann.separation.candidates import fit_readout, propose
from shoal.boltzmann.separation.cascade import HIDDEN, Cascade, Patched


class Search:
    """`best` is a valid answer at all times."""

    def __init__(self, inputs: Array, outputs: Array, budget: Budget) -> None:
        self._inputs, self._outputs, self._budget = inputs, outputs, budget
        self._rng = np.random.default_rng(0)
        self._fewest = math.inf  # in a cascade that needs no patch
        self.best = _patch(Cascade.on(inputs), outputs)

    def run(self, columns: Array) -> None:
        """`columns` are enough to determine the outputs. Raises OutOfTime."""
        for mixing, seeded, greedy in self._attempts(columns):
            if self._fewest <= 1:
                break
            view, rows = np.unique(self._inputs @ mixing, axis=0, return_index=True)
            cascade, outputs = Cascade.on(view), self._outputs[rows]
            if seeded:
                cascade = self._seed(cascade, abs(mixing).sum(axis=0))
            grown = self._grow(cascade, outputs, mixing, greedy)
            for cascade in self._prune(grown, outputs) if grown else ():
                self._fewest = min(self._fewest, cascade.n_hidden)
                self._offer(Patched.none(cascade.lifted(self._inputs, mixing)))

    def _offer(self, answer: Patched) -> None:
        if (answer.n_hidden, len(answer.rows)) < (self.best.n_hidden, len(self.best.rows)):
            self.best = answer
            self._budget.report(f"{answer.n_hidden:,} hidden units so far")

    def _attempts(self, columns: Array) -> Iterator[tuple[Array, bool, bool]]:
        """Each one's `mixing`, whether it starts from the counts' digits, and if it is greedy."""
        views = [np.eye(self._inputs.shape[1])]
        if len(columns) < len(views[0]):
            views.insert(0, views[0][:, columns])
        if len(columns) <= symmetry.MOST_COLUMNS:
            labels = np.unique(self._outputs, axis=0, return_inverse=True)[1].ravel()
            groups = symmetry.signed_groups(self._inputs[:, columns], labels, self._budget)
            if groups.shape[1] < len(columns):
                counts = views[0] @ groups
                yield counts, True, True
                yield -counts, True, True
                # Counts can express all that the columns can, unless the table has more structure.
                shrinks = len(np.unique(self._inputs @ counts, axis=0)) * 16 < len(self._inputs)
                views = [counts] if shrinks else [counts, *views]
        for view in views:
            n_rows = len(np.unique(self._inputs @ view, axis=0))
            for attempt in range(int(np.clip(2**9 // (n_rows * self._outputs.shape[1]), 1, 6))):
                yield view, False, attempt == 0

    def _seed(self, cascade: Cascade, sizes: Array) -> Cascade:
        """Adds each count's binary digits, highest first. The lowest follows from the others."""
        counts = ((cascade.values[:, 1:] + sizes) // 2).astype(int)
        for count in counts.T:
            for place in range(int(count.max()).bit_length() - 1, 0, -1):
                digit = 2.0 * (count >> place & 1) - 1
                cascade = cascade.with_unit(digit, HIDDEN, self._budget) or cascade
        return cascade

    def _grow(
        self, cascade: Cascade, outputs: Array, mixing: Array, greedy: bool
    ) -> Cascade | None:
        """Takes the output nearest to separable first. None if it cannot beat the best so far."""
        budget, n_outputs = self._budget, outputs.shape[1]
        # Pruning may take away any of the starting units.
        most = min(self._fewest - 1, self.best.n_hidden) + cascade.n_hidden
        cascade, role = cascade.with_outputs(outputs, budget), None
        try:
            while missing := cascade.missing(n_outputs):
                if cascade.n_hidden >= most:
                    return None
                features = cascade.values[:, cascade.feeding(0)]
                if role is None or role not in missing:
                    losses = [fit_readout(features, outputs[:, k], budget)[1] for k in missing]
                    role = missing[int(np.argmin(losses))]
                target = outputs[:, role]
                readout = fit_readout(features, target, budget)[0]
                sources = cascade.values[:, cascade.feeding(HIDDEN)]
                units = propose(sources, features, target, readout, self._rng, budget)
                if not greedy and cascade.n_hidden == 0:
                    self._rng.shuffle(units)
                grown = next(
                    filter(None, (cascade.with_unit(u, HIDDEN, budget) for u in units)), None
                )
                if grown is None:
                    return None
                cascade = grown
                budget.report(
                    f"{self.best.n_hidden:,} hidden units so far; trying {cascade.n_hidden:,}"
                )
                if done := cascade.with_unit(target, role, budget):
                    cascade = done.with_outputs(outputs, budget)
        except OutOfTime:
            self._offer(_patch(cascade.lifted(self._inputs, mixing), self._outputs, role))
            raise
        return cascade

    def _prune(self, cascade: Cascade, outputs: Array) -> Iterator[Cascade]:
        """Yields the cascade, and then each smaller one."""
        yield cascade
        for unit in reversed(range(len(cascade.roles))):
            if cascade.roles[unit] == HIDDEN and (smaller := self._without(cascade, unit, outputs)):
                yield (cascade := smaller)

    def _without(self, cascade: Cascade, unit: int, outputs: Array) -> Cascade | None:
        column = cascade.n_given + unit
        later = range(unit + 1, len(cascade.roles))
        # Most units are needed by the next output, which one program shows.
        k = next((k for k in later if cascade.roles[k] != HIDDEN), None)
        if k is not None:
            others = Cascade.on(np.delete(cascade.first(k).values, [0, column], axis=1))
            if not others.with_unit(outputs[:, cascade.roles[k]], 0, self._budget):
                return None
        smaller = cascade.first(unit)
        for k in later:
            values = cascade.values[:, cascade.n_given + k]
            smaller = smaller.with_unit(values, cascade.roles[k], self._budget) or smaller
        smaller = smaller.with_outputs(outputs, self._budget)
        return None if smaller.missing(outputs.shape[1]) else smaller


def _patch(cascade: Cascade, outputs: Array, nearest: int | None = None) -> Patched:
    """Fits the missing outputs roughly, but `nearest` with care, and patches the wrong rows."""
    missing, columns = cascade.missing(outputs.shape[1]), cascade.feeding(0)
    features = cascade.values[:, columns]
    guesses = np.zeros((len(cascade.costs), len(missing)))
    gram = features.T @ features + np.eye(len(columns))
    guesses[columns] = np.linalg.solve(gram, features.T @ outputs[:, missing])
    if nearest in missing:
        readout = fit_readout(features, outputs[:, nearest], Budget(math.inf))[0]
        guesses[columns, missing.index(nearest)] = readout
    return Patched.finishing(cascade, outputs, guesses)
