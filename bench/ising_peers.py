"""IsingModel beside its peers, on one thread and in float64, with 10,000 samples.

scikit-learn fits one logistic regression a unit, with the matching penalty. Each of its solvers,
and shoal, gets the loosest tolerance that leaves every coupling within 1e-4 of its own optimum.
shoal is timed for a whole `fit`, and the peer from a ready float64 matrix, with its checks off.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import warnings
from collections.abc import Callable
from functools import partial

import dimod
import numpy as np
import sklearn
from dwave.samplers import TreeDecompositionSampler
from sklearn.linear_model import LogisticRegression

from shoal import BoltzmannMachine, IsingModel
from timing import describe_machine, time_rounds
from workloads import random_couplings

N_ROWS, L2, ACCURACY = 10_000, 1.0, 1e-4
SOLVERS = (
    "lbfgs",
    "newton-cholesky",
    "newton-cg",
)  # liblinear is slower still, and penalises the field


def by_regression(solver: str, S: np.ndarray, tol: float) -> np.ndarray:
    """A coefficient is 2J, and each pair's ridge is shared by two regressions."""
    X, couplings = S.copy(), np.empty((S.shape[1],) * 2)
    peer = LogisticRegression(C=8 / L2, solver=solver, tol=tol, max_iter=1000)
    for unit in range(S.shape[1]):
        X[:, unit] = 0
        couplings[unit] = peer.fit(X, S[:, unit]).coef_[0] / 2
        X[:, unit] = S[:, unit]
    return (couplings + couplings.T) / 2


def by_shoal(method: str, S: np.ndarray, tol: float) -> np.ndarray:
    return IsingModel(method, l2=L2, tol=tol).fit(S).couplings_


def loosest(fit: Callable[[float], np.ndarray], best: np.ndarray) -> Callable[[], object]:
    tols = 10 ** -np.arange(2, 9, 0.5)
    return partial(fit, next(tol for tol in tols if abs(fit(tol) - best).max() <= ACCURACY))


def report(title: str, ours: dict[str, Callable], peers: dict[str, Callable]) -> None:
    times = time_rounds(ours | peers, 5)
    fastest = np.min([times[name] for name in peers], axis=0)
    print(f"\n{title}")
    for name, seconds in times.items():
        ratio = f"{np.median(fastest / seconds):6.1f}x" if name in ours else ""
        print(f"  {name:<24}{1e3 * np.median(seconds):9.1f} ms {ratio}", flush=True)


def compare_fits(method: str, n: int, strength: float) -> None:
    fields = np.random.default_rng(1).normal(0, 0.2, n)
    machine = BoltzmannMachine(strength * random_couplings(n), fields, coding="spin")
    S = machine.sample(N_ROWS, thin=10, random_state=0)
    ours, floats = partial(by_shoal, method, S), S.astype(float)
    best = by_regression("newton-cholesky", floats, 1e-10)
    report(
        f"{method}, N = {n}, J ~ N(0, {strength}^2 / N)",
        {"shoal": loosest(ours, ours(1e-9)), "shoal, default tol": partial(ours, 1e-6)},
        {name: loosest(partial(by_regression, name, floats), best) for name in SOLVERS},
    )


def compare_log_z(n: int) -> None:
    weights = random_couplings(n)
    bqm = dimod.BinaryQuadraticModel(np.zeros(n), -np.triu(weights), 0, "SPIN")

    def ours() -> float:
        return BoltzmannMachine(weights, coding="spin").log_partition()

    def theirs() -> float:
        answer = TreeDecompositionSampler().sample(
            bqm, num_reads=1, beta=1.0, marginals=False, elimination_order=list(range(n))
        )
        return answer.info["log_partition_function"]

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-10)
    report(f"log Z, N = {n}", {"shoal": ours}, {"tree decomposition": theirs})


if __name__ == "__main__":
    describe_machine("scikit-learn", "dwave-samplers")
    warnings.filterwarnings("ignore", module="sklearn")
    sklearn.set_config(assume_finite=True)
    for strength in (0.5, 1.0):
        compare_fits("pseudolikelihood", 100, strength)
        compare_fits("exact", 20, strength)
    compare_log_z(20)
