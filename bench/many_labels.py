"""100 labels: how the time to fit grows with the rows, and what the couplings gain."""

import time
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

from shoal import BoltzmannClassifier
from timing import describe_machine

N_LABELS, N_INPUTS, N_CAUSES, N_TEST = 100, 50, 25, 2000


def make_rows(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Not from a Boltzmann machine: each label follows one of a few causes, which X half tells."""
    rng = np.random.default_rng(0)
    weights = rng.normal(0, N_INPUTS**-0.5, (N_INPUTS, N_CAUSES))
    X = rng.normal(size=(n_rows, N_INPUTS))
    causes = 2 * X @ weights + rng.normal(size=(n_rows, N_CAUSES)) > 3.5
    on = np.where(causes[:, np.arange(N_LABELS) % N_CAUSES], 0.9, 0.003)
    return X, (rng.random(on.shape) < on).astype(int)


def main() -> None:
    describe_machine("scikit-learn")
    warnings.filterwarnings("ignore", module="sklearn", category=FutureWarning)
    X, Y = make_rows(40_000 + N_TEST)
    X_test, Y_test = X[-N_TEST:], Y[-N_TEST:]
    for n_rows in (2500, 10_000, 40_000):
        start = time.perf_counter()
        model = BoltzmannClassifier(random_state=0, n_threads=1).fit(X[:n_rows], Y[:n_rows])
        fitted = time.perf_counter()
        right = (model.predict(X_test) == Y_test).all(axis=1).mean()
        predicted = time.perf_counter()
        each = 1e6 * model.history_[-1].seconds / model.n_evaluations_ / n_rows
        loss = -np.log(model.label_set_proba(X_test, Y_test)).mean()
        print(
            f"{n_rows:,} rows: fit {fitted - start:.1f} s, {each:.1f} us a row an evaluation, "
            f"{model.n_hidden_} hidden; predict {1e3 * (predicted - fitted) / N_TEST:.2f} ms a "
            f"row; subset accuracy {right:.3f}, -log P {loss:.2f}",
            flush=True,
        )
    peer = LogisticRegressionCV(Cs=4.0 ** np.arange(-5, 4), scoring="neg_log_loss")
    start = time.perf_counter()
    peers = OneVsRestClassifier(peer).fit(X[:10_000], Y[:10_000])
    seconds, on = time.perf_counter() - start, peers.predict_proba(X_test)
    print(
        f"one against rest, 10,000 rows: fit {seconds:.1f} s; subset accuracy "
        f"{((on > 0.5) == Y_test).all(axis=1).mean():.3f}, "
        f"-log P {-np.log(np.where(Y_test, on, 1 - on)).sum(axis=1).mean():.2f}"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
