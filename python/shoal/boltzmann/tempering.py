"""Checks that a machine's Gibbs chains mix, and samples by parallel tempering if they do not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shoal._checks import Array
from shoal._native import core
from shoal._warnings import warn_unconverged
from shoal.annealing.quadratic import OFF
from shoal.boltzmann.inference import Chains, FreeUnits
from shoal.boltzmann.mixing import LEAST_DRAWS, MOST_R_HAT, r_hat
from shoal.boltzmann.weights import as_dense

N_PILOT_CHAINS, N_PILOT_SWEEPS = 64, 4
MOST_UPDATES = 2**29  # of single units, in a run of tempering that nobody asked for
_N_CHECKED_CHAINS, _N_CHECKED_DRAWS, _MOST_CHECKED_UNITS = 16, 128, 64
_MOST_HELD = 2**24  # values of the check's draws
_MOST_TEMPERED_UNITS = 1000


@dataclass(frozen=True)
class Temperatures:
    """A path from independent units, at beta = 0, to a model, at 1."""

    betas: Array
    distances: Array  # the thermodynamic length up to each beta

    @classmethod
    def pilot(cls, slopes: Array, advance: Callable[[float], Array]) -> Self:
        """One quick pass, which measures where the distribution changes fast.

        `slopes` are the derivatives by beta of some chains' log weights, at 0. `advance` moves
        those chains at a beta, and gives the same again.
        """
        betas, distances = [0.0], [0.0]
        while (beta := betas[-1]) < 1:
            spread = max(slopes.std(), 1e-9)
            step = min(max(0.5 / spread, beta / 50), 0.1, beta or 1, 1 - beta)
            betas.append(1.0 if beta + step > 1 - 1e-9 else beta + step)
            distances.append(distances[-1] + max(step * spread, 0.02))
            slopes = advance(betas[-1])
        return cls(np.array(betas), np.array(distances))

    def spaced(self, n_steps: int) -> Array:
        """n_steps + 1 betas from 0 to 1, equally far apart."""
        return np.interp(
            np.linspace(0, self.distances[-1], n_steps + 1), self.distances, self.betas
        )

    def ladder(self) -> Array:
        """Betas near enough to one another for parallel tempering's replicas to swap."""
        return self.spaced(int(1.25 * self.distances[-1]) + 1)


def mend_samples(
    units: FreeUnits,
    samples: Array,
    columns: Array,
    chains: Chains,
    is_forced: bool,
    n_threads: int,
) -> None:
    """Draws those patterns of `FreeUnits.sample_into` again whose chains have not mixed."""
    n_failed = 0
    for pattern, biases in zip(samples, units.biases, strict=True):
        own = replace(units, biases=biases[None])
        if not is_forced and _do_chains_mix(own, chains, n_threads):
            continue
        spins, is_mixed = _tempered(own, chains, is_forced, n_threads)
        if spins is not None:
            pattern[:, columns] = np.where(spins > 0, 1, OFF[units.coding])
        n_failed += not is_mixed
    if n_failed:
        warn_unconverged(
            f"The chains have not mixed{f' in {n_failed:,} patterns' if len(samples) > 1 else ''}, "
            "so the samples may give the machine's wells the wrong shares. A longer burn_in may "
            "help. tempering=False takes plain chains, with no check."
        )


def _do_chains_mix(units: FreeUnits, chains: Chains, n_threads: int) -> bool:
    """Whether chains from all on, all off and random states agree, within a burn-in's length."""
    n, thin = units.n_units, max(chains.burn_in // _N_CHECKED_DRAWS, 1)
    starts = chains.rng.random((_N_CHECKED_CHAINS, n)) < np.resize(
        [0, 1, 0.5, 0.5], (_N_CHECKED_CHAINS, 1)
    )
    watched = chains.rng.permutation(n)[:_MOST_CHECKED_UNITS]
    n_at_once, parts = int(np.clip(_MOST_HELD // starts.size, 1, _N_CHECKED_DRAWS)), list[Array]()
    for first in range(0, _N_CHECKED_DRAWS, n_at_once):
        draws = np.empty((1, n_at_once * len(starts), n), np.int8)
        burn_in = 0 if first else chains.burn_in
        run = Chains(draws.shape[1], len(starts), burn_in, thin, chains.rng, starts)
        units.sample_into(draws, np.arange(n), run, n_threads)
        parts.append(np.column_stack([draws[0][:, watched], draws[0].sum(axis=1)]))
        starts = draws[0, -len(starts) :] == 1
    return _have_mixed(np.vstack(parts), len(starts))


def _have_mixed(rows: Array, n_chains: int) -> bool:
    draws = (rows - rows.mean(axis=0)).reshape(-1, n_chains, rows.shape[1])
    return bool(r_hat(draws).max() <= MOST_R_HAT)


def _tempered(
    units: FreeUnits, chains: Chains, is_forced: bool, n_threads: int
) -> tuple[Array | None, bool]:
    """Spins, unless that would take too long, and whether their chains mixed."""
    n, rng = units.n_units, chains.rng
    if n > _MOST_TEMPERED_UNITS and not is_forced:
        return None, False
    couplings = as_dense(units.weights, "Tempering", "Pass tempering=False.") / units.temperature
    fields = units.biases[0] / units.temperature
    if units.coding == "binary":
        couplings, fields = couplings / 4, fields / 2 + couplings.sum(axis=1) / 4
    model, states = (
        core.Ising(couplings, fields, np.empty(0)),
        rng.choice(np.array([-1, 1], np.int8), (N_PILOT_CHAINS, n)),
    )

    def path(betas: Array) -> "core.Path":
        return core.Path(np.zeros(n), betas, int(rng.integers(2**62)))

    def advance(beta: float) -> Array:
        core.anneal(
            model,
            path(np.full(N_PILOT_SWEEPS, beta)),
            np.zeros((1, n), np.int8),
            states,
            False,
            n_threads,
        )
        return np.einsum("ij,ij->i", states @ couplings / 2 + fields, states)

    betas, n_chains = Temperatures.pilot(advance(0), advance).ladder(), max(chains.n_chains, 4)
    n_kept = -(-chains.n_samples // n_chains)
    stride, found = -(-LEAST_DRAWS // n_kept), None
    for factor in (1, 8):
        burn_in, thin = factor * chains.burn_in, factor * chains.thin
        n_updates = (n_kept * stride * thin + burn_in) * n_chains * len(betas) * n
        if n_updates > MOST_UPDATES and not (is_forced and factor == 1):
            break
        rows = np.empty((n_kept * stride * n_chains, n), np.int8)
        core.temper(model, path(betas), n_chains, burn_in, thin, rows, n_threads, False)
        found = rows.reshape(-1, n_chains, n)[stride - 1 :: stride].reshape(-1, n)[
            : chains.n_samples
        ]
        if _have_mixed(
            np.column_stack([rows, rows.sum(axis=1)])[: 8 * LEAST_DRAWS * n_chains], n_chains
        ):
            return found, True
    return found, False
