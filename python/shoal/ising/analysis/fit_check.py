"""Data against model: means, pairs, the number of active units, and the information explained."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from shoal._checks import Array
from shoal._warnings import warn
from shoal.boltzmann.states import spins_of
from shoal.ising.analysis import information, landscape
from shoal.ising.dataset import Dataset
from shoal.ising.fitting.completion import Completer
from shoal.ising.observations import Observations
from shoal.ising.sampling import draws
from shoal.ising.sampling.distribution import Distribution

_N_SAMPLES = 2**16
# Past this share of rows seen only once, counting tells too little of the data's entropy.
MOST_SINGLETONS = 0.5


@dataclass(frozen=True)
class Statistics:
    """
    Attributes:
        means, pairs: <s_i>, and the matrix of <s_i s_j>.
        active: the probability that 0, 1, ... N units are +1.
    """

    means: Array
    pairs: Array
    active: Array

    @property
    def covariances(self) -> Array:
        return self.pairs - np.outer(self.means, self.means)


@dataclass(frozen=True)
class FitCheck:
    """Print it for a summary. Entropies are in nats a row.

    Attributes:
        data, model, independent: `Statistics`. The last has the data's means and no couplings.
        multi_information: the independent units' entropy less the data's, from counts.
        explained: the share of that which the model gains. NaN if the rows are too few to tell.
        explained_corrected: the same, less each entropy's first-order bias from having few rows.
            It needs fewer rows than `explained`, and is NaN likewise.
        singletons: the share of the rows that occur once.
        missing: the share of the entries that were missing. The model filled them in.
        n_rows: the total weight.
    """

    names: tuple[Hashable, ...]
    data: Statistics
    model: Statistics
    independent: Statistics
    multi_information: float
    explained: float
    explained_corrected: float
    singletons: float
    missing: float
    n_rows: float

    def __str__(self) -> str:
        data, model = self.data, self.model
        ours, theirs = (abs(s.active - data.active).sum() / 2 for s in (model, self.independent))
        lines = [
            f"means: off by at most {abs(data.means - model.means).max():.4f}",
            f"pairs: off by at most {abs(data.pairs - model.pairs).max():.4f}",
            f"active units: total variation {ours:.3f}, against {theirs:.3f} with no couplings",
        ]
        if self.singletons > MOST_SINGLETONS:
            lines.append(f"multi-information: unknown, as {self.singletons:.0%} of rows are unique")
        elif np.isnan([self.explained, self.explained_corrected]).all():
            lines.append(
                f"multi-information: unknown, as chance could make up much of it in "
                f"{self.n_rows:,.6g} rows. It takes more rows, or fewer units"
            )
        else:
            shares = (self.explained, self.explained_corrected)
            plain, corrected = ("unknown" if np.isnan(s) else f"{s:.1%}" for s in shares)
            lines.append(
                f"multi-information: {self.multi_information:.3f} nats; share explained {plain} "
                f"({corrected} when corrected for {self.n_rows:,.6g} rows)"
            )
        if self.missing:
            lines.append(f"missing: {self.missing:.1%} of entries, filled in by the model")
        return "\n".join(lines)

    def plot(self, axes: Any = None) -> Array:
        """Draws the means, the pairs and the active units on three axes, and returns those."""
        from shoal.ising.analysis.plots import plot_check

        return plot_check(self, axes)


def compare(
    distribution: Distribution,
    data: Observations,
    names: tuple[Hashable, ...],
    was_fitted: bool,
    n_threads: int,
) -> FitCheck:
    """`was_fitted` says that these are the training rows, which flatter the model."""
    rng, n = np.random.default_rng([distribution.seed, 3]), data.n_units
    missing = float(data.n_missing @ data.counts / data.total / n)
    # Completions count as fractions of a row, so rare patterns are judged on whole rows alone.
    whole = data.counts[data.n_missing == 0]
    singletons = whole[whole <= 1].sum() / whole.sum() if len(whole) else 1.0
    if missing:
        completer = Completer(Dataset.of(data, n_threads), rng)
        completer.complete(distribution.model, 4)  # The chains forget their start.
        data = completer.complete(distribution.model, 4).collect()
    seen = _counted(data)
    on, active = (1 + seen.means.clip(-1, 1)) / 2, np.ones(1)
    for p in on:
        active = np.convolve(active, [1 - p, p])
    alone = Statistics(
        seen.means, np.outer(seen.means, seen.means) + np.diag(4 * on * (1 - on)), active
    )

    predicted, own_rows = _predicted(distribution, rng, n_threads)
    shares = information.Shares()
    if singletons <= MOST_SINGLETONS:
        log_z = distribution.log_partition("auto", n_threads).value
        shares = information.shares(data, own_rows, distribution.model, log_z, was_fitted)
    return FitCheck(
        names=names,
        data=seen,
        model=predicted,
        independent=alone,
        multi_information=shares.information,
        explained=shares.plain,
        explained_corrected=shares.corrected,
        singletons=singletons,
        missing=missing,
        n_rows=data.total,
    )


def _counted(rows: Observations) -> Statistics:
    n_active = (rows.spins.sum(axis=1) + rows.n_units) // 2
    return Statistics(
        *rows.moments, np.bincount(n_active, rows.counts, rows.n_units + 1) / rows.total
    )


def _predicted(
    distribution: Distribution, rng: np.random.Generator, n_threads: int
) -> tuple[Statistics, Array]:
    """The model's statistics, and some rows drawn from it, in a random order."""
    model = distribution.model
    n_units = len(model.fields)
    if n_units > landscape.MOST_UNITS:
        plan = draws.Plan(_N_SAMPLES)
        rows, diagnostics = draws.draw(model, distribution.base, plan, rng, n_threads)
        if not diagnostics.mixed:
            warn(f"The model's statistics are unreliable, as its chains are {diagnostics}.")
        return _counted(Observations(rows, np.ones(len(rows)))), rng.permutation(rows)
    n_active = np.zeros(1, np.int8)
    for _ in model.fields:
        n_active = np.concatenate([n_active, n_active + 1])
    moments = model.machine().moments(n_threads=n_threads)
    chances = softmax(-landscape.all_energies(model))
    statistics = Statistics(moments.means, moments.pairs, np.bincount(n_active, chances))
    drawn = rng.choice(len(chances), _N_SAMPLES, p=chances)
    return statistics, spins_of(drawn, n_units)
