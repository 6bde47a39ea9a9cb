"""A pruned network's size and speed on friedman1, beside scikit-learn's models in ONNX Runtime."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from shoal import FourierRegressor, export
from timing import describe_machine, time_rounds

DRIVER = """
#include <stdio.h>
#include <time.h>
double shoal_predict(const double *x, double *out);
int main(void) {
  static double x[1000][10];
  double sum = 0;
  if (fread(x, sizeof x, 1, stdin) != 1) return 1;
  clock_t start = clock();
  for (int i = 0; i < 2000000; ++i) sum += shoal_predict(x[i % 1000], 0);
  printf("%.3f\\n", (clock() - start) / 2.0 / CLOCKS_PER_SEC);
  return sum != sum;
}
"""


def measure_c(source: str, X: np.ndarray, flags: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.check_output, cwd=folder)
        Path(folder, "model.c").write_text(source)
        Path(folder, "driver.c").write_text(DRIVER)
        run(["cc", *flags.split(), "-c", "model.c"])
        run(["cc", "-O2", "model.o", "driver.c"])
        size = int(run(["size", "model.o"]).splitlines()[1].split()[3])
        each = float(run(["./a.out"], input=X[:1000].tobytes()))
        print(f"C, {flags}: {size:,} bytes, {each} us a row")


def measure_onnx(name: str, graph: bytes, X: np.ndarray, score: float) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    run = partial(onnxruntime.InferenceSession(graph, options).run, None)
    calls = {"one": partial(run, {"X": X[:1]}), "many": partial(run, {"X": X[:1000]})}
    one, many = (1e6 * np.median(time_rounds({key: call}, 300)[key]) for key, call in calls.items())
    print(
        f"{name}: R2 {score:.3f}, {len(graph):,} bytes, "
        f"{one:.1f} us for a row alone, {many / 1000:.3f} in 1000"
    )


def main() -> None:
    describe_machine("scikit-learn", "onnxruntime")
    X_test, y_test = make_friedman1(10_000, noise=1, random_state=100)
    for seed in reversed(range(5)):
        X, y = make_friedman1(2000, noise=1, random_state=seed)
        whole = FourierRegressor(random_state=seed).fit(X, y)
        model = whole.prune(X, y)
        print(
            *(
                f"{m.n_parameters_} parameters, R2 {m.score(X_test, y_test):.3f}"
                for m in (whole, model)
            ),
            sep="; ",
        )
    for flags in ("-Os", "-O2", "-O3 -march=x86-64-v3 -fno-trapping-math"):
        measure_c(export(model, "c"), X_test, flags)
    measure_onnx("shoal", export(model, "onnx"), X_test, model.score(X_test, y_test))
    peers = {
        "MLP": make_pipeline(StandardScaler(), MLPRegressor(max_iter=2000, random_state=0)),
        "boosting": GradientBoostingRegressor(n_estimators=300, random_state=0),
    }
    rows = X_test.astype(np.float32)
    for name, peer in peers.items():
        graph = to_onnx(peer.fit(X, y), rows[:1]).SerializeToString()
        measure_onnx(name, graph, rows, peer.score(X_test, y_test))


if __name__ == "__main__":
    main()
