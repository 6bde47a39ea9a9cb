import os
import signal
import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine

from shoal import BoltzmannClassifier, Checkpoint, FourierClassifier, IsingModel, _archive
from shoal.optimize import lbfgs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = load_wine(return_X_y=True)
BITS = np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, np.median(X, axis=0) < X)
FIXED = {"frequency_penalty": 1, "amplitude_penalty": 1, "max_iter": 25}
CASES = {
    "search": (FourierClassifier(3, 3), X),
    "noise": (FourierClassifier(3, 3, **FIXED, noise=0.3, early_stopping=True), X),
    "adam": (FourierClassifier(3, 3, **FIXED, solver="adam", margin=0.1, early_stopping=True), X),
    "boltzmann": (BoltzmannClassifier(3, input_penalty=1, coupling_penalty=1), X),
    "rule": (
        BoltzmannClassifier(0, inference="gibbs", max_iter=8, input_penalty=1, coupling_penalty=1),
        X,
    ),
    "ising": (IsingModel("pseudolikelihood", l2=1), BITS),
}


def weights(model):
    return model.network_.parameters if hasattr(model, "network_") else model.couplings_


def interrupt_at(iteration):
    return lambda step: step.iteration == iteration and os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("case", CASES)
def test_ctrl_c_then_resuming_changes_nothing(case, tmp_path):
    model, rows = CASES[case]
    whole = clone(model).set_params(random_state=0).fit(rows, y)
    stopped = clone(whole).set_params(callback=interrupt_at(min(whole.n_iter_, 7)))
    with pytest.raises(KeyboardInterrupt):
        stopped.fit(rows, y, checkpoint=Checkpoint(tmp_path / "c", np.inf))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    for _ in range(2):  # The second time, the fit is complete already.
        seen = []
        resumed = clone(whole).set_params(callback=seen.append, n_threads=1)
        resumed.fit(rows, y, checkpoint=tmp_path / "c")
        np.testing.assert_array_equal(weights(resumed), weights(whole))
        assert (resumed.n_evaluations_, resumed.stop_reason_) == (
            whole.n_evaluations_,
            whole.stop_reason_,
        )
        assert case in ("rule", "ising") or all(step.iteration > 7 for step in seen)


@pytest.mark.parametrize("case", CASES)
def test_a_fit_that_its_callback_stopped_goes_on(case, tmp_path):
    model, rows = CASES[case]
    if case == "ising":
        rows = rows > 0
    whole = clone(model).set_params(random_state=0).fit(rows, y)
    stopped = clone(whole).set_params(callback=lambda step: step.iteration == 3)
    assert stopped.fit(rows, y, checkpoint=tmp_path / "c").n_iter_ == 3
    resumed = clone(whole).fit(rows, y, checkpoint=tmp_path / "c")
    np.testing.assert_array_equal(weights(resumed), weights(whole))
    assert (resumed.n_iter_, resumed.stop_reason_) == (whole.n_iter_, whole.stop_reason_)


@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
def test_a_fit_that_stopped_early_by_its_own_rule_stays_stopped(solver, tmp_path):
    model = FourierClassifier(3, 3, **FIXED, solver=solver, early_stopping=True, random_state=0)
    model.set_params(n_iter_no_change=1, max_iter=200)
    first, again = (clone(model).fit(X, y, checkpoint=tmp_path / "c") for _ in range(2))
    assert (first.stop_reason_, first.n_iter_) == ("validation", again.n_iter_)


def test_a_checkpoint_keeps_no_curvature_of_finished_runs(tmp_path):
    wide = np.random.default_rng(0).normal(size=(60, 200))

    def peak(checkpoint):
        tracemalloc.start()
        FourierClassifier(max_iter=30, random_state=0).fit(wide, y[::3], checkpoint=checkpoint)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # Each run leaves one vector, where its curvature would take forty.
    assert peak(Checkpoint(tmp_path / "c", np.inf)) < 2 * peak(None)


def test_finished_trials_are_not_repeated_and_the_seed_is_kept(tmp_path, monkeypatch):
    first = BoltzmannClassifier().fit(X, y, checkpoint=tmp_path / "c")
    monkeypatch.delattr(lbfgs._Run, "advance")
    again = BoltzmannClassifier().fit(X, y, checkpoint=tmp_path / "c")
    np.testing.assert_array_equal(again.predict_proba(X), first.predict_proba(X))


def test_sigkill(run_python, tmp_path):
    script = """
import os, shoal, sklearn.datasets
model = shoal.FourierClassifier(3, 3, frequency_penalty=1, amplitude_penalty=1, random_state=0)
model.set_params(callback=lambda step: step.iteration == 9 and os.kill(os.getpid(), 9))
model.fit(*sklearn.datasets.load_wine(return_X_y=True), checkpoint=shoal.Checkpoint("c", 0))
"""
    assert run_python("-c", script).returncode == -signal.SIGKILL
    seen, model = (
        [],
        FourierClassifier(3, 3, frequency_penalty=1, amplitude_penalty=1, random_state=0),
    )
    expected = weights(model.fit(X, y))
    model.set_params(callback=seen.append).fit(X, y, checkpoint=tmp_path / "c")
    np.testing.assert_array_equal(weights(model), expected)
    assert seen[0].iteration == 9


def test_other_data_or_settings_are_refused(tmp_path):
    model, path = FourierClassifier(**FIXED), tmp_path / "c"
    model.fit(X, y, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="other data"):
        model.fit(X, np.roll(y, 1), checkpoint=path)
    with pytest.raises(ValueError, match="other noise"):
        model.set_params(noise=1).fit(X, y, checkpoint=path)
    assert path.read_bytes() == before


def write_in_an_earlier_format(model, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_archive, "VERSION", _archive.VERSION - 1)
        return clone(model).fit(X, y, checkpoint=path)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_an_earlier_format_resumes(solver, tmp_path, monkeypatch):
    model = FourierClassifier(3, 3, **FIXED, solver=solver, random_state=0)
    first = write_in_an_earlier_format(model, tmp_path / "c", monkeypatch)
    assert model.fit(X, y, checkpoint=tmp_path / "c").history_[1:] == first.history_[1:]
    write_in_an_earlier_format(model, tmp_path / "d", monkeypatch)
    with pytest.raises(ValueError, match="other noise"):
        model.set_params(noise=1).fit(X, y, checkpoint=tmp_path / "d")


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_an_earlier_format_is_redone_for_other_data(solver, tmp_path, monkeypatch):
    labels = np.roll(y, 1)
    model = FourierClassifier(3, 3, **FIXED, solver=solver, random_state=0)
    write_in_an_earlier_format(model, tmp_path / "c", monkeypatch)
    with pytest.warns(UserWarning, match="done again"):
        redone = clone(model).fit(X, labels, checkpoint=tmp_path / "c")
    np.testing.assert_array_equal(weights(redone), weights(model.fit(X, labels)))
    assert model.fit(X, labels, checkpoint=tmp_path / "c").history_[1:] == redone.history_[1:]


def test_ctrl_c_without_a_checkpoint_keeps_the_weights():
    model = FourierClassifier(**FIXED, callback=interrupt_at(12), random_state=0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert (model.stop_reason_, model.score(X, y) > 0.95) == ("interrupted", True)
