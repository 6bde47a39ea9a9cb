"""Long calls can be interrupted, share the interpreter, survive a fork and hold little memory."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from reference.boltzmann import random_machine
from shoal import FourierRegressor, IsingModel
from shoal._native import core
from shoal.boltzmann.states import all_spins
from shoal.fourier.kernels.passes import KernelRows, Targets
from shoal.fourier.kernels.scaling import Scaling
from shoal.fourier.network import Network, Shape
from shoal.losses import CrossEntropy


def endless_pass(n_threads):
    n_rows, shape = 10**7, Shape(2000, 100, 10, 2)
    X = np.broadcast_to(np.ones(2000), (n_rows, 2000))
    targets = Targets(CrossEntropy(), np.zeros(n_rows, np.int32))
    rows = KernelRows(
        X, Scaling(np.zeros(2000), np.ones(2000)), "float64", n_threads, targets=targets
    )
    network = Network(shape, np.zeros(shape.n_parameters))
    return lambda: rows.loss_and_gradient(network)


def endless_call(n_units, name, *arguments, **options):
    def prepare(n_threads):
        method = getattr(random_machine(n_units, spread=n_units**-0.5), name)
        return lambda: method(*arguments, n_threads=n_threads, **options)

    return prepare


def endless_listing(n_threads):
    arrays = np.zeros((80, 80)), np.zeros((10**5, 80)), all_spins(16), [], np.ones(10**5)
    return lambda: core.listed_moments(*arrays, n_threads)


def endless_particles(n_threads):
    machine, plan = random_machine(200, spread=0.1), core.ParticlePlan(0, 0, 4096, False, 0)
    arrays = machine.weights, np.zeros((10**4, 200)), np.zeros((10**4, 200), np.int8)
    return lambda: core.run_particles(*arrays, plan, n_threads)


def endless_ising(name, *arguments, **options):
    def prepare(n_threads):
        model = IsingModel.from_machine(random_machine(30, spread=0.1), n_threads=n_threads)
        return lambda: getattr(model, name)(*arguments, **options)

    return prepare


def endless_missing(n_threads):
    model, rows = core.Ising(np.zeros((30, 30)), np.zeros(30)), np.zeros((1000, 30), np.int8)
    return lambda: core.sum_missing(model, rows, [], n_threads)


def endless_annealing(n_threads):
    model, rows = core.Ising(np.zeros((99, 99)), np.zeros(99)), np.zeros((1, 99), np.int8)
    path, states = core.Path(np.zeros(99), np.ones(10**6), 0), np.ones((1000, 99), np.int8)
    return lambda: core.anneal(model, path, rows, states, False, n_threads)


# Each of these would take many minutes.
ENDLESS = {
    "one chain": endless_call(100, "sample", 1, burn_in=10**12),
    "many chains": endless_call(100, "sample", 100, burn_in=10**12),
    "gibbs moments": endless_call(300, "moments", "gibbs", n_samples=2**31),
    "enumeration": endless_call(31, "moments", clamp={0: np.ones(1000)}),
    "tap": endless_call(500, "moments", "tap", clamp={0: np.ones(20)}, max_iter=10**12, tol=0),
    "listed states": endless_listing,
    "particles": endless_particles,
    "missing": endless_missing,
    "annealing": endless_annealing,
    "tempering": endless_ising("sample", tempering=True, burn_in=10**12),
    "fourier": endless_pass,
}


@pytest.mark.kernel
@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_a_long_call(name, n_threads):
    call = ENDLESS[name](n_threads)
    # The timer's thread can only run if the call has released the GIL.
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def fit_wave(seed):
    X = np.linspace(0, 5, 5000)[:, None]
    model = FourierRegressor(tol=0.1, random_state=seed, n_threads=2)
    return model.fit(X, np.sin(X[:, 0])).network_.parameters


def test_fits_in_several_threads_equal_serial_ones_and_restore_blas():
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(fit_wave, range(3)))
    np.testing.assert_array_equal(together, [fit_wave(seed) for seed in range(3)])
    assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_can_use_threads():
    expected = fit_wave(0)
    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            os._exit(0 if (fit_wave(0) == expected).all() else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


EXIT_SCRIPT = """
import threading, time, numpy as np
from shoal import BoltzmannMachine, FourierRegressor
def sample():
    while True: BoltzmannMachine(np.zeros((50, 50)), coding="spin").sample(100)
def fit():
    threading.main_thread().join()
    print(FourierRegressor().fit([[0], [1]], [2, 2]).predict([[0]]))
FourierRegressor().fit([[0], [1]], [2, 2])
threading.Thread(target=sample, daemon=True).start()
threading.Thread(target=fit).start()
time.sleep(0.2)
"""


def test_threads_may_outlive_the_main_one(run_python):
    result = run_python("-c", EXIT_SCRIPT)
    assert (result.returncode, result.stdout) == (0, "[2.]\n"), result.stderr


MEMORY_SCRIPT = """
import re, sys, numpy as np
from shoal import FourierClassifier
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
X = np.random.default_rng(0).random((400_000, 64), np.float32)
y = X[:, 0] > 0.5
FourierClassifier(max_iter=1, random_state=0).fit(X[:40_000], y[:40_000])
before = peak()
FourierClassifier(max_iter=1, random_state=0).fit(X, y)
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")
def test_ten_times_the_rows_need_little_more_memory(run_python):
    # The table is 98 MB, and its cosines would be 195 MB.
    assert float(run_python("-c", MEMORY_SCRIPT).stdout) < 25
