"""The edges found in planted sparse models of 100 units, from 10,000 samples, on one thread.

The peer is IsingFit's recipe in scikit-learn: a path of L1 logistic regressions for each unit, the
extended BIC with gamma = 0.25, and an edge where both regressions keep it, or where either does.
"""

import time
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support
from threadpoolctl import threadpool_limits

from shoal import BoltzmannMachine, IsingModel
from timing import describe_machine

N_UNITS, N_ROWS, DEGREE, GAMMA = 100, 10_000, 3, 0.25
SIZES = ((0.2, 0.5), (0.02, 0.3))


def planted(sizes: tuple[float, float], seed: int) -> BoltzmannMachine:
    rng, shape = np.random.default_rng(seed), (N_UNITS, N_UNITS)
    values = rng.choice([-1, 1], shape) * rng.uniform(*sizes, shape)
    upper = np.triu(values * (rng.random(shape) < DEGREE / N_UNITS), 1)
    return BoltzmannMachine(upper + upper.T, rng.normal(0, 0.2, N_UNITS), coding="spin")


def neighbours(S: np.ndarray, unit: int) -> np.ndarray:
    X, y = S * (np.arange(N_UNITS) != unit), S[:, unit]
    price, best, n_worse = np.log(N_ROWS) + 2 * GAMMA * np.log(N_UNITS - 1), (np.inf, None), 0
    top = abs((y - y.mean()) @ X).max() / 2
    for penalty in top * 0.85 ** np.arange(50):
        peer = LogisticRegression(
            C=1 / penalty, l1_ratio=1, solver="liblinear", intercept_scaling=100
        )
        kept = peer.fit(X, y).coef_[0] != 0
        score = 2 * np.logaddexp(0, -y * peer.decision_function(X)).sum() + price * kept.sum()
        best, n_worse = ((score, kept), 0) if score < best[0] else (best, n_worse + 1)
        if n_worse == 4:
            break
    return best[1]


def main() -> None:
    describe_machine("scikit-learn")
    warnings.filterwarnings("ignore", module="sklearn")
    pairs = np.triu_indices(N_UNITS, 1)
    for sizes in SIZES:
        truth, found, seconds = [], [], []
        for seed in range(2):
            machine = planted(sizes, seed)
            S, start = machine.sample(N_ROWS, thin=20, random_state=seed), time.perf_counter()
            ours = IsingModel(l1="auto", n_threads=1).fit(S).couplings_ != 0
            middle, floats = time.perf_counter(), S.astype(float)
            theirs = np.array([neighbours(floats, unit) for unit in range(N_UNITS)])
            seconds.append((middle - start, *[time.perf_counter() - middle] * 2))
            truth.append(machine.weights[pairs] != 0)
            found.append([edges[pairs] for edges in (ours, theirs & theirs.T, theirs | theirs.T)])
        print(f"\n|J| from {sizes[0]} to {sizes[1]}: {np.sum(truth)} edges in two models")
        for k, name in enumerate(("shoal", "scikit-learn, both", "scikit-learn, either")):
            precision, recall, _, _ = precision_recall_fscore_support(
                np.hstack(truth), np.hstack(found)[k], average="binary"
            )
            print(
                f"  {name:<22}precision {precision:.3f}  recall {recall:.3f}  "
                f"{np.mean(seconds, axis=0)[k]:6.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
