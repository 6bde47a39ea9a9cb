"""Whether chains have mixed: split R-hat, and the effective sample size."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from shoal._checks import Array
from shoal._text import plural

MOST_R_HAT = 1.05
# However few samples are asked for, each chain makes this many draws for the check.
LEAST_DRAWS = 256
# Autocorrelations are measured on at most this many draws of each chain.
_MOST_DRAWS = 2048


@dataclass(frozen=True)
class Diagnostics:
    """`r_hat` and `ess` have an entry for each unit, then the energy, then the sum of the units.

    Attributes
    ----------
    r_hat : ndarray
        Split R-hat, which is near 1 when all chains see the same distribution.
    ess : ndarray
        How many independent samples would estimate that quantity's mean as well.
    n_chains, thin : int
        The chains, and the sweeps between two samples of one.
    n_temperatures : int
        1, or the replicas in each chain under parallel tempering.
    """

    r_hat: Array
    ess: Array
    n_chains: int
    thin: int
    n_temperatures: int

    @property
    def mixed(self) -> bool:
        """Whether every R-hat is at most 1.05."""
        return bool(self.r_hat.max() <= MOST_R_HAT)

    def __str__(self) -> str:
        return (
            f"{'mixed' if self.mixed else 'NOT mixed'}: R-hat at most {self.r_hat.max():.3f}, "
            f"effective sample size at least {self.ess.min():,.0f} ({self.n_chains} chains, "
            f"thin={self.thin}, {self.n_temperatures} {plural('temperature', self.n_temperatures)})"
        )


class Run:
    """The draws of some chains, of which row r is from chain r % n_chains."""

    def __init__(self, rows: Array, log_weights: Array, n_chains: int) -> None:
        sums = np.column_stack([log_weights, rows.sum(axis=1)])
        spread = np.maximum(sums.std(axis=0), 1e-6 * abs(sums).max() + 1e-9)
        sums = (sums - sums.mean(axis=0)) / spread
        self._parts = [part.reshape(-1, n_chains, part.shape[1]) for part in (rows, sums)]
        self._ratios = np.concatenate([r_hat(part) for part in self._parts])
        self.is_mixed = bool(self._ratios.max() <= MOST_R_HAT)

    def thinned(
        self, n_samples: int, stride: int, *, thin: int, n_temperatures: int = 1
    ) -> tuple[Array, Diagnostics]:
        """Every `stride`-th draw of each chain. `thin` sweeps came before each of its draws."""
        draws = self._parts[0]
        times = np.concatenate([autocorrelation_times(part, stride) for part in self._parts])
        diagnostics = Diagnostics(
            self._ratios, n_samples / times, draws.shape[1], thin * stride, n_temperatures
        )
        return draws[stride - 1 :: stride].reshape(-1, draws.shape[2])[:n_samples], diagnostics


def r_hat(draws: Array) -> Array:
    """`draws` is draws by chains by quantities. One that never changes gets 1."""
    half = len(draws) // 2
    halves = draws[: 2 * half].reshape(2, half, *draws.shape[1:])
    means = halves.mean(axis=1).reshape(-1, draws.shape[2])
    # A spin's square is 1, which saves a copy of the draws.
    are_spins = draws.dtype == np.int8 and draws.max() <= 1
    squares = 1 if are_spins else np.square(halves, dtype=float).mean(axis=(0, 1, 2))
    within = np.maximum(squares - (means**2).mean(axis=0), 0)
    between = means.var(axis=0, ddof=1)
    return np.sqrt((within + between + 1e-12) / (within * half / (half - 1) + 1e-12))


def autocorrelation_times(draws: Array, stride: int) -> Array:
    """Of every `stride`-th draw, with the sum cut by Geyer's rule. None is under 1."""
    draws, times = draws[:_MOST_DRAWS], []
    n = len(draws) // 2 * 2
    for first in range(0, draws.shape[2], 64):
        part = np.ascontiguousarray(draws[:n, :, first : first + 64].T, np.float32)
        means = part.mean(axis=2)
        power = (abs(fft.rfft(part - means[..., None], 2 * n)) ** 2).mean(axis=1)
        covariances = fft.irfft(power)[:, :n] / n + means.var(axis=1)[:, None]
        rho = covariances / np.maximum(covariances[:, :1], 1e-12)
        is_kept = np.logical_and.accumulate(rho[:, ::2] + rho[:, 1::2] > 0, axis=1).repeat(
            2, axis=1
        )
        times.append(1 + 2 * (rho * is_kept)[:, stride::stride].sum(axis=1, dtype=float))
    return np.maximum(np.concatenate(times), 1)
