"""SpectralRegressor beside Astropy's Lomb-Scargle with prewhitening, on one thread.

The peer searches the same band. It takes the highest peak of its fast periodogram, refines it with
the exact one, and subtracts that sinusoid, until the false alarm probability passes 0.002.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time

import numpy as np
from astropy.timeseries import LombScargle
from scipy.optimize import minimize_scalar
from scipy.signal import lfilter

from shoal import SpectralRegressor
from timing import describe_machine

TONES, MOST_TERMS = np.array([[0.11, 1.0], [0.37, 0.7], [0.83, 0.5]]), 50
# Points, whether there are tones, the noise's correlation from point to point, and trials.
CASES = (
    (300, True, 0, 30),
    (300, False, 0, 30),
    (3000, True, 0.9, 2),
    (30_000, True, 0, 2),
    (200_000, True, 0, 1),
)


def prewhiten(t: np.ndarray, y: np.ndarray, highest: float) -> np.ndarray:
    found, step = [], 0.2 / np.ptp(t)
    grid = np.arange(10 * step, highest, step)
    while len(found) < MOST_TERMS:
        peer = LombScargle(t, y)
        power = peer.power(grid, method="fast", assume_regular_frequency=True)
        if (
            peer.false_alarm_probability(
                power.max(), minimum_frequency=grid[0], maximum_frequency=highest
            )
            > 0.002
        ):
            break
        peak = grid[power.argmax()]
        shift = minimize_scalar(
            lambda s, peer=peer, peak=peak: -peer.power(peak + s * step, method="cython"),
            bounds=(-1, 1),
            options={"xatol": 1e-4},
        ).x
        found.append(peak + shift * step)
        y = y - peer.model(t, found[-1])
    return np.array(found)


def main() -> None:
    describe_machine("astropy")
    rng = np.random.default_rng(0)
    for n, has_tones, link, n_trials in CASES:
        records = {"shoal": [], "Astropy": []}
        for _ in range(n_trials):
            t, tones = np.sort(rng.uniform(0, n / 3, n)), TONES[: 3 * has_tones]
            y = lfilter([0.5 * (1 - link**2) ** 0.5], [1, -link], rng.normal(size=n))
            y += sum(size * np.cos(2 * np.pi * f * t + rng.uniform(0, 7)) for f, size in tones)
            start = time.perf_counter()
            model = SpectralRegressor().fit(t, y)
            middle = time.perf_counter()
            theirs = prewhiten(t, y, model.max_frequency_)
            seconds = middle - start, time.perf_counter() - middle
            for name, found, spent in zip(
                records, (model.spectrum()["frequency"].to_numpy(), theirs), seconds, strict=True
            ):
                misses = abs(found - tones[:, :1]).min(axis=1, initial=1) * np.ptp(t)
                records[name].append(
                    (len(found) == len(tones), len(found), (misses**2).sum() / 3, spent)
                )
        print(f"{n:,} points, {3 * has_tones} tones, correlation {link}")
        for name, rows in records.items():
            right, count, square, spent = np.mean(rows, axis=0)
            print(
                f"  {name:<8} count right in {right * n_trials:.0f} of {n_trials}, "
                f"{count:.1f} terms, "
                f"rms error {square**0.5:.2g} cycles a record, {spent:.3g} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
