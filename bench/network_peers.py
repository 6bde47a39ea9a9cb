"""Questionnaire networks: the bootstrap beside R's IsingFit, and edge recovery beside the graphical
lasso.

    python bench/network_peers.py bootstrap WENCHUAN.csv   # needs Rscript, with IsingFit
    python bench/network_peers.py recovery
"""

import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.covariance import graphical_lasso
from threadpoolctl import threadpool_limits

from shoal import IsingModel, OrdinalModel
from timing import describe_machine

PAIRS = np.triu_indices(20, 1)
# bootnet calls IsingFit once for each resample, and then does more. This times those calls alone,
# for a fifth of the 1,000 resamples.
R_LOOP = """
S <- as.matrix(read.csv(file("stdin")))
set.seed(0)
fit <- function() IsingFit::IsingFit(S[sample(nrow(S), replace = TRUE), ], gamma = 0.25,
                                     plot = FALSE, progressbar = FALSE)
invisible(fit())
cat(5 * system.time(for (resample in 1:200) fit())[["elapsed"]])
"""


def bootstrap(path: str) -> None:
    answers = pd.read_csv(path)
    tables = {"complete rows": (answers.dropna() > 2).astype(int)}
    tables["with missing answers"] = (answers > 2).astype(float).where(answers.notna())
    text = tables["complete rows"].to_csv(index=False)
    run = subprocess.run(
        ["Rscript", "-e", R_LOOP], input=text, text=True, stdout=subprocess.PIPE, check=True
    )
    theirs = float(run.stdout)
    print(f"IsingFit, complete rows: {theirs:.1f} s")
    for name, table in tables.items():
        start = time.perf_counter()
        result = IsingModel(l1="auto", random_state=0, n_threads=1).fit(table).bootstrap(table)
        ours = time.perf_counter() - start
        print(result.stability.to_dict())
        more = time.perf_counter() - start - ours
        print(f"shoal, {name}: {ours:.1f} s, {theirs / ours:.0f}x; stability {more:.1f} s more")


def planted(rng: np.random.Generator, sizes: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """1,000 rows of 20 five-level items with 30 edges, by plain Gibbs sampling, and the edges."""
    first, second = np.array(PAIRS)[:, rng.permutation(190)[:30]]
    couplings, scores = np.zeros((20, 20)), np.arange(5) - 2
    couplings[first, second] = rng.uniform(*sizes, 30) * rng.choice([1, 1, 1, -1], 30)
    couplings += couplings.T
    thresholds = rng.normal(0, 0.3, (20, 1)) * scores - 0.3 * scores**2
    rows = rng.integers(5, size=(1000, 20))
    for item in np.tile(range(20), 200):
        logs = thresholds[item] + np.outer((rows - 2) @ couplings[item], scores)
        rows[:, item] = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
    return rows, couplings[PAIRS] != 0


def lasso_edges(rows: np.ndarray, *, refits: bool) -> np.ndarray:
    """The graphical lasso's network of the lowest extended BIC, along 50 penalties.

    qgraph scores the shrunken fit. `refits` scores each network's own best fit, as shoal does.
    """
    correlations = np.corrcoef(rows.T)
    price = np.log(len(rows)) + 2 * 0.25 * np.log(19)
    best, best_edges, seen = np.inf, None, set()
    for alpha in abs(correlations[PAIRS]).max() * np.logspace(0, -2, 50):
        precision = graphical_lasso(correlations, alpha, enet_tol=1e-7)[1]
        is_edge = abs(precision) > 1e-8
        if is_edge[PAIRS].sum() > 120:  # Four times the truth is long past the best.
            break
        if refits:
            if is_edge.tobytes() in seen:
                continue
            seen.add(is_edge.tobytes())
            precision = constrained_precision(correlations, is_edge)
        misfit = np.sum(correlations * precision) - np.linalg.slogdet(precision)[1]
        if (score := len(rows) * misfit + price * is_edge[PAIRS].sum()) < best:
            best, best_edges = score, is_edge[PAIRS]
    return best_edges


def constrained_precision(correlations: np.ndarray, is_edge: np.ndarray) -> np.ndarray:
    """The Gaussian fit with only these edges, by regressing each item on its neighbours in turn."""
    fitted = correlations.copy()
    for item in np.tile(range(20), 15):
        others = np.arange(20) != item
        near = is_edge[item] & others
        slopes = np.linalg.solve(fitted[np.ix_(near, near)], correlations[near, item])
        fitted[item, others] = fitted[others, item] = fitted[np.ix_(others, near)] @ slopes
    return np.linalg.inv(fitted)


def recovery() -> None:
    rng = np.random.default_rng(0)
    for sizes in [(0.1, 0.3), (0.03, 0.2), (0.2, 0.5)]:
        scores: dict[str, list[tuple[float, float]]] = {}
        for _ in range(20):
            rows, truth = planted(rng, sizes)
            found = {
                "shoal": OrdinalModel(l1="auto").fit(rows).couplings_[PAIRS] != 0,
                "graphical lasso, refitted": lasso_edges(rows, refits=True),
                "graphical lasso, as in qgraph": lasso_edges(rows, refits=False),
            }
            for name, edges in found.items():
                scores.setdefault(name, []).append((truth[edges].mean(), edges[truth].mean()))
        for name, pairs in scores.items():
            precision, recall = np.mean(pairs, axis=0)
            print(f"couplings {sizes}, {name}: precision {precision:.3f}, recall {recall:.3f}")


if __name__ == "__main__":
    describe_machine("scikit-learn")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        {"bootstrap": bootstrap, "recovery": recovery}[sys.argv[1]](*sys.argv[2:])
